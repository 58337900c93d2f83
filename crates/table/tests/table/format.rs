//! The bytes of rows and entries, as docs/storage-format.md gives them. Stores outlive builds.

use bennu_kv::{SpaceId, Span, StorageId};
use bennu_table::*;
use bennu_types::{Type, Value};

use crate::support::*;

async fn cells(tables: &Tables, space: SpaceId, key: &[u8]) -> Vec<(u32, Vec<u8>)> {
    let reader = tables.store().reader(&tables.store().snapshot());
    let row = reader.get(space, key).await.unwrap().unwrap().row;
    row.as_ref().cells().map(|(id, bytes)| (id.qualifier, bytes.to_vec())).collect()
}

#[tokio::test]
async fn rows_and_entries_have_the_documented_bytes() {
    let tables = open().await;
    let table = create(&tables, "t", 2, &[&[1, 7, NULL], &[2, NULL, 5]], |transaction, table| {
        table.add_column("c3", Type::Int4, &Value::Int4(9));
        let mut local = index(transaction, "local", 2, false);
        (local.kind, local.include) = (IndexKind::Local, vec![3]);
        table.indexes.extend([local, index(transaction, "unique", 2, true)]);
    })
    .await;
    let definition = definition(&begin(&tables).await, table);
    let rows = SpaceId::rows(StorageId(table.0.into()));
    let local = SpaceId { space: definition.indexes[0].oid.0, ..rows };
    let unique = SpaceId::rows(StorageId(definition.indexes[1].oid.0.into()));
    let int = |number: u8| vec![0x80, 0, 0, number];
    let (seven, null) = ([vec![1], int(7)].concat(), vec![2, 0, 0, 0, 0]);

    assert_eq!(cells(&tables, rows, &int(1)).await, [(4, int(7)), (7, vec![])]);
    assert_eq!(cells(&tables, rows, &int(2)).await, [(6, int(5))]);
    assert_eq!(cells(&tables, local, &[seven.clone(), int(1)].concat()).await, []);
    assert_eq!(cells(&tables, local, &[null.clone(), int(2)].concat()).await, [(6, int(5))]);
    assert_eq!(cells(&tables, unique, &seven).await, [(2, int(1))]);
    assert_eq!(cells(&tables, unique, &[null, int(2)].concat()).await, [(2, int(2))]);
}

#[tokio::test]
async fn spans_reach_only_the_regions_that_can_hold_their_keys() {
    let transaction = begin(&open().await).await;
    let mut table = define(&transaction, "t", 2);
    set_key(&transaction, &mut table, &[1, 2]);
    let points = [values(&[4]), values(&[2]), values(&[6, 1])];
    table.split_on(&points).unwrap();
    assert_eq!(table.split_points().unwrap(), [values(&[2]), values(&[4]), values(&[6, 1])]);
    let split = Layout::of_table(&table.clone());
    let key = |parts: &[i32]| split.row_key(&values(parts)).bytes;
    let between = |start: &[i32], end: &[i32]| [Span { start: key(start), end: Some(key(end)) }];
    assert_eq!(split.regions_for(&between(&[2], &[4])), [1]);
    assert_eq!(split.regions_for(&between(&[1], &[4, 0])), [0, 1, 2]);
    assert_eq!(split.regions_for(&[Span::prefix(key(&[6]))]), [2, 3]);

    table.regions = Regions::Salted(4);
    let salted = Layout::of_table(&table);
    let region = salted.space_of(&key(&[1, 1])).unwrap().region;
    assert_eq!(salted.regions_for(&[Span::prefix(key(&[1, 1]))]), [region]);
    assert_eq!(salted.regions_for(&[Span::prefix(key(&[1]))]), [0, 1, 2, 3]);
    assert_eq!(salted.regions_for(&between(&[1, 1], &[1, 3])), [0, 1, 2, 3]);
}
