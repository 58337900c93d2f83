//! Records, the tree of `json` text, and the limits on values within values.

use std::sync::Arc;

use bennu_types::column::{Builder, Values};
use bennu_types::{Field, JsonKind, JsonNode, Jsonb, KeyPart, RegKind, SortOrder, SqlState};
use bennu_types::{Style, Type, Value};
use fastrand::Rng;

use crate::forms::key;
use crate::random::{column_types, rounds, values};

fn record(values: Vec<Value>) -> bennu_types::Result<Value> {
    let field = |value: &Value| Field { name: "f".into(), ty: value.natural_type() };
    Value::record(values.iter().map(field).collect::<Arc<_>>(), values)
}

const UNSTORED: [Type; 4] = [
    Type::Record,
    Type::array_of(Type::Record),
    Type::Reg(RegKind::Class),
    Type::array_of(Type::Reg(RegKind::Type)),
];

#[test]
fn any_value_is_read_back_without_its_type() {
    let mut rng = Rng::with_seed(1);
    for ty in column_types().into_iter().chain(UNSTORED) {
        let mut values = values(&mut rng, ty, rounds(50));
        values.push(Value::Null);
        let (mut tagged, mut builder) =
            (Vec::new(), Builder::new(Type::from_arrow(&ty.arrow()).unwrap(), 0));
        for value in &values {
            value.write_tagged(&mut tagged);
            builder.push(value).unwrap();
        }
        let (mut rest, array) = (&tagged[..], builder.finish());
        for (row, value) in values.iter().enumerate() {
            let from_array = Values::new(&array).unwrap().get(row).unwrap();
            for read in [Value::read_tagged(&mut rest).unwrap(), from_array] {
                assert_eq!(
                    (read.natural_type(), read.to_sql()),
                    (value.natural_type(), value.to_sql())
                );
            }
        }
        assert!(rest.is_empty());
        assert_eq!(ty.unconstrained().with_modifier(ty.type_modifier()), ty);
    }
}

#[test]
fn keys_order_the_values_that_are_never_stored() {
    let mut rng = Rng::with_seed(2);
    for ty in UNSTORED {
        let part = KeyPart { ty, order: SortOrder::Ascending, nulls: None };
        let mut values = values(&mut rng, ty, rounds(300));
        values.sort();
        for pair in values.windows(2) {
            assert_eq!(
                key(&part, &pair[0]).cmp(&key(&part, &pair[1])),
                pair[0].cmp(&pair[1]),
                "{pair:?}"
            );
        }
    }
}

#[test]
fn a_record_as_text_and_in_binary() {
    let inner = record(vec![Value::text("a b")]).unwrap();
    let texts = ["", "x\"\\", "NULL"].map(Value::text);
    let outer = record([[Value::Null, Value::Bool(true), inner], texts].concat()).unwrap();
    assert_eq!(outer.to_text(&Style::default()), r#"(,t,"(""a b"")","","x""\\",NULL)"#);
    let mut binary = Vec::new();
    record(vec![Value::Int2(7), Value::Null]).unwrap().write_binary(&mut binary);
    assert_eq!(hex::encode(binary), "0000000200000015000000020007000002c1ffffffff");
}

#[test]
fn json_text_keeps_its_order_duplicates_and_spelling() {
    let node = JsonNode::parse(r#" {"b": [ 1.0e1 ], "\u0061": "x\n", "b": null} "#).unwrap();
    let JsonKind::Object(members) = node.kind else { panic!("{node:?}") };
    let texts: Vec<_> = members.iter().map(|(key, value)| (&**key, value.text)).collect();
    assert_eq!(texts, [("b", "[ 1.0e1 ]"), ("a", r#""x\n""#), ("b", "null")]);
    assert_eq!(members[1].1.kind, JsonKind::String("x\n".into()));
}

/// Tests run on small stacks, as the threads of COPY do.
#[test]
fn json_is_usable_up_to_its_limit_and_refused_beyond() {
    let style = Style::default();
    for (open, close) in [("[", "]"), ("{\"a\": ", "}")] {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        let deepest = Type::Jsonb.parse(&nested(1000), &style).unwrap();
        let part = KeyPart { ty: Type::Jsonb, order: SortOrder::Ascending, nulls: None };
        assert_eq!(
            part.decode(&mut &key(&part, &deepest)[..]).unwrap().to_text(&style),
            nested(1000)
        );
        assert!(JsonNode::parse(&nested(1000)).is_ok());

        let built = Value::jsonb(Jsonb::Array(vec![deepest.as_jsonb().unwrap().clone()]));
        let read = [Type::Json, Type::Jsonb].map(|ty| ty.parse(&nested(100_000), &style));
        for refused in read.into_iter().chain([built]) {
            assert_eq!(refused.unwrap_err().state, SqlState::STATEMENT_TOO_COMPLEX);
        }
    }
}

#[test]
fn records_and_arrays_do_not_nest_without_end() {
    let wrap = |inner, _| record(vec![Value::array(Type::Record, vec![inner])]);
    assert!((0..16).try_fold(Value::Null, wrap).is_ok());
    let too_deep = (0..17).try_fold(Value::Null, wrap).unwrap_err();
    assert_eq!(too_deep.state, SqlState::PROGRAM_LIMIT_EXCEEDED);

    let ty = Type::array_of(Type::Int4);
    let texts = ["{{1}}", "[1:1][1:1]={{1}}"].map(|text| ty.parse(text, &Style::default()));
    let binary = ty.parse_binary(&[0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 23]);
    for refused in texts.into_iter().chain([binary]) {
        assert_eq!(refused.unwrap_err().state, SqlState::FEATURE_NOT_SUPPORTED);
    }
}
