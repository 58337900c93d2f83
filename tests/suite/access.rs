//! Passwords, TLS and who may connect.

mod options;
mod passwords;
mod psql;
mod tls;

use crate::server::Server;

const PASSWORD: &str = "correct horse";

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let modules = [options::trials, passwords::trials, psql::trials, tls::trials];
    modules.into_iter().flat_map(|trials| trials()).collect()
}

/// A server that asks for passwords.
fn guarded(arguments: &[&str]) -> Server {
    let variable = format!("BENNU_PASSWORD={PASSWORD}");
    Server::with(&[&["--auth", "scram", &variable], arguments].concat())
}
