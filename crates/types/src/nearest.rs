//! Constants as values of a column's type.
#![allow(unused)]
use crate::*;
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Nearest {
    Exact(Value),
    Between { below: Option<Value>, above: Option<Value> },
}
impl Type {
    pub fn embeds_in(self, wider: Type) -> bool {
        todo!()
    }
    /// A string is always `Exact`, even if too long for the type: keys and stored forms take any length.
    pub fn nearest(self, value: &Value) -> Option<Nearest> {
        todo!()
    }
}
