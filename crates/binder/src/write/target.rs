//! What a write names: a table, or a view that shows some rows and columns of one.
//!
//! A view is bound as its table under other labels, so the rest of a write knows only tables.

use std::sync::Arc;

use bennu_syntax::{DynamicDefinition, Name, dynamic_definitions, identifier, parse_query};
use bennu_table::{ColumnNumber, Relation, Table, View};
use bennu_types::{Location, Result, SqlError};
use datafusion_expr::Expr;
use sqlparser::ast::{self, BinaryOperator};

use crate::TableUse;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, start};
use crate::expression::{Destination, null, unparenthesized};
use crate::needs::Act;
use crate::query::{Named, Tail};
use crate::scope::{Attribute, Content, Item, ItemKind};

pub(crate) struct WriteTarget {
    pub table: Arc<Table>,
    pub item: Item,
    /// What a row must satisfy to be in the view.
    pub conditions: Vec<Expr>,
    /// The values that those conditions fix, by position. `None` if they also say other things.
    pub equalities: Option<Vec<(usize, Expr)>>,
    /// From what is named down to the table. Each needs the privileges of the statement.
    pub acts: Vec<Act>,
}

/// The SELECT and the table of a query whose rows are that table's.
fn plain_select(query: &ast::Query) -> Result<Option<(&ast::Select, Named<'_>)>> {
    let (ast::SetExpr::Select(select), tail) = (&*query.body, Tail::default().merge(query)?) else {
        return Ok(None);
    };
    let is_grouped =
        !matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let is_plain = !is_grouped
        && select.having.is_none()
        && select.distinct.as_ref().is_none_or(|it| *it == ast::Distinct::All)
        && query.with.is_none()
        && tail.limit.is_none()
        && tail.offset.is_none();
    Ok(match &select.from[..] {
        [only] if is_plain && only.joins.is_empty() => {
            let named = Named::read(&only.relation)?;
            named
                .filter(|it| it.arguments.is_none() && it.as_of.is_none())
                .map(|it| (&**select, it))
        }
        _ => None,
    })
}

