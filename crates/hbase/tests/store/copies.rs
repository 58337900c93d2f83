//! Exports and imports.

use async_trait::async_trait;
use bennu_hbase::{Options, import_with};
use bennu_kv::{
    Error, Export, Result, RowBuffer, SpaceId, Span, Store, Version, conformance::exported,
    model::MemoryStore,
};

use crate::{
    fixture::{Namespace, SPACE, now, rows, set, write},
    proxy::Proxy,
};

fn everything(store: &dyn Store) -> Box<dyn Export> {
    store.export(&store.snapshot(), Box::new(|_| true))
}

async fn import(namespace: &Namespace, export: &mut dyn Export) -> Result<()> {
    import_with(namespace.client.clone(), &namespace.name, export).await
}

/// Fails after so many calls.
struct CutShort(Box<dyn Export>, usize);

#[async_trait]
impl Export for CutShort {
    fn version(&self) -> Version {
        self.0.version()
    }

    async fn next(&mut self) -> Result<Option<(SpaceId, RowBuffer)>> {
        self.1 = self.1.checked_sub(1).ok_or(Error::SnapshotTooOld)?;
        self.0.next().await
    }
}

pub async fn an_export_lays_unapplied_commits_over_the_table(namespace: &Namespace) {
    let proxy = Proxy::new();
    let writer = namespace.open_through(&proxy, namespace.options()).await;
    let first = write(&*writer, SPACE, (0..3).map(|key| (key, Some(0)))).await.unwrap();
    writer.checkpoint().await.unwrap();
    // The value 2 as the data table has it, and the log does not.
    proxy.hold_requests(usize::MAX, &[1, 9, 0, 0, 0, 0, 0, 0, 0, 2]);
    let other = SpaceId { region: 1, ..SPACE };
    let small = write(&*writer, SPACE, [(1, None), (2, Some(2))]).await.unwrap();
    let last = write(&*writer, other, [(0, Some(0))]).await.unwrap();

    let found = exported(&mut *everything(&*writer)).await.unwrap();
    let found: Vec<_> =
        found.iter().map(|(space, key, row)| (*space, key[3], row.version)).collect();
    assert_eq!(found, [(SPACE, 0, first), (SPACE, 2, small), (other, 0, last)]);
    assert_eq!(writer.figures().backlog_commits, 2);
}

pub async fn half_an_import_does_not_open_and_can_be_finished(namespace: &Namespace) {
    let (source, other) = (MemoryStore::default(), MemoryStore::default());
    write(&source, SPACE, (0..20_000).map(|key| (key, Some(key.into())))).await.unwrap();
    set(&source, 7, -7).await.unwrap();
    set(&other, 0, 0).await.unwrap();
    import(namespace, &mut CutShort(everything(&source), 15_000)).await.unwrap_err();
    assert!(namespace.stored("data").await.0 > 0);
    for is_read_only in [false, true] {
        let opened = namespace.open(Options { is_read_only, ..namespace.options() }).await;
        assert!(matches!(opened.err(), Some(Error::Unfinished { .. })));
    }
    let refusal = import(namespace, &mut *everything(&other)).await.unwrap_err();
    assert!(refusal.to_string().contains("another copy"), "{refusal}");

    import(namespace, &mut *everything(&source)).await.unwrap();
    let expected = exported(&mut *everything(&source)).await.unwrap();
    for store in [namespace.reader().await, namespace.writer().await] {
        assert!(exported(&mut *everything(&*store)).await.unwrap() == expected);
        assert!((15_000..25_000).contains(&now(&*store).estimate(SPACE, &[Span::all()])));
    }
}

pub async fn an_import_deposes_no_writer(namespace: &Namespace) {
    let (writer, source) = (namespace.writer().await, MemoryStore::default());
    set(&source, 0, 0).await.unwrap();
    let refusal = import(namespace, &mut *everything(&source)).await.unwrap_err();
    assert!(matches!(refusal, Error::NotEmpty { .. }), "{refusal}");
    set(&*writer, 1, 1).await.unwrap();
    assert_eq!(rows(&*now(&*writer)).await.unwrap(), [(1, 1)]);
}
