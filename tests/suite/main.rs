//! Tests that drive the real `bennu` binary over the wire. They are one program, as each program
//! costs a link.
//!
//! ```text
//! cargo test --test suite                        everything
//! cargo test --test suite -- sql/ddl/            the tests whose names contain this
//! ```
//!
//! | variable | effect |
//! |---|---|
//! | `ONLY='A B'` | keeps the tests whose names contain any of these words |
//! | `REWRITE=1` | writes the results that came into the `.slt` files, in place of those expected |
//! | `POSTGRES=HOST:PORT` | runs what is not particular to bennu against this PostgreSQL |
//! | `HBASE_URL=hbase://HOST:PORT` | gives each server a fresh namespace there, and enables `hbase::` |
//! | `HBASE_CLUSTER=DIR` | the folder of that cluster, whose servers `hbase::failures::` may then kill |
//! | `PG_BIN=DIR` | enables the tests that run `DIR/psql` and `DIR/pgbench` |
//! | `CHROMIUM=FILE` | enables the tests of the status page in that browser |
//! | `BENNU_BIN=FILE` | tests this binary, such as a release build |
//! | `EFFORT=n` | makes the randomised tests n times as long |
//! | `SEED=n` | repeats their random choices; a failure prints its seed |
//!
//! # SQL scripts
//!
//! Each `tests/sql/**/*.slt` runs on a fresh server twice: as `NAME::short` with `short_route` on,
//! and as `NAME::general` with it off. The format is sqllogictest's, with additions for waits,
//! messages and COPY. Blank lines part the records, and `#` starts a comment between them. A file
//! whose first line is `# bennu only` is not run against PostgreSQL.
//!
//! A record is a header, SQL, optionally `++++` and data for a COPY, and optionally `----` and the
//! expected lines. `(empty)` stands for an empty line or string.
//!
//! | header | expects | lines after `----` |
//! |---|---|---|
//! | `statement ok` | success | if given, every notice |
//! | `statement count 3` | this count in the tag | the same |
//! | `statement tag DROP TABLE` | this tag | the same |
//! | `statement error 23505 [TEXT]` | this SQLSTATE, with TEXT in the message | if given, the whole error |
//! | `statement blocks` | no answer yet; a later record with the SQL `<resume>` takes it | |
//! | `query [TYPES] [rowsort] [names] [eventually] [roughly]` | rows | a row a line, a space between values |
//!
//! TYPES is a letter for each column. `rowsort` sorts the lines, `names` puts a line of
//! `name:type` first, and `eventually` retries for a while. The lines of a `COPY TO` count as rows,
//! and the times in a plan read `*`. `roughly` matters only on HBase, which estimates from a sample
//! and reads further ahead in a merge: a plan's estimates and `read=` may be off by a factor of two.
//! There a plan with a server filter may also show up to twice the expected `read=`.
//!
//! Before a header, `connection NAME` picks a connection for that record, and `onlyif LABEL` or
//! `skipif LABEL` tests for `bennu`, `postgres`, `hbase` or `short_route`. Four commands stand alone:
//! `disconnect NAME`, `sleep 50ms`, `restart`, which kills the server and starts it again, and
//! `advance 600s`, which moves on the clock by which rows expire, also past a restart. It moves
//! neither `now()` nor the times of commits, by which `AS OF` and a first TTL go.

/// Makes a trial of each function, which fails by panicking.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$(libtest_mimic::Trial::test(
            concat!(module_path!(), "::", stringify!($test)).trim_start_matches("suite::"),
            || {
                $test();
                Ok(())
            },
        )),*]
    };
}

mod access;
mod api;
mod backup;
mod cells;
mod chance;
mod cli;
mod concurrency;
mod copy;
mod credentials;
mod damage;
mod docs;
mod driver;
mod dumps;
mod foreign;
mod formats;
mod fuzz;
mod hbase;
mod kill;
mod limits;
mod memory;
mod monitoring;
mod programs;
mod protocol;
mod reclaiming;
mod rights;
mod server;
mod slt;
mod wire;

use libtest_mimic::Arguments;

/// The tests of the embedded store's files, and of the library, which has no other store.
const EMBEDDED_ONLY: [&str; 4] =
    ["api::", "cli::a_second_process_is_refused", "damage::", "reclaiming::"];

fn main() -> std::process::ExitCode {
    let mut trials = slt::trials();
    // PostgreSQL passes these too, which shows that they expect the right things.
    trials.extend(
        [
            protocol::trials(),
            copy::trials(),
            driver::trials(),
            programs::trials(),
            dumps::trials(),
            fuzz::trials(),
        ]
        .into_iter()
        .flatten(),
    );
    if server::postgres().is_none() {
        let particular = [
            protocol::particular_trials(),
            copy::particular_trials(),
            access::trials(),
            api::trials(),
            backup::trials(),
            cells::trials(),
            cli::trials(),
            concurrency::trials(),
            damage::trials(),
            docs::trials(),
            foreign::trials(),
            formats::trials(),
            fuzz::particular_trials(),
            hbase::trials(),
            kill::trials(),
            limits::trials(),
            memory::trials(),
            monitoring::trials(),
            reclaiming::trials(),
            rights::trials(),
        ];
        trials.extend(particular.into_iter().flatten());
    }
    if hbase::url().is_some() {
        trials.retain(|trial| !EMBEDDED_ONLY.iter().any(|start| trial.name().starts_with(start)));
    }
    if let Ok(parts) = std::env::var("ONLY") {
        let parts: Vec<_> = parts.split_whitespace().collect();
        for part in &parts {
            assert!(trials.iter().any(|trial| trial.name().contains(part)), "no test is {part}");
        }
        trials.retain(|trial| parts.iter().any(|part| trial.name().contains(part)));
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    hbase::await_deletions();
    conclusion.exit_code()
}
