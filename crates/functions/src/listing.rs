//! Every function and operator by name, for the manual.

use std::collections::BTreeSet;

use crate::{aggregate, scalar, sets, window};

/// A group of functions, much as PostgreSQL's manual has them.
#[derive(Debug)]
pub struct Chapter {
    pub title: &'static str,
    pub operators: BTreeSet<&'static str>,
    pub functions: BTreeSet<&'static str>,
}

pub fn chapters() -> Vec<Chapter> {
    let chapter = |title, names: Vec<&'static str>| {
        let (functions, operators) = names.into_iter().partition(|it| crate::declare::is_word(it));
        Chapter { title, operators, functions }
    };
    let scalars = scalar::CHAPTERS.iter().map(|&(title, tables)| {
        let names = tables.iter().copied().flatten().flat_map(|overload| overload.names).copied();
        let nullif = (title == scalar::CONDITIONAL).then_some(scalar::conditional::NULLIF);
        chapter(title, names.chain(nullif).collect())
    });
    let phoenix = scalar::phoenix_overloads().flat_map(|overload| overload.names).copied();
    let phoenix =
        phoenix.chain(aggregate::leading_names()).chain([aggregate::APPROX_COUNT_DISTINCT]);
    let others = [
        chapter("Set-returning", sets::names().collect()),
        chapter("Aggregate", aggregate::names().collect()),
        chapter("Window", window::names().collect()),
        chapter("Added or extended by Phoenix", phoenix.collect()),
    ];
    scalars.chain(others).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
    const MARK: &str = "<!-- The rest is generated: REWRITE=1 cargo test -p bennu-functions -->\n";

    fn paragraph(names: &BTreeSet<&str>) -> String {
        let (mut text, mut width) = (String::new(), usize::MAX / 2);
        for name in names {
            let breaks = width + name.len() + 3 > 100;
            width = if breaks { 0 } else { width } + name.len() + 3;
            text += &format!("{}`{name}`", if breaks { '\n' } else { ' ' });
        }
        if names.is_empty() { text } else { text + "\n" }
    }

    #[test]
    fn the_manual_lists_every_function() {
        let manual = std::fs::read_to_string(MANUAL).unwrap();
        let mut wanted = format!("{}{MARK}", manual.split_once(MARK).unwrap().0);
        for chapter in super::chapters() {
            let (operators, functions) =
                (paragraph(&chapter.operators), paragraph(&chapter.functions));
            wanted += &format!("\n### {}\n{operators}{functions}", chapter.title);
        }
        match std::env::var_os("REWRITE") {
            Some(_) => std::fs::write(MANUAL, wanted).unwrap(),
            None => assert_eq!(manual, wanted, "docs/functions.md is stale: run with REWRITE=1"),
        }
    }
}
