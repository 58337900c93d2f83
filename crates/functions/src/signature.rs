//! Declared parameter types, and the choice among overloads.
//!
//! The steps of [`choose`] are those of the chapter "Type Conversion" in PostgreSQL's manual.

use bennu_types::cast::{self, CastContext};
use bennu_types::{Array, Category, Result, SqlError, SqlState, Type};

use crate::missing;
use crate::unify::common_type;

/// A declared parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parameter {
    Of(Type),
    /// Any type, as it is.
    Any,
    /// The type that all such parameters of the call have in common.
    Common,
    /// An array of that type.
    CommonArray,
    /// An array of that type, whose elements are never converted to make it so.
    SameArray,
    /// Any type but an array.
    NonArray,
    /// Any type, which a bare literal does not tell.
    Known,
    /// An argument that may be left out, with all after it.
    Optional(&'static Parameter),
    /// One or more arguments. Only the last parameter may repeat.
    Repeated(&'static Parameter),
}

impl Parameter {
    /// The array of a declared type.
    pub(crate) const fn array(self) -> Parameter {
        match self {
            Parameter::Of(element) => Parameter::Of(Type::array_of(element)),
            _ => Parameter::CommonArray,
        }
    }

    fn is_any_array(self) -> bool {
        matches!(self, Parameter::CommonArray | Parameter::SameArray)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    pub parameters: &'static [Parameter],
    pub returns: Parameter,
}

pub(crate) const fn signature(parameters: &'static [Parameter], returns: Parameter) -> Signature {
    Signature { parameters, returns }
}

impl Signature {
    pub(crate) fn parameter(&self, position: usize) -> Parameter {
        match self.parameters[position.min(self.parameters.len() - 1)] {
            Parameter::Repeated(parameter) | Parameter::Optional(parameter) => *parameter,
            parameter => parameter,
        }
    }

    fn declared_type(&self, position: usize) -> Option<Type> {
        match self.parameter(position) {
            Parameter::Of(ty) => Some(ty),
            _ => None,
        }
    }

    pub(crate) fn is_variadic(&self) -> bool {
        matches!(self.parameters.last(), Some(Parameter::Repeated(_)))
    }

    fn takes(&self, count: usize) -> bool {
        match self.parameters.get(count) {
            Some(first_omitted) => matches!(first_omitted, Parameter::Optional(_)),
            None => count == self.parameters.len() || self.is_variadic(),
        }
    }

    fn accepts(&self, given: &[Type]) -> bool {
        let fits = |(position, &ty): (usize, &Type)| match self.parameter(position) {
            Parameter::Of(declared) => converts_implicitly(ty, declared),
            Parameter::NonArray => ty.element().is_none(),
            parameter if parameter.is_any_array() => ty == Type::Unknown || ty.element().is_some(),
            _ => true,
        };
        self.takes(given.len()) && given.iter().enumerate().all(fits) && self.arrays_agree(given)
    }

    /// What each argument says of the common type.
    fn shared(&self, given: &[Type]) -> Vec<Type> {
        let share = |(position, &ty): (usize, &Type)| match self.parameter(position) {
            Parameter::Common => Some(ty),
            parameter => parameter.is_any_array().then(|| ty.element().unwrap_or(ty)),
        };
        given.iter().enumerate().filter_map(share).collect()
    }

    fn arrays_agree(&self, given: &[Type]) -> bool {
        if !self.parameters.iter().any(|parameter| parameter.is_any_array()) {
            return true;
        }
        let shared = self.shared(given);
        common_type("", &shared).is_ok_and(|common| {
            let is_same =
                |ty: &Type| *ty == Type::Unknown || ty.unconstrained() == common.unconstrained();
            let may_convert = !self.parameters.contains(&Parameter::SameArray);
            common.array().is_some() && (may_convert || shared.iter().all(is_same))
        })
    }

    pub(crate) fn matches_exactly(&self, given: &[Type]) -> bool {
        self.takes(given.len()) && self.count(given, |ty, declared| ty == declared) == given.len()
    }

    /// The number of positions whose given and declared types pass the test.
    fn count(&self, given: &[Type], test: impl Fn(Type, Type) -> bool) -> usize {
        let passes = |&(position, ty): &(usize, &Type)| {
            self.declared_type(position).is_some_and(|declared| test(ty.unconstrained(), declared))
        };
        given.iter().enumerate().filter(passes).count()
    }

    /// The argument and result types of a call. An argument keeps its length or precision when
    /// only that differs from the declared type, so that it needs no cast.
    pub(crate) fn instantiate(&self, name: &str, given: &[Type]) -> Result<(Vec<Type>, Type)> {
        let shared = self.shared(given);
        let is_undetermined = |(at, &ty): (usize, &Type)| match self.parameter(at) {
            Parameter::Known => ty == Type::Unknown,
            Parameter::SameArray => shared.iter().all(|&ty| ty == Type::Unknown),
            _ => false,
        };
        if given.iter().enumerate().any(is_undetermined) {
            return Err(undetermined());
        }
        let common = match shared.is_empty() {
            true => Type::Text,
            false => common_type(&name.to_ascii_uppercase(), &shared)?,
        };
        let argument = |(at, &given): (usize, &Type)| match self.parameter(at) {
            Parameter::Of(ty) if ty != given.unconstrained() => Ok(ty),
            Parameter::Common => Ok(common),
            Parameter::SameArray if given != Type::Unknown => Ok(given),
            Parameter::CommonArray | Parameter::SameArray => array_type(common),
            _ if given == Type::Unknown => Ok(Type::Text),
            _ => Ok(given),
        };
        let returns = match self.returns {
            Parameter::Of(ty) => ty,
            parameter if parameter.is_any_array() => array_type(common)?,
            _ => common,
        };
        Ok((given.iter().enumerate().map(argument).collect::<Result<_>>()?, returns))
    }
}

fn undetermined() -> SqlError {
    let message = "could not determine polymorphic type because input has type unknown";
    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
}

pub(crate) fn array_type(element: Type) -> Result<Type> {
    element.array().ok_or_else(|| match element.element() {
        Some(_) => Array::too_many_dimensions(),
        None => {
            let message = format!("could not find array type for data type {}", type_name(element));
            SqlError::new(SqlState::UNDEFINED_OBJECT, message)
        }
    })
}

pub(crate) fn converts_implicitly(from: Type, to: Type) -> bool {
    let (from, to) = (from.unconstrained(), to.unconstrained());
    from == to || from == Type::Unknown || cast::context(from, to) == Some(CastContext::Implicit)
}

/// Why no overload was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mismatch {
    NoneFits,
    Ambiguous,
}

/// An entry in a table of overloads.
pub(crate) trait Declared {
    fn signature(&self) -> Signature;
}

/// The overload that best fits the given argument types.
pub(crate) fn choose<'a, T: Declared>(
    overloads: impl Iterator<Item = &'a T>,
    given: &[Type],
) -> Result<&'a T, Mismatch> {
    let mut candidates: Vec<&T> = overloads.filter(|it| it.signature().accepts(given)).collect();
    keep_best(&mut candidates, |signature| signature.count(given, |ty, declared| ty == declared));
    keep_best(&mut candidates, |signature| {
        signature.count(given, |ty, declared| {
            ty == declared || (declared.is_preferred() && declared.category() == ty.category())
        })
    });
    if candidates.len() > 1 {
        settle_unknown_categories(&mut candidates, given);
    }
    if candidates.len() > 1 {
        assume_known_type(&mut candidates, given);
    }
    match candidates[..] {
        [] => Err(Mismatch::NoneFits),
        [only] => Ok(only),
        _ => Err(Mismatch::Ambiguous),
    }
}

