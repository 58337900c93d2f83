//! Statements and values at and past each stated limit.
//!
//! The server's memory is capped, so a runaway ends it and not the machine, and a bystander holds a
//! transaction open through every case. Nothing is timed: a case that took the square of its size
//! would outlast the client's patience.

use std::fs;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, prlimit};

use crate::server::Server;
use crate::wire::{Answer, Connection};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        chains_are_refused_past_their_limit,
        chains_are_answered_up_to_it,
        nests_are_refused_past_their_limit,
        nests_are_answered_up_to_it,
        relations_are_bounded,
        what_doubles_at_each_level_is_bounded,
        lists_of_columns_and_calls_are_bounded,
        a_text_is_refused_before_it_is_parsed,
        keys_and_rows_are_bounded,
        values_cannot_blow_up,
        wide_rows_cannot_blow_up,
        large_values_are_computed_for_many_rows,
        a_plan_keeps_no_large_value,
        patterns_and_filters_are_bounded,
        long_operands_do_not_multiply,
        enormous_counts_are_answered,
        a_list_of_100_000_constants,
        a_list_of_100_000_rows,
        a_long_list_of_rows_means_what_a_short_one_does,
        an_insert_of_100_000_rows,
        every_parameter_can_be_used,
        many_conditions_keep_their_order_and_their_rows,
        long_work_is_cancelled,
    ]
}

const MANY: usize = 100_000;
const MIB: u64 = 1 << 20;

struct Capped {
    client: Connection,
    bystander: Connection,
    visits: u32,
    server: Server,
}

impl Capped {
    fn start() -> Capped {
        let server = Server::start();
        let (client, bystander) = (server.connect(), server.connect());
        let mut capped = Capped { client, bystander, visits: 0, server };
        capped.client.lines(
            "CREATE TABLE t (a int PRIMARY KEY, b int, c text);
             CREATE INDEX ON t (b);
             INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b'), (3, NULL, 'c');
             CREATE TABLE k (a int, b int, c int, PRIMARY KEY (a, b));
             INSERT INTO k SELECT i, i, i FROM generate_series(1, 3000) i;
             CREATE TABLE visits AS SELECT 0 AS n;
             SELECT sum(c) FROM k",
        );
        capped.bystander.lines("BEGIN");
        // The stacks of its threads count too, touched or not, and a few more will start.
        let cap = Some(capped.memory("VmData") + 4096 * MIB);
        prlimit(Some(capped.server.pid()), Resource::Data, Rlimit { current: cap, maximum: cap })
            .unwrap();
        capped
    }

    fn memory(&self, field: &str) -> u64 {
        let path = format!("/proc/{}/status", self.server.pid().as_raw_nonzero());
        let status = fs::read_to_string(path).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10
    }

    /// The bystander's turn comes while the client's statement is under way.
    #[track_caller]
    fn run(&mut self, sql: &str) -> Answer {
        self.client.query(sql).send();
        self.visit();
        self.client.answer()
    }

    #[track_caller]
    fn visit(&mut self) {
        self.visits += 1;
        let count = self.bystander.lines("UPDATE visits SET n = n + 1 RETURNING n");
        assert_eq!(count, [self.visits.to_string()]);
    }

    #[track_caller]
    fn answers(&mut self, sql: &str, expected: &str) {
        let answer = self.run(sql);
        assert!(answer.error.is_none() && answer.status.is_some(), "{sql:.200}: {answer:?}");
        assert_eq!(answer.lines().join(","), expected, "{sql:.200}");
    }

    #[track_caller]
    fn answers_on_both_routes(&mut self, sql: &str, expected: &str) {
        for setting in ["off", "on"] {
            self.client.lines(&format!("SET short_route = {setting}"));
            self.answers(sql, expected);
        }
    }

    /// The error must name `limit`.
    #[track_caller]
    fn refuses(&mut self, sql: &str, state: &str, limit: impl ToString) {
        let answer = self.run(sql);
        let report = answer.error.as_ref().map(|error| error.lines().join(" ")).unwrap_or_default();
        assert_eq!(
            (answer.state(), answer.status),
            (state, Some('I')),
            "{sql:.200}: {report:.300}"
        );
        assert!(report.contains(&limit.to_string()), "{sql:.200}: {report:.300}");
    }
}

