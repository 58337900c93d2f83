//! Tests of the client through its public API.
//!
//! Those that need a cluster are ignored unless `HBASE_URL` is `hbase://HOST:PORT`. It needs two
//! region servers. Each test works in a namespace of its own. `SEED` repeats a random test.

mod admin;
mod faults;
mod fixture;
mod model;
mod proxy;
mod reads;
mod strangers;

use libtest_mimic::{Arguments, Trial};

/// Named tests, each an `async fn()`. No runtime polls them, since the client must need none.
macro_rules! trials {
    ($($module:ident::{$($name:ident),* $(,)?}),* $(,)?) => {
        vec![$($(
            Trial::test(concat!(stringify!($module), "::", stringify!($name)), || {
                futures::executor::block_on($module::$name());
                Ok(())
            }),
        )*)*]
    };
}

fn main() {
    let mut trials = trials![strangers::{
        a_closed_port_is_named,
        a_peer_that_is_not_hbase_is_named,
        a_silent_peer_times_out,
        a_demand_for_kerberos_is_refused,
        old_and_new_versions_are_refused,
    }];
    let on_cluster = trials![
        admin::{
            tables_are_made_described_and_deleted,
            regions_split_move_and_compact,
            the_last_clone_may_be_dropped_anywhere,
        },
        reads::{
            comparisons_have_the_cell_on_the_left,
            an_earlier_test_guards_a_later_one,
            times_and_versions_select_cells,
            small_calls_are_one_round_trip,
            huge_keys_rows_and_batches_arrive_whole,
            slow_filters_make_progress,
            bad_requests_fail_at_once,
        },
        faults::{
            conditions_are_tested,
            a_lost_reply_casts_doubt_on_a_refusal,
            doubt_outlasts_a_failed_call,
            a_late_request_is_refused,
            calls_ride_out_lost_replies_and_cuts,
            an_outage_ends_at_the_deadline,
        },
        model::{reads_match_a_model_while_regions_change},
    ];
    let has_cluster = fixture::seeds().is_some();
    trials.extend(on_cluster.into_iter().map(|trial| trial.with_ignored_flag(!has_cluster)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
