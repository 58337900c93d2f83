//! Databases, schemas, relations and their columns.

use std::borrow::Cow;
use std::sync::OnceLock;

use bennu_binder::{
    Names, PG_CATALOG, SYSTEM_SCHEMAS, SystemContent, SystemView, bind_view, expression_name,
};
use bennu_kv::{Reader, Span};
use bennu_syntax::parse_query;
use bennu_table::{
    Access, Column, ColumnNumber, Index, Layout, Object, Oid, PartSource, Relation, Role, Table,
};
use bennu_types::{Result, SqlError, Type};

use super::built_in::{BTREE, DEFAULT_TABLESPACE, HEAP, UTF8};
use super::declare::{NULL, class, relations};
use super::definition::Tree;
use super::roles::acl;
use super::{VIEWS, objects, options, relations};
use crate::context::Context;

/// The columns that follow a table's rows, not its definition.
pub(super) const ESTIMATES: [&str; 1] = ["reltuples"];

relations! { context;
    Table pg_database 1262 for database in context.catalog.databases() => {
        oid: oid = database.oid, datname: name = &database.name, datdba: oid = database.access.owner,
        encoding: int4 = UTF8, datlocprovider: char = 'c', datistemplate: bool = false,
        datallowconn: bool = true, dathasloginevt: bool = false, datconnlimit: int4 = -1,
        datfrozenxid: xid = 0, datminmxid: xid = 0, dattablespace: oid = DEFAULT_TABLESPACE,
        datcollate: text = "C", datctype: text = "C", datlocale: text = NULL,
        daticurules: text = NULL, datcollversion: text = NULL,
        datacl: _aclitem = acl(&context.catalog, &database.access),
    }

    Table pg_namespace 2615 for (oid, name, access) in schemas(context) => {
        oid: oid = oid, nspname: name = name, nspowner: oid = access.owner,
        nspacl: _aclitem = acl(&context.catalog, &access),
    }

    // pg_dump writes out the privileges that differ from these.
    Table pg_init_privs 3394
    for (oid, _, access) in schemas(context).filter(|schema| schema.0 == PG_CATALOG) => {
        objoid: oid = oid, classoid: oid = class::SCHEMA, objsubid: int4 = 0, privtype: char = 'i',
        initprivs: _aclitem = acl(&context.catalog, &access),
    }

    Table pg_class 1259 for class in classes(context)? => {
        oid: oid = class.oid, relname: name = class.name, relnamespace: oid = class.schema,
        reltype: oid = 0, reloftype: oid = 0, relowner: oid = class.access.owner,
        relam: oid = match class.kind { 'r' => HEAP, 'i' => BTREE, _ => Oid(0) },
        relfilenode: oid = if matches!(class.kind, 'v' | 'f') { Oid(0) } else { class.oid },
        reltablespace: oid = 0, relpages: int4 = 0, reltuples: float4 = class.rows,
        relallvisible: int4 = 0, relallfrozen: int4 = 0, reltoastrelid: oid = 0,
        relhasindex: bool =
            class.table.is_some_and(|table| !table.has_row_id() || !table.indexes.is_empty()),
        relisshared: bool = false, relpersistence: char = 'p', relkind: char = class.kind,
        relnatts: int2 = class.width,
        relchecks: int2 = class.table.map_or(0, |table| table.checks.len()),
        relhasrules: bool = class.kind == 'v',
        // Clients look for foreign keys only where PostgreSQL would have the triggers behind them.
        relhastriggers: bool = class.table.is_some_and(|table| {
            !table.foreign_keys.is_empty()
                || context.catalog.foreign_keys_to(table.oid).next().is_some()
        }),
        relhassubclass: bool = false, relrowsecurity: bool = false,
        relforcerowsecurity: bool = false, relispopulated: bool = true,
        relreplident: char = if class.table.is_some() { 'd' } else { 'n' },
        relispartition: bool = false, relrewrite: oid = 0, relfrozenxid: xid = 0,
        relminmxid: xid = 0, relacl: _aclitem = acl(&context.catalog, &class.access),
        reloptions: _text = class.options, relpartbound: pg_node_tree = NULL,
    }

    Table pg_attribute 1249 for (relation, number, attribute) in attributes(context)? => {
        attrelid: oid = relation, attname: name = &*attribute.name,
        atttypid: oid = if attribute.is_dropped { 0 } else { attribute.ty.oid() },
        attlen: int2 = attribute.ty.wire_size(), attnum: int2 = number,
        atttypmod: int4 = attribute.ty.type_modifier(),
        attndims: int2 = i16::from(attribute.ty.is_array() && attribute.column.is_some()),
        attbyval: bool = attribute.ty.is_by_value(),
        attalign: char = char::from(attribute.ty.alignment()),
        attstorage: char = char::from(attribute.ty.storage()), attcompression: char = '\0',
        attnotnull: bool = attribute.column.is_some_and(|column| column.not_null),
        atthasdef: bool = attribute.column.and_then(Column::stored_sql).is_some(),
        atthasmissing: bool = false,
        attidentity: char = match attribute.column.and_then(|column| column.identity) {
            Some(identity) => if identity.always { 'a' } else { 'd' },
            None => '\0',
        },
        attgenerated: char =
            attribute.column.and_then(|column| column.generation.as_ref()).map_or('\0', |_| 's'),
        attisdropped: bool = attribute.is_dropped, attislocal: bool = true, attinhcount: int2 = 0,
        attcollation: oid = attribute.ty.collation_oid(), attstattarget: int2 = NULL,
        attacl: _aclitem = NULL, attoptions: _text = NULL, attfdwoptions: _text = NULL,
        attmissingval: _text = NULL,
    }

    Table pg_sequence 2224
    for sequence in objects(context).filter_map(|it| context.catalog.sequence(it.oid())) => {
        seqrelid: oid = sequence.oid, seqtypid: oid = sequence.ty.oid(),
        seqstart: int8 = sequence.start, seqincrement: int8 = sequence.increment,
        seqmax: int8 = sequence.maximum, seqmin: int8 = sequence.minimum,
        seqcache: int8 = sequence.cache, seqcycle: bool = sequence.cycle,
    }

    // A view's only rule has the view's id.
    Table pg_rewrite 2618
    for view in objects(context).filter(|object| matches!(object, Object::View(_))) => {
        oid: oid = view.oid(), rulename: name = "_RETURN", ev_class: oid = view.oid(),
        ev_type: char = '1', ev_enabled: char = 'O', is_instead: bool = true,
        ev_qual: pg_node_tree = "<>", ev_action: pg_node_tree = Tree::Query.of(view.oid()),
    }
}

