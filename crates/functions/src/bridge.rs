//! Values and errors on their way into and out of DataFusion.

use std::error::Error;

use arrow::error::ArrowError;
use bennu_types::column::{self, Builder};
use bennu_types::{Result, SqlError, SqlState, Type, Value};
use datafusion_common::{DataFusionError, ScalarValue};
use datafusion_expr::{Signature, Volatility};

/// A value of the given type as a DataFusion constant.
pub fn to_scalar(value: &Value, ty: Type) -> Result<ScalarValue> {
    // Building an array of one row costs several allocations, so the commonest types avoid it.
    Ok(match (value, ty) {
        (Value::Bool(value), Type::Bool) => ScalarValue::Boolean(Some(*value)),
        (Value::Int4(value), Type::Int4) => ScalarValue::Int32(Some(*value)),
        (Value::Int8(value), Type::Int8) => ScalarValue::Int64(Some(*value)),
        (Value::Float8(value), Type::Float8) => ScalarValue::Float64(Some(*value)),
        (Value::Text(value), Type::Text) => ScalarValue::Utf8(Some(value.as_str().to_owned())),
        _ => {
            let mut builder = Builder::new(ty, 1);
            builder.push(value)?;
            ScalarValue::try_from_array(&builder.finish(), 0).map_err(from_datafusion)?
        }
    })
}

/// The value of a DataFusion constant.
pub fn from_scalar(scalar: &ScalarValue) -> Result<Value> {
    Ok(match scalar {
        ScalarValue::Boolean(Some(value)) => Value::Bool(*value),
        ScalarValue::Int32(Some(value)) => Value::Int4(*value),
        ScalarValue::Int64(Some(value)) => Value::Int8(*value),
        ScalarValue::Utf8(Some(value)) => Value::Text(value.as_str().into()),
        _ if scalar.is_null() => Value::Null,
        _ => column::value(&scalar.to_array().map_err(from_datafusion)?, 0)?,
    })
}

/// Wraps an error so that [`from_datafusion`] finds it again.
pub fn to_datafusion(error: SqlError) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// The error that [`to_datafusion`] wrapped, or else the nearest SQLSTATE for DataFusion's own.
pub fn from_datafusion(error: DataFusionError) -> SqlError {
    let mut causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<SqlError>()) {
        return ours.clone();
    }
    match error.find_root() {
        DataFusionError::ResourcesExhausted(detail) => {
            SqlError::new(SqlState::OUT_OF_MEMORY, "out of memory").with_detail(detail.clone())
        }
        DataFusionError::NotImplemented(message) => {
            SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message.clone())
        }
        DataFusionError::ArrowError(cause, _)
            if matches!(**cause, ArrowError::OffsetOverflowError(_)) =>
        {
            bennu_types::size::too_large_together()
        }
        DataFusionError::IoError(cause) => SqlError::new(SqlState::IO_ERROR, cause.to_string()),
        root => SqlError::internal(root.strip_backtrace()),
    }
}

/// A signature under which DataFusion accepts the arguments as they are.
pub(crate) fn signature(arguments: usize, volatility: Volatility) -> Signature {
    match arguments {
        0 => Signature::nullary(volatility),
        _ => Signature::any(arguments, volatility),
    }
}
