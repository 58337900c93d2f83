//! Random tables, indexes, writes and schema changes against a plain list of rows.

use std::sync::Arc;

use bennu_kv::{Span, model::MemoryStore};
use bennu_table::*;
use bennu_types::{NullsOrder, Result, SortOrder, SqlState, Style, Type, Value};
use fastrand::Rng;

use crate::support::*;

type Rows = Vec<Vec<Value>>;

/// Few values each, so that keys collide, and among them equal ones that print differently.
const DOMAINS: [(Type, &[&str]); 6] = [
    (Type::Int4, &["-2147483648", "-11", "0", "3", "4", "12", "15", "2147483647"]),
    (Type::Text, &["", "a", "a\u{1}", "ab", "b", "é"]),
    (Type::Float8, &["-Infinity", "-0", "0", "1.5", "NaN"]),
    (Type::Numeric(None), &["1", "1.0", "1.00", "-20", "NaN"]),
    (Type::Char(Some(3)), &["", "a", "a b"]),
    (Type::Interval, &["1 day", "24 hours", "1 month"]),
];

fn value(random: &mut Rng, ty: Type) -> Value {
    let texts = DOMAINS.iter().find(|domain| domain.0 == ty).unwrap().1;
    ty.parse(random.choice(texts).unwrap(), &Style::default()).unwrap()
}

fn row(random: &mut Rng, table: &Table) -> Vec<Value> {
    let cell = |column: &Column| match column.hidden || (!column.not_null && random.u8(..4) == 0) {
        true => Value::Null,
        false => value(random, column.ty),
    };
    table.columns.iter().map(cell).collect()
}

fn order(random: &mut Rng) -> SortOrder {
    if random.bool() { SortOrder::Ascending } else { SortOrder::Descending }
}

fn some_columns(random: &mut Rng, table: &Table, count: usize) -> Vec<ColumnNumber> {
    let mut numbers: Vec<_> = table.visible_columns().iter().map(|column| column.number).collect();
    random.shuffle(&mut numbers);
    numbers.truncate(count);
    numbers
}

fn random_table(random: &mut Rng, transaction: &Transaction) -> Table {
    let mut table = Table::new(transaction.new_oid(), PUBLIC, "t");
    table.add_column("c1", Type::Int4, &Value::Null);
    for number in 2..6 {
        table.add_column(format!("c{number}"), DOMAINS[random.usize(..6)].0, &Value::Null);
    }
    let key_length = random.usize(0..4);
    let key = some_columns(random, &table, key_length);
    if let Some(&first) = key.first() {
        set_key(transaction, &mut table, &key);
        table.key.iter_mut().for_each(|part| part.order = order(random));
        let ty = table.column(first).unwrap().ty;
        table.split_on(&[vec![value(random, ty)], vec![value(random, ty)]]).unwrap();
    }
    match random.u8(..3) {
        0 => table.regions = Regions::Single,
        1 => table.regions = Regions::Salted(3),
        _ => {}
    }
    table
}

fn random_index(random: &mut Rng, transaction: &Transaction, table: &Table) -> Index {
    let (oid, length) = (transaction.new_oid(), random.usize(1..3));
    let parts = some_columns(random, table, length).into_iter().map(|column| IndexPart {
        source: match random.u8(..5) {
            0 => PartSource::Expression { sql: sql("tens", table, 1), ty: Type::Int4 },
            _ => PartSource::Column(column),
        },
        order: order(random),
        nulls: if random.bool() { NullsOrder::First } else { NullsOrder::Last },
    });
    let mut index = Index::new(oid, format!("i{}", oid.0), parts.collect());
    let included = random.usize(0..3);
    index.include = some_columns(random, table, included);
    index.predicate = (random.u8(..4) == 0).then(|| sql("even", table, 1));
    index.regions = if random.bool() { Regions::Single } else { Regions::Salted(2) };
    match random.u8(..4) {
        0 => index.kind = IndexKind::Local,
        1 => (index.unique, index.nulls_not_distinct) = (true, random.u8(..4) == 0),
        _ => {}
    }
    index
}

fn evaluate(sql: &StoredSql, table: &Table, row: &[Value]) -> Value {
    Expressions.expression(sql, table).unwrap().evaluate(row).unwrap()
}

fn indexed<'a>(table: &Table, index: &Index, rows: &'a Rows) -> Vec<&'a Vec<Value>> {
    let holds = |sql, row| evaluate(sql, table, row) == Value::Bool(true);
    rows.iter().filter(|row| index.predicate.as_ref().is_none_or(|sql| holds(sql, row))).collect()
}

