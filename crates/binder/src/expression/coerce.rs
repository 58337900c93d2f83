//! Conversions between types: written casts, and those that a context implies.

use bennu_functions::{Volatility, cast, common_type, comparable, from_scalar, narrow};
use bennu_syntax::{Name, declared_type, parse_name};
use bennu_types::{
    CastContext, Fit, Location, PhoenixType, RegKind, Result, SqlError, SqlState, Style, Type,
    Value,
};
use datafusion_common::ScalarValue;
use datafusion_expr::Expr;
use sqlparser::ast;

use super::Typed;
use super::literal::{constant, placeholder};
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, type_name};

/// Where a value is to be stored.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub column: &'a str,
    pub ty: Type,
}

fn is_allowed(from: Type, to: Type, context: CastContext) -> bool {
    let (from, to) = (from.unconstrained(), to.unconstrained());
    from == Type::Unknown
        || from == to
        || bennu_types::cast::context(from, to).is_some_and(|least| least <= context)
}

/// Whether every value of `from` is, as it stands, a value of `to`.
fn needs_no_cast(from: Type, to: Type) -> bool {
    match (from, to) {
        (Type::Text | Type::Varchar(_), Type::Text | Type::Varchar(None)) => true,
        (Type::Varchar(Some(shorter)), Type::Varchar(Some(longer))) => shorter <= longer,
        _ => from == to || (from.unconstrained() == to && from.arrow() == to.arrow()),
    }
}

