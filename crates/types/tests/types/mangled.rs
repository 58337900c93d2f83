//! Mangled input is either refused, or read as a value that can be written and stored.

use bennu_types::{Numeric, SqlState, Style, Type, Value, utf8};
use fastrand::Rng;

use crate::forms::{for_samples, key, stored};
use crate::random::key_parts;

fn mangle(
    rng: &mut Rng,
    mut bytes: Vec<u8>,
    mut noise: impl FnMut(&mut Rng) -> Vec<u8>,
) -> Vec<u8> {
    for _ in 0..rng.u8(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..2));
        bytes.splice(start..end, noise(rng));
    }
    bytes
}

#[test]
fn mangled_text() {
    let (mut rng, style) = (Rng::with_seed(1), Style::default());
    let pieces: Vec<_> =
        "|.|-|+|:|/| |_|e|T|P|J|é|\\|0x|0|99|2147483647|feb|pm|bc|ago|days|UTC+|{|[|\"|,|\\u"
            .split('|')
            .collect();
    for_samples(1, 300, |ty, values| {
        for value in values {
            let noise = |rng: &mut Rng| pieces[rng.usize(..pieces.len())].into();
            let text = mangle(&mut rng, value.to_text(&style).into(), noise);
            match utf8(&text).and_then(|text| ty.parse(text, &style)) {
                Ok(read) => assert_eq!(ty.decode_stored(&stored(ty, &read).unwrap()), Ok(read)),
                Err(error) if error.state.as_str().starts_with("22") => {}
                // An array may have gained a dimension, or bounds that are too large.
                Err(error) => {
                    assert!(ty.is_array() && error.state != SqlState::INTERNAL_ERROR, "{error}")
                }
            }
        }
    });
}

#[test]
fn mangled_bytes() {
    let mut rng = Rng::with_seed(2);
    let noise = |rng: &mut Rng| {
        Vec::from_iter(rng.choice([None, Some(0), Some(1), Some(0x80), Some(0xFF)]).flatten())
    };
    for_samples(2, 60, |ty, values| {
        for value in values {
            let mut binary = Vec::new();
            value.write_binary(&mut binary);
            if let Ok(read) = ty.parse_binary(&mangle(&mut rng, binary, noise)) {
                assert_eq!(ty.decode_stored(&stored(ty, &read).unwrap()), Ok(read));
            }
            let cell = ty.decode_stored(&mangle(&mut rng, stored(ty, &value).unwrap(), noise));
            let keys = key_parts(ty)
                .map(|part| part.decode(&mut &mangle(&mut rng, key(&part, &value), noise)[..]));
            for error in keys.chain([cell]).filter_map(Result::err) {
                assert_eq!(error.state, SqlState::DATA_CORRUPTED);
            }
        }
    });
}

#[test]
fn bad_encodings_are_shown() {
    let cases: [(&[u8], _); 4] = [
        (b"a\0\xff", "0x00"),
        (b"\xff1", "0xff"),
        (b"\xe2(\xa1b", "0xe2 0x28 0xa1"),
        (b"a\xc3", "0xc3"),
    ];
    for (bytes, shown) in cases {
        let expected = format!("invalid byte sequence for encoding \"UTF8\": {shown}");
        assert_eq!(utf8(bytes).unwrap_err().message, expected);
    }
}

#[test]
fn a_binary_value_must_have_its_length() {
    let state = |bytes: &[u8]| Type::Int2.parse_binary(bytes).map_err(|error| error.state);
    assert_eq!(state(&[1]), Err(SqlState::PROTOCOL_VIOLATION));
    assert_eq!(state(&[1, 2]), Ok(Value::Int2(258)));
    assert_eq!(state(&[1, 2, 3]), Err(SqlState::INVALID_BINARY_REPRESENTATION));
}

#[test]
fn a_logarithm_that_would_take_minutes_is_refused() {
    let base: Numeric = format!("1.{}1", "0".repeat(16_000)).parse().unwrap();
    let error = Numeric::from(3i64).log(&base).unwrap_err();
    assert_eq!(error.state, SqlState::PROGRAM_LIMIT_EXCEEDED);
}

#[test]
fn privileges_in_binary_are_checked_as_their_text_is() {
    assert_eq!(Type::AclItem.parse_binary(b"a=r/b"), Ok(Value::text("a=r/b")));
    let error = Type::AclItem.parse_binary(b"-1").unwrap_err();
    assert_eq!(error.state, SqlState::INVALID_TEXT_REPRESENTATION);
}