fn keep_best<T: Declared>(candidates: &mut Vec<&T>, score: impl Fn(&Signature) -> usize) {
    if candidates.len() > 1 {
        let best = candidates.iter().map(|it| score(&it.signature())).max();
        candidates.retain(|it| Some(score(&it.signature())) == best);
    }
}

/// Narrows the candidates to those that pass the test, unless none does.
fn narrow<T: Declared>(candidates: &mut Vec<&T>, test: impl Fn(&Signature) -> bool) {
    if candidates.iter().any(|it| test(&it.signature())) {
        candidates.retain(|it| test(&it.signature()));
    }
}

/// Takes each unknown literal for a string if a candidate wants one there, or else for the one
/// category that all candidates want.
fn settle_unknown_categories<T: Declared>(candidates: &mut Vec<&T>, given: &[Type]) {
    let category = |ty: Option<Type>| ty.map(|ty| ty.category());
    let mut wanted = Vec::new();
    for position in (0..given.len()).filter(|&position| given[position] == Type::Unknown) {
        let declared = || candidates.iter().map(|it| it.signature().declared_type(position));
        let first = category(declared().next().flatten());
        let chosen = if declared().any(|ty| category(ty) == Some(Category::String)) {
            Some(Category::String)
        } else if declared().all(|ty| category(ty) == first) {
            first
        } else {
            return;
        };
        let preferred =
            declared().flatten().find(|&ty| category(Some(ty)) == chosen && ty.is_preferred());
        wanted.push((position, chosen, preferred));
    }
    narrow(candidates, |signature| {
        wanted.iter().all(|&(position, chosen, preferred)| {
            let declared = signature.declared_type(position);
            category(declared) == chosen && (preferred.is_none() || declared == preferred)
        })
    });
}

