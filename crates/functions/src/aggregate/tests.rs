//! However DataFusion drives an aggregate, the result is that of its plain fold.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use bennu_types::{Result, Type, Value};
use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};

use super::grouped::{ManyGroups, OneGroup};
use super::sliding::Sliding;
use super::{Aggregate, resolve_aggregate, table};
use crate::signature::Parameter;
use crate::testing::{array, draw, samples, texts, variants};
use crate::{from_datafusion, from_scalar};

const ROWS: usize = 12;
const GROUPS: usize = 3;

struct Case {
    aggregate: Arc<Aggregate>,
    rows: Vec<Vec<Value>>,
}

impl Case {
    fn arrays(&self, start: usize, count: usize) -> Vec<ArrayRef> {
        let column = |(position, &ty): (usize, &Type)| {
            let values: Vec<_> = self.rows.iter().map(|row| row[position].clone()).collect();
            array(ty, &values).slice(start, count)
        };
        self.aggregate.arguments.iter().enumerate().map(column).collect()
    }

    fn fold(&self, distinct: bool, rows: impl IntoIterator<Item = usize>) -> Result<Value> {
        let mut fold =
            if distinct { self.aggregate.start_distinct() } else { self.aggregate.start() };
        rows.into_iter().try_for_each(|row| fold.add(&self.rows[row]))?;
        fold.finish()
    }

    /// Sums of floats and of intervals may round or overflow differently when regrouped.
    fn regroups_exactly(&self) -> bool {
        let is_inexact =
            matches!(self.aggregate.returns, Type::Float4 | Type::Float8 | Type::Interval);
        !is_inexact || matches!(self.aggregate.name, "min" | "max")
    }

    fn check(&self, got: Result<Value>, wanted: Result<Value>) {
        match (got, wanted) {
            (Ok(Value::Float8(got)), Ok(Value::Float8(wanted))) if (got - wanted).abs() < 1e-12 => {
            }
            (got, wanted) => {
                let [got, wanted] = [got, wanted].map(|it| it.map(|value| value.to_sql()));
                assert_eq!(got, wanted, "{:?} of {:?}", self.aggregate, self.rows);
            }
        }
    }
}

fn cases(random: &mut fastrand::Rng, edges: bool) -> Vec<Case> {
    let mut overloads: Vec<_> = table::OVERLOADS.values().flatten().collect();
    overloads.sort_by_key(|overload| overload.name);
    let mut cases = Vec::new();
    for overload in overloads {
        let parameters = overload.signature.parameters;
        let types = match parameters.first() {
            _ if overload.operation.is_ordered_set() => continue,
            Some(Parameter::SameArray) => vec![Type::array_of(Type::Int4)],
            Some(&Parameter::Of(ty)) => variants(ty),
            Some(_) => vec![Type::Int4, Type::Text, Type::Uuid],
            None => continue,
        };
        for ty in types {
            let aggregate = resolve_aggregate(overload.name, &vec![ty; parameters.len()]).unwrap();
            let aggregate = aggregate.in_style(&Default::default());
            let samples = samples(ty);
            for _ in 0..4 {
                let mut row = || {
                    let mut row: Vec<_> =
                        parameters.iter().map(|_| draw(random, &samples, edges)).collect();
                    if overload.operation == table::Operation::Members && row[0].is_null() {
                        row[0] = samples[0].clone();
                    }
                    row
                };
                cases.push(Case {
                    aggregate: Arc::clone(&aggregate),
                    rows: (0..ROWS).map(|_| row()).collect(),
                });
            }
        }
    }
    cases
}

fn regroupable_cases(random: &mut fastrand::Rng) -> Vec<Case> {
    let edges = cases(random, true).into_iter().filter(Case::regroups_exactly);
    edges.chain(cases(random, false)).collect()
}

#[test]
fn one_group_agrees_with_the_fold() {
    for case in cases(&mut fastrand::Rng::with_seed(1), true) {
        let mut group = OneGroup::new(case.aggregate.states(false, Arc::default()));
        let got = group.update_batch(&case.arrays(0, ROWS)).and_then(|()| group.evaluate());
        case.check(
            got.map_err(from_datafusion).and_then(|it| from_scalar(&it)),
            case.fold(false, 0..ROWS),
        );
    }
}

#[test]
fn partial_and_final_steps_agree_with_the_fold() {
    let mut random = fastrand::Rng::with_seed(2);
    for case in regroupable_cases(&mut random) {
        let distinct = random.bool() && !matches!(case.aggregate.name, "min" | "max");
        let groups: Vec<usize> = (0..ROWS).map(|_| random.usize(..GROUPS)).collect();
        let filter: BooleanArray = (0..ROWS)
            .map(|_| [None, Some(false)].get(random.usize(..8)).copied().unwrap_or(Some(true)))
            .collect();
        let start = || ManyGroups(case.aggregate.states(distinct, Arc::default()));
        let (mut partial, mut last, half) = (start(), start(), ROWS / 2);

        partial
            .update_batch(
                &case.arrays(0, half),
                &groups[..half],
                Some(&filter.slice(0, half)),
                GROUPS,
            )
            .unwrap();
        last.merge_batch(&partial.state(EmitTo::First(1)).unwrap(), &[0], GROUPS).unwrap();
        last.merge_batch(&partial.state(EmitTo::All).unwrap(), &[1, 2], GROUPS).unwrap();
        let unaggregated =
            partial.convert_to_state(&case.arrays(half, half), Some(&filter.slice(half, half)));
        last.merge_batch(&unaggregated.unwrap(), &groups[half..], GROUPS).unwrap();

        let results = last.evaluate(EmitTo::All).unwrap();
        assert_eq!(
            (results.data_type(), texts(&results).len()),
            (&case.aggregate.returns.arrow(), GROUPS)
        );
        let passes: Vec<_> = filter.iter().collect();
        for group in 0..GROUPS {
            let rows = (0..ROWS).filter(|&row| groups[row] == group && passes[row] == Some(true));
            case.check(bennu_types::column::value(&results, group), case.fold(distinct, rows));
        }
    }
}

#[test]
fn sliding_frames_agree_with_the_fold() {
    let mut random = fastrand::Rng::with_seed(3);
    for case in regroupable_cases(&mut random) {
        let mut sliding = Sliding::new(Arc::clone(&case.aggregate));
        let (mut start, mut end) = (0, 0);
        while end < ROWS {
            let added = random.usize(..=3.min(ROWS - end));
            let dropped = random.usize(..=2.min(end + added - start));
            sliding.update_batch(&case.arrays(end, added)).unwrap();
            sliding.retract_batch(&case.arrays(start, dropped)).unwrap();
            (start, end) = (start + dropped, end + added);
            case.check(from_scalar(&sliding.evaluate().unwrap()), case.fold(false, start..end));
        }
    }
}
