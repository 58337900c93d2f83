use bennu_types::{Result, Type, Value};
use datafusion_expr::{AggregateUDF, Expr, SortExpr};
use std::sync::Arc;

/// An aggregate's work on one group, a row at a time.
pub trait Fold: Send + Sync {
    /// Takes one row's arguments, which may be NULL.
    fn add(&mut self, arguments: &[Value]) -> Result<()>;
    /// The result over the rows so far.
    fn finish(&self) -> Result<Value>;
}
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Aggregate(u8);
impl Aggregate {
    pub fn name(&self) -> &'static str {
        todo!()
    }
    /// The types to which the caller casts the arguments; none for `count(*)`.
    pub fn arguments(&self) -> &[Type] {
        todo!()
    }
    pub fn returns(&self) -> Type {
        todo!()
    }
    /// DataFusion wants an argument even for `count(*)`: give it any constant but NULL.
    pub fn udf(self: &Arc<Self>) -> Arc<AggregateUDF> {
        todo!()
    }
    /// A call in a logical plan. Supplies the constant for `count(*)`.
    pub fn expr(
        self: &Arc<Self>,
        arguments: Vec<Expr>,
        distinct: bool,
        filter: Option<Expr>,
        order_by: Vec<SortExpr>,
    ) -> Expr {
        todo!()
    }
    pub fn of(udf: &AggregateUDF) -> Option<&Arc<Aggregate>> {
        todo!()
    }
    pub fn start(&self) -> Box<dyn Fold> {
        todo!()
    }
    pub fn start_distinct(self: &Arc<Self>) -> Box<dyn Fold> {
        todo!()
    }
}
/// `count(*)` is `count` with no arguments.
pub fn resolve_aggregate(name: &str, given: &[Type]) -> Result<Arc<Aggregate>> {
    todo!()
}
pub(crate) fn exists(name: &str) -> bool {
    todo!()
}