/// So many copies of `item`, each with its number in place of `#`.
fn list(item: &str, count: usize, separator: &str) -> String {
    let items = (0..count).map(|number| item.replace('#', &number.to_string()));
    items.collect::<Vec<_>>().join(separator)
}

/// Each chain as its start, its link, and what it gives for the row whose key is 1.
const CHAINS: [(&str, &str, &str); 10] = [
    ("b = 1", " OR b = 7", "t"),
    ("b = 1", " AND b <> 7", "t"),
    ("a", " * 1", "1"),
    ("c", " || ''", "a"),
    ("a", "::int8", "1"),
    ("a", " IS NOT NULL", "t"),
    ("true", " IS TRUE", "t"),
    ("to_jsonb(a)", " -> 0", "1"),
    ("(to_jsonb(a))", "['x']", "NULL"),
    ("c", " COLLATE \"C\"", "a"),
];

fn chains(length: usize) -> impl Iterator<Item = (String, &'static str)> {
    let suffixed = CHAINS.map(|(start, link, value)| {
        // NOT counts as an operator.
        let links = if link.contains("NOT") { length / 2 } else { length };
        (format!("{start}{}", link.repeat(links)), value)
    });
    let prefixed = [("NOT ", "(b = 1)", "t"), ("- ", "a", "1")]
        .map(|(link, end, value)| (format!("{}{end}", link.repeat(length)), value));
    let select = |(chain, value)| (format!("SELECT {chain} FROM t WHERE a = 1"), value);
    suffixed.into_iter().chain(prefixed).map(select)
}

fn chains_are_refused_past_their_limit() {
    let mut capped = Capped::start();
    chains(MANY).for_each(|(sql, _)| capped.refuses(&sql, "54001", 4000));
}

fn chains_are_answered_up_to_it() {
    let mut capped = Capped::start();
    chains(3990).for_each(|(sql, value)| capped.answers_on_both_routes(&sql, value));
}

fn nests(depth: usize) -> impl Iterator<Item = String> {
    let nests = [
        ("SELECT @ FROM t WHERE a = 1", "(", "a", ")"),
        ("SELECT @ FROM t WHERE a = 1", "abs(", "a", ")"),
        ("SELECT @ FROM t WHERE a = 1", "CAST(", "a", " AS int)"),
        ("SELECT @ FROM t WHERE a = 1", "CASE WHEN ", "a", " = 1 THEN a END"),
        ("SELECT @ FROM t WHERE a = 1", "coalesce(", "b", ", 0)"),
        ("SELECT @ FROM t WHERE a = 1", "(SELECT ", "a", ")"),
        ("SELECT a FROM @ WHERE a = 1", "(SELECT a + a - a AS a FROM ", "t", ") x"),
        ("SELECT a FROM t WHERE @", "a IN (SELECT a FROM t WHERE ", "a = 1", ")"),
        ("@", "WITH x AS (", "SELECT 1", ") TABLE x"),
        ("SELECT a FROM t WHERE a = 1 GROUP BY @", "GROUPING SETS (", "a", ")"),
    ];
    nests.into_iter().map(move |(sql, open, core, close)| {
        sql.replace('@', &[&open.repeat(depth), core, &close.repeat(depth)].concat())
    })
}

fn nests_are_refused_past_their_limit() {
    let mut capped = Capped::start();
    nests(10_000).for_each(|sql| capped.refuses(&sql, "54001", 300));
    for (open, close) in [("ARRAY[", "]"), ("ROW(", ")")] {
        capped.refuses(
            &format!("SELECT {}1{}", open.repeat(MANY), close.repeat(MANY)),
            "54001",
            300,
        );
    }
    capped.refuses(&format!("SELECT {}1{}", "ROW(".repeat(17), ")".repeat(17)), "54000", 16);
    capped.refuses("SELECT repeat('[', 100000)::jsonb", "54001", 1000);
    capped.refuses("SELECT repeat('{\"a\":', 100000)::json", "54001", 1000);
}

fn nests_are_answered_up_to_it() {
    let mut capped = Capped::start();
    nests(300).for_each(|sql| capped.answers_on_both_routes(&sql, "1"));
    capped.answers("SELECT length((repeat('[', 1000) || repeat(']', 1000))::jsonb::text)", "2000");
}

