//! Reading a system relation whose rows are made here.
//!
//! Clients' queries are full of correlated subqueries, so rows are made once for a statement, kept
//! until the catalog changes, and found by hash where a condition gives an id or a name.

use std::sync::{Arc, OnceLock};

use bennu_binder::{SystemContent, SystemView};
use bennu_plan::Comparison;
use bennu_table::Oid;
use bennu_types::{Result, SqlError, Type, Value};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::relations::ESTIMATES;
use crate::execution::{Execution, Frame};
use crate::rows::{Flow, MORE, Rows, Sink, flow};
use crate::scalar::{Operator, Scalar, Variable, Variables};

#[derive(Debug)]
pub(crate) struct SystemScan {
    pub view: &'static SystemView,
    /// Those that are read, each with its position in the relation.
    columns: Vec<(usize, Variable)>,
    /// A column by position, and the only value of it that the plan will accept.
    lookup: Option<(usize, Scalar)>,
    /// Whether rows made for an earlier statement with the same catalog will do.
    is_lasting: bool,
}

struct Listing {
    catalog_version: u64,
    database: Oid,
    rows: Rows,
    /// For each column, the rows that have each value.
    lookups: Vec<OnceLock<HashMap<Value, Vec<usize>>>>,
}

/// The rows last made of each relation, and whether they were lasting ones.
#[derive(Default)]
pub(crate) struct Listings(Mutex<HashMap<(Oid, bool), Arc<Listing>>>);

impl Listings {
    fn get(&self, scan: &SystemScan) -> Option<Arc<Listing>> {
        self.0.lock().get(&(scan.view.oid, scan.is_lasting)).cloned()
    }

    fn keep(&self, scan: &SystemScan, listing: &Arc<Listing>) {
        self.0.lock().insert((scan.view.oid, scan.is_lasting), listing.clone());
    }
}

fn declared_columns(view: &SystemView) -> &'static [(&'static str, Type)] {
    match view.content {
        SystemContent::Table(columns) | SystemContent::Report(columns) => columns,
        SystemContent::Query(_) => &[],
    }
}

impl SystemScan {
    /// The conditions only narrow what is read: the caller still tests them.
    pub fn new(
        view: &'static SystemView,
        variables: &[Variable],
        needed: &Variables,
        conditions: &[Scalar],
    ) -> Self {
        let (declared, own) = (declared_columns(view), variables.iter().copied().collect());
        let lookup = |[column, value]: [&Scalar; 2]| {
            let Scalar::Variable(column) = column else { return None };
            let position = variables.iter().take(declared.len()).position(|own| own == column)?;
            let fits = matches!(column.ty, Type::Oid | Type::Name)
                && (value.ty() == column.ty || value.ty() == Type::Text);
            let is_settled = !value.mentions(&own) && !value.has_subquery() && !value.is_volatile();
            (fits && is_settled).then(|| (position, value.clone()))
        };
        let lookups = conditions.iter().filter_map(|condition| match condition {
            Scalar::Apply(Operator::Compare(Comparison::Equal), sides) => {
                lookup([&sides[0], &sides[1]]).or_else(|| lookup([&sides[1], &sides[0]]))
            }
            _ => None,
        });
        // A value from an outer row is likely to be an object's id, and a constant its class's.
        let lookup = lookups.min_by_key(|(_, value)| value.variables().is_empty());
        let columns = variables.iter().copied().enumerate();
        let columns: Vec<_> = columns.filter(|(_, variable)| needed.contains(variable)).collect();
        let mut names = columns.iter().filter_map(|(position, _)| declared.get(*position));
        let is_lasting = matches!(view.content, SystemContent::Table(_))
            && !names.any(|(name, _)| ESTIMATES.contains(name));
        Self { view, columns, lookup, is_lasting }
    }

    pub fn variables(&self) -> Vec<Variable> {
        self.columns.iter().map(|(_, variable)| *variable).collect()
    }

    pub fn key(&self) -> Option<&Scalar> {
        self.lookup.as_ref().map(|(_, value)| value)
    }

    pub fn run(&self, frame: &mut Frame, sink: Sink) -> Flow {
        let listing = self.listing(&frame.execution)?;
        // If the value fails, so will the condition, provided that there is a row to test.
        let lookup = self.lookup.as_ref();
        let key = lookup.and_then(|(column, value)| Some((*column, value.evaluate(frame).ok()?)));
        let rows: &mut dyn Iterator<Item = &[Value]> = match key {
            Some((column, value)) => &mut listing.rows_with(column, &value),
            None => &mut listing.rows.iter(),
        };
        let own_id = Value::Oid(self.view.oid.0);
        for row in rows {
            for &(position, variable) in &self.columns {
                frame.set(variable, row.get(position).unwrap_or(&own_id).clone());
            }
            frame.tick()?;
            flow!(sink(frame));
        }
        MORE
    }

    fn listing(&self, execution: &Execution) -> Result<Arc<Listing>> {
        if let Some(listing) = execution.listings.get(self) {
            return Ok(listing);
        }
        let context = &execution.context;
        let (catalog_version, database) = (context.catalog.version(), context.session.database);
        let shared = &context.session.instance.listings;
        let is_current = |kept: &Arc<Listing>| {
            (kept.catalog_version, kept.database) == (catalog_version, database)
        };
        let listing = match shared.get(self).filter(is_current) {
            Some(listing) => listing,
            None => {
                let supplied = super::supplied().find(|own| own.view.oid == self.view.oid);
                let supplied = supplied.ok_or_else(|| SqlError::internal("a view has no rows"))?;
                let rows = (supplied.rows)(context)?;
                let lookups = declared_columns(self.view).iter().map(|_| OnceLock::new()).collect();
                Arc::new(Listing { catalog_version, database, rows, lookups })
            }
        };
        if self.is_lasting {
            shared.keep(self, &listing);
        }
        execution.listings.keep(self, &listing);
        Ok(listing)
    }
}

impl Listing {
    fn rows_with(&self, column: usize, value: &Value) -> impl Iterator<Item = &[Value]> + use<'_> {
        let lookup = self.lookups[column].get_or_init(|| {
            let mut lookup = HashMap::<Value, Vec<usize>>::default();
            for (position, row) in self.rows.iter().enumerate() {
                lookup.entry(row[column].clone()).or_default().push(position);
            }
            lookup
        });
        lookup.get(value).into_iter().flatten().map(|&position| self.rows.get(position))
    }
}
