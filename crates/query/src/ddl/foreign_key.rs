//! Defining foreign keys.

use bennu_syntax::{self as syntax, ReferentialAction, RelationKind};
use bennu_table::{Action, ColumnNumber, Deferral, ForeignKey, Oid, Table, TableLock};
use bennu_types::cast::{CastContext, context};
use bennu_types::{Category, Privileges, Result, SqlError, SqlState, Type};

use super::Context;
use super::constraint::absent_constraint;
use super::context::{Demand, Right, fail, find_column, first_repeated};
use super::naming::{constraint_name, find_constraint, require_free_constraint_name};

impl Context<'_> {
    /// Stores a foreign key in a table's definition, without looking at any rows.
    pub(super) async fn define_foreign_key(
        &mut self,
        oid: Oid,
        name: Option<&str>,
        written: &syntax::ForeignKey,
        validated: bool,
    ) -> Result<Oid> {
        let demand = Demand(TableLock::ShareRowExclusive, Right::Privilege(Privileges::REFERENCES));
        let parent = self.find_and_lock(&written.parent, demand).await?;
        let parent = parent.ok_or_else(|| self.absent("relation", &written.parent))?;
        if self.kind(parent)? != RelationKind::Table {
            return fail(
                SqlState::WRONG_OBJECT_TYPE,
                format!("referenced relation \"{}\" is not a table", written.parent.name),
            );
        }
        let (parent, mut table) = (self.table(parent)?, self.draft(oid)?);
        if parent.retention().ttl.is_some() {
            return Err(super::wide::expiring_parent());
        }
        let name = match name {
            Some(name) => require_free_constraint_name(&table, name).map(|()| name.to_owned())?,
            None => {
                let labels: Vec<_> = written.columns.iter().map(String::as_str).collect();
                constraint_name(&self.catalog(), &table, &labels, "fkey")
            }
        };
        let columns = column_numbers(&table, &written.columns)?;
        let on_delete_columns = column_numbers(&table, &written.on_delete_columns)?;
        if let Some(name) =
            written.on_delete_columns.iter().find(|name| !written.columns.contains(name))
        {
            let message = format!(
                "column \"{name}\" referenced in ON DELETE SET action must be part of foreign key"
            );
            return fail(SqlState::INVALID_COLUMN_REFERENCE, message);
        }
        let (parent_key, parent_columns) = referenced_key(&parent, &written.parent_columns)?;
        if columns.len() != parent_columns.len() {
            return fail(
                SqlState::INVALID_FOREIGN_KEY,
                "number of referencing and referenced columns for foreign key disagree",
            );
        }
        let key_oid = self.transaction.new_oid();
        let key = ForeignKey {
            oid: key_oid,
            name,
            columns,
            parent: parent.oid,
            parent_columns,
            parent_key,
            match_full: written.match_full,
            on_delete: action(written.on_delete),
            on_delete_columns,
            on_update: action(written.on_update),
            deferral: deferral(written.deferral),
            validated,
        };
        require_comparable(&table, &key, &parent)?;
        super::generated::require_writable_key(&table, &key)?;
        table.foreign_keys.push(key);
        self.transaction.put(table).await?;
        Ok(key_oid)
    }

    pub(super) async fn alter_deferral(
        &mut self,
        oid: Oid,
        name: &str,
        written: syntax::Deferral,
    ) -> Result<()> {
        let mut table = self.draft(oid)?;
        let constraint =
            find_constraint(&table, name).ok_or_else(|| absent_constraint(&table, name))?;
        let Some(key) = table.foreign_keys.iter_mut().find(|key| key.oid == constraint) else {
            let message = format!(
                "constraint \"{name}\" of relation \"{}\" is not a foreign key constraint",
                table.name
            );
            return fail(SqlState::WRONG_OBJECT_TYPE, message);
        };
        key.deferral = deferral(written);
        self.transaction.put(table).await
    }
}

fn column_numbers(table: &Table, names: &[String]) -> Result<Vec<ColumnNumber>> {
    let number = |name: &String| match find_column(table, name) {
        Some(column) => Ok(column.number),
        None => fail(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{name}\" referenced in foreign key constraint does not exist"),
        ),
    };
    names.iter().map(number).collect()
}