impl Binder<'_> {
    /// Converts by a cast that the caller knows to be allowed.
    pub fn coerce(&mut self, value: Typed, to: Type) -> Result<Typed> {
        self.convert(value, to, Fit::Assignment)
    }

    fn convert(&mut self, value: Typed, to: Type, fit: Fit) -> Result<Typed> {
        let value = match value.ty {
            // A client gives the name of an object as text, which the cast then looks up.
            Type::Unknown if to.needs_catalog() && matches!(value.expr, Expr::Placeholder(_)) => {
                self.give_type(value, if to.is_array() { Type::TEXT_ARRAY } else { Type::Text })?
            }
            // The fields of an interval give a unit to a literal's bare number.
            Type::Unknown if matches!(to, Type::LimitedInterval(_)) => self.give_type(value, to)?,
            Type::Unknown if to != Type::Unknown => self.give_type(value, to.unconstrained())?,
            _ => value,
        };
        if needs_no_cast(value.ty, to) {
            return Ok(Typed { ty: to, declared: value.declared && value.ty == to, ..value });
        }
        let function = cast(value.ty, to, fit);
        // A constant that does not convert is an error only if the expression is evaluated.
        if let Expr::Literal(scalar, _) = &value.expr
            && function.volatility() == Volatility::Immutable
            && !to.needs_catalog()
            && let Ok(converted) = self.cast_value(&from_scalar(scalar)?, value.ty, to, fit)
        {
            return constant(&converted, to, value.location);
        }
        self.note_volatility(function.volatility());
        Ok(Typed::new(function.expr(vec![value.expr]), to, value.location))
    }

    pub(super) fn cast_value(
        &self,
        value: &Value,
        from: Type,
        to: Type,
        fit: Fit,
    ) -> Result<Value> {
        if value.is_null() {
            return Ok(Value::Null);
        }
        bennu_types::cast::cast(value, from, to, fit, &self.names.style)
    }

    fn give_type(&mut self, unknown: Typed, ty: Type) -> Result<Typed> {
        let location = unknown.location;
        let typed = match &unknown.expr {
            Expr::Placeholder(parameter) => {
                let position = self.parameters.position(&parameter.id)?;
                let inferred = self.parameters.infer(position, ty);
                inferred.map(|()| Typed::new(placeholder(position, ty), ty, location))
            }
            Expr::Literal(ScalarValue::Utf8(Some(text)), _) if ty.needs_catalog() => {
                self.object_literal(text, ty, location)
            }
            // A plan may be kept, so 'now' and 'today' are read each time that it runs.
            Expr::Literal(ScalarValue::Utf8(Some(text)), _) if ty.reads_clock(text) => {
                self.note_volatility(Volatility::Stable);
                let read = cast(Type::Text, ty, Fit::Explicit).expr(vec![unknown.expr.clone()]);
                self.read(text, ty).map(|_| Typed::new(read, ty, location))
            }
            Expr::Literal(ScalarValue::Utf8(Some(text)), _) => {
                self.read(text, ty).and_then(|value| constant(&value, ty, location))
            }
            _ => constant(&Value::Null, ty, location),
        };
        typed.map_err(|error| error.at(location))
    }

    /// The name of an object is looked up once. Kept text holds on to a relation through renames.
    fn object_literal(&mut self, text: &str, ty: Type, location: Location) -> Result<Typed> {
        let is_kept = self.context.is_kept || self.dependencies.is_some();
        let name = (is_kept && ty == Type::Reg(RegKind::Class) && text.parse::<u32>().is_err())
            .then(|| parse_name(text).map(|name| Name { location: None, ..name }))
            .transpose()?
            .filter(|name| self.names.system_view(name).is_none());
        let Some(name) = name else {
            return constant(&self.names.read_object(text, ty)?, ty, location);
        };
        let oid = constant(&Value::Oid(self.relation(&name)?.0.oid().0), Type::Oid, location)?;
        self.coerce(oid, ty)
    }

    /// Kept text is read in the default style by every session.
    fn read(&mut self, text: &str, ty: Type) -> Result<Value> {
        let (own, default) = (&self.names.style, &Style::default());
        let value = ty.parse(text, if self.context.is_kept { default } else { own })?;
        if let Some(dependencies) = &mut self.dependencies
            && !self.context.is_kept
            && own != default
            && !ty.reads_clock(text)
        {
            dependencies.spellings.note(text, ty, &value, own)?;
        }
        Ok(value)
    }

    /// Takes a value that nothing has given a type for text.
    pub fn settle(&mut self, value: Typed) -> Result<Typed> {
        if value.ty == Type::Unknown { self.give_type(value, Type::Text) } else { Ok(value) }
    }

    pub(super) fn note_untyped_use(&mut self, value: &Typed) -> Result<()> {
        if let (Expr::Placeholder(parameter), Type::Unknown) = (&value.expr, value.ty) {
            let position = self.parameters.position(&parameter.id)?;
            self.parameters.note_untyped_use(position, value.location);
        }
        Ok(())
    }

    pub(super) fn written_cast(
        &mut self,
        operand: &ast::Expr,
        kind: &ast::CastKind,
        to: &ast::DataType,
    ) -> Result<Typed> {
        let written = to;
        let (to, narrowed) = declared_type(to).map_err(|error| match to {
            ast::DataType::Custom(name, _)
                if error.state == SqlState::UNDEFINED_OBJECT
                    && Name::from_ast(name).is_ok_and(|name| self.names.table(&name).is_ok()) =>
            {
                SqlError::unsupported("a table's row type").at(error.location.unwrap_or(NOWHERE))
            }
            _ => error,
        })?;
        let operand = match super::unparenthesized(operand) {
            ast::Expr::Array(array) if to.is_array() => {
                self.nested(|binder| binder.array(array, to.element()))?
            }
            _ => self.expression(operand)?,
        };
        let location = operand.location;
        self.cast_to_declared(operand, to, narrowed).map_err(|mut error| {
            if error.state == SqlState::CANNOT_COERCE {
                // The tree has no place for `::` or `CAST(`. Each is taken to touch what follows.
                let (next, width) = match kind {
                    ast::CastKind::Cast => (location, 5),
                    _ => (type_location(written), 2),
                };
                error.location = None;
                return error
                    .at(Location { column: next.column.saturating_sub(width).max(1), ..next });
            }
            error
        })
    }

    pub(super) fn cast_to_declared(
        &mut self,
        value: Typed,
        to: Type,
        narrowed: Option<PhoenixType>,
    ) -> Result<Typed> {
        let value = self.cast_explicitly(value, to)?;
        Ok(match narrowed {
            Some(narrowed) => Typed { expr: narrow(to, narrowed).expr(vec![value.expr]), ..value },
            None => value,
        })
    }

    pub(super) fn cast_explicitly(&mut self, value: Typed, to: Type) -> Result<Typed> {
        if !is_allowed(value.ty, to, CastContext::Explicit) {
            let (from, to) = (type_name(value.ty), type_name(to));
            return Err(error!(CANNOT_COERCE, "cannot cast type {from} to {to}").at(value.location));
        }
        Ok(Typed { declared: true, ..self.convert(value, to, Fit::Explicit)? })
    }

    /// Converts by an assignment cast, or gives `None` if there is none.
    pub fn try_assign(&mut self, value: Typed, to: Type) -> Result<Option<Typed>> {
        if !is_allowed(value.ty, to, CastContext::Assignment) {
            return Ok(None);
        }
        self.coerce(value, to).map(Some)
    }

    /// Converts the argument of a construct such as WHERE or LIMIT.
    pub fn require(&mut self, value: Typed, to: Type, construct: &str) -> Result<Typed> {
        let (from, location) = (value.ty, value.location);
        self.try_assign(value, to)?.ok_or_else(|| {
            let from = type_name(from);
            error!(DATATYPE_MISMATCH, "argument of {construct} must be type {to}, not type {from}")
                .at(location)
        })
    }

    /// Converts a value for a column; `noun` is what the error calls the value.
    pub fn assign(&mut self, value: Typed, to: Destination, noun: &str) -> Result<Typed> {
        let (from, location) = (value.ty, value.location);
        self.try_assign(value, to.ty)?.ok_or_else(|| {
            let (column, to, from) = (to.column, type_name(to.ty), type_name(from));
            error!(
                DATATYPE_MISMATCH,
                "column \"{column}\" is of type {to} but {noun} is of type {from}"
            )
            .with_hint("You will need to rewrite or cast the expression.")
            .at(location)
        })
    }

    /// Converts values that share a column or a result to their common type.
    pub fn unify(&mut self, construct: &str, values: Vec<Typed>) -> Result<Vec<Typed>> {
        let types: Vec<Type> = values.iter().map(|value| value.ty).collect();
        let ty = common_type(construct, &types).map_err(|error| error.at(misfit(&values)))?;
        let declared = values.iter().all(|value| value.declared);
        let members = super::Member::shared_by(&values);
        let convert =
            |value| Ok(Typed { declared, members: members.clone(), ..self.coerce(value, ty)? });
        values.into_iter().map(convert).collect()
    }

    /// A form of the value that Arrow compares and groups as SQL does.
    pub fn comparable(&mut self, value: Typed) -> Result<Typed> {
        let value = self.settle(value)?;
        value.require_equality()?;
        Ok(match comparable(value.ty) {
            Some(key) => Typed::new(key.expr(vec![value.expr]), key.returns(), value.location),
            None => value,
        })
    }
}

