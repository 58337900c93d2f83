//! SQL types and values, the errors that clients see, and every form that a value takes.
//!
//! | form | used for | entry points |
//! |---|---|---|
//! | text | literals, results, COPY | [`Type::parse`], [`Value::write_text`] |
//! | binary | the protocol's binary format | [`Type::parse_binary`], [`Value::write_binary`] |
//! | key | row keys and index entries | [`KeyPart`] |
//! | stored | cells | [`Type::encode_stored`], [`Type::decode_stored`] |
//! | Arrow | vectorised execution | [`column`] |
//!
//! The text and binary forms, the casts and the arithmetic are those of PostgreSQL 18.

mod array;
mod binary;
pub mod cast;
pub mod column;
mod composite;
mod error;
mod facts;
mod fit;
mod json;
mod key;
mod nearest;
mod numeric;
mod phoenix_type;
mod privileges;
mod quote;
mod record;
mod reg;
pub mod size;
mod sql_state;
mod sql_type;
mod stored;
mod style;
mod temporal;
mod text;
mod value;

pub use compact_str::CompactString;
pub use uuid::Uuid;

pub use array::Array;
pub use cast::CastContext;
pub use error::{Location, Notice, Quotation, Report, Result, Severity, SqlError};
pub use facts::Category;
pub use fit::Fit;
pub use json::{JsonKind, JsonNode, Jsonb, JsonbObject, write_json_string};
pub use key::{KeyPart, NullsOrder, SortOrder};
pub use nearest::Nearest;
pub use numeric::Numeric;
pub use phoenix_type::PhoenixType;
pub use privileges::{AclItem, Privileges};
pub use quote::{KEYWORDS, quote_identifier, quote_literal};
pub use record::{Field, Record};
pub use reg::{Reg, RegKind};
pub use sql_state::SqlState;
pub use sql_type::{Element, NumericSize, Type};
pub use style::{ByteaOutput, DateOrder, DateOutput, IntervalOutput, Style};
pub use temporal::{
    CalendarDate, ClockTime, Date, Interval, IntervalLimit, MICROS_PER_DAY, MICROS_PER_HOUR,
    MICROS_PER_MINUTE, MICROS_PER_SECOND, Time, TimeZone, Timestamp,
};
pub use text::utf8;
pub use value::Value;
