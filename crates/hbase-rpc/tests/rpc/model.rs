//! Random writes and reads against a map, while another client splits, moves and compacts regions.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use bennu_hbase_rpc::{Cell, Error, Filter, KeyRange, Mutations, Op, Options, Read, TableName};
use fastrand::Rng;

use crate::fixture::{Fixture, NOW, OwnedCell, OwnedRow, connect, owned, scan_all};

const SPLITS: usize = 5;
const MIN_ROUNDS: u64 = 300;

/// By family, qualifier and newest first.
type Row = BTreeMap<(Vec<u8>, Vec<u8>, Reverse<u64>), Vec<u8>>;
type Model = BTreeMap<Vec<u8>, Row>;

pub async fn reads_match_a_model_while_regions_change() {
    let seed = std::env::var("SEED").map_or(fastrand::u64(..), |seed| seed.parse().unwrap());
    let fixture = Fixture::new().await;
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let (table, is_over) = (&fixture.table, &is_over);
        scope.spawn(move || {
            let _end = SetOnDrop(is_over);
            futures::executor::block_on(disturb(table, Rng::with_seed(!seed), is_over));
        });
        scope.spawn(|| {
            let _end = SetOnDrop(is_over);
            futures::executor::block_on(compare(&fixture, seed, is_over));
        });
    });
    assert!(fixture.client.regions(&fixture.table).await.unwrap().len() > SPLITS);
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

async fn disturb(table: &TableName, mut rng: Rng, is_over: &AtomicBool) {
    let client = connect(Options::default()).await;
    while !is_over.load(SeqCst) && client.regions(table).await.unwrap().len() <= SPLITS {
        match client.split(table, &key(&mut rng)).await {
            Ok(()) => client.move_region(table, &key(&mut rng)).await.unwrap(),
            Err(Error::Refused(_)) => client.compact(table).await.unwrap(),
            Err(error) => panic!("{error}"),
        }
    }
}

async fn compare(fixture: &Fixture, seed: u64, is_over: &AtomicBool) {
    let Fixture { client, table } = fixture;
    let rng = &mut Rng::with_seed(seed);
    let mut model = Model::new();
    for round in (1..).take_while(|&round| round < MIN_ROUNDS || !is_over.load(SeqCst)) {
        client.mutate(table, &change(rng, &mut model, NOW + round)).await.unwrap();

        let read = read(rng, round);
        let keys: Vec<_> = (0..rng.usize(..8)).map(|_| key(rng)).collect();
        let slices: Vec<&[u8]> = keys.iter().map(|key| &key[..]).collect();
        let found = owned(&client.get(table, &slices, &read).await.unwrap());
        let expected = keys.iter().map(|key| view(key, model.get(key)?, &read));
        let is_same = expected.map(Option::unwrap_or_default).eq(found);
        assert!(is_same, "SEED={seed}, round {round}: get {keys:?} {read:?}");

        let start = if rng.u8(..4) == 0 { Vec::new() } else { key(rng) };
        let range = KeyRange { start, end: (rng.u8(..4) > 0).then(|| key(rng)) };
        let is_within =
            |key: &Vec<u8>| key >= &range.start && range.end.as_ref().is_none_or(|end| key < end);
        let within = model.iter().filter(|(key, _)| is_within(key));
        let mut expected: Vec<_> = within.filter_map(|(key, row)| view(key, row, &read)).collect();
        for is_reverse in [false, true] {
            let max_rows = pick(rng, &[1, 3, 20, 20, 1000, usize::MAX]);
            let found = scan_all(client, table, range.clone(), is_reverse, max_rows, &read).await;
            assert!(
                found == expected,
                "SEED={seed}, round {round}: {range:?}, reverse {is_reverse}, by {max_rows}, \
                 {read:?}\nfound {:?}\nexpected {:?}",
                outline(&found),
                outline(&expected),
            );
            expected.reverse();
        }
    }
}

