//! Finding in a condition the comparisons that keys and cells can answer.
//!
//! A term is a column of the scanned table or an expression over its columns; an operand is an
//! expression that mentions none of them. Negation is pushed down to the comparisons, so that
//! "not true" needs no third value. An operand that fails makes its comparison opaque: the error
//! is then raised if, and only if, a row gets as far as that test.

use std::sync::Arc;

use bennu_functions::{Kind, PrefixMatch, like_prefix};
use bennu_plan::{Awaited, Comparison, Condition, Term, ValueSet};
use bennu_types::{Type, Value};

use super::instants::{compared_with_instant, is_local_time};
use crate::decision::Deciding;
use crate::scalar::{Answer, Operator, Scalar, Scope, Subquery, Variable, Variables};

/// Further expressions are not compared with each other.
const MAX_EXPRESSION_TERMS: usize = 200;
/// A larger result of a subquery is searched for each row instead of becoming spans.
const MAX_SUBQUERY_SPANS: usize = 50_000;

const AMONG: Kind = Kind::Quantified { symbol: "=", all: false };
const NOT_AMONG: Kind = Kind::Quantified { symbol: "<>", all: true };

#[derive(Debug)]
pub(super) struct Terms {
    /// The columns, by position, and then expressions.
    terms: Vec<(Scalar, Type)>,
    columns: Variables,
    /// The parts of partial indexes' predicates that only equality can recognise.
    opaque: Vec<Scalar>,
}

#[derive(Debug)]
pub(super) enum Predicate {
    /// Whether an operand is true.
    Truth(Scalar),
    Test {
        term: Term,
        test: Test,
        is_negated: bool,
    },
    Opaque(Option<usize>),
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
}

#[derive(Debug)]
pub(super) enum Test {
    Compare(Comparison, Scalar),
    IsNotDistinct(Scalar),
    IsNull,
    In(Vec<Scalar>),
    InConstants(Arc<[Value]>),
    InSubquery(Arc<Subquery>),
    /// `= ANY (array)`. The items of a padded array compare without their trailing spaces.
    InArray {
        array: Scalar,
        is_padded: bool,
    },
    /// `is_pattern` is for LIKE; `whole` numbers the test itself, for when a prefix is not enough.
    Prefix {
        operand: Scalar,
        is_pattern: bool,
        is_padded: bool,
        whole: Option<usize>,
    },
}

impl Terms {
    pub fn new(columns: &[Variable]) -> Self {
        let terms = columns.iter().map(|&column| (column.into(), column.ty)).collect();
        Self { terms, columns: columns.iter().copied().collect(), opaque: Vec::new() }
    }

    pub fn scalar(&self, term: Term) -> &Scalar {
        &self.terms[term].0
    }

    pub fn ty(&self, term: Term) -> Type {
        self.terms[term].1
    }

    pub fn mentions_row(&self, scalar: &Scalar) -> bool {
        scalar.mentions(&self.columns)
    }

    /// The term of an index's expression, whose keys are of type `ty`.
    pub fn declare(&mut self, expression: Scalar, ty: Type) -> Term {
        let known =
            self.terms.iter().position(|(own, own_type)| *own == expression && *own_type == ty);
        known.unwrap_or_else(|| {
            self.terms.push((expression, ty));
            self.terms.len() - 1
        })
    }

    /// The term that sorts and compares as `scalar` does.
    pub fn of(&mut self, scalar: &Scalar) -> Option<Term> {
        let core = scalar.ordered_core();
        let find = |wanted: &Scalar| self.terms.iter().position(|(own, _)| own == wanted);
        // An index may be on the very cast that would otherwise be looked through.
        let unwrapped = match scalar.as_conversion() {
            Some((Kind::Comparable, inner)) => inner,
            _ => scalar,
        };
        if let Some(term) = find(unwrapped).or_else(|| find(core)) {
            return Some(term);
        }
        let has_room = self.terms.len() < self.columns.len() + MAX_EXPRESSION_TERMS;
        let is_term =
            has_room && self.mentions_row(core) && !core.has_subquery() && !core.is_volatile();
        is_term.then(|| self.declare(core.clone(), core.ty()))
    }

