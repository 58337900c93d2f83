//! `NEXT VALUE FOR s` and its kin, which stand in `sqlparser`'s trees as calls of markers.

use bennu_types::Result;
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectName, ObjectNamePart,
};

use crate::{Marker, Name};

#[derive(Clone, Copy, Debug)]
pub struct SequenceValue<'a> {
    /// Or else CURRENT.
    pub is_next: bool,
    /// That of `NEXT n VALUES`.
    pub count: Option<&'a Expr>,
    name: &'a [ObjectNamePart],
}

impl<'a> SequenceValue<'a> {
    pub fn of(call: &'a Function) -> Option<Self> {
        let is_next = Marker::NextValue.begins(&call.name);
        if !is_next && !Marker::CurrentValue.begins(&call.name) {
            return None;
        }
        let count = match &call.args {
            FunctionArguments::List(list) => match &list.args[..] {
                [FunctionArg::Unnamed(FunctionArgExpr::Expr(count))] => Some(count),
                _ => None,
            },
            _ => None,
        };
        Some(SequenceValue { is_next, count, name: &call.name.0[1..] })
    }

    pub fn sequence(&self) -> Result<Name> {
        Name::from_ast(&ObjectName(self.name.to_vec()))
    }
}
