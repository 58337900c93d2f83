//! Short ways to make tables of integers and to read and write them.

use std::{fmt::Debug, pin::Pin, sync::Arc, time::Duration};

use bennu_kv::{Direction, Scan, Span, Store, model::MemoryStore};
use bennu_table::*;
use bennu_types::{Result, SortOrder, SqlState, Type, Value};

pub const PUBLIC: Oid = Oid(2200);
/// Stands for NULL in a row of integers.
pub const NULL: i32 = i32::MAX;

/// How many times the usual number of seeds to run.
pub fn effort() -> u64 {
    std::env::var("EFFORT").map_or(1, |effort| effort.parse().unwrap())
}

/// Runs the expressions that [`sql`] makes. A default is its text as an integer.
pub struct Expressions;

/// `function` is `tens`, `even` or `positive`, of an integer column.
pub fn sql(function: &str, table: &Table, column: ColumnNumber) -> StoredSql {
    let used = RelationUse {
        oid: table.oid,
        written: vec![],
        columns: vec![],
        used: vec![column],
        needs_key: false,
    };
    StoredSql { text: format!("{function}(c{column})"), relations: vec![used] }
}

impl Evaluator for Expressions {
    fn expression(&self, sql: &StoredSql, table: &Table) -> Result<Arc<dyn RowExpression>> {
        let position = table.position(sql.relations[0].used[0]).unwrap();
        let function: fn(i32) -> Value = match sql.text.split('(').next().unwrap() {
            "tens" => |number| Value::Int4(number / 10),
            "even" => |number| Value::Bool(number % 2 == 0),
            _ => |number| Value::Bool(number > 0),
        };
        Ok(Arc::new(move |row: &[Value]| {
            Ok(row[position].as_i64().map_or(Value::Null, |number| function(number as i32)))
        }))
    }

    fn default(&self, column: &Column, _: &Table) -> Result<Arc<dyn RowExpression>> {
        let value = column.default.as_ref().map_or(NULL, |sql| sql.text.parse().unwrap());
        Ok(Arc::new(move |_: &[Value]| Ok(values(&[value]).remove(0))))
    }
}

pub async fn open() -> Tables {
    open_on(Arc::new(MemoryStore::default()), Limits::default()).await
}

pub async fn open_on(store: Arc<dyn Store>, limits: Limits) -> Tables {
    Tables::open_with(store, limits).await.unwrap()
}

pub async fn begin(tables: &Tables) -> Transaction {
    begin_at(tables, Isolation::ReadCommitted).await
}

pub async fn begin_at(tables: &Tables, isolation: Isolation) -> Transaction {
    let mut transaction = tables.begin(isolation);
    transaction.start_statement().await.unwrap();
    transaction
}

/// Integer columns `c1`, `c2` and so on, keyed by the first.
pub fn define(transaction: &Transaction, name: &str, columns: usize) -> Table {
    let mut table = Table::new(transaction.new_oid(), PUBLIC, name);
    for number in 1..=columns {
        table.add_column(format!("c{number}"), Type::Int4, &Value::Null);
    }
    set_key(transaction, &mut table, &[1]);
    table
}

pub fn set_key(transaction: &Transaction, table: &mut Table, columns: &[ColumnNumber]) {
    let name = format!("{}_pkey", table.name);
    let key = columns.iter().map(|&column| KeyColumn { column, order: SortOrder::Ascending });
    table.set_primary_key(PrimaryKey { oid: transaction.new_oid(), name }, key.collect());
}

pub fn index(transaction: &Transaction, name: &str, column: ColumnNumber, unique: bool) -> Index {
    let mut index = Index::new(transaction.new_oid(), name, vec![IndexPart::ascending(column)]);
    index.unique = unique;
    index
}

/// Commits a table as [`define`] makes it and `edit` changes it, with some rows.
pub async fn create(
    tables: &Tables,
    name: &str,
    columns: usize,
    rows: &[&[i32]],
    edit: impl FnOnce(&Transaction, &mut Table),
) -> Oid {
    let mut transaction = begin(tables).await;
    let mut table = define(&transaction, name, columns);
    edit(&transaction, &mut table);
    let oid = table.oid;
    transaction.put(table).await.unwrap();
    insert(&mut transaction, oid, rows).await.unwrap();
    transaction.commit().await.unwrap();
    oid
}

pub fn definition(transaction: &Transaction, table: Oid) -> Table {
    Table::clone(transaction.catalog().table(table).unwrap())
}

pub fn values(row: &[i32]) -> Vec<Value> {
    row.iter().map(|&n| if n == NULL { Value::Null } else { Value::Int4(n) }).collect()
}

pub async fn insert(transaction: &mut Transaction, table: Oid, rows: &[&[i32]]) -> Result<()> {
    transaction.start_statement().await?;
    let mut writer = transaction.writer(table, &Expressions).await?;
    for row in rows {
        let mut row = values(row);
        row.resize(writer.table().columns.len(), Value::Null);
        writer.insert(&mut row).await?;
    }
    writer.finish().await
}

