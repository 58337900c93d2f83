//! Statements about roles and privileges.

use std::fmt;

use crate::{DropBehavior, Name, Selection, Set};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Named(String),
    Current,
    Session,
    Public,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AccessChange {
    CreateRole {
        name: String,
        options: RoleOptions,
    },
    AlterRole {
        role: Role,
        options: RoleOptions,
    },
    RenameRole {
        name: String,
        to: String,
    },
    /// `ALTER ROLE ... [IN DATABASE ...] SET` or `RESET`.
    SetForRole {
        role: Role,
        database: Option<String>,
        change: SettingChange,
    },
    DropRoles {
        names: Vec<String>,
        if_exists: bool,
    },
    Privileges(PrivilegeChange),
    Memberships(MembershipChange),
    DropOwned {
        roles: Vec<Role>,
        behavior: DropBehavior,
    },
    ReassignOwned {
        roles: Vec<Role>,
        to: Role,
    },
}

impl AccessChange {
    pub(super) fn tag(&self) -> &'static str {
        match self {
            Self::CreateRole { .. } => "CREATE ROLE",
            Self::AlterRole { .. } | Self::RenameRole { .. } | Self::SetForRole { .. } => {
                "ALTER ROLE"
            }
            Self::DropRoles { .. } => "DROP ROLE",
            Self::Privileges(PrivilegeChange { revokes: None, .. }) => "GRANT",
            Self::Privileges(_) => "REVOKE",
            Self::Memberships(MembershipChange { revokes: None, .. }) => "GRANT ROLE",
            Self::Memberships(_) => "REVOKE ROLE",
            Self::DropOwned { .. } => "DROP OWNED",
            Self::ReassignOwned { .. } => "REASSIGN OWNED",
        }
    }
}

/// `None` where the statement is silent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleOptions {
    pub is_superuser: Option<bool>,
    pub inherits: Option<bool>,
    pub creates_roles: Option<bool>,
    pub creates_databases: Option<bool>,
    pub logs_in: Option<bool>,
    pub replicates: Option<bool>,
    pub bypasses_row_security: Option<bool>,
    pub connection_limit: Option<i64>,
    pub password: Option<Password>,
    pub valid_until: Option<String>,
    /// `IN ROLE`
    pub joins: Option<Vec<Role>>,
    /// `ROLE`
    pub members: Option<Vec<Role>>,
    pub admins: Option<Vec<Role>>,
}

/// `None` for `PASSWORD NULL`.
#[derive(Clone, PartialEq)]
pub struct Password(pub Option<String>);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum SettingChange {
    Set(Set),
    Reset(Selection),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PrivilegeChange {
    /// `None` for GRANT.
    pub revokes: Option<DropBehavior>,
    /// `None` for `ALL`.
    pub privileges: Option<Vec<String>>,
    pub objects: Secured,
    pub grantees: Vec<Role>,
    /// `WITH GRANT OPTION`, or `GRANT OPTION FOR`.
    pub names_option: bool,
    pub grantor: Option<Role>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Secured {
    /// Relations of any kind.
    Tables(Vec<Name>),
    Sequences(Vec<Name>),
    Schemas(Vec<String>),
    Databases(Vec<String>),
    /// These two hold the names of schemas.
    AllTables(Vec<String>),
    AllSequences(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct MembershipChange {
    /// `None` for GRANT.
    pub revokes: Option<DropBehavior>,
    pub roles: Vec<String>,
    pub members: Vec<Role>,
    /// In a REVOKE, the one that is turned off in place of the membership.
    pub options: MembershipOptions,
    pub grantor: Option<Role>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MembershipOptions {
    pub is_admin: Option<bool>,
    pub inherits: Option<bool>,
    pub may_set: Option<bool>,
}
