//! What each execution of a cached statement pays for: finding its shape, and choosing its path.

use std::hint::black_box;

use bennu_kv::Span;
use bennu_plan::{
    Comparison, Condition, Enabled, Hints, KeyColumn, Path, Request, Statistics, ValueSet, choose,
};
use bennu_syntax::{Shape, parse};
use bennu_types::{KeyPart, SortOrder, Type, Value};
use criterion::{Criterion, criterion_group, criterion_main};

const QUERY: &str =
    "SELECT status, total FROM orders WHERE user_id = 42 AND status <> 'new' LIMIT 20";

/// A large table in which every bounded span holds twenty rows.
struct Even;

impl Statistics for Even {
    fn rows(&self, _: usize, spans: &[Span]) -> f64 {
        if spans == [Span::all()] { 2e6 } else { 20.0 * spans.len() as f64 }
    }

    fn rows_per_value(&self, _: usize, _: usize) -> f64 {
        20.0
    }

    fn values(&self, _: usize, _: &[Span], _: usize, _: usize) -> Option<Vec<Value>> {
        None
    }
}

fn path(terms: &[usize], conjuncts: usize) -> Path {
    let part = KeyPart { ty: Type::Int8, order: SortOrder::Ascending, nulls: None };
    Path {
        key: terms.iter().map(|&term| KeyColumn { term, part }).collect(),
        searchable: terms.len(),
        is_unique: terms == [0],
        predicate: None,
        covers_output: true,
        covers_conjunct: vec![true; conjuncts],
    }
}

fn compared(term: usize, comparison: Comparison) -> Condition {
    Condition::within(term, ValueSet::compared(Type::Int8, comparison, &Value::Int4(42)).unwrap())
}

fn planner(criterion: &mut Criterion) {
    let mut shape = Shape::default();
    criterion.bench_function("shape of a text", |run| run.iter(|| shape.read(black_box(QUERY))));
    criterion.bench_function("parse", |run| run.iter(|| parse(black_box(QUERY)).unwrap()));

    let equals = |term| compared(term, Comparison::Equal);
    let cases = [
        ("point", vec![equals(0)]),
        ("two indexes", vec![equals(1), equals(2), compared(3, Comparison::Less)]),
        ("union", vec![Condition::any([equals(1), equals(2)])]),
        (
            "list of 1000",
            vec![Condition::within(1, ValueSet::of_column(Type::Int8, (0..1000).map(Value::Int8)))],
        ),
    ];
    for (name, conjuncts) in cases {
        let paths = [&[0][..], &[1, 0], &[2, 3, 0]].map(|terms| path(terms, conjuncts.len()));
        let (hints, enabled) = (&Hints::default(), Enabled::default());
        let request = Request {
            paths: &paths,
            conjuncts: &conjuncts,
            order: &[],
            limit: None,
            enabled,
            hints,
        };
        criterion.bench_function(&format!("choose/{name}"), |run| {
            run.iter(|| choose(black_box(request), &Even))
        });
    }
}

criterion_group!(benches, planner);
criterion_main!(benches);
