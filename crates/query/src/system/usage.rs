//! The views of what tables, indexes and statements have been used for.

use bennu_table::{Layout, Oid, Relation, Role, Table};
use bennu_types::{Timestamp, Value};

use super::activity::HIDDEN;
use super::declare::{NULL, relations};
use super::relations::estimate_rows;
use super::{indexes_of, tables};
use crate::context::Context;
use crate::statistics::{Calls, Scans, StatementKey, Usage};

relations! { context;
    Report pg_stat_user_tables 12165 for TableUse { table, own, keyed, rows } in uses(context) => {
        relid: oid = table.oid, schemaname: name = schema_name(context, table),
        relname: name = &table.name, seq_scan: int8 = own.scans.count,
        last_seq_scan: timestamptz = own.scans.last, seq_tup_read: int8 = own.scans.read,
        idx_scan: int8 = keyed.map(|it| it.count),
        last_idx_scan: timestamptz = keyed.and_then(|it| it.last),
        idx_tup_fetch: int8 = keyed.map(|it| it.fetched), n_tup_ins: int8 = own.writes.inserted,
        n_tup_upd: int8 = own.writes.updated, n_tup_del: int8 = own.writes.deleted,
        n_tup_hot_upd: int8 = NULL, n_tup_newpage_upd: int8 = NULL, n_live_tup: int8 = rows,
        n_dead_tup: int8 = NULL, n_mod_since_analyze: int8 = NULL, n_ins_since_vacuum: int8 = NULL,
        last_vacuum: timestamptz = NULL, last_autovacuum: timestamptz = NULL,
        last_analyze: timestamptz = NULL, last_autoanalyze: timestamptz = NULL,
        vacuum_count: int8 = NULL, autovacuum_count: int8 = NULL, analyze_count: int8 = NULL,
        autoanalyze_count: int8 = NULL, total_vacuum_time: float8 = NULL,
        total_autovacuum_time: float8 = NULL, total_analyze_time: float8 = NULL,
        total_autoanalyze_time: float8 = NULL,
    }

    Report pg_stat_user_indexes 12196 for (table, index, scans) in index_uses(context) => {
        relid: oid = table.oid, indexrelid: oid = index.oid(),
        schemaname: name = schema_name(context, table), relname: name = &table.name,
        indexrelname: name = index.name(), idx_scan: int8 = scans.count,
        last_idx_scan: timestamptz = scans.last, idx_tup_read: int8 = scans.read,
        idx_tup_fetch: int8 = scans.fetched,
    }

    Report pg_stat_statements 14010 for (key, calls, is_seen) in statements(context) => {
        userid: oid = key.role, dbid: oid = key.database, toplevel: bool = true,
        queryid: int8 = is_seen.then_some(key.id),
        query: text = if is_seen { calls.digest.text.as_str() } else { HIDDEN },
        plans: int8 = NULL, total_plan_time: float8 = NULL, min_plan_time: float8 = NULL,
        max_plan_time: float8 = NULL, mean_plan_time: float8 = NULL,
        stddev_plan_time: float8 = NULL, calls: int8 = calls.count,
        total_exec_time: float8 = milliseconds(calls.time as f64),
        min_exec_time: float8 = milliseconds(calls.extremes.unwrap_or_default().0 as f64),
        max_exec_time: float8 = milliseconds(calls.extremes.unwrap_or_default().1 as f64),
        mean_exec_time: float8 = milliseconds(calls.mean()),
        stddev_exec_time: float8 = milliseconds(calls.deviation()), rows: int8 = calls.rows,
        shared_blks_hit: int8 = NULL, shared_blks_read: int8 = NULL,
        shared_blks_dirtied: int8 = NULL, shared_blks_written: int8 = NULL,
        local_blks_hit: int8 = NULL, local_blks_read: int8 = NULL, local_blks_dirtied: int8 = NULL,
        local_blks_written: int8 = NULL, temp_blks_read: int8 = NULL,
        temp_blks_written: int8 = NULL, shared_blk_read_time: float8 = NULL,
        shared_blk_write_time: float8 = NULL, local_blk_read_time: float8 = NULL,
        local_blk_write_time: float8 = NULL, temp_blk_read_time: float8 = NULL,
        temp_blk_write_time: float8 = NULL, wal_records: int8 = NULL, wal_fpi: int8 = NULL,
        wal_bytes: numeric = NULL, wal_buffers_full: int8 = NULL, jit_functions: int8 = NULL,
        jit_generation_time: float8 = NULL, jit_inlining_count: int8 = NULL,
        jit_inlining_time: float8 = NULL, jit_optimization_count: int8 = NULL,
        jit_optimization_time: float8 = NULL, jit_emission_count: int8 = NULL,
        jit_emission_time: float8 = NULL, jit_deform_count: int8 = NULL,
        jit_deform_time: float8 = NULL, parallel_workers_to_launch: int8 = NULL,
        parallel_workers_launched: int8 = NULL, stats_since: timestamptz = calls.since,
        minmax_stats_since: timestamptz = calls.extremes_since,
    }

    Report pg_stat_statements_info 14011 for (evictions, reset) in [statements_info(context)] => {
        dealloc: int8 = evictions, stats_reset: timestamptz = reset,
    }
}

struct TableUse<'a> {
    table: &'a Table,
    own: Usage,
    /// Of its key and its indexes together, if it has any.
    keyed: Option<Scans>,
    rows: u64,
}

fn usage(context: &Context) -> impl Fn(Oid) -> Usage + use<> {
    let all = context.session.instance.totals().tally.relations.clone();
    move |relation| all.get(&relation).copied().unwrap_or_default()
}

fn uses(context: &Context) -> impl Iterator<Item = TableUse<'_>> {
    let (usage, store) = (usage(context), context.session.instance.tables.store());
    let reader = store.reader(&store.snapshot());
    tables(context).filter(|table| !table.is_foreign()).map(move |table| {
        let scans = indexes_of(table).map(|index| usage(index.oid()).scans);
        let keyed = scans.reduce(|mut sum, more| {
            sum.add(more);
            sum
        });
        let rows = estimate_rows(&*reader, &Layout::of_table(table));
        TableUse { table, own: usage(table.oid), keyed, rows }
    })
}

fn index_uses(context: &Context) -> impl Iterator<Item = (&Table, Relation<'_>, Scans)> {
    let (usage, own) = (usage(context), tables(context).filter(|table| !table.is_foreign()));
    let indexes = own.flat_map(|table| indexes_of(table).map(move |index| (&**table, index)));
    indexes.map(move |(table, index)| (table, index, usage(index.oid()).scans))
}

fn schema_name<'a>(context: &'a Context, table: &Table) -> Option<&'a String> {
    context.catalog.schema(table.schema).map(|schema| &schema.name)
}

/// Each with whether the current role may see which statement it is.
fn statements(context: &Context) -> impl Iterator<Item = (StatementKey, Calls, bool)> {
    let all = context.session.instance.totals().tally.statements.clone();
    let (role, sees_all) = (context.role(), context.rights().has_rights_of(Role::READ_ALL_STATS));
    all.into_iter().map(move |(key, calls)| (key, calls, sees_all || key.role == role))
}

fn statements_info(context: &Context) -> (u64, Timestamp) {
    let totals = context.session.instance.totals();
    (totals.evictions, totals.statements_reset)
}

fn milliseconds(micros: f64) -> Value {
    Value::float8(micros / 1000.0)
}
