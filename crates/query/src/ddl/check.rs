//! `CHECK INDEX` and `CHECK TABLE`.

use std::sync::Arc;

use bennu_binder::OutputColumn;
use bennu_syntax::{CheckTarget, RelationKind};
use bennu_table::{Index, IndexReport, IndexState, Relation, TableLock};
use bennu_types::{Notice, Privileges, Result, SqlError, SqlState, Type, Value};

use super::Context;
use super::context::{Demand, Right, fail};

const READING: Demand = Demand(TableLock::AccessShare, Right::Privilege(Privileges::SELECT));

pub fn check_columns() -> Arc<[OutputColumn]> {
    let column = |name: &str, ty| OutputColumn { name: name.into(), ty, origin: None };
    let counts = ["entries", "missing", "stray", "stale"].map(|name| column(name, Type::Int8));
    std::iter::once(column("index", Type::Text)).chain(counts).collect()
}

/// A row for each index. `CHECK TABLE` passes over, with a notice, those that are not whole.
pub async fn check(mut context: Context<'_>, target: &CheckTarget) -> Result<Vec<Vec<Value>>> {
    let mut indexes = Vec::new();
    match target {
        CheckTarget::Index { name, table } => {
            let found = context.find_index(name, table.as_ref(), READING).await?;
            let oid = found.ok_or_else(|| context.absent("index", name))?;
            let catalog = context.catalog();
            let Some(Relation::Index(_, index)) = catalog.relation(oid) else {
                let message = format!(
                    "\"{}\" is the table's own order and has no entries to check",
                    name.name
                );
                return fail(SqlState::WRONG_OBJECT_TYPE, message);
            };
            require_whole(index)?;
            indexes.push(oid);
        }
        CheckTarget::Table(name) => {
            let table = context.open_kind(name, RelationKind::Table, READING).await?;
            for index in &context.table(table)?.indexes {
                match require_whole(index) {
                    Ok(()) => indexes.push(index.oid),
                    Err(reason) => context
                        .notices
                        .push(Notice::new(reason.state, format!("{}, skipping", reason.message))),
                }
            }
        }
    }
    let mut rows = Vec::new();
    for index in indexes {
        let IndexReport { entries, missing, stray, stale } =
            context.transaction.check_index(index, &*context.evaluator).await?;
        let counts = [entries, missing, stray, stale].map(|count| Value::Int8(count.cast_signed()));
        rows.push(
            std::iter::once(Value::Text(context.relation_name(index).into()))
                .chain(counts)
                .collect(),
        );
    }
    Ok(rows)
}

fn require_whole(index: &Index) -> Result<()> {
    let problem = match index.state {
        IndexState::Disabled => "is disabled",
        IndexState::Building { .. } => "is still being built",
        _ => return Ok(()),
    };
    Err(SqlError::new(
        SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
        format!("index \"{}\" {problem}", index.name),
    ))
}
