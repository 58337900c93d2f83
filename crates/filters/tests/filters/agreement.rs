//! Random filter trees give what the model says, however the scan is run.

use std::collections::BTreeSet;

use bennu_filters::{Cell, CustomFilter, Filter, Options, Verdict, model};
use bennu_kv::Span;
use fastrand::Rng;

use crate::support::{Row, parse, run_within, seeds};

/// Short strings over few bytes, so that they collide and are prefixes of each other.
fn word(rng: &mut Rng, longest: usize) -> Vec<u8> {
    (0..rng.usize(0..=longest)).map(|_| *rng.choice(b"aaaabbbbccB'\0\xff").unwrap()).collect()
}

fn random_rows(rng: &mut Rng) -> Vec<Row> {
    let keys: BTreeSet<_> = (0..rng.usize(0..14)).map(|_| word(rng, 4)).collect();
    keys.into_iter().map(|key| (key, random_cells(rng))).collect()
}

fn random_cells(rng: &mut Rng) -> Vec<Cell> {
    let width = *rng.choice(&[0, 1, 2, 3, 5, 8, 20]).unwrap();
    let columns: BTreeSet<_> = (0..width).map(|_| (word(rng, 1), word(rng, 2))).collect();
    let mut cells = Vec::new();
    for (family, qualifier) in columns {
        for version in
            [3000, 2500, 2000, 1000].into_iter().skip(rng.usize(0..4)).take(rng.usize(1..4))
        {
            let (family, qualifier) = (family.clone(), qualifier.clone());
            cells.push(Cell { family, qualifier, version, value: word(rng, 2) });
        }
    }
    cells
}

/// Gives whether the filter kept some cells and dropped others.
fn check(rows: &[Row], filter: &Filter, versions: usize, seed: u64) -> bool {
    let mut bites = false;
    for is_reverse in [false, true] {
        let options = Options { is_reverse, seeks: true, versions };
        let expected = model::scan(rows, Some(filter), options);
        bites |= !expected.is_empty() && expected != model::scan(rows, None, options);
        let narrow = filter.key_spans(is_reverse);
        assert!(narrow.is_sorted_by(|a, b| a.ends_before(&b.start)), "SEED={seed} {filter}");
        assert!(!narrow.iter().any(Span::is_empty), "SEED={seed} {filter}");
        for spans in [vec![Span::all()], narrow] {
            for seeks in [false, true] {
                let options = Options { seeks, ..options };
                let found = run_within(rows, &spans, Some(filter), options).cells;
                assert_eq!(found, expected, "SEED={seed} {filter} {options:?} {spans:?}");
            }
        }
    }
    bites
}

#[test]
fn random_trees_agree_with_the_model() {
    let seeds = seeds(1000);
    let bites = |&&seed: &&u64| {
        let rng = &mut Rng::with_seed(seed);
        let rows = random_rows(rng);
        check(&rows, &parse(&model::random_filter(rng, &rows)), rng.usize(1..4), seed)
    };
    assert!(seeds.iter().filter(bites).count() >= seeds.len() / 3, "few filters test anything");
}

#[test]
fn no_filter_keeps_everything() {
    for seed in seeds(20) {
        let rows = random_rows(&mut Rng::with_seed(seed));
        let options = Options { versions: 2, ..Options::default() };
        let found = run_within(&rows, &[Span::all()], None, options).cells;
        assert_eq!(found, model::scan(&rows, None, options), "SEED={seed}");
    }
}

#[test]
fn printed_filters_mean_the_same() {
    for seed in seeds(500) {
        let rng = &mut Rng::with_seed(seed);
        let rows = random_rows(rng);
        let filter = parse(&model::random_filter(rng, &rows));
        let again = parse(&filter.to_string());
        assert_eq!(format!("{again:?}"), format!("{filter:?}"), "SEED={seed}");
    }
}

#[test]
fn a_pause_at_every_cell_changes_nothing() {
    // So large a filter uses up a step's work on one cell.
    let nothing = parse(&["TimestampsFilter()"; 4096].join(" AND "));
    for seed in seeds(10) {
        let rng = &mut Rng::with_seed(seed);
        let rows = random_rows(rng);
        let filter =
            with_custom_parts(rng, &rows, 2).and(Filter::skip(with_custom_parts(rng, &rows, 1)));
        let options = Options::default();
        let expected = model::scan(&rows, Some(&filter), options);
        let found = run_within(&rows, &[Span::all()], Some(&filter.or(nothing.clone())), options);
        assert_eq!(found.cells, expected, "SEED={seed}");
    }
}

/// Gives every kind of verdict. Unless it judges rows, each depends on all the cells that it has
/// been asked about, so one question too many or too few shows.
#[derive(Clone)]
struct Whimsical {
    rng: Rng,
    judges_rows: bool,
    cells_left: usize,
}

impl CustomFilter for Whimsical {
    fn judge_key(&mut self, key: &[u8]) -> bool {
        if self.judges_rows {
            self.rng.seed(key.iter().map(|&byte| u64::from(byte)).sum());
        }
        key.last() != Some(&b'c')
    }

    fn judge_cell(&mut self, _: &[u8], _: &Cell) -> Verdict {
        self.cells_left -= usize::from(!self.judges_rows);
        let rng = &mut self.rng;
        match rng.u8(0..30) {
            0 => Verdict::Skip,
            1 => Verdict::NextColumn,
            2 => Verdict::NextRow,
            3 => Verdict::SeekColumn { family: word(rng, 1), qualifier: word(rng, 2) },
            4 if !self.judges_rows => Verdict::SeekRow(word(rng, 2)),
            _ => Verdict::Include,
        }
    }

    fn judges_rows(&self) -> bool {
        self.judges_rows
    }

    fn judge_row(&mut self, _: &[u8], cells: &[Cell]) -> bool {
        !cells.len().is_multiple_of(3)
    }

    fn is_done(&self) -> bool {
        self.cells_left == 0
    }
}

fn with_custom_parts(rng: &mut Rng, rows: &[Row], depth: usize) -> Filter {
    let part = |rng: &mut Rng| with_custom_parts(rng, rows, depth - 1);
    match rng.u8(0..if depth == 0 { 2 } else { 9 }) {
        0 => parse(&model::random_filter(rng, rows)),
        1 => {
            let (judges_rows, cells_left) = (rng.bool(), rng.usize(1..60));
            Filter::custom(Whimsical { rng: rng.fork(), judges_rows, cells_left })
        }
        2 => Filter::skip(part(rng)),
        3 => Filter::while_match(part(rng)),
        4 | 5 => part(rng).or(part(rng)),
        _ => part(rng).and(part(rng)),
    }
}

#[test]
fn custom_filters_compose_as_the_model_says() {
    for seed in seeds(300) {
        let rng = &mut Rng::with_seed(seed);
        let rows = random_rows(rng);
        check(&rows, &with_custom_parts(rng, &rows, 2), rng.usize(1..4), seed);
    }
}
