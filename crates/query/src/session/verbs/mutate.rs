//! Put, Delete, Increment and Append: edits of one row, under its lock and through its writer.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use bennu_filters::{Cell, Filter, Options, Rows, Scanner, Step};
use bennu_table::{CellName, Column, Evaluator, LockedRow, Table, Transaction, Writer};
use bennu_types::{Category, Privileges, Result, SqlError, SqlState, Type, Value};

use super::codec::{Codec, dynamic_bytes, from_stored, stored};
use crate::context::Context;

#[derive(Clone, Debug)]
pub struct Mutation {
    pub row: Vec<u8>,
    /// Tested under the row's lock.
    pub condition: Option<(CellName, Condition)>,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub enum Condition {
    /// NULL stands for a missing cell.
    Equals(Value),
    /// The cell exists, and the filter keeps it.
    Passes(Filter),
}

#[derive(Clone, Debug)]
pub enum Change {
    /// Makes the row if it is missing.
    Edit(Vec<(CellName, Edit)>),
    /// Leaves the row, even with no cells.
    DeleteCells {
        families: Vec<String>,
        columns: Vec<CellName>,
    },
    DeleteRow,
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// NULL deletes the cell.
    Set(Value),
    Add(i64),
    Append(Vec<u8>),
}

/// A locked row, or a reserved key, and what is to become of it.
struct Editing<'a> {
    codec: &'a Codec,
    writer: Writer<'a>,
    old: Option<LockedRow>,
    new: Vec<Value>,
    /// Whether each declared column has been given a value.
    is_set: Vec<bool>,
    dynamic: BTreeMap<CellName, Option<Vec<u8>>>,
}

impl Mutation {
    /// Those of the SQL that would do the same.
    pub(super) fn privileges(&self) -> Privileges {
        let reading = |does| if does { Privileges::SELECT } else { Privileges::NONE };
        reading(self.condition.is_some())
            | match &self.change {
                Change::Edit(edits) => {
                    let reads = edits.iter().any(|(_, edit)| !matches!(edit, Edit::Set(_)));
                    Privileges::INSERT | Privileges::UPDATE | reading(reads)
                }
                Change::DeleteCells { .. } => Privileges::UPDATE,
                Change::DeleteRow => Privileges::DELETE,
            }
    }

    /// The new values of what was added or appended to, or `None` if the condition did not hold.
    pub(super) async fn apply(
        self,
        table: &Arc<Table>,
        context: &Context,
        transaction: &mut Transaction,
    ) -> Result<Option<Vec<Value>>> {
        let codec = Codec::new(table.clone(), context.settings.style.clone());
        let mut keyed = vec![Value::Null; table.columns.len()];
        for ((position, _), value) in
            codec.key_columns()?.into_iter().zip(table.key_values(&self.row)?)
        {
            keyed[position] = value;
        }
        let mut writer = transaction.writer(table.oid, context).await?;
        let old = writer.lock_or_reserve_as_keyed(&keyed).await?;
        let new = old.as_ref().map_or(keyed, |old| old.values.clone());
        let (is_set, dynamic) = (vec![false; new.len()], BTreeMap::new());
        let mut editing = Editing { codec: &codec, writer, old, new, is_set, dynamic };
        let outcome = match self.condition {
            Some((name, condition)) if !editing.holds(&name, &condition).await? => None,
            _ => Some(editing.change(self.change, context).await?),
        };
        editing.writer.finish().await.map(|()| outcome)
    }
}

