//! `GRANT` and `REVOKE`, of privileges and of roles.

use bennu_types::Result;
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, malformed};
use super::ddl::MISSING_OBJECTS;
use crate::grammar::is_word;
use crate::{AccessChange, MembershipChange, MembershipOptions, PrivilegeChange, Role, Secured};

impl Cursor<'_> {
    pub(super) fn grant(&mut self, revokes: bool) -> Result<AccessChange> {
        if let Token::SingleQuotedString(_) = self.peek(0) {
            let refusal = self.unsupported("Phoenix's GRANT and REVOKE of HBase's permissions");
            return refusal
                .map_err(|error| error.with_hint("Use GRANT SELECT ON a_table TO a_role."));
        }
        let names_option = revokes && self.eat("grant option for");
        let mut options = MembershipOptions::default();
        if revokes && is_word(self.peek(1), "option") && is_word(self.peek(2), "for") {
            *self.membership_option(&mut options)? = Some(false);
            self.expect("option for")?;
        }
        let is_all = self.eat("all privileges") || self.eat("all");
        let words = if is_all {
            self.no_columns().map(|()| None)?
        } else {
            Some(self.list(Self::granted)?)
        };
        match words {
            Some(roles) if !names_option && !self.at("on") => {
                self.memberships(revokes, roles, options)
            }
            _ if options != MembershipOptions::default() => self.unexpected(),
            privileges => {
                self.expect("on")?;
                let (objects, grantees) = (self.secured()?, self.grantees(revokes)?);
                let names_option = names_option || (!revokes && self.eat("with grant option"));
                let (grantor, revokes) = (self.grantor()?, revokes.then(|| self.drop_behavior()));
                Ok(AccessChange::Privileges(PrivilegeChange {
                    revokes,
                    privileges,
                    objects,
                    grantees,
                    names_option,
                    grantor,
                }))
            }
        }
    }

    /// A privilege or a role.
    fn granted(&mut self) -> Result<String> {
        let is_reserved = ["select", "references", "create"].iter().any(|word| self.at(word));
        let word = match self.eat("alter system") {
            true => "alter system".to_owned(),
            false if is_reserved => self.label()?,
            false => self.identifier()?,
        };
        self.no_columns().map(|()| word)
    }

    fn no_columns(&self) -> Result<()> {
        if *self.peek(0) != Token::LParen {
            return Ok(());
        }
        let refusal = self.unsupported("a privilege on columns");
        refusal.map_err(|error| error.with_hint("Grant it on a view of those columns."))
    }

    fn secured(&mut self) -> Result<Secured> {
        self.refuse("a privilege on", &["all functions", "all procedures", "all routines"])?;
        // Before TO or FROM, a word such as `schema` is the name of a table.
        let ends_name = |token: &Token| {
            matches!(token, Token::Comma | Token::Period)
                || is_word(token, "to")
                || is_word(token, "from")
        };
        Ok(if ends_name(self.peek(1)) {
            Secured::Tables(self.list(Self::name)?)
        } else if self.eat("all tables in schema") {
            Secured::AllTables(self.list(Self::identifier)?)
        } else if self.eat("all sequences in schema") {
            Secured::AllSequences(self.list(Self::identifier)?)
        } else if self.eat("sequence") {
            Secured::Sequences(self.list(Self::name)?)
        } else if self.eat("schema") {
            Secured::Schemas(self.list(Self::identifier)?)
        } else if self.eat("database") {
            Secured::Databases(self.list(Self::identifier)?)
        } else {
            self.refuse("a privilege on a", MISSING_OBJECTS)?;
            self.refuse("a privilege on a", &["foreign server", "parameter"])?;
            self.eat("table");
            Secured::Tables(self.list(Self::name)?)
        })
    }

    fn grantees(&mut self, revokes: bool) -> Result<Vec<Role>> {
        self.expect(if revokes { "from" } else { "to" })?;
        self.list(|cursor| {
            cursor.eat("group");
            cursor.role()
        })
    }

    fn grantor(&mut self) -> Result<Option<Role>> {
        self.eat("granted by").then(|| self.role()).transpose()
    }

    fn memberships(
        &mut self,
        revokes: bool,
        roles: Vec<String>,
        mut options: MembershipOptions,
    ) -> Result<AccessChange> {
        let members = self.grantees(revokes)?;
        if !revokes && self.eat("with") {
            self.list(|cursor| {
                let slot = cursor.membership_option(&mut options)?;
                *slot = Some(cursor.expect_choice(&[
                    ("option", true),
                    ("true", true),
                    ("false", false),
                ])?);
                Ok(())
            })?;
        }
        let (grantor, revokes) = (self.grantor()?, revokes.then(|| self.drop_behavior()));
        Ok(AccessChange::Memberships(MembershipChange {
            revokes,
            roles,
            members,
            options,
            grantor,
        }))
    }

    fn membership_option<'o>(
        &mut self,
        options: &'o mut MembershipOptions,
    ) -> Result<&'o mut Option<bool>> {
        let at = self.location();
        match self.label()?.as_str() {
            "admin" => Ok(&mut options.is_admin),
            "inherit" => Ok(&mut options.inherits),
            "set" => Ok(&mut options.may_set),
            other => Err(malformed(format!("unrecognized role option \"{other}\""), at)),
        }
    }
}
