//! SET, RESET and SHOW. Three of the names stand for the modes of the open transaction.

use std::sync::Arc;

use bennu_binder::OutputColumn;
use bennu_syntax::{IsolationLevel, Selection, Set, TransactionModes};
use bennu_types::{Result, SqlError, SqlState, Type, Value};

use super::Session;
use crate::client::Tag;
use crate::context::Modes;
use crate::rows::Rows;
use crate::settings::Scope;
use crate::statement::{Outcome, Results};

const MODE_SETTINGS: [&str; 3] =
    ["transaction_isolation", "transaction_read_only", "transaction_deferrable"];

impl Session {
    pub(super) fn set(&mut self, set: &Set) -> Result<()> {
        if set.local {
            self.warn_outside_block("SET LOCAL");
        }
        // Opening the transaction first lets its rollback undo the change.
        if self.open().modes.setting(&set.name).is_some() {
            let default = Modes::by_default(&self.settings()).setting(&set.name);
            let text = set.values.first().map(String::as_str).or(default).unwrap_or_default();
            return self.change_modes(parse_mode(
                &set.name.to_ascii_lowercase(),
                text,
                &self.settings().style,
            )?);
        }
        let scope = if set.local { Scope::Local } else { Scope::Session };
        let catalog = self.open().transaction.catalog().clone();
        let mut settings = self.shared.settings.lock();
        if set.values.is_empty() {
            settings.reset(&set.name, scope, &catalog)
        } else {
            settings.set(&set.name, &set.values, scope, &catalog)
        }
    }

    pub(super) fn reset(&mut self, selection: &Selection) -> Result<()> {
        match selection {
            Selection::Named(name) => {
                self.set(&Set { name: name.clone(), values: Vec::new(), local: false })
            }
            Selection::All => {
                self.open();
                self.shared.settings.lock().reset_all();
                Ok(())
            }
        }
    }

    pub(super) fn set_default_modes(&mut self, wanted: TransactionModes) -> Result<()> {
        let now = self.open().modes;
        let modes = Modes {
            isolation: wanted.isolation.unwrap_or(now.isolation),
            is_read_only: wanted.read_only.unwrap_or_default(),
            is_deferrable: wanted.deferrable.unwrap_or_default(),
        };
        let given =
            [wanted.isolation.is_some(), wanted.read_only.is_some(), wanted.deferrable.is_some()];
        for (name, _) in MODE_SETTINGS.into_iter().zip(given).filter(|(_, is_given)| *is_given) {
            let text = modes.setting(name).unwrap_or_default();
            self.shared.settings.lock().set_text(
                &format!("default_{name}"),
                text,
                Scope::Session,
                &self.shared.instance.tables.catalog(),
            )?;
        }
        Ok(())
    }

    pub(super) fn show(&mut self, selection: &Selection) -> Result<Outcome> {
        let columns = self.show_columns(selection)?;
        let modes = self.open().modes;
        let settings = self.shared.settings.lock();
        let shown = |name: &str, stored: String| {
            Value::text(modes.setting(name).map_or(stored, str::to_owned))
        };
        let rows = match selection {
            Selection::Named(name) => {
                Rows::of(1, [[shown(name, settings.show(name).unwrap_or_default().1)]])
            }
            Selection::All => {
                let row = |(name, value, about)| {
                    [Value::text(name), shown(name, value), Value::text(about)]
                };
                Rows::of(3, settings.all().into_iter().map(row))
            }
        };
        Ok(Outcome::Rows(Results::new(columns, rows.into(), Some(Tag::Plain("SHOW")))))
    }

    pub(super) fn show_columns(&self, selection: &Selection) -> Result<Arc<[OutputColumn]>> {
        let names = match selection {
            Selection::All => ["name", "setting", "description"].map(str::to_owned).to_vec(),
            Selection::Named(name) if MODE_SETTINGS.contains(&name.as_str()) => vec![name.clone()],
            Selection::Named(name) => vec![self.shared.settings.lock().show(name)?.0],
        };
        Ok(names
            .into_iter()
            .map(|name| OutputColumn { name, ty: Type::Text, origin: None })
            .collect())
    }
}

fn parse_mode(name: &str, text: &str, style: &bennu_types::Style) -> Result<TransactionModes> {
    let invalid = |message| SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message);
    let switch = || {
        let truth = Type::Bool.parse(text, style).ok().and_then(|value| value.as_bool());
        truth
            .map(Some)
            .ok_or_else(|| invalid(format!("parameter \"{name}\" requires a Boolean value")))
    };
    let mut modes = TransactionModes::default();
    match (name, text.to_ascii_lowercase().as_str()) {
        ("transaction_read_only", _) => modes.read_only = switch()?,
        ("transaction_deferrable", _) => modes.deferrable = switch()?,
        (_, "read uncommitted") => modes.isolation = Some(IsolationLevel::ReadUncommitted),
        (_, "read committed") => modes.isolation = Some(IsolationLevel::ReadCommitted),
        (_, "repeatable read") => modes.isolation = Some(IsolationLevel::RepeatableRead),
        (_, "serializable") => modes.isolation = Some(IsolationLevel::Serializable),
        _ => return Err(invalid(format!("invalid value for parameter \"{name}\": \"{text}\""))),
    }
    Ok(modes)
}
