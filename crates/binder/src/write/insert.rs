//! INSERT and UPSERT.

use bennu_table::Table;
use bennu_types::{Location, Result, SqlError};
use datafusion_expr::{Expr, LogicalPlan};
use sqlparser::ast::{self, InsertOverriding, OnInsert, Spanned};

use super::assignment::{part_set_to_default, subscripts};
use super::{generated_always, written_column};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, refuse, start};
use crate::expression::{Destination, Typed, null};
use crate::query::{Rows, Tail, check_row_lengths};
use crate::statement::Outcome;
use crate::{Body, Insert, OnConflict, plans};

/// Makes whole rows of a table from the values that a statement gives.
struct RowBuilder<'t> {
    table: &'t Table,
    /// The position of each column that is given a value, and where the statement names it.
    columns: Vec<(usize, Location)>,
    /// Empty if the statement lists no columns.
    names: &'t [ast::ObjectName],
    overriding: Option<&'t InsertOverriding>,
    /// Each default is bound when it is first needed.
    defaults: Vec<Option<Expr>>,
}

impl<'t> RowBuilder<'t> {
    fn new(
        table: &'t Table,
        names: &'t [ast::ObjectName],
        overriding: Option<&'t InsertOverriding>,
    ) -> Result<Self> {
        let mut columns: Vec<(usize, Location)> = Vec::with_capacity(names.len());
        for name in names {
            let (position, location) = written_column(table, name)?;
            let mut earlier = columns.iter().zip(names).filter(|(it, _)| it.0 == position);
            if earlier.any(|(_, other)| subscripts(other).and(subscripts(name)).is_none()) {
                let name = &table.columns[position].name;
                let error = error!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
                return Err(error.at(location));
            }
            columns.push((position, location));
        }
        if names.is_empty() {
            columns.extend((0..table.visible_columns().len()).map(|position| (position, NOWHERE)));
        }
        let defaults = vec![None; table.columns.len()];
        Ok(RowBuilder { table, columns, names, overriding, defaults })
    }

    /// Without a list of columns, the values are for the first ones.
    fn set_width(&mut self, width: usize, place_of: impl Fn(usize) -> Location) -> Result<()> {
        if width > self.columns.len() {
            return Err(error!(SYNTAX_ERROR, "INSERT has more expressions than target columns")
                .at(place_of(self.columns.len())));
        }
        if let Some(&(_, location)) = self.columns.get(width).filter(|_| !self.names.is_empty()) {
            return Err(error!(SYNTAX_ERROR, "INSERT has more target columns than expressions")
                .at(location));
        }
        self.columns.truncate(width);
        Ok(())
    }

    /// A value of `None` asks for the default.
    fn row(&mut self, binder: &mut Binder, values: Vec<Option<Typed>>) -> Result<Vec<Expr>> {
        let mut given = vec![None; self.table.columns.len()];
        for (listed, (&(position, location), value)) in self.columns.iter().zip(values).enumerate()
        {
            let column = &self.table.columns[position];
            let (name, ty) = (&column.name, column.ty);
            let value = match (value, self.names.get(listed).and_then(subscripts)) {
                (None, None) => continue,
                (Some(value), None) => value,
                (None, Some(_)) => return Err(part_set_to_default().at(location)),
                (Some(part), Some(path)) => {
                    let so_far = match given[position].take() {
                        Some(so_far) => Typed::new(so_far, ty, location),
                        None => Typed::new(null(ty)?, ty, location),
                    };
                    binder
                        .with_part_set(so_far, name, path, part)
                        .map_err(|error| error.at(location))?
                }
            };
            let value = binder.assign(value, Destination { column: name, ty }, "expression")?;
            let refusal = || {
                let message = format!("cannot insert a non-DEFAULT value into column \"{name}\"");
                generated_always(message, column)
            };
            given[position] = match (column.identity, self.overriding) {
                _ if column.generation.is_some() => return Err(refusal()),
                (Some(_), Some(InsertOverriding::User)) => None,
                (Some(identity), None) if identity.always => {
                    return Err(refusal().with_hint("Use OVERRIDING SYSTEM VALUE to override."));
                }
                _ => Some(value.expr),
            };
        }
        let columns = given.into_iter().zip(&self.table.columns).zip(&mut self.defaults);
        let complete = columns.map(|((given, column), default)| match (given, &mut *default) {
            (Some(given), _) => Ok(given),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) => Ok(default.insert(binder.default_value(column)?).clone()),
        });
        complete.collect()
    }
}

