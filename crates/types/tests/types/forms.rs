//! Every form gives its value back, and keys and stored forms sort as their values do.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};

use bennu_types::{ByteaOutput, KeyPart, NullsOrder, SortOrder, Style, Type, Value};
use fastrand::Rng;

use crate::random::{column_types, key_parts, numeric, rounds, values};

pub fn key(part: &KeyPart, value: &Value) -> Vec<u8> {
    let mut key = Vec::new();
    part.encode(value, &mut key);
    key
}

pub fn stored(ty: Type, value: &Value) -> Option<Vec<u8>> {
    (!value.is_null()).then(|| {
        let mut stored = Vec::new();
        ty.encode_stored(value, &mut stored);
        stored
    })
}

/// Calls `check` with samples of each type.
pub fn for_samples(seed: u64, size: usize, mut check: impl FnMut(Type, Vec<Value>)) {
    let mut rng = Rng::with_seed(seed);
    for _ in 0..rounds(1) {
        for ty in column_types() {
            check(ty, values(&mut rng, ty, size));
        }
    }
}

#[test]
fn text_binary_and_stored_forms_are_lossless() {
    let escaping = Style { bytea_output: ByteaOutput::Escape, ..Style::default() };
    for_samples(1, 400, |ty, values| {
        for value in values {
            let (mut binary, stored) = (Vec::new(), stored(ty, &value).unwrap());
            value.write_binary(&mut binary);
            assert!(ty.stored_width().is_none_or(|width| width == stored.len()));
            let by_text = |style: &Style| ty.parse(&value.to_text(style), style);
            let by_bytes = [ty.parse_binary(&binary), ty.decode_stored(&stored)];
            for read in [by_text(&Style::default()), by_text(&escaping)].into_iter().chain(by_bytes)
            {
                assert!(
                    read.as_ref().is_ok_and(|it| it.is_identical(&value)),
                    "{ty} {value:?} {read:?}"
                );
            }
        }
    });
}

#[test]
fn a_key_is_read_back_whatever_follows_it() {
    for_samples(2, 100, |ty, values| {
        for part in key_parts(ty) {
            for value in values.iter().chain(part.nulls.map(|_| &Value::Null)) {
                let (key, mut converted) = (key(&part, value), Vec::new());
                part.encode_stored(stored(ty, value).as_deref(), &mut converted).unwrap();
                assert_eq!(converted, key, "{part:?} {value:?}");
                assert!(part.fixed_width().is_none_or(|width| width == key.len()));
                assert_eq!(part.is_null(&key), value.is_null());
                assert!(part.length(&key[..key.len() - 1]).is_err(), "{part:?} {value:?}");

                let longer = [&key[..], b"\x00\xff"].concat();
                let mut rest = &longer[..];
                let read = part.decode(&mut rest).unwrap();
                assert_eq!(rest, b"\x00\xff");
                assert!(ty.compare(&read, value).is_eq(), "{part:?} {value:?} {read:?}");
                assert!(!ty.key_is_lossless() || read.is_identical(value), "{part:?} {value:?}");
            }
        }
    });
}

#[test]
fn keys_sort_as_their_values_and_none_is_a_prefix_of_another() {
    for_samples(3, 200, |ty, mut values| {
        values.sort_by(|left, right| ty.compare(left, right));
        for part in key_parts(ty) {
            let keys: Vec<_> = values.iter().map(|value| key(&part, value)).collect();
            for (values, keys) in values.windows(2).zip(keys.windows(2)) {
                let expected = match part.order {
                    SortOrder::Ascending => ty.compare(&values[0], &values[1]),
                    SortOrder::Descending => ty.compare(&values[1], &values[0]),
                };
                assert_eq!(keys[0].cmp(&keys[1]), expected, "{part:?} {values:?}");
                let is_prefix = keys[0].starts_with(&keys[1]) || keys[1].starts_with(&keys[0]);
                assert_eq!(is_prefix, expected.is_eq(), "{part:?} {values:?}");
            }
            if let Some(nulls) = part.nulls {
                let (null, mut present) = (key(&part, &Value::Null), Vec::new());
                part.present_prefix(&mut present);
                assert!(keys.iter().all(|key| key.starts_with(&present)));
                assert!(!null.starts_with(&present));
                assert_eq!(null < present, nulls == NullsOrder::First);
            }
        }
    });
}

