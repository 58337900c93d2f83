//! The statistics views, the log, and what `--http` serves.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
