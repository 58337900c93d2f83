//! `CREATE TABLE`.

use std::sync::Arc;

use bennu_binder::OutputColumn;
use bennu_syntax::{ColumnDefinition, Constraint, ConstraintKind, CreateTable, CreateTableAs};
use bennu_table::{Oid, Table};
use bennu_types::{Result, SqlState, Value};

use super::Context;
use super::column::{check_new_column, declare};
use super::context::{fail, first_repeated};
use super::distribution::distribute;
use super::like::Model;
use super::naming::identify_columns;
use super::wide::{column_name, settle_names, widen};

/// Makes the empty table for a query's rows. `None` if `IF NOT EXISTS` found one already.
pub async fn create_table_as(
    mut context: Context<'_>,
    statement: &CreateTableAs,
    output: &[OutputColumn],
) -> Result<Option<Arc<Table>>> {
    if statement.columns.len() > output.len() {
        return fail(SqlState::SYNTAX_ERROR, "too many column names were specified");
    }
    let columns = output.iter().enumerate().map(|(position, column)| ColumnDefinition {
        family: None,
        name: statement.columns.get(position).unwrap_or(&column.name).clone(),
        ty: column.ty,
        narrowed: None,
        not_null: false,
        default: None,
    });
    let create = CreateTable {
        name: statement.name.clone(),
        if_not_exists: statement.if_not_exists,
        columns: columns.collect(),
        likes: Vec::new(),
        constraints: Vec::new(),
        distribution: statement.distribution.clone(),
    };
    context.create_table(&create).await?.map(|oid| context.table(oid)).transpose()
}

impl Context<'_> {
    pub(super) async fn create_table(&mut self, statement: &CreateTable) -> Result<Option<Oid>> {
        let schema = self.creation_schema(&statement.name)?;
        if !self.claim_name(schema, &statement.name.name, statement.if_not_exists).await? {
            return Ok(None);
        }
        let (mut columns, mut models) = (statement.columns.clone(), Vec::new());
        for like in &statement.likes {
            let (copied, model) = self.model(like).await?;
            let position = like.position + columns.len() - statement.columns.len();
            columns.splice(position..position, copied);
            models.extend(model);
        }
        let (mut table, wide) = (
            Table::new(self.transaction.new_oid(), schema, &statement.name.name),
            &statement.distribution.wide,
        );
        table.access.owner = self.names.role;
        let default_family = wide.default_family.as_deref();
        if let Some(name) = default_family.or_else(|| models.iter().find_map(Model::default_family))
        {
            table.name_default_family(name);
        }
        models.iter().try_for_each(|model| model.copy_families(&mut table))?;
        let names = column_names(&table, &columns)?;
        for (definition, name) in columns.iter().zip(names) {
            check_new_column(&table, definition)?;
            declare(&mut table, name, definition, &Value::Null)?;
        }
        widen(&mut table, wide)?;
        settle_names(&mut table)?;
        models.iter().for_each(|model| model.complete_columns(&mut table));
        for (position, definition) in columns.iter().enumerate() {
            self.give_default(&mut table, position, definition.default.as_ref()).await?;
        }
        distribute(&mut table, &statement.distribution)?;
        let constraints = without_redundant_keys(&statement.constraints);
        for constraint in &constraints {
            self.define_constraint(&mut table, constraint)?;
        }
        models.iter().try_for_each(|model| self.copy_members(model, &mut table))?;
        if !table.awaited_key.split_points.is_empty() && !statement.distribution.awaits_key {
            return fail(SqlState::INVALID_TABLE_DEFINITION, "SPLIT ON needs a primary key");
        }
        identify_columns(&mut table, || self.transaction.new_oid());
        let oid = table.oid;
        self.transaction.put(table).await?;
        // These come last, since one may refer to the table itself.
        for constraint in &constraints {
            if let ConstraintKind::ForeignKey(key) = &constraint.kind {
                self.define_foreign_key(oid, constraint.name.as_deref(), key, true).await?;
            }
        }
        Ok(Some(oid))
    }
}

pub(super) fn column_names(table: &Table, columns: &[ColumnDefinition]) -> Result<Vec<String>> {
    let names = columns.iter().map(|own| {
        let has_twin = || columns.iter().any(|it| it.name == own.name && it.family != own.family);
        column_name(table, own, own.family.is_some() && has_twin())
    });
    let names: Vec<_> = names.collect();
    require_distinct_columns(names.iter().map(String::as_str))?;
    Ok(names)
}

pub(super) fn require_distinct_columns<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    match first_repeated(names) {
        Some(name) => {
            fail(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" specified more than once"))
        }
        None => Ok(()),
    }
}

/// The primary key first, and of unique constraints that say the same only one, which takes the
/// first name that any of them was given.
fn without_redundant_keys(constraints: &[Constraint]) -> Vec<Constraint> {
    fn key(constraint: &Constraint) -> Option<(Vec<&str>, &[String], bool)> {
        let (columns, include, nulls_not_distinct) = match &constraint.kind {
            ConstraintKind::PrimaryKey(columns) => (columns, &[][..], false),
            ConstraintKind::Unique { columns, include, nulls_not_distinct, .. } => {
                (columns, &include[..], *nulls_not_distinct)
            }
            _ => return None,
        };
        Some((columns.iter().map(|column| &*column.name).collect(), include, nulls_not_distinct))
    }
    let is_primary =
        |constraint: &&Constraint| matches!(constraint.kind, ConstraintKind::PrimaryKey(_));
    let mut kept: Vec<Constraint> = constraints.iter().filter(is_primary).cloned().collect();
    for constraint in constraints.iter().filter(|constraint| !is_primary(constraint)) {
        let twin = key(constraint)
            .and_then(|own| kept.iter().position(|other| key(other).as_ref() == Some(&own)));
        match twin {
            Some(twin) if kept[twin].name.is_none() => kept[twin].name.clone_from(&constraint.name),
            Some(_) => {}
            None => kept.push(constraint.clone()),
        }
    }
    kept
}
