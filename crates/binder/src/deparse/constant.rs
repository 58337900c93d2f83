//! Printed expressions, with their constants, casts and brackets.

use bennu_functions::common_type;
use bennu_syntax::parse_name;
use bennu_types::{Category, PhoenixType, RegKind, Style, Type, Value, quote_literal};

use super::Printer;
use crate::names::parts;

#[derive(Clone)]
pub(super) struct Printed {
    pub text: String,
    /// `None` if it has not been worked out.
    pub ty: Option<Type>,
    pub shape: Shape,
}

#[derive(Clone, PartialEq)]
pub(super) enum Shape {
    /// A string or NULL that awaits its type.
    Untyped(Option<String>),
    Constant,
    /// With its name.
    Column(String),
    /// A call, a cast, or anything else that needs no brackets.
    Closed,
    /// With its rank, if it is one of arithmetic.
    Operator(Option<u8>),
    /// IS NULL and its kin.
    Test,
    /// Has brackets of its own, in either layout.
    Subquery,
    Not,
    And,
    Or,
    /// Needs brackets as any operand.
    Open,
}

/// What an expression is an operand of.
#[derive(Clone, Copy)]
pub(super) enum Parent {
    Operator { rank: Option<u8>, is_left: bool },
    Not,
    And,
    Or,
    Other,
}

impl AsRef<str> for Printed {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl Printed {
    pub fn closed(text: String, ty: Option<Type>) -> Self {
        Self { text, ty, shape: Shape::Closed }
    }

    pub fn untyped(text: Option<&str>) -> Self {
        let shape = Shape::Untyped(text.map(str::to_owned));
        Self { text: text.map_or("NULL".into(), quote_literal), ty: Some(Type::Unknown), shape }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.shape, Shape::Untyped(_) | Shape::Constant)
    }
}

pub(super) fn types(values: &[Printed]) -> Option<Vec<Type>> {
    values.iter().map(|value| value.ty).collect()
}

/// A bare `character` would mean a length of one.
pub(super) fn type_name(ty: Type) -> String {
    match ty.scalar() {
        Type::Char(None) => format!("bpchar{}", if ty.is_array() { "[]" } else { "" }),
        _ => ty.to_string(),
    }
}

/// Whether PostgreSQL has operators between the two types, so that neither operand is cast.
fn are_akin(one: Type, other: Type) -> bool {
    let family = |ty: Type| match ty {
        Type::Int2 | Type::Int4 | Type::Int8 => Some(Type::Int8),
        Type::Float4 | Type::Float8 => Some(Type::Float8),
        Type::Date | Type::Timestamp(_) | Type::TimestampTz(_) => Some(Type::Date),
        Type::Name | Type::Text => Some(Type::Text),
        _ => None,
    };
    family(one).is_some() && family(one) == family(other)
}

