//! The one type to which values of several types are cast, to be compared or to share a column.

use bennu_types::{NumericSize, Result, SqlError, SqlState, Type};

use crate::signature::{Mismatch, converts_implicitly, operator_error, type_name};

/// The most digits of a numeric that Arrow compares natively.
pub(crate) const MAX_NATIVE_PRECISION: i32 = 38;

/// The type of CASE, COALESCE, UNION, VALUES and the like; `construct` names it in errors.
/// A length or precision is kept only if all inputs share it.
pub fn common_type(construct: &str, types: &[Type]) -> Result<Type> {
    let mut known = types.iter().map(|ty| ty.unconstrained()).filter(|&ty| ty != Type::Unknown);
    let Some(mut common) = known.next() else { return Ok(Type::Text) };
    if types.iter().all(|&ty| ty == types[0]) {
        return Ok(types[0]);
    }
    for next in known {
        if next.category() != common.category() {
            let (common, next) = (type_name(common), type_name(next));
            let message = format!("{construct} types {common} and {next} cannot be matched");
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
        let widens = converts_implicitly(common, next) && !converts_implicitly(next, common);
        if widens && !common.is_preferred() {
            common = next;
        }
    }
    match types.iter().find(|&&ty| !converts_implicitly(ty, common)) {
        None => Ok(common),
        Some(&stray) => {
            let (stray, common) = (type_name(stray), type_name(common));
            let message = format!("{construct} could not convert type {stray} to {common}");
            Err(SqlError::new(SqlState::CANNOT_COERCE, message))
        }
    }
}

/// The type to which both sides of `=`, `<` and their kin are cast; `symbol` is for errors.
///
/// Integers and numerics with a precision meet in a numeric(p, s) that holds both exactly, if
/// there is one that Arrow compares natively.
pub fn comparison_type(left: Type, right: Type, symbol: &str) -> Result<Type> {
    use Type::{Char, Float4, Float8, InternalChar, Name, Oid, Reg, Text, Unknown, Varchar};
    let common = match (left, right) {
        (Reg(_), other) | (other, Reg(_)) => converts_implicitly(other, Oid).then_some(Oid),
        (Unknown | Varchar(_), Unknown | Varchar(_)) => Some(Text),
        _ if left == right => Some(left),
        (Unknown, known) | (known, Unknown) => Some(known.unconstrained()),
        (Char(_), Char(_) | Varchar(_)) | (Varchar(_), Char(_)) => Some(Char(None)),
        (Name | InternalChar, Name | InternalChar | Varchar(_) | Char(_))
        | (Varchar(_) | Char(_), Name | InternalChar) => Some(Text),
        _ if left.element().is_some() || right.element().is_some() => {
            let element = |ty: Type| ty.element().map(Type::unconstrained);
            element(left).filter(|&it| Some(it) == element(right)).and_then(Type::array)
        }
        (Text, other) | (other, Text) => converts_implicitly(other, Text).then_some(Text),
        (Float4, other) | (other, Float4) => converts_implicitly(other, Float8).then_some(Float8),
        _ => exact_numeric(left, right).or_else(|| wider(left, right)),
    };
    let tests_equality = matches!(symbol, "=" | "<>");
    let common =
        common.filter(|ty| if tests_equality { ty.has_equality() } else { ty.is_orderable() });
    common.ok_or_else(|| operator_error(Mismatch::NoneFits, symbol, Some(left), right))
}

fn wider(left: Type, right: Type) -> Option<Type> {
    let holds_both = |ty: &Type| converts_implicitly(left, *ty) && converts_implicitly(right, *ty);
    [left.unconstrained(), right.unconstrained()].into_iter().find(holds_both)
}

fn exact_numeric(left: Type, right: Type) -> Option<Type> {
    if !matches!(left, Type::Numeric(_)) && !matches!(right, Type::Numeric(_)) {
        return None;
    }
    let ((left_whole, left_scale), (right_whole, right_scale)) = (digits(left)?, digits(right)?);
    let scale = left_scale.max(right_scale).max(0);
    let precision = left_whole.max(right_whole).max(0) + scale;
    let size = NumericSize { precision: precision as u16, scale: scale as i16 };
    (precision <= MAX_NATIVE_PRECISION).then_some(Type::Numeric(Some(size)))
}

/// The most digits that a type has before and after the decimal point.
pub(crate) fn digits(ty: Type) -> Option<(i32, i32)> {
    match ty {
        Type::Int2 => Some((5, 0)),
        Type::Int4 => Some((10, 0)),
        Type::Int8 => Some((19, 0)),
        Type::Numeric(Some(NumericSize { precision, scale })) => {
            Some((i32::from(precision) - i32::from(scale), i32::from(scale)))
        }
        _ => None,
    }
}
