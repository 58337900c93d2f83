//! The printed query of a view of one relation, cut into the pieces that `ALTER VIEW` changes.

use std::fmt;

use bennu_types::{Result, SqlError, quote_identifier};

use crate::AddedColumn;
use crate::lexer::{Kind, Lexer, quoted_text};

/// `SELECT targets FROM relation (definitions) condition`.
pub struct WidenedQuery {
    targets: Vec<String>,
    relation: String,
    definitions: Vec<AddedColumn>,
    condition: String,
}

impl AddedColumn {
    fn reference(&self) -> String {
        let parts = self.family.iter().chain([&self.name]).map(|part| quote_identifier(part));
        parts.collect::<Vec<_>>().join(".")
    }

    /// As a dynamic column.
    pub(crate) fn definition(&self) -> String {
        format!("{} {}", self.reference(), self.ty)
    }

    fn read(definition: &str) -> Option<Self> {
        let (first, rest) = leading_name(definition)?;
        let (family, (name, ty)) = match rest.strip_prefix('.') {
            Some(rest) => (Some(first), leading_name(rest)?),
            None => (None, (first, rest)),
        };
        Some(Self { family, name, ty: ty.trim().to_owned() })
    }

    fn full_name(&self) -> String {
        self.family.as_ref().map_or(self.name.clone(), |family| format!("{family}.{}", self.name))
    }
}

/// The name that a text begins with, and what follows it.
fn leading_name(text: &str) -> Option<(String, &str)> {
    let first = Lexer::new(text).next()?.ok()?;
    let (name, rest) = (&text[first.range.clone()], &text[first.range.end..]);
    match first.kind {
        Kind::Word => Some((name.to_owned(), rest)),
        Kind::QuotedWord => Some((quoted_text(name).into_owned(), rest)),
        _ => None,
    }
}

/// The pieces between the occurrences of a lexeme that no bracket encloses.
fn split<'t>(text: &'t str, separator: &str) -> Vec<&'t str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0);
    for lexeme in Lexer::new(text).map_while(Result::ok) {
        let own = &text[lexeme.range.clone()];
        depth -= i32::from(matches!(own, ")" | "]"));
        if depth == 0 && own == separator {
            pieces.push(text[start..lexeme.range.start].trim());
            start = lexeme.range.end;
        }
        depth += i32::from(matches!(own, "(" | "["));
    }
    pieces.push(text[start..].trim());
    pieces
}

impl WidenedQuery {
    /// `text` must be as the binder prints it, with keywords in capitals and operations in brackets.
    pub fn read(text: &str) -> Result<Self> {
        let unfit =
            || SqlError::unsupported("altering a view that is not a plain one of one table");
        Self::cut(text.trim().trim_end_matches(';')).ok_or_else(unfit)
    }

    fn cut(text: &str) -> Option<Self> {
        let has = |word| split(text, word).len() > 1;
        if ["DISTINCT", "GROUP", "HAVING", "UNION", "INTERSECT", "EXCEPT"].into_iter().any(has) {
            return None;
        }
        let [targets, from] = split(text.strip_prefix("SELECT")?, "FROM")[..] else { return None };
        let item = split(from, "WHERE")[0];
        let (relation, definitions) = match split(item, "(")[..] {
            [relation] => (relation, Vec::new()),
            [relation, list] => (relation, split(list.strip_suffix(')')?, ",")),
            _ => return None,
        };
        crate::parse_name(relation).ok()?;
        Some(Self {
            targets: split(targets, ",").into_iter().map(str::to_owned).collect(),
            relation: relation.to_owned(),
            definitions: definitions.into_iter().map(AddedColumn::read).collect::<Option<_>>()?,
            condition: from[item.len()..].to_owned(),
        })
    }

    /// Its name, as SQL spells it.
    pub fn relation(&self) -> &str {
        &self.relation
    }

    /// Whether it has a dynamic column with this qualifier.
    pub fn defines(&self, name: &str) -> bool {
        self.definitions.iter().any(|own| own.name == name)
    }

    pub fn add(&mut self, column: &AddedColumn) {
        // The family picks the column even if other families share the qualifier.
        let label = quote_identifier(&column.name);
        self.targets.push(format!("{} AS {label}", column.reference()));
        self.definitions.push(column.clone());
    }

    /// The dynamic column that a target merely shows.
    fn shown_by(&self, target: &str) -> Option<usize> {
        let (name, "") = leading_name(split(target, "AS")[0])? else { return None };
        let mut definitions = self.definitions.iter();
        let exact = definitions.clone().position(|own| own.full_name() == name);
        exact.or_else(|| definitions.position(|own| own.name == name))
    }

    /// The target that shows the dynamic column `family.qualifier`.
    pub fn position_of_added(&self, name: &str) -> Option<usize> {
        let wanted = self.definitions.iter().position(|own| own.full_name() == name)?;
        self.targets.iter().position(|target| self.shown_by(target) == Some(wanted))
    }

    /// Takes away a target, and the dynamic column that it shows.
    pub fn drop_added(&mut self, position: usize) -> Result<()> {
        let shown = self.targets.get(position).and_then(|target| self.shown_by(target));
        let refusal = || SqlError::unsupported("dropping a column that the view has not added");
        self.definitions.remove(shown.ok_or_else(refusal)?);
        self.targets.remove(position);
        Ok(())
    }
}

impl fmt::Display for WidenedQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SELECT {} FROM {}", self.targets.join(", "), self.relation)?;
        if !self.definitions.is_empty() {
            let definitions: Vec<_> =
                self.definitions.iter().map(AddedColumn::definition).collect();
            write!(f, " ({})", definitions.join(", "))?;
        }
        f.write_str(&self.condition)
    }
}
