//! Prepared statements, whether made by the protocol's Parse or by SQL's PREPARE.
//!
//! One keeps the parameter and column types that it first had. When the catalog or the search path
//! changes it is bound again, and fails if its columns would differ.

use std::sync::Arc;

use bennu_binder::{OutputColumn, Parameters, Purpose, bind_expression};
use bennu_syntax::{DataStatement, Execute, Prepare, Selection, Statement};
use bennu_types::{Result, SqlError, SqlState, Timestamp, Type, Value};
use parking_lot::Mutex;

use super::Session;
use crate::cache::Compiled;
use crate::client::STALE_STATEMENT;
use crate::context::Context;
use crate::holdings::HeldStatement;
use crate::scalar::RowScope;

pub(super) struct Prepared {
    /// What the positions of errors refer to.
    pub sql: String,
    /// `None` for a bare query or write, and for an empty text.
    pub statement: Option<Statement>,
    /// The query or write that it is or holds.
    compiled: Option<Mutex<Arc<Compiled>>>,
    pub parameters: Vec<Type>,
}

/// A statement while it has its name. A portal may keep it for longer.
pub(super) struct Named {
    pub prepared: Arc<Prepared>,
    _listed: Option<Arc<HeldStatement>>,
}

impl Prepared {
    pub fn new(
        sql: &str,
        statement: Option<Statement>,
        compiled: Option<Arc<Compiled>>,
        given: &[Type],
    ) -> Self {
        let parameters =
            compiled.as_ref().map_or(given, |compiled| &compiled.bound.parameters).to_vec();
        Self { sql: sql.to_owned(), statement, compiled: compiled.map(Mutex::new), parameters }
    }

    pub fn has_data(&self) -> bool {
        self.compiled.is_some()
    }

    /// The columns of the query or write, as they were first described.
    pub fn data_columns(&self) -> Option<Arc<[OutputColumn]>> {
        self.compiled.as_ref()?.lock().bound.columns.clone()
    }

    pub fn compiled(&self, context: &Context) -> Result<Arc<Compiled>> {
        let mut compiled =
            self.compiled.as_ref().ok_or_else(|| SqlError::internal("not a query"))?.lock();
        if !compiled.is_current(context) {
            let rebound = compiled.rebound(context)?;
            let shape = |compiled: &Compiled| {
                let columns = compiled.bound.columns.iter().flat_map(|columns| columns.iter());
                columns.map(|column| (column.name.clone(), column.ty)).collect::<Vec<_>>()
            };
            if shape(&rebound) != shape(&compiled) {
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, STALE_STATEMENT));
            }
            *compiled = rebound;
        }
        Ok(compiled.clone())
    }
}

/// The query or write inside a statement that may have parameters.
pub(super) fn data_of(statement: &Statement) -> Option<&DataStatement> {
    match statement {
        Statement::Data(data) => Some(data),
        Statement::Explain { statement, .. } => data_of(statement),
        Statement::Declare(declare) => Some(&declare.query),
        Statement::CreateTableAs(create) => Some(&create.query),
        _ => None,
    }
}

impl Session {
    pub(super) fn find_prepared(&self, name: &str) -> Result<&Arc<Prepared>> {
        self.prepared.get(name).map(|named| &named.prepared).ok_or_else(|| {
            let message = match name {
                "" => "unnamed prepared statement does not exist".to_owned(),
                _ => format!("prepared statement \"{name}\" does not exist"),
            };
            SqlError::new(SqlState::INVALID_SQL_STATEMENT_NAME, message)
        })
    }

    pub(super) fn add_prepared(&mut self, name: &str, sql: &str, prepared: Prepared) -> Result<()> {
        if !name.is_empty() && self.prepared.contains_key(name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(SqlError::new(SqlState::DUPLICATE_PREPARED_STATEMENT, message));
        }
        let listed = (!name.is_empty()).then(|| {
            self.shared.holdings.statements.enrol(HeldStatement {
                name: name.to_owned(),
                sql: bennu_syntax::without_passwords(sql).into_owned(),
                made: Timestamp::now(),
                parameters: prepared.parameters.clone(),
                columns: prepared.data_columns().filter(|_| prepared.statement.is_none()),
                // PREPARE leaves its statement no text to place errors in.
                is_from_sql: prepared.sql != sql,
            })
        });
        self.prepared
            .insert(name.to_owned(), Named { prepared: Arc::new(prepared), _listed: listed });
        Ok(())
    }

    pub(super) async fn prepare(&mut self, prepare: &Prepare, sql: &str) -> Result<()> {
        self.start_statement().await?;
        let statement = Arc::new(prepare.statement.clone());
        let compiled =
            Compiled::new(statement, &prepare.parameters, Parameters::Open, &self.context())?;
        self.add_prepared(&prepare.name, sql, Prepared::new("", None, Some(compiled), &[]))
    }

    pub(super) fn deallocate(&mut self, selection: &Selection) -> Result<()> {
        match selection {
            Selection::All => self.prepared.retain(|name, _| name.is_empty()),
            Selection::Named(name) => {
                self.find_prepared(name)?;
                self.prepared.remove(name);
            }
        }
        Ok(())
    }

    /// The statement that an EXECUTE names, and the values of its arguments.
    pub(super) async fn arguments(
        &mut self,
        execute: &Execute,
    ) -> Result<(Arc<Prepared>, Vec<Value>)> {
        let prepared = self.find_prepared(&execute.name)?.clone();
        if prepared.statement.is_some() || !prepared.has_data() {
            return Err(SqlError::unsupported("EXECUTE of anything but a query or a write"));
        }
        let (expected, given) = (prepared.parameters.len(), execute.arguments.len());
        if expected != given && expected > 0 {
            let message =
                format!("wrong number of parameters for prepared statement \"{}\"", execute.name);
            let detail = format!("Expected {expected} parameters but got {given}.");
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message).with_detail(detail));
        }
        self.start_statement().await?;
        let context = self.context();
        let names = context.names();
        let value = |((argument, &ty), number)| {
            let bound = bind_expression(&names, argument, None, Purpose::Argument { number, ty })?;
            context
                .scalar(&bound, None)?
                .evaluate(&mut RowScope { row: &[], environment: &context })
        };
        let values = execute
            .arguments
            .iter()
            .zip(&prepared.parameters)
            .zip(1..)
            .map(value)
            .collect::<Result<_>>()?;
        Ok((prepared, values))
    }
}
