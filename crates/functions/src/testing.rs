//! What the crate's tests share: edge values of every type, and a session that has nothing.

use std::time::Duration;

use arrow::array::ArrayRef;
use bennu_types::column::{self, Builder};
use bennu_types::{NumericSize, Result, SqlError, Style, Timestamp, Type, Value};

use crate::Environment;

pub(crate) const fn decimal(precision: u16, scale: i16) -> Type {
    Type::Numeric(Some(NumericSize { precision, scale }))
}

/// The types that a parameter declared as `ty` is tried with.
pub(crate) fn variants(ty: Type) -> Vec<Type> {
    match ty {
        Type::Numeric(_) => vec![ty, decimal(5, 2), decimal(19, 0), decimal(18, 9), decimal(38, 0)],
        Type::Char(_) => vec![Type::Char(Some(4))],
        _ => vec![ty],
    }
}

/// Ordinary values first, and then those at the edges.
pub(crate) fn samples(ty: Type) -> Vec<Value> {
    let texts = match ty {
        Type::Bool => "t;f",
        Type::Int2 | Type::Int4 | Type::Int8 => {
            "1;2;3;-7;12;0;-1;32767;-32768;2147483647;-2147483648;\
             9223372036854775807;-9223372036854775808"
        }
        Type::Float4 | Type::Float8 => {
            "1;2.5;-0.5;3;0;-0;3e38;1e-38;1e308;-1e308;1e-308;NaN;inf;-inf"
        }
        Type::Numeric(_) => {
            "1;2.50;-0.5;3;0;1.00;999.99;-999999999.999999999;9999999999999999999;\
             99999999999999999999999999999999999999;NaN;inf;-inf"
        }
        Type::Text | Type::Varchar(_) | Type::Char(_) => {
            "abc;a%;%c;%b%;a_c;;A;é; b ;%;\\;a\\%;(a)|ab;day;hex;g;%2$s;UTC;\
             FM9,990.99S;S.V;9.9EEEE;-12.5;YYYY-MM-DD HH24 TZH;IYYYIWIDDD;CC Jth RM;99999999 1 1"
        }
        Type::Bytea => "abc;b;;\\x00ff5c;%",
        Type::Date => {
            "2024-02-29;1999-12-31;0001-01-01 BC;4714-11-24 BC;5874897-12-31;infinity;-infinity"
        }
        Type::Time(_) => "12:34:56.789;00:00;24:00",
        Type::Timestamp(_) | Type::TimestampTz(_) => {
            "2024-02-29 12:34:56.789;1999-12-31 23:59:59.999999;0001-01-01 BC;4714-11-24 BC;\
             294276-12-31 23:59:59.999999;infinity;-infinity"
        }
        Type::Interval | Type::LimitedInterval(_) => {
            "1 day;24 hours;1 mon -1 day 1.5 sec;0;-90 min;178956970 years;2147483647 days;\
             2562047788 hours;infinity;-infinity"
        }
        Type::Uuid => "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11;00000000-0000-0000-0000-000000000000",
        Type::Json | Type::Jsonb => {
            r#"{"a": [1, null], "b": {"c": "x"}};[1, "a", 2.50];"a";1;true;null;[];{}"#
        }
        Type::Oid | Type::Xid | Type::Reg(_) => "1;23;0;4294967295",
        Type::Name | Type::InternalChar => "abc;a;;é",
        Type::AclItem => "=r/a",
        Type::Int2Vector | Type::OidVector => "1 2;0;",
        Type::Array(element) => {
            let items = samples(element.ty());
            let lists = [items.iter().take(3).cloned().collect(), vec![Value::Null], vec![], items];
            return lists.map(|items| Value::array(element.ty(), items)).into();
        }
        Type::Unknown | Type::Void | Type::Record | Type::NodeTree => "",
    };
    texts.split(';').filter_map(|text| ty.parse(text, &Style::default()).ok()).collect()
}

/// A NULL or a sample: one of the first four, unless `edges`.
pub(crate) fn draw(random: &mut fastrand::Rng, samples: &[Value], edges: bool) -> Value {
    let count = if edges { samples.len() } else { samples.len().min(4) };
    samples[..count].get(random.usize(..=count)).cloned().unwrap_or_default()
}

pub(crate) fn array(ty: Type, values: &[Value]) -> ArrayRef {
    let mut builder = Builder::new(ty, values.len());
    values.iter().for_each(|value| builder.push(value).unwrap());
    builder.finish()
}

/// Text forms, which tell `-0` from `0` and `1.0` from `1.00`.
pub(crate) fn texts(array: &ArrayRef) -> Vec<String> {
    (0..array.len()).map(|row| column::value(array, row).unwrap().to_sql()).collect()
}

#[derive(Debug, Default)]
pub(crate) struct EmptySession(Style);

fn lacking<T>() -> Result<T> {
    Err(SqlError::unsupported("the session's state"))
}

impl Environment for EmptySession {
    fn catalog(&self) -> Result<&dyn crate::CatalogReader> {
        Err(bennu_types::SqlError::unsupported("a catalog"))
    }
    fn style(&self) -> &Style {
        &self.0
    }
    fn transaction_time(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }
    fn statement_time(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }
    fn database(&self) -> &str {
        "postgres"
    }
    fn user(&self) -> &str {
        "postgres"
    }
    fn session_user(&self) -> &str {
        "postgres"
    }
    fn search_path(&self) -> Vec<String> {
        Vec::new()
    }
    fn count_draw(&self, _: usize, _: i64) -> u64 {
        0
    }
    fn backend_pid(&self) -> i32 {
        1
    }
    fn setting(&self, _: &str) -> Result<String> {
        lacking()
    }
    fn set_setting(&self, _: &str, _: &str, _: bool) -> Result<String> {
        lacking()
    }
    fn next_values(&self, _: &str, _: i64) -> Result<i64> {
        lacking()
    }
    fn next_identity(&self, _: &str) -> Result<i64> {
        lacking()
    }
    fn current_value(&self, _: &str) -> Result<i64> {
        lacking()
    }
    fn last_value(&self) -> Result<i64> {
        lacking()
    }
    fn set_value(&self, _: &str, _: i64, _: bool) -> Result<()> {
        lacking()
    }
    fn serial_sequence(&self, _: &str, _: &str) -> Result<Option<String>> {
        lacking()
    }
    fn advise(&self, _: crate::Advisory) -> Result<bool> {
        Ok(false)
    }

    fn monitor(&self) -> Result<&dyn crate::Monitor> {
        lacking()
    }

    fn sleep(&self, _: Duration) -> Result<()> {
        Ok(())
    }
    fn check_interrupt(&self) -> Result<()> {
        Ok(())
    }
}
