//! Row keys and the bytes of cells, for users who know only values.

use bennu_query::verbs;
use bennu_types::{SqlState, Value, utf8};

use super::mutation::cell_name;
use super::value::values;
use crate::{Cell, Error, FromValue, Result, ToValue};

/// Converts between values and the bytes of one table, as the table was defined when
/// [`Connection::codec`](crate::Connection::codec) made it. It needs no connection.
#[derive(Clone, Debug)]
pub struct Codec(pub(super) verbs::Codec);

impl Codec {
    /// The key of the row with these values in its primary key. With values for only the leading
    /// columns, it is the prefix of all such rows' keys.
    ///
    /// A key of one text or `bytea` column is just its bytes, and needs no codec.
    pub fn row_key(&self, parts: &[&dyn ToValue]) -> Result<Vec<u8>> {
        self.0.row_key(&values(parts)).map_err(Error)
    }

    /// The value of one column of a row key, counted from 0.
    pub fn key_part<T: FromValue>(&self, key: &[u8], place: usize) -> Result<T> {
        rust_value(self.0.key_part(key, place, T::SQL_TYPE).map_err(Error)?)
    }

    /// The bytes that a [`Put`](crate::Put) of this value stores, as for a comparator. Those of
    /// one type's numbers, times and strings sort as the values do.
    pub fn encode(&self, family: &str, qualifier: &str, value: impl ToValue) -> Result<Vec<u8>> {
        let bytes = self.0.encode(&cell_name(family, qualifier), value.sql_value());
        let null = || Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "NULL is not a cell");
        bytes.map_err(Error)?.ok_or_else(null)
    }

    /// A cell's value. That of a declared column is cast as an assignment would cast it, so any
    /// can be read as a `String`. A dynamic cell must be read as the type that it was written as.
    pub fn decode<T: FromValue>(&self, cell: &Cell) -> Result<T> {
        let text = |bytes| utf8(bytes).map_err(Error);
        let name = cell_name(text(&cell.family)?, text(&cell.qualifier)?);
        rust_value(self.0.decode(&name, &cell.value, T::SQL_TYPE).map_err(Error)?)
    }
}

fn rust_value<T: FromValue>(value: Value) -> Result<T> {
    T::from_sql_value(&value).ok_or_else(|| {
        let message = format!("{} cannot hold this value", std::any::type_name::<T>());
        Error::new(SqlState::DATA_EXCEPTION, message)
    })
}