impl Binder<'_> {
    pub(super) fn insert(&mut self, insert: &ast::Insert, upsert: bool) -> Result<Outcome> {
        let ast::Insert {
            insert_token: _,
            optimizer_hints,
            or,
            ignore,
            into,
            table,
            table_alias,
            columns,
            by_name,
            overwrite,
            source,
            assignments,
            partitioned,
            after_columns,
            overriding,
            has_table_keyword,
            on,
            returning,
            output,
            replace_into,
            priority,
            insert_alias,
            settings,
            format_clause,
            multi_table_insert_type,
            multi_table_into_clauses,
            multi_table_when_clauses: _,
            multi_table_else_clause: _,
        } = insert;
        refuse([
            (
                or.is_some() || *ignore || *replace_into || priority.is_some(),
                "a modifier after INSERT",
            ),
            (*by_name, "BY NAME"),
            (*overwrite, "INSERT OVERWRITE"),
            (!assignments.is_empty(), "INSERT with SET"),
            (partitioned.is_some() || !after_columns.is_empty(), "PARTITION"),
            (output.is_some(), "OUTPUT"),
            (insert_alias.is_some(), "an alias for the inserted row"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (
                multi_table_insert_type.is_some() || !multi_table_into_clauses.is_empty(),
                "INSERT ALL",
            ),
            (upsert && on.is_some(), "UPSERT with an ON clause"),
        ])?;
        let (ast::TableObject::TableName(name), true, false) = (table, into, has_table_keyword)
        else {
            return Err(error!(
                SYNTAX_ERROR,
                "syntax error: INSERT must be followed by INTO and a name"
            ));
        };
        if !optimizer_hints.is_empty() {
            let command = if upsert { "UPSERT" } else { "INSERT" };
            self.warnings.push(format!(
                "a hint after {command} cannot be followed: it belongs after SELECT"
            ));
        }
        let (table, item) = self.written_table(name, table_alias.as_ref().map(|it| &it.alias))?;
        let mut builder = RowBuilder::new(&table, columns, overriding.as_ref())?;
        let source = self.inserted_rows(&mut builder, source.as_deref())?;
        let named = builder.columns.iter().map(|(position, _)| *position).collect();
        let row = item.row();
        self.in_level(Clause::Returning, |binder| {
            binder.level_mut().items.push(item);
            let on_conflict = match on {
                Some(OnInsert::OnConflict(clause)) => binder.on_conflict(&table, clause)?,
                Some(_) => return Err(SqlError::unsupported("ON DUPLICATE KEY")),
                None if upsert && table.primary_key.is_some() => OnConflict::Upsert { named },
                None => OnConflict::Fail,
            };
            let returning = binder.returning(returning.as_deref(), ["new", "old"])?;
            let insert = Insert {
                table,
                source,
                on_conflict,
                row,
                returning: returning.exprs,
                old_row: returning.other_row,
            };
            Ok(Outcome { body: Body::Insert(insert), attributes: returning.attributes })
        })
    }

    /// No query means DEFAULT VALUES.
    fn inserted_rows(
        &mut self,
        builder: &mut RowBuilder,
        query: Option<&ast::Query>,
    ) -> Result<LogicalPlan> {
        let columns = builder.table.columns.iter();
        let fields: Vec<_> =
            columns.map(|column| self.new_field(&column.name, column.ty)).collect();
        let Some(query) = query else {
            builder.set_width(0, |_| NOWHERE)?;
            return plans::values(vec![builder.row(self, Vec::new())?], fields);
        };
        let is_bare = query.with.is_none() && Tail::default().merge(query)?.is_empty();
        let (input, row) = match &*query.body {
            ast::SetExpr::Values(values) if is_bare => {
                let place_of = |at: usize| start(values.rows[0].content[at].span());
                builder.set_width(check_row_lengths(values)?, place_of)?;
                let clause =
                    if values.rows.len() == 1 { Clause::InsertedRow } else { Clause::Values };
                let (mut rows, expansion) = self.in_level(clause, |binder| {
                    let rows = binder.listed_rows(builder, values)?;
                    let has_set_calls = !binder.level().set_calls.is_empty();
                    Ok((rows, has_set_calls.then(|| binder.expand_set_calls(plans::one_row()))))
                })?;
                match expansion {
                    Some(input) => (input?, rows.swap_remove(0)),
                    None => return self.values_plan(rows, fields, self.mark()),
                }
            }
            _ => {
                let Rows { input, targets } = self.query(query)?;
                builder.set_width(targets.len(), |at| targets[at].value.location)?;
                (input, builder.row(self, targets.into_iter().map(|it| Some(it.value)).collect())?)
            }
        };
        plans::project(input, row.into_iter().zip(fields).collect())
    }

    /// Each value is cast straight to its column's type, whatever the other rows hold there.
    fn listed_rows(
        &mut self,
        builder: &mut RowBuilder,
        values: &ast::Values,
    ) -> Result<Vec<Vec<Expr>>> {
        let mut rows = Vec::with_capacity(values.rows.len());
        for row in &values.rows {
            let given =
                row.content.iter().map(|ast| self.unless_default(ast)).collect::<Result<_>>()?;
            rows.push(builder.row(self, given)?);
        }
        Ok(rows)
    }
}