/// If all known arguments have one type, takes the unknown ones to have it too.
fn assume_known_type<T: Declared>(candidates: &mut Vec<&T>, given: &[Type]) {
    let mut known = given.iter().map(|ty| ty.unconstrained()).filter(|&ty| ty != Type::Unknown);
    if let Some(first) = known.next()
        && known.all(|ty| ty == first)
    {
        let assumed = vec![first; given.len()];
        narrow(candidates, |signature| signature.accepts(&assumed));
    }
}

/// The error for a call of a named function of any class.
pub(crate) fn function_error(mismatch: Mismatch, name: &str, given: &[Type]) -> SqlError {
    let types: Vec<String> = given.iter().map(|&ty| type_name(ty)).collect();
    call_error(mismatch, name, &types, missing::is_missing(name, given))
}

/// The same, with the arguments spelled by the caller.
pub(crate) fn call_error(
    mismatch: Mismatch,
    name: &str,
    arguments: &[String],
    is_missing: bool,
) -> SqlError {
    let call = format!("function {name}({})", arguments.join(", "));
    match mismatch {
        Mismatch::NoneFits if is_missing => SqlError::unsupported(call),
        Mismatch::NoneFits => {
            SqlError::new(SqlState::UNDEFINED_FUNCTION, format!("{call} does not exist")).with_hint(
                "No function matches the given name and argument types. \
                 You might need to add explicit type casts.",
            )
        }
        Mismatch::Ambiguous => {
            SqlError::new(SqlState::AMBIGUOUS_FUNCTION, format!("{call} is not unique")).with_hint(
                "Could not choose a best candidate function. \
                 You might need to add explicit type casts.",
            )
        }
    }
}

/// The error for a use of an operator.
pub(crate) fn operator_error(
    mismatch: Mismatch,
    symbol: &str,
    left: Option<Type>,
    right: Type,
) -> SqlError {
    let right = type_name(right);
    let call = match left {
        Some(left) => format!("{} {symbol} {right}", type_name(left)),
        None => format!("{symbol} {right}"),
    };
    if missing::is_missing_operator(symbol, left) {
        return SqlError::unsupported(format_args!("operator {call}"));
    }
    let (state, problem, hint) = match (mismatch, left) {
        (Mismatch::NoneFits, Some(_)) => (
            SqlState::UNDEFINED_FUNCTION,
            "does not exist",
            "No operator matches the given name and argument types. \
             You might need to add explicit type casts.",
        ),
        (Mismatch::NoneFits, None) => (
            SqlState::UNDEFINED_FUNCTION,
            "does not exist",
            "No operator matches the given name and argument type. \
             You might need to add an explicit type cast.",
        ),
        (Mismatch::Ambiguous, _) => (
            SqlState::AMBIGUOUS_FUNCTION,
            "is not unique",
            "Could not choose a best candidate operator. You might need to add explicit type casts.",
        ),
    };
    SqlError::new(state, format!("operator {problem}: {call}")).with_hint(hint)
}

/// A type's name in messages, which leave out lengths and precisions.
pub(crate) fn type_name(ty: Type) -> String {
    match ty {
        Type::Char(_) => "character".to_owned(),
        Type::Array(_) => ty.element().map(type_name).unwrap_or_default() + "[]",
        _ => ty.unconstrained().to_string(),
    }
}