impl Printer<'_> {
    /// An operation, in brackets if the layout wants them everywhere.
    pub(super) fn operation(&self, text: String, ty: Option<Type>, shape: Shape) -> Printed {
        Printed { text: if self.is_pretty() { text } else { format!("({text})") }, ty, shape }
    }

    pub(super) fn operand(&self, value: Printed, parent: Parent) -> String {
        let is_logical = matches!(parent, Parent::Not | Parent::And | Parent::Or);
        let is_safe = match (&value.shape, parent) {
            (Shape::Untyped(_) | Shape::Constant | Shape::Column(_) | Shape::Closed, _) => true,
            (Shape::Operator(Some(own)), Parent::Operator { rank: Some(rank), is_left }) => {
                *own > rank || (*own == rank && is_left)
            }
            (Shape::Operator(_) | Shape::Test | Shape::Subquery, _) => is_logical,
            (Shape::Not | Shape::And, Parent::And | Parent::Or) | (Shape::Or, Parent::Or) => true,
            _ => false,
        };
        if is_safe || !self.is_pretty() { value.text } else { format!("({})", value.text) }
    }

    pub(super) fn number(&self, digits: &str) -> Printed {
        let ty = match digits.parse::<i64>().map(i32::try_from) {
            Ok(Ok(_)) => Type::Int4,
            Ok(Err(_)) => Type::Int8,
            Err(_) => Type::Numeric(None),
        };
        self.constant(digits, ty)
    }

    fn constant(&self, written: &str, ty: Type) -> Printed {
        // The fields of an interval say how its text is read.
        let read_as = if matches!(ty, Type::LimitedInterval(_)) { ty } else { ty.unconstrained() };
        let text = self.normal_form(written, read_as).unwrap_or_else(|| written.into());
        let is_unsigned = text.starts_with(|first: char| first.is_ascii_digit());
        let text = match ty {
            Type::Bool => (text == "t").to_string(),
            Type::Int4 if is_unsigned => text,
            Type::Numeric(None) if is_unsigned && text.contains('.') => text,
            Type::Numeric(_) if is_unsigned && text.contains('.') => format!("{text}::{ty}"),
            _ => format!("{}::{}", quote_literal(&text), type_name(ty)),
        };
        Printed { text, ty: Some(ty), shape: Shape::Constant }
    }

    fn normal_form(&self, written: &str, ty: Type) -> Option<String> {
        let value = match ty {
            Type::Reg(RegKind::Class) => self.relation_literal(written)?,
            _ if ty.needs_catalog() => self.names.read_object(written, ty).ok()?,
            _ if ty.reads_clock(written) => return None,
            _ => ty.parse(written, &Style::default()).ok()?,
        };
        let is_float = matches!(ty.scalar(), Type::Float4 | Type::Float8);
        let style = if is_float { Style::default() } else { self.names.style.clone() };
        Some(value.to_text(&style).to_string())
    }

    pub(super) fn relation_literal(&self, written: &str) -> Option<Value> {
        let name = parse_name(written).ok()?;
        match self.sql.relations.iter().rfind(|known| known.written.iter().eq(parts(&name))) {
            Some(known) => Some(self.names.object(RegKind::Class, known.oid.0)),
            None => self.names.read_object(written, Type::Reg(RegKind::Class)).ok(),
        }
    }

    /// Gives a string or NULL its type, and leaves anything else alone.
    pub(super) fn typed(&self, value: Printed, ty: Option<Type>) -> Printed {
        match (&value.shape, ty.map(Type::unconstrained)) {
            (_, None | Some(Type::Unknown)) => value,
            (Shape::Untyped(Some(text)), Some(ty)) => self.constant(text, ty),
            (Shape::Untyped(None), Some(ty)) => {
                let text = format!("NULL::{}", type_name(ty));
                Printed { text, ty: Some(ty), shape: Shape::Constant }
            }
            _ => value,
        }
    }

    pub(super) fn cast(&self, value: Printed, ty: Type) -> Printed {
        let has_modifier = ty != ty.unconstrained();
        // PostgreSQL does not count a conversion through text as a call.
        let is_textual =
            value.ty.into_iter().chain([ty]).any(|it| it.category() == Category::String);
        let is_open = is_textual && matches!(value.shape, Shape::Operator(_) | Shape::Subquery);
        let text = match &value.shape {
            Shape::Untyped(Some(text)) => return self.constant(text, ty),
            Shape::Untyped(None) => value.text,
            _ if !has_modifier && value.ty == Some(ty) => return value,
            Shape::Constant
                if value.ty == Some(ty.unconstrained()) && !value.text.contains(':') =>
            {
                value.text
            }
            _ if self.is_pretty() => self.operand(value, Parent::Other),
            _ => format!("({})", value.text),
        };
        let shape = if is_open && self.is_pretty() { Shape::Open } else { Shape::Closed };
        Printed { text: format!("{text}::{}", type_name(ty)), ty: Some(ty), shape }
    }

    /// The cast to one of Phoenix's types, of a value that has its base type `ty`.
    pub(super) fn narrowed(&self, value: Printed, ty: Type, to: Option<PhoenixType>) -> Printed {
        let Some(to) = to else { return value };
        let operand = match self.is_pretty() {
            true => self.operand(value, Parent::Other),
            false => format!("({})", value.text),
        };
        let brackets = if ty.is_array() { "[]" } else { "" };
        Printed::closed(format!("{operand}::{to}{brackets}"), Some(ty))
    }

    /// Spells out the conversion that binding makes of an argument.
    pub(super) fn passed(&self, value: Printed, to: Option<Type>) -> Printed {
        match (value.ty.map(Type::unconstrained), to.map(Type::unconstrained)) {
            (Some(Type::Unknown), _) => self.typed(value, to),
            (Some(from), Some(to)) if from != to && to.category() != Category::Pseudo => {
                self.cast(value, to)
            }
            _ => value,
        }
    }

    /// As [`Self::passed`], for the operand of an operator.
    pub(super) fn operated(&self, value: Printed, to: Option<Type>) -> Printed {
        match value.ty.zip(to) {
            Some((from, to)) if are_akin(from, to) => value,
            _ => self.passed(value, to),
        }
    }

    /// Values that share a result, in their common type.
    pub(super) fn unified(&self, values: Vec<Printed>) -> (Vec<Printed>, Option<Type>) {
        let ty = types(&values).and_then(|types| common_type("", &types).ok());
        (values.into_iter().map(|value| self.passed(value, ty)).collect(), ty)
    }
}
