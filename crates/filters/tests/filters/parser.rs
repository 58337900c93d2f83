//! What the language accepts, where its errors point, and that no text can crash it.

use bennu_filters::{Comparator, CompareOp, Filter, Options, model};
use fastrand::Rng;

use crate::support::{Row, cell, parse, run, seeds};

fn one_row() -> Vec<Row> {
    vec![("é1".into(), vec![cell("f", "x", 1000, "it's")])]
}

#[test]
fn precedence_quotes_and_spacing() {
    for (text, printed) in [
        (
            "(PageFilter(1)) OR (SKIP KeyOnlyFilter( FALSE )\n\tAND PageFilter (2))",
            "PageFilter(1) OR SKIP KeyOnlyFilter() AND PageFilter(2)",
        ),
        (
            "WHILE(PageFilter(1)OR PageFilter(2))AND(PageFilter(3)AND PageFilter(4))",
            "WHILE (PageFilter(1) OR PageFilter(2)) AND PageFilter(3) AND PageFilter(4)",
        ),
        ("RowFilter(<=,'binary:'') OR (a:b''')", "RowFilter(<=, 'binary:'') OR (a:b''')"),
        ("RandomRowFilter(.50)", "RandomRowFilter(0.5)"),
    ] {
        assert_eq!(parse(text).to_string(), printed);
    }
}

#[test]
fn what_has_no_text_form_does_not_parse_as_something_else() {
    for filter in [
        Filter::prefix([0xff]),
        Filter::column_range(..Vec::new()),
        Filter::value(CompareOp::Equal, Comparator::long(1)),
    ] {
        assert!(Filter::parse(&filter.to_string()).is_err(), "{filter}");
    }
}

#[test]
fn errors_point_at_the_place() {
    // A ‸ marks the place.
    for (marked, complaint) in [
        ("‸", "expected a filter"),
        ("SKIP ‸", "expected a filter"),
        ("‸OR PageFilter(1)", "expected a filter"),
        ("PrefixFilter('上海') ‸and PageFilter(1)", "expected AND, OR"),
        ("(PageFilter(1)‸", "expected AND, OR or \")\""),
        ("PageFilter(1)‸)", "or the end"),
        ("PageFilter(1)‸;", "unexpected character"),
        ("‸pagefilter(1)", "write PageFilter"),
        ("‸skip PageFilter(1)", "write SKIP"),
        ("FirstKeyOnlyFilter‸", "expected \"(\""),
        ("PrefixFilter(‸'it''s)", "not closed"),
        ("PrefixFilter('a',‸)", "expected an argument"),
        ("PrefixFilter('a' ‸'b')", "expected \",\""),
        ("PrefixFilter('a', ‸'b')", "too many arguments"),
        ("PrefixFilter(‸a)", "quoted string"),
        ("PageFilter(‸-1)", "whole number"),
        ("PageFilter(‸9223372036854775808)", "whole number"),
        ("KeyOnlyFilter(‸'true')", "true or false"),
        ("ValueFilter(‸<>, 'binary:a')", "one of <"),
        ("ValueFilter(‸<, 'substring:a')", "only = and !="),
        ("ValueFilter(=, ‸'a')", "a type and a value"),
        ("ValueFilter(=, ‸'Binary:a')", "unknown comparator"),
        ("ValueFilter(=, ‸'regexstring:(a')", "regular expression: unclosed group"),
        ("SingleColumnValueFilter('f', 'x', =, 'binary:a', true‸)", "too few arguments"),
        ("DependentColumnFilter('f', 'x', true, =‸)", "too few arguments"),
        ("MultipleColumnPrefixFilter('a', ‸'a')", "repeated"),
        ("MultiRowRangeFilter(‸)", "too few arguments"),
        ("MultiRowRangeFilter(‸'b', true, 'a', true)", "holds no key"),
        ("FuzzyRowFilter('é', ‸'0')", "each byte"),
        ("FuzzyRowFilter('a', ‸'2')", "each byte"),
        ("RandomRowFilter(‸1.5)", "from 0 to 1"),
        ("RandomRowFilter(‸NaN)", "from 0 to 1"),
    ] {
        let error = Filter::parse(&marked.replace('‸', "")).unwrap_err();
        assert_eq!(Some(error.position), marked.chars().position(|c| c == '‸'), "{marked}");
        assert!(error.message.contains(complaint) && !error.is_too_complex, "{marked}: {error}");
    }
}

#[test]
fn limits_are_errors_of_their_own_kind() {
    let regex = |pattern: &str| format!("RowFilter(=, 'regexstring:{pattern}')");
    for text in [
        "(".repeat(100_000),
        "SKIP WHILE ".repeat(100_000),
        regex("((a{100}){100}){100}"),
        regex(&"a".repeat(100_000)),
        vec![regex("a"); 300].join(" OR "),
    ] {
        assert!(Filter::parse(&text).unwrap_err().is_too_complex);
    }
    assert!(Filter::parse(&regex(&("(".repeat(5000) + &")".repeat(5000)))).is_err());
}

#[test]
fn the_deepest_and_the_longest_filters_run() {
    let leaf = "DependentColumnFilter('f', 'x')";
    let unequal: Vec<_> = (0..5000).map(|n| format!("RowFilter(!=, 'binary:{n}')")).collect();
    for text in [
        format!(
            "{}{leaf}{}",
            format!("PageFilter(0) OR {leaf} AND (").repeat(100),
            ")".repeat(100)
        ),
        format!("{}{leaf}", "SKIP WHILE ".repeat(50)),
        vec![leaf; 20_000].join(" OR "),
        unequal.join(" AND "),
    ] {
        let filter = parse(&parse(&text).to_string());
        assert!(!filter.key_spans(false).is_empty());
        assert_eq!(run(&one_row(), &filter, Options::default()).cells.len(), 1);
    }
}

#[test]
fn mangled_text_is_refused_or_runs() {
    let rows = one_row();
    let noise: Vec<char> = r"'(),:\[]{}^$?+-=<! 09é上QEpxc".chars().collect();
    for seed in seeds(3000) {
        let rng = &mut Rng::with_seed(seed);
        let mut text: Vec<char> = match rng.bool() {
            true => model::random_filter(rng, &rows).chars().collect(),
            false => {
                let pattern: String = (0..6).map(|_| rng.choice(&noise).unwrap()).collect();
                format!("RowFilter(=, 'regexstring:{pattern}')").chars().collect()
            }
        };
        for _ in 0..rng.usize(0..3) {
            let at = rng.usize(..text.len());
            let inserted = rng.choice(&noise).filter(|_| rng.bool()).copied();
            text.splice(at..at + rng.usize(0..=1), inserted);
        }
        match Filter::parse(&String::from_iter(&text)) {
            Ok(filter) => {
                let expected = model::scan(&rows, Some(&filter), Options::default());
                assert_eq!(run(&rows, &filter, Options::default()).cells, expected, "SEED={seed}");
            }
            Err(error) => assert!(error.position <= text.len(), "SEED={seed}"),
        }
    }
}
