//! Dynamic cells: values under a row's key that no definition lists.
//!
//! Each is a row of its own, so one is read or written at the same cost however many there are.
//! A cell has no type: it holds the stored form of whatever was written.

use bennu_kv::{Reader, RowBuilder, Span, StoredRow};
use bennu_types::{
    Fit, KeyPart, PhoenixType, Result, SortOrder, SqlError, SqlState, Timestamp, Type, Value,
};

use super::{
    CELLS, Marks, VALUE, beside,
    history::{check_key_size, get_as_of},
    keys::Keys,
    past::version_at,
};
use crate::{Column, ROW_ID, RowKey, Table, Transaction, error::FromStore};

const NAME_PART: KeyPart = KeyPart { ty: Type::Bytea, order: SortOrder::Ascending, nulls: None };

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellName {
    pub family: String,
    pub qualifier: String,
}

/// A cell's new bytes, or `None` to delete it.
pub type CellWrite = (CellName, Option<Vec<u8>>);

/// A cell's name, and the type that a statement takes it for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynamicColumn {
    pub name: CellName,
    pub ty: Type,
    pub narrowed: Option<PhoenixType>,
}

pub(super) fn cell_key(row_key: &[u8], family: &[u8], qualifier: &[u8]) -> Vec<u8> {
    let mut key = row_key.to_vec();
    for part in [family, qualifier] {
        NAME_PART.encode(&Value::Bytes(part.to_vec()), &mut key);
    }
    key
}

/// The family and the qualifier in what follows the row's key.
pub(super) fn split_name(mut name: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
    let mut part = || match NAME_PART.decode(&mut name)? {
        Value::Bytes(bytes) => Ok(bytes),
        _ => Err(SqlError::internal("a cell has no name")),
    };
    Ok((part()?, part()?))
}

impl CellName {
    pub(crate) fn under(&self, row: &RowKey) -> RowKey {
        let bytes = cell_key(&row.bytes, self.family.as_bytes(), self.qualifier.as_bytes());
        RowKey { space: beside(row.space, CELLS), bytes }
    }
}

impl DynamicColumn {
    /// A definition like that of a declared column, with no default and no constraint.
    pub fn as_column(&self) -> Column {
        Column::new(ROW_ID, self.name.qualifier.clone(), self.ty)
    }

