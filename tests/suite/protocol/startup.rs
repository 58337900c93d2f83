//! Opening a connection.

use libtest_mimic::Trial;

use crate::server::{Database, connect};
use crate::wire::{Connection, PROTOCOL_3_0, SSL_REQUEST};

pub fn trials() -> Vec<Trial> {
    trials![
        the_greeting_reports_settings_and_so_does_each_change,
        encryption_can_be_declined,
        newer_versions_are_negotiated_down,
        options_are_the_defaults_of_the_session,
        a_bad_start_is_refused_with_its_reason,
        a_long_name_finds_what_it_created,
    ]
}

fn the_greeting_reports_settings_and_so_does_each_change() {
    let database = Database::fresh();
    let mut client = database.connect();
    assert!(client.parameters["server_version"].starts_with("18."));
    assert_eq!(client.parameters["client_encoding"], "UTF8");
    assert_eq!(client.parameters["standard_conforming_strings"], "on");
    assert_eq!(client.parameters["integer_datetimes"], "on");

    assert_eq!(client.run("BEGIN; SET DateStyle = dmy").kinds, "CCSZ");
    assert_eq!(client.parameters["DateStyle"], "ISO, DMY");
    assert_eq!(client.run("ROLLBACK").kinds, "CSZ");
    assert_eq!(client.parameters["DateStyle"], "ISO, MDY");
}

fn encryption_can_be_declined() {
    const GSS_REQUEST: i32 = 80_877_104;
    let database = Database::fresh();
    let mut client = Connection::open(database.address()).unwrap();
    assert_eq!(client.untyped(&SSL_REQUEST.to_be_bytes()).read_byte(), b'N');
    if let Database::Bennu(_) = database {
        assert_eq!(client.untyped(&GSS_REQUEST.to_be_bytes()).read_byte(), b'N');
    }
    client.start_up(PROTOCOL_3_0, &[("user", "postgres")]);
    assert_eq!(client.lines("SELECT 1"), ["1"]);
}

fn newer_versions_are_negotiated_down() {
    let database = Database::fresh();
    let start = |minor: i32, extra: &[(&str, &str)]| {
        let mut client = Connection::open(database.address()).unwrap();
        let answer =
            client.start_up(PROTOCOL_3_0 + minor, &[&[("user", "postgres")], extra].concat());
        assert_eq!(answer.status, Some('I'));
        (answer.kinds.starts_with('v'), client.cancel_key.len() > 8)
    };
    assert_eq!(start(0, &[]), (false, false));
    assert_eq!(start(2, &[]), (false, true));
    assert_eq!(start(9999, &[]), (true, true));
    assert_eq!(start(0, &[("_pq_.unknown", "on")]), (true, false));
}

fn options_are_the_defaults_of_the_session() {
    let database = Database::fresh();
    let options = r"-c lock_timeout=5s --statement-timeout=1h -csearch_path=a,\ b";
    let mut client = connect(database.address(), database.name(), options);
    client.lines("SET lock_timeout = 0; RESET ALL");
    let shown = client.lines("SHOW lock_timeout; SHOW statement_timeout; SHOW search_path");
    assert_eq!(shown, ["5s", "1h", "a, b"]);
}

fn a_bad_start_is_refused_with_its_reason() {
    let database = Database::fresh();
    let user = ("user", "postgres");
    let cases: [(&[_], _); 5] = [
        (&[("database", "postgres")], "28000"),
        (&[user, ("database", "nowhere")], "3D000"),
        (&[user, ("no_such_setting", "1")], "42704"),
        (&[user, ("options", "-c lock_timeout=soon")], "22023"),
        (&[user, ("options", "nonsense")], "42601"),
    ];
    for (parameters, state) in cases {
        let answer =
            Connection::open(database.address()).unwrap().start_up(PROTOCOL_3_0, parameters);
        assert_eq!((answer.state(), answer.status), (state, None), "{parameters:?}");
        assert_eq!(answer.error.unwrap().field('S'), "FATAL");
    }
}

fn a_long_name_finds_what_it_created() {
    let database = Database::fresh();
    let name = format!("{}_{}", database.name(), "x".repeat(70));
    let mut client = database.connect();
    client.lines(&format!("CREATE DATABASE {name}"));
    let found = connect(database.address(), &name, "").lines("SELECT current_database()");
    client.lines(&format!("DROP DATABASE {name}"));
    assert_eq!(found, [&name[..63]]);
}
