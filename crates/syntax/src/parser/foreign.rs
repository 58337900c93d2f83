//! `CREATE FOREIGN TABLE`.

use bennu_types::{Result, SortOrder, SqlError, SqlState};
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, read_all};
use crate::name::located;
use crate::{Constraint, ConstraintKind, CreateForeignTable, Ddl, OrderedColumn};

const OPTIONS: [&str; 3] = ["table", "key", "families"];

impl Cursor<'_> {
    pub(super) fn create_foreign_table(&mut self) -> Result<Ddl> {
        let if_not_exists = self.eat("if not exists");
        let name = self.name()?;
        self.refuse("CREATE FOREIGN TABLE ...", &["partition of"])?;
        let (mut columns, mut constraints) = (Vec::new(), Vec::new());
        self.expect_token(Token::LParen)?;
        if !self.eat_token(Token::RParen) {
            self.list(|cursor| {
                cursor.refuse("CREATE FOREIGN TABLE ...", &["like"])?;
                if cursor.at_table_constraint() {
                    constraints.push(cursor.table_constraint()?);
                } else {
                    columns.push(cursor.column_definition(&name, &mut constraints)?);
                }
                Ok(())
            })?;
            self.expect_token(Token::RParen)?;
        }
        self.refuse("CREATE FOREIGN TABLE ...", &["inherits"])?;
        self.expect("server")?;
        let mut statement = CreateForeignTable {
            name,
            if_not_exists,
            columns,
            constraints,
            server: self.identifier()?,
            table: None,
            families: Vec::new(),
        };
        if self.eat("options") {
            let mut given = Vec::new();
            self.bracketed_list(|cursor| cursor.foreign_option(&mut statement, &mut given))?;
        }
        Ok(Ddl::CreateForeignTable(statement))
    }

    fn foreign_option(
        &mut self,
        statement: &mut CreateForeignTable,
        given: &mut Vec<String>,
    ) -> Result<()> {
        let location = self.location();
        let (name, value) = (self.label()?, self.string()?);
        let fail = |state, message: String| located(SqlError::new(state, message), location);
        let unreadable = |_| {
            let message = format!("invalid value for option \"{name}\": \"{value}\"");
            fail(SqlState::INVALID_PARAMETER_VALUE, message)
        };
        if given.contains(&name) {
            let message = format!("option \"{name}\" provided more than once");
            return Err(fail(SqlState::DUPLICATE_OBJECT, message));
        }
        match name.as_str() {
            "table" => statement.table = Some(value.clone()),
            "key" => {
                let names = read_all(&value, |it| it.list(Cursor::label)).map_err(unreadable)?;
                let column = |name| OrderedColumn { name, order: SortOrder::Ascending, location };
                let kind = ConstraintKind::PrimaryKey(names.into_iter().map(column).collect());
                let key = Constraint { name: None, kind, not_valid: false, location };
                statement.constraints.push(key);
            }
            "families" => {
                let member = |cursor: &mut Cursor| {
                    let family = cursor.label()?;
                    cursor.expect_token(Token::Period)?;
                    Ok((family, cursor.label()?))
                };
                statement.families = read_all(&value, |it| it.list(member)).map_err(unreadable)?;
            }
            _ => {
                let hint = format!("Valid options in this context are: {}.", OPTIONS.join(", "));
                let message = format!("invalid option \"{name}\"");
                return Err(fail(SqlState::FDW_INVALID_OPTION_NAME, message).with_hint(hint));
            }
        }
        given.push(name);
        Ok(())
    }
}
