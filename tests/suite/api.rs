//! The library, used as a program would use it. These tests start no server.

#[path = "../../examples/embedded.rs"]
mod embedded;
#[path = "../../examples/paging.rs"]
mod paging;
#[path = "../../examples/tags.rs"]
mod tags;

mod random;
mod sql;
mod verbs;

use bennu::arrow::util::display::array_value_to_string;
use bennu::{Connection, Database, Options};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let groups = [trials![the_examples_run], sql::trials(), verbs::trials(), random::trials()];
    groups.into_iter().flatten().collect()
}

fn the_examples_run() {
    for main in [embedded::main, paging::main, tags::main] {
        main().unwrap();
    }
}

fn options() -> Options {
    Options::default().memory_bytes(64 << 20)
}

fn start(script: &str) -> (Database, Connection) {
    let database = Database::temporary(options()).unwrap();
    let mut connection = database.connect().unwrap();
    connection.execute_script(script).unwrap();
    (database, connection)
}

/// A line for each row, as Arrow prints it, with `|` between the values.
#[track_caller]
fn lines(connection: &mut Connection, sql: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for batch in connection.query(sql, &[]).unwrap() {
        let batch = batch.unwrap();
        for row in 0..batch.num_rows() {
            let values = batch.columns().iter().map(|it| array_value_to_string(it, row).unwrap());
            lines.push(values.collect::<Vec<_>>().join("|"));
        }
    }
    lines
}

#[track_caller]
fn state<T>(result: bennu::Result<T>) -> String {
    result.err().expect("an error").sqlstate().to_owned()
}
