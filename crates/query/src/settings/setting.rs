//! What a setting is: its kind of value, how that is read, and where it is stored.

use std::ops::RangeInclusive;

use bennu_types::{Result, SqlError, SqlState, quote_identifier};

use super::Values;
use super::numbers::{self, Unit};

pub(super) struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    pub kind: Kind,
    pub about: &'static str,
}

/// Checks a text, stores its meaning and returns what SHOW will print.
pub(super) type Assign = fn(&mut Values, &str) -> Result<String>;

pub(super) enum Kind {
    /// A fact about the server.
    Fixed,
    Bool(fn(&mut Values, bool)),
    Integer(Unit, RangeInclusive<i32>, fn(&mut Values, i32)),
    /// A planner's cost factor: any number from zero up.
    Cost,
    Choice(&'static [&'static str], fn(&mut Values, &str)),
    Text(Assign),
    /// Takes several key words.
    Words(Assign),
    /// Takes several names, which keep their case.
    Names(Assign),
    /// Read as the inner kind, but only these values can be honoured.
    Only(&'static [&'static str], &'static Kind),
}

impl Setting {
    pub fn is_changeable(&self) -> bool {
        !matches!(self.kind, Kind::Fixed)
    }

    /// Joins SET's arguments into one text, if this setting takes a list.
    pub fn join(&self, arguments: &[String]) -> Option<String> {
        match self.kind {
            Kind::Words(_) => Some(arguments.join(", ")),
            Kind::Names(_) => {
                let names: Vec<_> = arguments.iter().map(|name| quote_identifier(name)).collect();
                Some(names.join(", "))
            }
            _ => None,
        }
    }

    /// Stores the meaning of `text` and returns what SHOW will print. After an error, `values`
    /// must be thrown away.
    pub fn apply(&self, values: &mut Values, text: &str) -> Result<String> {
        self.kind.apply(self.name, values, text)
    }
}

impl Kind {
    fn apply(&self, name: &str, values: &mut Values, text: &str) -> Result<String> {
        match self {
            Kind::Fixed => Err(SqlError::new(
                SqlState::CANT_CHANGE_RUNTIME_PARAM,
                format!("parameter \"{name}\" cannot be changed"),
            )),
            Kind::Bool(store) => {
                let value = boolean(text).ok_or_else(|| {
                    let message = format!("parameter \"{name}\" requires a Boolean value");
                    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
                })?;
                store(values, value);
                Ok(on_or_off(value).to_owned())
            }
            Kind::Integer(unit, range, store) => {
                let value = numbers::integer(name, text, *unit, range)?;
                store(values, value);
                Ok(unit.show(value))
            }
            Kind::Cost => numbers::cost(name, text),
            Kind::Choice(choices, store) => {
                let choice = choose(name, text, choices)?;
                store(values, choice);
                Ok(choice.to_owned())
            }
            Kind::Text(assign) | Kind::Words(assign) | Kind::Names(assign) => assign(values, text),
            Kind::Only(honoured, kind) => match kind.apply(name, values, text)? {
                shown if honoured.contains(&shown.as_str()) => Ok(shown),
                shown => Err(unsupported(name, &shown)
                    .with_hint(format!("Supported values: {}.", honoured.join(", ")))),
            },
        }
    }
}

/// Any prefix that tells the word apart will do.
fn boolean(text: &str) -> Option<bool> {
    let text = text.to_ascii_lowercase();
    let begins = |word: &str| !text.is_empty() && word.starts_with(&text);
    match text.as_str() {
        "1" | "on" => Some(true),
        "0" | "of" | "off" => Some(false),
        _ if begins("true") || begins("yes") => Some(true),
        _ if begins("false") || begins("no") => Some(false),
        _ => None,
    }
}

fn on_or_off(value: bool) -> &'static str {
    if value { "on" } else { "off" }
}

fn choose(name: &str, text: &str, choices: &[&'static str]) -> Result<&'static str> {
    let find =
        |text: &str| choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(text));
    find(text).or_else(|| find(on_or_off(boolean(text)?))).ok_or_else(|| {
        invalid(name, text).with_hint(format!("Available values: {}.", choices.join(", ")))
    })
}

pub(super) fn invalid(name: &str, text: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_PARAMETER_VALUE,
        format!("invalid value for parameter \"{name}\": \"{text}\""),
    )
}

pub(super) fn unsupported(name: &str, text: &str) -> SqlError {
    SqlError::unsupported(format!("{name} = \"{text}\""))
}
