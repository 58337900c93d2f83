//! The steps of the extended query protocol: Parse, Bind, Describe, Execute, Close and Sync.

use std::pin::pin;
use std::sync::Arc;

use bennu_binder::{OutputColumn, Parameters};
use bennu_syntax::{Statement, parse};
use bennu_types::{Result, SqlError, SqlState, Type, Value, utf8};
use bytes::Bytes;

use super::Session;
use super::cursor::{Cursor, Portal, PortalState, cannot_run};
use super::data::Text;
use super::dispatch::ends_failure;
use super::prepared::{Prepared, data_of};
use crate::cache::Compiled;
use crate::client::{Client, Format};
use crate::context::Context;
use crate::statement::Outcome;
use crate::{ddl, explain};

type Columns = Option<Arc<[OutputColumn]>>;

impl Session {
    /// A type id of zero leaves that parameter's type to be inferred.
    pub fn parse(&mut self, name: &str, sql: &str, type_ids: &[u32]) -> Result<()> {
        if name.is_empty() {
            self.close_statement(name);
        }
        let prepared = self.prepare_text(sql, type_ids).map_err(|error| error.locate(sql))?;
        self.add_prepared(name, sql, prepared)
    }

    fn prepare_text(&mut self, sql: &str, type_ids: &[u32]) -> Result<Prepared> {
        let context = self.context_for_binding()?;
        let cache = &context.session.instance.statements;
        if let Some(compiled) = cache.prepared(sql, type_ids, &mut self.scratch, &context) {
            self.refuse_if_failed()?;
            return Ok(Prepared::new(sql, None, Some(compiled), &[]));
        }
        self.shared.notices.lock().extend(bennu_syntax::truncations(sql));
        let mut statements = parse(sql)?;
        if statements.len() > 1 {
            return Err(SqlError::new(
                SqlState::SYNTAX_ERROR,
                "cannot insert multiple commands into a prepared statement",
            ));
        }
        let statement = statements.pop().map(|parsed| parsed.statement);
        if statement.as_ref().is_some_and(|statement| !ends_failure(statement)) {
            self.refuse_if_failed()?;
        }
        let types = type_ids.iter().map(|&id| parameter_type(id)).collect::<Result<Vec<_>>>()?;
        let compile = |data| Compiled::new(Arc::new(data), &types, Parameters::Open, &context);
        if let Some(Statement::Data(data)) = statement {
            let compiled = compile(data)?;
            cache.add_prepared(&self.scratch, &compiled);
            return Ok(Prepared::new(sql, None, Some(compiled), &[]));
        }
        let compiled = statement.as_ref().and_then(data_of).cloned().map(compile).transpose()?;
        Ok(Prepared::new(sql, statement, compiled, &types))
    }

    /// With the catalog that the next statement would see, but taking no snapshot.
    fn context_for_binding(&mut self) -> Result<Context> {
        let Some(open) = &mut self.open else { return Ok(Context::idle(self.shared.clone())) };
        // Finding the catalog may take a read of the store.
        self.shared.interrupt.reset(self.shared.settings.lock().current().statement_timeout);
        let started = self.shared.wait(open.transaction.start_utility());
        self.shared.interrupt.reset(None);
        started??;
        open.transaction.end_statement();
        Ok(self.context())
    }

    pub fn describe_statement(&mut self, name: &str) -> Result<(Vec<Type>, Columns)> {
        let prepared = self.find_prepared(name)?.clone();
        let columns = self.columns_of(&prepared)?;
        if columns.is_some() {
            self.refuse_if_failed()?;
        }
        Ok((prepared.parameters.clone(), columns))
    }

    fn columns_of(&self, prepared: &Prepared) -> Result<Columns> {
        Ok(match &prepared.statement {
            None => prepared.data_columns(),
            Some(Statement::Explain { .. }) => Some(explain::columns()),
            Some(Statement::Check(_)) => Some(ddl::check_columns()),
            Some(Statement::Show(selection)) => Some(self.show_columns(selection)?),
            Some(Statement::ShowCreate(_)) => Some(super::phoenix::show_create_columns()),
            Some(Statement::List(listing)) => Some(super::phoenix::listing_columns(listing)),
            Some(Statement::Execute(execute)) => {
                self.prepared.get(&execute.name).and_then(|named| named.prepared.data_columns())
            }
            Some(Statement::Fetch(fetch)) => {
                match self.portals.get(&fetch.cursor).map(|portal| &portal.state) {
                    Some(PortalState::Open(cursor)) => Some(cursor.columns().clone()),
                    Some(PortalState::Bound(bound, _)) => bound.data_columns(),
                    _ => None,
                }
            }
            Some(_) => None,
        })
    }

