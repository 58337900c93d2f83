//! The promises that the binder makes to the planner, which no query's rows would show.

use std::collections::HashSet;

use bennu_binder::{Body, Bound, Names, Parameters, Source, bind};
use bennu_syntax::{Statement, parse};
use bennu_table::{Catalog, FIRST_DATABASE, FIRST_SCHEMA, Oid, Table};
use bennu_types::{NumericSize, Result, SqlState, Style, Type, Value};
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{Expr, ExprSchemable, LogicalPlan, Subquery};

fn names() -> Names {
    let catalog = Catalog::initial();
    let database = catalog.find_database(FIRST_DATABASE).unwrap().oid;
    let schema = catalog.find_schema(database, FIRST_SCHEMA).unwrap().oid;
    let mut table = Table::new(Oid(20_000), schema, "t");
    let money = Type::Numeric(Some(NumericSize { precision: 8, scale: 2 }));
    let columns = [
        ("small", Type::Int2),
        ("big", Type::Int8),
        ("money", money),
        ("real", Type::Float8),
        ("code", Type::Varchar(Some(3))),
        ("day", Type::Date),
    ];
    for (name, ty) in columns {
        table.add_column(name, ty, &Value::Null);
    }
    let (search_path, style) = ([FIRST_SCHEMA.to_owned()].into(), Style::default());
    Names {
        catalog: catalog.with(table),
        database,
        role: bennu_table::Role::FIRST,
        search_path,
        style,
        system_views: &[],
    }
}

fn bound(sql: &str) -> Result<Bound> {
    let Statement::Data(statement) = parse(sql)?.remove(0).statement else { panic!("{sql}") };
    bind(&names(), &statement, &[], Parameters::Open)
}

fn plan(sql: &str) -> LogicalPlan {
    match bound(sql).unwrap().body {
        Body::Query(plan) => plan,
        _ => panic!("{sql} is not a query"),
    }
}

fn columns(plan: &LogicalPlan) -> HashSet<String> {
    plan.schema().fields().iter().map(|field| field.name().clone()).collect()
}

/// A subquery may use the columns that it lists, which must exist around it.
fn check_subquery(subquery: &Subquery, around: &HashSet<String>, made: &mut HashSet<String>) {
    let name = |expr: &Expr| match expr {
        Expr::OuterReferenceColumn(field, _) => field.name().clone(),
        _ => panic!("{expr} is not an outer column"),
    };
    let listed: HashSet<_> = subquery.outer_ref_columns.iter().map(name).collect();
    assert!(listed.is_subset(around), "{listed:?} are not among {around:?}");
    check(&subquery.subquery, &listed, made);
}

