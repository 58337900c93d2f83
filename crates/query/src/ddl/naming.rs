//! The names that PostgreSQL gives to indexes, constraints and sequences that were given none.

use bennu_syntax::MAX_NAME_BYTES;
use bennu_table::{Catalog, Oid, Relation, Table};
use bennu_types::{Result, SqlState};

use super::context::fail;

/// `table_columns_label`, where the longer of the first two is cut until the whole fits.
pub(super) fn compose(table: &str, columns: &str, label: &str) -> String {
    let room = MAX_NAME_BYTES - label.len() - 1 - usize::from(!columns.is_empty());
    let columns_length = columns.len().min((room / 2).max(room.saturating_sub(table.len())));
    let table = &table[..table.floor_char_boundary(room - columns_length)];
    match &columns[..columns.floor_char_boundary(columns_length)] {
        "" => format!("{table}_{label}"),
        columns => format!("{table}_{columns}_{label}"),
    }
}

/// The first composed name that is not taken, with a number after the label if need be.
fn first_free(
    table: &str,
    columns: &[&str],
    label: &str,
    is_taken: impl Fn(&str) -> bool,
) -> String {
    let columns = columns.join("_");
    let mut name = compose(table, &columns, label);
    let mut attempt = 0;
    while is_taken(&name) {
        attempt += 1;
        name = compose(table, &columns, &format!("{label}{attempt}"));
    }
    name
}

/// A name for an index or a sequence of `table`, which need not be in the catalog yet.
pub(super) fn relation_name(
    catalog: &Catalog,
    table: &Table,
    columns: &[&str],
    label: &str,
) -> String {
    first_free(&table.name, columns, label, |name| {
        catalog.find_relation(table.schema, name).is_some()
            || table.indexes.iter().any(|index| index.name == name)
            || has_constraint(table, name)
    })
}

/// A name for a check or a foreign key that no constraint in the schema has.
pub(super) fn constraint_name(
    catalog: &Catalog,
    table: &Table,
    columns: &[&str],
    label: &str,
) -> String {
    first_free(&table.name, columns, label, |name| {
        let uses_it =
            |relation| matches!(relation, Relation::Table(other) if has_constraint(other, name));
        has_constraint(table, name) || catalog.relations(table.schema).any(uses_it)
    })
}

/// The names and ids of a table's constraints, other than `NOT NULL`.
pub(super) fn constraints(table: &Table) -> impl Iterator<Item = (&str, Oid)> {
    let key = table.primary_key.iter().map(|key| (&*key.name, key.oid));
    let unique = table.indexes.iter().filter(|index| index.is_constraint);
    key.chain(unique.map(|index| (&*index.name, index.oid)))
        .chain(table.checks.iter().map(|check| (&*check.name, check.oid)))
        .chain(table.foreign_keys.iter().map(|key| (&*key.name, key.oid)))
}

pub(super) fn find_constraint(table: &Table, name: &str) -> Option<Oid> {
    constraints(table).find(|(known, _)| *known == name).map(|(_, oid)| oid)
}

fn has_constraint(table: &Table, name: &str) -> bool {
    find_constraint(table, name).is_some()
}

pub(super) fn require_free_constraint_name(table: &Table, name: &str) -> Result<()> {
    if has_constraint(table, name) {
        let message =
            format!("constraint \"{name}\" for relation \"{}\" already exists", table.name);
        return fail(SqlState::DUPLICATE_OBJECT, message);
    }
    Ok(())
}