fn relations_are_bounded() {
    let mut capped = Capped::start();
    let statements = |count| {
        [
            format!("SELECT count(*) FROM t {}", list("JOIN t t# ON t#.a = t.a", count, " ")),
            format!("SELECT count(*) FROM ({}) x", list("SELECT # % 3", count, " UNION ")),
            format!("WITH {} SELECT count(*) FROM w0", list("w# AS (TABLE t)", count, ",")),
        ]
    };
    statements(10_000).iter().for_each(|sql| capped.refuses(sql, "54001", 1000));
    statements(500).iter().for_each(|sql| capped.answers(sql, "3"));
    let limited = (1..900).map(|n| format!(", w{n} AS (SELECT a + 1 a FROM w{} LIMIT 5)", n - 1));
    capped.answers(
        &format!("WITH w0 AS (SELECT 1 a) {} TABLE w899", limited.collect::<String>()),
        "900",
    );
    capped.client.lines(&format!("CREATE TABLE wide ({})", list("c# int", 1600, ",")));
    capped.refuses(&format!("SELECT 1 FROM {}", list("wide w#", 900, ",")), "54000", 32767);
    let subqueries = list("(SELECT c0 FROM wide)", 10_000, ",");
    capped.refuses(&format!("SELECT ARRAY[{subqueries}]"), "54001", "1000000 columns");
}

fn what_doubles_at_each_level_is_bounded() {
    let mut capped = Capped::start();
    let twice = |level: usize| format!("SELECT x.a FROM v{0} x, v{0} y", level - 1);
    let items = (1..60).map(|level| format!(", v{level} AS NOT MATERIALIZED ({})", twice(level)));
    let items: String = items.collect();
    capped.refuses(
        &format!("WITH v0 AS (SELECT 1 a) {items} TABLE v59"),
        "54001",
        "repeats more than 1000000",
    );
    let views = (1..60).map(|level| format!("CREATE VIEW v{level} AS {};", twice(level)));
    let views: String = views.collect();
    capped.refuses(
        &format!("CREATE VIEW v0 AS SELECT 1 a; {views}"),
        "54001",
        "3000 items of FROM",
    );
    let views = (1..200).map(|level| format!("CREATE VIEW v{level} AS TABLE v{};", level - 1));
    let views: String = views.collect();
    capped.refuses(&format!("CREATE VIEW v0 AS SELECT 1 a; {views}"), "54001", 100);
    let deep = |level: usize| format!("TABLE v{}{}", level - 1, " EXCEPT SELECT 0".repeat(900));
    let views: String =
        (1..9).map(|level| format!("CREATE VIEW v{level} AS {};", deep(level))).collect();
    capped.refuses(&format!("CREATE VIEW v0 AS SELECT 1 a; {views}"), "54001", 6000);
}

fn lists_of_columns_and_calls_are_bounded() {
    let mut capped = Capped::start();
    let cases = [
        ("SELECT @", "#", "54011", 1664),
        ("SELECT ROW(@)", "#", "54011", 1664),
        ("SELECT 1 FROM t GROUP BY @", "a + #", "54011", 1664),
        ("SELECT sum(a) OVER (PARTITION BY @) FROM t", "a + #", "54011", 1664),
        ("SELECT 1 FROM ROWS FROM (@)", "generate_series(1, #)", "54011", 1664),
        ("SELECT ARRAY[@] FROM t", "sum(#)", "54001", 5000),
        ("SELECT ARRAY[@] FROM t", "sum(#) OVER ()", "54001", 5000),
        ("SELECT ARRAY[@]", "generate_series(#, 1)", "54001", 5000),
        ("SELECT 1 FROM t GROUP BY @", "CUBE (a, b)", "54001", 4096),
        ("CREATE TABLE wide (@)", "c# int", "54011", 1600),
        ("CREATE TABLE checked (a int, @)", "CONSTRAINT c# CHECK (a > #)", "54000", 2000),
        ("CREATE INDEX ON t (@)", "a", "54011", 32),
        ("SELECT /*+ @ */ 1 FROM t", "INDEX(t i#)", "54001", 16384),
    ];
    for (sql, item, state, limit) in cases {
        capped.refuses(&sql.replace('@', &list(item, 6000, ",")), state, limit);
    }
}

