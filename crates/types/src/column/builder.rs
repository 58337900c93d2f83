//! Building an array a value at a time. Its bytes are bounded, well before Arrow's offsets overflow.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, BinaryViewBuilder, LargeBinaryBuilder};
use arrow::array::{LargeStringBuilder, NullBufferBuilder, StringBuilder};

use super::bulk::fixed_width_array;
use crate::size::check_total;
use crate::{KeyPart, Result, SqlError, Type, Value, composite};

pub struct Builder {
    ty: Type,
    elements: Elements,
}

enum Elements {
    /// Stored forms of one width, which are converted all at once at the end.
    Fixed {
        width: usize,
        stored: Vec<u8>,
        nulls: NullBufferBuilder,
    },
    Text(StringBuilder),
    Bytes(BinaryBuilder),
    /// With room to encode one value in.
    Numeric(LargeBinaryBuilder, Vec<u8>),
    Json(LargeStringBuilder),
    /// Also with the bytes so far, which this builder does not tell.
    Composite(BinaryViewBuilder, Vec<u8>, usize),
}

impl Builder {
    pub fn new(ty: Type, capacity: usize) -> Self {
        let bytes = capacity * 8;
        let elements = match (ty, ty.stored_width()) {
            (_, Some(width)) => {
                let stored = Vec::with_capacity(capacity * width);
                Elements::Fixed { width, stored, nulls: NullBufferBuilder::new(capacity) }
            }
            (Type::Bytea, _) => Elements::Bytes(BinaryBuilder::with_capacity(capacity, bytes)),
            (Type::Numeric(_), _) => {
                Elements::Numeric(LargeBinaryBuilder::with_capacity(capacity, bytes), Vec::new())
            }
            (Type::Json, _) => Elements::Json(LargeStringBuilder::with_capacity(capacity, bytes)),
            _ if ty.is_composite() => {
                Elements::Composite(BinaryViewBuilder::with_capacity(capacity), Vec::new(), 0)
            }
            _ => Elements::Text(StringBuilder::with_capacity(capacity, bytes)),
        };
        Self { ty, elements }
    }

    #[inline]
    pub fn push(&mut self, value: &Value) -> Result<()> {
        let ty = self.ty;
        let mismatch = || SqlError::internal(format!("{value:?} is not a value of type {ty}"));
        match (&mut self.elements, value) {
            (_, Value::Null) => self.push_null(),
            (Elements::Fixed { stored, nulls, .. }, _) => {
                ty.try_encode_stored(value, stored).ok_or_else(mismatch)?;
                nulls.append_non_null();
            }
            (Elements::Text(builder), Value::Text(text)) => {
                check_total(builder.values_slice().len() + text.len())?;
                builder.append_value(text);
            }
            (Elements::Bytes(_), Value::Bytes(bytes)) => self.push_stored(Some(bytes))?,
            (Elements::Numeric(builder, stored), Value::Numeric(number)) => {
                stored.clear();
                number.write_stored(stored);
                builder.append_value(stored);
            }
            (Elements::Json(builder), Value::Json(text)) => {
                check_total(builder.values_slice().len() + text.len())?;
                builder.append_value(text);
            }
            (Elements::Composite(builder, element, total), _) => {
                let own = value.natural_type();
                element.clear();
                composite::write_type(own, element);
                composite::write_stored(own, value, element).ok_or_else(mismatch)?;
                *total += element.len();
                check_total(*total)?;
                builder.append_value(element);
            }
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    #[inline]
    pub fn push_stored(&mut self, stored: Option<&[u8]>) -> Result<()> {
        let Some(bytes) = stored else {
            self.push_null();
            return Ok(());
        };
        match &mut self.elements {
            Elements::Fixed { width, .. } if *width != bytes.len() => {
                return Err(self.ty.damaged());
            }
            Elements::Fixed { stored, nulls, .. } => {
                stored.extend_from_slice(bytes);
                nulls.append_non_null();
            }
            Elements::Text(_) | Elements::Json(_) => self.push(&self.ty.decode_stored(bytes)?)?,
            Elements::Bytes(builder) => {
                check_total(builder.values_slice().len() + bytes.len())?;
                builder.append_value(bytes);
            }
            Elements::Numeric(builder, _) => builder.append_value(bytes),
            Elements::Composite(builder, element, total) => {
                *total += bytes.len();
                check_total(*total)?;
                element.clear();
                composite::write_type(self.ty, element);
                element.extend_from_slice(bytes);
                builder.append_value(element);
            }
        }
        Ok(())
    }

    /// Adds the part at the start of `key`, and moves past it.
    #[inline]
    pub fn push_key(&mut self, part: &KeyPart, key: &mut &[u8]) -> Result<()> {
        self.push(&part.decode(key)?)
    }

    fn push_null(&mut self) {
        match &mut self.elements {
            Elements::Fixed { width, stored, nulls } => {
                stored.resize(stored.len() + *width, 0);
                nulls.append_null();
            }
            Elements::Text(builder) => builder.append_null(),
            Elements::Bytes(builder) => builder.append_null(),
            Elements::Numeric(builder, _) => builder.append_null(),
            Elements::Json(builder) => builder.append_null(),
            Elements::Composite(builder, ..) => builder.append_null(),
        }
    }

    /// Leaves the builder empty.
    pub fn finish(&mut self) -> ArrayRef {
        match &mut self.elements {
            Elements::Fixed { stored, nulls, .. } => {
                let array = fixed_width_array(self.ty, stored.as_slice(), nulls.finish());
                stored.clear();
                array
            }
            Elements::Text(builder) => Arc::new(builder.finish()),
            Elements::Bytes(builder) => Arc::new(builder.finish()),
            Elements::Numeric(builder, _) => Arc::new(builder.finish()),
            Elements::Json(builder) => Arc::new(builder.finish()),
            Elements::Composite(builder, _, total) => {
                *total = 0;
                Arc::new(builder.finish())
            }
        }
    }
}
