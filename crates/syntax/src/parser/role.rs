//! `CREATE`, `ALTER` and `DROP ROLE`, and what is done to all that a role owns.

use bennu_types::{Result, SqlError, SqlState};
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, malformed, set_once};
use crate::grammar::is_word;
use crate::{
    AccessChange, DropBehavior, MembershipChange, MembershipOptions, Password, Role, RoleOptions,
    SettingChange, Statement,
};

impl Cursor<'_> {
    pub(super) fn access_change(&mut self) -> Result<Option<AccessChange>> {
        let names_mapping = is_word(self.peek(2), "mapping")
            && (is_word(self.peek(3), "for") || is_word(self.peek(3), "if"));
        let creations = [("create role", false), ("create group", false), ("create user", true)];
        Ok(Some(if names_mapping {
            return Ok(None);
        } else if let Some(is_user) = self.choose(&creations) {
            let (name, mut options) = (self.new_role_name()?, self.role_options(true)?);
            options.logs_in.get_or_insert(is_user);
            AccessChange::CreateRole { name, options }
        } else if self.eat("alter role") || self.eat("alter user") || self.eat("alter group") {
            self.alter_role()?
        } else if self.eat("drop role") || self.eat("drop user") || self.eat("drop group") {
            let if_exists = self.eat("if exists");
            AccessChange::DropRoles { if_exists, names: self.list(Self::dropped_role)? }
        } else if self.eat("drop owned by") {
            AccessChange::DropOwned {
                roles: self.list(Self::role)?,
                behavior: self.drop_behavior(),
            }
        } else if self.eat("reassign owned by") {
            let roles = self.list(Self::role)?;
            self.expect("to")?;
            AccessChange::ReassignOwned { roles, to: self.role()? }
        } else if let Some(revokes) = self.choose(&[("grant", false), ("revoke", true)]) {
            self.grant(revokes)?
        } else {
            return Ok(None);
        }))
    }

    pub(super) fn role(&mut self) -> Result<Role> {
        let special = [
            ("current_role", Role::Current),
            ("current_user", Role::Current),
            ("session_user", Role::Session),
        ];
        if let Some(role) = self.choose(&special) {
            return Ok(role);
        }
        match self.identifier()? {
            name if name == "public" => Ok(Role::Public),
            name if name == "none" => Err(reserved(&name)),
            name => Ok(Role::Named(name)),
        }
    }

    fn new_role_name(&mut self) -> Result<String> {
        match self.role()? {
            Role::Named(name) => Ok(name),
            Role::Public => Err(reserved("public")),
            _ => Err(SqlError::new(
                SqlState::RESERVED_NAME,
                "CURRENT_USER and its like cannot be used as a role name here",
            )),
        }
    }

    fn dropped_role(&mut self) -> Result<String> {
        let Role::Named(name) = self.role()? else {
            let message = "cannot use special role specifier in DROP ROLE";
            return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
        };
        Ok(name)
    }

    fn alter_role(&mut self) -> Result<AccessChange> {
        self.refuse("ALTER ROLE", &["all"])?;
        let role = self.role()?;
        if let Role::Named(name) = &role {
            if self.eat("rename to") {
                return Ok(AccessChange::RenameRole {
                    name: name.clone(),
                    to: self.new_role_name()?,
                });
            }
            let forms = [("add user", None), ("drop user", Some(DropBehavior::Restrict))];
            if let Some(revokes) = self.choose(&forms) {
                let (roles, members) = (vec![name.clone()], self.list(Self::role)?);
                let (options, grantor) = (MembershipOptions::default(), None);
                let change = MembershipChange { revokes, roles, members, options, grantor };
                return Ok(AccessChange::Memberships(change));
            }
        }
        let database = self.eat("in database").then(|| self.identifier()).transpose()?;
        let change = if self.eat("reset") {
            SettingChange::Reset(self.settings()?)
        } else if self.eat("set") {
            match self.set()? {
                Statement::Set(set) if !set.local => SettingChange::Set(set),
                _ => return self.unsupported("this form of ALTER ROLE ... SET"),
            }
        } else if database.is_some() {
            return self.unexpected();
        } else {
            return Ok(AccessChange::AlterRole { role, options: self.role_options(false)? });
        };
        Ok(AccessChange::SetForRole { role, database, change })
    }

    fn role_options(&mut self, is_new: bool) -> Result<RoleOptions> {
        let mut options = RoleOptions::default();
        self.eat("with");
        while !self.at_end() {
            let at = self.location();
            if self.eat("unencrypted password") {
                return self.unsupported("UNENCRYPTED PASSWORD");
            } else if self.eat("password") || self.eat("encrypted password") {
                set_once(&mut options.password, self.password()?, at)?;
            } else if self.eat("connection limit") {
                set_once(&mut options.connection_limit, self.integer()?, at)?;
            } else if self.eat("valid until") {
                set_once(&mut options.valid_until, self.string()?, at)?;
            } else if is_new && (self.eat("in role") || self.eat("in group")) {
                set_once(&mut options.joins, self.list(Self::role)?, at)?;
            } else if is_new && (self.eat("role") || self.eat("user")) {
                set_once(&mut options.members, self.list(Self::role)?, at)?;
            } else if is_new && self.eat("admin") {
                set_once(&mut options.admins, self.list(Self::role)?, at)?;
            } else {
                let word = self.identifier()?;
                let negated = word.strip_prefix("no");
                let slot = match negated.unwrap_or(&word) {
                    "superuser" => &mut options.is_superuser,
                    "inherit" => &mut options.inherits,
                    "createrole" => &mut options.creates_roles,
                    "createdb" => &mut options.creates_databases,
                    "login" => &mut options.logs_in,
                    "replication" => &mut options.replicates,
                    "bypassrls" => &mut options.bypasses_row_security,
                    _ => return Err(malformed(format!("unrecognized role option \"{word}\""), at)),
                };
                set_once(slot, negated.is_none(), at)?;
            }
        }
        Ok(options)
    }

    fn password(&mut self) -> Result<Password> {
        match self.peek(0) {
            Token::SingleQuotedString(_) => Ok(Password(Some(self.string()?))),
            _ if self.at("null") => self.expect("null").map(|()| Password(None)),
            // The usual message would quote what was meant as the password.
            _ => Err(malformed("a password must be in single quotes", self.location())),
        }
    }
}

fn reserved(name: &str) -> SqlError {
    SqlError::new(SqlState::RESERVED_NAME, format!("role name \"{name}\" is reserved"))
}
