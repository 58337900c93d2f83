//! Backup, restore, `bennu check` and a full disk.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
