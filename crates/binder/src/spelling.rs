//! Making text that the catalog keeps mean the same to every session.
//!
//! Kept text is read in the default style. A literal that its writer's style reads otherwise, such
//! as `'06/02/2023'` or a `timestamptz` without an offset, is kept in a spelling that all read alike.

use std::collections::BTreeMap;

use bennu_types::{Result, SqlError, Style, Type, Value, quote_literal};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

/// By the text of each string literal.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spellings(BTreeMap<String, Literal>);

#[derive(Clone, Debug, Default)]
struct Literal {
    meanings: Vec<(Type, Value)>,
    /// What is kept in its place.
    respelled: Option<String>,
}

impl Spellings {
    /// Notes that the writer's style reads `text` as `value`. Literals with the same text get the
    /// same spelling, so one must be found that has all their meanings.
    pub fn note(&mut self, text: &str, ty: Type, value: &Value, style: &Style) -> Result<()> {
        let literal = self.0.entry(text.to_owned()).or_default();
        if !literal.meanings.iter().any(|(known, _)| *known == ty) {
            literal.meanings.push((ty, value.clone()));
        }
        let means_all = |spelling: &str| {
            let read = |ty: Type| ty.parse(spelling, &Style::default());
            literal.meanings.iter().all(|(ty, value)| read(*ty).is_ok_and(|it| it == *value))
        };
        if !means_all(literal.respelled.as_deref().unwrap_or(text)) {
            let plain = value.to_text(&Style { zone: style.zone.clone(), ..Style::default() });
            if !means_all(&plain) {
                let text = quote_literal(text);
                return Err(SqlError::unsupported(format!(
                    "keeping {text} as values of two types"
                ))
                .with_hint("Write dates as in ISO 8601, and instants with their offset."));
            }
            literal.respelled = Some(plain);
        }
        Ok(())
    }

    pub fn apply(&self, sql: String) -> String {
        if self.0.values().all(|literal| literal.respelled.is_none()) {
            return sql;
        }
        let tokens = Tokenizer::new(&PostgreSqlDialect {}, &sql).tokenize_with_location();
        let (mut kept, mut copied) = (String::new(), 0);
        for token in tokens.iter().flatten() {
            let text = match &token.token {
                Token::SingleQuotedString(text)
                | Token::EscapedStringLiteral(text)
                | Token::UnicodeStringLiteral(text) => text,
                Token::DollarQuotedString(quoted) => &quoted.value,
                _ => continue,
            };
            if let Some(plain) = self.0.get(text).and_then(|literal| literal.respelled.as_ref()) {
                kept += &sql[copied..offset(&sql, token.span.start)];
                kept += &quote_literal(plain);
                copied = offset(&sql, token.span.end);
            }
        }
        kept + &sql[copied..]
    }
}

fn offset(sql: &str, Location { line, column }: Location) -> usize {
    let start: usize = sql.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
    start + sql[start..].chars().take(column as usize - 1).map(char::len_utf8).sum::<usize>()
}
