//! The name that PostgreSQL gives a result column that has no alias.

use bennu_syntax::{SequenceValue, data_type, identifier};
use sqlparser::ast::{self, Expr as Ast};

use super::special::trim_function;

pub(crate) fn label(ast: &ast::Expr) -> String {
    own_name(ast)
        .or_else(|| fallback(ast).map(str::to_owned))
        .unwrap_or_else(|| "?column?".to_owned())
}

/// The name of the column or function, which shows through casts and the ELSE of a CASE.
fn own_name(ast: &ast::Expr) -> Option<String> {
    let fixed = match ast {
        Ast::Identifier(name) => return Some(identifier(name)),
        Ast::CompoundIdentifier(parts) => return parts.last().map(identifier),
        Ast::Function(function) if let Some(value) = SequenceValue::of(function) => {
            if value.is_next { "nextval" } else { "currval" }
        }
        Ast::Function(function) => return function.name.0.last()?.as_ident().map(identifier),
        Ast::Nested(inner) | Ast::Cast { expr: inner, .. } | Ast::Collate { expr: inner, .. } => {
            return own_name(inner);
        }
        Ast::Case { else_result, .. } => return own_name(else_result.as_ref()?),
        Ast::Subquery(query) => return first_label(&query.body),
        Ast::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find_map(|step| match step {
                ast::AccessExpr::Dot(field) => own_name(field),
                ast::AccessExpr::Subscript(_) => None,
            });
            return field.or_else(|| own_name(root));
        }
        Ast::QualifiedWildcard(name, _) => return name.0.last()?.as_ident().map(identifier),
        Ast::Array(_) => "array",
        Ast::Tuple(_) => "row",
        Ast::BinaryOp { op: ast::BinaryOperator::Overlaps, .. } => "overlaps",
        Ast::Exists { negated: false, .. } => "exists",
        Ast::AtTimeZone { .. } => "timezone",
        Ast::Extract { .. } => "extract",
        Ast::Position { .. } => "position",
        Ast::Substring { shorthand: true, .. } => "substr",
        Ast::Substring { shorthand: false, .. } => "substring",
        Ast::Trim { trim_where, .. } => trim_function(trim_where.as_ref()),
        Ast::Overlay { .. } => "overlay",
        _ => return None,
    };
    Some(fixed.to_owned())
}

fn fallback(ast: &ast::Expr) -> Option<&'static str> {
    match ast {
        Ast::Nested(inner)
        | Ast::Collate { expr: inner, .. }
        | Ast::CompoundFieldAccess { root: inner, .. } => fallback(inner),
        Ast::Cast { data_type: name, .. }
        | Ast::TypedString(ast::TypedString { data_type: name, .. }) => data_type(name)
            .ok()
            .map(|ty| if ty.is_array() { ty.scalar() } else { ty }.internal_name()),
        Ast::Value(literal) => {
            matches!(literal.value, ast::Value::NationalStringLiteral(_)).then_some("bpchar")
        }

        Ast::Case { .. } => Some("case"),
        _ => None,
    }
}

fn first_label(body: &ast::SetExpr) -> Option<String> {
    match body {
        ast::SetExpr::Select(select) => match select.projection.first()? {
            ast::SelectItem::UnnamedExpr(expr) => Some(label(expr)),
            ast::SelectItem::ExprWithAlias { alias, .. } => Some(identifier(alias)),
            _ => None,
        },
        ast::SetExpr::Query(query) => first_label(&query.body),
        ast::SetExpr::SetOperation { left, .. } => first_label(left),
        _ => Some("column1".to_owned()),
    }
}
