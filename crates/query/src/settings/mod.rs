//! A session's settings: what SET changes and SHOW prints.
//!
//! Each state is an immutable [`Values`], so a statement reads typed fields without a lock and a
//! rollback only swaps a pointer. A value that would change results in a way that bennu cannot
//! honour is refused, never stored.

mod describe;
mod forms;
mod known;
mod numbers;
mod roles;
mod setting;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use bennu_table::{Catalog, Isolation, Oid, Role, denied};
use bennu_types::{Result, Severity, SqlError, SqlState, Style};

pub(crate) use self::roles::{Roles, needs_catalog};
use self::setting::Setting;
use crate::Instance;

/// The settings in force at one moment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    pub style: Style,
    /// Schema names as given: `$user` is not replaced, and they need not exist.
    pub search_path: Arc<[String]>,
    pub statement_timeout: Option<Duration>,
    pub lock_timeout: Option<Duration>,
    pub idle_in_transaction_session_timeout: Option<Duration>,
    /// From which time on a statement is logged.
    pub log_min_duration: Option<Duration>,
    pub default_isolation: Isolation,
    pub default_read_only: bool,
    /// Whether the server only reads what another writes.
    pub is_standby: bool,
    pub enable_seqscan: bool,
    pub enable_indexscan: bool,
    pub enable_indexonlyscan: bool,
    pub enable_bitmapscan: bool,
    pub short_route: bool,
    /// The most rows a second that an index build may read.
    pub index_build_rate: Option<NonZeroU32>,
    pub roles: Roles,
    database: Oid,
    least_message: MessageLevel,
    /// What SHOW prints, by canonical name, for everything that has been set.
    shown: BTreeMap<String, String>,
}

/// The least severe message that `client_min_messages` lets through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum MessageLevel {
    #[default]
    Notice,
    Warning,
    Error,
}

impl Values {
    /// Whether the client wants notices of this severity.
    pub fn sends(&self, severity: Severity) -> bool {
        let level = match severity {
            Severity::Notice => MessageLevel::Notice,
            Severity::Warning => MessageLevel::Warning,
        };
        level >= self.least_message
    }

    fn show(&self, setting: &Setting) -> &str {
        self.shown.get(setting.name).map_or(setting.default, String::as_str)
    }

    fn assign(&mut self, name: &Name, text: &str, catalog: &Catalog) -> Result<()> {
        let (name, shown) = match name {
            Name::Known(setting) if setting.name == roles::ROLE => {
                return self.set_role(text, catalog);
            }
            Name::Known(setting) if setting.name == roles::AUTHORIZATION => {
                return self.set_authorization(text, catalog);
            }
            Name::Known(setting) => (setting.name, setting.apply(self, text)?),
            Name::Custom(name) => (name.as_str(), text.to_owned()),
        };
        self.shown.insert(name.to_owned(), shown);
        Ok(())
    }

    fn require_settable(&self, name: &Name, catalog: &Catalog) -> Result<()> {
        match name {
            Name::Known(Setting { name, .. })
                if known::FOR_SUPERUSERS.contains(name)
                    && !catalog.rights(self.roles.current, self.database).is_superuser() =>
            {
                Err(denied(format!("permission denied to set parameter \"{name}\"")))
            }
            _ => Ok(()),
        }
    }
}

/// How long a change lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Session,
    /// Until the transaction ends.
    Local,
}

/// A state to which [`Settings::roll_back_to`] can return.
#[derive(Clone, Debug)]
pub(crate) struct Checkpoint {
    session: Arc<Values>,
    current: Arc<Values>,
}

#[derive(Debug)]
pub(crate) struct Settings {
    /// What RESET returns to: the defaults, with the client's start-up values.
    initial: Arc<Values>,
    /// What remains when the transaction commits.
    session: Arc<Values>,
    current: Arc<Values>,
    /// What the client was last told.
    reported: Arc<Values>,
    /// A custom name stays known, with an empty value, after its SET has been undone.
    custom_names: BTreeSet<String>,
}

