//! Random conditions, which can be written with literals or with parameters.

use fastrand::Rng;

use super::values::Kind;

/// Stands for a constant in a condition's text.
const HOLE: char = '?';
const COMPARISONS: [&str; 8] = ["=", "=", "=", "<>", "<", "<=", ">", ">="];
const PATTERNS: [&str; 10] =
    ["a%", "a", "ab%", "a_%", "a\\%", "a\\_%", "%b", "a %", "%", "\u{10ffff}%"];

/// A column or an expression.
#[derive(Clone)]
pub struct Term {
    pub sql: String,
    pub kind: &'static Kind,
}

#[derive(Clone, Default)]
pub struct Condition {
    text: String,
    /// The value, or NULL, and the type of each hole, and whether a literal may leave its type out.
    constants: Vec<(Option<&'static str>, &'static str, bool)>,
}

impl Condition {
    pub fn random(rng: &mut Rng, terms: &[Term], depth: u32) -> Self {
        let mut condition = Self::default();
        condition.text = condition.tree(rng, terms, depth);
        condition
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.text = format!("{} AND {}", self.text, other.text);
        self.constants.extend(&other.constants);
        self
    }

    pub fn with_literals(&self) -> String {
        self.fill(|_, (value, ty, is_bare)| match value {
            None => format!("NULL::{ty}"),
            Some(value) if is_bare => format!("'{value}'"),
            Some(value)
                if matches!(ty, "int4" | "numeric")
                    && value.bytes().all(|byte| b"0123456789.".contains(&byte)) =>
            {
                value.to_owned()
            }
            Some(value) => format!("'{value}'::{ty}"),
        })
    }

    pub fn with_parameters(&self) -> (String, Vec<Option<&'static [u8]>>) {
        let text = self.fill(|number, (_, ty, _)| format!("${number}::{ty}"));
        (text, self.constants.iter().map(|(value, ..)| value.map(str::as_bytes)).collect())
    }

    fn fill(
        &self,
        write: impl Fn(usize, (Option<&'static str>, &'static str, bool)) -> String,
    ) -> String {
        let mut pieces = self.text.split(HOLE);
        let first = pieces.next().unwrap().to_owned();
        let rest = pieces.zip(&self.constants).zip(1..);
        rest.fold(first, |text, ((piece, &constant), number)| {
            text + &write(number, constant) + piece
        })
    }

    fn constant(&mut self, rng: &mut Rng, kind: &'static Kind, may_differ: bool) -> char {
        let rival = if may_differ { kind.rival(rng) } else { kind };
        let value = (rng.u8(..25) > 0).then(|| rival.value(rng));
        self.constants.push((value, rival.name, rival.name == kind.name && rng.bool()));
        HOLE
    }

    fn tree(&mut self, rng: &mut Rng, terms: &[Term], depth: u32) -> String {
        let connective = match rng.u8(..if depth == 0 { 1 } else { 8 }) {
            0..=2 => return self.test(rng, terms),
            3 => return format!("NOT {}", self.tree(rng, terms, depth - 1)),
            4 | 5 => " AND ",
            _ => " OR ",
        };
        let parts: Vec<_> =
            (0..rng.usize(2..4)).map(|_| self.tree(rng, terms, depth - 1)).collect();
        format!("({})", parts.join(connective))
    }

    fn test(&mut self, rng: &mut Rng, terms: &[Term]) -> String {
        let (Term { sql, kind }, other) = (rng.choice(terms).unwrap(), rng.choice(terms).unwrap());
        let comparison = rng.choice(COMPARISONS).unwrap();
        let not = if rng.u8(..4) == 0 { "NOT " } else { "" };
        let mut constant = |rng: &mut Rng, kind| self.constant(rng, kind, true);
        let test = match rng.u8(..14) {
            0 => format!("{} {comparison} {sql}", constant(rng, kind)),
            1 => format!("{sql} {not}BETWEEN {} AND {}", constant(rng, kind), constant(rng, kind)),
            2 => format!("{sql} IS {not}NULL"),
            3 => format!("{sql} IS {not}DISTINCT FROM {}", constant(rng, kind)),
            4 | 5 => {
                let list: Vec<_> = (0..rng.usize(1..5))
                    .map(|_| self.constant(rng, kind, false).to_string())
                    .collect();
                format!("{sql} {not}IN ({})", list.join(", "))
            }
            6 => format!(
                "({sql}, {}) {comparison} ({}, {})",
                other.sql,
                constant(rng, kind),
                constant(rng, other.kind)
            ),
            7 => {
                let row = |_| format!("({}, {})", constant(rng, kind), constant(rng, other.kind));
                format!(
                    "({sql}, {}) {not}IN ({})",
                    other.sql,
                    (0..3).map(row).collect::<Vec<_>>().join(", ")
                )
            }
            8..=10 if kind.is_string() => {
                self.constants.push((rng.choice(PATTERNS), "text", true));
                format!("{sql} {not}LIKE {HOLE}")
            }
            8 | 9 if kind.name == "bool" => sql.clone(),
            _ => format!("{sql} {comparison} {}", constant(rng, kind)),
        };
        format!("({test})")
    }
}