    pub fn predicate(&mut self, test: &Scalar) -> Predicate {
        self.analyse(test, false, false)
    }

    pub fn index_predicate(&mut self, test: &Scalar) -> Predicate {
        self.analyse(test, false, true)
    }

    fn analyse(&mut self, scalar: &Scalar, is_negated: bool, is_of_index: bool) -> Predicate {
        let signed = || if is_negated { scalar.clone().negated() } else { scalar.clone() };
        if !self.mentions_row(scalar) {
            return Predicate::Truth(signed());
        }
        match scalar {
            Scalar::Apply(Operator::Not, operands) => {
                return self.analyse(&operands[0], !is_negated, is_of_index);
            }
            Scalar::Apply(connective @ (Operator::And | Operator::Or), operands) => {
                let parts = operands
                    .iter()
                    .map(|part| self.analyse(part, is_negated, is_of_index))
                    .collect();
                let is_and = (*connective == Operator::And) != is_negated;
                return if is_and { Predicate::And(parts) } else { Predicate::Or(parts) };
            }
            _ => {}
        }
        let mut whole = None;
        if is_of_index || !self.opaque.is_empty() {
            let signed = signed();
            if is_of_index && !self.opaque.contains(&signed) {
                self.opaque.push(signed.clone());
            }
            whole = self.opaque.iter().position(|own| *own == signed);
        }
        match self.test(scalar, whole) {
            // `<> ALL` is the negation of `= ANY`.
            Some((term, test @ Test::InArray { .. })) if matches!(scalar, Scalar::Apply(Operator::Call(function), _) if *function.kind() == NOT_AMONG) => {
                Predicate::Test { term, test, is_negated: !is_negated }
            }
            Some((term, test)) => Predicate::Test { term, test, is_negated },
            None => Predicate::Opaque(whole),
        }
    }

    fn test(&mut self, scalar: &Scalar, whole: Option<usize>) -> Option<(Term, Test)> {
        if let Some(term) = self.terms.iter().position(|(own, _)| own == scalar) {
            return Some((term, Test::Compare(Comparison::Equal, Scalar::boolean(true))));
        }
        let Scalar::Apply(operator, operands) = scalar else { return None };
        let (subject, test) = match (operator, &operands[..]) {
            (Operator::Compare(comparison), [left, right]) => match self.operand(right) {
                Some(operand) => (left, Test::Compare(*comparison, operand)),
                None => (right, Test::Compare(comparison.mirrored(), self.operand(left)?)),
            },
            (Operator::IsNotDistinct, [left, right]) => match self.operand(right) {
                Some(operand) => (left, Test::IsNotDistinct(operand)),
                None => (right, Test::IsNotDistinct(self.operand(left)?)),
            },
            (Operator::IsNull, [subject]) => (subject, Test::IsNull),
            (Operator::In, [subject, list @ ..]) => (
                subject,
                Test::In(list.iter().map(|item| self.operand(item)).collect::<Option<_>>()?),
            ),
            (Operator::InConstants(values), [subject]) if stands_for(subject).is_none() => {
                (subject, Test::InConstants(values.clone()))
            }
            (Operator::Any(Comparison::Equal, subquery), [subject])
                if stands_for(subject).is_none()
                    && subquery.outer.iter().all(|outer| !self.columns.contains(outer)) =>
            {
                (subject, Test::InSubquery(subquery.clone()))
            }
            (Operator::Call(function), [subject, array])
                if [AMONG, NOT_AMONG].contains(function.kind()) =>
            {
                let is_padded = matches!(function.arguments().first(), Some(Type::Char(_)));
                (subject, Test::InArray { array: self.operand(array)?, is_padded })
            }
            (Operator::Call(function), [subject, operand]) => {
                let is_pattern = match function.kind() {
                    Kind::Operator("~~") => true,
                    Kind::Operator("^@") | Kind::Named("starts_with") => false,
                    _ => return None,
                };
                let is_padded = matches!(function.arguments().first(), Some(Type::Char(_)));
                (
                    subject,
                    Test::Prefix { operand: self.operand(operand)?, is_pattern, is_padded, whole },
                )
            }
            _ => return None,
        };
        let subject = match (&test, subject.as_conversion()) {
            (
                Test::Compare(..),
                Some((Kind::Cast { from, to: Type::TimestampTz(None), .. }, local)),
            ) if is_local_time(*from) => local,
            _ => subject,
        };
        Some((self.of(subject)?, test))
    }