fn has_duplicates(table: &Table, rows: &Rows) -> bool {
    let repeats = |mut keys: Rows| {
        keys.sort();
        keys.windows(2).any(|pair| pair[0] == pair[1])
    };
    let column = |row: &[Value], number| row[table.position(number).unwrap()].clone();
    let primary = |row: &Vec<Value>| table.key.iter().map(|key| column(row, key.column)).collect();
    let breaks = |index: &Index| {
        let part = |part: &IndexPart, row: &[Value]| match &part.source {
            PartSource::Column(number) => column(row, *number),
            PartSource::Expression { sql, .. } => evaluate(sql, table, row),
        };
        let keys = indexed(table, index, rows).into_iter();
        let keys = keys.map(|row| index.parts.iter().map(|p| part(p, row)).collect::<Vec<_>>());
        repeats(
            keys.filter(|key| index.nulls_not_distinct || !key.contains(&Value::Null)).collect(),
        )
    };
    (!table.has_row_id() && repeats(rows.iter().map(primary).collect()))
        || table.indexes.iter().filter(|index| index.unique).any(breaks)
}

/// As text, so that `1.0` and `1.00` differ.
fn printed<'a>(rows: impl IntoIterator<Item = Vec<&'a Value>>) -> Vec<Vec<String>> {
    let print =
        |row: Vec<&Value>| row.iter().map(|value| value.to_text(&Style::default())).collect();
    let mut rows: Vec<_> = rows.into_iter().map(print).collect();
    rows.sort();
    rows
}

/// Runs one random statement, and changes `table` and `rows` to what it should leave.
async fn step(
    random: &mut Rng,
    transaction: &mut Transaction,
    table: &mut Table,
    rows: &mut Rows,
) -> Result<()> {
    let visible = table.visible_columns().len();
    match random.u8(..20) {
        0..6 => {
            let mut new = row(random, table);
            rows.push(new[..visible].to_vec());
            let mut writer = transaction.writer(table.oid, &Expressions).await?;
            writer.insert(&mut new).await?;
            writer.finish().await
        }
        6..8 => {
            let mut new: Rows = (0..3).map(|_| row(random, table)).collect();
            rows.extend(new.iter().map(|row| row[..visible].to_vec()));
            let mut writer = transaction.writer(table.oid, &Expressions).await?;
            for (tag, row) in (0..).zip(&mut new) {
                let mut chunk = writer.encoder().chunk(1);
                chunk.push(row, tag)?;
                writer.write_chunk(chunk).await?;
            }
            writer.finish().await
        }
        kind @ 8..15 => {
            let found = scan(transaction, table.oid, None).await;
            let Some((key, values)) = random.choice(found) else { return Ok(()) };
            let is_it = |row: &Vec<Value>| row.iter().zip(&values).all(|(a, b)| a.is_identical(b));
            rows.remove(rows.iter().position(is_it).unwrap());
            let mut writer = transaction.writer(table.oid, &Expressions).await?;
            let Locked::Unchanged(old) = writer.lock_row(&key, RowLock::NoKeyUpdate).await? else {
                panic!("nobody else writes");
            };
            if kind == 8 {
                writer.delete(&old).await?;
            } else {
                let (mut new, position) = (old.values.clone(), random.usize(..visible));
                new[position] = row(random, table).swap_remove(position);
                rows.push(new[..visible].to_vec());
                writer.update(&old, &mut new.clone()).await?;
            }
            writer.finish().await
        }
        15 | 16 if table.indexes.len() < 4 => {
            let index = random_index(random, transaction, table);
            let oid = index.oid;
            table.indexes.push(index);
            transaction.put(table.clone()).await?;
            transaction.build_index(oid, &Expressions).await
        }
        15 | 16 => {
            table.indexes.remove(random.usize(..4));
            transaction.put(table.clone()).await
        }
        17 => {
            let ty = DOMAINS[random.usize(..6)].0;
            let backfill = if random.u8(..4) == 0 { Value::Null } else { value(random, ty) };
            table.add_column(format!("c{}", table.columns_ever() + 1), ty, &backfill);
            rows.iter_mut().for_each(|row| row.push(backfill.clone()));
            transaction.put(table.clone()).await
        }
        18 => {
            let (position, oid) = (random.usize(..visible), table.oid);
            let number = table.columns[position].number;
            if number > 1 && table.key.iter().all(|key| key.column != number) {
                table.indexes.retain(|index| index.columns_used(oid).all(|used| used != number));
                table.columns.remove(position);
                rows.iter_mut().for_each(|row| drop(row.remove(position)));
            }
            transaction.put(table.clone()).await
        }
        _ => {
            if random.bool() {
                table.drop_primary_key();
            }
            transaction
                .rewrite(table.clone(), &Expressions, |row| Ok(row[..visible].to_vec()))
                .await
        }
    }
}

