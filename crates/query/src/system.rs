//! The relations of `pg_catalog` that exist so far. Their rows are made when they are read.

use bennu_binder::SystemView;
use bennu_table::{BuildStatus, Oid};
use bennu_types::{Result, SqlError, Type, Value};

use crate::context::Context;
use crate::rows::Rows;

const INDEX_PROGRESS: SystemView = SystemView {
    name: "pg_stat_progress_create_index",
    columns: &[
        ("datname", Type::Text),
        ("relid", Type::Int8),
        ("index_relid", Type::Int8),
        ("command", Type::Text),
        ("phase", Type::Text),
        ("tuples_total", Type::Int8),
        ("tuples_done", Type::Int8),
        ("table_name", Type::Text),
        ("index_name", Type::Text),
    ],
};

const COPY_PROGRESS: SystemView = SystemView {
    name: "pg_stat_progress_copy",
    columns: &[
        ("pid", Type::Int4),
        ("datid", Type::Int8),
        ("datname", Type::Text),
        ("relid", Type::Int8),
        ("command", Type::Text),
        ("type", Type::Text),
        ("bytes_processed", Type::Int8),
        ("bytes_total", Type::Int8),
        ("tuples_processed", Type::Int8),
        ("tuples_excluded", Type::Int8),
        ("tuples_skipped", Type::Int8),
    ],
};

pub(crate) const VIEWS: &[SystemView] = &[INDEX_PROGRESS, COPY_PROGRESS];

pub(crate) fn rows(view: &SystemView, context: &Context) -> Result<Rows> {
    if *view == COPY_PROGRESS {
        let rows = context.session.instance.copies.running().into_iter().map(|copy| {
            [
                Value::Int4(copy.process_id),
                Value::Int8(copy.database.0.into()),
                Value::text(copy.database_name.as_str()),
                Value::Int8(copy.table.map_or(0, |table| table.0.into())),
                Value::text(copy.command),
                Value::text("PIPE"),
                Value::Int8(copy.bytes.get() as i64),
                Value::Int8(0),
                Value::Int8(copy.rows.get() as i64),
                Value::Int8(0),
                Value::Int8(copy.skipped.get() as i64),
            ]
        });
        return Ok(Rows::of(view.columns.len(), rows));
    }
    if *view != INDEX_PROGRESS {
        return Err(SqlError::internal(format!("{} has no rows", view.name)));
    }
    let tables = &context.session.instance.tables;
    let catalog = tables.catalog();
    let name = |oid: Oid| {
        catalog.relation(oid).map_or(Value::Null, |relation| Value::text(relation.name()))
    };
    let row = |build: BuildStatus| {
        let schema = catalog.table(build.table).and_then(|table| catalog.schema(table.schema));
        let database = schema.and_then(|schema| catalog.database(schema.database));
        [
            database.map_or(Value::Null, |database| Value::text(database.name.as_str())),
            Value::Int8(build.table.0.into()),
            Value::Int8(build.index.0.into()),
            Value::text("CREATE INDEX CONCURRENTLY"),
            Value::text(build.phase.label()),
            Value::Int8(build.rows_total as i64),
            Value::Int8(build.rows_done as i64),
            name(build.table),
            name(build.index),
        ]
    };
    Ok(Rows::of(view.columns.len(), tables.builds().into_iter().map(row)))
}
