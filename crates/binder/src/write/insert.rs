//! INSERT and UPSERT.

use std::borrow::Cow;

use bennu_syntax::{dynamic_definitions, is_upsert};
use bennu_table::Column;
use bennu_types::{Location, Privileges, Result, SqlError};
use datafusion_expr::{Expr, LogicalPlan, Operator};
use sqlparser::ast::{self, InsertOverriding, OnInsert, Spanned};

use super::assignment::{part_set_to_default, subscripts};
use super::conflict::duplicate_key_inserts;
use super::{WriteTarget, generated_always};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, refuse, start};
use crate::expression::{Destination, Typed, null};
use crate::query::{Rows, Tail, check_row_lengths, hints};
use crate::scope::Item;
use crate::statement::Outcome;
use crate::{Body, Insert, OnConflict, plans};

/// Makes whole rows of a table from the values that a statement gives.
struct RowBuilder<'t> {
    /// The table's columns, and then the dynamic ones.
    all: Vec<Cow<'t, Column>>,
    /// The position of each column that is given a value, and where the statement names it.
    columns: Vec<(usize, Location)>,
    /// Empty if the statement lists no columns.
    names: &'t [ast::ObjectName],
    overriding: Option<&'t InsertOverriding>,
    /// Each default is bound when it is first needed.
    defaults: Vec<Option<Expr>>,
}

impl<'t> RowBuilder<'t> {
    /// `dynamic` has the position of each of `names` that defines a dynamic column.
    fn new(
        binder: &Binder,
        item: &'t Item,
        names: &'t [ast::ObjectName],
        mut dynamic: impl Iterator<Item = usize>,
        overriding: Option<&'t InsertOverriding>,
    ) -> Result<Self> {
        let all = (0..item.row_fields().count()).map(|position| item.column(position));
        let all = all.collect::<Result<Vec<_>>>()?;
        let mut columns: Vec<(usize, Location)> = Vec::with_capacity(names.len());
        for name in names {
            let (position, location) = match dynamic_definitions(name)?.first() {
                Some(defined) => {
                    (dynamic.next().unwrap_or_default(), defined.location.unwrap_or(NOWHERE))
                }
                None => binder.written_column(item, name)?,
            };
            let mut earlier = columns.iter().zip(names).filter(|(it, _)| it.0 == position);
            if earlier.any(|(_, other)| subscripts(other).and(subscripts(name)).is_none()) {
                let name = &all[position].name;
                let error = error!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
                return Err(error.at(location));
            }
            columns.push((position, location));
        }
        if names.is_empty() {
            let positions = item.attributes.iter().filter_map(|attribute| item.position(attribute));
            columns.extend(positions.map(|position| (position, NOWHERE)));
        }
        let defaults = vec![None; all.len()];
        Ok(RowBuilder { all, columns, names, overriding, defaults })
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
        let mut given = vec![None; self.all.len()];
        for (listed, (&(position, location), value)) in self.columns.iter().zip(values).enumerate()
        {
            let column = &*self.all[position];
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
        let columns = given.into_iter().zip(&self.all).zip(&mut self.defaults);
        let complete = columns.map(|((given, column), default)| match (given, &mut *default) {
            (Some(given), _) => Ok(given),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) => Ok(default.insert(binder.default_value(column)?).clone()),
        });
        complete.collect()
    }
}

/// What a statement needs besides INSERT. To name an arbiter is to read its columns.
fn conflict_privileges(on_conflict: &OnConflict, written: Option<&OnInsert>) -> Privileges {
    let names_arbiter =
        matches!(written, Some(OnInsert::OnConflict(clause)) if clause.conflict_target.is_some());
    match on_conflict {
        OnConflict::Update { .. } => Privileges::SELECT | Privileges::UPDATE,
        OnConflict::Nothing { .. } if names_arbiter => Privileges::SELECT,
        OnConflict::Upsert { .. } => Privileges::UPDATE,
        OnConflict::Duplicate { assignments, .. } if !assignments.is_empty() => Privileges::UPDATE,
        OnConflict::Fail | OnConflict::Nothing { .. } | OnConflict::Duplicate { .. } => {
            Privileges::NONE
        }
    }
}

