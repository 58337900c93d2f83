//! The options of a sequence, which may come in any order.

use bennu_types::Result;

use super::cursor::{Cursor, malformed, set_once};
use crate::{Name, OrDefault, SequenceOptions, SequenceOwner, identifier};

impl Cursor<'_> {
    pub(super) fn sequence_options(&mut self) -> Result<SequenceOptions> {
        let mut options = SequenceOptions::default();
        while self.sequence_option(&mut options)? {}
        Ok(options)
    }

    /// Takes one option, if one comes next.
    pub(super) fn sequence_option(&mut self, options: &mut SequenceOptions) -> Result<bool> {
        let at = self.location();
        self.refuse("a sequence that is", &["logged", "unlogged"])?;
        if self.eat("as") {
            set_once(&mut options.ty, self.type_name()?, at)?;
        } else if self.eat("increment by") || self.eat("increment") {
            set_once(&mut options.increment, self.integer()?, at)?;
        } else if self.eat("minvalue") {
            set_once(&mut options.minimum, OrDefault::Given(self.integer()?), at)?;
        } else if self.eat("no minvalue") {
            set_once(&mut options.minimum, OrDefault::Default, at)?;
        } else if self.eat("maxvalue") {
            set_once(&mut options.maximum, OrDefault::Given(self.integer()?), at)?;
        } else if self.eat("no maxvalue") {
            set_once(&mut options.maximum, OrDefault::Default, at)?;
        } else if self.eat("start with") || self.eat("start") {
            set_once(&mut options.start, self.integer()?, at)?;
        } else if self.eat("restart") {
            let given = self.eat("with") || self.at_number();
            let value = if given { OrDefault::Given(self.integer()?) } else { OrDefault::Default };
            set_once(&mut options.restart, value, at)?;
        } else if self.eat("cache") {
            set_once(&mut options.cache, self.integer()?, at)?;
        } else if let Some(cycle) = self.choose(&[("cycle", true), ("no cycle", false)]) {
            set_once(&mut options.cycle, cycle, at)?;
        } else if self.eat("owned by") {
            set_once(&mut options.owner, self.sequence_owner()?, at)?;
        } else if self.eat("sequence name") {
            set_once(&mut options.name, self.name()?, at)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn sequence_owner(&mut self) -> Result<SequenceOwner> {
        match self.dotted()?.split_last() {
            Some((word, [])) if identifier(word) == "none" => Ok(SequenceOwner::None),
            Some((column, table @ [_, ..])) => Ok(SequenceOwner::Column {
                table: Name::from_parts(&table.iter().collect::<Vec<_>>())?,
                column: identifier(column),
            }),
            _ => Err(malformed("invalid OWNED BY option", None)
                .with_hint("Specify OWNED BY table.column or OWNED BY NONE.")),
        }
    }
}
