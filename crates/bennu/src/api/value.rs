//! The Rust types that stand for SQL values. The traits are sealed, so more can join.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bennu_types::{Timestamp, Type, Value};

/// A parameter, a part of a row key, or the value of a cell.
///
/// | Rust | SQL |
/// |---|---|
/// | `bool`, `i16`, `i32`, `i64`, `f32`, `f64` | `boolean`, `smallint`, `integer`, `bigint`, `real`, `double precision` |
/// | `str`, `String` | whatever is needed, read as a quoted literal is: text, a `numeric`, a `date`, JSON |
/// | `[u8]`, `[u8; N]`, `Vec<u8>` | `bytea`; for a cell, its stored bytes |
/// | `SystemTime` | `timestamptz`; a time outside that type's range is infinite |
/// | a `Vec` of `bool`s, numbers or `String`s | an array |
/// | `Option` | `None` is NULL |
pub trait ToValue: sealed::ToValue {}

impl<T: sealed::ToValue + ?Sized> ToValue for T {}

/// What a cell or a part of a row key can be read as: `bool`, `i16`, `i32`, `i64`, `f32`, `f64`,
/// `String`, `Vec<u8>`, `SystemTime`, or a `Vec` of `bool`s, numbers or `String`s.
pub trait FromValue: sealed::FromValue {}

impl<T: sealed::FromValue> FromValue for T {}

pub(super) mod sealed {
    use bennu_types::{Type, Value};

    pub trait ToValue {
        #[doc(hidden)]
        fn sql_value(&self) -> Value;
    }

    pub trait FromValue: Sized {
        #[doc(hidden)]
        const SQL_TYPE: Type;

        /// `None` if the Rust type has no such value.
        #[doc(hidden)]
        fn from_sql_value(value: &Value) -> Option<Self>;
    }
}

pub(super) fn values(given: &[&dyn ToValue]) -> Vec<Value> {
    given.iter().map(|value| value.sql_value()).collect()
}

macro_rules! scalars {
    ($($rust:ty: $variant:ident from $make:expr;)*) => {$(
        impl sealed::ToValue for $rust {
            fn sql_value(&self) -> Value {
                $make(self.to_owned())
            }
        }

        impl sealed::FromValue for $rust {
            const SQL_TYPE: Type = Type::$variant;

            fn from_sql_value(value: &Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some(inner.to_owned().into()) } else { None }
            }
        }

        impl sealed::ToValue for Vec<$rust> {
            fn sql_value(&self) -> Value {
                Value::array(Type::$variant, self.iter().map(|item| item.sql_value()).collect())
            }
        }

        impl sealed::FromValue for Vec<$rust> {
            const SQL_TYPE: Type = Type::array_of(Type::$variant);

            fn from_sql_value(value: &Value) -> Option<Self> {
                value.as_array()?.items().iter().map(<$rust>::from_sql_value).collect()
            }
        }
    )*};
}

scalars! {
    bool: Bool from Value::Bool;
    i16: Int2 from Value::Int2;
    i32: Int4 from Value::Int4;
    i64: Int8 from Value::Int8;
    f32: Float4 from Value::float4;
    f64: Float8 from Value::float8;
    String: Text from Value::text;
}

impl sealed::ToValue for str {
    fn sql_value(&self) -> Value {
        Value::text(self)
    }
}

impl sealed::ToValue for [u8] {
    fn sql_value(&self) -> Value {
        Value::Bytes(self.to_vec())
    }
}

impl<const N: usize> sealed::ToValue for [u8; N] {
    fn sql_value(&self) -> Value {
        self[..].sql_value()
    }
}

impl sealed::ToValue for Vec<u8> {
    fn sql_value(&self) -> Value {
        self[..].sql_value()
    }
}

impl sealed::FromValue for Vec<u8> {
    const SQL_TYPE: Type = Type::Bytea;

    fn from_sql_value(value: &Value) -> Option<Self> {
        if let Value::Bytes(bytes) = value { Some(bytes.clone()) } else { None }
    }
}

impl sealed::ToValue for SystemTime {
    fn sql_value(&self) -> Value {
        let (micros, beyond) = match self.duration_since(UNIX_EPOCH) {
            Ok(after) => (after.as_micros() as i128, Timestamp::INFINITY),
            Err(before) => (-(before.duration().as_micros() as i128), Timestamp::NEG_INFINITY),
        };
        let micros = i64::try_from(micros + i128::from(Timestamp::UNIX_EPOCH.micros())).ok();
        Value::TimestampTz(micros.and_then(Timestamp::from_micros).unwrap_or(beyond))
    }
}

impl sealed::FromValue for SystemTime {
    const SQL_TYPE: Type = Type::TimestampTz(None);

    fn from_sql_value(value: &Value) -> Option<Self> {
        let Value::TimestampTz(time) = value else { return None };
        let distance = time.micros().abs_diff(Timestamp::UNIX_EPOCH.micros());
        let distance = time.is_finite().then(|| Duration::from_micros(distance))?;
        match *time < Timestamp::UNIX_EPOCH {
            true => UNIX_EPOCH.checked_sub(distance),
            false => UNIX_EPOCH.checked_add(distance),
        }
    }
}

impl<T: sealed::ToValue> sealed::ToValue for Option<T> {
    fn sql_value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::sql_value)
    }
}

impl<T: sealed::ToValue + ?Sized> sealed::ToValue for &T {
    fn sql_value(&self) -> Value {
        T::sql_value(self)
    }
}