impl Binder<'_> {
    pub(super) fn insert(&mut self, insert: &ast::Insert) -> Result<Outcome> {
        let upsert = is_upsert(insert);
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
        ])?;
        let (ast::TableObject::TableName(name), true, false) = (table, into, has_table_keyword)
        else {
            return Err(error!(
                SYNTAX_ERROR,
                "syntax error: INSERT must be followed by INTO and a name"
            ));
        };
        let selects = source.as_ref().is_some_and(|it| {
            it.with.is_none()
                && matches!(&*it.body, ast::SetExpr::Select(own) if own.optimizer_hints.is_empty())
        });
        if upsert && selects {
            self.upsert_hints = hints(optimizer_hints);
        } else if !optimizer_hints.is_empty() {
            let command = if upsert { "UPSERT" } else { "INSERT" };
            self.warnings.push(format!(
                "a hint after {command} cannot be followed: it belongs after SELECT"
            ));
        }
        let mut target = self.written_table(name, table_alias.as_ref().map(|it| &it.alias))?;
        let definitions = columns.iter().map(dynamic_definitions).collect::<Result<Vec<_>>>()?;
        let defined = self.widen(&mut target, &definitions.concat())?;
        let WriteTarget { table, item, conditions, equalities, acts } = target;
        self.needs.add(&acts, Privileges::INSERT);
        self.needs.watch(&item, &acts);
        // As in Phoenix, a list of nothing but dynamic columns adds them to the whole row.
        let columns = if defined.len() == columns.len() { &[] } else { &columns[..] };
        let mut builder =
            RowBuilder::new(self, &item, columns, defined.into_iter(), overriding.as_ref())?;
        let (mut named, mut view) = (Vec::new(), None);
        // INSERT keeps PostgreSQL's meaning: it neither fills in nor tests a view's condition.
        if upsert && !conditions.is_empty() {
            let name = item.relation.clone().unwrap_or_default().1;
            let equalities = equalities.ok_or_else(|| {
                error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot upsert into view \"{name}\"")
                    .with_detail("Its condition is not made of equalities alone.")
            })?;
            for (position, value) in equalities {
                builder.defaults[position] = Some(value);
                named.push(position);
            }
            view = Some((name, plans::connect(conditions, Operator::And)));
        }
        let source = self.inserted_rows(&mut builder, source.as_deref())?;
        named.extend(builder.columns.iter().map(|(position, _)| *position));
        named.sort_unstable();
        named.dedup();
        let (row, dynamic) = (item.row(), item.dynamic_columns());
        self.in_level(Clause::Returning, |binder| {
            binder.level_mut().items.push(item);
            let on_conflict = match on {
                Some(OnInsert::OnConflict(clause)) => match (duplicate_key_inserts(clause), upsert)
                {
                    (None, false) => binder.on_conflict(&table, clause)?,
                    (Some(inserts), true) => {
                        binder.on_duplicate_key(&table, &clause.action, inserts)?
                    }
                    (None, true) => {
                        return Err(error!(
                            SYNTAX_ERROR,
                            "UPSERT cannot have an ON CONFLICT clause"
                        ));
                    }
                    (Some(_), false) => {
                        return Err(error!(
                            SYNTAX_ERROR,
                            "INSERT cannot have an ON DUPLICATE KEY clause"
                        )
                        .with_hint("Use UPSERT, or ON CONFLICT."));
                    }
                },
                Some(_) => return Err(SqlError::unsupported("this ON clause")),
                None if upsert && table.primary_key.is_some() => OnConflict::Upsert { named },
                None => OnConflict::Fail,
            };
            binder.needs.add(&acts, conflict_privileges(&on_conflict, on.as_ref()));
            let returning = binder.returning(returning.as_deref(), ["new", "old"])?;
            let directly = Privileges::SELECT | Privileges::UPDATE;
            let insert = Insert {
                is_confined: view.is_some()
                    && binder.names.rights().require(table.oid, directly).is_err(),
                table,
                source,
                dynamic,
                view,
                on_conflict,
                row,
                returning: returning.exprs,
                old_row: returning.other_row,
            };
            Ok(Outcome { body: Body::Insert(Box::new(insert)), attributes: returning.attributes })
        })
    }

    /// No query means DEFAULT VALUES.
    fn inserted_rows(
        &mut self,
        builder: &mut RowBuilder,
        query: Option<&ast::Query>,
    ) -> Result<LogicalPlan> {
        let columns = builder.all.iter();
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
