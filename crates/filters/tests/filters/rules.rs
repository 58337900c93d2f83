//! Worked examples of the rules, which pin the model as well as the scan.

use bennu_filters::{Options, model};

use crate::support::{Row, cell, parse, run};

fn table() -> Vec<Row> {
    let a1 =
        vec![cell("f", "x", 2500, "new"), cell("f", "x", 1000, "old"), cell("g", "y", 1000, "p")];
    vec![
        ("a1".into(), a1),
        ("a2".into(), vec![]),
        ("b1".into(), vec![cell("f", "y", 2000, "q")]),
        ("b2".into(), vec![cell("f", "x", 3000, "r"), cell("f", "z", 3000, "s")]),
    ]
}

/// `expected` lists the values that are returned.
#[track_caller]
fn check_with(options: Options, text: &str, expected: &str) {
    let cells = run(&table(), &parse(text), options).cells;
    assert_eq!(cells, model::scan(&table(), Some(&parse(text)), options));
    let values: Vec<_> = cells.iter().map(|(_, c)| c.value.escape_ascii().to_string()).collect();
    assert_eq!(values.join(" "), expected);
}

#[track_caller]
fn check(text: &str, expected: &str) {
    check_with(Options { versions: 9, ..Options::default() }, text, expected);
}

#[test]
fn counting_filters_count_what_came_before_them() {
    check("PageFilter(2)", "new old p q");
    check("PrefixFilter('b') AND PageFilter(1)", "q");
    check("PrefixFilter('b') AND WHILE PageFilter(1)", "q");
    check("PageFilter(1) AND PrefixFilter('b')", "");
    check("PrefixFilter('b') AND (PageFilter(1) OR ColumnPrefixFilter('z'))", "q s");
    check("FirstKeyOnlyFilter()", "new q r");
    check("ValueFilter(!=, 'binary:new') AND FirstKeyOnlyFilter()", "old q r");
    check("ColumnPaginationFilter(1, 1)", "p s");
    check("ColumnCountGetFilter(2)", "new p q r s");
    check("ColumnCountGetFilter(1)", "new");
    check("ColumnCountGetFilter(1) OR PrefixFilter('b2')", "new r s");
}

#[test]
fn skip_and_while_see_every_cell() {
    check("FamilyFilter(=, 'binary:f') AND SKIP ValueFilter(!=, 'binary:p')", "q r s");
    check("PrefixFilter('b') AND WHILE ValueFilter(!=, 'binary:p')", "");
    check("WHILE ValueFilter(!=, 'binary:p') OR PrefixFilter('b2')", "new old r s");
    check("WHILE RowFilter(!=, 'binary:a2')", "new old p q r s");
    check("WHILE RowFilter(!=, 'binary:b1')", "new old p");
}

#[test]
fn versions() {
    check("SingleColumnValueFilter('f', 'x', =, 'binary:old')", "q");
    check("SingleColumnValueFilter('f', 'x', =, 'binary:old', true, false)", "new old p");
    check("SingleColumnValueExcludeFilter('f', 'x', =, 'binary:new', true, true)", "p");
    check("DependentColumnFilter('g', 'y')", "old p");
    check("DependentColumnFilter('f', 'x', true, =, 'binary:old')", "p");
    check("TimestampsFilter(2)", "new q");
    check_with(Options::default(), "ValueFilter(=, 'binary:old')", "old");
    check_with(Options::default(), "PrefixFilter('a')", "new p");
}

#[test]
fn key_only_changes_the_cells_of_its_own_branch() {
    check(
        "PrefixFilter('b1') AND KeyOnlyFilter(true) OR PrefixFilter('b')",
        r"\x00\x00\x00\x01 r s",
    );
    check("KeyOnlyFilter(true) AND ValueFilter(=, 'binary:new')", r"\x00\x00\x00\x03");
}

#[test]
fn filters_on_keys() {
    check("FuzzyRowFilter('?1', '10')", "new old p q");
    check("FuzzyRowFilter('b2_more', '0000000')", "r s");
    check("MultiRowRangeFilter('', true, 'a1', false, 'b1', false, '', false)", "r s");
    check("RandomRowFilter(0)", "");
    check("RandomRowFilter(1.0)", "new old p q r s");
    let reverse = Options { is_reverse: true, ..Options::default() };
    check_with(reverse, "InclusiveStopFilter('b1')", "r s q");
    check_with(reverse, "PageFilter(1)", "r s");
}

#[test]
fn a_random_share_is_of_whole_rows() {
    let cells = vec![cell("f", "x", 1, ""), cell("f", "y", 1, "")];
    let rows: Vec<Row> = (0..2000u16).map(|n| (n.to_be_bytes().into(), cells.clone())).collect();
    fastrand::seed(1);
    let kept = run(&rows, &parse("RandomRowFilter(0.25)"), Options::default()).cells;
    assert!((800..1200).contains(&kept.len()));
    assert!(kept.chunks(2).all(|pair| pair[0].0 == pair[1].0));
}
