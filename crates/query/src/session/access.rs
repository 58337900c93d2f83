//! The checks of a session's role that belong neither to binding nor to DDL.

use bennu_binder::Names;
use bennu_syntax::{Name, Upkeep, UpkeepTarget};
use bennu_table::{Catalog, Role, Table, TableLock, denied};
use bennu_types::{Notice, Privileges, Result, SqlError, SqlState};

use super::Session;

/// Any of these allows a lock.
pub(super) fn privileges_for(lock: TableLock) -> Privileges {
    let for_any =
        Privileges::MAINTAIN | Privileges::UPDATE | Privileges::DELETE | Privileges::TRUNCATE;
    match lock {
        TableLock::AccessShare => for_any | Privileges::INSERT | Privileges::SELECT,
        TableLock::RowShare | TableLock::RowExclusive => for_any | Privileges::INSERT,
        _ => for_any,
    }
}

pub(super) fn may_maintain(names: &Names, table: &Table) -> bool {
    let rights = names.rights();
    rights.has_any(table.oid, Privileges::MAINTAIN) || rights.has_rights_of(Role::DATABASE_OWNER)
}

impl Session {
    /// The part of a statement that the role may run. VACUUM and ANALYZE pass over the rest with a
    /// warning, which may leave nothing.
    pub(super) fn permitted_upkeep(&mut self, upkeep: &Upkeep) -> Result<Option<Upkeep>> {
        let (names, mut permitted) = (self.context().names(), upkeep.clone());
        let is_closed =
            |name: &Name| names.table(name).is_ok_and(|table| !may_maintain(&names, table));
        let (verb, targets) = match &mut permitted {
            Upkeep::Checkpoint if !names.rights().has_rights_of(Role::CHECKPOINT) => {
                return Err(denied("permission denied to execute CHECKPOINT command")
                    .with_detail("It takes the privileges of role \"pg_checkpoint\"."));
            }
            Upkeep::Backup(_) => {
                return names.rights().require_superuser("BACKUP").map(|()| Some(permitted));
            }
            Upkeep::Flush(name) | Upkeep::Compact(name) if is_closed(name) => {
                return Err(denied(format!("permission denied for table {}", name.name)));
            }
            Upkeep::Vacuum { targets, .. } if !targets.is_empty() => ("vacuum", targets),
            Upkeep::Analyze(targets) if !targets.is_empty() => ("analyze", targets),
            _ => return Ok(Some(permitted)),
        };
        for UpkeepTarget { table, .. } in targets.extract_if(.., |target| is_closed(&target.table))
        {
            let message = format!("permission denied to {verb} \"{}\", skipping it", table.name);
            self.shared.notify(Notice::warning(SqlState::WARNING, message));
        }
        Ok((!targets.is_empty()).then_some(permitted))
    }

    /// Whether the role that it logged in as is one now.
    pub fn is_superuser(&self) -> bool {
        let catalog = self.shared.instance.tables.catalog();
        catalog.rights(self.settings().roles.login, self.shared.database).is_superuser()
    }

    /// An error in the session's style, without values of a table that the role may not read.
    pub(super) fn as_shown(&self, error: SqlError) -> SqlError {
        let (settings, database) = (self.settings(), self.shared.database);
        let may_read = |catalog: &Catalog| {
            let schema = catalog.find_schema(database, error.schema.as_ref()?)?;
            let table = catalog.find_relation(schema.oid, error.table.as_ref()?)?;
            let rights = catalog.rights(settings.roles.current, database);
            Some(rights.has_any(table.oid(), Privileges::SELECT))
        };
        let own = self.open.as_ref().and_then(|open| may_read(open.transaction.catalog()));
        match own.or_else(|| may_read(&self.shared.instance.tables.catalog())) {
            Some(false) => error.without_quotation(),
            // A table that neither catalog has is one that the failed transaction made.
            _ => error.in_style(&settings.style),
        }
    }
}
