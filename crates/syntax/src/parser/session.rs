//! Transactions, locks, settings, cursors and prepared statements.

use bennu_types::{Result, SqlError, SqlState};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use crate::{
    Declare, Discard, Execute, Fetch, FetchDirection, IsolationLevel, Lock, LockMode, Prepare,
    Selection, Set, Statement, TransactionControl, TransactionModes,
};

impl Cursor<'_> {
    pub(super) fn session_statement(&mut self) -> Result<Option<Statement>> {
        if let Some(control) = self.transaction_control()? {
            return Ok(Some(Statement::Transaction(control)));
        }
        Ok(Some(if self.eat("set") {
            self.set()?
        } else if self.eat("reset") {
            Statement::Reset(self.settings()?)
        } else if self.eat("show") {
            Statement::Show(self.settings()?)
        } else if self.eat("unlisten") {
            if !self.eat_token(Token::Mul) {
                self.identifier()?;
            }
            Statement::Unlisten
        } else if self.eat("lock") {
            Statement::Lock(self.lock()?)
        } else if self.eat("declare") {
            Statement::Declare(self.declare()?)
        } else if self.eat("fetch") {
            Statement::Fetch(self.fetch()?)
        } else if self.eat("move") {
            Statement::Move(self.fetch()?)
        } else if self.eat("close") {
            Statement::Close(self.selection()?)
        } else if self.eat("prepare") {
            let (name, parameters) = (self.identifier()?, self.optional_list(Self::type_name)?);
            self.expect("as")?;
            Statement::Prepare(Prepare { name, parameters, statement: self.data_statement()? })
        } else if self.eat("execute") {
            Statement::Execute(self.execute()?)
        } else if self.eat("deallocate") {
            if matches!(self.peek(1), Token::Word(_)) {
                self.eat("prepare");
            }
            Statement::Deallocate(self.selection()?)
        } else if self.eat("discard") {
            Statement::Discard(self.expect_choice(&[
                ("all", Discard::All),
                ("plans", Discard::Plans),
                ("sequences", Discard::Sequences),
                ("temp", Discard::Temporary),
                ("temporary", Discard::Temporary),
            ])?)
        } else {
            return Ok(None);
        }))
    }

    fn transaction_control(&mut self) -> Result<Option<TransactionControl>> {
        Ok(Some(if self.eat_transaction_verb("begin") {
            TransactionControl::Begin(self.transaction_modes()?)
        } else if self.eat("start transaction") {
            TransactionControl::Start(self.transaction_modes()?)
        } else if self.eat_transaction_verb("commit") || self.eat_transaction_verb("end") {
            TransactionControl::Commit { chain: self.chain() }
        } else if self.eat_transaction_verb("abort") {
            TransactionControl::Rollback { chain: self.chain() }
        } else if self.eat_transaction_verb("rollback") {
            match self.eat("to") {
                true => TransactionControl::RollbackTo(self.savepoint_name()?),
                false => TransactionControl::Rollback { chain: self.chain() },
            }
        } else if self.eat("savepoint") {
            TransactionControl::Savepoint(self.identifier()?)
        } else if self.eat("release") {
            TransactionControl::Release(self.savepoint_name()?)
        } else if self.eat("set constraints") {
            let names = if self.eat("all") { Vec::new() } else { self.list(Self::name)? };
            let deferred = self.expect_choice(&[("deferred", true), ("immediate", false)])?;
            TransactionControl::SetConstraints { names, deferred }
        } else {
            return Ok(None);
        }))
    }

    fn eat_transaction_verb(&mut self, verb: &str) -> bool {
        let found = self.eat(verb);
        if found && !self.eat("work") {
            self.eat("transaction");
        }
        found
    }

    fn chain(&mut self) -> bool {
        self.choose(&[("and chain", true), ("and no chain", false)]) == Some(true)
    }

    fn savepoint_name(&mut self) -> Result<String> {
        if matches!(self.peek(1), Token::Word(_)) {
            self.eat("savepoint");
        }
        self.identifier()
    }

    fn transaction_modes(&mut self) -> Result<TransactionModes> {
        let mut modes = TransactionModes::default();
        let mut wanted = !self.at_end();
        while wanted {
            if self.eat("isolation level") {
                modes.isolation = Some(self.expect_choice(&[
                    ("read uncommitted", IsolationLevel::ReadUncommitted),
                    ("read committed", IsolationLevel::ReadCommitted),
                    ("repeatable read", IsolationLevel::RepeatableRead),
                    ("serializable", IsolationLevel::Serializable),
                ])?);
            } else if let Some(read_only) =
                self.choose(&[("read only", true), ("read write", false)])
            {
                modes.read_only = Some(read_only);
            } else {
                modes.deferrable =
                    Some(self.expect_choice(&[("deferrable", true), ("not deferrable", false)])?);
            }
            wanted = self.eat_token(Token::Comma) || !self.at_end();
        }
        Ok(modes)
    }

    pub(super) fn set(&mut self) -> Result<Statement> {
        let names_session = self.at("session characteristics") || self.at("session authorization");
        let local =
            !names_session && self.choose(&[("local", true), ("session", false)]) == Some(true);
        self.refuse("SET", &["transaction snapshot"])?;
        let control: Option<fn(_) -> _> = self.choose(&[
            ("transaction", TransactionControl::SetModes as fn(_) -> _),
            ("session characteristics as transaction", TransactionControl::SetDefaultModes),
        ]);
        if let Some(control) = control {
            return if self.at_end() {
                self.unexpected()
            } else {
                Ok(Statement::Transaction(control(self.transaction_modes()?)))
            };
        }
        let special = [
            ("time zone", "timezone"),
            ("names", "client_encoding"),
            ("schema", "search_path"),
            ("xml option", "xmloption"),
            ("role", "role"),
            ("session authorization", "session_authorization"),
        ];
        let assigns = *self.peek(1) == Token::Eq || crate::grammar::is_word(self.peek(1), "to");
        let (name, values) = match if assigns { None } else { self.choose(&special) } {
            Some(name @ "timezone") if self.eat("interval") => {
                let distance = bennu_types::quote_literal(&self.constant()?);
                // With these fields the text means what it does without them.
                self.eat("hour to minute");
                (name.to_owned(), vec![format!("INTERVAL {distance}")])
            }
            Some(name @ "timezone") if self.eat("local") => (name.to_owned(), Vec::new()),
            Some(name) if self.eat("default") => (name.to_owned(), Vec::new()),
            Some(name) => (name.to_owned(), vec![self.constant()?]),
            None => {
                let name = self.setting_name()?;
                self.refuse("SET ...", &["from current"])?;
                if !self.eat_token(Token::Eq) {
                    self.expect("to")?;
                }
                (name, if self.eat("default") { Vec::new() } else { self.list(Self::constant)? })
            }
        };
        Ok(Statement::Set(Set { name, values, local }))
    }

    fn setting_name(&mut self) -> Result<String> {
        Ok(self.dotted()?.iter().map(crate::identifier).collect::<Vec<_>>().join("."))
    }

    pub(super) fn settings(&mut self) -> Result<Selection> {
        if self.eat("all") {
            return Ok(Selection::All);
        }
        let special = self.choose(&[
            ("time zone", "timezone"),
            ("transaction isolation level", "transaction_isolation"),
            ("session authorization", "session_authorization"),
        ]);
        special
            .map_or_else(|| self.setting_name(), |name| Ok(name.to_owned()))
            .map(Selection::Named)
    }

    fn selection(&mut self) -> Result<Selection> {
        if self.eat("all") { Ok(Selection::All) } else { self.identifier().map(Selection::Named) }
    }

    fn lock(&mut self) -> Result<Lock> {
        self.eat("table");
        let tables = self.list(Self::table_name)?;
        let mut mode = LockMode::AccessExclusive;
        if self.eat("in") {
            mode = self.expect_choice(&[
                ("access share", LockMode::AccessShare),
                ("row share", LockMode::RowShare),
                ("row exclusive", LockMode::RowExclusive),
                ("share update exclusive", LockMode::ShareUpdateExclusive),
                ("share row exclusive", LockMode::ShareRowExclusive),
                ("share", LockMode::Share),
                ("exclusive", LockMode::Exclusive),
                ("access exclusive", LockMode::AccessExclusive),
            ])?;
            self.expect("mode")?;
        }
        Ok(Lock { tables, mode, nowait: self.eat("nowait") })
    }

    fn declare(&mut self) -> Result<Declare> {
        let name = self.identifier()?;
        let (mut binary, mut scroll) = (false, None);
        while !self.eat("cursor") {
            if let Some(given) = self.choose(&[("scroll", true), ("no scroll", false)]) {
                if scroll.replace(given) == Some(!given) {
                    let message = "cannot specify both SCROLL and NO SCROLL";
                    return Err(SqlError::new(SqlState::INVALID_CURSOR_DEFINITION, message));
                }
            } else {
                // Every cursor is insensitive.
                binary |= self.expect_choice(&[
                    ("binary", true),
                    ("insensitive", false),
                    ("asensitive", false),
                ])?;
            }
        }
        let hold = self.choose(&[("with hold", true), ("without hold", false)]) == Some(true);
        self.expect("for")?;
        Ok(Declare { name, binary, scroll, hold, query: self.query()? })
    }

    fn fetch(&mut self) -> Result<Fetch> {
        let only_a_name = matches!(self.peek(1), Token::EOF | Token::SemiColon);
        let direction =
            if only_a_name { FetchDirection::Forward(1) } else { self.fetch_direction()? };
        self.choose(&[("from", ()), ("in", ())]);
        Ok(Fetch { cursor: self.identifier()?, direction })
    }

    fn fetch_direction(&mut self) -> Result<FetchDirection> {
        use FetchDirection::*;
        if self.eat("next") {
            return self.next_rows().map(Forward);
        }
        let named = [("prior", Backward(1)), ("first", Absolute(1)), ("last", Absolute(-1))];
        if let Some(direction) = self.choose(&named) {
            return Ok(direction);
        } else if self.eat("absolute") {
            return self.integer().map(Absolute);
        } else if self.eat("relative") {
            return self.integer().map(Relative);
        }
        let backward = self.choose(&[("forward", false), ("backward", true)]) == Some(true);
        let (count, negative) = if self.eat("all") {
            (u64::MAX, false)
        } else if self.at_number() {
            let count = self.integer()?;
            (count.unsigned_abs(), count < 0)
        } else {
            (1, false)
        };
        Ok(if backward == negative { Forward(count) } else { Backward(count) })
    }

    /// Phoenix lets a count and `ROWS` follow `NEXT`. Without FROM, that word names the cursor.
    fn next_rows(&mut self) -> Result<u64> {
        let count = if matches!(self.peek(0), Token::Number(..)) { self.integer()? } else { 1 };
        if self.at("row from") || self.at("rows from") {
            self.advance();
        }
        Ok(count.unsigned_abs())
    }

    pub(super) fn execute(&mut self) -> Result<Execute> {
        let name = self.identifier()?;
        Ok(Execute {
            name,
            arguments: self.optional_list(|cursor| cursor.tree(Parser::parse_expr))?,
        })
    }
}
