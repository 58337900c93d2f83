//! Foreign tables, and the server that they are on.
//!
//! The server and its wrapper are listed in a database that has a foreign table, as members of a
//! built-in extension. That keeps pg_dump from writing statements to create them.

use std::sync::Arc;

use bennu_binder::PG_CATALOG;
use bennu_table::{Oid, Role, Table};
use bennu_types::quote_identifier;

use super::declare::{NULL, class, relations};
use super::tables;
use crate::context::Context;
use crate::ddl::SERVER;

const EXTENSION: Oid = Oid(14000);
const WRAPPER: Oid = Oid(14001);
const OWN_SERVER: Oid = Oid(14002);

relations! { context;
    Table pg_extension 3079 for name in server(context) => {
        oid: oid = EXTENSION, extname: name = name, extowner: oid = Role::FIRST,
        extnamespace: oid = PG_CATALOG, extrelocatable: bool = false, extversion: text = "1.0",
        extconfig: _oid = NULL, extcondition: _text = NULL,
    }

    Table pg_foreign_data_wrapper 2328 for name in server(context) => {
        oid: oid = WRAPPER, fdwname: name = name, fdwowner: oid = Role::FIRST, fdwhandler: oid = 0,
        fdwvalidator: oid = 0, fdwacl: _aclitem = NULL, fdwoptions: _text = NULL,
    }

    Table pg_foreign_server 1417 for name in server(context) => {
        oid: oid = OWN_SERVER, srvname: name = name, srvowner: oid = Role::FIRST,
        srvfdw: oid = WRAPPER, srvtype: text = NULL, srvversion: text = NULL,
        srvacl: _aclitem = NULL, srvoptions: _text = NULL,
    }

    Table pg_foreign_table 3118 for table in foreign_tables(context) => {
        ftrelid: oid = table.oid, ftserver: oid = OWN_SERVER, ftoptions: _text = options(table),
    }
}

fn foreign_tables(context: &Context) -> impl Iterator<Item = &Arc<Table>> {
    tables(context).filter(|table| table.is_foreign())
}

fn server(context: &Context) -> impl Iterator<Item = &'static str> {
    foreign_tables(context).take(1).map(|_| SERVER)
}

/// The class and the id of each member of the extension, and of the extension.
pub(super) fn memberships(context: &Context) -> impl Iterator<Item = [(Oid, Oid); 2]> {
    let members = [(class::WRAPPER, WRAPPER), (class::SERVER, OWN_SERVER)];
    server(context).flat_map(move |_| members.map(|it| [it, (class::EXTENSION, EXTENSION)]))
}

/// pg_dump writes neither a family before a column nor a foreign table's key, so they are options.
fn options(table: &Table) -> Vec<String> {
    let key = table.key.iter().filter_map(|part| table.column(part.column));
    let key: Vec<_> = key.map(|column| quote_identifier(&column.name)).collect();
    let cells = table.visible_columns().iter().filter(|column| !table.is_in_key(column));
    let cells = cells.map(|it| [table.family_of(it), &it.name].map(quote_identifier).join("."));
    let all = [
        ("table", table.foreign_name.clone().unwrap_or_default()),
        ("key", key.join(", ")),
        ("families", cells.collect::<Vec<_>>().join(", ")),
    ];
    let given = all.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| format!("{name}={value}")).collect()
}