fn a_text_is_refused_before_it_is_parsed() {
    let mut capped = Capped::start();
    let before = capped.memory("VmHWM");
    let values = format!("SELECT 1 IN ({}1)", "1,".repeat(2_000_000));
    for sql in [values, "SELECT 1;".repeat(200_000), ",".repeat(5_000_000)] {
        capped.refuses(&sql, "54000", 2_000_000);
    }
    assert!(capped.memory("VmHWM") < before + 100 * MIB);
    capped.answers(&format!("SELECT length('{}')", "a".repeat(20_000_000)), "20000000");
}

fn keys_and_rows_are_bounded() {
    let mut capped = Capped::start();
    capped.client.lines("CREATE TABLE texts (key text PRIMARY KEY, value text)");
    capped.refuses("INSERT INTO texts VALUES (repeat('a', 16376))", "54000", 16376);
    capped.refuses("INSERT INTO texts VALUES ('', repeat('a', 33554432))", "54000", 32 * MIB);
    capped.refuses("CREATE TABLE salted (a int PRIMARY KEY) SALT_BUCKETS = 257", "22023", 256);
    capped.answers("INSERT INTO texts VALUES (repeat('a', 16375), repeat('a', 33000000))", "");
    capped.answers("SELECT length(value) FROM texts WHERE key < repeat('a', 100000)", "33000000");
}

fn values_cannot_blow_up() {
    let mut capped = Capped::start();
    let too_long = [
        "repeat('ab', 2000000000)",
        "lpad('a', 2000000000)",
        "format('%2000000000s', 'a')",
        "replace(@, 'a', @)",
        "array_fill(@, ARRAY[100000])",
        "array_fill(1e1000, ARRAY[1000000])",
        "array_replace(array_fill('a'::text, ARRAY[100000]), 'a', @)",
        "('{' || repeat('1e-16000,', 20000) || '1}')::numeric[]",
        "('[' || repeat('1e-16000,', 20000) || '1]')::jsonb",
    ];
    for value in too_long {
        let sql = format!("SELECT {} IS NULL", value.replace('@', "repeat('a', 1000000)"));
        capped.refuses(&sql, "54000", 256 * MIB);
    }
    for call in ["string_agg(repeat('a', 1000000), ',')", "array_agg(repeat('a', 1000000))"] {
        capped.refuses(&format!("SELECT {call} FROM k"), "53200", "--memory");
    }
    capped.refuses("SELECT array_fill(1, ARRAY[2000000000])", "54000", 8_388_608);
    capped.refuses("SELECT repeat('1 ', 9000000)::oidvector", "54000", 8_388_608);
    for number in ["10::numeric ^ 1000000000", "factorial(2000000000)", "1e2000000000"] {
        capped.refuses(&format!("SELECT {number}"), "22003", "overflows numeric");
    }
}

fn wide_rows_cannot_blow_up() {
    let mut capped = Capped::start();
    let (copies, source) = (list("s", 1000, ","), "(SELECT repeat('a', 20000000) s OFFSET 0) x");
    for columns in [format!("concat({copies})"), format!("ROW({copies})"), copies] {
        capped.refuses(&format!("SELECT {columns} FROM {source}"), "54000", 1024 * MIB);
    }
    let previous = "lag(c::text, 1, repeat('a', 1000000)) OVER (ORDER BY c)";
    capped.refuses(&format!("SELECT {previous} FROM k"), "54000", 1024 * MIB);
    capped.answers(&format!("SELECT length({previous}) FROM t"), "1000000,1,1");
}

fn large_values_are_computed_for_many_rows() {
    let mut capped = Capped::start();
    let before = capped.memory("VmHWM");
    capped.answers("SELECT count(repeat('a', 1000000)) FROM k", "3000");
    capped.answers("SELECT sum(octet_length(repeat('a', 1000000) || c)) FROM k", "3000010893");
    capped.answers("SELECT count(*) FROM k WHERE rpad(c::text, 1000000) > '4'", "666");
    assert!(capped.memory("VmHWM") < before + 500 * MIB);
}

