//! `LIKE` in `CREATE TABLE`. What is copied has no further tie to its source.

use std::sync::Arc;

use bennu_binder::expression_name;
use bennu_syntax::{
    ColumnDefault, ColumnDefinition, Copied, Generated, Identity, Like, OrDefault, SequenceOptions,
};
use bennu_table::{
    Check, Column, ColumnNumber, DEFAULT_FAMILY, Index, KeyColumn, Object, PartSource, PrimaryKey,
    StoredSql, Subject, Table, TableLock,
};
use bennu_types::{Privileges, Result, SqlError, SqlState};

use super::Context;
use super::constraint::multiple_primary_keys;
use super::context::{Demand, Right, placed, vanished};
use super::index::{distinct_labels, inherited_regions};
use super::naming::{relation_name, require_free_constraint_name};

/// A table that is being copied into one that has its columns, under the same qualifiers.
pub(super) struct Model<'a> {
    like: &'a Like,
    table: Arc<Table>,
}

impl Model<'_> {
    fn includes(&self, part: Copied) -> bool {
        self.like.included.contains(&part)
    }

    fn number(&self, copy: &Table, number: ColumnNumber) -> Option<ColumnNumber> {
        Some(copy.columns[self.position(copy, self.table.column(number)?)?].number)
    }

    fn position(&self, copy: &Table, column: &Column) -> Option<usize> {
        let family = (column.family > 0).then(|| self.table.family_of(column));
        copy.position_in(copy.family(family).ok()?, self.table.qualifier_of(column))
    }

    /// Unless it is the usual one.
    pub fn default_family(&self) -> Option<&str> {
        self.table.family(None).ok().filter(|name| *name != DEFAULT_FAMILY)
    }

    /// Also those that have only dynamic cells.
    pub fn copy_families(&self, copy: &mut Table) -> Result<()> {
        self.table.families()[1..].iter().try_for_each(|name| copy.add_family(Some(name)).map(drop))
    }

    fn numbers(&self, copy: &Table, numbers: &[ColumnNumber]) -> Vec<ColumnNumber> {
        numbers.iter().filter_map(|&number| self.number(copy, number)).collect()
    }

    fn sql(&self, copy: &Table, sql: &StoredSql) -> StoredSql {
        let mut sql = sql.clone();
        for own in sql.relations.iter_mut().filter(|used| used.oid == self.table.oid) {
            let column =
                |(name, number): &(String, _)| Some((name.clone(), self.number(copy, *number)?));
            own.columns = own.columns.iter().filter_map(column).collect();
            (own.oid, own.used) = (copy.oid, self.numbers(copy, &own.used));
        }
        sql
    }

    fn copy_comment(&self, copy: &mut Table, from: Subject, to: Subject) {
        if self.includes(Copied::Comments) {
            copy.comments.set(to, self.table.comments.get(from));
        }
    }

    /// What a [`ColumnDefinition`] has no room for.
    pub fn complete_columns(&self, copy: &mut Table) {
        for column in self.table.visible_columns() {
            let Some(position) = self.position(copy, column) else { continue };
            let copied = |sql: &Option<StoredSql>, part| {
                sql.as_ref().filter(|_| self.includes(part)).map(|sql| self.sql(copy, sql))
            };
            let sources = (
                copied(&column.default, Copied::Defaults),
                copied(&column.generation, Copied::Generated),
            );
            let own = &mut copy.columns[position];
            (own.default, own.generation) = sources;
            own.not_null_name.clone_from(&column.not_null_name);
            let to = Subject::Column(own.number);
            self.copy_comment(copy, Subject::Column(column.number), to);
        }
    }
}

