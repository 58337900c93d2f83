//! Random conditions over every row of a small domain, against plain evaluation.

use bennu_kv::{ColumnId, Direction, Filter, RowBuilder, Span};
use bennu_types::{KeyPart, NullsOrder, SortOrder, Type, Value};
use fastrand::Rng;

use crate::*;

const TYPES: [Type; 3] = [Type::Int2, Type::Text, Type::Float8];
const COMPARISONS: [Comparison; 6] = {
    use Comparison::*;
    [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]
};

type Row = [Value; 3];

fn domain(term: Term) -> Vec<Value> {
    let values = match term {
        0 => [i16::MIN, -1, 0, 255, i16::MAX].map(Value::Int2),
        1 => ["", "a", "ab", "b", "\u{10ffff}"].map(Value::text),
        _ => [f64::NEG_INFINITY, -0.0, 0.0, 1.5, f64::NAN].map(Value::Float8),
    };
    values.into_iter().chain([Value::Null]).collect()
}

fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for a in domain(0) {
        for b in domain(1) {
            rows.extend(domain(2).into_iter().map(|c| [a.clone(), b.clone(), c]));
        }
    }
    rows
}

/// A condition, and the rows for which the SQL that it stands for is true.
fn random_condition(rng: &mut Rng, rows: &[Row], depth: u32) -> (Condition, Vec<bool>) {
    if depth > 0 && rng.bool() {
        let (parts, truths): (Vec<_>, Vec<_>) =
            (0..rng.usize(2..4)).map(|_| random_condition(rng, rows, depth - 1)).unzip();
        let each = 0..rows.len();
        return if rng.bool() {
            (Condition::all(parts), each.map(|row| truths.iter().all(|t| t[row])).collect())
        } else {
            (Condition::any(parts), each.map(|row| truths.iter().any(|t| t[row])).collect())
        };
    }
    let term = rng.usize(..3);
    let pick = |rng: &mut Rng| rng.choice(domain(term)).unwrap();
    let truth = |test: &dyn Fn(&Value) -> bool| rows.iter().map(|row| test(&row[term])).collect();
    let (set, truths) = match rng.u8(..7) {
        0 => (ValueSet::null(), truth(&Value::is_null)),
        1 => {
            let list = [pick(rng), pick(rng), pick(rng)];
            let set = ValueSet::among(TYPES[term], &list).unwrap();
            (set, truth(&|value| !value.is_null() && list.contains(value)))
        }
        2 if term == 0 => {
            let (comparison, wide) = (rng.choice(COMPARISONS).unwrap(), rng.i64(-3..4) * 20_000);
            let set = ValueSet::compared(Type::Int2, comparison, &Value::Int8(wide)).unwrap();
            (set, truth(&|value| value.as_i64().is_some_and(|n| comparison.holds(n.cmp(&wide)))))
        }
        2 if term == 1 => {
            let prefix = rng.choice(["", "a", "\u{10ffff}"]).unwrap();
            let set = ValueSet::starting_with(Value::text(prefix));
            (set, truth(&|value| value.as_str().is_some_and(|text| text.starts_with(prefix))))
        }
        kind => {
            let comparison =
                if kind == 3 { Comparison::Equal } else { rng.choice(COMPARISONS).unwrap() };
            let constant = pick(rng);
            let set = ValueSet::compared(TYPES[term], comparison, &constant).unwrap();
            let known = |value: &Value| !value.is_null() && !constant.is_null();
            (set, truth(&|value| known(value) && comparison.holds(value.cmp(&constant))))
        }
    };
    (Condition::within(term, set), truths)
}

fn random_order(rng: &mut Rng) -> Vec<OrderKey> {
    let mut terms = [0, 1, 2];
    rng.shuffle(&mut terms);
    let key = |term| OrderKey {
        term,
        order: rng.choice([SortOrder::Ascending, SortOrder::Descending]).unwrap(),
        nulls: rng.choice([NullsOrder::First, NullsOrder::Last]).unwrap(),
    };
    terms.map(key).to_vec()
}