/// The primary key or unique index that is on just these columns, and their numbers.
fn referenced_key(parent: &Table, names: &[String]) -> Result<(Oid, Vec<ColumnNumber>)> {
    let mut primary = parent
        .primary_key
        .iter()
        .map(|key| (key.oid, parent.key.iter().map(|part| part.column).collect::<Vec<_>>()));
    if names.is_empty() {
        let message = format!("there is no primary key for referenced table \"{}\"", parent.name);
        return primary.next().ok_or_else(|| SqlError::new(SqlState::UNDEFINED_OBJECT, message));
    }
    let wanted = column_numbers(parent, names)?;
    if first_repeated(names.iter().map(String::as_str)).is_some() {
        return fail(
            SqlState::INVALID_FOREIGN_KEY,
            "foreign key referenced-columns list must not contain duplicates",
        );
    }
    let unique = parent
        .indexes
        .iter()
        .filter(|index| index.unique && index.predicate.is_none() && index.state.is_whole());
    let mut keys =
        primary.chain(unique.filter_map(|index| Some((index.oid, index.plain_columns()?))));
    match keys.find(|(_, columns)| {
        columns.len() == wanted.len() && wanted.iter().all(|column| columns.contains(column))
    }) {
        Some((oid, _)) => Ok((oid, wanted)),
        None => {
            let message = format!(
                "there is no unique constraint matching given keys for referenced table \"{}\"",
                parent.name
            );
            fail(SqlState::INVALID_FOREIGN_KEY, message)
        }
    }
}

pub(super) fn require_comparable(table: &Table, key: &ForeignKey, parent: &Table) -> Result<()> {
    let own = key.columns.iter().filter_map(|&number| table.column(number));
    let referenced = key.parent_columns.iter().filter_map(|&number| parent.column(number));
    let mut pairs = own.zip(referenced);
    // Which instant a date or a timestamp means depends on the session's time zone.
    let is_instant = |ty: Type| matches!(ty.scalar(), Type::TimestampTz(_));
    let needs_zone = pairs.clone().any(|(own, other)| is_instant(own.ty) != is_instant(other.ty));
    let Some((own, referenced)) = pairs.find(|(own, referenced)| !can_refer(own.ty, referenced.ty))
    else {
        if needs_zone {
            return Err(SqlError::unsupported(
                "a foreign key between timestamptz and another type",
            ));
        }
        return Ok(());
    };
    let message = format!("foreign key constraint \"{}\" cannot be implemented", key.name);
    Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).with_detail(format!(
        "Key columns \"{}\" of the referencing table and \"{}\" of the referenced table are of incompatible types: {} and {}.",
        own.name, referenced.name, own.ty.unconstrained(), referenced.ty.unconstrained(),
    )))
}

fn can_refer(own: Type, referenced: Type) -> bool {
    let both = |test: fn(Type) -> bool| test(own) && test(referenced);
    both(Type::is_integer)
        || both(|ty| matches!(ty, Type::Float4 | Type::Float8))
        || both(|ty| ty.category() == Category::DateTime && !matches!(ty, Type::Time(_)))
        || context(own.unconstrained(), referenced.unconstrained()) == Some(CastContext::Implicit)
}

fn action(written: ReferentialAction) -> Action {
    match written {
        ReferentialAction::NoAction => Action::NoAction,
        ReferentialAction::Restrict => Action::Restrict,
        ReferentialAction::Cascade => Action::Cascade,
        ReferentialAction::SetNull => Action::SetNull,
        ReferentialAction::SetDefault => Action::SetDefault,
    }
}

fn deferral(written: syntax::Deferral) -> Deferral {
    match written {
        syntax::Deferral::NotDeferrable => Deferral::NotDeferrable,
        syntax::Deferral::InitiallyImmediate => Deferral::InitiallyImmediate,
        syntax::Deferral::InitiallyDeferred => Deferral::InitiallyDeferred,
    }
}
