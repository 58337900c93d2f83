//! Queries are read with PostgreSQL's tokens and precedence, and with no other dialect's clauses.

use std::ops::ControlFlow;

use bennu_syntax::{
    MAX_CHAIN, MAX_NESTING, MAX_RELATIONS, Statement, conflict_element, data_type, parse,
    parse_expression,
};
use sqlparser::ast::{self, Expr, visit_expressions_mut};

/// The expression with a bracket around every operation.
fn grouped(sql: &str) -> String {
    let mut expr = parse_expression(sql).unwrap();
    let _ = visit_expressions_mut(&mut expr, |expr| {
        if !matches!(expr, Expr::Identifier(_) | Expr::Value(_) | Expr::Nested(_)) {
            *expr = Expr::Nested(Box::new(expr.clone()));
        }
        ControlFlow::<()>::Continue(())
    });
    expr.to_string()
}

fn tree(sql: &str) -> ast::Statement {
    match parse(sql).unwrap_or_else(|error| panic!("{sql}: {error}")).remove(0).statement {
        Statement::Data(data) => *data.ast,
        other => panic!("{other:?}"),
    }
}

fn state(sql: &str) -> String {
    parse(sql).map_or_else(|error| error.state.to_string(), |_| "parsed".into())
}

#[test]
fn operators_bind_as_in_postgresql() {
    for (sql, expected) in [
        ("-2 ^ 2", "((-2) ^ 2)"),
        ("-a::int", "(-(a::int4))"),
        ("2 ^ 3 ^ 2", "((2 ^ 3) ^ 2)"),
        ("~1 + 2", "(~ (1 + 2))"),
        ("@ a - b", "(@ (a - b))"),
        ("a = b ~ c", "(a = (b ~ c))"),
        ("a || b ~~ c || d", "(((a || b) ~~ c) || d)"),
        ("a + b || c * d", "((a + b) || (c * d))"),
        ("a | b & c # d", "(((a | b) & c) # d)"),
        ("a<-1", "(a < (-1))"),
        ("a*-+1", "(a * (-(+1)))"),
        ("NOT a = b IS NULL", "(NOT ((a = b) IS NULL))"),
        ("a = b ISNULL", "((a = b) IS NULL)"),
        ("a IS DISTINCT FROM b AND c", "((a IS DISTINCT FROM b) AND c)"),
        ("a = b IN (c)", "(a = (b IN (c)))"),
        ("a BETWEEN b AND c AND d OR e", "(((a BETWEEN b AND c) AND d) OR e)"),
        (
            "a NOT BETWEEN SYMMETRIC 1 AND 2",
            "(((a NOT BETWEEN 1 AND 2) AND (a NOT BETWEEN 2 AND 1)))",
        ),
        ("NOT EXISTS (SELECT) IS NULL", "(NOT ((EXISTS (SELECT)) IS NULL))"),
        ("-a AT TIME ZONE b ^ c", "(((-a) AT TIME ZONE b) ^ c)"),
    ] {
        assert_eq!(grouped(sql), expected, "{sql}");
    }
}

