//! The views of the server's state, which is read afresh by each statement.

use bennu_table::{BuildStatus, Catalog, Database, Oid};
use bennu_types::{RegKind, Type, Value};

use super::declare::{NULL, relations};
use crate::context::Context;

relations! { context;
    Report pg_settings 12104 for setting in context.session.settings.lock().describe() => {
        name: text = setting.name, setting: text = setting.value, unit: text = setting.unit,
        category: text = NULL, short_desc: text = setting.about, extra_desc: text = NULL,
        context: text = if setting.is_changeable { "user" } else { "internal" },
        vartype: text = setting.kind,
        source: text = if setting.is_set { "session" } else { "default" },
        min_val: text = setting.range.as_ref().map(|range| range.start().to_string()),
        max_val: text = setting.range.as_ref().map(|range| range.end().to_string()),
        enumvals: _text = setting.choices.to_vec(), boot_val: text = setting.default,
        reset_val: text = setting.initial, sourcefile: text = NULL, sourceline: int4 = NULL,
        pending_restart: bool = false,
    }

    Report pg_cursors 12077 for cursor in context.session.holdings.cursors.current() => {
        name: text = &cursor.name, statement: text = &cursor.sql,
        is_holdable: bool = cursor.is_holdable, is_binary: bool = cursor.is_binary,
        is_scrollable: bool = cursor.is_scrollable, creation_time: timestamptz = cursor.made,
    }

    Report pg_prepared_statements 12095 for it in context.session.holdings.statements.current() => {
        name: text = &it.name, statement: text = &it.sql, prepare_time: timestamptz = it.made,
        parameter_types: _regtype = type_names(it.parameters.iter().copied()),
        result_types: _regtype =
            it.columns.as_ref().map(|columns| type_names(columns.iter().map(|column| column.ty))),
        from_sql: bool = it.is_from_sql, generic_plans: int8 = NULL, custom_plans: int8 = NULL,
    }

    Report pg_stat_progress_copy 12333 for copy in context.session.instance.copies.running() => {
        pid: int4 = copy.process_id, datid: oid = copy.database,
        datname: name = &copy.database_name, relid: oid = copy.table.unwrap_or_default(),
        command: text = copy.command, type: text = "PIPE", bytes_processed: int8 = copy.bytes.get(),
        bytes_total: int8 = 0, tuples_processed: int8 = copy.rows.get(),
        tuples_excluded: int8 = copy.excluded.get(), tuples_skipped: int8 = copy.skipped.get(),
    }

    // The names are there since the build may be in another database.
    Report pg_stat_progress_create_index 12324 for (build, catalog) in builds(context) => {
        pid: int4 = NULL, datid: oid = database_of(&catalog, build.table).map(|it| it.oid),
        datname: name = database_of(&catalog, build.table).map(|it| &it.name),
        relid: oid = build.table, index_relid: oid = build.index,
        command: text = "CREATE INDEX CONCURRENTLY", phase: text = build.phase.label(),
        lockers_total: int8 = 0, lockers_done: int8 = 0, current_locker_pid: int8 = 0,
        blocks_total: int8 = 0, blocks_done: int8 = 0, tuples_total: int8 = build.rows_total,
        tuples_done: int8 = build.rows_done, partitions_total: int8 = 0, partitions_done: int8 = 0,
        table_name: text = catalog.relation(build.table).map(|it| it.name()),
        index_name: text = catalog.relation(build.index).map(|it| it.name()),
    }
}

fn type_names(types: impl Iterator<Item = Type>) -> Value {
    let plain = |ty: Type| Type::from_oid(ty.oid()).unwrap_or(ty);
    let name = |ty: Type| Value::reg(RegKind::Type, ty.oid(), plain(ty).to_string());
    Value::array(Type::Reg(RegKind::Type), types.map(name).collect::<Vec<_>>())
}

fn builds(context: &Context) -> impl Iterator<Item = (BuildStatus, Catalog)> {
    let tables = &context.session.instance.tables;
    tables.builds().into_iter().map(|build| (build, tables.catalog()))
}

fn database_of(catalog: &Catalog, table: Oid) -> Option<&Database> {
    Some(catalog.database(catalog.schema(catalog.table(table)?.schema)?.database)?)
}