/// Checks that every column is made once and used only where it exists, and that both sides of
/// each comparison have one Arrow type.
fn check(plan: &LogicalPlan, outer: &HashSet<String>, made: &mut HashSet<String>) {
    let mut given = HashSet::new();
    let mut schema = datafusion_common::DFSchema::empty();
    for input in plan.inputs() {
        match input {
            LogicalPlan::Subquery(lateral) => check_subquery(lateral, &(outer | &given), made),
            _ => check(input, outer, made),
        }
        given.extend(columns(input));
        schema.merge(input.schema());
    }
    for name in columns(plan).difference(&given) {
        assert!(made.insert(name.clone()), "{name} is made twice");
    }
    let around = outer | &given;
    let mut check_part = |part: &Expr| {
        match part {
            Expr::Column(column) => assert!(given.contains(&column.name), "no {column}"),
            Expr::OuterReferenceColumn(_, column) => {
                assert!(outer.contains(&column.name), "no {column}")
            }
            Expr::BinaryExpr(test) => {
                assert_eq!(test.left.get_type(&schema)?, test.right.get_type(&schema)?)
            }
            Expr::ScalarSubquery(subquery) => check_subquery(subquery, &around, made),
            Expr::Exists(test) => check_subquery(&test.subquery, &around, made),
            Expr::InSubquery(test) => check_subquery(&test.subquery, &around, made),
            Expr::SetComparison(test) => check_subquery(&test.subquery, &around, made),
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_expressions(|expr| expr.apply(&mut check_part)).unwrap();
}

#[test]
fn columns_are_made_once_and_used_only_where_they_exist() {
    let queries = [
        "SELECT big, big, * FROM t WHERE small < money AND real IN (1, big)",
        "SELECT (SELECT 1) BETWEEN small AND big, (SELECT 2) AS two FROM t ORDER BY two",
        "SELECT (SELECT (SELECT real) FROM t u, LATERAL (SELECT t.real + u.big) s) FROM t GROUP BY real",
        "SELECT (SELECT max(t.big) + count(*) FROM t u) FROM t HAVING (1, count(*)) IN (SELECT 1, 2)",
        "SELECT big + 1, rank() OVER (ORDER BY sum(real)), generate_series(1, big + 1) FROM t GROUP BY 1",
        "SELECT DISTINCT ON (random()) code FROM t",
        "SELECT DISTINCT real, real FROM t ORDER BY 2",
        "SELECT (SELECT small) FROM t FULL JOIN (SELECT big AS small FROM t) u USING (small)",
        "SELECT * FROM t a, t b JOIN generate_series(a.big, b.big) WITH ORDINALITY ON true",
        "SELECT real FROM t EXCEPT ALL SELECT small FROM t UNION SELECT 1 ORDER BY 1",
        "SELECT (WITH w AS (SELECT big) SELECT (SELECT * FROM w) FROM w) FROM t",
        "WITH RECURSIVE w (n) AS (SELECT 1 UNION SELECT n + 1 FROM w) SELECT * FROM w",
        "SELECT (small, code) < ALL (SELECT money, 'a' FROM t u WHERE u.day = t.day) FROM t",
    ];
    for sql in queries {
        println!("{sql}");
        check(&plan(sql), &HashSet::new(), &mut HashSet::new());
    }
}

#[test]
fn a_column_stays_bare_beside_a_constant_that_its_type_holds() {
    let is_bare = |condition: &str| {
        let LogicalPlan::Projection(top) = plan(&format!("SELECT 1 FROM t WHERE {condition}"))
        else {
            panic!("{condition} has no projection");
        };
        match top.input.expressions().remove(0) {
            Expr::BinaryExpr(test) => test.left.try_as_col().or(test.right.try_as_col()).is_some(),
            Expr::InList(test) => test.expr.try_as_col().is_some(),
            other => panic!("{other} is not a comparison"),
        }
    };
    for condition in [
        "small = 5",
        "2.0 < big",
        "big = $1",
        "money > 100",
        "money = '1.5'",
        "money IN (1, 2.5)",
        "small IN (1, 2)",
        "code = 'long text'",
        "day >= '2020-01-01'",
    ] {
        assert!(is_bare(condition), "{condition}");
    }
    for condition in ["small = 100000", "big > 2.5", "money = 1.005"] {
        assert!(!is_bare(condition), "{condition}");
    }
}

#[test]
fn only_columns_and_casts_report_a_modifier() {
    let sql = "SELECT money, money * 2, 1.50, 1::numeric(3,1), coalesce(code, code), max(code) OVER () FROM t";
    let columns = bound(sql).unwrap().columns.unwrap();
    let types: Vec<_> = columns.iter().map(|column| column.ty.to_string()).collect();
    assert_eq!(
        types,
        ["numeric(8,2)", "numeric", "numeric", "numeric(3,1)", "character varying(3)", "text"]
    );
}

#[test]
fn a_hint_reaches_only_the_scans_of_its_own_query() {
    let mut found = Vec::new();
    let plan = plan("SELECT /*+ NO_INDEX */ 1 FROM t a, (SELECT FROM t) b");
    let note = |node: &LogicalPlan| {
        if let LogicalPlan::TableScan(scan) = node
            && let Some(Source::Table { hints, .. }) = Source::of(scan)
        {
            found.push(hints.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply(note).unwrap();
    assert_eq!(found, [Some("NO_INDEX".into()), None]);
}

#[test]
fn text_that_doubles_at_each_level_is_refused() {
    let nest =
        |template: &str| (0..30).fold("true".to_owned(), |inner, _| template.replace('_', &inner));
    let templates = [
        "(_ BETWEEN false AND true)",
        "(SELECT rank() OVER w = 1 WINDOW w AS (ORDER BY _))",
        "(WITH w AS NOT MATERIALIZED (SELECT _) SELECT true FROM w a, w b)",
    ];
    for sql in templates.map(|template| format!("SELECT {}", nest(template))) {
        let binding =
            std::thread::Builder::new().stack_size(64 << 20).spawn(move || bound(&sql).err());
        let refusal = binding.unwrap().join().unwrap().unwrap();
        assert_eq!(refusal.state, SqlState::STATEMENT_TOO_COMPLEX);
    }
}
