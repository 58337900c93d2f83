//! What must be done to store a row of one table: its checks and its indexes, ready to run.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use bennu_types::{Result, SqlError, Value};
use smallvec::SmallVec;

use crate::{
    Catalog, Check, Column, Evaluator, Index, Layout, RowExpression, Table,
    entries::Indexer,
    violation::{Occasion, Violations},
};

#[derive(Clone)]
pub(crate) struct Rules {
    pub catalog: Catalog,
    pub table: Arc<Table>,
    pub occasion: Occasion,
    /// The indexes that are kept.
    pub indexers: Vec<Indexer>,
    pub row_ids: Option<Arc<AtomicI64>>,
    /// For a table with a TTL, the position of the time of the last write, and that time.
    pub last_write: Option<(usize, i64)>,
    /// With their places in the table, in the order of their names, as PostgreSQL tests them.
    checks: Vec<(usize, Arc<dyn RowExpression>)>,
    /// With the positions of the columns that they compute.
    generators: Vec<(usize, Arc<dyn RowExpression>)>,
}

impl Rules {
    /// Rules that test only NOT NULL and keep no index.
    pub fn bare(catalog: Catalog, table: Arc<Table>, occasion: Occasion) -> Self {
        let (indexers, checks, generators) = Default::default();
        Self {
            catalog,
            table,
            occasion,
            indexers,
            row_ids: None,
            last_write: None,
            checks,
            generators,
        }
    }

    pub fn with_generated_columns(mut self, evaluator: &dyn Evaluator) -> Result<Self> {
        let columns = self.table.columns.iter().enumerate();
        for (position, column) in columns.filter(|(_, column)| column.generation.is_some()) {
            self.generators.push((position, evaluator.default(column, &self.table)?));
        }
        Ok(self)
    }

    pub fn with_checks(
        mut self,
        evaluator: &dyn Evaluator,
        is_wanted: impl Fn(&Check) -> bool,
    ) -> Result<Self> {
        let table = &self.table;
        for (place, check) in table.checks.iter().enumerate().filter(|check| is_wanted(check.1)) {
            self.checks.push((place, evaluator.expression(&check.condition, table)?));
        }
        self.checks.sort_by_key(|check| &table.checks[check.0].name);
        Ok(self)
    }

    pub fn with_indexes(
        mut self,
        evaluator: &dyn Evaluator,
        is_wanted: impl Fn(&Index) -> bool,
    ) -> Result<Self> {
        let indexes = self.table.indexes.iter().enumerate();
        for (place, _) in indexes.filter(|index| is_wanted(index.1)) {
            self.indexers.push(Indexer::new(&self.table, place, evaluator)?);
        }
        Ok(self)
    }

    pub fn rows(&self) -> &Arc<Layout> {
        &self.table.layouts().rows
    }

    pub fn index(&self, indexer: &Indexer) -> &Index {
        &self.table.indexes[indexer.place]
    }

    pub fn unique_indexers(&self) -> impl Iterator<Item = &Indexer> {
        self.indexers.iter().filter(|indexer| self.index(indexer).unique)
    }

    pub fn violations(&self) -> Violations<'_> {
        Violations { catalog: &self.catalog, table: &self.table, occasion: self.occasion }
    }

    /// The first of `count` unused row ids, if the table has row ids.
    pub fn reserve_row_ids(&self, count: usize) -> Option<i64> {
        Some(self.row_ids.as_ref()?.fetch_add(count as i64, Ordering::Relaxed))
    }

    /// Whether an index may lack the entry of a row, or give that entry's key to another row.
    pub fn may_lack_entries(&self, indexer: &Indexer) -> bool {
        !self.index(indexer).state.is_whole() || self.table.retention.ttl.is_some()
    }

    /// Computes the generated columns of the key, and no other.
    pub fn complete_key(&self, row: &mut [Value]) -> Result<()> {
        self.narrow(row, |column| column.generation.is_none())?;
        for (position, generator) in &self.generators {
            if self.table.is_in_key(&self.table.columns[*position]) {
                row[*position] = generator.evaluate(row)?;
            }
        }
        self.narrow(row, |column| self.table.is_in_key(column))
    }

    /// Fits values to Phoenix's types, which may pad them.
    #[inline]
    fn narrow(&self, row: &mut [Value], is_wanted: impl Fn(&Column) -> bool) -> Result<()> {
        for (column, value) in self.table.columns.iter().zip(row) {
            if let Some(narrowed) = column.narrowed.filter(|_| is_wanted(column)) {
                narrowed.fit(value)?;
            }
        }
        Ok(())
    }

    /// Computes the generated columns of a row that is about to be stored, and checks it.
    #[inline]
    pub fn complete(&self, row: &mut [Value]) -> Result<()> {
        self.generate(row)?;
        self.check(row)
    }

    #[inline]
    pub fn generate(&self, row: &mut [Value]) -> Result<()> {
        if let Some((position, now)) = self.last_write {
            row[position] = Value::Int8(now);
        }
        self.narrow(row, |column| column.generation.is_none())?;
        for (position, generator) in &self.generators {
            row[*position] = generator.evaluate(row)?;
            let narrowed = self.table.columns[*position].narrowed;
            narrowed.map_or(Ok(()), |narrowed| narrowed.fit(&mut row[*position]))?;
        }
        Ok(())
    }

    /// Tests NOT NULL and CHECK.
    #[inline]
    pub fn check(&self, row: &[Value]) -> Result<()> {
        let columns = &self.table.columns;
        if row.len() != columns.len() {
            return Err(SqlError::internal("a row does not have its table's columns"));
        }
        let mut values = columns.iter().zip(row);
        if let Some((column, _)) = values.find(|(column, value)| column.not_null && value.is_null())
        {
            return Err(self.violations().not_null(column, row));
        }
        for (place, condition) in &self.checks {
            if condition.evaluate(row)?.as_bool() == Some(false) {
                return Err(self.violations().check(&self.table.checks[*place], row));
            }
        }
        Ok(())
    }

    /// The error for a taken key of an index or, without one, of the table.
    pub fn duplicate(
        &self,
        indexer: Option<&Indexer>,
        key: &[u8],
        cells: bennu_kv::RowRef<'_>,
    ) -> SqlError {
        let layout = indexer.map_or(self.rows(), |indexer| &indexer.layout);
        let fields: SmallVec<[_; 4]> = layout.key().iter().map(|key| key.field).collect();
        let mut values = Vec::new();
        match layout.decoder(&fields).stored_values(key, cells, &mut values) {
            Ok(()) => self.violations().duplicate(indexer.map(|own| self.index(own)), &values),
            Err(error) => error,
        }
    }
}
