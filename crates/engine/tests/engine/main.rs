//! The engine's tests, through its public interface.
//!
//! They are seeded and quick. `EFFORT=30` makes them try thirty times as many seeds.

mod conformance;

fn effort() -> u64 {
    std::env::var("EFFORT").map_or(1, |effort| effort.parse().expect("a number"))
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * effort()
}
