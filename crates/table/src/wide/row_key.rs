//! A row's key as users of cells see it.
//!
//! A key of one string is that string's bytes. Any other is its stored form. Salt is in neither.

use bennu_kv::Span;
use bennu_types::{KeyPart, Result, SortOrder, SqlError, SqlState, Type, Value};

use crate::{Layout, Table};

impl Layout {
    /// For a key of one string, a part that encodes any bytes as that string would be.
    fn string_key(&self) -> Option<KeyPart> {
        let [only] = self.key() else { return None };
        let is_string =
            matches!(only.part.ty, Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Bytea);
        is_string.then_some(KeyPart { ty: Type::Bytea, ..only.part })
    }

    /// Whether stored keys rise as shown ones fall.
    pub(super) fn shows_keys_reversed(&self) -> bool {
        self.string_key().is_some_and(|part| part.order == SortOrder::Descending)
    }

    pub(super) fn shown_key(&self, stored: &[u8]) -> Result<Vec<u8>> {
        match self.string_key().map(|part| part.decode(&mut &stored[..])).transpose()? {
            Some(Value::Bytes(bytes)) => Ok(bytes),
            _ => Ok(stored.to_vec()),
        }
    }

    /// The stored keys that are shown within a span.
    pub(super) fn stored_span(&self, shown: &Span) -> Span {
        let Some(part) = self.string_key() else { return shown.clone() };
        let stored = |shown: &Vec<u8>| {
            let mut bytes = Vec::new();
            part.encode(&Value::Bytes(shown.clone()), &mut bytes);
            bytes
        };
        let (start, end) = (stored(&shown.start), shown.end.as_ref().map(stored));
        match part.order {
            SortOrder::Ascending => Span { start, end },
            SortOrder::Descending => Span {
                start: end.map_or_else(Vec::new, |end| Span::after(&end)),
                end: Some(Span::after(&start)),
            },
        }
    }

    /// The whole key that the bytes begin with, if they do.
    pub(super) fn whole_key_in<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let add = |length: usize, key: &crate::KeyField| {
            Some(length + key.part.length(bytes.get(length..)?).ok()?)
        };
        bytes.get(..self.key().iter().try_fold(0, add)?)
    }
}

impl Table {
    /// The key that is shown for a row with these values, of their columns' types, in its key.
    pub fn shown_key(&self, key_values: &[Value]) -> Result<Vec<u8>> {
        let layout = &self.layouts().rows;
        layout.shown_key(&layout.key_prefix(key_values))
    }

    /// The values of the key's columns in a row that is shown with this key.
    pub fn key_values(&self, shown: &[u8]) -> Result<Vec<Value>> {
        let layout = &self.layouts().rows;
        let stored = match layout.string_key() {
            Some(part) => {
                let mut bytes = Vec::new();
                part.encode(&Value::Bytes(shown.to_vec()), &mut bytes);
                bytes
            }
            None => shown.to_vec(),
        };
        let mut rest = &stored[..];
        let checked = layout.key().iter().map(|key| {
            let mut sent = Vec::new();
            key.part.decode(&mut rest)?.write_binary(&mut sent);
            let value = key.part.ty.unconstrained().parse_binary(&sent)?;
            key.part.ty.fit(value, bennu_types::Fit::Assignment)
        });
        let values = checked.collect::<Result<Vec<_>>>().ok();
        values.filter(|values| layout.key_prefix(values) == stored).ok_or_else(|| {
            let message = format!("the row key does not fit the primary key of \"{}\"", self.name);
            SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
        })
    }
}