/// Without the values, which may be huge.
fn outline(rows: &[OwnedRow]) -> Vec<String> {
    let cells = rows.iter().flat_map(|(key, cells)| cells.iter().map(move |cell| (key, cell)));
    cells.map(|(key, cell)| format!("{key:?} {:?}:{:?} at {}", cell.0, cell.1, cell.2)).collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Few enough to hit the regions' bounds, and of the bytes that matter to meta and to paging.
fn key(rng: &mut Rng) -> Vec<u8> {
    (0..rng.usize(1..4)).map(|_| pick(rng, b"\0,:\xff")).collect()
}

/// Never the empty qualifier, which HBase gets wrong: see [`Mutations::delete_family`].
fn column(rng: &mut Rng) -> (&'static [u8], &'static [u8]) {
    (pick(rng, &[b"a", b"b"]), pick(rng, &[b"p", b"q"]))
}

fn change(rng: &mut Rng, model: &mut Model, timestamp: u64) -> Mutations {
    let mut mutations = Mutations::default();
    let mut keys: Vec<_> = (0..rng.usize(..10)).map(|_| key(rng)).collect();
    keys.sort();
    keys.dedup();
    rng.shuffle(&mut keys);
    for key in keys {
        let row = model.entry(key.clone()).or_default();
        let (family, qualifier) = column(rng);
        if rng.u8(..4) == 0 {
            mutations.delete_family(&key, family, timestamp);
            row.retain(|(held, ..), _| held != family);
            continue;
        }
        let mut value = vec![rng.u8(..3), rng.u8(..3)];
        value.resize(if rng.u16(..150) == 0 { 1_500_000 } else { rng.usize(2..6) }, 7);
        mutations.put(&key, [Cell { family, qualifier, timestamp, value: &value }]);
        row.insert((family.into(), qualifier.into(), Reverse(timestamp)), value);
    }
    mutations
}

fn read(rng: &mut Rng, round: u64) -> Read {
    let columns = match rng.u8(..4) {
        0 => vec![(b"a".into(), vec![])],
        1 => vec![(b"a".into(), vec![b"q".into()]), (b"b".into(), vec![])],
        _ => vec![],
    };
    Read {
        columns,
        times: rng.bool().then(|| NOW + rng.u64(..round) / 2..NOW + rng.u64(round / 2..round + 2)),
        versions: rng.bool().then(|| rng.u32(1..4)),
        filter: rng.bool().then(|| filter(rng, 2)),
        skips_cache: rng.bool(),
    }
}

fn filter(rng: &mut Rng, depth: u8) -> Filter {
    if depth > 0 && rng.bool() {
        let parts = (0..rng.usize(..4)).map(|_| filter(rng, depth - 1)).collect();
        return if rng.bool() { Filter::And(parts) } else { Filter::Or(parts) };
    }
    let (family, qualifier) = column(rng);
    Filter::Column {
        family: family.into(),
        qualifier: qualifier.into(),
        op: pick(rng, &[Op::Less, Op::AtMost, Op::Equal, Op::AtLeast, Op::Greater]),
        offset: rng.bool().then(|| rng.u32(..2)),
        value: vec![rng.u8(..3)],
    }
}

/// What a read sees of a row.
fn view(key: &[u8], row: &Row, read: &Read) -> Option<OwnedRow> {
    let mut cells: Vec<OwnedCell> = Vec::new();
    for ((family, qualifier, Reverse(timestamp)), value) in row {
        let selects = |(wanted, qualifiers): &(Vec<u8>, Vec<Vec<u8>>)| {
            wanted == family && (qualifiers.is_empty() || qualifiers.contains(qualifier))
        };
        let newer = cells.iter().filter(|cell| (&cell.0, &cell.1) == (family, qualifier)).count();
        if (read.columns.is_empty() || read.columns.iter().any(selects))
            && read.times.as_ref().is_none_or(|times| times.contains(timestamp))
            && newer < read.versions.unwrap_or(1) as usize
        {
            cells.push((family.clone(), qualifier.clone(), *timestamp, value.clone()));
        }
    }
    let is_kept = read.filter.as_ref().is_none_or(|filter| passes(filter, &cells));
    (is_kept && !cells.is_empty()).then(|| (key.to_vec(), cells))
}

fn passes(filter: &Filter, cells: &[OwnedCell]) -> bool {
    match filter {
        Filter::And(parts) => parts.iter().all(|part| passes(part, cells)),
        Filter::Or(parts) => parts.iter().any(|part| passes(part, cells)),
        Filter::Column { family, qualifier, op, offset, value } => {
            let newest = cells.iter().find(|cell| (&cell.0, &cell.1) == (family, qualifier));
            newest.is_some_and(|(.., stored)| {
                let part = offset.map_or(&stored[..], |at| &stored[at as usize..][..value.len()]);
                let order = part.cmp(value);
                match op {
                    Op::Less => order.is_lt(),
                    Op::AtMost => order.is_le(),
                    Op::Equal => order.is_eq(),
                    Op::AtLeast => order.is_ge(),
                    Op::Greater => order.is_gt(),
                }
            })
        }
        Filter::LengthsOnly | Filter::FirstCell => unreachable!("not generated"),
    }
}
