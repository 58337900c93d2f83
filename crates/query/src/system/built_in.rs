//! What every database has alike. The ids are the ones that PostgreSQL gives the same objects.

use bennu_binder::{PG_CATALOG, type_routine};
use bennu_table::{Oid, Role};
use bennu_types::{Category, RegKind, Type, Value};

use super::declare::{NULL, relations};

pub(super) const HEAP: Oid = Oid(2);
pub(super) const BTREE: Oid = Oid(403);
pub(super) const DEFAULT_TABLESPACE: Oid = Oid(1663);
pub(super) const UTF8: i32 = 6;

const ANY_ARRAY: u32 = 2277;

/// The id, the name, the family, the type, and whether the class is that type's own.
#[rustfmt::skip]
const OPERATOR_CLASSES: [(u32, &str, u32, u32, bool); 25] = [
    (10000, "array_ops", 397, ANY_ARRAY, true), (10003, "bool_ops", 424, 16, true),
    (10004, "bpchar_ops", 426, 1042, true), (10006, "bytea_ops", 428, 17, true),
    (10007, "char_ops", 429, 18, true), (3122, "date_ops", 434, 1082, true),
    (10012, "float4_ops", 1970, 700, true), (3123, "float8_ops", 1970, 701, true),
    (1979, "int2_ops", 1976, 21, true), (1978, "int4_ops", 1976, 23, true),
    (3124, "int8_ops", 1976, 20, true), (10022, "interval_ops", 1982, 1186, true),
    (10028, "name_ops", 1994, 19, true), (3125, "numeric_ops", 1988, 1700, true),
    (1981, "oid_ops", 1989, 26, true), (3126, "text_ops", 1994, 25, true),
    (10038, "time_ops", 1996, 1083, true), (3127, "timestamptz_ops", 434, 1184, true),
    (3128, "timestamp_ops", 434, 1114, true), (10065, "uuid_ops", 2968, 2950, true),
    (10088, "jsonb_ops", 4033, 3802, true), (10044, "varchar_ops", 1994, 25, false),
    (4217, "text_pattern_ops", 2095, 25, false), (4218, "varchar_pattern_ops", 2095, 25, false),
    (4219, "bpchar_pattern_ops", 2097, 1042, false),
];

/// All of them order text by its bytes.
const COLLATIONS: [(u32, &str, char); 4] =
    [(100, "default", 'd'), (950, "C", 'c'), (951, "POSIX", 'c'), (962, "ucs_basic", 'b')];

relations! { context;
    Table pg_type 1247 for ty in Type::all() => {
        oid: oid = ty.oid(), typname: name = ty.internal_name(), typnamespace: oid = PG_CATALOG,
        typowner: oid = Role::FIRST, typlen: int2 = ty.wire_size(), typbyval: bool = ty.is_by_value(),
        typtype: char =
            if matches!(ty.category(), Category::Pseudo | Category::Unknown) { 'p' } else { 'b' },
        typcategory: char = char::from(ty.category().code()),
        typispreferred: bool = ty.is_preferred(), typisdefined: bool = true, typdelim: char = ',',
        typrelid: oid = 0,
        typsubscript: regproc = match ty.element() {
            Some(_) => Value::reg(RegKind::Proc, 6179, "array_subscript_handler"),
            None => Value::unnamed_reg(RegKind::Proc, 0),
        },
        typelem: oid = ty.element_oid(), typarray: oid = ty.array().map_or(0, Type::oid),
        typinput: regproc = type_routine(ty, "in"), typoutput: regproc = type_routine(ty, "out"),
        typreceive: regproc = type_routine(ty, "recv"), typsend: regproc = type_routine(ty, "send"),
        typmodin: regproc = 0, typmodout: regproc = 0, typanalyze: regproc = 0,
        typalign: char = char::from(ty.alignment()), typstorage: char = char::from(ty.storage()),
        typnotnull: bool = false, typbasetype: oid = 0, typtypmod: int4 = -1, typndims: int4 = 0,
        typcollation: oid = ty.collation_oid(), typdefaultbin: pg_node_tree = NULL,
        typdefault: text = NULL, typacl: _aclitem = NULL,
    }

    Table pg_am 2601 for (oid, name, handler, kind) in [
        (HEAP, "heap", Value::reg(RegKind::Proc, 3, "heap_tableam_handler"), 't'),
        (BTREE, "btree", Value::reg(RegKind::Proc, 330, "bthandler"), 'i'),
    ] => {
        oid: oid = oid, amname: name = name, amhandler: regproc = handler, amtype: char = kind,
    }

    Table pg_opclass 2616 for (oid, name, family, ty, is_default) in OPERATOR_CLASSES => {
        oid: oid = oid, opcmethod: oid = BTREE, opcname: name = name,
        opcnamespace: oid = PG_CATALOG, opcowner: oid = Role::FIRST, opcfamily: oid = family,
        opcintype: oid = ty, opcdefault: bool = is_default, opckeytype: oid = 0,
    }

    Table pg_collation 3456 for (oid, name, provider) in COLLATIONS => {
        oid: oid = oid, collname: name = name, collnamespace: oid = PG_CATALOG,
        collowner: oid = Role::FIRST, collprovider: char = provider, collisdeterministic: bool = true,
        collencoding: int4 = if provider == 'b' { UTF8 } else { -1 },
        collcollate: text = (provider == 'c').then_some(name),
        collctype: text = (provider == 'c').then_some(name),
        colllocale: text = (provider == 'b').then_some("C"), collicurules: text = NULL,
        collversion: text = NULL,
    }

    Table pg_tablespace 1213 for oid in [DEFAULT_TABLESPACE] => {
        oid: oid = oid, spcname: name = "pg_default", spcowner: oid = Role::FIRST,
        spcacl: _aclitem = NULL, spcoptions: _text = NULL,
    }
}

fn classes_for(ty: Type) -> impl Iterator<Item = (u32, &'static str, bool)> {
    let indexed = match ty {
        Type::Array(_) => ANY_ARRAY,
        Type::Varchar(_) => Type::Text.oid(),
        other => other.oid(),
    };
    let classes = OPERATOR_CLASSES.into_iter().filter(move |class| class.3 == indexed);
    classes.map(|(oid, name, _, _, is_default)| (oid, name, is_default))
}

/// The id of the class of that name or, failing that, of the type's own.
pub(super) fn operator_class(ty: Type, name: Option<&str>) -> u32 {
    let named = classes_for(ty).find(|class| Some(class.1) == name);
    named.or_else(|| classes_for(ty).find(|class| class.2)).map_or(0, |class| class.0)
}

pub(crate) enum ClassFit {
    /// The class is the one that the type has unasked.
    Own,
    Alternative,
    OtherType,
    Unknown,
}

pub(crate) fn class_fit(name: &str, ty: Type) -> ClassFit {
    match classes_for(ty).find(|class| class.1 == name) {
        Some((.., true)) => ClassFit::Own,
        Some(_) => ClassFit::Alternative,
        None if OPERATOR_CLASSES.iter().any(|class| class.1 == name) => ClassFit::OtherType,
        None => ClassFit::Unknown,
    }
}
