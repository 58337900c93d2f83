//! The definitions of dynamic columns, as they travel in the names of tables and of written columns.

use bennu_types::{Location, Result};
use sqlparser::ast::{DataType, Expr, FunctionArg, FunctionArgExpr, ObjectName, ObjectNamePart};

use crate::name::located;
use crate::{Marker, identifier, location};

#[derive(Clone, Debug)]
pub struct DynamicDefinition<'a> {
    pub family: Option<String>,
    pub qualifier: String,
    pub ty: &'a DataType,
    pub location: Option<Location>,
}

pub(crate) fn arguments(part: &ObjectNamePart) -> Option<&[FunctionArg]> {
    let ObjectNamePart::Function(call) = part else { return None };
    (Marker::of(&call.name) == Some(Marker::Dynamic)).then_some(&call.args)
}

/// Those that follow a table's name, or the one that a column of an UPSERT is.
pub fn dynamic_definitions(name: &ObjectName) -> Result<Vec<DynamicDefinition<'_>>> {
    let casts = name.0.last().and_then(arguments).unwrap_or_default();
    casts.iter().map(definition).collect()
}

fn definition(cast: &FunctionArg) -> Result<DynamicDefinition<'_>> {
    let malformed = |place| {
        let message = "syntax error: a dynamic column is written as [family.]name type";
        located(bennu_types::SqlError::new(bennu_types::SqlState::SYNTAX_ERROR, message), place)
    };
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Cast { expr, data_type, .. })) = cast
    else {
        return Err(malformed(None));
    };
    let (family, qualifier) = match &**expr {
        Expr::Identifier(qualifier) => (None, qualifier),
        Expr::CompoundIdentifier(parts) if parts.len() == 2 => (Some(&parts[0]), &parts[1]),
        other => return Err(malformed(location(sqlparser::ast::Spanned::span(other)))),
    };
    Ok(DynamicDefinition {
        family: family.map(identifier),
        qualifier: identifier(qualifier),
        ty: data_type,
        location: location(qualifier.span),
    })
}