    fn operand(&self, scalar: &Scalar) -> Option<Scalar> {
        (!self.mentions_row(scalar)).then(|| stands_for(scalar).unwrap_or(scalar).clone())
    }
}

/// The value behind a stand-in whose form is not a value of the same type.
fn stands_for(scalar: &Scalar) -> Option<&Scalar> {
    match scalar.as_conversion() {
        Some((Kind::Comparable, inner)) if scalar.ty() != Type::Text => Some(inner),
        _ => None,
    }
}

impl Predicate {
    /// Evaluates the operands. Without `deciding`, all of them are known.
    pub fn resolve(
        &self,
        terms: &Terms,
        scope: &mut impl Scope,
        deciding: Option<Deciding>,
    ) -> Condition {
        let knows = |scalar: &Scalar| deciding.is_none_or(|deciding| deciding.knows(scalar));
        match self {
            Self::Truth(operand) if !knows(operand) => Condition::Opaque(None),
            Self::Truth(operand) => match operand.evaluate(scope) {
                Ok(truth) => Condition::Constant(truth.as_bool() == Some(true)),
                Err(_) => Condition::Opaque(None),
            },
            Self::Opaque(number) => Condition::Opaque(*number),
            Self::And(parts) => {
                Condition::all(parts.iter().map(|part| part.resolve(terms, scope, deciding)))
            }
            Self::Or(parts) => {
                Condition::any(parts.iter().map(|part| part.resolve(terms, scope, deciding)))
            }
            Self::Test { term, test, is_negated } => {
                let awaited = match test {
                    Test::Compare(comparison, operand) if !knows(operand) => {
                        match if *is_negated { comparison.negated() } else { *comparison } {
                            Comparison::Equal => Some(Awaited::Value),
                            Comparison::NotEqual => None,
                            _ => Some(Awaited::Range),
                        }
                    }
                    Test::IsNotDistinct(operand) | Test::Prefix { operand, .. }
                        if !knows(operand) =>
                    {
                        None
                    }
                    Test::In(list) if !list.iter().all(knows) => {
                        (!is_negated).then_some(Awaited::List)
                    }
                    Test::InArray { array, .. } if !knows(array) => {
                        (!is_negated).then_some(Awaited::List)
                    }
                    Test::InSubquery(_)
                        if deciding.is_some_and(|deciding| deciding.is_estimate) =>
                    {
                        (!is_negated).then_some(Awaited::List)
                    }
                    _ => {
                        let known = test.resolve(*term, terms.ty(*term), *is_negated, scope);
                        return known.unwrap_or(Condition::Opaque(None));
                    }
                };
                awaited
                    .map_or(Condition::Opaque(None), |awaited| Condition::Pending(*term, awaited))
            }
        }
    }
}

