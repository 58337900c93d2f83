//! The options of tables and indexes, in PostgreSQL's `WITH (...)` and in Phoenix's bare form.

use std::ops::RangeInclusive;

use bennu_types::{Result, SortOrder, SqlError, SqlState};
use sqlparser::ast::Expr;
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, read_all};
use crate::{ConstraintKind, Distribution, WideOptions, Written};

const MAX_SALT_BUCKETS: u16 = 256;

/// How the names begin of the options that PostgreSQL has and bennu lacks.
#[rustfmt::skip]
const MISSING: &[&str] = &[
    "autovacuum_", "deduplicate_items", "log_autovacuum_", "oids", "parallel_workers", "toast_",
    "user_catalog_table", "vacuum_",
];

/// The options that only CREATE TABLE can give.
const FIXED: &[&str] = &[
    "default_column_family",
    "descending",
    "families",
    "phoenix_types",
    "salt_buckets",
    "split_on",
];

impl Cursor<'_> {
    pub(super) fn storage_options(&mut self) -> Result<Distribution> {
        let mut distribution = Distribution::default();
        while self.storage_clause(&mut distribution)? {}
        if distribution.local {
            return Err(unrecognized("local"));
        }
        Ok(distribution)
    }

    /// Takes one clause, if one comes next.
    pub(super) fn storage_clause(&mut self, distribution: &mut Distribution) -> Result<bool> {
        if self.eat("using heap") || self.eat("without oids") || self.eat("tablespace pg_default") {
            return Ok(true);
        }
        self.refuse("", &["inherits", "partition by", "on commit", "tablespace", "using"])?;
        if self.eat("noverify") {
            // It spares Phoenix a pass over rows that a new table here cannot have.
        } else if self.eat("column_qualifier_counter") {
            self.bracketed_list(|cursor| {
                cursor.string()?;
                cursor.expect_token(Token::Eq)?;
                cursor.integer()
            })?;
        } else if self.at("with") && *self.peek(1) == Token::LParen {
            self.advance();
            self.bracketed_list(|cursor| cursor.storage_option(distribution))?;
        } else if distribution.split_points.is_empty() && self.eat("split on") {
            distribution.split_points = self.bracketed_list(Self::split_point)?;
        } else if self.at_identifier() && matches!(self.peek(1), Token::Eq | Token::Period) {
            self.list(|cursor| cursor.storage_option(distribution))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The `WITH (...)` of a constraint's index.
    pub(super) fn index_parameters(&mut self, kind: &mut ConstraintKind) -> Result<()> {
        let mut options = Distribution::default();
        self.storage_clause(&mut options)?;
        options.wide.check_for_index()?;
        let columns = match kind {
            _ if options.local || !options.split_points.is_empty() => {
                return self.unsupported("a constraint that is local or split");
            }
            ConstraintKind::PrimaryKey(_) if options.salt_buckets.is_some() => {
                return self.unsupported("SALT_BUCKETS on a primary key, and not on its table,");
            }
            ConstraintKind::PrimaryKey(columns) => columns,
            ConstraintKind::Unique { columns, salt_buckets, .. } => {
                *salt_buckets = options.salt_buckets;
                columns
            }
            _ => return self.unexpected(),
        };
        for name in &options.descending {
            let absent = || invalid(format!("descending column \"{name}\" is not in the key"));
            let column = columns.iter_mut().find(|column| column.name == *name);
            column.ok_or_else(absent)?.order = SortOrder::Descending;
        }
        Ok(())
    }

    fn split_point(&mut self) -> Result<Vec<Written<Expr>>> {
        match self.peek(0) {
            Token::LParen => self.bracketed_list(Self::expression),
            _ => Ok(vec![self.expression()?]),
        }
    }

    /// What follows `ALTER TABLE ... SET`.
    pub(super) fn changed_options(&mut self) -> Result<WideOptions> {
        let mut changed = Distribution::default();
        match self.peek(0) {
            Token::LParen => self.bracketed_list(|cursor| cursor.storage_option(&mut changed))?,
            _ => self.list(|cursor| cursor.storage_option(&mut changed))?,
        };
        let wide = std::mem::take(&mut changed.wide);
        if changed != Distribution::default()
            || wide.given.iter().any(|name| FIXED.contains(&name.as_str()))
        {
            return self.unsupported("changing a table's salt, regions, key order or families");
        }
        Ok(wide)
    }

    /// What follows `ALTER TABLE ... RESET`.
    pub(super) fn reset_options(&mut self) -> Result<WideOptions> {
        let mut wide = WideOptions::default();
        for (family, name) in self.bracketed_list(Self::option_name)? {
            match name.as_str() {
                "fillfactor" => {}
                _ if FIXED.contains(&name.as_str()) => {
                    return self.unsupported(&format!("resetting the option {name}"));
                }
                _ => wide.set(family, &name, None)?,
            }
        }
        Ok(wide)
    }

    /// With its family, which a dump writes inside the same quotes. Phoenix ignores the name's case.
    fn option_name(&mut self) -> Result<(Option<String>, String)> {
        let first = self.label()?;
        let (family, name) = match first.rsplit_once('.') {
            _ if self.eat_token(Token::Period) => (Some(first.clone()), self.label()?),
            Some((family, name)) => (Some(family.to_owned()), name.to_owned()),
            None => (None, first),
        };
        Ok((family, name.to_ascii_lowercase()))
    }

    /// `fillfactor` is checked and dropped: it cannot change a result.
    fn storage_option(&mut self, distribution: &mut Distribution) -> Result<()> {
        let (family, name) = self.option_name()?;
        let value = if self.eat_token(Token::Eq) { self.constant()? } else { "true".to_owned() };
        if family.as_deref() == Some("toast") {
            return self.unsupported("an option for \"toast\"");
        }
        let unreadable = |_| invalid(format!("invalid value for option \"{name}\": {value}"));
        let repeated = || Err(invalid(format!("parameter \"{name}\" specified more than once")));
        match name.as_str() {
            _ if family.is_some() => distribution.wide.set(family, &name, Some(value)),
            "salt_buckets" if distribution.salt_buckets.is_some() => repeated(),
            "split_on" if !distribution.split_points.is_empty() => repeated(),
            "descending" if !distribution.descending.is_empty() => repeated(),
            "split_on" => {
                let points = read_all(&value, |cursor| cursor.list(Cursor::split_point));
                (distribution.split_points, distribution.awaits_key) =
                    (points.map_err(unreadable)?, true);
                Ok(())
            }
            "family_options" => {
                let option = |cursor: &mut Cursor| {
                    let (family, name) = cursor.option_name()?;
                    cursor.expect_token(Token::Eq)?;
                    Ok((family, name, cursor.constant()?))
                };
                let options = read_all(&value, |cursor| cursor.list(option)).map_err(unreadable)?;
                options.into_iter().try_for_each(|(family, name, value)| {
                    distribution.wide.set(family, &name, Some(value))
                })
            }
            "descending" => {
                let columns = read_all(&value, |cursor| cursor.list(Cursor::label));
                distribution.descending = columns.map_err(unreadable)?;
                Ok(())
            }
            "local" => {
                let truth = bennu_types::Type::Bool.parse(&value, &bennu_types::Style::default());
                distribution.local = truth.map_err(unreadable)?.as_bool() == Some(true);
                Ok(())
            }
            "salt_buckets" => {
                distribution.salt_buckets = Some(bounded(&name, &value, 0..=MAX_SALT_BUCKETS)?);
                Ok(())
            }
            "fillfactor" => bounded(&name, &value, 10..=100).map(drop),
            "oids" if value == "false" => Ok(()),
            _ if MISSING.iter().any(|start| name.starts_with(start)) => {
                Err(SqlError::unsupported(format_args!("the option {name}")))
            }
            _ => distribution.wide.set(None, &name, Some(value)),
        }
    }
}

pub(super) fn invalid(message: String) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

pub(super) fn unrecognized(name: &str) -> SqlError {
    invalid(format!("unrecognized parameter \"{name}\""))
}

fn bounded(name: &str, value: &str, bounds: RangeInclusive<u16>) -> Result<u16> {
    let number: i64 = value
        .parse()
        .map_err(|_| invalid(format!("invalid value for integer option \"{name}\": {value}")))?;
    u16::try_from(number).ok().filter(|number| bounds.contains(number)).ok_or_else(|| {
        invalid(format!("value {value} out of bounds for option \"{name}\"")).with_detail(format!(
            "Valid values are between \"{}\" and \"{}\".",
            bounds.start(),
            bounds.end()
        ))
    })
}
