//! Between values and the bytes of a table's row keys and cells.
//!
//! A value for a declared column is cast as an assignment would cast it, except that bytes are
//! always taken for the stored form. A dynamic cell holds the stored form of the value's own type.

use std::sync::Arc;
use std::thread;

use bennu_table::{CellName, Column, Table};
use bennu_types::{CastContext, Fit, Result, SqlError, SqlState, Style, Type, Value, cast, utf8};

use crate::workers::STACK_BYTES;

/// It may be used on any thread, however small its stack.
#[derive(Clone, Debug)]
pub struct Codec {
    pub(super) table: Arc<Table>,
    style: Style,
}

/// JSON nests, so it is handled on a thread with room for that.
fn with_room<T: Send>(ty: Type, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if !matches!(ty.scalar(), Type::Json | Type::Jsonb) {
        return work();
    }
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| {
            SqlError::new(SqlState::IO_ERROR, format!("could not start a thread: {error}"))
        })?;
        thread.join().map_err(|_| SqlError::internal("a value could not be converted"))?
    })
}

/// `None` for NULL. The value must be fitted to the type.
pub(super) fn stored(ty: Type, value: &Value) -> Option<Vec<u8>> {
    (!value.is_null()).then(|| {
        let mut bytes = Vec::new();
        ty.encode_stored(value, &mut bytes);
        bytes
    })
}

/// Checks a value as one from a client is, which refuses such things as a NUL in text.
fn checked(ty: Type, value: &Value) -> Result<Value> {
    if value.is_null() {
        return Ok(Value::Null);
    }
    let mut sent = Vec::new();
    value.write_binary(&mut sent);
    ty.unconstrained().parse_binary(&sent)
}

/// The value of bytes that may be anything.
pub(super) fn from_stored(ty: Type, bytes: &[u8], column: &str) -> Result<Value> {
    let value = ty.decode_stored(bytes).and_then(|value| checked(ty, &value)).map_err(|_| {
        let message = format!("cell \"{column}\" is not a value of type {ty}");
        SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
            .with_detail(format!("Its {} bytes are not that type's stored form.", bytes.len()))
    })?;
    ty.fit(value, Fit::Assignment)
}

pub(super) fn dynamic_bytes(value: Value) -> Result<Option<Vec<u8>>> {
    let ty = value.natural_type();
    match value {
        Value::Bytes(bytes) => Ok(Some(bytes)),
        value => Ok(stored(ty, &checked(ty, &value)?)),
    }
}

impl Codec {
    pub(super) fn new(table: Arc<Table>, style: Style) -> Self {
        Self { table, style }
    }

    /// The position of a cell's column, or `None` for a dynamic cell.
    pub(super) fn position(&self, name: &CellName) -> Result<Option<usize>> {
        self.table.family(Some(&name.family))?;
        let position = self.table.position_in(&name.family, utf8(name.qualifier.as_bytes())?);
        if position.is_some_and(|position| self.table.is_in_key(&self.table.columns[position])) {
            let message = format!("column \"{}\" is in the row key, not a cell", name.qualifier);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        Ok(position)
    }

    pub(super) fn assign(&self, column: &Column, value: &Value) -> Result<Value> {
        let (from, to) = (value.natural_type(), column.ty);
        // Text is read as a literal would be.
        let source = if from == Type::Text { Type::Unknown } else { from };
        let mut value = match value {
            Value::Bytes(bytes) => from_stored(to, bytes, &column.name)?,
            _ if cast::context(source, to).is_some_and(|it| it <= CastContext::Assignment) => {
                cast::cast(&checked(from, value)?, from, to, Fit::Assignment, &self.style)?
            }
            _ => {
                let message =
                    format!("column \"{}\" is of type {to} but the value is {from}", column.name);
                return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
            }
        };
        column.narrowed.map_or(Ok(()), |narrowed| narrowed.fit(&mut value)).map(|()| value)
    }

    /// A cell's bytes, or `None` for NULL.
    pub fn encode(&self, name: &CellName, value: Value) -> Result<Option<Vec<u8>>> {
        let Some(position) = self.position(name)? else { return dynamic_bytes(value) };
        let column = &self.table.columns[position];
        with_room(column.ty, || Ok(stored(column.ty, &self.assign(column, &value)?)))
    }

    /// A declared cell is cast to `wanted`, and a dynamic one is taken to be of that type.
    pub fn decode(&self, name: &CellName, bytes: &[u8], wanted: Type) -> Result<Value> {
        let ty = self.position(name)?.map_or(wanted, |position| self.table.columns[position].ty);
        with_room(ty, || self.read_as(&from_stored(ty, bytes, &name.qualifier)?, ty, wanted))
    }

    fn read_as(&self, value: &Value, ty: Type, wanted: Type) -> Result<Value> {
        if cast::context(ty, wanted).is_none_or(|it| it > CastContext::Assignment) {
            let message = format!("a value of type {ty} cannot be read as {wanted}");
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
        cast::cast(value, ty, wanted, Fit::Assignment, &self.style)
    }

    /// The columns of the primary key, with their positions.
    pub(super) fn key_columns(&self) -> Result<Vec<(usize, &Column)>> {
        let table = &self.table;
        if table.primary_key.is_none() {
            let message = format!("table \"{}\" has no primary key", table.name);
            return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
        }
        let positions = table.key.iter().filter_map(|part| table.position(part.column));
        Ok(positions.map(|position| (position, &table.columns[position])).collect())
    }

    /// Runs work on a key with the room that its columns need.
    fn on_key<T: Send>(&self, work: impl FnOnce(&[&Column]) -> Result<T> + Send) -> Result<T> {
        let columns: Vec<_> = self.key_columns()?.into_iter().map(|(_, column)| column).collect();
        let nested = columns.iter().map(|column| column.ty).find(|ty| ty.scalar() == Type::Jsonb);
        with_room(nested.unwrap_or(Type::Unknown), || work(&columns))
    }

    /// With values for only the leading columns, what the keys that have them begin with.
    pub fn row_key(&self, values: &[Value]) -> Result<Vec<u8>> {
        self.on_key(|columns| {
            if !(1..=columns.len()).contains(&values.len()) {
                return Err(self.wrong_key_length(columns.len()));
            }
            let part = |(column, value): (&&Column, &Value)| match self.assign(column, value)? {
                Value::Null => {
                    let message = format!("key column \"{}\" cannot be null", column.name);
                    Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message))
                }
                value => Ok(value),
            };
            self.table.shown_key(&columns.iter().zip(values).map(part).collect::<Result<Vec<_>>>()?)
        })
    }

    /// The value of one of a key's columns, counted from 0.
    pub fn key_part(&self, key: &[u8], place: usize, wanted: Type) -> Result<Value> {
        self.on_key(|columns| match (columns.get(place), self.table.key_values(key)?.get(place)) {
            (Some(column), Some(value)) => self.read_as(value, column.ty, wanted),
            _ => Err(self.wrong_key_length(columns.len())),
        })
    }

    fn wrong_key_length(&self, columns: usize) -> SqlError {
        let plural = if columns == 1 { "" } else { "s" };
        let message = format!("the key of \"{}\" has {columns} column{plural}", self.table.name);
        SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
    }
}
