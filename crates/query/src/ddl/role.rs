//! `CREATE`, `ALTER` and `DROP ROLE`.
//!
//! A role that is no superuser manages those of which it is an admin, if it has CREATEROLE, and can
//! hand out no attribute that it lacks.

use std::sync::Arc;

use bennu_syntax::{
    self as syntax, MembershipOptions, Password, RoleOptions, Selection, SettingChange,
};
use bennu_table::{Object, Oid, Role, RoleSetting, denied};
use bennu_types::{Notice, Result, SqlError, SqlState, Type, Value};

use super::Context;
use super::context::{fail, vanished};
use super::dependency::Item;
use crate::password::Verifier;

const MAX_PASSWORD_BYTES: usize = 1024;
/// How many of the objects that need a role a message lists.
const MAX_LISTED: usize = 100;

fn absent_role(name: &str) -> SqlError {
    SqlError::new(SqlState::UNDEFINED_OBJECT, format!("role \"{name}\" does not exist"))
}

fn refuse_reserved(name: &str) -> Result<()> {
    if !name.starts_with("pg_") {
        return Ok(());
    }
    Err(SqlError::new(SqlState::RESERVED_NAME, format!("role name \"{name}\" is reserved"))
        .with_detail("Role names starting with \"pg_\" are reserved."))
}

fn may_not(action: &str, reason: String) -> SqlError {
    denied(format!("permission denied to {action} role")).with_detail(reason)
}