/// One statement that changes, in this order, the rows whose first columns are `keys`. `change`
/// returns false to delete. Gives the number of rows written.
pub async fn modify(
    transaction: &mut Transaction,
    table: Oid,
    keys: &[i32],
    change: impl Fn(&mut [Value]) -> bool,
) -> Result<usize> {
    transaction.start_statement().await?;
    transaction.lock_table(table, TableLock::RowExclusive, Wait::Block).await?;
    let found = scan(transaction, table, None).await;
    let mut writer = transaction.writer(table, &Expressions).await?;
    let mut count = 0;
    for key in keys {
        for (row_key, _) in found.iter().filter(|row| row.1[0] == Value::Int4(*key)) {
            let (Locked::Unchanged(old) | Locked::Changed(old)) =
                writer.lock_row(row_key, RowLock::NoKeyUpdate).await?
            else {
                continue;
            };
            let mut new = old.values.clone();
            match change(&mut new) {
                true => writer.update(&old, &mut new.clone()).await?,
                false => writer.delete(&old).await?,
            }
            count += 1;
        }
    }
    writer.finish().await.map(|()| count)
}

/// Adds `amount` to the column at `position`.
pub async fn add(
    transaction: &mut Transaction,
    table: Oid,
    keys: &[i32],
    position: usize,
    amount: i32,
) -> Result<usize> {
    let change = |row: &mut [Value]| {
        row[position] = Value::Int4(row[position].as_i64().unwrap() as i32 + amount);
        true
    };
    modify(transaction, table, keys, change).await
}

pub async fn delete(transaction: &mut Transaction, table: Oid, keys: &[i32]) -> Result<usize> {
    modify(transaction, table, keys, |_| false).await
}

pub fn layout_of(table: &Table, index: Option<Oid>) -> Arc<Layout> {
    let of_index = |index| Layout::of_index(table, table.index(index).unwrap());
    index.map_or_else(|| Layout::of_table(table), of_index)
}

/// What the statement sees in a table or an index: row keys, and the columns that it yields.
/// Also holds the three ways of decoding to the same answer.
pub async fn scan(
    transaction: &mut Transaction,
    table: Oid,
    index: Option<Oid>,
) -> Vec<(RowKey, Vec<Value>)> {
    let (table, reader) = (definition(transaction, table), transaction.reader());
    let layout = layout_of(&table, index);
    let fields = (0..table.visible_columns().len()).map(Field::Column);
    let fields: Vec<_> = fields.filter(|&field| layout.yields(field)).collect();
    let (decoder, row_keys) = layout.row_keys(&fields);
    let mut rows = Vec::new();
    for space in layout.spaces() {
        let (spans, projection) = (vec![Span::all()], decoder.projection().clone());
        let direction = Direction::Forward;
        let mut cursor =
            reader.scan(Scan { space, spans, projection, filter: None, direction, limit: None });
        while let Some(batch) = cursor.next(7).await.unwrap() {
            let arrays = decoder.arrays(&batch).unwrap();
            for row in 0..batch.rows {
                let (mut values, mut fetched) = (Vec::new(), Vec::new());
                decoder.values(&batch, row, &mut values).unwrap();
                let key = batch.keys.get(row).unwrap();
                let stored = reader.get(space, key).await.unwrap().unwrap();
                decoder.stored_values(key, stored.row.as_ref(), &mut fetched).unwrap();
                for ((value, fetched), array) in values.iter().zip(&fetched).zip(&arrays) {
                    let from_arrow = bennu_types::column::value(array, row).unwrap();
                    assert!(value.is_identical(fetched) && value.is_identical(&from_arrow));
                }
                assert!(layout.regions_for(&[Span::only(key.to_vec())]).contains(&space.region));
                rows.push((row_keys.of_batch(&batch, row).unwrap(), values));
            }
        }
    }
    rows
}

/// The rows that a new statement of the transaction sees, sorted.
pub async fn rows(transaction: &mut Transaction, table: Oid) -> Vec<Vec<i32>> {
    transaction.start_statement().await.unwrap();
    let integer = |value: &Value| value.as_i64().map_or(NULL, |number| number as i32);
    let found = scan(transaction, table, None).await;
    let mut rows: Vec<Vec<_>> =
        found.iter().map(|row| row.1.iter().map(integer).collect()).collect();
    rows.sort();
    rows
}

pub async fn committed_rows(tables: &Tables, table: Oid) -> Vec<Vec<i32>> {
    rows(&mut begin(tables).await, table).await
}

pub async fn assert_indexes_are_right(transaction: &mut Transaction, table: Oid) {
    for index in definition(transaction, table).indexes.iter().filter(|i| i.state.is_whole()) {
        let report = transaction.check_index(index.oid, &Expressions).await.unwrap();
        assert_eq!((report.missing, report.stray, report.stale), (0, 0, 0), "{index:?}");
    }
}

/// Drives a future that must still be waiting for a lock after a moment.
pub async fn waiting<F: Future<Output: Debug>>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    let outcome = tokio::time::timeout(Duration::from_millis(5), &mut future).await;
    assert!(outcome.is_err(), "it did not wait: {outcome:?}");
    future
}

#[track_caller]
pub fn state<T: Debug>(outcome: Result<T>) -> SqlState {
    outcome.unwrap_err().state
}

/// The message and the detail.
#[track_caller]
pub fn words<T: Debug>(outcome: Result<T>) -> String {
    let error = outcome.unwrap_err();
    format!("{} | {}", error.message, error.detail.as_deref().unwrap_or(""))
}
