//! A scalar function, operator or cast whose argument types are settled.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bennu_types::{Field, PhoenixType, Result, SqlError, TimeZone, Type, Value};
use datafusion_expr::Volatility;

use crate::Environment;
use crate::vector::VectorLoop;

/// How a function is written in SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Named(&'static str),
    /// An infix operator. LIKE is `~~` and ILIKE `~~*`, negated by a leading `!`.
    Operator(&'static str),
    Prefix(&'static str),
    /// `written` tells a cast in the query's text from one that the binder inserted.
    Cast {
        from: Type,
        to: Type,
        written: bool,
    },
    /// The part of a cast to one of Phoenix's types that follows the cast to its base.
    Narrow(PhoenixType),
    /// See [`comparable`](crate::comparable).
    Comparable,
    /// `value symbol ANY (array)`, or with `ALL`.
    Quantified {
        symbol: &'static str,
        all: bool,
    },
    /// `ARRAY[..]`.
    Array,
    /// `container[index]`, or with two bounds a slice.
    Subscript,
    /// A record's field, counted from 0.
    Field(usize),
}

impl Kind {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Kind::Named(name) | Kind::Operator(name) | Kind::Prefix(name) => name,
            Kind::Cast { .. } | Kind::Narrow(_) => "cast",
            Kind::Comparable => "comparable",
            Kind::Quantified { symbol, .. } => symbol,
            Kind::Array => "array",
            Kind::Subscript => "subscript",
            Kind::Field(_) => "field",
        }
    }
}

/// What a kernel is given.
pub(crate) struct Call<'a> {
    pub function: &'a Function,
    pub values: &'a [Value],
    pub session: &'a dyn Environment,
}

impl<'a> Call<'a> {
    pub(crate) fn value(&self, position: usize) -> Result<&'a Value> {
        let lacking = || SqlError::internal(format!("too few arguments for {:?}", self.function));
        self.values.get(position).ok_or_else(lacking)
    }

    pub(crate) fn zone(&self) -> &'a TimeZone {
        &self.session.style().zone
    }

    /// The function that this one applies.
    pub(crate) fn inner(&self) -> Result<&'a Function> {
        let inner = self.function.inner.as_deref();
        inner.ok_or_else(|| SqlError::internal(format!("{:?} applies nothing", self.function)))
    }
}

/// All of a function that does not depend on how it was resolved.
#[derive(Clone, Copy)]
pub(crate) struct Body {
    pub kernel: fn(&Call) -> Result<Value>,
    pub vector: Option<VectorLoop>,
    pub volatility: Volatility,
    pub strict: bool,
    pub can_fail: bool,
}

impl Body {
    /// A strict, immutable function that may fail.
    pub(crate) const fn new(kernel: fn(&Call) -> Result<Value>) -> Body {
        Body {
            kernel,
            vector: None,
            volatility: Volatility::Immutable,
            strict: true,
            can_fail: true,
        }
    }
}

/// One overload, resolved for particular argument types.
pub struct Function {
    pub(crate) kind: Kind,
    pub(crate) arguments: Vec<Type>,
    pub(crate) returns: Type,
    pub(crate) body: Body,
    /// Those of the records that it makes.
    pub(crate) fields: Option<Arc<[Field]>>,
    /// What it applies to the items of an array.
    pub(crate) inner: Option<Arc<Function>>,
}

impl Function {
    pub(crate) fn new(kind: Kind, arguments: Vec<Type>, returns: Type, body: Body) -> Function {
        Function { kind, arguments, returns, body, fields: None, inner: None }
    }

    /// A record of the fields that the function was resolved with.
    pub(crate) fn record(&self, values: Vec<Value>) -> Result<Value> {
        Value::record(self.fields.clone().unwrap_or_default(), values)
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The types to which the caller casts the arguments.
    pub fn arguments(&self) -> &[Type] {
        &self.arguments
    }

    pub fn returns(&self) -> Type {
        self.returns
    }

    pub fn volatility(&self) -> Volatility {
        self.body.volatility
    }

    /// Whether any NULL argument makes the result NULL.
    pub fn is_strict(&self) -> bool {
        self.body.strict
    }

    /// False only if no argument can raise an error.
    pub fn can_fail(&self) -> bool {
        self.body.can_fail
    }

    /// Runs the function on one row's arguments, which may be NULL.
    pub fn call(&self, values: &[Value], session: &dyn Environment) -> Result<Value> {
        if self.body.strict && values.iter().any(|value| matches!(value, Value::Null)) {
            return Ok(Value::Null);
        }
        (self.body.kernel)(&Call { function: self, values, session })
    }

    fn identity(&self) -> (Kind, &[Type], Type, bool, Option<&[Field]>) {
        (self.kind, &self.arguments, self.returns, self.body.can_fail, self.fields.as_deref())
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        self.identity() == other.identity()
            && self.fields == other.fields
            && self.inner == other.inner
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} -> {:?}", self.kind.name(), self.arguments, self.returns)
    }
}
