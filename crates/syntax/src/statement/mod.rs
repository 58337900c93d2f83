//! The statements that bennu runs.

mod access;
mod ddl;
mod index;
mod session;
mod table;

pub use access::*;
pub use ddl::*;
pub use index::*;
pub use session::*;
pub use table::*;

use bennu_types::Location;
use sqlparser::ast;

use crate::Name;

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Data(DataStatement),
    /// `statement` is [`Statement::Data`] or [`Statement::Execute`].
    Explain {
        options: ExplainOptions,
        statement: Box<Statement>,
    },
    Ddl(Ddl),
    /// Apart from [`Ddl`], because it also runs a query.
    CreateTableAs(CreateTableAs),
    /// `CHECK INDEX` or `CHECK TABLE`, which return rows.
    Check(CheckTarget),
    Copy(Copy),
    Upkeep(Upkeep),
    Transaction(TransactionControl),
    Lock(Lock),
    Set(Set),
    Reset(Selection),
    Show(Selection),
    Declare(Declare),
    Fetch(Fetch),
    Move(Fetch),
    Close(Selection),
    Prepare(Prepare),
    Execute(Execute),
    Deallocate(Selection),
    Discard(Discard),
    Unlisten,
    /// `CREATE EXTENSION` of one that is built in, which changes nothing.
    BuiltInExtension,
    /// Phoenix's `USE schema`; `None` for `USE DEFAULT`.
    Use(Option<String>),
    /// Phoenix's `OPEN cursor`.
    Open(String),
    UpdateStatistics(Name),
    List(Listing),
    /// `SHOW CREATE TABLE`.
    ShowCreate(Name),
}

/// A query or a write.
#[derive(Clone, Debug, PartialEq)]
pub struct DataStatement {
    /// A `Query`, `Insert`, `Update` or `Delete`. A write that follows `WITH` is a `Query`'s body.
    pub ast: Box<ast::Statement>,
}

/// Whether it was spelled `UPSERT`.
pub fn is_upsert(insert: &ast::Insert) -> bool {
    crate::grammar::is_word(&insert.insert_token.0.token, "upsert")
}

impl From<ast::Query> for DataStatement {
    fn from(query: ast::Query) -> Self {
        DataStatement { ast: Box::new(ast::Statement::Query(Box::new(query))) }
    }
}

/// A piece of SQL that the catalog keeps, with the text that parses to it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Written<T> {
    pub ast: Box<T>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExplainOptions {
    pub analyze: bool,
    /// Whether to show estimated row counts.
    pub costs: bool,
    /// Whether to show each node's time. Only with `analyze`.
    pub timing: bool,
    /// Whether to show the whole statement's time.
    pub summary: bool,
    /// `FORMAT JSON`
    pub json: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Copy {
    pub direction: CopyDirection,
    pub endpoint: CopyEndpoint,
    /// The old syntax is given in the new one's terms: `CSV HEADER` is `format csv, header`.
    pub options: Vec<NamedOption>,
    /// Which rows to load.
    pub condition: Option<Written<ast::Expr>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CopyEndpoint {
    Client,
    /// One on the server.
    File(String),
    Program,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CopyDirection {
    /// No columns means all.
    In { table: Name, columns: Vec<String> },
    /// No columns means all.
    Out { table: Name, columns: Vec<String> },
    /// `(query) TO`.
    QueryOut(DataStatement),
}

/// One item of a list such as `(FORMAT csv, HEADER)`.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedOption {
    pub name: String,
    pub value: OptionValue,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptionValue {
    Absent,
    /// A folded word, a string or a number.
    Text(String),
    /// `*`
    All,
    List(Vec<String>),
}

impl NamedOption {
    /// The value as a switch, which is on if the option stands alone.
    pub fn boolean(&self) -> bennu_types::Result<bool> {
        let word = match &self.value {
            OptionValue::Absent => return Ok(true),
            OptionValue::Text(text) => text.to_ascii_lowercase(),
            OptionValue::All | OptionValue::List(_) => String::new(),
        };
        match word.as_str() {
            "true" | "on" | "1" => Ok(true),
            "false" | "off" | "0" => Ok(false),
            _ => Err(bennu_types::SqlError::new(
                bennu_types::SqlState::SYNTAX_ERROR,
                format!("{} requires a Boolean value", self.name),
            )),
        }
    }
}

/// Housekeeping, which changes no row.
#[derive(Clone, Debug, PartialEq)]
pub enum Upkeep {
    Flush(Name),
    Compact(Name),
    Checkpoint,
    /// `BACKUP TO` this folder of the server's.
    Backup(String),
    /// No targets means every table.
    Vacuum {
        targets: Vec<UpkeepTarget>,
        full: bool,
    },
    Analyze(Vec<UpkeepTarget>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct UpkeepTarget {
    pub table: Name,
    pub columns: Vec<String>,
}
