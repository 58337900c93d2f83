//! Reading one table for one statement, by whichever of its paths suits the parameters.
//!
//! Everything that the catalog alone settles is worked out here once and cached with the plan.

mod cells;
mod decide;
mod derived;
mod explain;
mod hints;
mod instants;
mod predicate;
mod read;
mod regions;
mod usage;

use std::sync::{Arc, OnceLock};

use bennu_plan::{Hints, KeyColumn, OrderKey, Path, TABLE, Term};
use bennu_table::{Field, Index, KeyField, Layout, PartSource, StoredSql, Table};
use bennu_types::Result;

pub(crate) use self::cells::CellScan;
pub(crate) use self::decide::ScanDecision;
use self::derived::Derived;
use self::predicate::{Predicate, Terms};
use self::read::Decoding;
pub(crate) use self::read::ScanReader;
use crate::context::Context;
use crate::node::{Count, SortKey};
use crate::scalar::{RowScope, Scalar, Variable, Variables};
use crate::statistics::Advice;

pub(crate) struct ScanRequest<'a> {
    pub table: &'a Arc<Table>,
    pub alias: Option<&'a str>,
    pub hints: Option<&'a str>,
    pub as_of: Option<Scalar>,
    /// A variable for each of the table's columns.
    pub columns: Vec<Variable>,
    pub conditions: Vec<Scalar>,
    pub needed: &'a Variables,
    pub order: Vec<SortKey>,
    pub limit: Option<Count>,
}

#[derive(Debug)]
pub(crate) struct TableScan {
    table: Arc<Table>,
    /// What the query calls the table.
    name: String,
    pub columns: Vec<Variable>,
    /// The time of `FOR SYSTEM_TIME AS OF`. Indexes have no past, so none is then a path.
    pub as_of: Option<Scalar>,
    pub conjuncts: Vec<Conjunct>,
    /// One for each of the last conjuncts.
    derived: Vec<Derived>,
    /// The positions of the columns that are read above the scan.
    outputs: Vec<usize>,
    terms: Terms,
    /// `None` if an order is wanted that no key could give.
    order: Option<Vec<OrderKey>>,
    limit: Option<Count>,
    paths: Vec<Path>,
    /// One for each path.
    sources: Vec<Source>,
    hints: Hints,
    /// What is wrong with hints that name this table.
    pub faulty_hints: Vec<String>,
    /// Made by its first full scan.
    advice: OnceLock<Arc<Advice>>,
}

#[derive(Debug)]
pub(crate) struct Conjunct {
    pub test: Scalar,
    predicate: Predicate,
    /// The positions of the columns that `test` reads.
    columns: Vec<usize>,
}

/// Where a path's entries are stored.
#[derive(Debug)]
struct Source {
    /// Its place among the table's indexes.
    index: Option<usize>,
    layout: Arc<Layout>,
    /// The term of each of the index's parts that is an expression.
    expressions: Vec<(Term, Field)>,
    /// For when nothing but the outputs has to be decoded.
    outputs: OnceLock<Arc<Decoding>>,
    /// By the number of leading key columns.
    rows_per_value: Vec<OnceLock<f64>>,
}

