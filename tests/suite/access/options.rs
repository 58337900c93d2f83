//! The server's flags and their variables, and the limit on connections.

use libtest_mimic::Trial;

use super::PASSWORD;
use crate::credentials::{Certificates, attempt};
use crate::server::{Server, bennu};
use crate::wire::{Connection, PROTOCOL_3_0};

pub fn trials() -> Vec<Trial> {
    trials![
        every_flag_has_a_variable,
        variables_stand_for_flags,
        the_last_places_are_for_superusers
    ]
}

fn every_flag_has_a_variable() {
    let help = bennu().args(["serve", "--help"]).output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    let flags = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
    let variables: Vec<_> = flags.map(|flag| flag.to_uppercase().replace('-', "_")).collect();
    assert!(variables.len() > 10, "{help}");
    for variable in variables {
        assert!(help.contains(&format!("[env: BENNU_{variable}")), "{variable}: {help}");
    }
}

fn variables_stand_for_flags() {
    let certificates = Certificates::new();
    let server = Server::with(&[
        "BENNU_AUTH=scram",
        &format!("BENNU_PASSWORD={PASSWORD}"),
        &format!("BENNU_TLS_CERT={}", certificates.certificate),
        &format!("BENNU_TLS_KEY={}", certificates.key),
        "BENNU_REQUIRE_TLS=1",
        "BENNU_MAX_CONNECTIONS=1",
    ]);
    let mut plain = Connection::open(server.address).unwrap();
    assert_eq!(plain.start_up(PROTOCOL_3_0, &[("user", "postgres")]).state(), "28000");
    let [mut first, mut second] = [(); 2].map(|()| certificates.open(server.address));
    assert_eq!(attempt(&mut first, "postgres", PASSWORD).status, Some('I'));
    assert_eq!(attempt(&mut second, "postgres", PASSWORD).state(), "53300");

    assert_eq!(Server::with(&["BENNU_REQUIRE_TLS=false"]).connect().lines("SELECT 1"), ["1"]);
}

fn the_last_places_are_for_superusers() {
    let server = Server::with(&["--max-connections", "8"]);
    let enter = |user: &str| {
        let mut client = Connection::open(server.address).unwrap();
        let answer = client.start_up(PROTOCOL_3_0, &[("user", user), ("database", "postgres")]);
        let Some(error) = answer.error else { return Ok(client) };
        assert!(
            error.field('C') == "53300" && error.field('M').contains("limit is 8"),
            "{error:?}"
        );
        Err(error.field('M').to_owned())
    };
    let mut clients = vec![server.connect()];
    clients[0].lines("CREATE ROLE ann LOGIN");
    clients.extend((0..4).map(|_| enter("ann").unwrap()));
    assert!(enter("ann").is_err_and(|message| message.contains("reserved for superusers")));
    clients.extend((0..3).map(|_| enter("postgres").unwrap()));
    assert!(enter("postgres").is_err_and(|message| message.contains("too many clients")));

    // A cancel request needs no place, and a place is free once its connection has closed.
    clients[0].cancel(&clients[0].cancel_key);
    for mut client in clients.drain(4..) {
        assert_eq!(client.message(b'X', &[]).answer().kinds, "");
    }
    assert_eq!(enter("ann").unwrap().lines("SELECT current_user"), ["ann"]);
}
