//! The command line.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use libtest_mimic::Trial;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::server::{Server, bennu};
use crate::wire::Connection;

pub fn trials() -> Vec<Trial> {
    trials![
        sql_prints_tables_and_tags,
        sql_cuts_scripts_at_the_right_semicolons,
        sql_stops_at_the_first_error_and_says_where,
        sql_keeps_data_only_in_a_named_folder,
        bad_arguments_are_refused_before_a_folder_is_made,
        every_flag_has_a_variable,
        a_variable_stands_in_for_its_flag,
        the_log_is_json_on_request,
        a_failed_start_says_what_to_do,
        a_second_process_is_refused,
        a_signal_stops_the_server_cleanly,
    ]
}

pub struct Printed {
    pub code: Option<i32>,
    pub output: String,
    pub errors: String,
}

/// Runs bennu in a folder that is also its place for temporary files.
/// An argument such as `BENNU_DATA=x` sets that variable.
pub fn run(folder: impl AsRef<Path>, arguments: &[&str], input: &str) -> Printed {
    let (variables, flags): (Vec<&str>, Vec<&str>) =
        arguments.iter().partition(|argument| argument.starts_with("BENNU_"));
    let mut process = bennu()
        .args(flags)
        .envs(variables.iter().filter_map(|variable| variable.split_once('=')))
        .current_dir(&folder)
        .env("TMPDIR", folder.as_ref())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let done = process.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Printed { code: done.status.code(), output: text(done.stdout), errors: text(done.stderr) }
}

#[track_caller]
pub fn output(folder: impl AsRef<Path>, arguments: &[&str], input: &str) -> String {
    let printed = run(folder, arguments, input);
    assert_eq!((printed.code, printed.errors.as_str()), (Some(0), ""));
    printed.output
}

