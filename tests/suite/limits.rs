//! Statements and values at and past each stated limit.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
