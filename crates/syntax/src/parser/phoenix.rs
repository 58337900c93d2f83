//! Phoenix's statements that PostgreSQL has no counterpart of, and that define nothing.

use bennu_types::Result;
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use crate::grammar::is_word;
use crate::{Listing, Statement, identifier};

impl Cursor<'_> {
    pub(super) fn phoenix_statement(&mut self) -> Result<Option<Statement>> {
        Ok(Some(if self.eat("use") {
            Statement::Use(if self.eat("default") { None } else { Some(self.identifier()?) })
        } else if self.eat("open") {
            Statement::Open(self.identifier()?)
        } else if self.at_update_statistics() {
            self.update_statistics()?
        } else if self.eat_show("show tables") {
            let schema = self.eat("in").then(|| self.identifier()).transpose()?;
            Statement::List(Listing::Tables { schema, pattern: self.like_pattern()? })
        } else if self.eat("show create table") {
            Statement::ShowCreate(self.name()?)
        } else if self.eat_show("show schemas") {
            Statement::List(Listing::Schemas { pattern: self.like_pattern()? })
        } else {
            return Ok(None);
        }))
    }

    /// With a dot after them, the words begin the name of a setting.
    fn eat_show(&mut self, words: &str) -> bool {
        *self.peek(2) != Token::Period && self.eat(words)
    }

    fn like_pattern(&mut self) -> Result<Option<String>> {
        self.eat("like").then(|| self.string()).transpose()
    }

    /// `UPDATE statistics t SET a = 1` also updates a table of that name under the alias `t`, so it
    /// is Phoenix's only if what it sets is one of Phoenix's properties.
    fn at_update_statistics(&self) -> bool {
        let names_table = self.at("update statistics")
            && matches!(self.peek(2), Token::Word(_))
            && !is_word(self.peek(2), "set")
            && !is_word(self.peek(2), "as");
        if !names_table || !is_word(self.peek(3), "set") {
            return names_table;
        }
        let Token::Word(word) = self.peek(4) else { return false };
        let property = identifier(&word.to_ident(sqlparser::tokenizer::Span::empty()));
        property.starts_with("phoenix.") || property.eq_ignore_ascii_case("guide_posts_width")
    }

    /// The scope and the properties say how to gather statistics, of which bennu keeps none.
    fn update_statistics(&mut self) -> Result<Statement> {
        self.expect("update statistics")?;
        let table = self.name()?;
        self.choose(&[("all", ()), ("index", ()), ("columns", ())]);
        if self.eat("set") {
            self.list(|cursor| {
                cursor.label()?;
                cursor.expect_token(Token::Eq)?;
                cursor.constant()
            })?;
        }
        Ok(Statement::UpdateStatistics(table))
    }
}