impl TableScan {
    pub fn new(request: ScanRequest, context: &Arc<Context>) -> Result<Self> {
        let ScanRequest { table, alias, hints, as_of, columns, conditions, needed, order, limit } =
            request;
        let positions = |used: &Variables| {
            (0..columns.len()).filter(|&at| used.contains(&columns[at])).collect()
        };
        let mut scan = Self {
            table: table.clone(),
            name: alias.unwrap_or(&table.name).to_owned(),
            columns: columns.clone(),
            as_of,
            conjuncts: Vec::new(),
            derived: Vec::new(),
            outputs: positions(needed),
            terms: Terms::new(&columns),
            order: None,
            limit,
            paths: Vec::new(),
            sources: Vec::new(),
            hints: Hints::default(),
            faulty_hints: Vec::new(),
            advice: OnceLock::new(),
        };
        scan.add_path(None, context)?;
        for (place, index) in table.indexes.iter().enumerate() {
            if index.state.is_readable() && scan.as_of.is_none() {
                scan.add_path(Some((place, index)), context)?;
            }
        }
        for test in conditions {
            let predicate = scan.terms.predicate(&test);
            scan.conjuncts.push(Conjunct {
                columns: positions(&test.variables()),
                predicate,
                test,
            });
        }
        scan.add_derived(context)?;
        for (path, source) in scan.paths.iter_mut().zip(&scan.sources) {
            let covers = |columns: &[usize]| {
                columns.iter().all(|&at| source.layout.yields(Field::Column(at)))
            };
            path.covers_output = covers(&scan.outputs);
            path.covers_conjunct =
                scan.conjuncts.iter().map(|conjunct| covers(&conjunct.columns)).collect();
        }
        let varying = order
            .iter()
            .filter(|key| key.value.is_volatile() || scan.terms.mentions_row(&key.value));
        let varying: Vec<_> = varying.collect();
        let key = |key: &SortKey| {
            Some(OrderKey { term: scan.terms.of(&key.value)?, order: key.order, nulls: key.nulls })
        };
        scan.order = varying.into_iter().map(key).collect();
        if !table.key_is_unique() {
            // The path's key leaves ties, which come in no order.
            let is_in_key =
                |it: &OrderKey| scan.paths[TABLE].key.iter().any(|own| own.term == it.term);
            scan.order = scan.order.take().filter(|order| order.iter().all(is_in_key));
        }
        if let Some(text) = hints {
            scan.read_hints(text);
        }
        Ok(scan)
    }

    fn add_path(&mut self, index: Option<(usize, &Index)>, context: &Arc<Context>) -> Result<()> {
        let (mut expressions, mut predicate) = (Vec::new(), None);
        let layout = match index {
            None => Layout::of_table(&self.table),
            Some((_, index)) => {
                for (place, part) in index.parts.iter().enumerate() {
                    if let PartSource::Expression { sql, ty } = &part.source {
                        let expression = self.over_own_columns(sql, context)?;
                        expressions
                            .push((self.terms.declare(expression, *ty), Field::Expression(place)));
                    }
                }
                if let Some(sql) = &index.predicate {
                    let test = self.over_own_columns(sql, context)?;
                    let mut scope = RowScope { row: &[], environment: &**context };
                    predicate = Some(self.terms.index_predicate(&test).resolve(
                        &self.terms,
                        &mut scope,
                        None,
                    ));
                }
                Layout::of_index(&self.table, index)
            }
        };
        let column = |&KeyField { part, field }: &KeyField| {
            let term = match field {
                Field::Column(position) => position,
                Field::Expression(_) => expressions.iter().find(|(_, own)| *own == field)?.0,
            };
            Some(KeyColumn { term, part })
        };
        let mut key: Vec<_> = layout.key().iter().map_while(column).collect();
        if self.table.is_foreign() {
            key.truncate(self.table.searchable_key());
        }
        let searchable = key.len();
        // Entries of a unique index can tie only on NULLs, and then they sort by the table's key.
        let table_key = self.paths.get(TABLE).map_or(&[][..], |table| &table.key);
        for column in table_key {
            if key.iter().all(|own| own.term != column.term) {
                key.push(*column);
            }
        }
        self.paths.push(Path {
            key,
            searchable,
            is_unique: index.map_or(self.table.key_is_unique(), |(_, index)| index.unique),
            predicate,
            covers_output: false,
            covers_conjunct: Vec::new(),
        });
        self.sources.push(Source {
            index: index.map(|(place, _)| place),
            layout,
            expressions,
            outputs: OnceLock::new(),
            rows_per_value: vec![OnceLock::new(); searchable + 1],
        });
        Ok(())
    }

    fn over_own_columns(&self, sql: &StoredSql, context: &Arc<Context>) -> Result<Scalar> {
        let scalar = context.stored_scalar(sql, &self.table, None)?;
        Ok(scalar.substitute(&|variable| Some(self.columns[variable.slot].into())))
    }

    fn index(&self, path: usize) -> Option<&Index> {
        self.sources[path].index.map(|place| &self.table.indexes[place])
    }

    fn field(&self, path: usize, term: Term) -> Option<Field> {
        if term < self.columns.len() {
            return Some(Field::Column(term));
        }
        self.sources[path].expressions.iter().find(|(own, _)| *own == term).map(|(_, field)| *field)
    }
}