fn sql_prints_tables_and_tags() {
    let sql = r"CREATE TABLE t (id int, name text, note text);
        INSERT INTO t VALUES (1, '東京', E'two\nlines'), (100, NULL, E'\x1B[0m') RETURNING *;
        SELECT id FROM t WHERE false";
    let expected = r"CREATE TABLE
 id  | name |  note
-----+------+---------
   1 | 東京 | two    +
     |      | lines
 100 |      | \x1B[0m
(2 rows)

INSERT 0 2
 id
----
(0 rows)

";
    assert_eq!(output(TempDir::new().unwrap(), &["sql", "-c", sql], ""), expected);
}

fn sql_cuts_scripts_at_the_right_semicolons() {
    let script = "\u{feff}-- it's a comment;
CREATE TABLE t (\"a;\" text); /* nested /* ; */ ; */
// Phoenix's comment;
\\echo 'loading'
INSERT INTO t // isn't the end;
VALUES ('1;''
\\'), (E'2\\';'), ($x$3$$;$x$);;
COPY t FROM STDIN CSV;
4;
\\.
COPY (SELECT * FROM t ORDER BY 1) TO STDOUT -- with no semicolon";
    let expected = "CREATE TABLE\nloading\nINSERT 0 3\nCOPY 1\n1;'\\n\\\\\n2';\n3$$;\n4;\n";
    assert_eq!(output(TempDir::new().unwrap(), &["sql", "-"], script), expected);
}

fn sql_stops_at_the_first_error_and_says_where() {
    let folder = TempDir::new().unwrap();
    let script = "CREATE TABLE t (a int);\n\nSELECT a,\n  b FROM t;\nDROP TABLE t;\n";
    fs::write(folder.path().join("s.sql"), script).unwrap();
    let printed = run(&folder, &["sql", "--echo", "s.sql"], "");
    assert_eq!(printed.code, Some(1));
    assert_eq!(printed.output, "CREATE TABLE t (a int);\nCREATE TABLE\nSELECT a,\n  b FROM t;\n");
    assert_eq!(
        printed.errors,
        "s.sql:3: ERROR:  column \"b\" does not exist\nLINE 2:   b FROM t;\n          ^\n"
    );
    assert!(run(&folder, &["sql", "-"], "\\d t").errors.contains("\\d of psql is not supported"));
}

fn sql_keeps_data_only_in_a_named_folder() {
    let folder = TempDir::new().unwrap();
    let load = "CREATE TABLE t (a int); COPY t FROM STDIN";
    assert_eq!(output(&folder, &["sql", "-c", load], "1\n"), "CREATE TABLE\nCOPY 1\n");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    output(&folder, &["sql", "--data", "kept", "-c", load, "-c", "BEGIN; DELETE FROM t"], "1\n2\n");
    assert_eq!(output(&folder, &["sql", "--data", "kept", "-c", "COPY t TO STDOUT"], ""), "1\n2\n");
}

fn bad_arguments_are_refused_before_a_folder_is_made() {
    let folder = TempDir::new().unwrap();
    let cases: [(&[&str], &str); 15] = [
        (&["serve", "--listen", "0.0.0.0:0"], "not a loopback address"),
        (&["serve", "--memory", "lots"], "such as 256MB"),
        (&["serve", "--memory", "256"], "at least 32MB"),
        (&["sql", "--data", "kept", "missing.sql"], "missing.sql"),
        (&["sql"], "required"),
        (&["restore", "--from", "copy"], "--store"),
        (&["serve", "--log-format", "xml"], "text, json"),
        (&["serve", "BENNU_LOG=loud"], "debug or trace"),
        (&["serve", "BENNU_READ_ONLY=perhaps"], "--read-only"),
        (&["serve", "--store", "localhost"], "hbase://"),
        (&["serve", "--read-only"], "--store"),
        (&["serve", "--purge-delay", "1h"], "--store"),
        (&["serve", "--purge-delay", "soon"], "such as 5s"),
        (&["serve", "--purge-delay", "99999999999999999h"], "the longest delay"),
        (&["serve", "--purge-delay", "5", "--read-only"], "cannot be used with"),
    ];
    for (arguments, reason) in cases {
        let printed = run(&folder, arguments, "");
        assert!(printed.code != Some(0) && printed.errors.contains(reason), "{}", printed.errors);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

fn every_flag_has_a_variable() {
    let folder = TempDir::new().unwrap();
    let top = output(&folder, &["--help"], "");
    let listed =
        top.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let mut commands: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    commands.retain(|command| *command != "help");
    assert!(commands.len() >= 4, "{top}");
    for command in commands {
        let help = output(&folder, &[command, "--help"], "");
        let lines: Vec<_> = help.lines().map(str::trim).collect();
        let begins_flag = |line: &str| line.starts_with('-') && !line.starts_with("- ");
        let entries = lines.chunk_by(|_, next| !begins_flag(next)).skip(1);
        let mut flags = 0;
        for entry in entries.map(|lines| lines.join(" ")) {
            let flag = entry.split_once("--").unwrap().1.split(' ').next().unwrap();
            if !["help", "version"].contains(&flag) {
                let variable = format!("[env: BENNU_{}]", flag.to_uppercase().replace('-', "_"));
                assert!(entry.contains(&variable), "{command} {entry}");
                flags += 1;
            }
        }
        assert!(flags >= 4, "{help}");
    }
    assert_eq!(
        output(&folder, &["--version"], ""),
        format!("bennu {}\n", env!("CARGO_PKG_VERSION"))
    );
}

fn a_variable_stands_in_for_its_flag() {
    let folder = TempDir::new().unwrap();
    let sql =
        |arguments: &[&str]| output(&folder, &[&["sql", "BENNU_DATA=a"], arguments].concat(), "");
    let unset = ["BENNU_READ_ONLY=false", "BENNU_STORE=", "BENNU_ECHO=0"];
    assert_eq!(sql(&[&unset[..], &["BENNU_COMMAND=CREATE TABLE t ()"]].concat()), "CREATE TABLE\n");
    let again = ["--data=b", "BENNU_ECHO=yes", "-c", "CREATE TABLE t ()"];
    assert_eq!(sql(&again), "CREATE TABLE t ()\nCREATE TABLE\n");
    assert!(output(&folder, &["check", "BENNU_DATA=a"], "").starts_with("\"a\" is sound"));
}

fn the_log_is_json_on_request() {
    let parsed = |log: &str| -> Vec<serde_json::Value> {
        log.lines().map(|line| line.parse().unwrap_or_else(|_| panic!("{log}"))).collect()
    };
    let (home, name) = (TempDir::new().unwrap(), "two\nlines");
    for (level, count) in [("BENNU_LOG=", 1), ("BENNU_LOG=warn", 0)] {
        let mut server = Server::with(&["--log-format", "json", level]);
        let folder = home.path().join(level).join(name);
        server.connect().lines(&format!("BACKUP TO '{}'", folder.display()));
        server.stop(Signal::TERM);
        let mut lines = parsed(&server.log());
        lines.retain(|line| line["level"] == "INFO" && line["message"] == "made a backup");
        assert_eq!(lines.len(), count);
    }
    let failure =
        parsed(&run(&home, &["check", "BENNU_LOG_FORMAT=json", "--data", name], "").errors);
    assert!(
        failure[0]["message"].as_str().unwrap().contains(name) && failure[0]["hint"].is_string()
    );
}

fn a_failed_start_says_what_to_do() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("MANIFEST"), "junk").unwrap();
    for (data, advice) in [("MANIFEST", "Name a folder"), (".", "Go back to a backup")] {
        let printed = run(&folder, &["serve", "--listen", "127.0.0.1:0", "--data", data], "");
        assert!(printed.code == Some(1) && printed.errors.contains(advice), "{}", printed.errors);
    }
}

fn a_second_process_is_refused() {
    let server = Server::start();
    let (data, address) = (server.data().display().to_string(), server.address.to_string());
    let cases: [(&[&str], &str); 3] = [
        (&["serve", "--data", &data, "--listen", &address], "in use by another process"),
        (&["sql", "--data", &data, "-c", "SELECT 1"], "in use by another process"),
        (&["serve", "--listen", &address], "could not listen"),
    ];
    for (arguments, reason) in cases {
        let printed = run(TempDir::new().unwrap(), arguments, "");
        assert!(printed.code == Some(1) && printed.errors.contains(reason), "{}", printed.errors);
    }
    assert_eq!(server.connect().lines("SELECT 1"), ["1"]);
}

/// With clients that are in a transaction, wait for a lock, do not read, and have not logged in.
fn a_signal_stops_the_server_cleanly() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut server = Server::start();
        let [mut holder, mut waiter, mut deaf] = [(); 3].map(|()| server.connect());
        let _silent = Connection::open(server.address).unwrap();
        holder.lines("CREATE TABLE t (a int PRIMARY KEY); INSERT INTO t VALUES (1)");
        holder.lines("BEGIN; DELETE FROM t");
        deaf.query("SELECT generate_series(1, 1000000000000)").send();
        waiter.lines("BEGIN");
        assert!(waiter.query("DELETE FROM t").is_silent_for(Duration::from_millis(200)));

        assert_eq!(server.stop(signal).code(), Some(0));
        assert_eq!(holder.answer().state(), "57P01");
        server.start_again().unwrap();
        assert_eq!(server.connect().lines("TABLE t"), ["1"]);
    }
}
