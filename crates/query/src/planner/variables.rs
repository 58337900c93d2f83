//! Numbering the columns of a logical plan, whose names are unique within a statement.

use arrow::datatypes::DataType;
use bennu_binder::Source;
use bennu_table::{DynamicColumn, Table};
use bennu_types::{Result, SqlError, Type};
use datafusion_expr::LogicalPlan;

use super::Planner;
use crate::scalar::{Label, Variable};

impl Planner {
    /// Gives a variable to each column of a plan and of its inputs.
    pub(super) fn declare_plan(&mut self, plan: &LogicalPlan) -> Result<()> {
        match plan {
            LogicalPlan::Subquery(lateral) => self.declare_plan(&lateral.subquery)?,
            LogicalPlan::TableScan(scan) => {
                if let Some(Source::Table { table, alias, .. }) = Source::of(scan) {
                    let names = scan.projected_schema.fields().iter().map(|field| field.name());
                    self.declare_row(table, alias.as_ref().unwrap_or(&table.name), names);
                }
            }
            _ => plan.inputs().into_iter().try_for_each(|input| self.declare_plan(input))?,
        }
        for field in plan.schema().fields() {
            if !self.variables.contains_key(field.name()) {
                let shown = field.name().rsplit_once('#').map_or("", |(shown, _)| shown);
                let label = Label { table: None, name: shown.to_owned() };
                self.declare(field.name(), type_of(field.data_type())?, label);
            }
        }
        Ok(())
    }

    /// The variables for a table's columns, which go by `names`.
    pub(super) fn declare_row<'a>(
        &mut self,
        table: &Table,
        shown: &str,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Vec<Variable> {
        let declare = |(name, column): (&String, &bennu_table::Column)| {
            let label = Label { table: Some(shown.to_owned()), name: column.name.clone() };
            self.declare(name, column.ty, label)
        };
        names.into_iter().zip(&table.columns).map(declare).collect()
    }

    /// The variables for a written row: the table's columns, and then the dynamic ones.
    pub(super) fn declare_written(
        &mut self,
        table: &Table,
        dynamic: &[DynamicColumn],
        shown: &str,
        names: &[String],
    ) -> Vec<Variable> {
        let mut row = self.declare_row(table, shown, names);
        for (name, column) in names.iter().skip(table.columns.len()).zip(dynamic) {
            let label =
                Label { table: Some(shown.to_owned()), name: column.name.qualifier.clone() };
            row.push(self.declare(name, column.ty, label));
        }
        row
    }

    fn declare(&mut self, name: &str, ty: Type, label: Label) -> Variable {
        *self.variables.entry(name.to_owned()).or_insert_with(|| {
            self.labels.push(label);
            Variable { slot: self.labels.len() - 1, ty }
        })
    }

    pub(super) fn variable(&self, name: &str) -> Result<Variable> {
        let unknown = || SqlError::internal(format!("the plan has no column {name}"));
        self.variables.get(name).copied().ok_or_else(unknown)
    }

    pub(super) fn named(&self, names: &[String]) -> Result<Vec<Variable>> {
        names.iter().map(|name| self.variable(name)).collect()
    }

    pub(super) fn columns(&self, plan: &LogicalPlan) -> Result<Vec<Variable>> {
        plan.schema().fields().iter().map(|field| self.variable(field.name())).collect()
    }
}

pub(super) fn type_of(data_type: &DataType) -> Result<Type> {
    Type::from_arrow(data_type)
        .ok_or_else(|| SqlError::internal(format!("no SQL type has the form {data_type}")))
}
