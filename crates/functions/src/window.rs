use bennu_types::{Result, Type};
use datafusion_expr::WindowUDF;
use std::sync::Arc;
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Window(u8);
impl Window {
    pub fn name(&self) -> &'static str {
        todo!()
    }
    pub fn arguments(&self) -> &[Type] {
        todo!()
    }
    pub fn returns(&self) -> Type {
        todo!()
    }
    pub fn udf(self: &Arc<Self>) -> Arc<WindowUDF> {
        todo!()
    }
}
pub fn resolve_window(name: &str, given: &[Type]) -> Result<Arc<Window>> {
    todo!()
}
pub(crate) fn exists(name: &str) -> bool {
    todo!()
}
