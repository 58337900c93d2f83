//! Casts.
#![allow(unused)]
use crate::*;
/// Ordered: a cast is allowed in its own context and in every greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CastContext {
    Implicit,
    Assignment,
    Explicit,
}
pub fn context(from: Type, to: Type) -> Option<CastContext> {
    todo!()
}
pub fn cast(value: &Value, from: Type, to: Type, fit: Fit, style: &Style) -> Result<Value> {
    todo!()
}
