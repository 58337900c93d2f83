//! Telling the table which rows a write is coming to, so that a remote store can fetch many at once.
//!
//! Nothing here changes what the write does. Expressions are evaluated ahead only where doing so
//! twice has no effect, and their errors are left for the write to meet.

use bennu_table::{CellName, RowKey, WARM_ROWS, Writer};
use bennu_types::{Result, Value};

use crate::execution::Frame;
use crate::planner::{Change, Conflict, Write};
use crate::route::RowStream;
use crate::scalar::{Scalar, Variable};
use crate::write::key_in;

/// Looks at the next rows of the source, and returns how many.
pub(crate) async fn look(
    write: &Write,
    columns: &[Variable],
    source: &mut RowStream,
    writer: &Writer<'_>,
    frame: &Frame,
) -> Result<usize> {
    let rows = source.coming(WARM_ROWS).await?;
    if rows.len() < 2 {
        return Ok(rows.len());
    }
    let mut cells: Vec<CellName> = write.dynamic.iter().map(|it| it.name.clone()).collect();
    if let Change::Insert(conflict) = &write.change {
        let declared = rows.iter().map(|row| row[..write.table.columns.len()].to_vec()).collect();
        if let Conflict::Fail | Conflict::Nothing { .. } = conflict {
            cells.clear();
        }
        writer.expect_keys(declared, &cells, matches!(conflict, Conflict::Update { .. })).await?;
        return Ok(rows.len());
    }
    let (mut frame, mut keys) = (frame.clone(), Vec::with_capacity(rows.len()));
    for row in &rows {
        frame.load(columns, row);
        keys.push(key_in(&write.table, &write.row, &frame));
    }
    let targets: Vec<RowKey> = keys.iter().flatten().cloned().collect();
    writer.expect_changes(&targets, &cells).await?;
    let Change::Update { assignments, .. } = &write.change else { return Ok(rows.len()) };
    let of_keys = assignments_to_keys(write, assignments, writer);
    if of_keys.is_empty() {
        return Ok(rows.len());
    }
    let mut changed = Vec::with_capacity(rows.len());
    for (row, key) in rows.iter().zip(&keys) {
        if let Some(key) = key
            && let Some(old) = writer.glance_at(key).await?
        {
            frame.load(columns, row);
            frame.load(&write.row, &old);
            changed.extend(assigned(old, &of_keys, &mut frame));
        }
    }
    writer.expect_keys(changed, &[], false).await.map(|()| rows.len())
}

/// Those that may give a row a new key, or none if one of them cannot be evaluated ahead.
fn assignments_to_keys<'a>(
    write: &Write,
    assignments: &'a [(usize, Scalar)],
    writer: &Writer<'_>,
) -> Vec<&'a (usize, Scalar)> {
    if !write.dynamic.is_empty() {
        return Vec::new();
    }
    let of_keys: Vec<_> = assignments.iter().filter(|it| writer.may_be_in_key(it.0)).collect();
    let is_repeatable = of_keys.iter().all(|it| !it.1.is_volatile() && !it.1.has_subquery());
    if is_repeatable { of_keys } else { Vec::new() }
}

fn assigned(
    mut row: Vec<Value>,
    assignments: &[&(usize, Scalar)],
    frame: &mut Frame,
) -> Option<Vec<Value>> {
    for (position, value) in assignments {
        row[*position] = value.evaluate(frame).ok()?;
    }
    Some(row)
}
