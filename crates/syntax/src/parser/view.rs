//! `CREATE VIEW`, also in Phoenix's form with columns of its own.
//!
//! Those are dynamic columns of the view's table, so they are moved into its query.

use bennu_types::{Result, quote_identifier};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, malformed};
use crate::{CreateView, Ddl, Distribution, Written, parse_query};

impl Cursor<'_> {
    pub(super) fn create_view(&mut self, or_replace: bool) -> Result<Ddl> {
        let if_not_exists = !or_replace && self.eat("if not exists");
        let name = self.name()?;
        let adds_columns = *self.peek(0) == Token::LParen
            && matches!(self.peek(2), Token::Word(_) | Token::Period);
        let (mut columns, mut added) = (Vec::new(), Vec::new());
        match adds_columns {
            true => added = self.bracketed_list(Self::added_column)?,
            false => columns = self.optional_list(Self::identifier)?,
        }
        self.refuse("CREATE VIEW ...", &["with"])?;
        if adds_columns && !self.at("as") {
            let refusal = self.unsupported("a view that maps an HBase table");
            return refusal.map_err(|error| error.with_hint("Use CREATE FOREIGN TABLE."));
        }
        self.expect("as")?;
        let query = match self.at_query() {
            true if adds_columns => self.widened_query(&added)?,
            true => self.written(|parser| Parser::parse_query(parser).map(|query| *query))?,
            false => return self.unexpected(),
        };
        self.refuse(
            "",
            &["with check option", "with cascaded check option", "with local check option"],
        )?;
        let mut options = Distribution::default();
        if matches!(self.peek(1), Token::Eq) && self.storage_clause(&mut options)? {
            let wide = &options.wide;
            if wide.given.len() > wide.inert.len() || options.salt_buckets.is_some() {
                return self.unsupported("a view with its own salt, versions or TTL");
            }
        }
        Ok(Ddl::CreateView(CreateView { name, or_replace, if_not_exists, columns, query }))
    }

    /// As the text of a dynamic column.
    fn added_column(&mut self) -> Result<String> {
        let (family, name) = self.family_and_name()?;
        let ty = self.written(Parser::parse_data_type)?.text;
        self.eat("null");
        self.refuse("a view's column with", &["not null", "default", "primary key", "constraint"])?;
        let parts = family.iter().chain([&name]).map(|part| quote_identifier(part));
        Ok(format!("{} {ty}", parts.collect::<Vec<_>>().join(".")))
    }

    fn widened_query(&mut self, added: &[String]) -> Result<Written<sqlparser::ast::Query>> {
        let place = self.location();
        if !(self.eat("select") && self.eat_token(Token::Mul) && self.eat("from")) {
            let message = "a view that adds columns must be SELECT * FROM one table or view";
            return Err(malformed(message, place));
        }
        let table = self.dotted()?;
        let table =
            table.iter().map(|part| quote_identifier(&crate::identifier(part)).into_owned());
        let (table, added) = (table.collect::<Vec<_>>().join("."), added.join(", "));
        let mut text = format!("SELECT * FROM {table} ({added})");
        if self.eat("where") {
            text += &format!(" WHERE {}", self.expression()?.text);
        }
        Ok(Written { ast: Box::new(parse_query(&text)?), text })
    }
}
