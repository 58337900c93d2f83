//! The engine against the model, with budgets so small that every path is taken.

use std::sync::Arc;

use bennu_engine::{Engine, Options, disk::SimulatedDisk};
use bennu_kv::{Store, conformance};

use crate::support::seeds;

fn options(seed: u64) -> Options {
    let mut random = fastrand::Rng::with_seed(!seed);
    Options {
        memory_bytes: [20 << 10, 300 << 10, 4 << 20, 1 << 30][random.usize(..4)],
        block_rows: [2, 9, 150, 1024][random.usize(..4)],
        background_upkeep: random.bool(),
    }
}

#[tokio::test]
async fn agrees_with_the_model_across_restarts() {
    for seed in seeds(20) {
        let (mut disk, mut suite) = (SimulatedDisk::new(seed), conformance::Suite::new(seed));
        for restart in 0..3 {
            let engine = Engine::open_on(Arc::new(disk.clone()), options(seed)).unwrap();
            suite.compare_all(&engine).await.unwrap();
            suite.run(&engine, 80).await.unwrap();
            if restart == seed % 3 {
                engine.close().await.unwrap();
            }
            disk = disk.after_power_cut();
        }
    }
}

#[tokio::test]
async fn agrees_with_the_model_in_a_real_folder() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { memory_bytes: 2 << 20, ..Options::default() };
    let engine = Engine::open(&dir.path().join("new/data"), options).unwrap();
    for seed in seeds(2) {
        conformance::run(&engine, seed, 150).await.unwrap();
    }
}
