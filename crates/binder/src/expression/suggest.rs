//! The hint that names the column that was probably meant.

use bennu_types::SqlError;

use crate::scope::{Item, ItemKind};

/// How many edits the names of a column and of its table may be away, together.
const MAX_EDITS: usize = 3;

fn edits(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.chars().count()).collect();
    for old in from.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (place, new) in to.chars().enumerate() {
            let replaced = diagonal + usize::from(old != new);
            diagonal = row[place + 1];
            row[place + 1] = replaced.min(diagonal + 1).min(row[place] + 1);
        }
    }
    row[row.len() - 1]
}

/// Adds the nearest column, or the nearest two. More that are as near would be no help.
pub(super) fn with_nearest_column<'a>(
    error: SqlError,
    items: impl Iterator<Item = &'a Item>,
    qualifier: Option<&str>,
    name: &str,
) -> SqlError {
    let mut candidates = Vec::new();
    for item in items.filter(|item| !matches!(item.kind, ItemKind::Join) && !item.is_row_version) {
        let table = item.display_name();
        let to_table = qualifier.map_or(0, |qualifier| edits(qualifier, table));
        for attribute in &item.attributes {
            let to_column = edits(name, &attribute.label);
            if to_column <= name.len() / 2 && to_table + to_column <= MAX_EDITS {
                candidates.push((
                    to_table + to_column,
                    format!("the column \"{table}.{}\"", attribute.label),
                ));
            }
        }
    }
    let least = candidates.iter().map(|(edits, _)| *edits).min();
    let nearest: Vec<_> = candidates
        .into_iter()
        .filter(|(edits, _)| Some(*edits) == least)
        .map(|(_, column)| column)
        .collect();
    match nearest.len() {
        1 | 2 => {
            error.with_hint(format!("Perhaps you meant to reference {}.", nearest.join(" or ")))
        }
        _ => error,
    }
}
