//! The names that PostgreSQL gives to indexes, constraints and sequences that were given none.

use bennu_syntax::MAX_NAME_BYTES;
use bennu_table::{Catalog, Constraint, Oid, Relation, Table};
use bennu_types::{Result, SqlState};
use foldhash::HashSet;

use super::context::fail;

/// `table_columns_label`, where the longer of the first two is cut until the whole fits.
fn compose(table: &str, columns: &str, label: &str) -> String {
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

pub(super) fn find_constraint(table: &Table, name: &str) -> Option<Oid> {
    table.find_constraint(name).map(Constraint::oid)
}

/// Gives each new column its id, and each new `NOT NULL` its name.
pub(super) fn identify_columns(table: &mut Table, new_oid: impl Fn() -> Oid) {
    let mut taken: HashSet<_> = table.constraints().map(|it| it.name().to_owned()).collect();
    for column in table.columns.iter_mut().filter(|column| !column.hidden) {
        if column.oid == Oid::default() {
            column.oid = new_oid();
        }
        if column.not_null && column.not_null_name.is_none() {
            let is_taken = |name: &str| taken.contains(name);
            let name = first_free(&table.name, &[&column.name], "not_null", is_taken);
            taken.insert(column.not_null_name.insert(name).clone());
        }
    }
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
