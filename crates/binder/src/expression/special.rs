//! Functions and operators that SQL writes with keywords, and the forms that are refused.

use bennu_syntax::identifier;
use bennu_types::{Result, SqlError, Type};
use sqlparser::ast::{self, DateTimeField, Spanned, TrimWhereField};

use super::Typed;
use super::literal::unknown;
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, start, type_name};

/// The collations that order text by its bytes, which is the only order that there is.
const BYTE_COLLATIONS: [&str; 4] = ["C", "POSIX", "default", "ucs_basic"];

impl Binder<'_> {
    pub(super) fn special(&mut self, ast: &ast::Expr) -> Result<Typed> {
        use ast::Expr as Ast;
        let bound = match ast {
            Ast::Like { negated, any: false, expr, pattern, escape_char } => self.like(
                if *negated { "!~~" } else { "~~" },
                expr,
                pattern,
                escape_char.as_deref(),
            ),
            Ast::ILike { negated, any: false, expr, pattern, escape_char } => self.like(
                if *negated { "!~~*" } else { "~~*" },
                expr,
                pattern,
                escape_char.as_deref(),
            ),
            Ast::SimilarTo { negated, expr, pattern, escape_char } => {
                let text = self.expression(expr)?;
                let pattern =
                    self.call("similar_to_escape", &[Some(pattern), escape_char.as_deref()])?;
                self.operate(if *negated { "!~" } else { "~" }, text, pattern)
            }
            Ast::AtTimeZone { timestamp, time_zone } => {
                self.call("timezone", &[Some(time_zone), Some(timestamp)])
            }
            Ast::Extract { field, syntax: _, expr } => self.extract(field, expr),
            Ast::Position { expr, r#in } => self.call("position", &[Some(r#in), Some(expr)]),
            Ast::Substring { expr, substring_from, substring_for, special: _, shorthand } => {
                let one = Ast::value(ast::Value::Number("1".to_owned(), false));
                let from = substring_from.as_deref().or(substring_for.as_ref().map(|_| &one));
                let name = if *shorthand { "substr" } else { "substring" };
                self.call(name, &[Some(expr), from, substring_for.as_deref()])
            }
            Ast::Trim { trim_where, trim_what, expr, trim_characters } => {
                let mut arguments = vec![Some(&**expr), trim_what.as_deref()];
                arguments.extend(trim_characters.iter().flatten().map(Some));
                self.call(trim_function(trim_where.as_ref()), &arguments)
            }
            Ast::Overlay { expr, overlay_what, overlay_from, overlay_for } => self.call(
                "overlay",
                &[Some(expr), Some(overlay_what), Some(overlay_from), overlay_for.as_deref()],
            ),
            Ast::GroupingSets(_) => Err(error!(SYNTAX_ERROR, "syntax error at or near \"SETS\"")),
            Ast::Rollup(_) => Err(error!(SYNTAX_ERROR, "syntax error at or near \")\"")),
            Ast::IsJson { expr, kind, unique_keys, negated } => {
                let kind = kind
                    .as_ref()
                    .map_or("value".to_owned(), |kind| kind.to_string().to_lowercase());
                let is_unique = *unique_keys == Some(ast::JsonKeyUniqueness::WithUniqueKeys);
                Ok(self.json_test(expr, &kind, is_unique)?.negated_if(*negated))
            }
            Ast::Wildcard(_) => Err(error!(SYNTAX_ERROR, "syntax error at or near \"*\"")),
            Ast::Collate { expr, collation } => self.collate(expr, collation),
            _ => Err(SqlError::unsupported(feature(ast))),
        };
        bound.map_err(
            |error| if error.location.is_some() { error } else { error.at(start(ast.span())) },
        )
    }

    /// Calls a function with those of the arguments that are present.
    fn call(&mut self, name: &str, arguments: &[Option<&ast::Expr>]) -> Result<Typed> {
        let arguments = self.expressions(arguments.iter().flatten().copied())?;
        let location = arguments.first().map_or(NOWHERE, |first| first.location);
        self.scalar_call(name, arguments, location)
    }

    fn like(
        &mut self,
        symbol: &str,
        text: &ast::Expr,
        pattern: &ast::Expr,
        escape: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let (written, text) = (text, self.expression(text)?);
        let pattern = match escape {
            Some(_) => self.call("like_escape", &[Some(pattern), escape])?,
            None => self.expression(pattern)?,
        };
        self.operate(symbol, text, pattern)
            .map_err(|error| error.at(super::keyword_location(written)))
    }

    fn extract(&mut self, field: &DateTimeField, source: &ast::Expr) -> Result<Typed> {
        let field = match field {
            DateTimeField::Custom(name) => identifier(name),
            keyword => keyword.to_string().to_ascii_lowercase(),
        };
        let source = self.expression(source)?;
        let location = source.location;
        self.scalar_call("extract", vec![unknown(Some(&field), location), source], location)
    }

    fn json_test(&mut self, operand: &ast::Expr, kind: &str, is_unique: bool) -> Result<Typed> {
        let operand = self.expression(operand)?;
        let operand = self.settle(operand)?;
        let (ty, location) = (operand.ty, operand.location);
        let is_unique = Typed::boolean(crate::plans::boolean(is_unique), location);
        self.scalar_call(
            "is_json",
            vec![operand, unknown(Some(kind), location), is_unique],
            location,
        )
        .map_err(|_| {
            error!(DATATYPE_MISMATCH, "cannot use type {} in IS JSON predicate", type_name(ty))
        })
    }

    fn collate(&mut self, operand: &ast::Expr, collation: &ast::ObjectName) -> Result<Typed> {
        let operand = self.expression(operand)?;
        if operand.ty != Type::Unknown && operand.ty.collation_oid() == 0 {
            let ty = type_name(operand.ty);
            return Err(error!(DATATYPE_MISMATCH, "collations are not supported by type {ty}"));
        }
        let name = bennu_syntax::Name::from_ast(collation)?;
        let is_builtin = name.schema.as_deref().is_none_or(|schema| schema == "pg_catalog");
        if !is_builtin || !BYTE_COLLATIONS.contains(&name.name.as_str()) {
            return Err(SqlError::unsupported(format_args!("collation \"{name}\"")));
        }
        Ok(operand)
    }
}

pub(super) fn trim_function(side: Option<&TrimWhereField>) -> &'static str {
    match side {
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
        Some(TrimWhereField::Both) | None => "btrim",
    }
}

/// The name under which a form is refused.
fn feature(ast: &ast::Expr) -> &'static str {
    use ast::Expr as Ast;
    match ast {
        Ast::IsNormalized { .. } => "IS NORMALIZED",

        Ast::Cast { .. } | Ast::Convert { .. } => "this form of cast",
        Ast::In { .. } => "this form of IN",
        _ => "this kind of expression",
    }
}