fn key_of(order: &[OrderKey]) -> Vec<KeyColumn> {
    let column = |&OrderKey { term, order, nulls }| KeyColumn {
        term,
        part: KeyPart { ty: TYPES[term], order, nulls: Some(nulls) },
    };
    order.iter().map(column).collect()
}

fn encode(key: &[KeyColumn], row: &Row) -> Vec<u8> {
    let mut bytes = Vec::new();
    key.iter().for_each(|column| column.part.encode(&row[column.term], &mut bytes));
    bytes
}

fn for_each_seed(check: impl Fn(u64, &mut Rng, &[Row])) {
    let rows = rows();
    (0..1500).for_each(|seed| check(seed, &mut Rng::with_seed(seed), &rows));
}

#[test]
fn spans_hold_every_match_and_enforce_what_they_claim() {
    for_each_seed(|seed, rng, rows| {
        let key = key_of(&random_order(rng)[..rng.usize(1..4)]);
        let (conjuncts, truths): (Vec<_>, Vec<_>) =
            (0..rng.usize(1..4)).map(|_| random_condition(rng, rows, 2)).unzip();
        let built = KeySpans::build(&key, &conjuncts);
        assert!(built.spans.windows(2).all(|pair| pair[0].ends_before(&pair[1].start)), "{seed}");
        for (position, row) in rows.iter().enumerate() {
            if Span::any_contains(&built.spans, &encode(&key, row)) {
                let mut claims = built.roles.iter().zip(&truths);
                assert!(claims.all(|(role, t)| *role != Role::Enforced || t[position]), "{seed}");
            } else {
                assert!(truths.iter().any(|truth| !truth[position]), "{seed}: {row:?} is lost");
            }
        }
    });
}

#[test]
fn pushed_filters_pass_exactly_the_matches() {
    let id = |term| ColumnId { family: 0, qualifier: term as u32 };
    for_each_seed(|seed, rng, rows| {
        let (condition, truths) = random_condition(rng, rows, 2);
        let of_set = |term, set: &ValueSet| {
            set.to_filter(
                TYPES[term],
                |spans| Filter::Within(id(term), spans),
                || Filter::Absent(id(term)),
            )
        };
        let filter = condition.to_filter(&of_set).unwrap();
        for (row, truth) in rows.iter().zip(truths) {
            let mut cells = RowBuilder::default();
            for (term, value) in row.iter().enumerate().filter(|(_, value)| !value.is_null()) {
                let mut stored = Vec::new();
                TYPES[term].encode_stored(value, &mut stored);
                cells.push(id(term), &stored);
            }
            assert_eq!(filter.matches(cells.row()), truth, "{seed}: {row:?}");
        }
    });
}

#[test]
fn an_implication_holds_for_every_row() {
    for_each_seed(|seed, rng, rows| {
        let (fact, facts) = random_condition(rng, rows, 2);
        let (claim, claims) = random_condition(rng, rows, 2);
        assert!(fact.implies(&fact), "{seed}");
        if fact.implies(&claim) {
            assert!(facts.iter().zip(claims).all(|(fact, claim)| !fact || claim), "{seed}");
        }
    });
}

#[test]
fn a_path_that_serves_an_order_yields_it() {
    for_each_seed(|seed, rng, rows| {
        let path = Path {
            key: key_of(&random_order(rng)),
            searchable: 3,
            is_unique: true,
            predicate: None,
            covers_output: true,
            covers_conjunct: Vec::new(),
        };
        let (conjuncts, truths): (Vec<_>, Vec<_>) =
            (0..2).map(|_| random_condition(rng, rows, 0)).unzip();
        let wanted = &random_order(rng)[..rng.usize(1..3)];
        let Some(direction) = path.direction_for(wanted, &conjuncts) else { return };
        let passing = (0..rows.len()).filter(|&row| truths.iter().all(|truth| truth[row]));
        let mut found: Vec<&Row> = passing.map(|row| &rows[row]).collect();
        found.sort_by_key(|row| encode(&path.key, row));
        if direction == Direction::Reverse {
            found.reverse();
        }
        assert!(found.is_sorted_by_key(|row| encode(&key_of(wanted), row)), "{seed}");
    });
}