    pub fn bind(
        &mut self,
        portal: &str,
        statement: &str,
        parameter_formats: &[Format],
        parameters: &[Option<Bytes>],
        result_formats: Vec<Format>,
    ) -> Result<()> {
        let prepared = self.find_prepared(statement)?.clone();
        let violation = |message| Err(SqlError::new(SqlState::PROTOCOL_VIOLATION, message));
        let (formats, given, needed) =
            (parameter_formats.len(), parameters.len(), prepared.parameters.len());
        if formats > 1 && formats != given {
            return violation(format!(
                "bind message has {formats} parameter formats but {given} parameters"
            ));
        }
        if given != needed {
            return violation(format!(
                "bind message supplies {given} parameters, but prepared statement \"{statement}\" requires {needed}"
            ));
        }
        if !prepared.statement.as_ref().is_some_and(ends_failure) {
            self.refuse_if_failed()?;
        }
        if let formats @ 2.. = result_formats.len()
            && let Some(columns) =
                self.columns_of(&prepared)?.filter(|columns| columns.len() != formats)
        {
            return violation(format!(
                "bind message has {formats} result formats but query has {} columns",
                columns.len()
            ));
        }
        let (now, settings) = (self.open().started, self.settings());
        let value = |(place, (bytes, ty)): (usize, (&Option<Bytes>, &Type))| {
            let value = match (bytes, Format::of_column(parameter_formats, place)) {
                (None, _) => Ok(Value::Null),
                (Some(bytes), Format::Text) => {
                    utf8(bytes).and_then(|text| ty.parse_at(text, &settings.style, now))
                }
                (Some(bytes), Format::Binary) => ty.parse_binary(bytes),
            };
            value.map_err(|error| match portal {
                "" => error.with_context(format!("unnamed portal parameter ${}", place + 1)),
                _ => error.with_context(format!("portal \"{portal}\" parameter ${}", place + 1)),
            })
        };
        let values = parameters
            .iter()
            .zip(&prepared.parameters)
            .enumerate()
            .map(value)
            .collect::<Result<_>>()?;
        let state = PortalState::Bound(prepared.clone(), values);
        self.add_portal(portal, &prepared.sql, state, result_formats, None)
    }

    pub fn describe_portal(&mut self, name: &str) -> Result<(Columns, &[Format])> {
        let portal = self.portals.get(name).ok_or_else(|| no_portal(name))?;
        let columns = match &portal.state {
            PortalState::Bound(prepared, _) => self.columns_of(prepared)?,
            PortalState::Open(cursor) => Some(cursor.columns().clone()),
            PortalState::Spent => None,
        };
        Ok((columns, &portal.formats))
    }

    /// Runs a portal, or goes on with it, for at most `max_rows` rows.
    pub async fn execute(
        &mut self,
        name: &str,
        max_rows: Option<u64>,
        client: &mut dyn Client,
    ) -> Result<()> {
        self.is_one_of_several = false;
        let result = self.run_portal(name, max_rows.unwrap_or(u64::MAX), client).await;
        self.finish_call(result, client)
    }

    async fn run_portal(&mut self, name: &str, limit: u64, client: &mut dyn Client) -> Result<()> {
        let interrupt = self.shared.interrupt.clone();
        let portal = self.portals.get_mut(name).ok_or_else(|| no_portal(name))?;
        let state = std::mem::replace(&mut portal.state, PortalState::Spent);
        let (source, is_first) = (portal.prepared.clone(), matches!(state, PortalState::Bound(..)));
        let sql = source.as_ref().map_or("", |prepared| &prepared.sql);
        match source.as_ref().and_then(|prepared| prepared.statement.as_ref()) {
            None => self.start_call(sql)?,
            Some(_) if is_first => self.start_uncached_call(sql)?,
            Some(_) => self.start_call(&bennu_syntax::without_passwords(sql))?,
        }
        let state = match state {
            PortalState::Bound(prepared, values) => {
                let outcome = match &prepared.statement {
                    None if prepared.has_data() => {
                        self.refuse_if_failed()?;
                        interrupt
                            .guard(pin!(self.run_data(Text::Prepared(&prepared), values)))
                            .await
                    }
                    None => {
                        client.empty_query();
                        self.end_call(sql, false);
                        return Ok(());
                    }
                    Some(statement) => {
                        Box::pin(self.run_statement(
                            statement,
                            &prepared.sql,
                            Some((&prepared, values)),
                            client,
                        ))
                        .await
                    }
                };
                match outcome.map_err(|error| error.locate(&prepared.sql))? {
                    Outcome::Done(tag) => {
                        self.complete(tag, false, client).await?;
                        self.end_call(sql, false);
                        return Ok(());
                    }
                    Outcome::Rows(results) => PortalState::Open(Cursor::forward_only(results)),
                }
            }
            started => started,
        };
        self.send_notices(client);
        let (settings, allowed) = (self.settings(), self.refuse_if_failed());
        let Portal { state: place, formats, .. } =
            self.portals.get_mut(name).ok_or_else(|| no_portal(name))?;
        *place = state;
        allowed?;
        let PortalState::Open(cursor) = place else { return Err(cannot_run(name)) };
        let sent =
            interrupt.guard(pin!(cursor.send(limit, formats, &settings.style, client))).await?;
        if sent == limit {
            client.suspended();
        } else {
            let tag = cursor.tag(sent);
            self.complete(tag, false, client).await?;
        }
        self.call.rows = sent;
        match is_first && sent < limit {
            true => self.end_call(sql, false),
            false => self.end_step(sql, name, sent < limit),
        }
        Ok(())
    }

    pub fn close_statement(&mut self, name: &str) {
        self.prepared.remove(name);
    }

    pub fn close_portal(&mut self, name: &str) {
        self.portals.remove(name);
    }

    /// Commits the transaction, unless BEGIN opened it.
    pub async fn sync(&mut self, client: &mut dyn Client) -> Result<()> {
        let result = self.end_implicit().await.map(|()| self.rest(false));
        self.finish_call(result, client)
    }
}

fn parameter_type(id: u32) -> Result<Type> {
    let known = if id == 0 { Some(Type::Unknown) } else { Type::from_oid(id) };
    known
        .ok_or_else(|| SqlError::unsupported(format_args!("a parameter of the type with OID {id}")))
}

fn no_portal(name: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_CURSOR_NAME, format!("portal \"{name}\" does not exist"))
}
