//! Stores that a release wrote, which every later build must open whole.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
