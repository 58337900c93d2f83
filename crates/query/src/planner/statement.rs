//! Planning a whole statement: its WITH steps, its body, and what a write does with its rows.

use std::sync::Arc;

use bennu_binder::{Body, Bound, Insert, OnConflict};
use bennu_table::{DynamicColumn, Oid, Table};
use bennu_types::Result;
use datafusion_expr::{Expr, LogicalPlan};

use super::join::is_plain_table;
use super::{Planner, Want};
use crate::execution::{Execution, Frame};
use crate::node::Node;
use crate::scalar::{Label, Scalar, Subquery, Variable};

#[derive(Debug)]
pub(crate) struct Plan {
    pub steps: Vec<Program>,
    pub body: Program,
    /// One for each variable.
    pub labels: Vec<Label>,
    pub subqueries: Vec<Arc<Subquery>>,
    pub is_volatile: bool,
    /// Those whose rows a FOR UPDATE or the like locks.
    pub locked_tables: Vec<Oid>,
    /// Of hints that cannot be followed.
    pub warnings: Vec<String>,
    /// If row estimates settled an order of joins, what the body cost by those estimates.
    pub planned_cost: Option<f64>,
}

#[derive(Debug)]
pub(crate) struct Program {
    pub source: Arc<Node>,
    /// The columns of a query, the row of an insert, or what an update or delete needs to know.
    pub columns: Vec<Variable>,
    pub write: Option<Write>,
}

#[derive(Debug)]
pub(crate) struct Write {
    pub table: Arc<Table>,
    /// In rows and positions, these follow the table's columns.
    pub dynamic: Vec<DynamicColumn>,
    /// For an UPSERT through a view, its name and what the stored row must satisfy.
    pub view: Option<(String, Scalar)>,
    /// Whether a row that is replaced must satisfy it too.
    pub is_confined: bool,
    /// The columns of the stored row, as the expressions know them.
    pub row: Vec<Variable>,
    /// The values that the row had, if RETURNING uses them.
    pub old_row: Vec<Variable>,
    pub change: Change,
    pub returning: Vec<Scalar>,
    /// Whether no other table is joined to its rows, which therefore come once each.
    pub has_one_table: bool,
}

#[derive(Debug)]
pub(crate) enum Change {
    Insert(Conflict),
    /// `condition` is for testing a row again that another transaction has changed.
    Update {
        assignments: Vec<(usize, Scalar)>,
        condition: Option<Scalar>,
    },
    Delete {
        condition: Option<Scalar>,
    },
}

#[derive(Debug)]
pub(crate) enum Conflict {
    Fail,
    Upsert {
        named: Vec<usize>,
    },
    /// With no assignments, the row in the way is left alone.
    Duplicate {
        assignments: Vec<(usize, Scalar)>,
        inserts: bool,
    },
    Nothing {
        arbiters: Vec<Oid>,
    },
    Update {
        arbiters: Vec<Oid>,
        excluded: Vec<Variable>,
        assignments: Vec<(usize, Scalar)>,
        condition: Option<Scalar>,
    },
}

impl Planner {
    fn new(execution: &Arc<Execution>) -> Self {
        Self {
            frame: Frame::new(execution.clone(), 0),
            variables: Default::default(),
            labels: Vec::new(),
            subqueries: Vec::new(),
            work_tables: Vec::new(),
            volatile_calls: 0,
            growth_allowance: super::FREE_CONSTANT_BYTES,
            has_join_order: false,
            locked_tables: Vec::new(),
            warnings: Vec::new(),
            hinted_tables: Default::default(),
        }
    }

    /// The plan holds for any parameters; those of `execution` only guide the order of joins.
    pub fn plan_statement(bound: &Bound, execution: &Arc<Execution>) -> Result<Plan> {
        let mut planner = Self::new(execution);
        planner.warnings.clone_from(&bound.warnings);
        let steps =
            bound.steps.iter().map(|step| planner.program(&step.body)).collect::<Result<_>>()?;
        let body = planner.program(&bound.body)?;
        let planned_cost = planner.has_join_order.then(|| planner.estimate(&body.source).cost);
        let Planner {
            labels,
            subqueries,
            volatile_calls,
            locked_tables,
            mut warnings,
            hinted_tables,
            ..
        } = planner;
        let absent = hinted_tables.into_iter().filter(|(_, is_found)| !is_found);
        warnings.extend(absent.map(|(name, _)| {
            format!("hint INDEX cannot be followed: the query has no table \"{name}\"")
        }));
        Ok(Plan {
            steps,
            body,
            labels,
            subqueries,
            is_volatile: volatile_calls > 0,
            locked_tables,
            warnings,
            planned_cost,
        })
    }

    /// An expression over a row of `table`, whose variables are the positions of its columns.
    pub fn plan_expression(
        expr: &Expr,
        row: Option<(&Table, &[String])>,
        execution: &Arc<Execution>,
    ) -> Result<Scalar> {
        let mut planner = Self::new(execution);
        if let Some((table, names)) = row {
            planner.declare_row(table, &table.name, names);
        }
        planner.scalar(expr)
    }

