//! Filter strings. One that is accepted prints as a string that means the same, and a scan that
//! seeks within its spans keeps the cells that the model keeps.

#![no_main]

#[allow(dead_code)]
#[path = "../../../crates/filters/tests/filters/support.rs"]
mod support;

use std::sync::LazyLock;

use bennu_filters::{Filter, Options, model};

use crate::support::{Row, cell, parse, run_within};

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let keys: [&[u8]; 5] = [b"", b"a", b"a\0", b"ab", b"\xff\xff"];
    let cells = [
        cell("", "", 1000, ""),
        cell("a", "a", 2000, "a"),
        cell("a", "a", 1000, "1"),
        cell("a", "b", 1000, 7i64.to_be_bytes()),
        cell("b", "ab", 3000, b"\xff"),
    ];
    keys.iter().enumerate().map(|(at, key)| (key.to_vec(), cells[at..].to_vec())).collect()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let filter = match Filter::parse(text) {
        Ok(filter) => filter,
        Err(error) => return assert!(error.position <= text.len() + 1, "{error:?}"),
    };
    let printed = filter.to_string();
    assert_eq!(format!("{:?}", parse(&printed)), format!("{filter:?}"));
    if printed.contains("RandomRowFilter") {
        return;
    }
    for is_reverse in [false, true] {
        let options = Options { is_reverse, seeks: true, versions: 2 };
        let found = run_within(&ROWS, &filter.key_spans(is_reverse), Some(&filter), options);
        assert_eq!(found.cells, model::scan(&ROWS, Some(&filter), options), "{options:?}");
    }
});