impl Binder<'_> {
    /// The table that a statement writes. A WITH item of the same name does not hide it.
    pub(super) fn written_table(
        &mut self,
        name: &ast::ObjectName,
        alias: Option<&ast::Ident>,
    ) -> Result<WriteTarget> {
        let target = self.table_behind(name, alias.map(identifier))?;
        target.table.require_own("writing to")?;
        self.note_table(&target.table, TableUse::Write);
        Ok(target)
    }

    pub(crate) fn table_behind(
        &mut self,
        written: &ast::ObjectName,
        alias: Option<String>,
    ) -> Result<WriteTarget> {
        let name = Name::from_ast(written)?;
        let found = match self.relation(&name)? {
            (Relation::Table(table), columns) => {
                let item = self.table_item(table, name.name.clone(), alias, columns);
                let acts = vec![self.act_on(table.oid)];
                let (table, equalities) = (Arc::clone(table), Some(Vec::new()));
                Ok(WriteTarget { table, item, conditions: Vec::new(), equalities, acts })
            }
            (Relation::View(view), columns) => self
                .within_view(view, |binder| binder.view_target(view, columns))
                .map(|mut target| {
                    target.item.name = Some(alias.unwrap_or_else(|| name.name.clone()));
                    target.item.relation = Some((view.oid, name.name.clone()));
                    target.acts.insert(0, self.act_on(view.oid));
                    target
                }),
            (Relation::Sequence(_), _) => {
                Err(error!(WRONG_OBJECT_TYPE, "cannot change sequence \"{}\"", name.name))
            }
            (Relation::Index(..) | Relation::PrimaryKey(_), _) => {
                Err(error!(WRONG_OBJECT_TYPE, "cannot open relation \"{}\"", name.name)
                    .with_detail("This operation is not supported for indexes."))
            }
        };
        let mut target = found.map_err(|error| error.at(name.location.unwrap_or(NOWHERE)))?;
        self.widen(&mut target, &dynamic_definitions(written)?)?;
        Ok(target)
    }

    /// Gives the target dynamic columns. What a view does not show is reached with the statement's
    /// own rights on the table, or a view could hide no column.
    pub(super) fn widen(
        &mut self,
        target: &mut WriteTarget,
        definitions: &[DynamicDefinition],
    ) -> Result<Vec<usize>> {
        let shown = target.item.attributes.len();
        let positions = self.add_dynamic(&mut target.item, definitions)?;
        if target.item.attributes.len() > shown {
            target.acts.push(self.act_on(target.table.oid));
        }
        Ok(positions)
    }

    /// `labels` are what the statement calls the view's columns.
    fn view_target(
        &mut self,
        view: &View,
        labels: Vec<(String, ColumnNumber)>,
    ) -> Result<WriteTarget> {
        let query = parse_query(&view.query.text)?;
        let unfit = || {
            error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot write through view \"{}\"", view.name)
                .with_detail("Its rows are not those of one table: it joins, groups, combines or limits them.")
        };
        let (select, named) = plain_select(&query)?.ok_or_else(unfit)?;
        let WriteTarget { table, item, mut conditions, equalities, acts } =
            self.table_behind(named.name, None)?;
        self.in_level(Clause::Select, |binder| {
            binder.add_item(item, named.alias)?;
            let targets = binder.select_list(&select.projection)?;
            let level = binder.level();
            if !(level.aggregates.is_empty()
                && level.windows.is_empty()
                && level.set_calls.is_empty())
            {
                return Err(unfit());
            }
            conditions.extend(binder.where_clause(select.selection.as_ref())?);
            let equalities = match (equalities, &select.selection) {
                (Some(mut known), Some(condition)) => {
                    binder.equalities(condition, &mut known)?.then_some(known)
                }
                (known, _) => known,
            };
            let mut item = binder.level_mut().items.swap_remove(0);
            let shown = |(label, number): (String, ColumnNumber)| {
                let target = targets.get(usize::from(number).checked_sub(1)?)?;
                let Expr::Column(column) = &target.value.expr else { return None };
                let own = item.attributes.iter().find(|own| own.is_field(&column.name))?;
                Some(Attribute { label, origin: Some((view.oid, number)), ..own.clone() })
            };
            let shown: Option<Vec<_>> = labels.into_iter().map(shown).collect();
            item.attributes = shown.ok_or_else(|| {
                SqlError::unsupported("writing through a view that computes a column")
            })?;
            Ok(WriteTarget { table, item, conditions, equalities, acts })
        })
    }

    /// Adds the values that a condition fixes, and says whether that is all that it does.
    fn equalities(
        &mut self,
        condition: &ast::Expr,
        found: &mut Vec<(usize, Expr)>,
    ) -> Result<bool> {
        let mut pending = vec![condition];
        while let Some(part) = pending.pop() {
            let equality = match unparenthesized(part) {
                ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                    pending.extend([&**left, &**right]);
                    continue;
                }
                ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                    match self.equality(left, Some(right))? {
                        None => self.equality(right, Some(left))?,
                        found => found,
                    }
                }
                ast::Expr::IsNull(column) => self.equality(column, None)?,
                _ => None,
            };
            let Some(equality) = equality else { return Ok(false) };
            found.push(equality);
        }
        Ok(true)
    }

    fn equality(
        &mut self,
        column: &ast::Expr,
        value: Option<&ast::Expr>,
    ) -> Result<Option<(usize, Expr)>> {
        // A view's text, as it is printed, spells out the casts of its comparisons.
        let mut column = unparenthesized(column);
        while let ast::Expr::Cast { expr, .. } = column {
            column = unparenthesized(expr);
        }
        let Expr::Column(column) = self.expression(column)?.expr else { return Ok(None) };
        let item = &self.level().items[0];
        let Some(position) = item.row_fields().position(|field| *field.name() == column.name)
        else {
            return Ok(None);
        };
        let (column, mark) = (item.column(position)?.into_owned(), self.mark());
        let Some(value) = value else { return Ok(Some((position, null(column.ty)?))) };
        let value = self.expression(value)?;
        if self.own_reference_since(mark).is_some() {
            return Ok(None);
        }
        let value =
            self.assign(value, Destination { column: &column.name, ty: column.ty }, "expression")?;
        Ok(Some((position, value.expr)))
    }

    /// The position in the item's row of a column that a write names, and the place of the name.
    pub(super) fn written_column(
        &self,
        item: &Item,
        name: &ast::ObjectName,
    ) -> Result<(usize, Location)> {
        let mut parts = name.0.iter().filter_map(|part| part.as_ident());
        let first = parts.next().ok_or_else(|| SqlError::unsupported("a computed name"))?;
        let (column, second, location) =
            (identifier(first), parts.next().map(identifier), start(first.span));
        let mut candidates = self.answering_to(item, &column);
        let plain = candidates.next();
        if second.is_none() && candidates.next().is_some() {
            let error = error!(AMBIGUOUS_COLUMN, "column reference \"{column}\" is ambiguous");
            return Err(error.at(location));
        }
        let found = match &second {
            Some(qualifier) => {
                self.in_family(item, &column, qualifier).filter(|_| parts.next().is_none())
            }
            None => plain,
        };
        let error = match (found.and_then(|found| item.position(found)), plain.zip(second.as_ref()))
        {
            (Some(position), _) => return Ok((position, location)),
            (None, Some((plain, field))) => error!(
                DATATYPE_MISMATCH,
                "cannot assign to field \"{field}\" of column \"{column}\" because its type {} is not a composite type",
                plain.ty
            ),
            (None, None) => {
                let relation = item.relation.as_ref().map_or("", |(_, name)| name);
                let is_family =
                    item.attributes.iter().any(|it| self.is_in_family(item, it, &column));
                let column = second
                    .filter(|_| is_family)
                    .map_or(column.clone(), |second| format!("{column}.{second}"));
                error!(
                    UNDEFINED_COLUMN,
                    "column \"{column}\" of relation \"{relation}\" does not exist"
                )
            }
        };
        Err(error.at(location))
    }

    /// Another row of the written item, under the same labels. `is_own` keeps the very same row.
    pub(super) fn row_like(&mut self, name: &str, is_own: bool) -> Result<Item> {
        let item = &self.level().items[0];
        let (table, declared) =
            item.table().ok_or_else(|| SqlError::internal("a write has no table"))?;
        let (table, declared, columns) =
            (Arc::clone(table), declared.len(), item.dynamic_columns());
        let mut fields: Vec<_> = item.row_fields().cloned().collect();
        let placed: Vec<_> =
            item.attributes.iter().map(|it| (item.position(it), it.clone())).collect();
        for field in fields.iter_mut().filter(|_| !is_own) {
            let family = self.families.get(field.name()).cloned();
            let length = self.binary_lengths.get(field.name()).copied();
            let label = field.name().rsplit_once('#').map_or("", |(label, _)| label);
            *field = Arc::new((**field).clone().with_name(self.unique_name(label)));
            family.iter().for_each(|family| self.note_family(field, family));
            self.binary_lengths.extend(length.map(|length| (field.name().clone(), length)));
        }
        let attributes = placed.into_iter().filter_map(|(position, attribute)| {
            Some(Attribute { content: Content::Field(Arc::clone(&fields[position?])), ..attribute })
        });
        let attributes = attributes.collect();
        let dynamic = columns.into_iter().zip(fields.split_off(declared)).collect();
        Ok(Item {
            dynamic,
            ..Item::new(Some(name.to_owned()), ItemKind::Table { table, fields }, attributes)
        })
    }
}