impl Typed {
    pub fn require_equality(&self) -> Result<()> {
        if self.ty.has_equality() { Ok(()) } else { Err(self.lacks("an equality")) }
    }

    pub fn require_order(&self) -> Result<()> {
        if self.ty.is_orderable() {
            return Ok(());
        }
        Err(self
            .lacks("an ordering")
            .with_hint("Use an explicit ordering operator or modify the query."))
    }

    fn lacks(&self, operator: &str) -> SqlError {
        let ty = type_name(self.ty);
        error!(UNDEFINED_FUNCTION, "could not identify {operator} operator for type {ty}")
            .at(self.location)
    }
}

fn type_location(ty: &ast::DataType) -> Location {
    match ty {
        ast::DataType::Array(ast::ArrayElemTypeDef::SquareBracket(item, _)) => type_location(item),
        ast::DataType::Custom(name, _) => crate::errors::start(ast::Spanned::span(name)),
        _ => NOWHERE,
    }
}

/// Where the value stands that keeps these from having a common type.
pub(super) fn misfit(values: &[Typed]) -> Location {
    let mut known = values.iter().filter(|value| value.ty != Type::Unknown);
    let Some(first) = known.next().map(|first| first.ty.unconstrained()) else { return NOWHERE };
    let stray = known.clone().find(|value| value.ty.category() != first.category());
    let stray = stray.or_else(|| known.find(|value| value.ty.unconstrained() != first));
    stray.map_or(NOWHERE, |stray| stray.location)
}
