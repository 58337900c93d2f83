//! `CREATE VIEW` and `ALTER VIEW`, also in Phoenix's forms with columns of the view's own.
//!
//! Those are dynamic columns of the view's table, so they are moved into its query.

use bennu_types::{Result, quote_identifier};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, malformed};
use crate::grammar::is_word;
use crate::{AddedColumn, AlterView, CreateView, Ddl, Name, ViewAction, Written, parse_query};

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
            true if adds_columns || self.at_table_and_option() => self.widened_query(&added)?,
            true => self.written(|parser| Parser::parse_query(parser).map(|query| *query))?,
            false => return self.unexpected(),
        };
        self.refuse(
            "",
            &["with check option", "with cascaded check option", "with local check option"],
        )?;
        if *self.peek(1) == Token::Eq {
            self.view_options()?;
        }
        Ok(Ddl::CreateView(CreateView { name, or_replace, if_not_exists, columns, query }))
    }

    pub(super) fn alter_view(&mut self, name: Name, if_exists: bool) -> Result<Ddl> {
        self.refuse("ALTER VIEW ...", &["alter", "reset"])?;
        let action = if self.eat("add") {
            self.eat("column");
            let if_not_exists = self.eat("if not exists");
            let columns = self.list(Self::added_column)?;
            if *self.peek(1) == Token::Eq {
                self.view_options()?;
            }
            self.cascade_index()?;
            ViewAction::Add { columns, if_not_exists }
        } else if self.eat("drop") {
            self.eat("column");
            let if_exists = self.eat("if exists");
            ViewAction::Drop { columns: self.list(Self::column_name)?, if_exists }
        } else {
            self.expect("set")?;
            if *self.peek(0) == Token::LParen {
                return self.unsupported("ALTER VIEW ... SET (option)");
            }
            if self.at_end() {
                return self.unexpected();
            }
            self.view_options()?;
            ViewAction::SetOptions
        };
        Ok(Ddl::AlterView(AlterView { name, if_exists, action }))
    }

    /// Takes those that cannot change a result, and drops them.
    fn view_options(&mut self) -> Result<()> {
        let options = self.storage_options()?;
        if options.wide.given.len() > options.wide.inert.len() || options.salt_buckets.is_some() {
            return self.unsupported("a view with its own salt, versions or TTL");
        }
        Ok(())
    }

    /// `SELECT * FROM t option = ...`, where a query's parser would take the option for an alias.
    fn at_table_and_option(&self) -> bool {
        let option = if *self.peek(4) == Token::Period { 6 } else { 4 };
        self.at("select")
            && *self.peek(1) == Token::Mul
            && is_word(self.peek(2), "from")
            && matches!(self.peek(option), Token::Word(_))
            && *self.peek(option + 1) == Token::Eq
    }

    fn added_column(&mut self) -> Result<AddedColumn> {
        self.refuse("a view with its own", &["constraint"])?;
        let (family, name) = self.family_and_name()?;
        let ty = self.written(Parser::parse_data_type)?.text;
        self.eat("null");
        self.refuse("a view's column with", &["not null", "default", "primary key", "constraint"])?;
        Ok(AddedColumn { family, name, ty })
    }

    fn widened_query(&mut self, added: &[AddedColumn]) -> Result<Written<sqlparser::ast::Query>> {
        let place = self.location();
        if !(self.eat("select") && self.eat_token(Token::Mul) && self.eat("from")) {
            let message = "a view that adds columns must be SELECT * FROM one table or view";
            return Err(malformed(message, place));
        }
        let table = self.dotted()?;
        let table =
            table.iter().map(|part| quote_identifier(&crate::identifier(part)).into_owned());
        let table = table.collect::<Vec<_>>().join(".");
        let added = added.iter().map(AddedColumn::definition).collect::<Vec<_>>().join(", ");
        let mut text = format!("SELECT * FROM {table}");
        if !added.is_empty() {
            text += &format!(" ({added})");
        }
        if self.eat("where") {
            text += &format!(" WHERE {}", self.expression()?.text);
        }
        Ok(Written { ast: Box::new(parse_query(&text)?), text })
    }
}