impl Context<'_> {
    /// The columns that `LIKE` stands for and, if it names a table, that table.
    pub(super) async fn model<'a>(
        &mut self,
        like: &'a Like,
    ) -> Result<(Vec<ColumnDefinition>, Option<Model<'a>>)> {
        let reading = Demand(TableLock::AccessShare, Right::Privilege(Privileges::SELECT));
        let found = self.open(&like.source, false, reading).await;
        let oid =
            found.map_err(|error| placed(error, like.source.location))?.ok_or_else(vanished)?;
        let plain = |name: &str, ty| ColumnDefinition {
            family: None,
            name: name.to_owned(),
            ty,
            narrowed: None,
            not_null: false,
            default: None,
        };
        match self.catalog().object(oid) {
            Some(Object::View(view)) => {
                Ok((view.columns.iter().map(|it| plain(&it.name, it.ty)).collect(), None))
            }
            Some(Object::Table(table)) => {
                let model = Model { like, table: table.clone() };
                let columns = table.visible_columns().iter().map(|column| {
                    let identity = column.identity.filter(|_| model.includes(Copied::Identity));
                    let default = identity.and_then(|identity| self.same_identity(identity));
                    ColumnDefinition {
                        family: (column.family > 0).then(|| table.family_of(column).to_owned()),
                        narrowed: column.narrowed,
                        not_null: column.not_null,
                        default,
                        ..plain(table.qualifier_of(column), column.ty)
                    }
                });
                Ok((columns.collect(), Some(model)))
            }
            _ => {
                let message =
                    format!("relation \"{}\" is invalid in LIKE clause", like.source.name);
                Err(placed(
                    SqlError::new(SqlState::WRONG_OBJECT_TYPE, message),
                    like.source.location,
                ))
            }
        }
    }

    fn same_identity(&self, identity: bennu_table::Identity) -> Option<ColumnDefault> {
        let sequence = self.catalog().sequence(identity.sequence)?.clone();
        let options = SequenceOptions {
            increment: Some(sequence.increment),
            minimum: Some(OrDefault::Given(sequence.minimum)),
            maximum: Some(OrDefault::Given(sequence.maximum)),
            start: Some(sequence.start),
            cache: Some(sequence.cache),
            cycle: Some(sequence.cycle),
            ..SequenceOptions::default()
        };
        let generated = if identity.always { Generated::Always } else { Generated::ByDefault };
        Some(ColumnDefault::Identity(Box::new(Identity { generated, options })))
    }

    pub(super) fn copy_members(&self, model: &Model, copy: &mut Table) -> Result<()> {
        for check in model.table.checks.iter().filter(|_| model.includes(Copied::Constraints)) {
            require_free_constraint_name(copy, &check.name)?;
            let (oid, condition) = (self.transaction.new_oid(), model.sql(copy, &check.condition));
            copy.checks.push(Check { oid, name: check.name.clone(), condition, validated: true });
            model.copy_comment(copy, Subject::Constraint(check.oid), Subject::Constraint(oid));
        }
        copy.checks.sort_by(|one, other| one.name.cmp(&other.name));
        if !model.includes(Copied::Indexes) {
            return Ok(());
        }
        if model.table.primary_key.is_some() {
            if copy.primary_key.is_some() {
                return Err(multiple_primary_keys(copy));
            }
            let key = model.table.key.iter();
            let key = key
                .filter_map(|it| Some(KeyColumn { column: model.number(copy, it.column)?, ..*it }));
            let (key, name) = (key.collect(), relation_name(&self.catalog(), copy, &[], "pkey"));
            self.give_key(copy, PrimaryKey { oid: self.transaction.new_oid(), name }, key)?;
        }
        for index in &model.table.indexes {
            let own = self.same_index(model, copy, index);
            model.copy_comment(copy, Subject::Index(index.oid), Subject::Index(own.oid));
            copy.indexes.push(own);
        }
        Ok(())
    }

    fn same_index(&self, model: &Model, copy: &Table, index: &Index) -> Index {
        let column =
            |number| model.table.column(number).map(|it| it.name.clone()).unwrap_or_default();
        let (mut parts, mut labels) = (index.parts.clone(), Vec::new());
        for part in &mut parts {
            match &mut part.source {
                PartSource::Column(number) => {
                    labels.push(column(*number));
                    *number = model.number(copy, *number).unwrap_or(*number);
                }
                PartSource::Expression { sql, .. } => {
                    labels.push(expression_name(sql));
                    *sql = model.sql(copy, sql);
                }
            }
        }
        let labels =
            distinct_labels(labels.into_iter().chain(index.include.iter().copied().map(column)));
        let labels: Vec<_> = labels.iter().map(String::as_str).collect();
        let suffix = if index.is_constraint { "key" } else { "idx" };
        let name = relation_name(&self.catalog(), copy, &labels, suffix);
        let mut own = Index::new(self.transaction.new_oid(), name, parts);
        (own.kind, own.unique, own.is_constraint) = (index.kind, index.unique, index.is_constraint);
        own.nulls_not_distinct = index.nulls_not_distinct;
        own.operator_classes.clone_from(&index.operator_classes);
        own.include = model.numbers(copy, &index.include);
        own.predicate = index.predicate.as_ref().map(|sql| model.sql(copy, sql));
        own.regions = match index.regions == inherited_regions(&model.table) {
            true => inherited_regions(copy),
            false => index.regions.clone(),
        };
        own
    }
}
