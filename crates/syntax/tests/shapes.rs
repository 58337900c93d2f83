//! The plan cache may share a plan only between texts that differ in lifted literals alone.

use bennu_syntax::{LiteralKind, Shape, Statement, lift_literals, parse};

fn shape(sql: &str) -> Option<Shape> {
    let mut shape = Shape::default();
    shape.read(sql).then_some(shape)
}

/// The statement after lifting, and its parameters' values.
fn lifted(sql: &str) -> String {
    let shape = shape(sql).unwrap();
    let Statement::Data(mut statement) = parse(sql).unwrap().remove(0).statement else { panic!() };
    let positions = lift_literals(&mut statement, sql, &shape);
    let values: Vec<_> =
        positions.iter().map(|&position| shape.literals[position].text(sql)).collect();
    format!("{} [{}]", statement.ast, values.join("|"))
}

#[test]
fn spacing_case_comments_and_values_are_not_part_of_a_shape() {
    let first = shape("SELECT a FROM t WHERE b = 1 AND c = 'x'").unwrap();
    let second = shape("select  A /* note */ from T\nwhere b=-22 and c='it''s';").unwrap();
    assert_eq!(first.tokens, second.tokens);
}

#[test]
fn whatever_may_change_a_plan_is_part_of_a_shape() {
    let texts = [
        "SELECT a b",
        "SELECT ab",
        "SELECT \"A\" b",
        "SELECT \"a\" b",
        "SELECT /*+ NO_INDEX */ a b",
        "SELECT 1",
        "SELECT 2147483648",
        "SELECT 1.0",
        "SELECT '1'",
        "SELECT E'a'",
        "SELECT E'A'",
        "SELECT N'a'",
        "SELECT - 1",
        "SELECT 0x1",
        "SELECT 0x2",
        "SELECT a < = 1",
        "SELECT a <= 1",
    ];
    let shapes: std::collections::HashSet<_> =
        texts.iter().map(|sql| shape(sql).unwrap().tokens).collect();
    assert_eq!(shapes.len(), texts.len());
}

#[test]
fn only_a_lone_query_or_write_has_a_shape() {
    for sql in
        ["", ";", "BEGIN", "SELECT $1", "SELECT 1; SELECT 2", "SELECT 'a", "EXPLAIN SELECT 1"]
    {
        assert!(shape(sql).is_none(), "{sql}");
    }
}

#[test]
fn a_number_is_typed_with_its_sign() {
    use LiteralKind::*;
    let shape =
        shape("SELECT -2147483648, 2147483648, -9223372036854775808, 9223372036854775808, 1e0")
            .unwrap();
    let kinds: Vec<_> = shape.literals.iter().map(|literal| literal.kind).collect();
    assert_eq!(kinds, [Int4, Int8, Int8, Numeric, Numeric]);
}

#[test]
fn compared_and_stored_literals_are_lifted() {
    for (sql, expected) in [
        (
            "SELECT 'é' FROM t WHERE a = -1 AND\n 'it''s' < b AND c BETWEEN 2 AND 3.5 LIMIT 4",
            "SELECT 'é' FROM t WHERE a = $1 AND $2 < b AND c BETWEEN $3 AND $4 LIMIT 4 [-1|it's|2|3.5]",
        ),
        (
            "DELETE FROM t WHERE (a, b) IN ((1, 'x')) OR c > date '2020-01-01' OR d LIKE 'p%'",
            "DELETE FROM t WHERE (a, b) IN (($1, $2)) OR c > $3::date OR d LIKE $4 [1|x|2020-01-01|p%]",
        ),
        (
            "UPDATE t SET a = a + -5, b = 'x' WHERE id = 7",
            "UPDATE t SET a = a + $1, b = $2 WHERE id = $3 [-5|x|7]",
        ),
        (
            "INSERT INTO t VALUES (1, f(2)) ON CONFLICT (a) WHERE a > 3 DO UPDATE SET b = 4",
            "INSERT INTO t VALUES ($1, f(2)) ON CONFLICT(a) WHERE a > 3 DO UPDATE SET b = $2 [1|4]",
        ),
    ] {
        assert_eq!(lifted(sql), expected);
    }
}

#[test]
fn literals_that_shape_a_statement_stay() {
    for sql in [
        "SELECT a = 1, (SELECT 1 FROM u WHERE b = 2) FROM t GROUP BY a = 1, 2 HAVING a = 1 ORDER BY 1",
        "SELECT * FROM (VALUES (1, 'a')) AS v WHERE 1 = 2 AND a = 'abc'::varchar(2) AND b = -1::int2",
    ] {
        assert_eq!(lifted(sql), format!("{sql} []"));
    }
    assert!(lifted("SELECT FROM t WHERE a BETWEEN SYMMETRIC 1 AND 2").ends_with("[]"));
    assert!(lifted("UPDATE t SET a = a -1").ends_with("[]"));
}
