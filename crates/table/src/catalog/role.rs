//! Roles, which all databases share, and their memberships.

use std::sync::Arc;

use bennu_types::Uuid;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::{Catalog, Comments, Object, Oid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub oid: Oid,
    pub name: String,
    pub is_superuser: bool,
    /// Whether new memberships pass their rights on to it.
    pub inherits: bool,
    pub creates_roles: bool,
    pub creates_databases: bool,
    pub logs_in: bool,
    /// These two guard what bennu lacks, and are kept only to be shown.
    pub replicates: bool,
    pub bypasses_row_security: bool,
    pub connection_limit: Option<u32>,
    /// SCRAM's verifier of its password, in PostgreSQL's text form.
    pub verifier: Option<String>,
    /// Only the first superuser has one: what the salts of unknown roles are made from, at a login.
    pub secret: String,
    /// When the password ends, in microseconds since 2000.
    pub valid_until: Option<i64>,
    /// The roles that it is a member of.
    pub memberships: Vec<Membership>,
    pub settings: Vec<RoleSetting>,
    pub comments: Comments,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub oid: Oid,
    pub role: Oid,
    pub grantor: Oid,
    pub is_admin: bool,
    pub inherits: bool,
    /// Whether it allows SET ROLE.
    pub may_set: bool,
}

/// A value with which the role's sessions start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoleSetting {
    /// `None` for every database.
    pub database: Option<Oid>,
    pub name: String,
    pub value: String,
}

pub(super) type RoleSet = SmallVec<[Oid; 4]>;

impl Role {
    /// What stands for the parent of every role where names are locked.
    pub const PARENT: Oid = Oid(1260);
    /// As a grantee, everybody.
    pub const PUBLIC: Oid = Oid(0);
    /// The superuser that a new store has. It can be renamed, but stays a superuser for ever.
    pub const FIRST: Oid = Oid(10);
    /// Its only member is the owner of the session's database.
    pub const DATABASE_OWNER: Oid = Oid(6171);
    pub const READ_ALL_DATA: Oid = Oid(6181);
    pub const WRITE_ALL_DATA: Oid = Oid(6182);
    pub const MONITOR: Oid = Oid(3373);
    /// No setting is secret, so it adds nothing.
    const READ_ALL_SETTINGS: Oid = Oid(3374);
    pub const READ_ALL_STATS: Oid = Oid(3375);
    pub const SIGNAL_BACKEND: Oid = Oid(4200);
    pub const CHECKPOINT: Oid = Oid(4544);
    pub const MAINTAIN: Oid = Oid(6337);

    /// One that may do nothing.
    pub fn new(oid: Oid, name: &str) -> Self {
        Self {
            oid,
            name: name.to_owned(),
            is_superuser: false,
            inherits: true,
            creates_roles: false,
            creates_databases: false,
            logs_in: false,
            replicates: false,
            bypasses_row_security: false,
            connection_limit: None,
            verifier: None,
            secret: String::new(),
            valid_until: None,
            memberships: Vec::new(),
            settings: Vec::new(),
            comments: Comments::default(),
        }
    }

    /// The roles of a new store, with the ids that PostgreSQL gives them.
    pub(super) fn built_in() -> [Self; 10] {
        let reads_stats = Membership {
            oid: Oid(10_227),
            role: Self::READ_ALL_STATS,
            grantor: Self::FIRST,
            is_admin: false,
            inherits: true,
            may_set: true,
        };
        [
            Self {
                is_superuser: true,
                creates_roles: true,
                creates_databases: true,
                logs_in: true,
                replicates: true,
                bypasses_row_security: true,
                secret: Uuid::new_v4().to_string(),
                ..Self::new(Self::FIRST, "postgres")
            },
            Self::new(Self::DATABASE_OWNER, "pg_database_owner"),
            Self::new(Self::READ_ALL_DATA, "pg_read_all_data"),
            Self::new(Self::WRITE_ALL_DATA, "pg_write_all_data"),
            Self { memberships: vec![reads_stats], ..Self::new(Self::MONITOR, "pg_monitor") },
            Self::new(Self::READ_ALL_STATS, "pg_read_all_stats"),
            Self::new(Self::READ_ALL_SETTINGS, "pg_read_all_settings"),
            Self::new(Self::SIGNAL_BACKEND, "pg_signal_backend"),
            Self::new(Self::CHECKPOINT, "pg_checkpoint"),
            Self::new(Self::MAINTAIN, "pg_maintain"),
        ]
    }
}

impl Catalog {
    pub fn role(&self, oid: Oid) -> Option<&Arc<Role>> {
        if let Object::Role(role) = self.object(oid)? { Some(role) } else { None }
    }

    /// Empty if there is no such role.
    pub fn role_name(&self, oid: Oid) -> &str {
        self.role(oid).map_or("", |role| &role.name)
    }

    pub fn find_role(&self, name: &str) -> Option<&Arc<Role>> {
        self.role(self.find(Role::PARENT, name)?)
    }

    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.children(Role::PARENT).filter_map(|oid| self.role(oid))
    }

    /// A role, and then those that a chain of such memberships leads to, nearest first.
    pub(super) fn reach(
        &self,
        member: Oid,
        database: Oid,
        follows: impl Fn(&Membership) -> bool,
    ) -> RoleSet {
        let owner = self.database(database).map(|database| database.access.owner);
        let (mut reached, mut next): (RoleSet, _) = (smallvec![member], 0);
        while let Some(&role) = reached.get(next) {
            let memberships = self.role(role).into_iter().flat_map(|role| &role.memberships);
            let mut granted: RoleSet =
                memberships.filter(|it| follows(it)).map(|it| it.role).collect();
            // The order decides in whose name a role grants.
            granted.sort_unstable();
            for role in
                granted.into_iter().chain((Some(role) == owner).then_some(Role::DATABASE_OWNER))
            {
                if !reached.contains(&role) {
                    reached.push(role);
                }
            }
            next += 1;
        }
        reached
    }

    /// Whether any chain of memberships leads from one to the other. Being a superuser is none.
    pub fn is_member(&self, member: Oid, role: Oid, database: Oid) -> bool {
        self.reach(member, database, |_| true).contains(&role)
    }
}
