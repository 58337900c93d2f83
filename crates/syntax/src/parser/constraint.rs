//! Constraints, as they are written beside a table's columns.

use bennu_types::{Result, SortOrder};
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, malformed, set_once};
use crate::grammar::is_word;
use crate::{Constraint, ConstraintKind, Deferral, ForeignKey, OrderedColumn, ReferentialAction};

impl Cursor<'_> {
    pub(super) fn at_table_constraint(&self) -> bool {
        let excludes = self.at("exclude")
            && (*self.peek(1) == Token::LParen || is_word(self.peek(1), "using"));
        excludes
            || ["constraint", "primary", "unique", "check", "foreign", "not null"]
                .iter()
                .any(|words| self.at(words))
    }

    pub(super) fn table_constraint(&mut self) -> Result<Constraint> {
        let location = self.location();
        let name = if self.eat("constraint") { Some(self.identifier()?) } else { None };
        let kind = self.constraint_kind()?;
        let not_valid = self.at("not valid");
        if not_valid && !matches!(kind, ConstraintKind::Check(_) | ConstraintKind::ForeignKey(_)) {
            return self.unsupported("NOT VALID on any constraint but a check or a foreign key");
        }
        self.eat("not valid");
        Ok(Constraint { name, kind, not_valid, location })
    }

    pub(super) fn constraint_kind(&mut self) -> Result<ConstraintKind> {
        self.refuse(
            "the constraint",
            &["exclude", "primary key using index", "unique using index"],
        )?;
        let kind = if self.eat("primary key") {
            let columns = self.bracketed_list(Self::ordered_column)?;
            self.refuse("PRIMARY KEY ...", &["include"])?;
            ConstraintKind::PrimaryKey(columns)
        } else if self.eat("unique") {
            let nulls_not_distinct = self.nulls_not_distinct();
            ConstraintKind::Unique {
                columns: self.bracketed_list(Self::ordered_column)?,
                include: self.included_columns()?,
                nulls_not_distinct,
                salt_buckets: None,
            }
        } else if self.eat("check") {
            ConstraintKind::Check(self.bracketed(Self::expression)?)
        } else if self.eat("not null") {
            ConstraintKind::NotNull(self.identifier()?)
        } else {
            self.expect("foreign key")?;
            let columns = self.bracketed_list(Self::identifier)?;
            self.references(columns)?
        };
        self.with_attributes(kind)
    }

    fn ordered_column(&mut self) -> Result<OrderedColumn> {
        let location = self.location();
        let column =
            OrderedColumn { name: self.column_name()?, order: self.sort_order(), location };
        self.refuse("", &["without overlaps", "row_timestamp"])?;
        Ok(column)
    }

    pub(super) fn sort_order(&mut self) -> SortOrder {
        self.choose(&[("asc", SortOrder::Ascending), ("desc", SortOrder::Descending)])
            .unwrap_or(SortOrder::Ascending)
    }

    pub(super) fn included_columns(&mut self) -> Result<Vec<String>> {
        if self.eat("include") { self.bracketed_list(Self::column_name) } else { Ok(Vec::new()) }
    }

    pub(super) fn nulls_not_distinct(&mut self) -> bool {
        self.choose(&[("nulls not distinct", true), ("nulls distinct", false)]) == Some(true)
    }

    pub(super) fn references(&mut self, columns: Vec<String>) -> Result<ConstraintKind> {
        self.expect("references")?;
        let parent = self.name()?;
        let parent_columns = self.optional_list(Self::identifier)?;
        self.refuse("", &["match partial"])?;
        let match_full =
            self.choose(&[("match full", true), ("match simple", false)]) == Some(true);
        let (mut on_delete, mut on_update, mut on_delete_columns) = (None, None, Vec::new());
        loop {
            let location = self.location();
            let Some(deletes) = self.choose(&[("on delete", true), ("on update", false)]) else {
                break;
            };
            let action = self.expect_choice(&[
                ("no action", ReferentialAction::NoAction),
                ("restrict", ReferentialAction::Restrict),
                ("cascade", ReferentialAction::Cascade),
                ("set null", ReferentialAction::SetNull),
                ("set default", ReferentialAction::SetDefault),
            ])?;
            if matches!(action, ReferentialAction::SetNull | ReferentialAction::SetDefault) {
                if deletes {
                    on_delete_columns = self.optional_list(Self::identifier)?;
                } else if *self.peek(0) == Token::LParen {
                    return self.unsupported("a column list in an ON UPDATE action");
                }
            }
            set_once(if deletes { &mut on_delete } else { &mut on_update }, action, location)?;
        }
        Ok(ConstraintKind::ForeignKey(Box::new(ForeignKey {
            columns,
            parent,
            parent_columns,
            match_full,
            on_delete: on_delete.unwrap_or(ReferentialAction::NoAction),
            on_delete_columns,
            on_update: on_update.unwrap_or(ReferentialAction::NoAction),
            deferral: Deferral::NotDeferrable,
        })))
    }

    pub(super) fn with_attributes(&mut self, mut kind: ConstraintKind) -> Result<ConstraintKind> {
        if self.at("with") && *self.peek(1) == Token::LParen {
            self.index_parameters(&mut kind)?;
        }
        self.refuse("", &["using index tablespace"])?;
        match (self.deferral()?, &mut kind) {
            (deferral, ConstraintKind::ForeignKey(key)) => key.deferral = deferral,
            (Deferral::NotDeferrable, _) => {}
            _ => return self.unsupported("DEFERRABLE on any constraint but a foreign key"),
        }
        Ok(kind)
    }

    pub(super) fn deferral(&mut self) -> Result<Deferral> {
        let (mut deferrable, mut deferred) = (None, None);
        let location = self.location();
        loop {
            self.refuse("a constraint that is", &["not enforced", "no inherit"])?;
            if let Some(given) = self.choose(&[("deferrable", true), ("not deferrable", false)]) {
                set_once(&mut deferrable, given, location)?;
            } else if let Some(given) =
                self.choose(&[("initially deferred", true), ("initially immediate", false)])
            {
                set_once(&mut deferred, given, location)?;
            } else if !self.eat("enforced") {
                break;
            }
        }
        match (deferrable, deferred) {
            (Some(false), Some(true)) => Err(malformed(
                "constraint declared INITIALLY DEFERRED must be DEFERRABLE",
                location,
            )),
            (_, Some(true)) => Ok(Deferral::InitiallyDeferred),
            (Some(true), _) => Ok(Deferral::InitiallyImmediate),
            _ => Ok(Deferral::NotDeferrable),
        }
    }
}