fn a_plan_keeps_no_large_value() {
    let mut capped = Capped::start();
    let before = capped.memory("VmHWM");
    for extra in 0..40 {
        let sql = format!("SELECT repeat('a', 50000000 + {extra}) > c FROM t WHERE a = 1");
        capped.answers(&sql, "t");
    }
    assert!(capped.memory("VmHWM") < before + 1024 * MIB);
}

fn patterns_and_filters_are_bounded() {
    let mut capped = Capped::start();
    for call in ["'a' ~ @", "'a' SIMILAR TO @", "to_char(now(), @)", "to_date('1', @)"] {
        let sql = format!("SELECT {}", call.replace('@', "repeat('DD', 600000)"));
        capped.refuses(&sql, "54000", MIB);
    }
    let patterns = [
        ("repeat('(', 100000) || repeat(')', 100000)", 250),
        ("'(((a{255}){255}){255}){255}'", 10 * MIB),
        ("'(?=a)((a{255}){255}){255}'", 100_000),
    ];
    for (pattern, limit) in patterns {
        capped.refuses(&format!("SELECT 'a' ~ ({pattern})"), "2201B", limit);
    }
    capped.answers("SELECT repeat('a', 100000) LIKE repeat('%a', 100000)", "t");
    let cells =
        |filter: &str| format!("SELECT count(DISTINCT value) FROM cells('t', filter => {filter})");
    capped.refuses(&cells("repeat('(', 100000)"), "54001", 100);
    capped.refuses(&cells("repeat(' ', 20000000)"), "54001", 16 * MIB);
    capped.answers(&cells("repeat('PageFilter(0) OR ', 100000) || 'PageFilter(0)'"), "0");
}

fn long_operands_do_not_multiply() {
    let mut capped = Capped::start();
    let (text, set) = ("repeat('a', 500000)", "repeat('b', 500000) || 'a'");
    let (array, json) = ("ARRAY(SELECT generate_series(1, 100000)::text)", "to_jsonb(a)");
    let tests = [
        format!("btrim({text}, {set}) = ''"),
        format!("btrim({text}::bytea, ({set})::bytea) = ''"),
        format!("translate({text} || 'bc', {set} || 'b', 'xy') = 'xc'"),
        format!("{json} @> {json} AND NOT {json} @> ({json} || '1')"),
        format!("{json} ?& a AND NOT {json} ?& (a || 'x'::text)"),
        format!("NOT {json} ?| array_fill('x'::text, ARRAY[100000])"),
        format!("{json} - a[2:] = '[\"1\"]'"),
    ];
    for test in tests {
        capped.answers(&format!("SELECT {test} FROM (SELECT {array} a OFFSET 0) x"), "t");
    }
}

fn enormous_counts_are_answered() {
    let mut capped = Capped::start();
    let queries = [
        ("SELECT a FROM t ORDER BY c LIMIT @", "1,2,3"),
        ("SELECT a FROM t LIMIT @ OFFSET @", ""),
        ("SELECT a FROM k ORDER BY c LIMIT @ OFFSET 2999", "3000"),
        ("SELECT a FROM k ORDER BY c LIMIT @ OFFSET @", ""),
        ("SELECT a FROM k ORDER BY c OFFSET 2999 FETCH FIRST @ ROWS WITH TIES", "3000"),
        ("SELECT sum(a) OVER (ROWS BETWEEN @ PRECEDING AND @ FOLLOWING) FROM t", "6,6,6"),
    ];
    for (sql, rows) in queries {
        capped.answers_on_both_routes(&sql.replace('@', &i64::MAX.to_string()), rows);
    }
    capped.answers("BEGIN; DECLARE c CURSOR FOR SELECT a FROM t; FETCH 2147483647 c", "1,2,3");
}

fn a_list_of_100_000_constants() {
    let mut capped = Capped::start();
    let evens = list("#0", MANY, ",");
    capped.answers(&format!("SELECT count(*) FROM k WHERE a IN ({evens})"), "300");
    capped.answers(&format!("SELECT count(*) FROM k WHERE c NOT IN ({evens})"), "2700");
}

fn a_list_of_100_000_rows() {
    let rows = list("(#0, #0)", MANY, ",");
    Capped::start().answers(&format!("SELECT count(*) FROM k WHERE (a, b) IN ({rows})"), "300");
}