fn schemas(context: &Context) -> impl Iterator<Item = (Oid, &str, Access)> {
    let system = SYSTEM_SCHEMAS.map(|(oid, name)| (oid, name, Access::usable_by_all(Role::FIRST)));
    let own = context.catalog.dependents(context.session.database);
    system.into_iter().chain(own.filter_map(|it| Some((it.oid(), it.name(), it.access()?.clone()))))
}

struct Class<'a> {
    oid: Oid,
    schema: Oid,
    name: &'a str,
    kind: char,
    access: Access,
    width: usize,
    /// Negative if unknown.
    rows: i64,
    options: Vec<String>,
    table: Option<&'a Table>,
}

pub(super) fn estimate_rows(reader: &dyn Reader, layout: &Layout) -> u64 {
    layout.spaces().map(|space| reader.estimate(space, &[Span::all()])).sum()
}

fn classes(context: &Context) -> Result<Vec<Class<'_>>> {
    let store = context.session.instance.tables.store();
    let reader = store.reader(&store.snapshot());
    let estimate = |layout: &Layout| estimate_rows(&*reader, layout) as i64;
    let mut classes = Vec::new();
    for relation in relations(context) {
        let (kind, width, rows) = match relation {
            Relation::Table(table) if table.is_foreign() => ('f', table.columns_ever(), -1),
            Relation::Table(table) => {
                ('r', table.columns_ever(), estimate(&Layout::of_table(table)))
            }
            Relation::View(view) => ('v', view.columns.len(), -1),
            Relation::Sequence(_) => ('S', SEQUENCE_COLUMNS.len(), 1),
            Relation::PrimaryKey(table) => {
                ('i', table.key.len(), estimate(&Layout::of_table(table)))
            }
            Relation::Index(table, index) => {
                let width = index.parts.len() + index.include.len();
                ('i', width, estimate(&Layout::of_index(table, index)))
            }
        };
        let options = options::of(relation)?;
        let access = match relation.as_index() {
            Some((table, _)) => Some(Access::of(table.access.owner)),
            None => context.catalog.object(relation.oid()).and_then(Object::access).cloned(),
        };
        classes.push(Class {
            access: access.unwrap_or_default(),
            oid: relation.oid(),
            schema: relation.schema(),
            name: relation.name(),
            kind,
            width,
            rows,
            options: options.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            table: context.catalog.table(relation.oid()).filter(|_| kind == 'r').map(|it| &**it),
        });
    }
    classes.extend(system_columns(context)?.iter().map(|(view, columns)| Class {
        oid: view.oid,
        schema: view.schema,
        name: view.name,
        kind: if matches!(view.content, SystemContent::Table(_)) { 'r' } else { 'v' },
        access: Access::default(),
        width: columns.len(),
        rows: -1,
        options: Vec::new(),
        table: None,
    }));
    Ok(classes)
}

