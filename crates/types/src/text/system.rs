//! The text forms of the catalog's types.

use super::{invalid_input, is_space, split_sign, trim};
use crate::{RegKind, Result, SqlError, SqlState, Type, Value};

/// As C reads an unsigned number: `0x` is hexadecimal, a leading zero octal, and `-1` the greatest.
pub(super) fn parse_oid(text: &str, ty: Type) -> Result<u32> {
    let (negative, digits) = split_sign(trim(text).as_bytes());
    let (radix, digits) = match digits {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let add_digit = |sum: i64, &byte: &u8| {
        let digit = char::from(byte).to_digit(radix)?;
        Some(sum.saturating_mul(radix.into()).saturating_add(digit.into()))
    };
    let magnitude = digits.iter().try_fold(0, add_digit).filter(|_| !digits.is_empty());
    let magnitude = magnitude.ok_or_else(|| invalid_input(ty, text))?;
    let oid = match negative {
        true => i32::try_from(-magnitude).map(i32::cast_unsigned),
        false => u32::try_from(magnitude),
    };
    oid.map_err(|_| {
        let message = format!("value \"{text}\" is out of range for type {ty}");
        SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message)
    })
}

pub(super) fn parse_reg(text: &str, kind: RegKind) -> Result<Value> {
    let oid = match text {
        "-" => 0,
        _ if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            parse_oid(text, Type::Oid)?
        }
        _ => {
            return Err(SqlError::unsupported(format!("a {} given by name here", Type::Reg(kind))));
        }
    };
    Ok(Value::unnamed_reg(kind, oid))
}

pub(super) fn parse_vector(text: &str, ty: Type) -> Result<Value> {
    let words = text.split(|it| u8::try_from(it).is_ok_and(is_space)).filter(|it| !it.is_empty());
    let item = |word| match ty {
        Type::Int2Vector => super::integer::parse(word, Type::Int2),
        _ => parse_oid(word, Type::Oid).map(Value::Oid),
    };
    let mut items = crate::size::Items::default();
    words.map(item).try_for_each(|item| items.push(item?))?;
    Ok(Value::vector(ty, items.values))
}

/// The first byte, or the one that a backslash and three octal digits stand for.
pub(super) fn parse_char(text: &str) -> u8 {
    match *text.as_bytes() {
        [b'\\', a @ b'0'..=b'7', b @ b'0'..=b'7', c @ b'0'..=b'7'] => {
            (a & 3) << 6 | (b & 7) << 3 | c & 7
        }
        [first, ..] => first,
        [] => 0,
    }
}

pub(super) fn write_char(byte: u8, out: &mut Vec<u8>) {
    match byte {
        0 => {}
        1..0x80 => out.push(byte),
        _ => out.extend_from_slice(format!("\\{byte:o}").as_bytes()),
    }
}

/// Checks the shape `grantee=privileges/grantor`.
pub(super) fn parse_privileges(text: &str) -> Result<Value> {
    let item =
        crate::AclItem::parse(trim(text)).ok_or_else(|| invalid_input(Type::AclItem, text))?;
    Ok(Value::text(item.to_string()))
}