/// Past 20,000 rows a list is searched as a set.
fn a_long_list_of_rows_means_what_a_short_one_does() {
    let mut capped = Capped::start();
    let values = "(VALUES (1), (2), (3), (NULL))";
    let short = "(1, 1), (2, NULL), (1, 2), (3, 3.5), (y, 3)";
    let query = |rows: &str| {
        format!(
            "SELECT x, y, (x, y) IN ({rows}), (x, y) NOT IN ({rows})
             FROM {values} a (x), {values} b (y) ORDER BY x, y"
        )
    };
    let expected = capped.client.lines(&query(&format!("(-1, -1), {short}"))).join(",");
    assert!(["t f", "f t", "NULL NULL,"].iter().all(|truths| expected.contains(truths)));
    let rows = format!("{}, {short}", list("(-#1, -1)", 20_000, ","));
    capped.answers_on_both_routes(&query(&rows), &expected);
    let rows = rows.replace(", (y, 3)", "");
    let test = format!("c + 1 > 1 AND (c, b) NOT IN ({rows})");
    let plan = capped.client.lines(&format!("EXPLAIN ANALYZE SELECT 1 FROM k WHERE {test}"));
    let shown = ["(c, b) NOT IN (20003 rows)", "returned=2998"];
    assert!(shown.iter().all(|part| plan.concat().contains(part)), "{plan:?}");
}

fn an_insert_of_100_000_rows() {
    let mut capped = Capped::start();
    capped.answers(&format!("INSERT INTO t VALUES {}", list("(-#, #, 'x')", MANY, ",")), "");
    capped.answers("SELECT count(*), sum(b) FROM t WHERE c = 'x'", "100000 4999950000");
}

fn every_parameter_can_be_used() {
    let mut capped = Capped::start();
    let numbers: Vec<_> = (1..=u16::MAX).map(|number| number.to_string()).collect();
    let sql = format!("SELECT count(*) FROM k WHERE a IN (${})", numbers.join(", $"));
    let values: Vec<_> = numbers.iter().map(String::as_str).collect();
    let answer = capped.client.parse("", &sql, &[]).bind("", "", &values).execute("", 0).sync();
    assert_eq!(answer.lines(), ["3000"], "{:?}", answer.error);
    capped.refuses("PREPARE p AS SELECT $65536", "42P02", "$65536");
}

fn many_conditions_keep_their_order_and_their_rows() {
    let mut capped = Capped::start();
    let count = |conditions: String| format!("SELECT count(*) FROM k WHERE {conditions}");
    capped.answers(&count(list("a <> #0", 3900, " AND ")), "2700");
    capped.answers(&count(list("(a <> #0 OR b > #0)", 1000, " AND ")), "2700");
    let sum = list("(SELECT c + #)", 1000, " + ");
    capped.answers_on_both_routes(&count(format!("a < 4 AND {sum} = 501500")), "1");
    let harmless = list("c + # > 0", 40, " AND ");
    let guarded = format!("{harmless} AND nullif(c, 7) + 0 > 0 AND 1 / (c - 7) < 2");
    capped.answers_on_both_routes(&count(guarded), "2999");
}

/// With a row lock the connection runs a statement itself, so no answer comes until it has stopped.
fn long_work_is_cancelled() {
    let mut capped = Capped::start();
    let objects = "(SELECT jsonb_agg(jsonb_build_object('k', x.c * 50 + y.c)) j FROM k x, k y
                    WHERE y.c <= 50) z";
    let statements = [
        "SELECT sum(length(repeat(c::text, 50000000))) FROM k".to_owned(),
        "SELECT repeat('a', 1000000) LIKE ANY (array_fill('%a_b%'::text, ARRAY[1000000]))".into(),
        format!("SELECT j @> j FROM {objects}"),
    ];
    for sql in statements {
        capped.client.query(&format!("SELECT ({sql}) FROM t FOR UPDATE"));
        while capped.client.is_silent_for(Duration::from_secs(1)) {
            capped.client.cancel(&capped.client.cancel_key);
        }
        assert_eq!(capped.client.answer().state(), "57014", "{sql}");
        capped.visit();
    }
}
