//! Passwords, TLS and who may connect.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
