//! Bounds from `nearest` select the rows that a comparison in the wider type selects.

use std::cmp::Ordering;

use bennu_types::cast::cast;
use bennu_types::{Fit, Nearest, Style, Timestamp, Type, Value};
use fastrand::Rng;

use crate::random::{column_types, numeric, rounds, values};

fn convert(value: &Value, from: Type, to: Type) -> Option<Value> {
    cast(value, from, to, Fit::Assignment, &Style::default()).ok()
}

/// How a value of `narrow` compares with a constant of `wide`.
fn compare_widely(value: &Value, narrow: Type, constant: &Value, wide: Type) -> Ordering {
    match (convert(value, narrow, wide), constant) {
        (Some(widened), _) => wide.compare(&widened, constant),
        // A date beyond the last timestamp still comes before infinity.
        (None, Value::Timestamp(point) | Value::TimestampTz(point)) if narrow == Type::Date => {
            if *point == Timestamp::INFINITY {
                Ordering::Less
            } else {
                Ordering::Greater
            }
        }
        (None, _) => panic!("{value:?} of type {narrow} does not fit {wide}"),
    }
}

fn for_embeddings(seed: u64, mut check: impl FnMut(&mut Rng, Type, Type)) {
    let mut rng = Rng::with_seed(seed);
    for narrow in std::iter::repeat_n(column_types(), rounds(1)).flatten() {
        for wide in column_types().into_iter().filter(|&wide| narrow.embeds_in(wide)) {
            check(&mut rng, narrow, wide);
        }
    }
}

#[test]
fn an_embedding_keeps_values_apart_and_in_order() {
    for_embeddings(1, |rng, narrow, wide| {
        let mut values = values(rng, narrow, 60);
        values.sort_by(|left, right| narrow.compare(left, right));
        for pair in values.windows(2) {
            if let Some(widened) = convert(&pair[0], narrow, wide) {
                let order = compare_widely(&pair[1], narrow, &widened, wide);
                assert_eq!(order, narrow.compare(&pair[1], &pair[0]), "{narrow} {wide} {pair:?}");
            }
        }
    });
}

#[test]
fn no_value_lies_between_a_constant_and_its_neighbours() {
    for_embeddings(2, |rng, narrow, wide| {
        let column = values(rng, narrow, 15);
        let widened = column.iter().filter_map(|value| convert(value, narrow, wide));
        for constant in values(rng, wide, 40).into_iter().chain(widened) {
            let nearest = narrow.nearest(&constant);
            let case = format!("{constant:?} among {narrow} gave {nearest:?}");
            let side = |value: &Value| compare_widely(value, narrow, &constant, wide);
            let is_member = |value: &Value| {
                let fitted = narrow.fit(value.clone(), Fit::Assignment);
                value.natural_type() == column[0].natural_type()
                    && fitted.is_ok_and(|it| it.is_identical(value))
            };
            match nearest.expect(&case) {
                Nearest::Exact(value @ (Value::Text(_) | Value::Array(_) | Value::Interval(_))) => {
                    assert!(wide.compare(&value, &constant).is_eq(), "{case}");
                }
                Nearest::Exact(value) => {
                    assert!(is_member(&value) && side(&value).is_eq(), "{case}")
                }
                Nearest::Between { below, above } => {
                    assert!(below.iter().all(|it| is_member(it) && side(it).is_lt()), "{case}");
                    assert!(above.iter().all(|it| is_member(it) && side(it).is_gt()), "{case}");
                    for value in column.iter().chain(&convert(&constant, wide, narrow)) {
                        let is_outside = below.as_ref().is_some_and(|below| value <= below)
                            || above.as_ref().is_some_and(|above| value >= above);
                        assert!(is_outside, "{case}, which passes over {value:?}");
                    }
                }
            }
        }
    });
}

#[test]
fn worked_examples() {
    let cases = [
        (Type::Int4, Type::Numeric(None), "2.5", "2 .. 3"),
        (Type::Int4, Type::Float8, "-0", "0"),
        (Type::Int2, Type::Int8, "40000", "32767 .. none"),
        (Type::Int8, Type::Int2, "7", "7"),
        (Type::Int8, Type::Float8, "1", "unplaced"),
        (numeric(4, 2), Type::Int4, "100", "99.99 .. NaN"),
        (numeric(4, 2), Type::Float8, "0.1", "0.10"),
        (numeric(4, 2), Type::Float8, "0.30000000000000004", "0.30 .. 0.31"),
        (Type::Float4, Type::Numeric(None), "0.1", "0.099999994 .. 0.1"),
        (Type::Date, Type::Timestamp(None), "1999-12-31 00:01", "1999-12-31 .. 2000-01-01"),
        (Type::Timestamp(Some(0)), Type::Date, "300000-01-01", "294276-12-31 23:59:59 .. infinity"),
        (Type::Varchar(Some(2)), Type::Text, "abc", "abc"),
    ];
    let style = Style::default();
    let show = |value: Option<Value>| value.map_or("none".into(), |value| value.to_text(&style));
    for (column, ty, text, expected) in cases {
        let shown = match column.nearest(&ty.parse(text, &style).unwrap()) {
            Some(Nearest::Exact(value)) => show(Some(value)),
            Some(Nearest::Between { below, above }) => {
                format!("{} .. {}", show(below), show(above))
            }
            None => "unplaced".into(),
        };
        assert_eq!(shown, expected, "{text} among {column}");
    }
}
