//! Namespaces, tables and regions.

use bennu_hbase_rpc::{Client, Condition, Error, KeyRange, Mutations, Options, Read, TableName};

use crate::fixture::{Fixture, NOW, connect, schema};

pub async fn tables_are_made_described_and_deleted() {
    let fixture = Fixture::new().await;
    let (client, namespace) = (&fixture.client, fixture.table.namespace());
    client.create_namespace(namespace).await.unwrap();

    // Its name is a prefix of none, and has the first table's as one.
    let table = TableName::parse(&format!("{namespace}:t-2.x")).unwrap();
    assert!(!client.has_table(&table).await.unwrap());
    assert!(matches!(client.describe_table(&table).await, Err(Error::NoSuchTable(_))));
    assert!(matches!(client.regions(&table).await, Err(Error::NoSuchTable(_))));
    let read = Read::default();
    assert!(matches!(client.get(&table, &[b"k"], &read).await, Err(Error::NoSuchTable(_))));

    let wanted = schema();
    let create = || client.create_table(&table, &wanted);
    futures::try_join!(create(), create()).unwrap();
    assert!(client.has_table(&table).await.unwrap());
    let described = client.describe_table(&table).await.unwrap();
    assert!(described.attributes.contains(&wanted.attributes[0]));
    assert_eq!(described.families.len(), 2);
    assert!(described.families[1].attributes.contains(&wanted.families[1].attributes[0]));
    assert_eq!(client.get(&table, &[b"k"], &read).await.unwrap().key(0), b"");

    let homeless = TableName::new(&format!("{namespace}_not"), "t").unwrap();
    assert!(matches!(client.create_table(&homeless, &wanted).await, Err(Error::Refused(_))));
    assert!(matches!(client.describe_table(&homeless).await, Err(Error::NoSuchTable(_))));
    for name in ["", "a:", ":a", "a:b:c", "a-b:c", ".a", "a,b", "zookeeper"] {
        assert!(TableName::parse(name).is_err(), "{name}");
    }

    client.delete_namespace(namespace).await.unwrap();
    assert!(!client.has_table(&table).await.unwrap());
    assert!(matches!(client.get(&table, &[b"k"], &read).await, Err(Error::NoSuchTable(_))));
}

pub async fn regions_split_move_and_compact() {
    let fixture = Fixture::new().await;
    let Fixture { client, table } = &fixture;
    fixture.put(NOW, &[(b"a", b"1"), (b"z", b"2")]).await;
    for _ in 0..2 {
        client.split(table, b"m,\0").await.unwrap();
    }
    let before = client.regions(table).await.unwrap();
    let bounds: Vec<_> = before.iter().map(|r| (&r.start[..], &r.end[..])).collect();
    assert_eq!(bounds, [(&b""[..], &b"m,\0"[..]), (b"m,\0", b"")]);

    client.move_region(table, b"z").await.unwrap();
    let after = client.regions(table).await.unwrap();
    assert_ne!(after[1].server, before[1].server);
    assert_eq!(fixture.value(b"z").await.unwrap(), b"2");

    // Only a major compaction drops the marker, which until then hides even a later put.
    let mut delete = Mutations::default();
    delete.delete_family(b"z", b"a", NOW);
    client.mutate(table, &delete).await.unwrap();
    fixture.put(NOW, &[(b"z", b"3")]).await;
    assert_eq!(fixture.value(b"z").await, None);
    client.compact(table).await.unwrap();
    fixture.put(NOW, &[(b"z", b"4")]).await;
    assert_eq!(fixture.value(b"z").await.unwrap(), b"4");

    // A region server is as good a seed as a master.
    let other = Client::connect(&[after[0].server.clone()], Options::default()).await.unwrap();
    assert_eq!(other.regions(table).await.unwrap(), after);
}

pub async fn the_last_clone_may_be_dropped_anywhere() {
    let table = TableName::parse("rpc_test_absent").unwrap();
    let client = connect(Options::default()).await;
    let (ended, has_ended) = std::sync::mpsc::channel();
    client.runtime().clone().spawn(async move {
        let has_table = client.has_table(&table).await.unwrap();
        drop(client);
        ended.send(has_table).unwrap();
    });
    assert_eq!(has_ended.recv(), Ok(false));

    // This runtime has neither timers nor sockets.
    let foreign = tokio::runtime::Builder::new_current_thread().build().unwrap();
    foreign.block_on(async { drop(connect(Options::default()).await) });
}

/// Compiles only if every call can be spawned.
#[expect(dead_code)]
fn calls_are_send(client: Client, table: TableName, condition: Condition<'static>) -> impl Send {
    async move {
        let (read, mutations) = (Read::default(), Mutations::default());
        client.create_namespace("").await?;
        client.create_table(&table, &client.describe_table(&table).await?).await?;
        client.get(&table, &[], &read).await?;
        client.scan(&table, KeyRange::default(), false, 1, &read).await?;
        client.mutate(&table, &mutations).await?;
        client.check_and_mutate(&table, condition, &mutations).await?;
        client.split(&table, b"").await?;
        client.move_region(&table, b"").await?;
        client.compact(&table).await?;
        client.delete_namespace("").await?;
        Client::connect(&[], Options::default()).await
    }
}
