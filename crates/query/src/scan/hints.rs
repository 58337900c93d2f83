//! The hints in `/*+ ... */`, as they apply to one table.

use bennu_plan::{SpanHint, TABLE};

use super::TableScan;

/// Phoenix's hints about work that bennu does otherwise or not at all. None can change a result.
#[rustfmt::skip]
const WITHOUT_EFFECT: &[&str] = &[
    "cdc_include", "forward_scan", "hash_aggregate", "no_cache",
    "no_child_parent_join_optimization", "no_index_server_merge", "no_seek_to_column",
    "no_star_join", "seek_to_column", "serial", "small", "use_data_over_index_table",
    "use_index_over_data_table", "use_persistent_cache", "use_sort_merge_join",
];

impl TableScan {
    pub(super) fn read_hints(&mut self, text: &str) {
        for (name, arguments) in parse(text) {
            match (name.as_str(), arguments.split_first()) {
                ("index", Some((table, indexes))) if !indexes.is_empty() => {
                    if self.is_called(table) {
                        indexes.iter().for_each(|index| self.prefer(index));
                    }
                }
                ("no_index", _)
                    if arguments.is_empty()
                        || arguments.iter().any(|table| self.is_called(table)) =>
                {
                    self.hints.paths = vec![TABLE];
                }
                ("no_index", _) => {}
                ("skip_scan", None) => self.hints.spans = Some(SpanHint::Skip),
                ("range_scan", None) => self.hints.spans = Some(SpanHint::Range),
                (name, _) if WITHOUT_EFFECT.contains(&name) => {}
                _ => self
                    .faulty_hints
                    .push(format!("hint {} is not understood", name.to_uppercase())),
            }
        }
    }

    /// The tables that hints name, so that the planner can tell of those that the query lacks.
    pub fn tables_in_hints(text: &str) -> Vec<String> {
        let index_hints = parse(text).into_iter().filter(|(name, _)| name == "index");
        index_hints.filter_map(|(_, arguments)| arguments.into_iter().next()).collect()
    }

    pub fn is_called(&self, name: &str) -> bool {
        name == self.name || name == self.table.name
    }

    fn prefer(&mut self, name: &str) {
        let is_named = |path| self.index(path).is_some_and(|index| index.name == name);
        let is_primary_key = self.table.primary_key.as_ref().is_some_and(|key| key.name == name);
        match (0..self.paths.len()).find(|&path| is_named(path)).or(is_primary_key.then_some(TABLE))
        {
            Some(path) => self.hints.paths.push(path),
            None => self.faulty_hints.push(format!(
                "hint INDEX cannot be followed: table \"{}\" has no usable index \"{name}\"",
                self.table.name
            )),
        }
    }
}

/// Each hint's name and the names in its brackets, folded as SQL folds them, without qualifiers.
fn parse(text: &str) -> Vec<(String, Vec<String>)> {
    let mut hints: Vec<(String, Vec<String>)> = Vec::new();
    let (mut word, mut is_quoted, mut in_brackets) = (String::new(), false, false);
    for character in text.chars().chain([' ']) {
        match character {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => word.push(character),
            '.' => word.clear(),
            '(' | ')' | ',' | '+' | ' ' | '\t' | '\r' | '\n' => {
                match hints.last_mut() {
                    _ if word.is_empty() => {}
                    Some((_, arguments)) if in_brackets => {
                        arguments.push(std::mem::take(&mut word))
                    }
                    _ => hints.push((std::mem::take(&mut word), Vec::new())),
                }
                in_brackets = character == '(' || in_brackets && character != ')';
            }
            _ => word.push(character.to_ascii_lowercase()),
        }
    }
    hints
}
