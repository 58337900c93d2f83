//! The store on a real cluster. The tests are ignored unless `HBASE_URL` is `hbase://HOST:PORT`.
//!
//! Each works in a namespace of its own. `EFFORT` multiplies the random ones, and `SEED` repeats one.

mod copies;
mod faults;
mod fixture;
mod model;
#[path = "../../../hbase-rpc/tests/rpc/proxy.rs"]
mod proxy;
mod purge;
mod takeover;

use libtest_mimic::{Arguments, Trial};

use crate::fixture::Namespace;

/// Named tests, each an `async fn(&Namespace)`. No runtime polls them, since the store must need none.
macro_rules! trials {
    ($($module:ident::{$($name:ident),* $(,)?}),* $(,)?) => {
        vec![$($(
            Trial::test(concat!(stringify!($module), "::", stringify!($name)), || {
                fixture::block_on($module::$name(&Namespace::new()));
                Ok(())
            })
            .with_ignored_flag(std::env::var_os("HBASE_URL").is_none()),
        )*)*]
    };
}

fn main() {
    let trials = trials![
        model::{
            agrees_with_the_model_across_writers,
            agrees_with_the_model_while_regions_change,
            the_largest_key_and_row_are_stored,
            estimates_follow_writes_and_outlive_the_writer,
        },
        takeover::{
            a_busy_writer_is_deposed_and_loses_nothing,
            unapplied_commits_of_any_size_are_taken_over,
            a_reader_sees_only_whole_commits,
            a_namespace_that_is_not_ours_is_refused,
        },
        faults::{
            a_commit_whose_reply_is_lost_happens_once,
            a_late_append_or_put_changes_nothing,
            a_commit_in_doubt_when_deposed_says_so,
            a_writer_without_a_lease_answers_nothing,
        },
        copies::{
            an_export_lays_unapplied_commits_over_the_table,
            half_an_import_does_not_open_and_can_be_finished,
            an_import_deposes_no_writer,
        },
        purge::{
            deleted_rows_stay_deleted_and_free_their_space,
            a_reader_left_behind_is_told,
        },
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
