//! `CREATE TABLE` and `ALTER TABLE`.

use bennu_types::Result;
use sqlparser::ast::{Expr, SelectInto, SetExpr};
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, malformed};
use crate::grammar::is_word;
use crate::{
    AlterTable, ColumnAction, Copied, CreateTable, CreateTableAs, DataStatement, Ddl, Like, Name,
    RelationKind, SequenceOptions, Statement, TableAction,
};

#[rustfmt::skip]
const MISSING_TABLE_ACTIONS: &[&str] = &[
    "attach partition", "cluster on", "detach partition", "disable", "enable", "force", "inherit",
    "no force", "no inherit", "not of", "of", "owner to", "replica identity", "set access method",
    "set logged", "set tablespace", "set unlogged", "set without",
];

const TABLE_ACTIONS: &[&str] = &["add", "alter", "drop", "reset", "set", "validate constraint"];

/// Only the first SELECT of a query may have an INTO.
fn take_into(mut body: &mut SetExpr) -> Option<SelectInto> {
    loop {
        body = match body {
            SetExpr::Select(select) => return select.into.take(),
            SetExpr::SetOperation { left, .. } => left,
            SetExpr::Query(query) => &mut query.body,
            _ => return None,
        };
    }
}

impl Cursor<'_> {
    pub(super) fn create_table(&mut self, is_immutable: bool) -> Result<Statement> {
        let if_not_exists = self.eat("if not exists");
        let name = self.name()?;
        self.refuse("CREATE TABLE ...", &["of", "partition of"])?;
        if *self.peek(0) != Token::LParen || matches!(self.peek(2), Token::Comma | Token::RParen) {
            return self.create_table_as(name, if_not_exists);
        }
        let (mut columns, mut likes, mut constraints) = (Vec::new(), Vec::new(), Vec::new());
        self.expect_token(Token::LParen)?;
        if !self.eat_token(Token::RParen) {
            self.list(|cursor| {
                if cursor.eat("like") {
                    likes.push(cursor.like(columns.len())?);
                } else if cursor.at_table_constraint() {
                    constraints.push(cursor.table_constraint()?);
                } else {
                    columns.push(cursor.column_definition(&name, &mut constraints)?);
                }
                Ok(())
            })?;
            self.expect_token(Token::RParen)?;
        }
        let mut distribution = self.storage_options()?;
        if is_immutable && !distribution.wide.given.iter().any(|name| name == "immutable_rows") {
            distribution.wide.set(None, "immutable_rows", Some("true".to_owned()))?;
        }
        Ok(Statement::Ddl(Ddl::CreateTable(CreateTable {
            name,
            if_not_exists,
            columns,
            likes,
            constraints,
            distribution,
        })))
    }

    /// No column has settings of storage, compression or statistics to copy.
    fn like(&mut self, position: usize) -> Result<Like> {
        use Copied::{Comments, Constraints, Defaults, Generated, Identity, Indexes};
        let (source, mut included) = (self.name()?, Vec::new());
        while let Some(includes) = self.choose(&[("including", true), ("excluding", false)]) {
            let parts: &[Copied] = self.expect_choice(&[
                ("all", &[Comments, Constraints, Defaults, Generated, Identity, Indexes][..]),
                ("comments", &[Comments]),
                ("constraints", &[Constraints]),
                ("defaults", &[Defaults]),
                ("generated", &[Generated]),
                ("identity", &[Identity]),
                ("indexes", &[Indexes]),
                ("compression", &[]),
                ("statistics", &[]),
                ("storage", &[]),
            ])?;
            included.retain(|part| !parts.contains(part));
            included.extend(parts.iter().filter(|_| includes));
        }
        Ok(Like { source, position, included })
    }

    fn create_table_as(&mut self, name: Name, if_not_exists: bool) -> Result<Statement> {
        let columns = self.optional_list(Self::identifier)?;
        let distribution = self.storage_options()?;
        self.expect("as")?;
        self.refuse("CREATE TABLE AS", &["execute"])?;
        let query = self.query()?;
        let with_data = self.choose(&[("with data", true), ("with no data", false)]) != Some(false);
        Ok(Statement::CreateTableAs(CreateTableAs {
            name,
            if_not_exists,
            columns,
            distribution,
            query,
            with_data,
        }))
    }

    /// `SELECT ... INTO name` is another spelling of `CREATE TABLE name AS`.
    pub(super) fn query_or_select_into(&mut self) -> Result<Statement> {
        let mut into = None;
        let query = self.tree(|parser| {
            let mut query = parser.parse_query()?;
            into = take_into(&mut query.body);
            Ok(query)
        })?;
        let query = DataStatement::from(*query);
        let name = match into.as_ref().map(|into| &into.targets[..]) {
            None => return Ok(Statement::Data(query)),
            Some([Expr::Identifier(name)]) => Name::from_parts(&[name])?,
            Some([Expr::CompoundIdentifier(parts)]) => Name::from_parts(&Vec::from_iter(parts))?,
            Some(_) => return Err(malformed("INTO must be followed by one table's name", None)),
        };
        let kinds = ["temp", "temporary", "unlogged", "local", "global"];
        if !self.at_end() && kinds.contains(&name.name.as_str()) {
            return self.unsupported(&format!("SELECT INTO {}", name.name.to_uppercase()));
        }
        Ok(Statement::CreateTableAs(CreateTableAs {
            name,
            if_not_exists: false,
            columns: Vec::new(),
            distribution: Default::default(),
            query,
            with_data: true,
        }))
    }

    pub(super) fn alter_table(
        &mut self,
        kind: RelationKind,
        name: Name,
        if_exists: bool,
    ) -> Result<Ddl> {
        let mut actions = vec![self.table_action(&name)?];
        while self.eat_token(Token::Comma) {
            let is_action =
                TABLE_ACTIONS.iter().chain(MISSING_TABLE_ACTIONS).any(|words| self.at(words));
            // Phoenix says ADD or DROP COLUMN once for a list of columns.
            actions.push(match actions.last() {
                Some(&TableAction::AddColumn { if_not_exists, .. }) if !is_action => {
                    self.added_table_column(&name, if_not_exists)?
                }
                Some(&TableAction::DropColumn { if_exists, .. }) if !is_action => {
                    let name = self.column_name()?;
                    TableAction::DropColumn { name, if_exists, behavior: self.drop_behavior() }
                }
                _ => self.table_action(&name)?,
            });
        }
        if matches!(actions.last(), Some(TableAction::AddColumn { .. })) {
            if matches!(self.peek(1), Token::Eq | Token::Period) {
                actions.push(TableAction::SetOptions(Box::new(self.changed_options()?)));
            }
            self.cascade_index()?;
        }
        Ok(Ddl::AlterTable(AlterTable { kind, name, if_exists, actions }))
    }

    /// Any index may serve a query that names the new columns, so none has to gain them.
    pub(super) fn cascade_index(&mut self) -> Result<()> {
        if self.eat("cascade index") && !self.eat("all") {
            self.list(Self::name)?;
        }
        Ok(())
    }

    fn added_table_column(&mut self, table: &Name, if_not_exists: bool) -> Result<TableAction> {
        let mut constraints = Vec::new();
        let column = self.column_definition(table, &mut constraints)?;
        Ok(TableAction::AddColumn { column, constraints, if_not_exists })
    }

    fn table_action(&mut self, table: &Name) -> Result<TableAction> {
        self.refuse("ALTER TABLE ...", MISSING_TABLE_ACTIONS)?;
        if self.eat("add") {
            if self.at_table_constraint() {
                return self.table_constraint().map(TableAction::AddConstraint);
            }
            self.eat("column");
            let if_not_exists = self.eat("if not exists");
            self.added_table_column(table, if_not_exists)
        } else if self.eat("set") {
            Ok(TableAction::SetOptions(Box::new(self.changed_options()?)))
        } else if self.eat("reset") {
            Ok(TableAction::SetOptions(Box::new(self.reset_options()?)))
        } else if self.eat("drop constraint") {
            let (if_exists, name) = (self.eat("if exists"), self.identifier()?);
            Ok(TableAction::DropConstraint { name, if_exists, behavior: self.drop_behavior() })
        } else if self.eat("drop") {
            self.eat("column");
            let (if_exists, name) = (self.eat("if exists"), self.column_name()?);
            Ok(TableAction::DropColumn { name, if_exists, behavior: self.drop_behavior() })
        } else if self.eat("validate constraint") {
            self.identifier().map(TableAction::ValidateConstraint)
        } else if self.eat("alter constraint") {
            Ok(TableAction::AlterConstraint {
                name: self.identifier()?,
                deferral: self.deferral()?,
            })
        } else {
            self.expect("alter")?;
            self.eat("column");
            Ok(TableAction::AlterColumn {
                name: self.column_name()?,
                action: self.column_action()?,
            })
        }
    }

    fn column_action(&mut self) -> Result<ColumnAction> {
        let missing = ["set statistics", "set storage", "set compression", "reset", "options"];
        self.refuse("ALTER COLUMN ...", &missing)?;
        if self.at("set") && *self.peek(1) == Token::LParen {
            return self.unsupported("ALTER COLUMN ... SET (option)");
        }
        if self.eat("type") || self.eat("set data type") {
            let (ty, narrowed) = self.declared_type()?;
            self.collation()?;
            let using = if self.eat("using") { Some(self.expression()?) } else { None };
            Ok(ColumnAction::SetType { ty, narrowed, using })
        } else if self.eat("set default") {
            self.expression().map(ColumnAction::SetDefault)
        } else if self.eat("set expression as") {
            self.bracketed(Self::expression).map(ColumnAction::SetExpression)
        } else if self.eat("drop expression") {
            Ok(ColumnAction::DropExpression { if_exists: self.eat("if exists") })
        } else if self.eat("drop identity") {
            Ok(ColumnAction::DropIdentity { if_exists: self.eat("if exists") })
        } else if self.eat("add generated") {
            self.identity().map(ColumnAction::AddIdentity)
        } else if self.at("restart") || (self.at("set") && !is_word(self.peek(1), "not")) {
            self.identity_changes()
        } else {
            self.expect_choice(&[
                ("drop default", ColumnAction::DropDefault),
                ("set not null", ColumnAction::SetNotNull),
                ("drop not null", ColumnAction::DropNotNull),
            ])
        }
    }

    fn identity_changes(&mut self) -> Result<ColumnAction> {
        let (mut generated, mut options) = (None, Box::<SequenceOptions>::default());
        loop {
            if self.eat("set generated") {
                generated = Some(self.generated()?);
            } else if self.at("restart") || self.eat("set") {
                if self.at("as") || self.at("owned") || !self.sequence_option(&mut options)? {
                    return self.unexpected();
                }
            } else {
                return Ok(ColumnAction::SetIdentity { generated, options });
            }
        }
    }
}
