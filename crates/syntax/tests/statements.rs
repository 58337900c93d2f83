//! The statements that are parsed by hand, where the tree shows more than running them would.

use bennu_syntax::*;

fn one(sql: &str) -> Statement {
    let mut statements = parse(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
    assert_eq!(statements.len(), 1);
    statements.remove(0).statement
}

#[test]
fn each_statement_knows_its_text() {
    let sql = "; SELECT ';' ;; -- ;\n COPY t FROM STDIN; BEGIN";
    let texts: Vec<_> = parse(sql).unwrap().into_iter().map(|parsed| &sql[parsed.text]).collect();
    assert_eq!(texts, ["SELECT ';'", "COPY t FROM STDIN", "BEGIN"]);
}

#[test]
fn a_table_keeps_its_options_in_either_form() {
    for options in [
        "SALT_BUCKETS = 4, BLOOMFILTER='ROW' SPLIT ON (1, (2, 'b'))",
        "WITH (fillfactor=100, salt_buckets=4) SPLIT ON (1, (2, 'b'))",
    ] {
        let sql = format!(
            "CREATE TABLE t (a int DEFAULT 1 + 2 NOT NULL, b text CONSTRAINT k PRIMARY KEY (a DESC, b)) {options}"
        );
        let Statement::Ddl(Ddl::CreateTable(table)) = one(&sql) else { panic!() };
        assert!(
            matches!(&table.columns[0].default, Some(ColumnDefault::Expression(default)) if default.text == "1 + 2")
        );
        assert!(
            matches!(&table.constraints[0].kind, ConstraintKind::PrimaryKey(key) if key.len() == 2)
        );
        assert_eq!(table.distribution.salt_buckets, Some(4));
        assert_eq!(
            table.distribution.split_points.iter().map(Vec::len).collect::<Vec<_>>(),
            [1, 2]
        );
    }
}

#[test]
fn an_index_takes_both_dialects_clauses() {
    let sql = "CREATE LOCAL INDEX i ON t USING btree ((a), lower(b) DESC NULLS LAST) INCLUDE (c) WHERE d > 0 ASYNC";
    let Statement::Ddl(Ddl::CreateIndex(index)) = one(sql) else { panic!() };
    assert_eq!(index.elements[0].key, IndexKey::Column("a".into()));
    assert!(matches!(&index.elements[1].key, IndexKey::Expression(key) if key.text == "lower(b)"));
    assert_eq!(
        (index.local, index.build, index.predicate.unwrap().text.as_str()),
        (true, Build::Async, "d > 0")
    );
}

#[test]
fn old_copy_options_become_new_ones() {
    let options = |sql| {
        let Statement::Copy(copy) = one(sql) else { panic!() };
        copy.options.into_iter().map(|option| (option.name, option.value)).collect::<Vec<_>>()
    };
    assert_eq!(
        options("COPY t TO STDOUT WITH CSV HEADER NULL AS 'x' FORCE QUOTE a, b"),
        options("COPY (SELECT 1) TO STDOUT (FORMAT csv, HEADER, NULL 'x', FORCE_QUOTE (a, b))"),
    );
}

#[test]
fn synonyms_parse_alike() {
    for (sql, synonym) in [
        ("END WORK AND NO CHAIN", "COMMIT"),
        ("ROLLBACK TRANSACTION TO SAVEPOINT savepoint", "ROLLBACK TO savepoint"),
        (
            "BEGIN READ ONLY, ISOLATION LEVEL REPEATABLE READ",
            "BEGIN WORK ISOLATION LEVEL REPEATABLE READ READ ONLY",
        ),
        ("SET SESSION TIME ZONE 'UTC'", "SET TimeZone TO 'UTC'"),
        ("SET LOCAL SCHEMA 'a'", "SET LOCAL search_path = A"),
        ("SHOW TRANSACTION ISOLATION LEVEL", "SHOW transaction_isolation"),
        ("FETCH -2 IN next", "FETCH BACKWARD 2 FROM next"),
        ("FETCH next", "FETCH NEXT next"),
        ("DEALLOCATE PREPARE ALL", "DEALLOCATE ALL"),
        ("VACUUM FREEZE ANALYZE", "VACUUM (ANALYZE, FULL off)"),
    ] {
        assert_eq!(one(sql), one(synonym), "{sql}");
    }
}

#[test]
fn faults_have_postgresqls_states() {
    for (sql, state) in [
        ("CREATE TABLE t (a int NULL NOT NULL)", "42601"),
        ("CREATE TABLE t (a serial DEFAULT 1)", "42601"),
        ("CREATE TABLE t (select int)", "42601"),
        ("CREATE TABLE t (a int) SALT_BUCKETS = 257", "22023"),
        ("CREATE TABLE t (a int) WITH (fillfactr = 50)", "22023"),
        ("CREATE TABLE t (a int) PARTITION BY RANGE (a)", "0A000"),
        ("CREATE TABLE t (a int UNIQUE DEFERRABLE)", "0A000"),
        ("CREATE TEMP TABLE t (a int)", "0A000"),
        ("CREATE INDEX ON t USING gin (a)", "0A000"),
        ("CREATE SEQUENCE s START 1 START 2", "42601"),
        ("CREATE SEQUENCE s START 9223372036854775808", "22003"),
        ("CREATE DATABASE d ENCODING 'LATIN1'", "0A000"),
        ("EXPLAIN (TIMING) SELECT 1", "22023"),
        ("EXPLAIN (FORMAT YAML) SELECT 1", "0A000"),
        ("COPY t FROM PROGRAM", "42601"),
        ("DECLARE c SCROLL NO SCROLL CURSOR FOR SELECT 1", "42P11"),
    ] {
        assert_eq!(parse(sql).unwrap_err().state.to_string(), state, "{sql}");
    }
}

#[test]
fn no_piece_of_a_statement_panics() {
    let sql = "CREATE TABLE é.\"t\" (a int CHECK (a BETWEEN SYMMETRIC -1 AND 0x2), b text DEFAULT E'\\é\\u00e9' || $q$é$q$); \
        WITH w AS (TABLE t) INSERT /*+ é */ INTO t SELECT U&'\\00e9', 1.5e+3 FROM w FOR KEY SHARE OF a, b \
        ON CONFLICT (lower(b), a) DO UPDATE SET (a, b) = ROW(1, 'é') RETURNING a ISNULL -- é";
    assert_eq!(parse(sql).unwrap().len(), 2);
    for (cut, _) in sql.char_indices() {
        for piece in [&sql[..cut], &sql[cut..]] {
            Shape::default().read(piece);
            assert!(parse(piece).err().is_none_or(|error| error.state.to_string() != "XX000"));
        }
    }
}
