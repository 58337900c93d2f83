//! The engine's tests, through its public interface.
//!
//! They are seeded and quick. `EFFORT=30` makes them try thirty times as many seeds.

mod concurrency;
mod conformance;
mod copies;
mod crashes;
mod damage;
mod reading;
mod support;
mod upkeep;
