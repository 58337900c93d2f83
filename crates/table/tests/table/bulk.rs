//! Loading many rows at once.

use std::sync::Arc;

use bennu_kv::model::MemoryStore;
use bennu_table::*;
use bennu_types::Value;

use crate::support::*;

/// Loads rows in chunks of 500, tagged from 1.
async fn load(
    transaction: &mut Transaction,
    table: Oid,
    rows: &[[i32; 2]],
) -> Result<(), RowError> {
    let mut writer = transaction.writer(table, &Expressions).await?;
    let (encoder, width, mut tag) = (writer.encoder(), writer.table().columns.len(), 0);
    for rows in rows.chunks(500) {
        let mut chunk = encoder.chunk(rows.len());
        for row in rows {
            let mut row = values(row);
            row.resize(width, Value::Null);
            tag += 1;
            chunk.push(&mut row, tag)?;
        }
        writer.write_chunk(chunk).await?;
    }
    writer.flush().await?;
    Ok(writer.finish().await?)
}

async fn unique_pairs(batch_bytes: usize) -> (Tables, Oid) {
    let limits = Limits { batch_bytes, ..Limits::default() };
    let tables = open_on(Arc::new(MemoryStore::default()), limits).await;
    let table = create(&tables, "t", 2, &[&[-1, -1]], |transaction, table| {
        table.regions = Regions::Salted(3);
        table.indexes.push(index(transaction, "u", 2, true));
    })
    .await;
    (tables, table)
}

#[tokio::test]
async fn the_first_duplicate_is_named_whatever_batch_its_twin_is_in() {
    let (tables, table) = unique_pairs(70_000).await;
    let good: Vec<_> = (0..1800).map(|n| [n * 7 % 1800, n]).collect();
    let cases = [
        ([-1, 5000], "Key (c1)=(-1) already exists."),
        ([5000, 3], "Key (c2)=(3) already exists."),
        ([5000, 1599], "Key (c2)=(1599) already exists."),
    ];
    for (bad, detail) in cases {
        let mut rows = good.clone();
        (rows[1600], rows[1700]) = (bad, good[0]);
        let failure = load(&mut begin(&tables).await, table, &rows).await.unwrap_err();
        assert_eq!((failure.tag, failure.error.detail.as_deref()), (Some(1601), Some(detail)));
    }
    let mut transaction = begin(&tables).await;
    load(&mut transaction, table, &good).await.unwrap();
    assert_eq!(rows(&mut transaction, table).await.len(), 1801);
    assert_indexes_are_right(&mut transaction, table).await;
}

#[tokio::test]
async fn a_small_load_holds_only_its_own_keys() {
    let (tables, table) = unique_pairs(1 << 20).await;
    let (mut first, mut second) = (begin(&tables).await, begin(&tables).await);
    load(&mut first, table, &[[1, 1], [2, 2]]).await.unwrap();
    load(&mut second, table, &[[3, 3]]).await.unwrap();
    let blocked = waiting(load(&mut second, table, &[[4, 4], [5, 2]])).await;
    first.commit().await.unwrap();
    assert_eq!(blocked.await.unwrap_err().tag, Some(2));
}

#[tokio::test]
async fn rows_without_a_key_keep_their_order_across_a_restart() {
    let store = Arc::new(MemoryStore::default());
    let tables = open_on(store.clone(), Limits::default()).await;
    let table = create(&tables, "t", 2, &[&[9, 0]], |_, table| table.drop_primary_key()).await;
    let mut transaction = begin(&open_on(store, Limits::default()).await).await;
    load(&mut transaction, table, &[[5, 0], [5, 0], [1, 0]]).await.unwrap();
    let found = scan(&mut transaction, table, None).await;
    assert_eq!(
        found.into_iter().map(|row| row.1[0].clone()).collect::<Vec<_>>(),
        values(&[9, 5, 5, 1])
    );
}
