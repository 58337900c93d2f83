//! Values of every type. The input is a byte that picks the session's style, a type, a bar, and bytes
//! that are read as each form in turn. Whatever a client may put in comes back from every form.

#![no_main]

#[allow(dead_code)]
#[path = "../../../crates/types/tests/types/random.rs"]
mod random;

use std::sync::LazyLock;

use bennu_types::{
    ByteaOutput, DateOrder, DateOutput, Fit, IntervalOutput, SqlState, Style, TimeZone, Type,
    Value, utf8,
};

static TYPES: LazyLock<Vec<(String, Type)>> = LazyLock::new(|| {
    let name = |ty: Type| match ty.element() {
        Some(element) if ty.is_array() => format!("{}[]", element.internal_name()),
        _ => ty.internal_name().to_string(),
    };
    random::column_types().into_iter().map(|ty| (name(ty), ty)).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&bits, rest)) = input.split_first() else { return };
    let Some(bar) = rest.iter().position(|&byte| byte == b'|') else { return };
    let (ty, style, bytes) = (type_of(&rest[..bar]), style(bits), &rest[bar + 1..]);
    for read in [utf8(bytes).and_then(|text| ty.parse(text, &style)), ty.parse_binary(bytes)] {
        match read.and_then(|value| ty.fit(value, Fit::Explicit)) {
            Ok(value) => check_forms(ty, &value, &style),
            Err(error) => assert!(!error.state.as_str().starts_with("XX"), "{ty}: {error}"),
        }
    }
    let keys = random::key_parts(ty).map(|part| part.decode(&mut &*bytes));
    for read in keys.chain([ty.decode_stored(bytes)]) {
        match read {
            Ok(value) if value.is_null() => {}
            Ok(value) => {
                value.to_text(&style);
                value.write_binary(&mut Vec::new());
            }
            Err(error) => assert_eq!(error.state, SqlState::DATA_CORRUPTED, "{ty}: {error}"),
        }
    }
});

/// Seeds name their types. Any other label stands for some type too.
fn type_of(label: &[u8]) -> Type {
    let named = TYPES.iter().find(|(name, _)| name.as_bytes() == label);
    let sum: usize = label.iter().copied().map(usize::from).sum();
    named.unwrap_or(&TYPES[sum % TYPES.len()]).1
}

fn style(bits: u8) -> Style {
    use {DateOrder::*, DateOutput::*, IntervalOutput as Interval};
    let pick = |shift: u8| usize::from(bits >> shift & 3);
    let zones = ["UTC", "Europe/Dublin", "Australia/Lord_Howe", "Pacific/Apia"];
    let intervals = [Interval::Postgres, Interval::Verbose, Interval::SqlStandard, Interval::Iso];
    Style {
        date_order: [Mdy, Dmy, Ymd, Mdy][pick(0)],
        bytea_output: if pick(0) == 3 { ByteaOutput::Escape } else { ByteaOutput::Hex },
        date_output: [Iso, Sql, Postgres, German][pick(2)],
        interval_output: intervals[pick(4)],
        zone: TimeZone::named(zones[pick(6)]).unwrap(),
        ..Style::default()
    }
}

fn check_forms(ty: Type, value: &Value, style: &Style) {
    value.to_text(style);
    let (mut binary, mut stored) = (Vec::new(), Vec::new());
    value.write_binary(&mut binary);
    ty.encode_stored(value, &mut stored);
    // The other styles name zones by abbreviations, and do not say which field is the day.
    let style = Style { date_output: DateOutput::Iso, ..style.clone() };
    let text = value.to_text(&style);
    let forms = [
        ("text", ty.parse(&text, &style)),
        ("binary", ty.parse_binary(&binary)),
        ("stored", ty.decode_stored(&stored)),
    ];
    for (form, read) in forms {
        let is_same = read.as_ref().is_ok_and(|read| read.is_identical(value));
        assert!(is_same, "{ty} {text} from its {form} form is {read:?}");
    }
    for part in random::key_parts(ty) {
        let mut key = Vec::new();
        part.encode(value, &mut key);
        let mut rest = &key[..];
        let read = part.decode(&mut rest).unwrap();
        assert!(rest.is_empty() && ty.compare(&read, value).is_eq(), "{part:?} {text} {read:?}");
    }
}
