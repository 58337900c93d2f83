//! Names as PostgreSQL reads them: folded to lower case unless quoted, and of bounded length.

use std::fmt;

use bennu_types::{Location, Notice, Result, SqlError, SqlState};
use sqlparser::ast::{Ident, ObjectName};
use sqlparser::tokenizer::Span;

use crate::lexer::{Kind, Lexer, quoted_text};

/// Longer names are cut to this many bytes.
pub const MAX_NAME_BYTES: usize = 63;

/// The name that an identifier spells.
pub fn identifier(ident: &Ident) -> String {
    let kept = &ident.value[..ident.value.floor_char_boundary(MAX_NAME_BYTES)];
    match ident.quote_style {
        Some(_) => kept.to_owned(),
        None => kept.to_ascii_lowercase(),
    }
}

/// A notice for each name in the text that is too long, up to the first fault in it.
pub fn truncations(sql: &str) -> Vec<Notice> {
    let lexemes = Lexer::new(sql).map_while(Result::ok);
    let names = lexemes.filter(|lexeme| lexeme.range.len() > MAX_NAME_BYTES).filter_map(|lexeme| {
        match lexeme.kind {
            Kind::Word => Some(sql[lexeme.range].to_ascii_lowercase()),
            Kind::QuotedWord => Some(quoted_text(&sql[lexeme.range]).into_owned()),
            _ => None,
        }
    });
    let notice = |name: String| {
        let kept = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let message = format!("identifier \"{name}\" will be truncated to \"{kept}\"");
        Notice::new(SqlState::NAME_TOO_LONG, message)
    };
    names.filter(|name| name.len() > MAX_NAME_BYTES).map(notice).collect()
}

/// Where a span begins, unless it is the empty span of a node that has none.
pub fn location(span: Span) -> Option<Location> {
    let line = u32::try_from(span.start.line).ok().filter(|&line| line > 0)?;
    Some(Location { line, column: u32::try_from(span.start.column).ok()? })
}

/// The possibly qualified name of a table, index, view or sequence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Name {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub name: String,
    pub location: Option<Location>,
}

impl Name {
    /// Leaves out the dynamic columns that may follow the name of a table in FROM.
    pub fn from_ast(name: &ObjectName) -> Result<Name> {
        let parts = name.0.iter().filter(|part| crate::dynamic::arguments(part).is_none());
        let parts: Option<Vec<_>> = parts.map(|part| part.as_ident()).collect();
        Name::from_parts(&parts.ok_or_else(|| SqlError::unsupported("a computed name"))?)
    }

    pub(crate) fn from_parts(parts: &[&Ident]) -> Result<Name> {
        let location = parts.first().and_then(|first| location(first.span));
        let mut folded: Vec<String> = parts.iter().map(|part| identifier(part)).collect();
        if folded.len() > 3 {
            let message =
                format!("improper qualified name (too many dotted names): {}", folded.join("."));
            return Err(located(SqlError::new(SqlState::SYNTAX_ERROR, message), location));
        }
        let name = folded.pop().unwrap_or_default();
        Ok(Name { schema: folded.pop(), database: folded.pop(), name, location })
    }
}

/// The parts joined by dots and not quoted, as error messages show a name.
impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for qualifier in self.database.iter().chain(&self.schema) {
            write!(out, "{qualifier}.")?;
        }
        out.write_str(&self.name)
    }
}

pub(crate) fn located(error: SqlError, location: Option<Location>) -> SqlError {
    match location {
        Some(location) => error.at(location),
        None => error,
    }
}