#[test]
fn every_spelling_of_a_literal_has_its_value() {
    for (sql, expected) in [
        ("'it''s'", "it's"),
        ("''''", "'"),
        ("'a' -- on\n 'b'", "ab"),
        ("''\n'b'", "b"),
        (r"'a\'", r"a\"),
        (r"E'\'\n\x41\101\u00e9\uD83D\uDE00\q'", "'\nAAé😀q"),
        (r"U&'\0041\+01F600\\'", r"A😀\"),
        ("$x$a$$'$x$", "a$$'"),
        ("/* a /* b */ */ 0x1_F", "31"),
        ("1_000.5e-3", "1000.5e-3"),
    ] {
        let Expr::Value(literal) = parse_expression(sql).unwrap() else { panic!("{sql}") };
        let (ast::Value::SingleQuotedString(text) | ast::Value::Number(text, _)) = literal.value
        else {
            panic!("{sql}")
        };
        assert_eq!(text, expected, "{sql}");
    }
}

#[test]
fn forms_that_sqlparser_lacks_are_respelled() {
    for (sql, expected) in [
        ("TABLE a UNION ALL TABLE s.b", "SELECT * FROM a UNION ALL SELECT * FROM s.b"),
        (
            "INSERT INTO s.a (VALUES (1), (2)) RETURNING b",
            "INSERT INTO s.a VALUES (1), (2) RETURNING b",
        ),
        ("SELECT extract('epoch' FROM a) FOR READ ONLY", "SELECT EXTRACT(epoch FROM a)"),
        ("SELECT 1 OFFSET 2 FETCH NEXT (3 + 4) ROWS ONLY", "SELECT 1 LIMIT (3 + 4) OFFSET 2"),
        (
            "SELECT 1 = ALL ((SELECT 1) EXCEPT (SELECT 2))",
            "SELECT 1 = ALL((SELECT 1) EXCEPT (SELECT 2))",
        ),
        ("INSERT INTO a TABLE b", "INSERT INTO a SELECT * FROM b"),
        (
            "SELECT FROM a, b FOR NO KEY UPDATE OF a, b NOWAIT",
            "SELECT FROM a, b FOR UPDATE OF [WEAK].a NOWAIT FOR UPDATE OF [WEAK].b NOWAIT",
        ),
        (
            "SELECT FROM a JOIN b CROSS JOIN c JOIN d ON x ON y",
            "SELECT FROM a JOIN (b CROSS JOIN c JOIN d ON x) ON y",
        ),
        ("SELECT a NOT LIKE ALL (b || c)", "SELECT a !~~ ALL(b || c)"),
        (
            "UPDATE t SET a[1][b] = 2, c = d[3]",
            "UPDATE t SET a.[SUBSCRIPTS](a[1][b]) = 2, c = d[3]",
        ),
        (
            "SELECT FROM f(VARIADIC a) AS (b int)",
            "SELECT FROM f([VARIADIC](a)) AS [UNNAMED] (b int4)",
        ),
        ("SELECT rows FROM (SELECT 1) t", "SELECT rows FROM (SELECT 1) t"),
        (
            "SELECT ROW(1), (VALUES (1)), ((SELECT 1) UNION SELECT 2)",
            "SELECT (1), (VALUES (1)), ((SELECT 1) UNION SELECT 2)",
        ),
        ("SELECT 1 = ANY (VALUES (1))", "SELECT 1 = ANY(VALUES (1))"),
        ("SELECT /*+ NO_INDEX */ a /*+ b */ FROM t", "SELECT /*+ NO_INDEX */ a FROM t"),
    ] {
        assert_eq!(tree(sql).to_string(), expected);
    }
    let ast::Statement::Insert(insert) =
        tree("INSERT INTO t VALUES (1) ON CONFLICT (A, lower(b), (c + 1)) DO NOTHING")
    else {
        panic!()
    };
    let Some(ast::OnInsert::OnConflict(ast::OnConflict {
        conflict_target: Some(ast::ConflictTarget::Columns { columns, .. }),
        ..
    })) = insert.on
    else {
        panic!()
    };
    let elements: Vec<_> =
        columns.iter().map(|item| conflict_element(item).unwrap().to_string()).collect();
    assert_eq!(elements, ["\"a\"", "lower(b)", "(c + 1)"]);
}

#[test]
fn the_keywords_of_other_dialects_are_names() {
    for sql in [
        "SELECT top, qualify, xor, div, sample, format, date, time, interval, value, position FROM view minus",
        "SELECT t.select, t.end, 1 AS from, 2 AS case, 3 end, count(*) filter_ FROM global t",
        "INSERT INTO local (settings, year) VALUES (1, DEFAULT)",
        "UPDATE output SET rows = rows + 1 WHERE first = last",
        "SELECT left('a', 1), pg_catalog.substr('a', 1), current_schema, timestamp(3) with time zone '2020-01-01'",
    ] {
        assert_eq!(state(sql), "parsed", "{sql}");
    }
}

#[test]
fn what_postgresql_refuses_is_a_syntax_error() {
    for sql in [
        "SELECT TOP 1 a FROM t",
        "SELECT a FROM t QUALIFY a > 1",
        "SELECT a XOR b",
        "SELECT (*) FROM t",
        "SELECT 1 FETCH 1",
        "SELECT 1 FETCH FIRST 1 ROWS",
        "SELECT 1 FETCH",
        "SELECT a = b = c",
        "SELECT a NOT NULL",
        "SELECT `a` b c",
        "SELECT [1]",
        "SELECT current_user[1]",
        "SELECT f(VARIADIC a, b)",
        "SELECT interval '1' day to month",
        "DELETE FROM user",
        "SELECT 1a",
        "SELECT 'a' 'b'",
        "SELECT \"\"",
        "SELECT a, FROM t",
        "SELECT FROM a JOIN b",
        "SELECT FROM a LEFT SEMI JOIN b ON true",
        "SELECT FROM t WITH (nolock)",
        "SELECT FROM 't'",
        "SELECT FROM t AS order",
        "SELECT FROM t LIMIT 1, 2",
        "SELECT a FROM t GROUP BY ALL",
        "SELECT f(a LIMIT 1)",
        "SELECT a IN ()",
        "SELECT 1 UNION BY NAME SELECT 2",
        "INSERT t VALUES (1)",
        "INSERT INTO t x VALUES (1)",
        "INSERT OR REPLACE INTO t VALUES (1)",
        "INSERT INTO TABLE t VALUES (1)",
        "VALUES ROW(1)",
        "UPDATE t SET a = 1 LIMIT 1",
        "UPDATE t JOIN u ON true SET a = 1",
        "DELETE t FROM t",
        "DELETE FROM t, u",
        "SELECT 1 SELECT 2",
        "UPSERT INTO t VALUES (1) ON DUPLICATE KEY",
        "SELECT a, f(x integer) FROM t",
        "SELECT FROM t (x integer, y)",
    ] {
        assert_eq!(state(sql), "42601", "{sql}");
    }
}

#[test]
fn what_bennu_lacks_is_refused_by_name() {
    for (sql, feature) in [
        ("SELECT * FROM t TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("SELECT a INTO TEMP u FROM t", "SELECT INTO TEMP"),
        ("DELETE FROM t WHERE CURRENT OF c", "WHERE CURRENT OF"),
        ("SELECT B'01'", "a bit string"),
        ("MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE", "MERGE"),
    ] {
        assert_eq!(parse(sql).unwrap_err().message, format!("{feature} is not supported"));
    }
}

#[test]
fn a_syntax_error_points_at_the_first_token_that_cannot_follow() {
    for (sql, message, position) in [
        ("SELECT 'é' FROM\nWHERE", "syntax error at or near \"WHERE\"", 17),
        ("SELECT 1 +", "syntax error at end of input", 11),
        ("SELECT * FROM (SELECT 1 + ) t", "syntax error at or near \")\"", 27),
        ("SELECT 1; selec 2", "syntax error at or near \"selec\"", 11),
        ("SELECT 'a", "unterminated quoted string at or near \"'a\"", 8),
        ("CREATE TABLE t (a int,)", "syntax error at or near \")\"", 23),
    ] {
        let error = parse(sql).unwrap_err().locate(sql);
        assert_eq!((error.message.as_str(), error.position), (message, Some(position)), "{sql}");
    }
}

#[test]
fn type_names_are_looked_up() {
    for (name, expected) in [
        ("INT", "integer"),
        ("pg_catalog.int8", "bigint"),
        ("double precision", "double precision"),
        ("float(24)", "real"),
        ("char", "character(1)"),
        ("national character varying(3)", "character varying(3)"),
        ("decimal(5)", "numeric(5,0)"),
        ("numeric(5, -2)", "numeric(5,-2)"),
        ("timestamp(9) with time zone", "timestamp(6) with time zone"),
        ("varchar(0)", "22023"),
        ("text(1)", "42601"),
        ("\"integer\"", "42704"),
        ("int[][]", "integer[]"),
        ("varchar(3) ARRAY", "character varying(3)[]"),
        ("_int8", "bigint[]"),
        ("void[]", "42704"),
        ("pg_catalog.\"char\"", "\"char\""),
        ("jsonb", "jsonb"),
        ("inet", "0A000"),
        ("interval day to second(3)", "interval day to second(3)"),
    ] {
        let Expr::Cast { data_type: ty, .. } = parse_expression(&format!("a::{name}")).unwrap()
        else {
            panic!()
        };
        assert_eq!(
            data_type(&ty).map_or_else(|error| error.state.to_string(), |ty| ty.to_string()),
            expected
        );
    }
}

#[test]
fn depth_is_bounded_and_length_is_not() {
    let check = || {
        let nested = |depth: usize| format!("SELECT {}1{}", "(".repeat(depth), ")".repeat(depth));
        let chained = |link: &str, count: usize| format!("SELECT a{}", link.repeat(count));
        assert_eq!(state(&nested(MAX_NESTING)), "parsed");
        assert_eq!(state(&nested(MAX_NESTING + 1)), "54001");
        assert_eq!(state(&chained(" + 1", MAX_CHAIN)), "parsed");
        assert_eq!(state(&chained(" = 1 OR a", MAX_CHAIN - 1)), "parsed");
        for link in [" + 1", " OR a", "::int", " ISNULL", "[1]", " BETWEEN 1 AND 2"] {
            assert_eq!(state(&chained(link, MAX_CHAIN + 1)), "54001", "{link}");
        }
        assert_eq!(state(&format!("SELECT {}1", "+-".repeat(MAX_CHAIN))), "54001");
        assert_eq!(state(&chained(", b UNION SELECT a", MAX_RELATIONS + 1)), "54001");
        assert_eq!(
            state(&format!("SELECT {}1", "CASE WHEN a THEN ".repeat(MAX_NESTING + 1))),
            "54001"
        );
        assert_eq!(state(&format!("SELECT a IN (0{})", ", -1".repeat(5 * MAX_CHAIN))), "parsed");
        assert_eq!(state(&format!("VALUES (0){}", ", (1 + 1)".repeat(2 * MAX_CHAIN))), "parsed");
        let doubling =
            format!("SELECT {}a{}", "(".repeat(50), " BETWEEN SYMMETRIC 1 AND 2)".repeat(50));
        assert_eq!(state(&doubling), "54001");
        for opening in ["s.f(", "a IN ((SELECT ", "position(", "(SELECT FROM ((SELECT ", "numeric("]
        {
            assert_ne!(state(&format!("SELECT {}", opening.repeat(60))), "parsed");
        }
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(check).unwrap().join().unwrap();
}
