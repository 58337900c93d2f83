//! Holds an answer against its record, and puts it in the form in which scripts write it.

use bennu_types::Type;

use super::script::{Expectation, Rows, Run};
use crate::wire::{Answer, Report};

/// Checks what the header asks, and returns the lines that belong after `----`.
pub fn judge(run: &Run, answer: Option<&Answer>) -> Result<Vec<String>, String> {
    let Some(answer) = answer else { return Ok(Vec::new()) };
    let tag = answer.tags.last().map_or("", String::as_str);
    let holds = match (&run.expectation, &answer.error) {
        (Expectation::Error { state, text }, Some(error)) => {
            error.field('C') == *state && error.field('M').contains(text)
        }
        (Expectation::Error { .. } | Expectation::Blocks, _) | (_, Some(_)) => false,
        _ if answer.status.is_none() => return Err("the server hung up".to_owned()),
        (Expectation::Success, None) => true,
        (Expectation::Count(count), None) => tag.rsplit(' ').next() == Some(count),
        (Expectation::Tag(expected), None) => tag == expected,
        (Expectation::Rows(rows), None) => return row_lines(rows, answer),
    };
    match &answer.error {
        _ if holds => {
            let reports = answer.notices.iter().chain(&answer.error);
            Ok(single_lines(reports.flat_map(Report::lines)))
        }
        Some(error) => Err(format!("got {} {}", error.field('C'), error.lines().join("\n"))),
        None => Err(format!("got {tag}")),
    }
}

pub fn is_expected(run: &Run, lines: &[String]) -> bool {
    let (is_remote, has_filter) =
        (crate::hbase::url().is_some(), lines.iter().any(|it| it.contains("SERVER FILTER BY")));
    let is_rough = matches!(&run.expectation, Expectation::Rows(rows) if rows.roughly);
    let is_near = |label: &str, expected: u64, found: u64| match is_rough {
        true => expected.max(found) <= 2 * expected.min(found),
        // While its commit is being applied, a row meets a filter both in memory and in HBase.
        false => label == "(read" && (expected..=2 * expected).contains(&found),
    };
    match run.expected {
        Some(expected) if is_remote && (is_rough || has_filter) => {
            expected.len() == lines.len()
                && expected.iter().zip(lines).all(|(a, b)| is_roughly(a.trim_end(), b, is_near))
        }
        Some(expected) => expected.iter().map(|line| line.trim_end()).eq(lines),
        None => lines.is_empty() || !matches!(run.expectation, Expectation::Rows(_)),
    }
}

/// Whether two lines of a plan are the same, but for estimates and counts of rows read that are near.
fn is_roughly(expected: &str, found: &str, are_near: impl Fn(&str, u64, u64) -> bool) -> bool {
    let (expected, found): (Vec<_>, Vec<_>) =
        (expected.split(' ').collect(), found.split(' ').collect());
    let is_near = |place: usize| {
        let is_estimate = expected[..place].contains(&"about");
        let figure = |word: &str| match word.split_once('=') {
            Some((label @ ("rows" | "(read"), number)) => {
                Some((label.to_owned(), number.parse::<u64>().ok()?))
            }
            _ => Some((String::new(), word.parse().ok().filter(|_| is_estimate)?)),
        };
        let figures = figure(expected[place]).zip(figure(found[place]));
        figures.is_some_and(|(a, b)| a.0 == b.0 && are_near(&a.0, a.1, b.1))
    };
    expected.len() == found.len()
        && (0..found.len()).all(|place| expected[place] == found[place] || is_near(place))
}

fn row_lines(rows: &Rows, answer: &Answer) -> Result<Vec<String>, String> {
    if answer.kinds.contains('T') && rows.columns.is_some_and(|n| n != answer.columns.len()) {
        return Err(format!("got {} columns", answer.columns.len()));
    }
    let mut lines = answer.lines();
    if answer.columns.first().is_some_and(|column| column.name == "QUERY PLAN") {
        lines = lines.iter().map(|line| without_times(line)).collect();
    }
    if rows.sorted {
        lines.sort();
    }
    if rows.with_names {
        let names = answer.columns.iter().map(|column| match Type::from_oid(column.type_oid) {
            Some(ty) => format!("{}:{}", column.name, ty.internal_name()),
            None => format!("{}:{}", column.name, column.type_oid),
        });
        lines.insert(0, names.collect::<Vec<_>>().join(" "));
    }
    Ok(single_lines(lines))
}

/// A blank line would end the record, and editors drop the spaces at a line's end.
fn single_lines(texts: impl IntoIterator<Item = String>) -> Vec<String> {
    let tidy = |line: &str| match line.trim_end() {
        "" => "(empty)".to_owned(),
        line => line.to_owned(),
    };
    texts.into_iter().flat_map(|text| text.split('\n').map(tidy).collect::<Vec<_>>()).collect()
}

/// Turns `time=0.03ms` into `time=*`, and likewise `Time: 0.03 ms` and `"time_ms": 0.03`.
fn without_times(mut line: &str) -> String {
    let mut masked = String::new();
    while let Some(start) = line.find(|c: char| c.is_ascii_digit()) {
        let (before, rest) = line.split_at(start);
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let label = before.to_ascii_lowercase();
        masked.push_str(before);
        if ["time=", "time: ", "time\": ", "time_ms\": "].iter().any(|end| label.ends_with(end)) {
            masked.push('*');
            line = after.strip_prefix("ms").or(after.strip_prefix(" ms")).unwrap_or(after);
        } else {
            masked.push_str(&rest[..rest.len() - after.len()]);
            line = after;
        }
    }
    masked + line
}