impl Test {
    fn resolve(
        &self,
        term: Term,
        ty: Type,
        is_negated: bool,
        scope: &mut impl Scope,
    ) -> Option<Condition> {
        let membership = |values: &[Value]| match is_negated {
            false => ValueSet::among(ty, values),
            true if values.is_empty() => {
                Some(ValueSet::union([ValueSet::null(), ValueSet::not_null()]))
            }
            true if values.iter().any(Value::is_null) => Some(ValueSet::default()),
            true => Some(ValueSet::among(ty, values)?.other_values()),
        };
        let nullness = || if is_negated { ValueSet::not_null() } else { ValueSet::null() };
        let set = match self {
            Self::Compare(comparison, operand) => {
                let comparison = if is_negated { comparison.negated() } else { *comparison };
                match operand.evaluate(scope).ok()? {
                    Value::TimestampTz(instant) if is_local_time(ty) => {
                        let zone = &scope.environment().style().zone;
                        return compared_with_instant(term, ty, comparison, instant, zone);
                    }
                    value => ValueSet::compared(ty, comparison, &value)?,
                }
            }
            Self::IsNull => nullness(),
            Self::IsNotDistinct(operand) => match operand.evaluate(scope).ok()? {
                Value::Null => nullness(),
                value if is_negated => ValueSet::union([membership(&[value])?, ValueSet::null()]),
                value => membership(&[value])?,
            },
            Self::In(list) => {
                let values: Option<Vec<_>> =
                    list.iter().map(|item| item.evaluate(scope).ok()).collect();
                membership(&values?)?
            }
            Self::InConstants(values) => membership(values)?,
            Self::InArray { array, is_padded } => match array.evaluate(scope).ok()?.as_array() {
                None => ValueSet::default(),
                Some(array) if *is_padded => {
                    let unpadded = |item: &Value| {
                        item.as_str()
                            .map_or(Value::Null, |text| Value::text(text.trim_end_matches(' ')))
                    };
                    membership(&array.items().iter().map(unpadded).collect::<Vec<_>>())?
                }
                Some(array) => membership(array.items())?,
            },
            Self::InSubquery(subquery) => match scope.answer(subquery).ok()? {
                Answer::Set(values) if values.len() <= MAX_SUBQUERY_SPANS => membership(&values)?,
                _ => return None,
            },
            Self::Prefix { operand, is_pattern, is_padded, whole } => {
                let operand = operand.evaluate(scope).ok()?;
                if let (Value::Bytes(pattern), true, false) = (&operand, is_pattern, is_negated) {
                    let prefix = pattern.iter().copied().take_while(|it| !b"%_\\".contains(it));
                    let prefix = Some(prefix.collect::<Vec<_>>()).filter(|it| !it.is_empty());
                    let range = prefix.map(|prefix| ValueSet::starting_with(Value::Bytes(prefix)));
                    let range = range.map(|range| Condition::Within(term, range));
                    return Some(Condition::all(
                        range.into_iter().chain([Condition::Opaque(*whole)]),
                    ));
                }
                let (prefix, matching) = match operand.as_str() {
                    None => return operand.is_null().then_some(Condition::Constant(false)),
                    Some(pattern) if *is_pattern => like_prefix(pattern),
                    Some(prefix) => (prefix.to_owned(), PrefixMatch::Any),
                };
                let set = match matching {
                    PrefixMatch::Exact if !is_padded => {
                        ValueSet::of_column(ty, [Value::text(prefix)])
                    }
                    PrefixMatch::Any if !is_padded => ValueSet::starting_with(Value::text(prefix)),
                    _ => {
                        // The pattern sees the padding, which keys lack. A bound must not end in
                        // a space either, as that after a control character can.
                        let is_blank = |letter: char| *is_padded && letter <= ' ';
                        let prefix = prefix.trim_end_matches(is_blank);
                        let range =
                            Condition::Within(term, ValueSet::starting_with(Value::text(prefix)));
                        let range = (!is_negated && !prefix.is_empty()).then_some(range);
                        return Some(Condition::all(
                            range.into_iter().chain([Condition::Opaque(*whole)]),
                        ));
                    }
                };
                if is_negated { set.other_values() } else { set }
            }
        };
        Some(Condition::within(term, set))
    }
}
