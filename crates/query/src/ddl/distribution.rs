//! The options that spread a table's rows and order its key.
//!
//! Those that concern the key wait in the definition until there is one, since a restore adds the
//! key after the rows.

use bennu_syntax::Distribution;
use bennu_table::{KeyColumn, PrimaryKey, Regions, Table};
use bennu_types::{Result, SortOrder, SqlError, SqlState, Type, Value};

use super::Context;
use super::column::written;
use super::context::{column_position, fail};

pub(super) fn distribute(table: &mut Table, distribution: &Distribution) -> Result<()> {
    if let Some(buckets @ 1..) = distribution.salt_buckets {
        if !distribution.split_points.is_empty() {
            return Err(SqlError::unsupported("SPLIT ON together with SALT_BUCKETS"));
        }
        table.regions = Regions::Salted(buckets);
    }
    for name in &distribution.descending {
        let number = table.columns[column_position(table, name)?].number;
        table.awaited_key.descending.push(number);
    }
    let points = distribution.split_points.iter();
    let texts = points.map(|point| point.iter().map(|value| value.text.clone()).collect());
    table.awaited_key.split_points = texts.collect();
    Ok(())
}

impl Context<'_> {
    pub(super) fn give_key(
        &self,
        table: &mut Table,
        primary_key: PrimaryKey,
        mut key: Vec<KeyColumn>,
    ) -> Result<()> {
        let awaited = std::mem::take(&mut table.awaited_key);
        for column in awaited.descending.iter().filter_map(|&number| table.column(number)) {
            let Some(part) = key.iter_mut().find(|part| part.column == column.number) else {
                let message = format!("descending column \"{}\" is not in the key", column.name);
                return fail(SqlState::INVALID_TABLE_DEFINITION, message);
            };
            part.order = SortOrder::Descending;
        }
        table.set_primary_key(primary_key, key);
        super::wide::require_no_family(table)?;
        if awaited.split_points.is_empty() {
            return Ok(());
        }
        let points = awaited.split_points.iter().map(|point| self.split_point(table, point));
        table.split_on(&points.collect::<Result<Vec<_>>>()?)
    }

    fn split_point(&self, table: &Table, point: &[String]) -> Result<Vec<Value>> {
        if point.len() > table.key.len() {
            return fail(
                SqlState::INVALID_TABLE_DEFINITION,
                "a point of SPLIT ON has more values than the primary key has columns",
            );
        }
        let columns = table.key.iter().filter_map(|part| table.column(part.column));
        let values = columns.zip(point).map(|(column, text)| {
            // In Phoenix a string may run on into the key's next column. The cast cuts that off.
            let text = match column.ty {
                Type::Char(Some(length)) => format!("CAST({text} AS char({length}))"),
                _ => text.clone(),
            };
            match self.constant(table, column, &written(text)?)? {
                Value::Null => {
                    fail(SqlState::NULL_VALUE_NOT_ALLOWED, "a point of SPLIT ON cannot be null")
                }
                value => Ok(value),
            }
        });
        values.collect()
    }
}
