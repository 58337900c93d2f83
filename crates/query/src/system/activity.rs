//! The views of what sessions are doing now.

use std::sync::Arc;

use bennu_table::{Catalog, LockStatus, Lockable, Oid};
use bennu_types::Timestamp;

use super::declare::{NULL, class, relations};
use crate::context::{Context, Shared};
use crate::statistics::{Doing, lock_type};

/// In place of the text of someone else's statement.
pub(super) const HIDDEN: &str = "<insufficient privilege>";

relations! { context;
    Report pg_stat_activity 12226 for Backend { session, seen, wait } in backends(context) => {
        datid: oid = session.database,
        datname: name = context.catalog.database(session.database).map(|it| &it.name),
        pid: int4 = session.process_id, leader_pid: int4 = NULL,
        usesysid: oid = session.login_role(),
        usename: name = context.catalog.role(session.login_role()).map(|role| &role.name),
        application_name: text = application_name(&session),
        client_addr: text =
            seen.as_ref().and_then(|it| Some(it.peer?.ip().to_canonical().to_string())),
        client_hostname: text = NULL,
        client_port: int4 = seen.as_ref().map(|it| it.peer.map_or(-1, |it| i32::from(it.port()))),
        backend_start: timestamptz = seen.as_ref().map(|_| session.activity.connected),
        xact_start: timestamptz = time(&seen, |it| it.transaction_start),
        query_start: timestamptz = time(&seen, |it| it.query_start),
        state_change: timestamptz = time(&seen, |it| Some(it.changed)),
        wait_event_type: text = wait.map(|wait| wait.0), wait_event: text = wait.map(|wait| wait.1),
        state: text = seen.as_ref().map(Doing::state), backend_xid: xid = NULL,
        backend_xmin: xid = NULL,
        query_id: int8 = Some(session.activity.query_id()).filter(|&id| id != 0 && seen.is_some()),
        query: text = seen.as_ref().map_or(HIDDEN, |it| it.text.as_str()),
        backend_type: text = seen.as_ref().map(|_| "client backend"),
    }

    Report pg_locks 12073 for (lock, tag) in locks(context) => {
        locktype: text = lock_type(lock.target), database: oid = tag.database,
        relation: oid = tag.relation, page: int4 = NULL, tuple: int2 = NULL,
        virtualxid: text = tag.transaction.map(virtual_id), transactionid: xid = NULL,
        classid: oid = tag.class, objid: oid = tag.object, objsubid: int2 = tag.part,
        virtualtransaction: text = virtual_id(lock.owner), pid: int4 = lock.session,
        mode: text = format!("{:?}Lock", lock.mode), granted: bool = lock.waits_since.is_none(),
        fastpath: bool = false, waitstart: timestamptz = lock.waits_since,
    }
}

struct Backend {
    session: Arc<Shared>,
    /// None if the current role may not look.
    seen: Option<Doing>,
    wait: Option<(&'static str, &'static str)>,
}

fn backends(context: &Context) -> impl Iterator<Item = Backend> {
    let (instance, may_watch) = (&context.session.instance, context.may_watch());
    let waits = instance.lock_waits();
    instance.sessions().into_iter().map(move |session| {
        let seen = may_watch(session.login_role()).then(|| session.activity.doing());
        let wait = seen.as_ref().and_then(|doing| match doing.rest {
            Some(_) => Some(("Client", "ClientRead")),
            None => waits.get(&session.process_id).map(|wait| ("Lock", lock_type(wait.target))),
        });
        Backend { session, seen, wait }
    })
}

fn time(seen: &Option<Doing>, pick: fn(&Doing) -> Option<Timestamp>) -> Option<Timestamp> {
    seen.as_ref().and_then(pick)
}

fn application_name(session: &Shared) -> Option<String> {
    session.settings.lock().show("application_name").ok().map(|(_, value)| value)
}

/// The columns that say what is locked.
#[derive(Default)]
struct Tag {
    database: Option<Oid>,
    relation: Option<Oid>,
    transaction: Option<u64>,
    class: Option<Oid>,
    object: Option<Oid>,
    part: Option<i16>,
}

fn locks(context: &Context) -> impl Iterator<Item = (LockStatus, Tag)> {
    let instance = &context.session.instance;
    instance.locks().into_iter().map(|mut lock| {
        let catalog = &context.catalog;
        // Schemas and databases are locked in the same way as tables.
        if let Lockable::Relation(oid) = lock.target
            && catalog.object(oid).is_some()
            && catalog.relation(oid).is_none()
        {
            lock.target = Lockable::Object(Some(oid));
        }
        let database = lock.session.and_then(|id| instance.session(id)).map(|it| it.database);
        (lock, tag(lock.target, database, catalog))
    })
}

/// `database` is that of the lock's session.
fn tag(target: Lockable, database: Option<Oid>, catalog: &Catalog) -> Tag {
    let none = Tag::default();
    match target {
        Lockable::Relation(oid) | Lockable::Keys(oid) => {
            let schema = catalog.relation(oid).and_then(|it| catalog.schema(it.schema()));
            Tag { database: database.or(schema.map(|it| it.database)), relation: Some(oid), ..none }
        }
        Lockable::Object(object) => {
            let class = object.and_then(|oid| {
                let relation = catalog.relation(oid).map(|_| class::RELATION);
                let schema = catalog.schema(oid).map(|_| class::SCHEMA);
                relation.or(schema).or(catalog.database(oid).map(|_| class::DATABASE))
            });
            Tag { database, class, object, part: Some(0), ..none }
        }
        Lockable::Transaction(owner) => Tag { transaction: Some(owner), ..none },
        Lockable::Advisory { database, key, is_pair } => Tag {
            database: Some(database),
            class: Some(Oid((key >> 32) as u32)),
            object: Some(Oid(key as u32)),
            part: Some(if is_pair { 2 } else { 1 }),
            ..none
        },
    }
}

fn virtual_id(owner: u64) -> String {
    format!("0/{owner}")
}
