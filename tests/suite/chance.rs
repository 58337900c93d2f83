//! What the randomised tests share: a seed that can be repeated, and how long to go on.

use std::{env, thread};

use fastrand::Rng;

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

/// A count of rounds, stretched by `EFFORT`.
pub fn rounds(usual: u64) -> u64 {
    usual * number("EFFORT").unwrap_or(1)
}

/// Prints itself if the test fails while it is alive.
pub struct Seed(u64);

impl Seed {
    pub fn choose() -> Seed {
        Seed(number("SEED").unwrap_or_else(|| fastrand::u64(..)))
    }

    pub fn generator(&self) -> Rng {
        Rng::with_seed(self.0)
    }
}

impl Drop for Seed {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("repeat the random choices with SEED={}", self.0);
        }
    }
}
