//! The tree that EXPLAIN shows, and its words.
//!
//! Users and tools match on the capitalised words, so they never change.

use std::fmt::Write;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use serde_json::{Map, Value as Json, json};

use crate::{Condition, ScanKind, Term, ValueSet};

#[derive(Clone, Debug, Default)]
pub struct Explained {
    /// The capitalised words that begin the line, such as `RANGE SCAN`.
    pub operation: &'static str,
    /// The rest of the line, such as `OVER orders`.
    pub subject: String,
    pub rows: Option<f64>,
    pub actual: Option<Actual>,
    /// Indented lines that belong to this node, each with its capitalised label.
    pub details: Vec<(&'static str, String)>,
    pub inputs: Vec<Explained>,
}

/// What a node did, over all the times that it ran.
#[derive(Clone, Copy, Debug, Default)]
pub struct Actual {
    /// The rows that the store examined, or that the node's inputs gave it.
    pub read: u64,
    pub returned: u64,
    pub loops: u64,
    pub time: Option<Duration>,
}

impl ScanKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Point => "POINT LOOKUP",
            Self::Range => "RANGE SCAN",
            Self::Skip => "SKIP SCAN",
            Self::Full => "FULL SCAN",
        }
    }
}

impl Explained {
    pub fn new(operation: &'static str, subject: impl Into<String>) -> Self {
        Self { operation, subject: subject.into(), ..Self::default() }
    }

    /// Adds a line, unless there is nothing to say.
    pub fn detail(&mut self, label: &'static str, text: String) {
        if !text.is_empty() {
            self.details.push((label, text));
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        self.add_lines("", &mut lines);
        // A name or a string with a line break in it must not pass for a line of the plan.
        lines.iter().map(|line| line.replace('\n', "\\n").replace('\r', "\\r")).collect()
    }

    fn add_lines(&self, indent: &str, lines: &mut Vec<String>) {
        let mut line = format!("{indent}{} {}", self.operation, self.subject).trim_end().to_owned();
        if let Some(rows) = self.rows {
            let _ = write!(line, "  rows={}", whole(rows));
        }
        if let Some(Actual { read, returned, loops, time }) = self.actual {
            let _ = write!(line, " (read={read} returned={returned}");
            if let Some(time) = time {
                let _ = write!(line, " time={:.2}ms", milliseconds(time));
            }
            if loops != 1 {
                let _ = write!(line, " loops={loops}");
            }
            line.push(')');
        }
        lines.push(line);
        let deeper = format!("{indent}  ");
        lines.extend(self.details.iter().map(|(label, text)| format!("{deeper}{label} {text}")));
        self.inputs.iter().for_each(|input| input.add_lines(&deeper, lines));
    }

    /// The same tree, in the outer shape of PostgreSQL's.
    pub fn json(&self, time: Option<Duration>) -> String {
        let mut top = json!({ "Plan": self.json_node() });
        if let Some(time) = time {
            top["Execution Time"] = json!(milliseconds(time));
        }
        format!("{:#}", json!([top]))
    }

    fn json_node(&self) -> Json {
        let mut node = Map::new();
        let mut put = |name: &str, value: Json| node.insert(name.to_owned(), value);
        put("Node Type", json!(self.operation));
        put("Description", json!(format!("{} {}", self.operation, self.subject).trim_end()));
        if let Some(rows) = self.rows {
            put("Plan Rows", json!(whole(rows)));
        }
        if let Some(Actual { read, returned, loops, time }) = self.actual {
            put("Rows Read", json!(read));
            put("Actual Rows", json!(returned));
            put("Actual Loops", json!(loops));
            time.map(|time| put("Actual Total Time", json!(milliseconds(time))));
        }
        if !self.details.is_empty() {
            put(
                "Details",
                self.details.iter().map(|(label, text)| format!("{label} {text}")).collect(),
            );
        }
        if !self.inputs.is_empty() {
            put("Plans", self.inputs.iter().map(Self::json_node).collect());
        }
        Json::Object(node)
    }
}

fn whole(rows: f64) -> u64 {
    if rows > 0.0 { rows.round().max(1.0) as u64 } else { 0 }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl Condition {
    /// As SQL, for those of its parts that are about the terms that `name` knows.
    pub fn describe(&self, name: &impl Fn(Term) -> Option<String>) -> Option<String> {
        match self {
            Self::Within(term, set) => Some(set.describe(&name(*term)?)),
            Self::Pending(term, _) => Some(format!("{} = ?", name(*term)?)),
            Self::And(parts) => {
                let known: Vec<_> = parts.iter().filter_map(|part| part.describe(name)).collect();
                (!known.is_empty()).then(|| known.join(" AND "))
            }
            Self::Or(parts) => {
                let all: Option<Vec<_>> = parts.iter().map(|part| part.describe(name)).collect();
                Some(format!("({})", all?.join(" OR ")))
            }
            Self::Constant(_) | Self::Opaque(_) => None,
        }
    }
}

impl ValueSet {
    fn describe(&self, name: &str) -> String {
        let mut cases: Vec<String> = Vec::new();
        for range in &self.ranges {
            let low = match &range.low {
                Included(value) => Some(format!("{name} >= {}", value.to_sql())),
                Excluded(value) => Some(format!("{name} > {}", value.to_sql())),
                Unbounded => None,
            };
            let high = match &range.high {
                Included(value) => Some(format!("{name} <= {}", value.to_sql())),
                Excluded(value) => Some(format!("{name} < {}", value.to_sql())),
                Unbounded => None,
            };
            cases.push(match (range.as_point(), low, high) {
                (Some(value), ..) => format!("{name} = {}", value.to_sql()),
                (_, Some(low), Some(high)) => format!("{low} AND {high}"),
                (_, low, high) => low.or(high).unwrap_or_else(|| format!("{name} IS NOT NULL")),
            });
        }
        cases.extend(self.null.then(|| format!("{name} IS NULL")));
        if cases.len() == 1 { cases.concat() } else { format!("({})", cases.join(" OR ")) }
    }
}
