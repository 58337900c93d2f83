//! The settings as `pg_settings` lists them.

use std::ops::RangeInclusive;

use super::setting::{Kind, Setting};
use super::{Settings, known, numbers};

/// Its values are in its `unit`, not in the one that SHOW would choose.
pub(crate) struct Description {
    pub name: &'static str,
    pub about: &'static str,
    pub value: String,
    pub initial: String,
    pub default: String,
    pub is_set: bool,
    pub is_changeable: bool,
    pub kind: &'static str,
    pub unit: Option<&'static str>,
    pub range: Option<RangeInclusive<i32>>,
    pub choices: &'static [&'static str],
}

impl Settings {
    pub fn describe(&self) -> Vec<Description> {
        let mut all: Vec<_> = known::SETTINGS.iter().map(|it| self.description(it)).collect();
        all.sort_by_key(|description| description.name.to_ascii_lowercase());
        all
    }

    fn description(&self, setting: &'static Setting) -> Description {
        let kind = if let Kind::Only(_, kind) = &setting.kind { kind } else { &setting.kind };
        let integer =
            if let Kind::Integer(unit, range, _) = kind { Some((unit, range)) } else { None };
        let plain = |shown: &str| {
            let read =
                |(unit, range): (&_, _)| numbers::integer(setting.name, shown, *unit, range).ok();
            integer.and_then(read).map_or_else(|| shown.to_owned(), |number| number.to_string())
        };
        Description {
            name: setting.name,
            about: setting.about,
            value: plain(self.current.show(setting)),
            initial: plain(self.initial.show(setting)),
            default: plain(setting.default),
            is_set: self.current.show(setting) != setting.default,
            is_changeable: setting.is_changeable(),
            kind: match kind {
                Kind::Bool(_) => "bool",
                Kind::Integer(..) => "integer",
                Kind::Cost => "real",
                Kind::Choice(..) => "enum",
                _ => "string",
            },
            unit: integer.map(|(unit, _)| unit.label().trim()).filter(|label| !label.is_empty()),
            range: integer.map(|(_, range)| range.clone()),
            choices: if let Kind::Choice(choices, _) = kind { choices } else { &[] },
        }
    }
}
