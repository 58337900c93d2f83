//! The options of tables and indexes, in PostgreSQL's `WITH (...)` and in Phoenix's bare form.

use std::ops::RangeInclusive;

use bennu_types::{Result, SortOrder, SqlError, SqlState};
use sqlparser::ast::Expr;
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, read_all};
use crate::{ConstraintKind, Distribution, Written};

const MAX_SALT_BUCKETS: u16 = 256;

/// How the names begin of the options that PostgreSQL or Phoenix has and bennu lacks.
#[rustfmt::skip]
const MISSING: &[&str] = &[
    "append_only_schema", "auto_partition_seq", "autovacuum_", "blocksize", "change_detection_",
    "column_encoded_bytes", "compression", "consistency", "data_block_encoding", "deduplicate_items",
    "default_column_family", "disable_wal", "guide_posts_width", "immutable_", "in_memory",
    "is_strict_ttl", "keep_deleted_cells", "log_autovacuum_", "max_filesize", "min_versions",
    "multi_tenant", "oids", "parallel_workers", "physical_table_name", "replication_scope",
    "schema_version", "splits_file", "store_nulls", "toast_", "transaction", "ttl",
    "update_cache_frequency", "use_stats_for_", "user_catalog_table", "vacuum_", "versions",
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
        self.refuse(
            "",
            &["inherits", "partition by", "on commit", "tablespace", "using", "noverify"],
        )?;
        if self.at("with") && *self.peek(1) == Token::LParen {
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

    /// `fillfactor` and `bloomfilter` are checked and dropped: they cannot change a result.
    fn storage_option(&mut self, distribution: &mut Distribution) -> Result<()> {
        let name = self.label()?;
        if *self.peek(0) == Token::Period {
            return self.unsupported(&format!("an option for \"{name}\""));
        }
        let value = if self.eat_token(Token::Eq) { self.constant()? } else { "true".to_owned() };
        let unreadable = |_| invalid(format!("invalid value for option \"{name}\": {value}"));
        let repeated = || Err(invalid(format!("parameter \"{name}\" specified more than once")));
        match name.as_str() {
            "salt_buckets" if distribution.salt_buckets.is_some() => repeated(),
            "split_on" if !distribution.split_points.is_empty() => repeated(),
            "descending" if !distribution.descending.is_empty() => repeated(),
            "split_on" => {
                let points = read_all(&value, |cursor| cursor.list(Cursor::split_point));
                (distribution.split_points, distribution.awaits_key) =
                    (points.map_err(unreadable)?, true);
                Ok(())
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
            "bloomfilter" if ["none", "row", "rowcol"].contains(&value.to_lowercase().as_str()) => {
                Ok(())
            }
            "bloomfilter" => {
                Err(invalid(format!("invalid value for enum option \"{name}\": {value}")))
            }
            "oids" if value == "false" => Ok(()),
            _ if MISSING.iter().any(|start| name.starts_with(start)) => {
                Err(SqlError::unsupported(format_args!("the option {name}")))
            }
            _ => Err(unrecognized(&name)),
        }
    }
}

fn invalid(message: String) -> SqlError {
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