    fn program(&mut self, body: &Body) -> Result<Program> {
        match body {
            Body::Query(query) => self.query(query),
            Body::Insert(insert) => {
                let program = self.query(&insert.source)?;
                let Insert { table, dynamic, .. } = &**insert;
                let row = self.declare_written(table, dynamic, &table.name, &insert.row);
                let change = Change::Insert(self.conflict(insert)?);
                let old_row = self.declare_written(table, dynamic, "old", &insert.old_row);
                let view = insert
                    .view
                    .as_ref()
                    .map(|(name, test)| self.scalar(test).map(|test| (name.clone(), test)));
                let view = view.transpose()?;
                let returning = self.scalars(&insert.returning)?;
                Ok(Program {
                    write: Some(Write {
                        table: table.clone(),
                        dynamic: dynamic.clone(),
                        view,
                        is_confined: insert.is_confined,
                        row,
                        old_row,
                        change,
                        returning,
                        has_one_table: false,
                    }),
                    ..program
                })
            }
            Body::Update(update) => {
                self.declare_plan(&update.source)?;
                let old_row =
                    self.declare_written(&update.table, &update.dynamic, "old", &update.old_row);
                let assignments = self.assignments(&update.assignments)?;
                let change = Change::Update {
                    assignments,
                    condition: self.optional(update.condition.as_ref())?,
                };
                let (row, returning) = (self.named(&update.row)?, self.scalars(&update.returning)?);
                let write = Write {
                    table: update.table.clone(),
                    dynamic: update.dynamic.clone(),
                    view: None,
                    is_confined: false,
                    row,
                    old_row,
                    change,
                    returning,
                    has_one_table: is_plain_table(&update.source),
                };
                self.targets(write, &update.source, update.condition.as_ref())
            }
            Body::Delete(delete) => {
                self.declare_plan(&delete.source)?;
                // Nothing sets these variables, so they are NULL.
                self.declare_written(&delete.table, &delete.dynamic, "new", &delete.new_row);
                let change =
                    Change::Delete { condition: self.optional(delete.condition.as_ref())? };
                let (row, returning) = (self.named(&delete.row)?, self.scalars(&delete.returning)?);
                let write = Write {
                    table: delete.table.clone(),
                    dynamic: delete.dynamic.clone(),
                    view: None,
                    is_confined: false,
                    row,
                    old_row: Vec::new(),
                    change,
                    returning,
                    has_one_table: is_plain_table(&delete.source),
                };
                let condition = delete.condition.as_ref().filter(|_| !delete.is_filtered);
                self.targets(write, &delete.source, condition)
            }
        }
    }

    fn query(&mut self, query: &LogicalPlan) -> Result<Program> {
        self.declare_plan(query)?;
        let columns = self.columns(query)?;
        Ok(Program {
            source: self.plan(query, Want::only(columns.iter().copied()))?,
            columns,
            write: None,
        })
    }

    /// Finds the keys of the rows to change. The rest of each row is read under its lock.
    fn targets(
        &mut self,
        write: Write,
        source: &LogicalPlan,
        condition: Option<&Expr>,
    ) -> Result<Program> {
        let mut want = Want::default();
        want.need(write.scalars());
        want.needed.retain(|variable| !write.row.contains(variable));
        let key = write.table.key.iter().filter_map(|part| write.table.position(part.column));
        want.needed.extend(key.map(|position| write.row[position]));
        let source = match condition {
            Some(condition) => self.filter(condition, source, want)?,
            None => self.plan(source, want)?,
        };
        Ok(Program { columns: source.outputs.clone(), source, write: Some(write) })
    }

    fn conflict(&mut self, insert: &Insert) -> Result<Conflict> {
        Ok(match &insert.on_conflict {
            OnConflict::Duplicate { assignments, inserts } => Conflict::Duplicate {
                assignments: self.assignments(assignments)?,
                inserts: *inserts,
            },
            OnConflict::Fail => Conflict::Fail,
            OnConflict::Upsert { named } => Conflict::Upsert { named: named.clone() },
            OnConflict::Nothing { arbiters } => Conflict::Nothing { arbiters: arbiters.clone() },
            OnConflict::Update { arbiters, excluded, assignments, condition } => Conflict::Update {
                arbiters: arbiters.clone(),
                excluded: self.declare_written(
                    &insert.table,
                    &insert.dynamic,
                    "excluded",
                    excluded,
                ),
                assignments: self.assignments(assignments)?,
                condition: self.optional(condition.as_ref())?,
            },
        })
    }

    fn assignments(&mut self, assignments: &[(usize, Expr)]) -> Result<Vec<(usize, Scalar)>> {
        assignments.iter().map(|(position, value)| Ok((*position, self.scalar(value)?))).collect()
    }
}

impl Write {
    /// The expressions that it evaluates for a row that is as the statement found it.
    pub fn own_scalars(&self) -> impl Iterator<Item = &Scalar> {
        let (assignments, condition) = match &self.change {
            Change::Update { assignments, .. }
            | Change::Insert(Conflict::Duplicate { assignments, .. }) => (&assignments[..], None),
            Change::Insert(Conflict::Update { assignments, condition, .. }) => {
                (&assignments[..], condition.as_ref())
            }
            Change::Insert(_) | Change::Delete { .. } => (&[][..], None),
        };
        assignments.iter().map(|(_, value)| value).chain(condition).chain(&self.returning)
    }

    fn scalars(&self) -> impl Iterator<Item = &Scalar> {
        let retested = match &self.change {
            Change::Update { condition, .. } | Change::Delete { condition } => condition.as_ref(),
            Change::Insert(_) => None,
        };
        self.own_scalars().chain(retested)
    }
}
