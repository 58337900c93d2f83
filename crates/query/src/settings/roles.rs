//! The settings that say who a session is, and so are checked against the catalog.

use bennu_table::{Catalog, Oid, Role, denied};
use bennu_types::{Result, SqlError, SqlState};

use super::Values;

pub(super) const ROLE: &str = "role";
pub(super) const AUTHORIZATION: &str = "session_authorization";
const NO_ROLE: &str = "none";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Roles {
    /// The one that logged in.
    pub login: Oid,
    /// The one that SET SESSION AUTHORIZATION chose.
    pub session: Oid,
    /// The one that SET ROLE chose, whose rights count.
    pub current: Oid,
}

/// Whether setting it needs an up-to-date catalog.
pub(crate) fn needs_catalog(setting: &str) -> bool {
    [ROLE, AUTHORIZATION]
        .iter()
        .chain(&super::known::FOR_SUPERUSERS)
        .any(|own| own.eq_ignore_ascii_case(setting))
}

fn find<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a Role> {
    catalog.find_role(name).map(|role| &**role).ok_or_else(|| {
        SqlError::new(SqlState::INVALID_PARAMETER_VALUE, format!("role \"{name}\" does not exist"))
    })
}

impl Values {
    pub(super) fn set_role(&mut self, name: &str, catalog: &Catalog) -> Result<()> {
        let role = if name == NO_ROLE { self.roles.session } else { find(catalog, name)?.oid };
        if !catalog.rights(self.roles.session, self.database).may_become(role) {
            return Err(denied(format!("permission denied to set role \"{name}\"")));
        }
        self.act_as(role, name, catalog);
        Ok(())
    }

    pub(super) fn set_authorization(&mut self, name: &str, catalog: &Catalog) -> Result<()> {
        let (login, role) = (self.roles.login, find(catalog, name)?.oid);
        if role != login && !catalog.rights(login, self.database).is_superuser() {
            return Err(denied(format!(
                "permission denied to set session authorization \"{name}\""
            )));
        }
        self.authorize(role, catalog);
        Ok(())
    }

    pub(super) fn authorize(&mut self, role: Oid, catalog: &Catalog) {
        self.roles.session = role;
        self.shown.insert(AUTHORIZATION.to_owned(), catalog.role_name(role).to_owned());
        self.act_as(role, NO_ROLE, catalog);
    }

    fn act_as(&mut self, role: Oid, shown: &str, catalog: &Catalog) {
        self.roles.current = role;
        let is_superuser = catalog.rights(role, self.database).is_superuser();
        self.shown.insert(ROLE.to_owned(), shown.to_owned());
        self.shown
            .insert("is_superuser".to_owned(), if is_superuser { "on" } else { "off" }.to_owned());
    }

    /// These values, for the roles of `other`.
    pub(super) fn with_roles_of(&self, other: &Values) -> Values {
        let mut values = Values { roles: other.roles, ..self.clone() };
        for name in [ROLE, AUTHORIZATION, "is_superuser"] {
            values
                .shown
                .extend(other.shown.get_key_value(name).map(|(k, v)| (k.clone(), v.clone())));
        }
        values
    }
}