type SystemColumns = Vec<(&'static SystemView, Vec<(String, Type)>)>;

/// The columns of a view that is SQL are known once it has been bound.
fn system_columns(context: &Context) -> Result<&'static SystemColumns> {
    static COLUMNS: OnceLock<Result<SystemColumns>> = OnceLock::new();
    let columns_of = |view: &SystemView, names: &Names| match view.content {
        SystemContent::Table(columns) | SystemContent::Report(columns) => {
            Ok(columns.iter().map(|&(name, ty)| (name.to_owned(), ty)).collect())
        }
        SystemContent::Query(text) => {
            let columns = bind_view(names, &parse_query(text)?)?.columns.into_iter();
            Ok(columns.map(|column| (column.name, column.ty)).collect())
        }
    };
    let all = COLUMNS.get_or_init(|| {
        let names = context.names();
        let bound = VIEWS.iter().map(|&view| {
            let faulty = |error: SqlError| SqlError::internal(format!("{}: {error}", view.name));
            Ok((view, columns_of(view, &names).map_err(faulty)?))
        });
        bound.collect()
    });
    all.as_ref().map_err(Clone::clone)
}

const SEQUENCE_COLUMNS: [(&str, Type); 3] =
    [("last_value", Type::Int8), ("log_cnt", Type::Int8), ("is_called", Type::Bool)];

struct Attribute<'a> {
    name: Cow<'a, str>,
    ty: Type,
    column: Option<&'a Column>,
    is_dropped: bool,
}

impl<'a> Attribute<'a> {
    fn plain(name: impl Into<Cow<'a, str>>, ty: Type) -> Self {
        Self { name: name.into(), ty, column: None, is_dropped: false }
    }

    /// Clients expect a row for every number that the table has used.
    fn of_table(table: &'a Table) -> Vec<Self> {
        let mut live = table.visible_columns().iter().peekable();
        let numbered = |number| match live.next_if(|it| usize::from(it.number) == number) {
            Some(column) => Self { column: Some(column), ..Self::plain(&column.name, column.ty) },
            None => {
                let name = format!("........pg.dropped.{number}........");
                Self { is_dropped: true, ..Self::plain(name, Type::Int4) }
            }
        };
        (1..=table.columns_ever()).map(numbered).collect()
    }

    fn of_index(table: &'a Table, index: &Index) -> Vec<Self> {
        let column = |number: ColumnNumber| {
            table.column(number).map(|column| Self::plain(&column.name, column.ty))
        };
        let parts = index.parts.iter().filter_map(|part| match &part.source {
            PartSource::Column(number) => column(*number),
            PartSource::Expression { sql, ty } => Some(Self::plain(expression_name(sql), *ty)),
        });
        let all = parts.chain(index.include.iter().copied().filter_map(column));
        all.fold(Vec::new(), |mut distinct: Vec<Self>, mut next| {
            let (stem, mut repeat) = (next.name.clone(), 0);
            while distinct.iter().any(|earlier| earlier.name == next.name) {
                repeat += 1;
                next.name = format!("{stem}{repeat}").into();
            }
            distinct.push(next);
            distinct
        })
    }

    fn of(relation: Relation<'a>) -> Vec<Self> {
        match (relation, relation.as_index()) {
            (_, Some((table, index))) => Self::of_index(table, &index),
            (Relation::Table(table), _) => Self::of_table(table),
            (Relation::View(view), _) => {
                view.columns.iter().map(|column| Self::plain(&column.name, column.ty)).collect()
            }
            _ => SEQUENCE_COLUMNS.map(|(name, ty)| Self::plain(name, ty)).into(),
        }
    }
}

fn attributes(context: &Context) -> Result<impl Iterator<Item = (Oid, usize, Attribute<'_>)>> {
    let own = relations(context).map(|relation| (relation.oid(), Attribute::of(relation)));
    let system = system_columns(context)?.iter().map(|(view, columns)| {
        (view.oid, columns.iter().map(|(name, ty)| Attribute::plain(name, *ty)).collect())
    });
    Ok(own.chain(system).flat_map(|(relation, attributes)| {
        (1..).zip(attributes).map(move |(number, attribute)| (relation, number, attribute))
    }))
}

/// The live columns of any relation, with their numbers.
pub(super) fn column_names(context: &Context, oid: Oid) -> Vec<(i64, String)> {
    let Some(relation) = context.catalog.relation(oid) else {
        let system = system_columns(context).into_iter().flatten().filter(|it| it.0.oid == oid);
        return (1..).zip(system.flat_map(|it| &it.1).map(|column| column.0.clone())).collect();
    };
    let live = (1..).zip(Attribute::of(relation)).filter(|(_, attribute)| !attribute.is_dropped);
    live.map(|(number, attribute)| (number, attribute.name.into_owned())).collect()
}
