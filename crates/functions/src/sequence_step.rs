//! The functions behind `NEXT VALUE FOR`, `CURRENT VALUE FOR` and identity columns. No name reaches
//! them, so the binder can tell them from `nextval` and `currval`, whose calls share nothing.

use std::sync::Arc;

use bennu_types::{Result, SqlError, Type, Value};
use datafusion_expr::Volatility;

use crate::function::{Body, Call, Function, Kind};
use crate::scalar::invalid_parameter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceStep {
    /// Takes a sequence and a count, reserves so many values, and gives the first.
    Next,
    /// Takes a sequence.
    Current,
}

impl SequenceStep {
    pub fn of(function: &Function) -> Option<Self> {
        [Self::Next, Self::Current].into_iter().find(|step| step.kind() == function.kind)
    }

    pub fn function(self) -> Arc<Function> {
        let arguments = match self {
            Self::Next => vec![Type::Text, Type::Int8],
            Self::Current => vec![Type::Text],
        };
        let body = Body { volatility: Volatility::Volatile, ..Body::new(step) };
        Arc::new(Function::new(self.kind(), arguments, Type::Int8, body))
    }

    fn kind(self) -> Kind {
        Kind::Named(match self {
            Self::Next => "next_value_for",
            Self::Current => "current_value_for",
        })
    }
}

/// Takes a sequence. It asks for no privilege on it, since that on the table is enough.
pub fn next_identity() -> Arc<Function> {
    let next = |call: &Call| {
        let sequence = call.values.first().and_then(Value::as_str).unwrap_or_default();
        call.session.next_identity(sequence).map(Value::Int8)
    };
    let body = Body { volatility: Volatility::Volatile, ..Body::new(next) };
    Arc::new(Function::new(Kind::Named("next_identity"), vec![Type::Text], Type::Int8, body))
}

fn step(call: &Call) -> Result<Value> {
    let value = match call.values {
        [Value::Text(sequence)] => call.session.current_value(sequence),
        [Value::Text(sequence), Value::Int8(count @ 1..)] => {
            call.session.next_values(sequence, *count)
        }
        [_, Value::Int8(_)] => Err(invalid_parameter("the count of NEXT VALUES must be positive")),
        _ => Err(SqlError::internal(format!("a mistyped argument for {:?}", call.function))),
    };
    value.map(Value::Int8)
}
