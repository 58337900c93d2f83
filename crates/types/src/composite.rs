//! The byte forms of values that have parts: arrays, records, `jsonb` and the reg types.
//!
//! Their stored forms are lossless but, unlike those of the scalars, not in order. Their order is
//! in a second form, which a key holds as it holds a string.

use std::sync::Arc;

use crate::stored::Ordered;
use crate::{Field, Jsonb, KeyPart, Result, SortOrder, SqlError, Type, Value};

const LONG_COUNT: u8 = u8::MAX;

/// What comes before each part in an ordered form, and what follows the last.
const NO_MORE: u8 = 2;
const PRESENT: u8 = 3;
const NULL: u8 = 4;

/// Counts sort as their forms do.
pub(crate) fn write_count(count: usize, out: &mut Vec<u8>) {
    match u8::try_from(count) {
        Ok(short) if short < LONG_COUNT => out.push(short),
        _ => {
            out.push(LONG_COUNT);
            out.extend_from_slice(&(count as u32).to_be_bytes());
        }
    }
}

pub(crate) fn read_count(bytes: &mut &[u8]) -> Option<usize> {
    match *bytes.split_off_first()? {
        LONG_COUNT => Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize),
        short => Some(short.into()),
    }
}

/// Zero for NULL; otherwise one more than the length of the stored form, and that form.
fn write_counted(ty: Type, value: &Value, out: &mut Vec<u8>) -> Option<()> {
    let start = out.len();
    out.push(0);
    if !value.is_null() {
        ty.try_encode_stored(value, out)?;
        match u8::try_from(out.len() - start) {
            Ok(short) if short < LONG_COUNT => out[start] = short,
            _ => {
                let count = u32::try_from(out.len() - start).ok()?.to_be_bytes();
                out.splice(start..=start, [LONG_COUNT].into_iter().chain(count));
            }
        }
    }
    Some(())
}

fn read_counted(ty: Type, bytes: &mut &[u8]) -> Option<Value> {
    match read_count(bytes)?.checked_sub(1) {
        Some(length) => ty.try_decode_stored(bytes.split_off(..length)?),
        None => Some(Value::Null),
    }
}

pub(crate) fn write_type(ty: Type, out: &mut Vec<u8>) {
    out.extend_from_slice(&(ty.oid() as u16).to_be_bytes());
}

pub(crate) fn read_type(bytes: &mut &[u8]) -> Option<Type> {
    Type::from_oid(u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?).into())
}

impl Value {
    /// A lossless form that tells its own type and length, for any value and for NULL.
    pub fn write_tagged(&self, out: &mut Vec<u8>) {
        self.try_write_tagged(out).unwrap_or_else(|| self.natural_type().reject(self));
    }

    fn try_write_tagged(&self, out: &mut Vec<u8>) -> Option<()> {
        let ty = self.natural_type();
        write_type(ty, out);
        write_counted(ty, self, out)
    }

    /// Reads the value at the start of `bytes`, and moves past it.
    pub fn read_tagged(bytes: &mut &[u8]) -> Result<Self> {
        try_read_tagged(bytes).ok_or_else(|| SqlError::internal("a saved value is damaged"))
    }
}

fn try_read_tagged(bytes: &mut &[u8]) -> Option<Value> {
    read_counted(read_type(bytes)?, bytes)
}

pub(crate) fn write_stored(ty: Type, value: &Value, out: &mut Vec<u8>) -> Option<()> {
    match (ty, value) {
        (Type::Jsonb, Value::Jsonb(tree)) => tree.write_stored(out),
        (Type::Reg(_), Value::Reg(reg)) => {
            reg.oid.write(out);
            out.extend_from_slice(reg.name.as_bytes());
        }
        (Type::Record, Value::Record(record)) => {
            for (field, value) in record.fields().iter().zip(record.values()) {
                write_count(field.name.len(), out);
                out.extend_from_slice(field.name.as_bytes());
                write_type(field.ty, out);
                value.try_write_tagged(out)?;
            }
        }
        (_, Value::Array(array)) => {
            let element = ty.element()?.unconstrained();
            array.lower().write(out);
            array.items().iter().try_for_each(|item| write_counted(element, item, out))?;
        }
        _ => return None,
    }
    Some(())
}

pub(crate) fn read_stored(ty: Type, mut bytes: &[u8]) -> Option<Value> {
    let rest = &mut bytes;
    match ty {
        Type::Jsonb => Some(Value::Jsonb(Arc::new(Jsonb::from_stored(rest)?))),
        Type::Reg(kind) => {
            let oid = u32::read(rest.split_off(..4)?)?;
            Some(Value::reg(kind, oid, str::from_utf8(rest).ok()?))
        }
        Type::Record => {
            let (mut fields, mut values) = (Vec::new(), Vec::new());
            while !rest.is_empty() {
                let length = read_count(rest)?;
                let name = str::from_utf8(rest.split_off(..length)?).ok()?.into();
                fields.push(Field { name, ty: read_type(rest)? });
                values.push(try_read_tagged(rest)?);
            }
            Value::record(fields.into(), values).ok()
        }
        _ => {
            let (element, mut items) = (ty.element()?.unconstrained(), Vec::new());
            let lower = i32::read(rest.split_off(..4)?)?;
            while !rest.is_empty() {
                items.push(read_counted(element, rest)?);
            }
            ty.collect(lower, items).ok()
        }
    }
}

fn ascending(ty: Type) -> KeyPart {
    KeyPart { ty, order: SortOrder::Ascending, nulls: None }
}

/// Bytes that sort as the value does, and that equal values share.
pub(crate) fn write_ordered(value: &Value, out: &mut Vec<u8>) -> Option<()> {
    match value {
        Value::Jsonb(tree) => tree.write_key(out),
        Value::Reg(reg) => reg.oid.write(out),
        Value::Record(record) => write_ordered_parts(record.typed_values(), out),
        Value::Array(array) => {
            if array.sorts_by_length() {
                write_count(array.items().len(), out);
            }
            write_ordered_parts(array.items().iter().map(|item| (array.element(), item)), out);
            array.lower().write(out);
        }
        _ => return None,
    }
    Some(())
}

fn write_ordered_parts<'a>(parts: impl Iterator<Item = (Type, &'a Value)>, out: &mut Vec<u8>) {
    for (ty, value) in parts {
        out.push(if value.is_null() { NULL } else { PRESENT });
        match (ty, value) {
            (_, Value::Null) => {}
            (Type::Char(_), Value::Text(_)) => ascending(ty).encode(value, out),
            _ => ascending(value.natural_type()).encode(value, out),
        }
    }
    out.push(NO_MORE);
}

/// None for a record, whose ordered form does not tell the types of its fields.
pub(crate) fn read_ordered(ty: Type, mut bytes: &[u8]) -> Option<Value> {
    match ty {
        Type::Jsonb => Some(Value::Jsonb(Arc::new(Jsonb::from_key(bytes)?))),
        Type::Reg(kind) => Some(Value::unnamed_reg(kind, u32::read(bytes)?)),
        _ => {
            let (part, mut items) = (ascending(ty.element()?.unconstrained()), Vec::new());
            if ty == Type::OidVector {
                read_count(&mut bytes)?;
            }
            loop {
                match *bytes.split_off_first()? {
                    PRESENT => items.push(part.decode(&mut bytes).ok()?),
                    NULL => items.push(Value::Null),
                    NO_MORE => return ty.collect(i32::read(bytes)?, items).ok(),
                    _ => return None,
                }
            }
        }
    }
}
