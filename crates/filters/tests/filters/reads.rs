//! Bounds on what a scan reads, which the result alone does not show.

use bennu_filters::{Cell, CustomFilter, Filter, Options, Verdict};
use bennu_kv::Span;

use crate::support::{Row, cell, parse, run};

const WIDTH: usize = 20_000;

fn wide_row() -> Vec<Row> {
    let mut cells = vec![cell("a", "name", 1, "v")];
    cells.extend((0..WIDTH).map(|n| cell("m", &format!("c{n:05}"), 1, "v")));
    cells.push(cell("z", "state", 1, "on"));
    vec![("wide".into(), cells)]
}

fn tall_table() -> Vec<Row> {
    let key = |n| format!("{:02}_{:02}", n / 100, n % 100).into_bytes();
    (0..10_000).map(|n| (key(n), vec![cell("f", "x", 1, "v")])).collect()
}

#[test]
fn a_few_columns_of_a_wide_row_cost_a_few_cells() {
    let rows = wide_row();
    for (text, kept, most_read) in [
        ("ColumnRangeFilter('c10000', true, 'c10010', false)", 10, 24),
        ("ColumnRangeFilter('c10000', true, 'd', false) AND ColumnPaginationFilter(10, 0)", 10, 24),
        ("ColumnPrefixFilter('c1234')", 10, 24),
        ("MultipleColumnPrefixFilter('c0001', 'c1999')", 20, 40),
        ("ColumnPrefixFilter('c0001') OR QualifierFilter(=, 'binary:c15000')", 11, 24),
        ("ColumnPaginationFilter(10, 5)", 10, 15),
        ("ColumnCountGetFilter(3)", 3, 7),
        ("FirstKeyOnlyFilter() AND KeyOnlyFilter()", 1, 1),
        ("FamilyFilter(=, 'binary:z')", 1, 1),
        ("FamilyFilter(!=, 'binary:m')", 2, 5),
        ("ColumnValueFilter('m', 'c12345', =, 'binary:v')", 1, 1),
        ("SingleColumnValueFilter('z', 'state', =, 'binary:off')", 0, 1),
        ("SingleColumnValueFilter('z', 'state', =, 'binary:on') AND FirstKeyOnlyFilter()", 1, 2),
        ("DependentColumnFilter('m', 'absent')", 0, 1),
        ("SKIP FamilyFilter(=, 'binary:a')", 0, 3),
        ("SKIP PrefixFilter('w') AND FirstKeyOnlyFilter()", 1, 1),
        ("WHILE PrefixFilter('w') AND FirstKeyOnlyFilter()", 1, 1),
        ("PageFilter(1) AND ColumnPrefixFilter('state')", 1, 5),
        (
            "SingleColumnValueFilter('z', 'state', =, 'binary:on') AND RowFilter(=, 'substring:x')",
            0,
            0,
        ),
        ("SKIP ValueFilter(!=, 'binary:') AND RowFilter(=, 'substring:x') AND PageFilter(1)", 0, 0),
    ] {
        let outcome = run(&rows, &parse(text), Options::default());
        assert_eq!(outcome.cells.len(), kept, "{text}");
        assert!(outcome.cells_read <= most_read, "{text} read {}", outcome.cells_read);
    }
}

#[test]
fn filters_on_keys_seek_and_stop() {
    let rows = tall_table();
    for (text, kept, most_read) in [
        ("PrefixFilter('50_')", 100, 101),
        ("PrefixFilter('50_') AND PageFilter(3)", 3, 3),
        ("RowFilter(=, 'binary:10_10') OR RowFilter(=, 'binary:90_90')", 2, 2),
        ("RowFilter(>, 'binaryprefix:98')", 100, 100),
        ("InclusiveStopFilter('00_04')", 5, 5),
        (
            "MultiRowRangeFilter('10_00', true, '10_05', false, '90_00', false, '90_05', true)",
            10,
            12,
        ),
        ("FuzzyRowFilter('??_42', '11000')", 100, 400),
        ("PageFilter(0)", 0, 0),
    ] {
        let outcome = run(&rows, &parse(text), Options::default());
        assert_eq!((outcome.cells.len(), outcome.cells_read), (kept, kept), "{text}");
        assert!(outcome.rows_read <= most_read, "{text} read {}", outcome.rows_read);
    }
    let reverse = Options { is_reverse: true, ..Options::default() };
    for text in ["PrefixFilter('99')", "PageFilter(100)", "WHILE RowFilter(!=, 'binary:98_99')"] {
        assert_eq!(run(&rows, &parse(text), reverse).rows_read / 10, 10, "{text}");
    }
}

#[test]
fn without_seeks_everything_is_read() {
    let options = Options { seeks: false, ..Options::default() };
    assert_eq!(run(&wide_row(), &parse("FirstKeyOnlyFilter()"), options).cells_read, WIDTH + 2);
}

#[test]
fn long_searches_pause() {
    for (rows, text) in [
        (wide_row(), "ValueFilter(=, 'binary:absent')"),
        (wide_row(), "SKIP ValueFilter(=, 'binary:v')"),
        (tall_table(), "RowFilter(=, 'substring:absent')"),
    ] {
        assert!(run(&rows, &parse(text), Options::default()).pauses >= 2, "{text}");
    }
}

#[test]
fn key_spans_cover_the_rows_that_are_counted() {
    let spans = |text, is_reverse| parse(text).key_spans(is_reverse);
    let span =
        |start: &str, end: Option<&str>| Span { start: start.into(), end: end.map(Into::into) };
    assert_eq!(spans("PrefixFilter('b') AND PageFilter(2)", false), [span("b", Some("c"))]);
    assert_eq!(spans("PrefixFilter('b') OR PrefixFilter('c')", false), [span("b", Some("d"))]);
    assert_eq!(spans("PrefixFilter('b') AND PrefixFilter('c')", false), []);
    assert_eq!(spans("PageFilter(2) AND PrefixFilter('b')", false), [span("", Some("c"))]);
    assert_eq!(spans("WHILE PrefixFilter('b')", true), [span("b", None)]);
}

/// Keeps the rows that have both tags, and of them only the tags.
#[derive(Clone)]
struct HasTags([&'static str; 2]);

impl CustomFilter for HasTags {
    fn judge_cell(&mut self, _: &[u8], cell: &Cell) -> Verdict {
        let place = (&*cell.family, &*cell.qualifier);
        match self.0.iter().find(|tag| (&b"m"[..], tag.as_bytes()) >= place) {
            Some(tag) if tag.as_bytes() == cell.qualifier => Verdict::Include,
            Some(&tag) => Verdict::SeekColumn { family: "m".into(), qualifier: tag.into() },
            None => Verdict::NextRow,
        }
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn judge_row(&mut self, _: &[u8], cells: &[Cell]) -> bool {
        cells.len() == self.0.len()
    }
}

#[test]
fn a_custom_filter_seeks() {
    let rows = wide_row();
    for (tags, kept) in [(["c00100", "c19000"], 2), (["c00100", "d"], 0)] {
        let outcome = run(&rows, &Filter::custom(HasTags(tags)), Options::default());
        assert_eq!(outcome.cells.len(), kept);
        assert!(outcome.cells_read <= 12, "read {}", outcome.cells_read);
    }
}
