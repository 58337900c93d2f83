//! `pg_catalog` and `information_schema`: the catalog as PostgreSQL's clients expect to read it.
//!
//! | module | has |
//! |---|---|
//! | `relations`, `members`, `depend`, `foreign` | the tables that describe a database's objects |
//! | `roles` | those that describe roles |
//! | `built_in`, `absent` | those that describe what is built in, and what bennu has none of |
//! | `reports`, `activity`, `usage` | the views of the server's state |
//! | `views.sql`, `information_schema.sql` | the views over all of these |
//! | `definition`, `reader` | what the functions that read the catalog answer |
//! | `scan` | how a plan reads any of them |
//!
//! Rows are made from the statement's own catalog, so they agree with each other and with what the
//! statement can name. A `pg_node_tree` holds no tree, only a reference that `pg_get_expr` follows.

mod absent;
mod activity;
mod built_in;
mod create_table;
mod declare;
mod definition;
mod depend;
mod foreign;
mod members;
mod options;
mod reader;
mod relations;
mod reports;
mod roles;
mod scan;
mod usage;

use std::sync::{Arc, LazyLock};

use bennu_binder::{INFORMATION_SCHEMA, PG_CATALOG, SystemContent, SystemView};
use bennu_table::{Object, Oid, Relation, Table};

pub(crate) use self::built_in::{ClassFit, class_fit};
pub(crate) use self::create_table::create_statement;
use self::declare::Supplied;
pub(crate) use self::scan::{Listings, SystemScan};
use crate::context::Context;

fn supplied() -> impl Iterator<Item = &'static Supplied> {
    let groups = [
        relations::RELATIONS,
        members::RELATIONS,
        depend::RELATIONS,
        foreign::RELATIONS,
        built_in::RELATIONS,
        roles::RELATIONS,
        absent::RELATIONS,
        reports::RELATIONS,
        activity::RELATIONS,
        usage::RELATIONS,
    ];
    groups.into_iter().flatten()
}

/// Each script's views take ids from the first on, so a new one goes at the end.
static QUERIES: LazyLock<Vec<SystemView>> = LazyLock::new(|| {
    let scripts = [
        (PG_CATALOG, 12500, include_str!("views.sql")),
        (INFORMATION_SCHEMA, 13400, include_str!("information_schema.sql")),
    ];
    let views = scripts.into_iter().flat_map(|(schema, first, script)| {
        let definitions = script.split("\nCREATE VIEW ").skip(1);
        definitions.zip(first..).filter_map(move |(definition, oid)| {
            let (name, query) = definition.split_once(" AS\n")?;
            let content = SystemContent::Query(query.split_once(";\n")?.0);
            Some(SystemView { oid: Oid(oid), schema, name, content })
        })
    });
    views.collect()
});

pub(crate) static VIEWS: LazyLock<Vec<&SystemView>> =
    LazyLock::new(|| supplied().map(|supplied| &supplied.view).chain(QUERIES.iter()).collect());

/// The tables, views and sequences of the session's database, oldest first within each schema.
fn objects(context: &Context) -> impl Iterator<Item = &Object> {
    let schemas = context.catalog.dependents(context.session.database);
    schemas.flat_map(|schema| context.catalog.dependents(schema.oid()))
}

fn tables(context: &Context) -> impl Iterator<Item = &Arc<Table>> {
    objects(context).filter_map(|object| match object {
        Object::Table(table) => Some(table),
        _ => None,
    })
}

fn indexes_of(table: &Arc<Table>) -> impl Iterator<Item = Relation<'_>> {
    let key = table.primary_key.iter().map(move |_| Relation::PrimaryKey(table));
    key.chain(table.indexes.iter().map(move |index| Relation::Index(table, index)))
}

fn relations(context: &Context) -> impl Iterator<Item = Relation<'_>> {
    let own = objects(context).filter_map(|object| context.catalog.relation(object.oid()));
    own.chain(tables(context).flat_map(indexes_of))
}
