//! Type names and their modifiers, looked up.

use bennu_types::{NumericSize, PhoenixType, Result, SqlError, SqlState, Type};
use sqlparser::ast::{ArrayElemTypeDef, DataType, TypeModifier};

use crate::Name;
use crate::name::located;

const MAX_STRING_LENGTH: i64 = 10 * 1024 * 1024;
const MAX_NUMERIC_DIGITS: i64 = 1000;
const MAX_SECOND_DIGITS: i64 = 6;

/// The types of PostgreSQL and of Phoenix that bennu lacks.
#[rustfmt::skip]
const MISSING: &[&str] = &[
    "bit", "box", "bson", "cid", "cidr", "circle", "datemultirange", "daterange", "inet",
    "int4multirange", "int4range", "int8multirange", "int8range", "jsonpath", "line", "lseg",
    "macaddr", "macaddr8", "money", "nummultirange", "numrange", "path", "pg_lsn", "pg_snapshot",
    "point", "polygon", "refcursor", "regcollation", "regconfig", "regdictionary", "regoper",
    "regoperator", "tid", "timetz", "tsmultirange", "tsquery", "tsrange", "tstzmultirange",
    "tstzrange", "tsvector", "txid_snapshot", "varbit", "xid8", "xml",
];

/// The type that the values of a named type have.
pub fn data_type(name: &DataType) -> Result<Type> {
    declared_type(name).map(|(ty, _)| ty)
}

/// The same, and the type of Phoenix's that narrows it or its items, if the name is of one.
pub fn declared_type(name: &DataType) -> Result<(Type, Option<PhoenixType>)> {
    match name {
        DataType::Custom(name, modifiers) => {
            let name = Name::from_ast(name)?;
            let found = match phoenix_type(&name, modifiers).transpose() {
                Some(found) => found,
                None => look_up(&name, modifiers).map(|ty| (ty, None)),
            };
            found.map_err(|error| located(error, name.location))
        }
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => {
            let (ty, narrowed) = declared_type(element)?;
            let message = || format!("type \"{}[]\" does not exist", ty.internal_name());
            let missing = || SqlError::new(SqlState::UNDEFINED_OBJECT, message());
            Ok((ty.array().ok_or_else(missing)?, narrowed))
        }
        other => Err(SqlError::unsupported(format_args!("type {other}"))),
    }
}

/// As in Phoenix, a width after a type of fixed size, such as `TINYINT(1)`, means nothing.
fn phoenix_type(
    name: &Name,
    modifiers: &[TypeModifier],
) -> Result<Option<(Type, Option<PhoenixType>)>> {
    let length = || match integers(modifiers)?[..] {
        [length] => string_length(&name.name, length),
        _ => invalid(format!("type {} must be given one length", name.name)),
    };
    let narrowed = match name.name.as_str() {
        _ if name.schema.is_some() => return Ok(None),
        "double" => return Ok(Some((Type::Float8, None))),
        "varbinary" | "varbinary_encoded" if modifiers.is_empty() => {
            return Ok(Some((Type::Bytea, None)));
        }
        "varbinary" | "varbinary_encoded" => Some(PhoenixType::VarBinary(length()?)),
        "binary" => Some(PhoenixType::Binary(length()?)),
        other => PhoenixType::named(other),
    };
    Ok(narrowed.map(|narrowed| (narrowed.base(), Some(narrowed))))
}

fn look_up(name: &Name, modifiers: &[TypeModifier]) -> Result<Type> {
    let built_in = name.schema.as_deref().is_none_or(|schema| schema == "pg_catalog");
    if built_in && name.name == "float" {
        return float(&integers(modifiers)?);
    }
    match Type::all().find(|ty| built_in && ty.internal_name() == name.name) {
        Some(ty) if modifiers.is_empty() => Ok(ty),
        Some(Type::Interval) => interval(modifiers),
        Some(ty) => modified(ty, &integers(modifiers)?),
        None if built_in && MISSING.contains(&name.name.as_str()) => {
            Err(SqlError::unsupported(format_args!("type \"{}\"", name.name)))
        }
        None => Err(SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("type \"{name}\" does not exist"),
        )),
    }
}

fn integers(modifiers: &[TypeModifier]) -> Result<Vec<i64>> {
    let integer = |text: &TypeModifier| {
        text.to_string().parse::<i32>().map(i64::from).map_err(|_| {
            SqlError::new(SqlState::SYNTAX_ERROR, format!("syntax error at or near \"{text}\""))
        })
    };
    modifiers.iter().map(integer).collect()
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message))
}

/// The modifiers are the first and the last field, if any, and then the precision, if any.
fn interval(modifiers: &[TypeModifier]) -> Result<Type> {
    let words = modifiers.iter().map(ToString::to_string);
    let fields: Vec<_> = words.take_while(|word| word.starts_with(char::is_alphabetic)).collect();
    let ty = match integers(&modifiers[fields.len()..])?[..] {
        [] => Type::interval(&fields.join(" to "), None),
        [digits @ 0..=i64::MAX] => {
            Type::interval(&fields.join(" to "), Some(digits.min(MAX_SECOND_DIGITS) as u8))
        }
        _ => None,
    };
    ty.map_or_else(|| invalid("invalid INTERVAL type modifier"), Ok)
}

fn float(bits: &[i64]) -> Result<Type> {
    match bits {
        [1..=24] => Ok(Type::Float4),
        [] | [25..=53] => Ok(Type::Float8),
        [..=0] => invalid("precision for type float must be at least 1 bit"),
        _ => invalid("precision for type float must be less than 54 bits"),
    }
}

fn modified(ty: Type, modifiers: &[i64]) -> Result<Type> {
    let digits = |count: i64| Some(count.min(MAX_SECOND_DIGITS) as u8);
    Ok(match (ty, modifiers) {
        (Type::Varchar(_), &[length]) => Type::Varchar(Some(string_length("varchar", length)?)),
        (Type::Char(_), &[length]) => Type::Char(Some(string_length("char", length)?)),
        (Type::Numeric(_), &[precision]) => numeric(precision, 0)?,
        (Type::Numeric(_), &[precision, scale]) => numeric(precision, scale)?,
        (Type::Numeric(_), _) => return invalid("invalid NUMERIC type modifier"),
        (Type::Time(_), &[count @ 0..=i64::MAX]) => Type::Time(digits(count)),
        (Type::Timestamp(_), &[count @ 0..=i64::MAX]) => Type::Timestamp(digits(count)),
        (Type::TimestampTz(_), &[count @ 0..=i64::MAX]) => Type::TimestampTz(digits(count)),
        _ => {
            let message =
                format!("type modifier is not allowed for type \"{}\"", ty.internal_name());
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        }
    })
}

fn string_length(name: &str, length: i64) -> Result<u32> {
    match length {
        1..=MAX_STRING_LENGTH => Ok(length as u32),
        ..=0 => invalid(format!("length for type {name} must be at least 1")),
        _ => invalid(format!("length for type {name} cannot exceed {MAX_STRING_LENGTH}")),
    }
}

fn numeric(precision: i64, scale: i64) -> Result<Type> {
    let most = MAX_NUMERIC_DIGITS;
    if !(1..=most).contains(&precision) {
        return invalid(format!("NUMERIC precision {precision} must be between 1 and {most}"));
    }
    if !(-most..=most).contains(&scale) {
        return invalid(format!("NUMERIC scale {scale} must be between -{most} and {most}"));
    }
    Ok(Type::Numeric(Some(NumericSize { precision: precision as u16, scale: scale as i16 })))
}
