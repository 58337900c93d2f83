//! Rows laid out in psql's aligned format.

use std::fmt::{self, Write};

use bennu_query::OutputColumn;
use bennu_types::{Category, Style, Value};
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, PartialEq)]
enum Alignment {
    Left,
    Centre,
    Right,
}

pub struct Table {
    names: Vec<String>,
    alignments: Vec<Alignment>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(columns: &[OutputColumn]) -> Table {
        let alignment = |column: &OutputColumn| match column.ty.category() {
            Category::Numeric => Alignment::Right,
            _ => Alignment::Left,
        };
        Table {
            names: columns.iter().map(|column| printable(&column.name)).collect(),
            alignments: columns.iter().map(alignment).collect(),
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, values: &[Value], style: &Style) {
        let cell = |value: &Value| match value {
            Value::Null => String::new(),
            _ => printable(&value.to_text(style)),
        };
        self.rows.push(values.iter().map(cell).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = vec![0; self.names.len()];
        for row in self.rows.iter().chain([&self.names]) {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.split('\n').map(UnicodeWidthStr::width).fold(*width, usize::max);
            }
        }
        write_row(out, &self.names, &widths, &vec![Alignment::Centre; widths.len()])?;
        let rules: Vec<_> = widths.iter().map(|width| "-".repeat(width + 2)).collect();
        writeln!(out, "{}", if rules.is_empty() { "--".to_owned() } else { rules.join("+") })?;
        for row in &self.rows {
            write_row(out, row, &widths, &self.alignments)?;
        }
        match self.rows.len() {
            1 => writeln!(out, "(1 row)"),
            count => writeln!(out, "({count} rows)"),
        }
    }
}

/// A cell of several lines has a `+` after each but its last.
fn write_row(
    out: &mut fmt::Formatter<'_>,
    cells: &[String],
    widths: &[usize],
    alignments: &[Alignment],
) -> fmt::Result {
    let mut cells: Vec<_> = cells.iter().map(|cell| cell.split('\n').peekable()).collect();
    while cells.iter_mut().any(|lines| lines.peek().is_some()) {
        let mut line = String::new();
        for (column, lines) in cells.iter_mut().enumerate() {
            let text = lines.next().unwrap_or_default();
            let spare = widths[column] - text.width();
            let before = match alignments[column] {
                Alignment::Left => 0,
                Alignment::Centre => spare / 2,
                Alignment::Right => spare,
            };
            line.push_str(if column == 0 { " " } else { "| " });
            line.extend([&" ".repeat(before), text, &" ".repeat(spare - before)]);
            line.push(if lines.peek().is_some() { '+' } else { ' ' });
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Spells out the control characters, which would otherwise act on the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => {
                let column = shown.rsplit('\n').next().map_or(0, UnicodeWidthStr::width);
                shown.push_str(&" ".repeat(8 - column % 8));
            }
            '\r' => shown.push_str("\\r"),
            _ if character == '\n' || !character.is_control() => shown.push(character),
            _ => drop(write!(shown, "\\x{:02X}", u32::from(character))),
        }
    }
    shown
}