    /// Without a length or a scale, so that what is written as one size can be read as another.
    pub fn encode(&self, value: &mut Value) -> Result<CellWrite> {
        self.narrowed.map_or(Ok(()), |narrowed| narrowed.fit(value))?;
        let ty = if matches!(self.ty, Type::Char(_)) { self.ty } else { self.ty.unconstrained() };
        let mut bytes = Vec::new();
        if !value.is_null() {
            ty.encode_stored(value, &mut bytes);
        }
        Ok((self.name.clone(), (!value.is_null()).then_some(bytes)))
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Value> {
        let ty = self.ty.unconstrained();
        // Stored forms are trusted, but these bytes may be anything: check them as a client's are.
        let checked = ty.decode_stored(bytes).and_then(|value| {
            let mut sent = Vec::new();
            value.write_binary(&mut sent);
            ty.parse_binary(&sent)
        });
        let value = checked.map_err(|_| {
            let CellName { family, qualifier } = &self.name;
            let message = format!("cell {family}.{qualifier} cannot be read as type {}", self.ty);
            SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
                .with_detail(format!("Its {} bytes are not a value of that type.", bytes.len()))
        })?;
        let mut value = self.ty.fit(value, Fit::Assignment)?;
        self.narrowed.map_or(Ok(()), |narrowed| narrowed.fit(&mut value)).map(|()| value)
    }

    fn value_of(&self, stored: Option<StoredRow>) -> Result<Value> {
        let bytes = stored.as_ref().and_then(|stored| stored.row.as_ref().get(VALUE));
        bytes.map_or(Ok(Value::Null), |bytes| self.decode(bytes))
    }

    /// Its value in a row that the reader holds.
    pub async fn read(&self, reader: &dyn Reader, row: &RowKey) -> Result<Value> {
        let cell = self.name.under(row);
        self.value_of(reader.get(cell.space, &cell.bytes).await.or_sql()?)
    }

    /// Its value in a row that the table's [`Past`](crate::Past) at this time holds.
    pub async fn read_as_of(
        &self,
        reader: &dyn Reader,
        row: &RowKey,
        time: Timestamp,
    ) -> Result<Value> {
        let cell = self.name.under(row);
        self.value_of(get_as_of(reader, cell.space, &cell.bytes, version_at(time)).await.or_sql()?)
    }
}

impl Table {
    pub async fn has_dynamic_cells(&self, reader: &dyn Reader) -> Result<bool> {
        for space in self.layouts().rows.spaces() {
            let mut keys = Keys::rising(reader, beside(space, CELLS), Span::all());
            if keys.peek().await.or_sql()?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Transaction {
    /// The newest bytes of a cell of a row that the transaction has locked.
    pub(crate) async fn newest_cell(
        &self,
        row: &RowKey,
        name: &CellName,
    ) -> Result<Option<Vec<u8>>> {
        let cell = name.under(row);
        let stored = self.get_newest(cell.space, &cell.bytes).await?;
        Ok(stored.and_then(|stored| stored.row.as_ref().get(VALUE).map(<[u8]>::to_vec)))
    }

    pub(crate) async fn write_cells(
        &mut self,
        table: &Table,
        row: &RowKey,
        writes: Vec<CellWrite>,
    ) -> Result<()> {
        if table.keeps_old_versions() && self.tables.store().is_remote() {
            self.warm(writes.iter().map(|(name, _)| name.under(row)).collect()).await?;
        }
        let mut stored = RowBuilder::default();
        for (name, bytes) in writes {
            let (cell, mut marks) = (name.under(row), Marks::default());
            check_key_size(&cell.bytes)?;
            if table.keeps_old_versions()
                && let Some(old) = self.get_newest(cell.space, &cell.bytes).await?
            {
                self.keep_version(cell.space, &cell.bytes, &old)?;
                marks = Marks::replacing(&old, true);
            }
            stored.clear();
            bytes.iter().for_each(|bytes| stored.push(VALUE, bytes));
            marks.append_to(&mut stored);
            self.write(cell.space, &cell.bytes, bytes.map(|_| stored.row()))?;
            self.pause_if_due().await?;
        }
        Ok(())
    }

    /// Deletes all dynamic cells of a row, or moves them to its new key.
    pub(crate) async fn vacate_cells(
        &mut self,
        table: &Table,
        row: &RowKey,
        destination: Option<&RowKey>,
    ) -> Result<()> {
        let reader = self.stored_reader();
        if let Some(destination) = destination {
            self.copy_cells(&*reader, row, destination).await?;
        }
        self.delete_cells(table, &*reader, row.clone()).await
    }

    pub(crate) async fn delete_family_cells(
        &mut self,
        table: &Table,
        row: &RowKey,
        family: &str,
    ) -> Result<()> {
        let (reader, mut prefix) = (self.stored_reader(), row.clone());
        NAME_PART.encode(&Value::Bytes(family.into()), &mut prefix.bytes);
        self.delete_cells(table, &*reader, prefix).await
    }

    /// `prefix` is a row's key, and perhaps the start of a cell's name.
    async fn delete_cells(
        &mut self,
        table: &Table,
        reader: &dyn Reader,
        prefix: RowKey,
    ) -> Result<()> {
        let space = beside(prefix.space, CELLS);
        let mut keys = Keys::rising(reader, space, Span::prefix(prefix.bytes));
        while let Some(key) = keys.next().await.or_sql()? {
            if table.keeps_old_versions() {
                keys.warm(reader).await.or_sql()?;
                if let Some(old) = reader.get(space, &key).await.or_sql()? {
                    self.keep_version(space, &key, &old)?;
                }
            }
            self.write(space, &key, None)?;
            self.pause_if_due().await?;
        }
        Ok(())
    }

    pub(crate) async fn copy_cells(
        &mut self,
        reader: &dyn Reader,
        from: &RowKey,
        to: &RowKey,
    ) -> Result<()> {
        let (space, mut copy) = (beside(from.space, CELLS), RowBuilder::default());
        let mut keys = Keys::rising(reader, space, Span::prefix(from.bytes.clone()));
        while let Some(key) = keys.next().await.or_sql()? {
            keys.warm(reader).await.or_sql()?;
            let Some(cell) = reader.get(space, &key).await.or_sql()? else { continue };
            let key = [&to.bytes, &key[from.bytes.len()..]].concat();
            check_key_size(&key)?;
            copy.clear();
            cell.row.as_ref().get(VALUE).into_iter().for_each(|bytes| copy.push(VALUE, bytes));
            self.write(beside(to.space, CELLS), &key, Some(copy.row()))?;
            self.pause_if_due().await?;
        }
        Ok(())
    }
}
