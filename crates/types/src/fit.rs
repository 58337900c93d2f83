//! Modifiers.
#![allow(unused)]
use crate::*;
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fit {
    Assignment,
    Explicit,
}
impl Type {
    pub fn fit(self, value: Value, fit: Fit) -> Result<Value> {
        todo!()
    }
}
