//! A declared column that gets the name of dynamic cells. No row may have two cells called alike.
//!
//! Callers hold the table's exclusive lock.

use std::sync::Arc;

use bennu_kv::{Reader, SpaceId, Span};
use bennu_types::Result;

use super::{CELLS, CellName, DynamicColumn, OLD_CELLS, beside, dynamic::cell_key, keys::Keys};
use crate::{
    Evaluator, Locked, Oid, RowKey, RowLock, Table, Transaction,
    error::{FromStore, concurrent_definition},
};

impl Transaction {
    /// The table, and its column at a position as a dynamic one.
    fn as_dynamic(&self, table: Oid, position: usize) -> Result<(Arc<Table>, DynamicColumn)> {
        let table = self.catalog().table(table).cloned().ok_or_else(concurrent_definition)?;
        let column = &table.columns[position];
        let (family, qualifier) = (table.family_of(column), table.qualifier_of(column));
        let name = CellName { family: family.to_owned(), qualifier: qualifier.to_owned() };
        let dynamic = DynamicColumn { name, ty: column.ty, narrowed: column.narrowed };
        Ok((table, dynamic))
    }

    /// Whether a row has a dynamic cell with the name of the column at a position.
    pub async fn hides_cells(&mut self, table: Oid, position: usize) -> Result<bool> {
        let (table, dynamic) = self.as_dynamic(table, position)?;
        let reader = self.newest_reader();
        has_cell(&*reader, &table, CELLS, &dynamic.name, true).await
    }

    /// Moves into a new column the dynamic cells of its name. The past has today's columns and would
    /// lack their values, so history begins anew, and older snapshots keep the old definition.
    pub async fn adopt_cells(
        &mut self,
        table: Oid,
        position: usize,
        evaluator: &dyn Evaluator,
    ) -> Result<()> {
        let (table, dynamic) = self.as_dynamic(table, position)?;
        let reader = self.newest_reader();
        let has_any = has_cell(&*reader, &table, CELLS, &dynamic.name, false).await?
            || has_cell(&*reader, &table, OLD_CELLS, &dynamic.name, false).await?;
        if !has_any {
            return Ok(());
        }
        let mut writer = self.writer(table.oid, evaluator).await?;
        writer.targets_are_distinct();
        // A schema change renews no row.
        writer.rules.last_write = None;
        for space in table.layouts().rows.spaces() {
            let mut keys = Keys::rising(&*reader, space, Span::all());
            while let Some(bytes) = keys.next().await.or_sql()? {
                if let Some(coming) = keys.take_cold(&*reader) {
                    writer.expect_changes(&coming, std::slice::from_ref(&dynamic.name)).await?;
                }
                let key = RowKey { space, bytes };
                let value = dynamic.read(&*reader, &key).await?;
                if !value.is_null()
                    && let Locked::Unchanged(old) | Locked::Changed(old) =
                        writer.lock_row(&key, RowLock::NoKeyUpdate).await?
                {
                    let mut new = old.values.clone();
                    new[position] = value;
                    writer.stage_cells(vec![(dynamic.name.clone(), None)]);
                    writer.update(&old, &mut new).await?;
                }
                tokio::task::consume_budget().await;
            }
        }
        writer.finish().await?;
        self.move_horizon(&table, None)?;
        self.put(Table { adoptions: table.adoptions + 1, ..Table::clone(&table) }).await
    }
}

/// Whether a space of cells has one of that name, perhaps only under a row that has not expired.
async fn has_cell(
    reader: &dyn Reader,
    table: &Table,
    cells: u32,
    name: &CellName,
    must_be_alive: bool,
) -> Result<bool> {
    let layout = &table.layouts().rows;
    for space in layout.spaces() {
        // One seek for each row that has cells, however many it has.
        let mut rest = Span::all();
        while let Some(first) = first_key(reader, beside(space, cells), rest).await?
            && let Some(row) = layout.whole_key_in(&first)
        {
            let cell = cell_key(row, name.family.as_bytes(), name.qualifier.as_bytes());
            if first_key(reader, beside(space, cells), Span::prefix(cell)).await?.is_some()
                && (!must_be_alive || reader.get(space, row).await.or_sql()?.is_some())
            {
                return Ok(true);
            }
            let Some(start) = Span::after_prefix(row) else { break };
            rest = Span { start, end: None };
            tokio::task::consume_budget().await;
        }
    }
    Ok(false)
}

async fn first_key(reader: &dyn Reader, space: SpaceId, span: Span) -> Result<Option<Vec<u8>>> {
    Keys::rising(reader, space, span).next().await.or_sql()
}
