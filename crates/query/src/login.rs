//! Who may start a session, and with which settings. Proving who the client is, is the server's job.

use std::sync::Arc;

use bennu_table::{Catalog, Isolation, Oid, Role, denied};
use bennu_types::{Privileges, Result, SqlError, SqlState, Timestamp};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::password::Verifier;
use crate::{Instance, Session};

/// How many sessions each role has.
#[derive(Default)]
pub(crate) struct Seats(Arc<Mutex<HashMap<Oid, u32>>>);

/// Counts towards its role's limit until it is dropped.
pub(crate) struct Seat {
    seats: Arc<Mutex<HashMap<Oid, u32>>>,
    role: Oid,
}

pub(crate) struct Admission {
    pub role: Arc<Role>,
    pub database: Oid,
    pub seat: Seat,
}

impl Seats {
    pub fn admit(&self, catalog: &Catalog, user: &str, database: &str) -> Result<Admission> {
        let refuse = |reason| {
            let message = format!("role \"{user}\" {reason}");
            SqlError::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
        };
        let role = catalog.find_role(user).ok_or_else(|| refuse("does not exist"))?.clone();
        if !role.logs_in {
            return Err(refuse("is not permitted to log in"));
        }
        let seat = self.take(&role)?;
        let oid = find_database(catalog, database)?;
        if !catalog.rights(role.oid, oid).has_any(oid, Privileges::CONNECT) {
            return Err(denied(format!("permission denied for database \"{database}\""))
                .with_detail("User does not have CONNECT privilege."));
        }
        Ok(Admission { role, database: oid, seat })
    }

    /// For whoever owns the process, and with it the files.
    pub fn admit_first(&self, catalog: &Catalog, database: &str) -> Result<Admission> {
        let role = first_superuser(catalog)?;
        Ok(Admission { database: find_database(catalog, database)?, seat: self.take(&role)?, role })
    }

    fn take(&self, role: &Role) -> Result<Seat> {
        let mut seats = self.0.lock();
        let taken = seats.entry(role.oid).or_default();
        if !role.is_superuser && role.connection_limit.is_some_and(|limit| *taken >= limit) {
            let message = format!("too many connections for role \"{}\"", role.name);
            return Err(SqlError::new(SqlState::TOO_MANY_CONNECTIONS, message));
        }
        *taken += 1;
        Ok(Seat { seats: self.0.clone(), role: role.oid })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.lock().entry(self.role).and_modify(|taken| *taken -= 1);
    }
}

fn find_database(catalog: &Catalog, name: &str) -> Result<Oid> {
    catalog.find_database(name).map(|database| database.oid).ok_or_else(|| {
        SqlError::new(SqlState::INVALID_CATALOG_NAME, format!("database \"{name}\" does not exist"))
    })
}

pub(crate) fn first_superuser(catalog: &Catalog) -> Result<Arc<Role>> {
    let damaged = || SqlError::new(SqlState::DATA_CORRUPTED, "the catalog has no superuser");
    catalog.role(Role::FIRST).cloned().ok_or_else(damaged)
}

impl Instance {
    /// A session of the first superuser, whatever it is called and whether or not it may log in.
    pub fn connect_as_owner(self: &Arc<Self>, database: &str) -> Result<Session> {
        self.start_session(self.seats.admit_first(&self.tables.catalog(), database)?, database, &[])
    }

    /// What a client's proof is checked against. A role that is unknown, or has no password that is
    /// valid now, gets one that looks the same and that nothing matches.
    pub fn verifier(&self, role: &str) -> Verifier {
        let catalog = self.tables.catalog();
        // A salt that changed with each restart would show that the role is unknown.
        let secret = catalog.role(Role::FIRST).map_or("", |first| &first.secret);
        let mock = Verifier::mock(secret.as_bytes(), role);
        let is_valid =
            |role: &&Arc<Role>| role.valid_until.is_none_or(|end| Timestamp::now().micros() < end);
        let own = catalog.find_role(role).filter(is_valid);
        own.and_then(|role| Verifier::parse(role.verifier.as_deref()?)).unwrap_or(mock)
    }

    /// Takes some milliseconds, whatever the answer.
    pub fn admits_superuser(&self, role: &str, password: &str) -> bool {
        let catalog = self.tables.catalog();
        let is_superuser = catalog.find_role(role).is_some_and(|it| it.is_superuser && it.logs_in);
        // Others choose their own verifiers, and with them how long a check takes.
        self.verifier(if is_superuser { role } else { "" }).matches(password) && is_superuser
    }

    pub fn has_superuser_password(&self) -> bool {
        self.tables
            .catalog()
            .roles()
            .any(|it| it.is_superuser && it.logs_in && it.verifier.is_some())
    }

    /// Does nothing if the first superuser has a password, or on a server that only reads.
    pub async fn give_first_password(&self, password: &str) -> Result<()> {
        if password.is_empty() || self.tables.store().is_read_only() {
            return Ok(());
        }
        let mut transaction = self.tables.begin(Isolation::ReadCommitted);
        transaction.start_statement().await?;
        transaction.lock_definition(Role::FIRST).await?;
        let first = first_superuser(transaction.catalog())?;
        if first.verifier.is_some() {
            return Ok(());
        }
        let verifier = Some(Verifier::new(password).to_string());
        transaction.put(Role { verifier, ..Role::clone(&first) }).await?;
        transaction.commit().await.map(drop)
    }
}
