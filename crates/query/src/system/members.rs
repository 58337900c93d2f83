//! The defaults, indexes and constraints of tables.

use bennu_table::{
    Action, ColumnNumber, Constraint, Deferral, ForeignKey, Index, IndexPart, Oid, Relation, Table,
};
use bennu_types::{NullsOrder, SortOrder};

use super::built_in::operator_class;
use super::declare::{NULL, relations};
use super::definition::Tree;
use super::{indexes_of, tables};
use crate::context::Context;

relations! { context;
    Table pg_attrdef 2604 for (table, column) in tables(context).flat_map(|table| {
        let columns = table.columns.iter().filter(|column| column.stored_sql().is_some());
        columns.map(move |column| (table, column))
    }) => {
        oid: oid = column.oid, adrelid: oid = table.oid, adnum: int2 = column.number,
        adbin: pg_node_tree = Tree::Default.of(column.oid),
    }

    Table pg_index 2610
    for (table, index) in tables(context).flat_map(indexes_of).filter_map(Relation::as_index) => {
        indexrelid: oid = index.oid, indrelid: oid = table.oid,
        indnatts: int2 = index.parts.len() + index.include.len(),
        indnkeyatts: int2 = index.parts.len(), indisunique: bool = index.unique,
        indnullsnotdistinct: bool = index.nulls_not_distinct,
        indisprimary: bool = table.primary_key.as_ref().is_some_and(|key| key.oid == index.oid),
        indisexclusion: bool = false, indimmediate: bool = true, indisclustered: bool = false,
        indisvalid: bool = index.state.is_whole(), indcheckxmin: bool = false,
        indisready: bool = index.state.is_kept(), indislive: bool = true,
        indisreplident: bool = false,
        indkey: int2vector =
            [each_part(&index, |_, part| part.column().unwrap_or(0)), index.include.clone()].concat(),
        indcollation: oidvector =
            each_part(&index, |_, part| table.type_of(part).collation_oid()),
        indclass: oidvector = each_part(&index, |position, part| {
            operator_class(table.type_of(part), declared_class(&index, position))
        }),
        indoption: int2vector = each_part(&index, |_, part| {
            i16::from(part.order == SortOrder::Descending)
                + 2 * i16::from(part.nulls == NullsOrder::First)
        }),
        indexprs: pg_node_tree =
            index.plain_columns().is_none().then(|| Tree::Expressions.of(index.oid)),
        indpred: pg_node_tree = index.predicate.as_ref().map(|_| Tree::Predicate.of(index.oid)),
    }

    Table pg_constraint 2606 for (table, constraint, foreign) in constraints(context) => {
        oid: oid = constraint.oid(), conname: name = constraint.name(),
        connamespace: oid = table.schema,
        contype: char = match constraint {
            Constraint::NotNull(..) => 'n',
            Constraint::PrimaryKey(_) => 'p',
            Constraint::Unique(_) => 'u',
            Constraint::Check(_) => 'c',
            Constraint::ForeignKey(_) => 'f',
        },
        condeferrable: bool = foreign.is_some_and(|key| key.deferral != Deferral::NotDeferrable),
        condeferred: bool = foreign.is_some_and(|key| key.deferral == Deferral::InitiallyDeferred),
        conenforced: bool = true, convalidated: bool = is_validated(constraint),
        conrelid: oid = table.oid, contypid: oid = 0,
        conindid: oid = match constraint {
            Constraint::PrimaryKey(_) | Constraint::Unique(_) => constraint.oid(),
            _ => foreign.map_or(Oid(0), |key| key.parent_key),
        },
        conparentid: oid = 0, confrelid: oid = foreign.map_or(Oid(0), |key| key.parent),
        confupdtype: char = foreign.map_or(' ', |key| letter(key.on_update)),
        confdeltype: char = foreign.map_or(' ', |key| letter(key.on_delete)),
        confmatchtype: char = foreign.map_or(' ', |key| if key.match_full { 'f' } else { 's' }),
        conislocal: bool = true, coninhcount: int2 = 0,
        connoinherit: bool = !matches!(constraint, Constraint::NotNull(..) | Constraint::Check(_)),
        conperiod: bool = false, conkey: _int2 = constrained_columns(table, constraint),
        confkey: _int2 = foreign.map(|key| key.parent_columns.clone()),
        conpfeqop: _oid = NULL, conppeqop: _oid = NULL, conffeqop: _oid = NULL,
        confdelsetcols: _int2 = foreign.map(|key| key.on_delete_columns.clone()),
        conexclop: _oid = NULL,
        conbin: pg_node_tree =
            matches!(constraint, Constraint::Check(_)).then(|| Tree::Check.of(constraint.oid())),
    }
}

fn each_part<T>(index: &Index, value: impl Fn(usize, &IndexPart) -> T) -> Vec<T> {
    index.parts.iter().enumerate().map(|(position, part)| value(position, part)).collect()
}

pub(super) fn declared_class(index: &Index, position: usize) -> Option<&str> {
    index.operator_classes.iter().find(|(own, _)| *own == position).map(|(_, name)| name.as_str())
}

fn constraints(
    context: &Context,
) -> impl Iterator<Item = (&Table, Constraint<'_>, Option<&ForeignKey>)> {
    tables(context).flat_map(|table| {
        table.constraints().map(move |constraint| match constraint {
            Constraint::ForeignKey(key) => (&**table, constraint, Some(key)),
            _ => (&**table, constraint, None),
        })
    })
}

pub(super) fn is_validated(constraint: Constraint<'_>) -> bool {
    match constraint {
        Constraint::Check(check) => check.validated,
        Constraint::ForeignKey(key) => key.validated,
        _ => true,
    }
}

pub(super) fn constrained_columns(table: &Table, constraint: Constraint<'_>) -> Vec<ColumnNumber> {
    match constraint {
        Constraint::NotNull(column, _) => vec![column.number],
        Constraint::PrimaryKey(_) => table.key.iter().map(|part| part.column).collect(),
        Constraint::Unique(index) => index.plain_columns().unwrap_or_default(),
        Constraint::Check(check) => check.condition.columns_used(table.oid).collect(),
        Constraint::ForeignKey(key) => key.columns.clone(),
    }
}

fn letter(action: Action) -> char {
    match action {
        Action::NoAction => 'a',
        Action::Restrict => 'r',
        Action::Cascade => 'c',
        Action::SetNull => 'n',
        Action::SetDefault => 'd',
    }
}
