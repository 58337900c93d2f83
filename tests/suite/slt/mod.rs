//! Runs the scripts under `tests/sql`.

mod outcome;
mod script;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use libtest_mimic::{Failed, Trial};

use self::script::{Action, Expectation, Run};
use crate::server::{Database, Server, connect, postgres};
use crate::wire::{Answer, Connection};

/// A statement that is silent for this long counts as blocked.
const BLOCKED_AFTER: Duration = Duration::from_millis(250);
const EVENTUALLY_WITHIN: Duration = Duration::from_secs(30);

/// What a script runs on.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Short,
    General,
    Postgres,
}

impl Subject {
    fn name(self) -> &'static str {
        match self {
            Subject::Short => "short",
            Subject::General => "general",
            Subject::Postgres => "postgres",
        }
    }

    fn has_label(self, label: &str) -> bool {
        match label {
            "postgres" => self == Subject::Postgres,
            "hbase" => self != Subject::Postgres && crate::hbase::url().is_some(),
            "short_route" => self == Subject::Short,
            _ => self != Subject::Postgres,
        }
    }

    fn options(self) -> &'static str {
        match self {
            Subject::Short => "-c short_route=on",
            Subject::General => "-c short_route=off",
            Subject::Postgres => "",
        }
    }
}

pub fn trials() -> Vec<Trial> {
    let rewrites = env::var_os("REWRITE").is_some();
    let mut trials = Vec::new();
    for path in scripts(Path::new("tests/sql")) {
        let subjects: &[Subject] = match postgres() {
            Some(_) if fs::read_to_string(&path).unwrap().starts_with("# bennu only") => &[],
            Some(_) => &[Subject::Postgres],
            None if rewrites => &[Subject::Short],
            None => &[Subject::Short, Subject::General],
        };
        for &subject in subjects {
            let file = path.strip_prefix("tests").unwrap().display();
            let (name, path) = (format!("{file}::{}", subject.name()), path.clone());
            trials.push(Trial::test(name, move || run_script(&path, subject, rewrites)));
        }
    }
    trials
}

fn scripts(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        match entry.unwrap().path() {
            path if path.is_dir() => found.extend(scripts(&path)),
            path if path.extension().is_some_and(|end| end == "slt") => found.push(path),
            _ => {}
        }
    }
    found.sort();
    found
}

/// Goes on after a mismatch, so that one run shows them all.
fn run_script(path: &Path, subject: Subject, rewrites: bool) -> Result<(), Failed> {
    let text = fs::read_to_string(path)?;
    let lines: Vec<_> = text.lines().collect();
    let records = script::parse(&lines)?;
    let mut player = Player { subject, connections: HashMap::new(), database: Database::fresh() };
    let (mut failures, mut edits) = (Vec::new(), Vec::new());
    for record in &records {
        if record.conditions.iter().any(|&(label, holds)| subject.has_label(label) != holds) {
            continue;
        }
        let Some((run, answer)) = player.play(&record.action) else { continue };
        let fault = match outcome::judge(run, answer.as_ref()) {
            Ok(lines) if outcome::is_expected(run, &lines) => continue,
            Ok(lines) if rewrites => {
                edits.push((run.expected_at.clone(), lines));
                continue;
            }
            Ok(lines) => {
                let expected = run.expected.unwrap_or_default().join("\n");
                format!("--- expected\n{expected}\n--- got\n{}", lines.join("\n"))
            }
            Err(fault) => format!("--- {fault}"),
        };
        failures.push(format!("{}:{}\n{}\n{fault}\n", path.display(), record.line, run.sql));
        if answer.is_some_and(|answer| answer.status.is_none()) {
            break;
        }
    }
    if !edits.is_empty() {
        fs::write(path, rewritten(&lines, &edits))?;
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

fn rewritten(lines: &[&str], edits: &[(Range<usize>, Vec<String>)]) -> String {
    let mut lines = lines.to_vec();
    for (place, results) in edits.iter().rev() {
        lines.splice(place.clone(), ["----"].into_iter().chain(results.iter().map(String::as_str)));
    }
    lines.join("\n") + "\n"
}

struct Player<'a> {
    subject: Subject,
    connections: HashMap<&'a str, Connection>,
    database: Database,
}

impl<'a> Player<'a> {
    /// Returns the record if it runs SQL, with the answer unless that is blocked.
    fn play(&mut self, action: &'a Action) -> Option<(&'a Run<'a>, Option<Answer>)> {
        match action {
            Action::Run(run) => return Some((run, self.run(run))),
            Action::Disconnect(name) => drop(self.connections.remove(name).expect("a connection")),
            Action::Sleep(length) => thread::sleep(*length),
            Action::Advance(length) => self.server().advance_clock(length.as_secs()),
            Action::Restart => {
                self.server().crash_and_restart();
                self.connections.clear();
            }
        }
        None
    }

    fn server(&mut self) -> &mut Server {
        let Database::Bennu(server) = &mut self.database else {
            panic!("a script that restarts the server or moves its clock is for bennu only");
        };
        server
    }

    fn run(&mut self, run: &'a Run) -> Option<Answer> {
        let connection = self.connections.entry(run.connection).or_insert_with(|| {
            connect(self.database.address(), self.database.name(), self.subject.options())
        });
        let resumes = run.sql == "<resume>";
        match &run.expectation {
            Expectation::Blocks => {
                if !resumes {
                    connection.query(&run.sql);
                }
                (!connection.is_silent_for(BLOCKED_AFTER)).then(|| connection.answer())
            }
            _ if resumes => Some(connection.answer()),
            Expectation::Rows(rows) if rows.eventually => {
                let deadline = Instant::now() + EVENTUALLY_WITHIN;
                loop {
                    let answer = connection.run(&run.sql);
                    let judged = outcome::judge(run, Some(&answer));
                    let is_there = judged.is_ok_and(|lines| outcome::is_expected(run, &lines));
                    if is_there || Instant::now() > deadline {
                        return Some(answer);
                    }
                    thread::sleep(Duration::from_millis(20));
                }
            }
            _ => Some(connection.copy(&run.sql, [run.copy_data.as_bytes()])),
        }
    }
}