impl Settings {
    /// The defaults, then the role's own values, then the client's.
    pub fn new(
        role: &Role,
        database: Oid,
        instance: &Instance,
        startup: &[(String, String)],
    ) -> Result<Settings> {
        let (catalog, is_standby) =
            (instance.tables.catalog(), instance.tables.store().is_read_only());
        let roles = Roles { login: role.oid, ..Roles::default() };
        let mut values = Values { roles, database, is_standby, ..Values::default() };
        for setting in known::SETTINGS.iter().filter(|setting| setting.is_changeable()) {
            setting.apply(&mut values, setting.default)?;
        }
        values.authorize(role.oid, &catalog);
        if is_standby {
            values.shown.insert("in_hot_standby".to_owned(), "on".to_owned());
        }
        let limit = instance.max_connections.get();
        values.shown.extend(limit.map(|limit| ("max_connections".to_owned(), limit.to_string())));
        if let Some(milliseconds) = instance.slow_statements.get() {
            values.assign(
                &Name::resolve("log_min_duration_statement")?,
                &milliseconds.to_string(),
                &catalog,
            )?;
        }
        // Work that belongs to no client has no database, and takes nobody's values.
        let scopes =
            [None, Some(database)].into_iter().filter(|_| catalog.database(database).is_some());
        for own in
            scopes.flat_map(|scope| role.settings.iter().filter(move |it| it.database == scope))
        {
            // A value that has gone bad, such as a dropped role, must not lock its role out.
            let mut tried = values.clone();
            match Name::resolve(&own.name)
                .and_then(|name| tried.assign(&name, &own.value, &catalog))
            {
                Ok(()) => values = tried,
                Err(error) => {
                    tracing::warn!(role = ?role.name, error = ?error.message, "a role's setting was passed over")
                }
            }
        }
        for (name, text) in startup {
            let name = Name::resolve(name)?;
            values.require_settable(&name, &catalog)?;
            values.assign(&name, text, &catalog)?;
        }
        let custom_names =
            values.shown.keys().filter(|name| known::find(name).is_none()).cloned().collect();
        let values = Arc::new(values);
        Ok(Settings {
            initial: values.clone(),
            session: values.clone(),
            current: values.clone(),
            reported: values,
            custom_names,
        })
    }

    pub fn current(&self) -> &Arc<Values> {
        &self.current
    }

    /// Runs `SET name = a, b`, given each argument without its quotes.
    pub fn set(
        &mut self,
        name: &str,
        arguments: &[String],
        scope: Scope,
        catalog: &Catalog,
    ) -> Result<()> {
        let (name, text) = Name::with_text(name, arguments)?;
        self.assign(name, &text, scope, catalog)
    }

    /// The canonical name and the text that `ALTER ROLE ... SET` keeps, if this session could set them.
    pub fn rehearse(
        &self,
        name: &str,
        arguments: &[String],
        catalog: &Catalog,
    ) -> Result<(String, String)> {
        let (name, text) = Name::with_text(name, arguments)?;
        self.current.require_settable(&name, catalog)?;
        Values::clone(&self.current).assign(&name, &text, catalog)?;
        Ok((name.to_string(), text))
    }

    /// Whether this session could set what has this name.
    pub fn require_settable(&self, name: &str, catalog: &Catalog) -> Result<()> {
        self.current.require_settable(&Name::resolve(name)?, catalog)
    }

    /// Sets a value that is written as SHOW would print it, as `set_config` does.
    pub fn set_text(
        &mut self,
        name: &str,
        text: &str,
        scope: Scope,
        catalog: &Catalog,
    ) -> Result<()> {
        self.assign(Name::resolve(name)?, text, scope, catalog)
    }

    /// Runs `RESET name` or `SET name TO DEFAULT`.
    pub fn reset(&mut self, name: &str, scope: Scope, catalog: &Catalog) -> Result<()> {
        let name = Name::resolve(name)?;
        let text = match &name {
            // By its id, since the role may have been renamed.
            Name::Known(setting) if setting.name == roles::AUTHORIZATION => {
                let first = self.initial.roles.session;
                return self.change(scope, |values| {
                    values.authorize(first, catalog);
                    Ok(())
                });
            }
            Name::Known(setting) => self.initial.show(setting).to_owned(),
            Name::Custom(name) => self.initial.shown.get(name).cloned().unwrap_or_default(),
        };
        self.assign(name, &text, scope, catalog)
    }

    /// As in PostgreSQL, this leaves the roles as they are.
    pub fn reset_all(&mut self) {
        let has_local_changes = !Arc::ptr_eq(&self.session, &self.current);
        self.session = Arc::new(self.initial.with_roles_of(&self.session));
        self.current = match has_local_changes {
            true => Arc::new(self.initial.with_roles_of(&self.current)),
            false => self.session.clone(),
        };
    }

    /// Returns to the start of the session, roles and all.
    pub fn discard(&mut self) {
        self.session = self.initial.clone();
        self.current = self.initial.clone();
    }

    /// A setting's canonical name, which heads SHOW's column, and its value.
    pub fn show(&self, name: &str) -> Result<(String, String)> {
        if let Some(setting) = known::find(name) {
            return Ok((setting.name.to_owned(), self.current.show(setting).to_owned()));
        }
        match self.custom_names.get(&name.to_ascii_lowercase()) {
            Some(name) => {
                Ok((name.clone(), self.current.shown.get(name).cloned().unwrap_or_default()))
            }
            None => Err(unrecognized(name)),
        }
    }

