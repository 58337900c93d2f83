//! Reads a script into records. The format is described at the top of `main.rs`.

use std::ops::Range;
use std::time::Duration;

pub struct Record<'a> {
    /// Of the header, counted from 1.
    pub line: usize,
    /// Labels, each with whether it must hold or must not.
    pub conditions: Vec<(&'a str, bool)>,
    pub action: Action<'a>,
}

pub enum Action<'a> {
    Run(Run<'a>),
    Disconnect(&'a str),
    Sleep(Duration),
    Advance(Duration),
    Restart,
}

pub struct Run<'a> {
    pub connection: &'a str,
    pub expectation: Expectation<'a>,
    pub sql: String,
    pub copy_data: String,
    /// The lines after `----`, if there is one.
    pub expected: Option<&'a [&'a str]>,
    /// Where `----` and those lines are in the file, or would be.
    pub expected_at: Range<usize>,
}

pub enum Expectation<'a> {
    Success,
    Count(&'a str),
    Tag(String),
    Error { state: &'a str, text: String },
    Blocks,
    Rows(Rows),
}

#[derive(Default)]
pub struct Rows {
    pub columns: Option<usize>,
    pub sorted: bool,
    pub with_names: bool,
    pub eventually: bool,
    pub roughly: bool,
}

pub fn parse<'a>(lines: &'a [&'a str]) -> Result<Vec<Record<'a>>, String> {
    let mut records = Vec::new();
    let (mut conditions, mut connection) = (Vec::new(), "default");
    let mut next = 0;
    while let Some(text) = lines.get(next) {
        next += 1;
        let line = next;
        let malformed = || format!("line {line} is malformed: {text}");
        let action = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [] => continue,
            _ if text.starts_with('#') => continue,
            ["connection", name] => {
                connection = name;
                continue;
            }
            [
                test @ ("onlyif" | "skipif"),
                label @ ("bennu" | "postgres" | "hbase" | "short_route"),
            ] => {
                conditions.push((label, test == "onlyif"));
                continue;
            }
            ["disconnect", name] => Action::Disconnect(name),
            ["restart"] => Action::Restart,
            ["sleep", length] => Action::Sleep(duration(length).ok_or_else(malformed)?),
            ["advance", length] => {
                let whole_seconds = duration(length).filter(|it| it.subsec_nanos() == 0);
                Action::Advance(whole_seconds.ok_or_else(malformed)?)
            }
            ref header => {
                let expectation = expectation(header).ok_or_else(malformed)?;
                next += lines[next..].iter().take_while(|line| !line.is_empty()).count();
                let (input, expected) = split_at_marker(&lines[line..next], "----");
                let (sql, data) = split_at_marker(input, "++++");
                let data = data.unwrap_or_default().iter();
                Action::Run(Run {
                    connection,
                    expectation,
                    sql: sql.join("\n"),
                    copy_data: data.map(|line| line.replace("(empty)", "") + "\n").collect(),
                    expected,
                    expected_at: line + input.len()..next,
                })
            }
        };
        records.push(Record { line, conditions: std::mem::take(&mut conditions), action });
        connection = "default";
    }
    Ok(records)
}

fn split_at_marker<'a>(
    lines: &'a [&'a str],
    marker: &str,
) -> (&'a [&'a str], Option<&'a [&'a str]>) {
    match lines.iter().position(|line| *line == marker) {
        Some(at) => (&lines[..at], Some(&lines[at + 1..])),
        None => (lines, None),
    }
}

fn expectation<'a>(header: &[&'a str]) -> Option<Expectation<'a>> {
    Some(match header {
        ["statement", "ok"] => Expectation::Success,
        ["statement", "blocks"] => Expectation::Blocks,
        ["statement", "count", count] => Expectation::Count(count),
        ["statement", "tag", tag @ ..] => Expectation::Tag(tag.join(" ")),
        ["statement" | "query", "error", state, text @ ..] => {
            Expectation::Error { state: state.trim_matches(['(', ')']), text: text.join(" ") }
        }
        ["query", options @ ..] => {
            let mut rows = Rows::default();
            for option in options {
                match *option {
                    "rowsort" => rows.sorted = true,
                    "names" => rows.with_names = true,
                    "eventually" => rows.eventually = true,
                    "roughly" => rows.roughly = true,
                    types if types.chars().all(|letter| letter.is_ascii_uppercase()) => {
                        rows.columns = Some(types.len());
                    }
                    _ => return None,
                }
            }
            Expectation::Rows(rows)
        }
        _ => return None,
    })
}

fn duration(text: &str) -> Option<Duration> {
    match text.strip_suffix("ms") {
        Some(milliseconds) => milliseconds.parse().ok().map(Duration::from_millis),
        None => text.strip_suffix('s')?.parse().ok().map(Duration::from_secs),
    }
}
