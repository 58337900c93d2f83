use arrow::array::ArrayRef;
use bennu_types::{Result, Type, Value};
use datafusion_expr::Volatility;
use std::sync::Arc;
#[derive(Debug)]
pub struct SetFunction(u8);
impl SetFunction {
    pub fn name(&self) -> &'static str {
        todo!()
    }
    pub fn arguments(&self) -> &[Type] {
        todo!()
    }
    pub fn returns(&self) -> Type {
        todo!()
    }
    /// The values for one row's arguments; none if an argument is NULL.
    pub fn call(&self, arguments: &[Value]) -> Result<SetValues> {
        todo!()
    }
}
pub struct SetValues(u8);
impl SetValues {
    /// Up to `limit` further values, or `None` after the last.
    pub fn next_array(&mut self, limit: usize) -> Result<Option<ArrayRef>> {
        todo!()
    }
}
/// `size_hint` is exact for integers.
impl Iterator for SetValues {
    type Item = Result<Value>;
    fn next(&mut self) -> Option<Result<Value>> {
        todo!()
    }
}
pub fn resolve_set_function(name: &str, given: &[Type]) -> Result<Arc<SetFunction>> {
    todo!()
}
pub(crate) fn exists(name: &str) -> bool {
    todo!()
}
