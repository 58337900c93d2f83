//! Families, and the options that say what a table keeps.

use bennu_syntax::{ColumnDefinition, MAX_NAME_BYTES, WideOptions};
use bennu_table::{Oid, Retention, Table};
use bennu_types::{Result, SqlError, SqlState};

use super::Context;
use super::column::duplicate_column;
use super::context::{column_position, fail, first_repeated};

/// The name of a new column: its qualifier, unless a column of another family has that too.
pub(super) fn column_name(table: &Table, definition: &ColumnDefinition, is_shared: bool) -> String {
    match &definition.family {
        Some(family) if is_shared && *family != table.families()[0] => {
            format!("{family}.{}", definition.name)
        }
        _ => definition.name.clone(),
    }
}

/// For after a column has come, gone or been renamed.
pub(super) fn settle_names(table: &mut Table) -> Result<()> {
    table.settle_names();
    let names = || table.visible_columns().iter().map(|column| column.name.as_str());
    if let Some(name) = first_repeated(names()) {
        return Err(duplicate_column(&table.name, name));
    }
    // A longer one would be cut wherever it is written, as in a dump.
    let mut in_families = table.visible_columns().iter().filter(|column| column.family > 0);
    match in_families.find(|column| column.name.len() > MAX_NAME_BYTES) {
        Some(column) => Err(SqlError::new(
            SqlState::NAME_TOO_LONG,
            format!("column name \"{}\" is longer than {MAX_NAME_BYTES} bytes", column.name),
        )
        .with_detail("Columns that share a qualifier have their families in their names.")),
        None => Ok(()),
    }
}

/// Gives a new table its options, and the families and types that a dump lists among them.
pub(super) fn widen(table: &mut Table, options: &WideOptions) -> Result<()> {
    for (family, column) in &options.families {
        let family = table.add_family(Some(family))?;
        if let Some(column) = column {
            let position = column_position(table, column)?;
            table.columns[position].family = family;
        }
    }
    for (name, narrowed) in &options.phoenix_types {
        let position = column_position(table, name)?;
        let column = &mut table.columns[position];
        if column.ty.scalar() != narrowed.base() {
            let message =
                format!("column \"{name}\" is of type {}, and cannot be {narrowed}", column.ty);
            return fail(SqlState::DATATYPE_MISMATCH, message);
        }
        column.narrowed = Some(*narrowed);
    }
    let retention = apply(table, options)?;
    table.set_retention(retention);
    Ok(())
}

/// Writes into the definition all but the retention, which it returns.
fn apply(table: &mut Table, options: &WideOptions) -> Result<Retention> {
    options.families_named.iter().try_for_each(|family| table.family(Some(family)).map(drop))?;
    let mut retention = table.retention();
    retention.history = options.history.unwrap_or(retention.history);
    retention.ttl = options.ttl.unwrap_or(retention.ttl);
    // A count for the table is one for each of its families, as in HBase.
    if let Some((_, count)) = options.versions.iter().find(|(family, _)| family.is_none()) {
        retention.versions = count.unwrap_or(Retention::default().versions);
        table.family_versions.clear();
    }
    for (family, count) in options.versions.iter().filter_map(|it| Some((it.0.as_ref()?, it.1))) {
        table.family_versions.remove(family);
        table.family_versions.extend(count.map(|count| (family.clone(), count)));
    }
    for (name, value) in &options.inert {
        table.inert_options.remove(name);
        table.inert_options.extend(value.clone().map(|value| (name.clone(), value)));
    }
    Ok(retention)
}

/// A child row would be left without its parent when that expires.
pub(super) fn expiring_parent() -> SqlError {
    SqlError::unsupported("a foreign key to a table with a TTL")
}

pub(super) fn require_no_family(table: &Table) -> Result<()> {
    match table.columns.iter().find(|column| column.family != 0 && table.is_in_key(column)) {
        Some(column) => fail(
            SqlState::INVALID_TABLE_DEFINITION,
            format!("primary key column \"{}\" cannot be in a column family", column.name),
        ),
        None => Ok(()),
    }
}

impl Context<'_> {
    pub(super) async fn set_options(&mut self, oid: Oid, options: &WideOptions) -> Result<()> {
        let mut table = self.draft(oid)?;
        let (old, retention) = (table.retention(), apply(&mut table, options)?);
        if retention.ttl.is_some() && self.catalog().foreign_keys_to(oid).next().is_some() {
            return Err(expiring_parent());
        }
        self.transaction.put(table).await?;
        if retention == old {
            return Ok(());
        }
        self.transaction.set_retention(oid, retention, &*self.evaluator).await
    }

    /// For a column that has just got its name, and has values of its own.
    pub(super) async fn require_no_cells(&mut self, oid: Oid, position: usize) -> Result<()> {
        if !self.transaction.hides_cells(oid, position).await? {
            return Ok(());
        }
        let table = self.table(oid)?;
        Err(duplicate_column(&table.name, &table.columns[position].name)
            .with_detail("Some rows have a dynamic cell of that name."))
    }
}
