//! Scalar functions inside DataFusion.
//!
//! In a logical plan a function is only a label with types, so the plan can be shared between
//! sessions. [`Function::bind`] adds the session that it needs to run.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::DataType;
use bennu_types::column::{Builder, Values};
use bennu_types::{Result, SqlError, Value};
use datafusion_common::Result as FusionResult;
use datafusion_expr::expr::ScalarFunction;
use datafusion_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::bridge::{from_scalar, signature, to_datafusion, to_scalar};
use crate::{Environment, Function};

/// How many rows a kernel runs between two looks for a cancel request.
const ROWS_BETWEEN_INTERRUPTS: usize = 256;

impl Function {
    /// A call of this function in a logical plan.
    pub fn expr(self: &Arc<Self>, arguments: Vec<Expr>) -> Expr {
        Expr::ScalarFunction(ScalarFunction::new_udf(self.udf(None), arguments))
    }

    /// The function behind a UDF made by [`expr`](Self::expr) or [`bind`](Self::bind).
    pub fn of(udf: &ScalarUDF) -> Option<&Arc<Function>> {
        udf.inner().downcast_ref::<Udf>().map(|udf| &udf.function)
    }

    /// A UDF that DataFusion can run.
    pub fn bind(self: &Arc<Self>, session: Arc<dyn Environment>) -> Arc<ScalarUDF> {
        self.udf(Some(session))
    }

    fn udf(self: &Arc<Self>, session: Option<Arc<dyn Environment>>) -> Arc<ScalarUDF> {
        let signature = signature(self.arguments.len(), self.volatility());
        Arc::new(ScalarUDF::new_from_impl(Udf { function: Arc::clone(self), signature, session }))
    }

    pub(crate) fn call_on_batch(
        &self,
        arguments: &[ColumnarValue],
        rows: usize,
        session: &dyn Environment,
    ) -> Result<ColumnarValue> {
        // With no rows, not even constant arguments may raise an error.
        if rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(&self.returns.arrow())));
        }
        let constant =
            arguments.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
        if constant && self.volatility() != Volatility::Volatile {
            let value = self.call(&constants(arguments)?, session)?;
            return to_scalar(&value, self.returns).map(ColumnarValue::Scalar);
        }
        let vector = self.body.vector.and_then(|vector| vector(self, arguments));
        match vector {
            Some(array) => Ok(ColumnarValue::Array(array)),
            None => self.call_row_by_row(arguments, rows, session).map(ColumnarValue::Array),
        }
    }

    pub(crate) fn call_row_by_row(
        &self,
        arguments: &[ColumnarValue],
        rows: usize,
        session: &dyn Environment,
    ) -> Result<ArrayRef> {
        let mut values = constants(arguments)?;
        let mut columns = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            if let ColumnarValue::Array(array) = argument {
                columns.push((position, Values::new(array.as_ref())?));
            }
        }
        let mut results = Builder::new(self.returns, rows);
        for row in 0..rows {
            if row % ROWS_BETWEEN_INTERRUPTS == 0 {
                session.check_interrupt()?;
            }
            for (position, column) in &columns {
                values[*position] = column.get(row)?;
            }
            results.push(&self.call(&values, session)?)?;
        }
        Ok(results.finish())
    }
}

/// The constant arguments, with NULL in place of the others.
fn constants(arguments: &[ColumnarValue]) -> Result<Vec<Value>> {
    let constant = |argument: &ColumnarValue| match argument {
        ColumnarValue::Scalar(scalar) => from_scalar(scalar),
        ColumnarValue::Array(_) => Ok(Value::Null),
    };
    arguments.iter().map(constant).collect()
}

#[derive(Debug)]
struct Udf {
    function: Arc<Function>,
    signature: Signature,
    session: Option<Arc<dyn Environment>>,
}

impl PartialEq for Udf {
    fn eq(&self, other: &Udf) -> bool {
        self.function == other.function
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.hash(state);
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.function.kind.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> FusionResult<DataType> {
        Ok(self.function.returns.arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> FusionResult<ColumnarValue> {
        let result = match &self.session {
            Some(session) => self.function.call_on_batch(&call.args, call.number_rows, &**session),
            None => Err(SqlError::internal(format!("{:?} has no session", self.function))),
        };
        result.map_err(to_datafusion)
    }
}