async fn assert_holds(transaction: &mut Transaction, oid: Oid, rows: &Rows, random: &mut Rng) {
    transaction.start_statement().await.unwrap();
    let table = definition(transaction, oid);
    let stored = scan(transaction, oid, None).await;
    let expected = printed(rows.iter().map(|row| row.iter().collect()));
    assert_eq!(printed(stored.iter().map(|row| row.1.iter().collect())), expected);
    for index in &table.indexes {
        let layout = Layout::of_index(&table, index);
        let yielded = |row: &Vec<Value>| -> Vec<Value> {
            let positions =
                (0..row.len()).filter(|&position| layout.yields(Field::Column(position)));
            positions.map(|position| row[position].clone()).collect()
        };
        let entries = scan(transaction, oid, Some(index.oid)).await;
        let expected: Rows = indexed(&table, index, rows).into_iter().map(yielded).collect();
        let found = printed(entries.iter().map(|entry| entry.1.iter().collect()));
        assert_eq!(found, printed(expected.iter().map(|row| row.iter().collect())), "{index:?}");
        for (key, values) in &entries {
            assert_eq!(yielded(&stored.iter().find(|row| row.0 == *key).unwrap().1), *values);
        }
    }
    assert_indexes_are_right(transaction, oid).await;

    let (layout, position) =
        (Layout::of_table(&table), random.usize(..table.visible_columns().len()));
    let ty = table.columns[position].ty;
    let (Some(cell), wanted) = (layout.cell_filter(Field::Column(position)), value(random, ty))
    else {
        return;
    };
    let (start, end) = ty.stored_range(&wanted).unwrap();
    let equals = cell.within(vec![Span { start, end: Some(end) }]);
    for (key, values) in &stored {
        let row = transaction.reader().get(key.space, &key.bytes).await.unwrap().unwrap().row;
        assert_eq!(equals.matches(row.as_ref()), values[position] == wanted);
        assert_eq!(cell.is_null().matches(row.as_ref()), values[position].is_null());
        assert_eq!(cell.is_not_null().matches(row.as_ref()), !values[position].is_null());
    }
}

async fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let store = Arc::new(MemoryStore::default());
    let limits = Limits { key_locks: random.usize(1..20), batch_bytes: random.usize(1..2000) };
    let mut tables = open_on(store.clone(), limits).await;
    let mut transaction = begin(&tables).await;
    let table = random_table(&mut random, &transaction);
    let oid = table.oid;
    transaction.put(table).await.unwrap();
    transaction.commit().await.unwrap();
    let mut committed = Rows::new();
    for _ in 0..8 {
        let isolation =
            random.choice([Isolation::ReadCommitted, Isolation::RepeatableRead]).unwrap();
        let (mut transaction, mut rows) = (begin_at(&tables, isolation).await, committed.clone());
        for _ in 0..8 {
            transaction.start_statement().await.unwrap();
            let savepoint = transaction.savepoint();
            let (mut table, mut after) = (definition(&transaction, oid), rows.clone());
            let outcome = step(&mut random, &mut transaction, &mut table, &mut after).await;
            let expected = has_duplicates(&table, &after).then_some(SqlState::UNIQUE_VIOLATION);
            assert_eq!(outcome.as_ref().err().map(|error| error.state), expected, "{outcome:?}");
            if outcome.is_ok() && random.u8(..8) > 0 {
                rows = after;
            } else {
                transaction.roll_back_to(&savepoint);
            }
        }
        assert_holds(&mut transaction, oid, &rows, &mut random).await;
        if random.u8(..4) > 0 {
            transaction.commit().await.unwrap();
            committed = rows;
        }
        if random.u8(..4) == 0 {
            tables = open_on(store.clone(), limits).await;
        }
    }
    assert_holds(&mut begin(&tables).await, oid, &committed, &mut random).await;
}

#[tokio::test]
async fn tables_and_indexes_follow_the_model() {
    for seed in 0..40 * effort() {
        assert!(tokio::spawn(run(seed)).await.is_ok(), "seed {seed}");
    }
}
