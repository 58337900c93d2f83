//! `COMMENT ON`.

use bennu_types::Result;

use super::cursor::{Cursor, malformed};
use super::ddl::{MISSING_OBJECTS, RELATION_KINDS};
use crate::{Commented, Ddl, Name, identifier};

impl Cursor<'_> {
    pub(super) fn comment(&mut self) -> Result<Ddl> {
        self.refuse("COMMENT ON", MISSING_OBJECTS)?;
        let subject = if self.eat("database") {
            Commented::Database(self.identifier()?)
        } else if self.eat("schema") {
            Commented::Schema(self.identifier()?)
        } else if self.eat("role") {
            Commented::Role(self.identifier()?)
        } else if self.eat("column") {
            let parts = self.dotted()?;
            let Some((column, relation @ [_, ..])) = parts.split_last() else {
                return Err(malformed("column name must be qualified", None));
            };
            let relation = Name::from_parts(&relation.iter().collect::<Vec<_>>())?;
            Commented::Column { relation, name: identifier(column) }
        } else if self.eat("constraint") {
            let name = self.identifier()?;
            self.expect("on")?;
            Commented::Constraint { table: self.name()?, name }
        } else {
            Commented::Relation(self.expect_choice(RELATION_KINDS)?, self.name()?)
        };
        self.expect("is")?;
        let text = if self.eat("null") { None } else { Some(self.string()?) };
        Ok(Ddl::Comment { subject, text: text.filter(|text| !text.is_empty()) })
    }
}