#[test]
fn a_prefix_selects_the_strings_that_begin_with_it() {
    let mut rng = Rng::with_seed(4);
    for ty in [Type::Text, Type::Bytea, Type::Char(Some(3))] {
        let values = values(&mut rng, ty, 60);
        let bytes = |value: &Value| {
            let mut bytes = Vec::new();
            value.write_binary(&mut bytes);
            bytes
        };
        for (part, whole) in
            key_parts(ty).flat_map(|part| values.iter().map(move |it| (part, bytes(it))))
        {
            let (prefix, mut start) = (&whole[..rng.usize(..=whole.len())], Vec::new());
            part.encode_prefix(prefix, &mut start);
            for value in &values {
                let (selected, matches) =
                    (key(&part, value).starts_with(&start), bytes(value).starts_with(prefix));
                let is_extra = selected && matches!(ty, Type::Char(_)) && prefix.ends_with(b" ");
                assert!(selected == matches || is_extra, "{part:?} {prefix:?} {value:?}");
            }
        }
    }
}

#[test]
fn a_stored_range_parts_lesser_equal_and_greater_values() {
    for_samples(5, 80, |ty, values| {
        let forms: Vec<_> = values.iter().map(|value| stored(ty, value).unwrap()).collect();
        for constant in &values {
            let range = ty.stored_range(constant);
            let has_parts = ty.element().is_some() || ty == Type::Jsonb;
            assert_eq!(range.is_none(), ty == Type::Char(None) || has_parts);
            let Some((start, end)) = range else { continue };
            for (value, form) in values.iter().zip(&forms) {
                let place = match (*form < start, *form < end) {
                    (true, _) => Ordering::Less,
                    (false, true) => Ordering::Equal,
                    (false, false) => Ordering::Greater,
                };
                assert_eq!(place, ty.compare(value, constant), "{ty} {value:?} {constant:?}");
            }
        }
    });
}

#[test]
fn equal_values_hash_alike() {
    let hasher = RandomState::new();
    for_samples(6, 400, |_, mut values| {
        values.sort();
        for pair in values.windows(2).filter(|pair| pair[0] == pair[1]) {
            assert_eq!(hasher.hash_one(&pair[0]), hasher.hash_one(&pair[1]), "{pair:?}");
        }
    });
}

/// These bytes are on people's disks, so a change to them is a change of the storage format.
#[test]
fn the_bytes_stay_as_they_are() {
    let cases = [
        (Type::Bool, "true", "01", "01"),
        (Type::Int4, "-2", "7ffffffe", "7ffffffe"),
        (Type::Float4, "-0", "7fffffff", "80000000"),
        (numeric(4, 2), "1.5", "8096", "8096"),
        (numeric(12, 2), "NaN", "ffffffffffffffff", "ffffffffffffffff"),
        (Type::Numeric(None), "12.30", "048000020d1f000002", "048000020d1f00"),
        (Type::Numeric(None), "-0.5", "027fffffccff0001", "027fffffccff"),
        (Type::Char(Some(3)), "a", "61", "6100"),
        (Type::Bytea, "\\x0001ff", "0001ff", "01010102ff00"),
        (Type::Date, "2000-01-02", "80000001", "80000001"),
        (Type::Oid, "258", "00000102", "00000102"),
        (Type::Jsonb, "[]", "0700", "00"),
        (
            Type::Jsonb,
            r#"{"a": [0.0, "b"]}"#,
            "08016100070204030001036200",
            "080102610101070204030362010100",
        ),
        (
            Type::array_of(Type::Int2),
            "{258,NULL}",
            "8000000103810200",
            "03810204028001010101010200",
        ),
        (
            Type::Interval,
            "1 day",
            "8000000000000000000000141dd760008000000080000001",
            "8000000000000000000000141dd76000",
        ),
    ];
    for (ty, text, expected_stored, expected_key) in cases {
        let value = ty.parse(text, &Style::default()).unwrap();
        let part = KeyPart { ty, order: SortOrder::Ascending, nulls: None };
        assert_eq!(hex::encode(stored(ty, &value).unwrap()), expected_stored, "{ty} {text}");
        assert_eq!(hex::encode(key(&part, &value)), expected_key, "{ty} {text}");
    }
}