    /// The rows of SHOW ALL: name, value and description, in order of name.
    pub fn all(&self) -> Vec<(&'static str, String, &'static str)> {
        let mut rows: Vec<_> = known::SETTINGS
            .iter()
            .map(|setting| (setting.name, self.current.show(setting).to_owned(), setting.about))
            .collect();
        rows.sort_by_key(|(name, ..)| name.to_ascii_lowercase());
        rows
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { session: self.session.clone(), current: self.current.clone() }
    }

    pub fn roll_back_to(&mut self, checkpoint: Checkpoint) {
        self.session = checkpoint.session;
        self.current = checkpoint.current;
    }

    /// Ends a transaction that committed, and with it each SET LOCAL.
    pub fn commit(&mut self) {
        if !Arc::ptr_eq(&self.current, &self.session) {
            self.current = self.session.clone();
        }
    }

    /// The settings that a client is told of when it connects.
    pub fn reported(&self) -> Vec<(&'static str, String)> {
        known::reported()
            .map(|setting| (setting.name, self.current.show(setting).to_owned()))
            .collect()
    }

    /// Those of [`reported`](Self::reported) that have changed since the last call.
    pub fn take_changes(&mut self) -> Vec<(&'static str, String)> {
        if Arc::ptr_eq(&self.reported, &self.current) {
            return Vec::new();
        }
        let before = std::mem::replace(&mut self.reported, self.current.clone());
        known::reported()
            .filter(|setting| before.show(setting) != self.current.show(setting))
            .map(|setting| (setting.name, self.current.show(setting).to_owned()))
            .collect()
    }

    fn assign(&mut self, name: Name, text: &str, scope: Scope, catalog: &Catalog) -> Result<()> {
        self.current.require_settable(&name, catalog)?;
        self.change(scope, |values| values.assign(&name, text, catalog))?;
        if let Name::Custom(name) = name {
            self.custom_names.insert(name);
        }
        Ok(())
    }

    fn change(&mut self, scope: Scope, edit: impl Fn(&mut Values) -> Result<()>) -> Result<()> {
        let changed = |values: &Values| {
            let mut values = values.clone();
            edit(&mut values).map(|()| Arc::new(values))
        };
        let current = changed(&self.current)?;
        if scope == Scope::Session {
            let has_local_changes = !Arc::ptr_eq(&self.session, &self.current);
            self.session =
                if has_local_changes { changed(&self.session)? } else { current.clone() };
        }
        self.current = current;
        Ok(())
    }
}

/// A name that can be set.
enum Name {
    Known(&'static Setting),
    /// An application's own dotted name, in lower case.
    Custom(String),
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Name::Known(setting) => f.write_str(setting.name),
            Name::Custom(name) => f.write_str(name),
        }
    }
}

impl Name {
    /// With SET's arguments as one text.
    fn with_text(name: &str, arguments: &[String]) -> Result<(Name, String)> {
        let resolved = Name::resolve(name)?;
        let list = match resolved {
            Name::Known(setting) => setting.join(arguments),
            Name::Custom(_) => None,
        };
        match (list, arguments) {
            (Some(text), _) => Ok((resolved, text)),
            (None, [text]) => Ok((resolved, text.clone())),
            (None, _) => Err(SqlError::new(
                SqlState::INVALID_PARAMETER_VALUE,
                format!("SET {name} takes only one argument"),
            )),
        }
    }

    fn resolve(name: &str) -> Result<Name> {
        if let Some(setting) = known::find(name) {
            return Ok(Name::Known(setting));
        }
        if !name.contains('.') {
            return Err(unrecognized(name));
        }
        if !name.split('.').all(is_simple_identifier) {
            return Err(SqlError::new(
                SqlState::INVALID_NAME,
                format!("invalid configuration parameter name \"{name}\""),
            )
            .with_detail(
                "Custom parameter names must be two or more simple identifiers separated by dots.",
            ));
        }
        Ok(Name::Custom(name.to_ascii_lowercase()))
    }
}

fn is_simple_identifier(text: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii();
    text.starts_with(is_letter)
        && text.chars().all(|c| is_letter(c) || c.is_ascii_digit() || c == '$')
}

fn unrecognized(name: &str) -> SqlError {
    SqlError::new(
        SqlState::UNDEFINED_OBJECT,
        format!("unrecognized configuration parameter \"{name}\""),
    )
}
