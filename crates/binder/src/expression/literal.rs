//! Constants and parameters.

use bennu_functions::to_scalar;

use bennu_syntax::declared_type;
use bennu_types::{Location, NumericSize, Result, SqlError, Type, Value};
use datafusion_common::ScalarValue;
use datafusion_expr::Expr;
use datafusion_expr::expr::Placeholder;
use sqlparser::ast::{self};

use super::{Typed, unparenthesized};
use crate::binder::Binder;
use crate::errors::{refuse, start};

/// The most digits of a numeric that is kept as a scaled integer.
const MAX_SCALED_DIGITS: u16 = 38;

pub(super) fn constant(value: &Value, ty: Type, location: Location) -> Result<Typed> {
    Ok(Typed::new(Expr::Literal(to_scalar(value, ty)?, None), ty, location))
}

pub(crate) fn null(ty: Type) -> Result<Expr> {
    Ok(Expr::Literal(to_scalar(&Value::Null, ty)?, None))
}

pub(super) fn unknown(text: Option<&str>, location: Location) -> Typed {
    let scalar = ScalarValue::Utf8(text.map(str::to_owned));
    Typed::new(Expr::Literal(scalar, None), Type::Unknown, location)
}

pub(super) fn placeholder(position: usize, ty: Type) -> Expr {
    let field = arrow::datatypes::Field::new("", ty.arrow(), true);
    Expr::Placeholder(Placeholder { id: format!("${}", position + 1), field: Some(field.into()) })
}

/// Whether this is the keyword DEFAULT.
pub(crate) fn is_default(ast: &ast::Expr) -> bool {
    matches!(unparenthesized(ast), ast::Expr::Identifier(word) if is_default_keyword(word))
}

pub(super) fn is_default_keyword(word: &ast::Ident) -> bool {
    word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default")
}

/// The narrowest numeric type that holds the value with all its digits.
pub(super) fn numeric_type(value: &Value) -> Type {
    let Value::Numeric(number) = value else { return Type::Numeric(None) };
    Type::Numeric(number.as_scaled().and_then(|(coefficient, scale)| {
        let digits = coefficient.unsigned_abs().checked_ilog10().unwrap_or(0) as u16 + 1;
        let precision = digits.max(scale);
        (precision <= MAX_SCALED_DIGITS).then_some(NumericSize { precision, scale: scale as i16 })
    }))
}

/// The text and place of a number, with the minus signs before it folded in.
pub(crate) fn signed_number(ast: &ast::Expr) -> Option<(String, Location)> {
    match unparenthesized(ast) {
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), span }) => {
            Some((digits.clone(), start(*span)))
        }
        ast::Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } => {
            signed_number(expr).map(|(digits, location)| negate(&digits, location))
        }
        _ => None,
    }
}

fn negate(digits: &str, location: Location) -> (String, Location) {
    let negated = digits.strip_prefix('-').map_or_else(|| format!("-{digits}"), str::to_owned);
    (negated, Location { column: location.column.saturating_sub(1).max(1), ..location })
}

impl Binder<'_> {
    pub(super) fn literal(&mut self, literal: &ast::ValueWithSpan) -> Result<Typed> {
        let location = start(literal.span);
        let bound = match &literal.value {
            ast::Value::Number(digits, _) => self.number(digits, location),
            ast::Value::SingleQuotedString(text) => Ok(unknown(Some(text), location)),
            ast::Value::Null => Ok(unknown(None, location)),
            ast::Value::Boolean(truth) => constant(&Value::Bool(*truth), Type::Bool, location),
            ast::Value::NationalStringLiteral(text) => {
                constant(&Value::text(text.as_str()), Type::Char(None), location)
            }
            ast::Value::HexStringLiteral(digits) => Type::Bytea
                .parse(&format!("\\x{digits}"), &self.names.style)
                .and_then(|bytes| constant(&bytes, Type::Bytea, location)),
            ast::Value::Placeholder(name) => self.parameters.position(name).map(|position| {
                let ty = self.parameters.get(position);
                Typed::new(placeholder(position, ty), ty, location)
            }),
            ast::Value::SingleQuotedByteStringLiteral(_) => {
                Err(SqlError::unsupported("a bit string"))
            }
            _ => Err(SqlError::unsupported("this kind of literal")),
        };
        bound.map_err(|error| error.at(location))
    }

    fn number(&self, digits: &str, location: Location) -> Result<Typed> {
        match digits.parse::<i64>().map(|whole| (whole, i32::try_from(whole))) {
            Ok((_, Ok(small))) => constant(&Value::Int4(small), Type::Int4, location),
            Ok((large, Err(_))) => constant(&Value::Int8(large), Type::Int8, location),
            Err(_) => {
                let value = Type::Numeric(None).parse(digits, &self.names.style)?;
                constant(&value, numeric_type(&value), location)
            }
        }
    }

    /// A minus sign is part of the number after it, which makes `-2147483648` an integer.
    pub(super) fn negative_number(&self, operand: &ast::Expr) -> Result<Option<Typed>> {
        let Some((digits, location)) = signed_number(operand) else { return Ok(None) };
        let (negated, location) = negate(&digits, location);
        self.number(&negated, location).map(Some)
    }

    pub(super) fn typed_literal(&mut self, typed: &ast::TypedString) -> Result<Typed> {
        let ast::TypedString { data_type: name, value, uses_odbc_syntax } = typed;
        refuse([(*uses_odbc_syntax, "an ODBC literal")])?;
        let text = self.literal(value)?;
        let (ty, narrowed) = declared_type(name)?;
        self.cast_to_declared(text, ty, narrowed)
    }
}
