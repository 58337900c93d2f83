//! Finding a generated column of a key from equalities on what it is computed from.
//!
//! Every stored row satisfies the condition that this adds, so it narrows spans and is never tested.

use std::sync::Arc;

use bennu_plan::{Awaited, Comparison, Condition, Term, ValueSet};
use bennu_types::{Fit, Result, Value};

use super::predicate::Predicate;
use super::{Conjunct, TableScan};
use crate::context::Context;
use crate::scalar::{Operator, RowScope, Scalar};

/// With more combinations of inputs, nothing is derived.
const MAX_COMBINATIONS: usize = 100_000;
/// Spans pair each alternative of a condition with each of those derived from it.
const MAX_PAIRED_ALTERNATIVES: usize = 128;

#[derive(Debug)]
pub(super) struct Derived {
    position: usize,
    inputs: Vec<usize>,
    /// Over a row of the table.
    generation: Arc<Scalar>,
}

impl TableScan {
    /// Each gets a conjunct, after all those of the statement.
    pub(super) fn add_derived(&mut self, context: &Arc<Context>) -> Result<()> {
        let table = self.table.clone();
        for (position, column) in table.columns.iter().enumerate() {
            let Some(sql) = &column.generation else { continue };
            let inputs = sql.columns_used(table.oid).filter_map(|number| table.position(number));
            let inputs: Vec<_> = inputs.collect();
            // Values that are equal but not the same, as 1.0 and 1.00, may generate different ones.
            let is_usable = |&input: &usize| {
                table.columns[input].ty.key_is_lossless()
                    && self.conjuncts.iter().any(|conjunct| conjunct.columns.contains(&input))
            };
            let is_keyed =
                self.paths.iter().flat_map(|path| &path.key).any(|key| key.term == position);
            if !is_keyed
                || column.narrowed.is_some()
                || inputs.is_empty()
                || !inputs.iter().all(is_usable)
            {
                continue;
            }
            let sides = vec![self.columns[position].into(), self.over_own_columns(sql, context)?];
            self.conjuncts.push(Conjunct {
                test: Scalar::Apply(Operator::Compare(Comparison::Equal), sides),
                predicate: Predicate::Truth(Scalar::boolean(true)),
                columns: Vec::new(),
            });
            let generation = context.stored_scalar(sql, &table, Some(column.ty))?;
            self.derived.push(Derived { position, inputs, generation });
        }
        Ok(())
    }

    /// Fills in the last of the conditions from the others.
    pub(super) fn derive(&self, conditions: &mut [Condition], context: &Context) {
        let (given, derived) = conditions.split_at_mut(conditions.len() - self.derived.len());
        let all = Condition::all(given.iter().cloned());
        let known: Vec<_> = conjuncts(&all).iter().collect();
        for (condition, column) in derived.iter_mut().zip(&self.derived) {
            *condition = self
                .derive_one(column, &known, context)
                .or_else(|| self.derive_by_alternatives(column, &known, context))
                .unwrap_or(Condition::Constant(true));
        }
    }

    /// For an OR, such as `(a, b) IN (...)`, in each alternative of which the inputs are fixed.
    fn derive_by_alternatives(
        &self,
        derived: &Derived,
        known: &[&Condition],
        context: &Context,
    ) -> Option<Condition> {
        known.iter().find_map(|condition| {
            let Condition::Or(alternatives) = condition else { return None };
            let each = alternatives.iter().map(|alternative| {
                let own = conjuncts(alternative).iter().chain(known.iter().copied());
                let found = self.derive_one(derived, &own.collect::<Vec<_>>(), context)?;
                Some(match alternatives.len() <= MAX_PAIRED_ALTERNATIVES {
                    true => Condition::all([found, alternative.clone()]),
                    false => found,
                })
            });
            each.collect::<Option<Vec<_>>>().map(Condition::any)
        })
    }

    fn derive_one(
        &self,
        derived: &Derived,
        known: &[&Condition],
        context: &Context,
    ) -> Option<Condition> {
        let (mut choices, mut combinations, mut awaited) = (Vec::new(), 1_usize, None);
        for &input in &derived.inputs {
            match known.iter().find_map(|condition| fixed_values(condition, input))? {
                Ok(values) => {
                    combinations = combinations.checked_mul(values.len())?;
                    choices.push((input, values));
                }
                Err(kind) => awaited = Some(awaited.map_or(kind, |other| kind.min(other))),
            }
        }
        if let Some(awaited) = awaited {
            return Some(Condition::Pending(derived.position, awaited));
        }
        let mut row = vec![Value::Null; self.columns.len()];
        let generate = |mut combination: usize| {
            for (input, values) in &choices {
                let value = values[combination % values.len()].clone();
                row[*input] = self.table.columns[*input].ty.fit(value, Fit::Assignment).ok()?;
                combination /= values.len();
            }
            let value =
                derived.generation.evaluate(&mut RowScope { row: &row, environment: context });
            value.ok().filter(|value| !value.is_null())
        };
        let all = (combinations <= MAX_COMBINATIONS).then_some(0..combinations)?;
        let values: Vec<_> = all.map(generate).collect::<Option<_>>()?;
        let set = ValueSet::among(self.terms.ty(derived.position), &values)?;
        Some(Condition::within(derived.position, set))
    }
}

fn conjuncts(condition: &Condition) -> &[Condition] {
    match condition {
        Condition::And(parts) => parts,
        only => std::slice::from_ref(only),
    }
}

/// The values to which a condition holds a column, or how they will be given later.
fn fixed_values(condition: &Condition, column: Term) -> Option<Result<Vec<&Value>, Awaited>> {
    match condition {
        Condition::Within(term, set) if *term == column => set.points().map(Ok),
        Condition::Pending(term, kind @ (Awaited::Value | Awaited::List)) if *term == column => {
            Some(Err(*kind))
        }
        _ => None,
    }
}