impl Context<'_> {
    pub(super) fn find_role(&self, name: &str) -> Result<Arc<Role>> {
        self.catalog().find_role(name).cloned().ok_or_else(|| absent_role(name))
    }

    pub(super) fn resolve(&self, role: &syntax::Role) -> Result<Arc<Role>> {
        let oid = match role {
            syntax::Role::Named(name) => return self.find_role(name),
            syntax::Role::Public => return Err(absent_role("public")),
            syntax::Role::Current => self.settings.roles.current,
            syntax::Role::Session => self.settings.roles.session,
        };
        let dropped =
            || SqlError::new(SqlState::UNDEFINED_OBJECT, "the session's role has been dropped");
        self.catalog().role(oid).cloned().ok_or_else(dropped)
    }

    /// Lets one transaction at a time change roles, so that two cannot make a loop of memberships.
    pub(super) async fn lock_roles(&mut self) -> Result<()> {
        self.transaction.lock_name(Role::PARENT, "").await
    }

    pub(super) async fn edit_role(
        &mut self,
        oid: Oid,
        change: impl FnOnce(&mut Role),
    ) -> Result<()> {
        self.edit(oid, |object| {
            if let Object::Role(role) = object {
                change(Arc::make_mut(role));
            }
        })
        .await
    }

    pub(super) fn require_admin(&self, role: &Role, action: &str) -> Result<()> {
        let rights = self.rights();
        let needed = if role.is_superuser && !rights.is_superuser() {
            "the SUPERUSER attribute".to_owned()
        } else if !rights.has_attribute(|own| own.creates_roles)
            || rights.admin_of(role.oid).is_none()
        {
            format!("the CREATEROLE attribute and the ADMIN option on role \"{}\"", role.name)
        } else {
            return Ok(());
        };
        Err(may_not(action, format!("Only roles with {needed} may {action} this role.")))
    }

    /// `counts` says which of the values that the statement gives need the attribute itself.
    fn require_attributes(
        &self,
        options: &RoleOptions,
        action: &str,
        counts: fn(bool) -> bool,
    ) -> Result<()> {
        type Attribute = fn(&Role) -> bool;
        let guarded: [(_, _, Attribute); 4] = [
            ("SUPERUSER", options.is_superuser, |role| role.is_superuser),
            ("CREATEDB", options.creates_databases, |role| role.creates_databases),
            ("REPLICATION", options.replicates, |role| role.replicates),
            ("BYPASSRLS", options.bypasses_row_security, |role| role.bypasses_row_security),
        ];
        let rights = self.rights();
        match guarded.iter().find(|own| own.1.is_some_and(counts) && !rights.has_attribute(own.2)) {
            Some((name, ..)) => Err(may_not(
                action,
                format!("Only roles with the {name} attribute may give or take it."),
            )),
            None => Ok(()),
        }
    }

    pub(super) async fn create_role(&mut self, name: &str, options: &RoleOptions) -> Result<()> {
        if !self.rights().has_attribute(|own| own.creates_roles) {
            let reason = "Only roles with the CREATEROLE attribute may create roles.";
            return Err(may_not("create", reason.to_owned()));
        }
        self.require_attributes(options, "create", |is_given| is_given)?;
        refuse_reserved(name)?;
        self.lock_roles().await?;
        let role = self.with_options(Role::new(self.transaction.new_oid(), name), options)?;
        let oid = role.oid;
        self.transaction.put(role).await?;
        if !self.rights().is_superuser() {
            // So that its maker can manage it, without gaining its rights unasked.
            let options = MembershipOptions {
                is_admin: Some(true),
                inherits: Some(false),
                may_set: Some(false),
            };
            self.add_member(oid, self.names.role, Role::FIRST, options).await?;
        }
        let usual = MembershipOptions::default();
        for group in options.joins.iter().flatten() {
            self.grant_role(self.resolve(group)?.oid, oid, None, usual).await?;
        }
        let as_admin = MembershipOptions { is_admin: Some(true), ..usual };
        for (members, options) in [(&options.members, usual), (&options.admins, as_admin)] {
            for member in members.iter().flatten() {
                self.grant_role(oid, self.resolve(member)?.oid, None, options).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn alter_role(
        &mut self,
        role: &syntax::Role,
        options: &RoleOptions,
    ) -> Result<()> {
        let sets_only_password =
            RoleOptions { password: None, ..options.clone() } == RoleOptions::default();
        let role = self
            .lock_role(role, |this, role| {
                refuse_reserved(&role.name)?;
                if !(sets_only_password && role.oid == this.names.role) {
                    this.require_admin(role, "alter")?;
                }
                this.require_attributes(options, "alter", |_| true)
            })
            .await?;
        if role.oid == Role::FIRST && options.is_superuser == Some(false) {
            return Err(SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                "permission denied to alter role",
            )
            .with_detail("The first superuser stays one."));
        }
        let role = self.with_options(Role::clone(&role), options)?;
        self.transaction.put(role).await
    }

    /// Finds a role that is to be changed. One who is not `allowed` to never waits for its lock.
    async fn lock_role(
        &mut self,
        written: &syntax::Role,
        allowed: impl Fn(&Self, &Role) -> Result<()>,
    ) -> Result<Arc<Role>> {
        let found = self.resolve(written)?;
        allowed(self, &found)?;
        self.transaction.lock_definition(found.oid).await?;
        let role = self.catalog().role(found.oid).cloned().ok_or_else(vanished)?;
        allowed(self, &role).map(|()| role)
    }

    fn with_options(&mut self, mut role: Role, options: &RoleOptions) -> Result<Role> {
        let switches = [
            (&mut role.is_superuser, options.is_superuser),
            (&mut role.inherits, options.inherits),
            (&mut role.creates_roles, options.creates_roles),
            (&mut role.creates_databases, options.creates_databases),
            (&mut role.logs_in, options.logs_in),
            (&mut role.replicates, options.replicates),
            (&mut role.bypasses_row_security, options.bypasses_row_security),
        ];
        for (switch, given) in switches {
            *switch = given.unwrap_or(*switch);
        }
        match options.connection_limit {
            Some(limit) if !(-1..=i32::MAX.into()).contains(&limit) => {
                return fail(
                    SqlState::INVALID_PARAMETER_VALUE,
                    format!("invalid connection limit: {limit}"),
                );
            }
            Some(limit) => role.connection_limit = limit.try_into().ok(),
            None => {}
        }
        if let Some(text) = &options.valid_until
            && let Value::TimestampTz(end) =
                Type::TimestampTz(None).parse(text, &self.settings.style)?
        {
            role.valid_until = Some(end.micros());
        }
        if let Some(Password(password)) = &options.password {
            role.verifier = self.verifier(password.as_deref())?.map(|it| it.to_string());
        }
        Ok(role)
    }

    /// A client may send the verifier itself, so that the password never leaves it.
    fn verifier(&mut self, password: Option<&str>) -> Result<Option<Verifier>> {
        let is_md5 = |hash: &str| hash.len() == 32 && hash.bytes().all(|it| it.is_ascii_hexdigit());
        match password {
            None => Ok(None),
            Some("") => {
                let message = "empty string is not a valid password, clearing password";
                self.notices.push(Notice::new(SqlState::SUCCESSFUL_COMPLETION, message));
                Ok(None)
            }
            Some(text) if text.len() > MAX_PASSWORD_BYTES => {
                let message = format!("a password can have at most {MAX_PASSWORD_BYTES} bytes");
                fail(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
            }
            Some(text) if text.strip_prefix("md5").is_some_and(is_md5) => {
                Err(SqlError::unsupported("an MD5 password"))
            }
            Some(text) => Ok(Some(Verifier::parse(text).unwrap_or_else(|| Verifier::new(text)))),
        }
    }

    pub(super) async fn rename_role(&mut self, name: &str, to: &str) -> Result<()> {
        let role = self
            .lock_role(&syntax::Role::Named(name.to_owned()), |this, role| {
                if let Some(which) = this.in_use_as(role.oid, false) {
                    return fail(
                        SqlState::FEATURE_NOT_SUPPORTED,
                        format!("{which} user cannot be renamed"),
                    );
                }
                refuse_reserved(name).and(refuse_reserved(to))?;
                this.require_admin(role, "rename")
            })
            .await?;
        self.transaction.put(Role { name: to.to_owned(), ..Role::clone(&role) }).await
    }

    fn in_use_as(&self, role: Oid, is_current_first: bool) -> Option<&'static str> {
        let roles = self.settings.roles;
        let mut uses = [(roles.session, "session"), (roles.current, "current")];
        uses.rotate_left(is_current_first.into());
        uses.into_iter().find(|own| own.0 == role).map(|own| own.1)
    }

    pub(super) async fn set_for_role(
        &mut self,
        role: &syntax::Role,
        database: Option<&str>,
        change: &SettingChange,
    ) -> Result<()> {
        let role = self
            .lock_role(role, |this, role| {
                refuse_reserved(&role.name)?;
                if role.oid == this.names.role { Ok(()) } else { this.require_admin(role, "alter") }
            })
            .await?;
        let database = database.map(|name| self.find_database(name)).transpose()?;
        let (catalog, mut role) = (self.catalog(), Role::clone(&role));
        {
            let session = self.session.settings.lock();
            let (name, values) = match change {
                SettingChange::Set(set) => (Some(&set.name), &set.values[..]),
                SettingChange::Reset(Selection::Named(name)) => (Some(name), &[][..]),
                SettingChange::Reset(Selection::All) => (None, &[][..]),
            };
            name.map_or(Ok(()), |name| session.require_settable(name, &catalog))?;
            let is_meant = |own: &RoleSetting| {
                own.database == database
                    && match name {
                        Some(name) => name.eq_ignore_ascii_case(&own.name),
                        None => session.require_settable(&own.name, &catalog).is_ok(),
                    }
            };
            let place = role.settings.iter().position(is_meant).unwrap_or(role.settings.len());
            role.settings.retain(|own| !is_meant(own));
            if let Some(name) = name.filter(|_| !values.is_empty()) {
                let (name, value) = session.rehearse(name, values, &catalog)?;
                role.settings.insert(place, RoleSetting { database, name, value });
            }
        }
        self.transaction.put(role).await
    }

    pub(super) async fn drop_roles(&mut self, names: &[String], if_exists: bool) -> Result<()> {
        if !self.rights().has_attribute(|own| own.creates_roles) {
            let reason = "Only roles with the CREATEROLE attribute may drop roles.";
            return Err(may_not("drop", reason.to_owned()));
        }
        self.lock_roles().await?;
        let mut doomed = Vec::new();
        for name in names {
            let Ok(role) = self.find_role(name) else {
                self.skip_if(if_exists, absent_role(name))?;
                continue;
            };
            if let Some(which) = self.in_use_as(role.oid, true) {
                return fail(SqlState::OBJECT_IN_USE, format!("{which} user cannot be dropped"));
            }
            self.require_admin(&role, "drop")?;
            if role.oid == Role::FIRST || name.starts_with("pg_") {
                let message = format!(
                    "cannot drop role {name} because it is required by the database system"
                );
                return fail(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message);
            }
            self.transaction.lock_for_removal(role.oid).await?;
            doomed.push(role);
        }
        let goes = |oid| doomed.iter().any(|role| role.oid == oid);
        for member in self.catalog().roles() {
            if goes(member.oid) {
                self.transaction.remove(member.oid).await?;
            } else if member.memberships.iter().any(|it| goes(it.role)) {
                self.edit_role(member.oid, |it| it.memberships.retain(|it| !goes(it.role))).await?;
            }
        }
        doomed.iter().try_for_each(|role| self.require_unneeded(role))
    }

    fn require_unneeded(&self, role: &Role) -> Result<()> {
        let names = self.names();
        let describe = |object: &Object| {
            let tie = if object.owner() == role.oid { "owner of" } else { "privileges for" };
            let home =
                names.catalog.schema(object.parent()).map_or(object.parent(), |it| it.database);
            match (object, names.catalog.database(home).filter(|it| it.oid != names.database)) {
                (Object::Role(member), _) => {
                    format!("privileges for a membership of role {}", member.name)
                }
                (_, Some(other)) => format!("{tie} a {} in database {}", object.noun(), other.name),
                (Object::Database(_) | Object::Schema(_), _) => {
                    format!("{tie} {} {}", object.noun(), object.name())
                }
                _ => format!("{tie} {}", Item::Relation(object.oid()).describe(&names)),
            }
        };
        let lines: Vec<_> =
            names.catalog.dependents(role.oid).take(MAX_LISTED).map(describe).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let message =
            format!("role \"{}\" cannot be dropped because some objects depend on it", role.name);
        Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
            .with_detail(lines.join("\n")))
    }
}