impl Editing<'_> {
    async fn holds(&self, name: &CellName, condition: &Condition) -> Result<bool> {
        let bytes = self.bytes(name, self.codec.position(name)?).await?;
        Ok(match condition {
            Condition::Equals(Value::Bytes(expected)) => bytes.as_ref() == Some(expected),
            Condition::Equals(expected) => bytes == self.codec.encode(name, expected.clone())?,
            Condition::Passes(filter) => bytes.is_some_and(|bytes| keeps(filter, name, bytes)),
        })
    }

    /// A cell as the edits so far have left it.
    async fn bytes(&self, name: &CellName, position: Option<usize>) -> Result<Option<Vec<u8>>> {
        match (position, self.dynamic.get(name), &self.old) {
            (Some(at), ..) => Ok(stored(self.codec.table.columns[at].ty, &self.new[at])),
            (None, Some(edited), _) => Ok(edited.clone()),
            (None, None, Some(old)) => self.writer.cell(old, name).await,
            (None, None, None) => Ok(None),
        }
    }

    async fn change(&mut self, change: Change, context: &Context) -> Result<Vec<Value>> {
        let mut results = Vec::new();
        match change {
            Change::Edit(edits) => {
                for (name, edit) in edits {
                    results.extend(self.edit(name, edit).await?);
                }
                self.store(context).await?;
            }
            Change::DeleteCells { families, columns } => {
                for name in columns {
                    self.edit(name, Edit::Set(Value::Null)).await?;
                }
                for family in families {
                    self.delete_family(&family).await?;
                }
                if self.old.is_some() {
                    self.store(context).await?;
                }
            }
            Change::DeleteRow => {
                if let Some(old) = &self.old {
                    self.writer.delete(old).await?;
                }
            }
        }
        Ok(results)
    }

    async fn edit(&mut self, name: CellName, edit: Edit) -> Result<Option<Value>> {
        let position = self.codec.position(&name)?;
        let column = position.map(|position| &self.codec.table.columns[position]);
        column.map_or(Ok(()), refuse_generated)?;
        let unfit = |verb, ty| {
            let message = format!("cannot {verb} column \"{}\" of type {ty}", name.qualifier);
            Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message))
        };
        let (mut result, is_append) = (None, matches!(edit, Edit::Append(_)));
        let value = match edit {
            Edit::Set(value) => value,
            Edit::Add(amount) => {
                let ty = column.map_or(Type::Int8, |column| column.ty);
                if !ty.is_integer() {
                    return unfit("increment", ty);
                }
                let bytes = self.bytes(&name, position).await?;
                let old =
                    bytes.map(|bytes| from_stored(ty, &bytes, &name.qualifier)).transpose()?;
                let sum = old.and_then(|old| old.as_i64()).unwrap_or(0).checked_add(amount);
                result.insert(Value::Int8(sum.ok_or_else(|| ty.out_of_range())?)).clone()
            }
            Edit::Append(more) => {
                let ty = column.map_or(Type::Bytea, |column| column.ty);
                if ty != Type::Bytea && ty.category() != Category::String {
                    return unfit("append to", ty);
                }
                let mut bytes = self.bytes(&name, position).await?.unwrap_or_default();
                bytes.extend(more);
                Value::Bytes(bytes)
            }
        };
        match position.zip(column) {
            Some((position, column)) => {
                self.new[position] = self.codec.assign(column, &value)?;
                self.is_set[position] = true;
            }
            None => _ = self.dynamic.insert(name.clone(), dynamic_bytes(value)?),
        }
        if is_append {
            result = self.bytes(&name, position).await?.map(Value::Bytes);
        }
        Ok(result)
    }

    /// Generated columns are left to follow their inputs.
    async fn delete_family(&mut self, family: &str) -> Result<()> {
        let table = &self.codec.table;
        table.family(Some(family))?;
        for (position, column) in table.visible_columns().iter().enumerate() {
            let is_cell = !table.is_in_key(column) && !self.new[position].is_null();
            if is_cell && table.family_of(column) == family && column.generation.is_none() {
                (self.new[position], self.is_set[position]) = (Value::Null, true);
            }
        }
        match &self.old {
            Some(old) => self.writer.delete_family_cells(old, family).await,
            None => Ok(()),
        }
    }

    async fn store(&mut self, context: &Context) -> Result<()> {
        let (table, key) = (&self.codec.table, self.codec.key_columns()?);
        let given: Vec<_> = key.iter().map(|(position, _)| self.new[*position].clone()).collect();
        self.writer.stage_cells(std::mem::take(&mut self.dynamic).into_iter().collect());
        match &self.old {
            Some(old) if !self.is_set.contains(&true) => self.writer.update_cells(old).await?,
            Some(old) => self.writer.update(old, &mut self.new).await?,
            None => {
                let columns = table.visible_columns().iter().enumerate();
                for (position, column) in columns.filter(|(_, it)| it.generation.is_none()) {
                    let has_default = column.default.is_some() || column.identity.is_some();
                    if table.is_in_key(column) {
                        refuse_generated(column)?;
                    } else if has_default && !self.is_set[position] {
                        self.new[position] = context.default(column, table)?.evaluate(&self.new)?;
                    }
                }
                self.writer.insert(&mut self.new).await?;
            }
        }
        // The writer computes generated key columns, and would put the row under another key.
        match key.iter().zip(given).find(|((position, _), given)| self.new[*position] != *given) {
            Some(((_, column), _)) => {
                let message =
                    format!("the row's values give key column \"{}\" another value", column.name);
                Err(SqlError::new(SqlState::GENERATED_ALWAYS, message))
            }
            None => Ok(()),
        }
    }
}

fn refuse_generated(column: &Column) -> Result<()> {
    if column.generation.is_some() || column.identity.is_some_and(|identity| identity.always) {
        let message = format!("column \"{}\" is always generated, and takes no value", column.name);
        return Err(SqlError::new(SqlState::GENERATED_ALWAYS, message));
    }
    Ok(())
}

/// A table of one cell, on which to try a filter.
struct LoneCell {
    cell: Cell,
    is_read: bool,
}

impl Rows for LoneCell {
    type Error = Infallible;

    fn next_row(&mut self, _: Option<&[u8]>) -> Result<Option<Vec<u8>>, Infallible> {
        Ok((!std::mem::replace(&mut self.is_read, true)).then(Vec::new))
    }

    fn cells(
        &mut self,
        family: &[u8],
        qualifier: &[u8],
        _: usize,
    ) -> Result<Vec<Cell>, Infallible> {
        let is_ahead = (family, qualifier) <= (&self.cell.family[..], &self.cell.qualifier[..]);
        Ok(Vec::from_iter(is_ahead.then(|| self.cell.clone())))
    }
}

fn keeps(filter: &Filter, name: &CellName, value: Vec<u8>) -> bool {
    let (family, qualifier) = (name.family.clone().into(), name.qualifier.clone().into());
    let rows = LoneCell { cell: Cell { family, qualifier, version: 0, value }, is_read: false };
    let mut scanner = Scanner::new(rows, Some(filter), Options::default());
    loop {
        let Ok(step) = scanner.step();
        if step != Step::Pause {
            return step != Step::End;
        }
    }
}
