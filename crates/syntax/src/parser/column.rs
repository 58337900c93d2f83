//! A column's definition.

use bennu_types::{Result, SortOrder, Type};
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, malformed};
use crate::grammar::precedence;
use crate::{
    ColumnDefault, ColumnDefinition, Constraint, ConstraintKind, Generated, Identity, Name,
    OrderedColumn, SequenceOptions,
};

const SERIAL_TYPES: &[(&str, Type)] = &[
    ("smallserial", Type::Int2),
    ("serial2", Type::Int2),
    ("serial", Type::Int4),
    ("serial4", Type::Int4),
    ("bigserial", Type::Int8),
    ("serial8", Type::Int8),
];

fn clash(one: &ColumnDefault, other: &ColumnDefault) -> &'static str {
    use ColumnDefault::{Computed, Identity};
    match (one, other) {
        (Identity(_), Identity(_)) => "multiple identity specifications",
        (Computed(_), Computed(_)) => "multiple generation clauses specified",
        (Identity(_), Computed(_)) | (Computed(_), Identity(_)) => {
            "both identity and generation expression specified"
        }
        (Identity(_), _) | (_, Identity(_)) => "both default and identity specified",
        (Computed(_), _) | (_, Computed(_)) => "both default and generation expression specified",
        _ => "multiple default values specified",
    }
}

pub(super) fn dotted(family: Option<&str>, name: &str) -> String {
    family.map_or_else(|| name.to_owned(), |family| format!("{family}.{name}"))
}

impl Cursor<'_> {
    pub(super) fn family_and_name(&mut self) -> Result<(Option<String>, String)> {
        let first = self.identifier()?;
        if self.eat_token(Token::Period) {
            Ok((Some(first), self.label()?))
        } else {
            Ok((None, first))
        }
    }

    /// With its family and a dot before it, if it is written so.
    pub(super) fn column_name(&mut self) -> Result<String> {
        self.family_and_name().map(|(family, name)| dotted(family.as_deref(), &name))
    }

    /// Appends to `constraints` those that are written on the column.
    pub(super) fn column_definition(
        &mut self,
        table: &Name,
        constraints: &mut Vec<Constraint>,
    ) -> Result<ColumnDefinition> {
        let (family, qualifier) = self.family_and_name()?;
        let name = dotted(family.as_deref(), &qualifier);
        let ((ty, narrowed), mut default) = match self.choose(SERIAL_TYPES) {
            Some(ty) => ((ty, None), Some(ColumnDefault::Serial)),
            None => (self.declared_type()?, None),
        };
        let mut not_null = default.is_some().then_some(true);
        loop {
            // What an equals sign follows is an option of the table, after ALTER TABLE ... ADD.
            if *self.peek(1) != Token::Eq {
                self.refuse("a column's", &["storage", "compression", "options", "row_timestamp"])?;
            }
            if self.eat("encoded_qualifier") {
                self.integer()?;
            }
            self.collation()?;
            let location = self.location();
            let conflict = |problem: &str| {
                malformed(
                    format!("{problem} for column \"{name}\" of table \"{}\"", table.name),
                    location,
                )
            };
            let label = if self.eat("constraint") { Some(self.identifier()?) } else { None };
            let mut required = self.choose(&[("not null", true), ("null", false)]);
            if required.is_some() {
                self.refuse("NOT NULL", &["no inherit"])?;
                if required == Some(true) && label.is_some() {
                    constraints.push(Constraint {
                        name: label,
                        kind: ConstraintKind::NotNull(name.clone()),
                        not_valid: false,
                        location,
                    });
                }
            } else if let Some(given) = self.column_default()? {
                required = matches!(given, ColumnDefault::Identity(_)).then_some(true);
                if let Some(earlier) = &default {
                    return Err(conflict(clash(earlier, &given)));
                }
                default = Some(given);
            } else if let Some(kind) = self.column_constraint(&name)? {
                constraints.push(Constraint { name: label, kind, not_valid: false, location });
            } else if label.is_some() {
                return self.unexpected();
            } else {
                return Ok(ColumnDefinition {
                    family,
                    name: qualifier,
                    ty,
                    narrowed,
                    not_null: not_null == Some(true),
                    default,
                });
            }
            if required.is_some_and(|required| not_null.replace(required) == Some(!required)) {
                return Err(conflict("conflicting NULL/NOT NULL declarations"));
            }
        }
    }

    /// Takes a `COLLATE` clause that names the order that all text has.
    pub(super) fn collation(&mut self) -> Result<()> {
        if self.eat("collate") {
            let collation = self.name()?.name;
            if !["C", "POSIX", "default", "ucs_basic"].contains(&collation.as_str()) {
                return self.unsupported(&format!("collation \"{collation}\""));
            }
        }
        Ok(())
    }

    fn column_default(&mut self) -> Result<Option<ColumnDefault>> {
        Ok(if self.eat("default") {
            Some(ColumnDefault::Expression(
                self.written(|parser| parser.parse_subexpr(precedence::NOT))?,
            ))
        } else if self.at("generated always as") && *self.peek(3) == Token::LParen {
            self.expect("generated always as")?;
            let expression = self.bracketed(Self::expression)?;
            if !self.eat("stored") {
                return self.unsupported("a generated column that is not STORED");
            }
            Some(ColumnDefault::Computed(expression))
        } else if self.eat("generated") {
            Some(ColumnDefault::Identity(self.identity()?))
        } else {
            None
        })
    }

    pub(super) fn generated(&mut self) -> Result<Generated> {
        self.expect_choice(&[("always", Generated::Always), ("by default", Generated::ByDefault)])
    }

    pub(super) fn identity(&mut self) -> Result<Box<Identity>> {
        let generated = self.generated()?;
        self.expect("as")?;
        self.expect("identity")?;
        let options = match self.peek(0) {
            Token::LParen => self.bracketed(Self::sequence_options)?,
            _ => SequenceOptions::default(),
        };
        Ok(Box::new(Identity { generated, options }))
    }

    fn column_constraint(&mut self, column: &str) -> Result<Option<ConstraintKind>> {
        let location = self.location();
        let alone = |order| vec![OrderedColumn { name: column.to_owned(), order, location }];
        let kind = if self.at("primary key") && *self.peek(2) == Token::LParen {
            // Phoenix lets the table's key follow the last column without a comma.
            return self.constraint_kind().map(Some);
        } else if self.eat("primary key") {
            ConstraintKind::PrimaryKey(alone(self.sort_order()))
        } else if self.eat("unique") {
            let nulls_not_distinct = self.nulls_not_distinct();
            ConstraintKind::Unique {
                columns: alone(SortOrder::Ascending),
                include: Vec::new(),
                nulls_not_distinct,
                salt_buckets: None,
            }
        } else if self.eat("check") {
            ConstraintKind::Check(self.bracketed(Self::expression)?)
        } else if self.at("references") {
            self.references(vec![column.to_owned()])?
        } else {
            return Ok(None);
        };
        self.with_attributes(kind).map(Some)
    }
}
