//! The notation in which system relations are declared: each column's name, type and value.

use bennu_binder::SystemView;
use bennu_table::Oid;
use bennu_types::{Result, Timestamp, Type, Value};

use crate::context::Context;
use crate::rows::Rows;

/// A relation whose rows are made here.
pub(super) struct Supplied {
    pub view: SystemView,
    pub rows: fn(&Context) -> Result<Rows>,
}

/// Defines `RELATIONS`. The leading name is that of the [`Context`] in the expressions.
macro_rules! relations {
    ($context:ident; $(
        $content:ident $name:ident $oid:literal for $row:pat in $rows:expr => {
            $($column:ident: $ty:ident = $value:expr,)*
        }
    )*) => {
        pub(super) static RELATIONS: &[super::declare::Supplied] = &[$(super::declare::Supplied {
            view: super::declare::view!($content $name $oid $($column $ty)*),
            rows: |$context| {
                use super::declare::{Cell, types};
                let _ = $context;
                let mut rows = crate::rows::Rows::new([$(types::$ty),*].len());
                for $row in $rows {
                    rows.push([$(Cell::into_value($value, types::$ty)),*]);
                }
                Ok(rows)
            },
        }),*];
    };
}

/// Defines `RELATIONS`, for tables without rows.
macro_rules! empty_relations {
    ($($name:ident $oid:literal ($($column:ident $ty:ident),*);)*) => {
        pub(super) static RELATIONS: &[super::declare::Supplied] = &[$(super::declare::Supplied {
            view: super::declare::view!(Table $name $oid $($column $ty)*),
            rows: |_| Ok(crate::rows::Rows::default()),
        }),*];
    };
}

macro_rules! view {
    ($content:ident $name:ident $oid:literal $($column:ident $ty:ident)*) => {
        bennu_binder::SystemView {
            oid: bennu_table::Oid($oid),
            schema: bennu_binder::PG_CATALOG,
            name: stringify!($name),
            content: bennu_binder::SystemContent::$content(&[
                $((stringify!($column), super::declare::types::$ty)),*
            ]),
        }
    };
}

pub(super) use {empty_relations, relations, view};

/// The types by their names in `pg_type`.
#[allow(non_upper_case_globals)]
pub(super) mod types {
    use bennu_types::{RegKind, Type};

    pub const bool: Type = Type::Bool;
    pub const bytea: Type = Type::Bytea;
    pub const char: Type = Type::InternalChar;
    pub const float4: Type = Type::Float4;
    pub const float8: Type = Type::Float8;
    pub const int2: Type = Type::Int2;
    pub const int2vector: Type = Type::Int2Vector;
    pub const int4: Type = Type::Int4;
    pub const int8: Type = Type::Int8;
    pub const name: Type = Type::Name;
    pub const numeric: Type = Type::Numeric(None);
    pub const oid: Type = Type::Oid;
    pub const oidvector: Type = Type::OidVector;
    pub const pg_node_tree: Type = Type::NodeTree;
    pub const regproc: Type = Type::Reg(RegKind::Proc);
    pub const text: Type = Type::Text;
    pub const timestamptz: Type = Type::TimestampTz(None);
    pub const xid: Type = Type::Xid;
    pub const _aclitem: Type = Type::array_of(Type::AclItem);
    pub const _char: Type = Type::array_of(char);
    pub const _int2: Type = Type::array_of(int2);
    pub const _oid: Type = Type::array_of(oid);
    pub const _regtype: Type = Type::array_of(Type::Reg(RegKind::Type));
    pub const _text: Type = Type::TEXT_ARRAY;
}

pub(super) const NULL: Value = Value::Null;

/// What can stand for the value of a column.
pub(super) trait Cell {
    fn into_value(self, ty: Type) -> Value;
}

macro_rules! cells {
    ($($($rust:ty),+ => |$cell:ident, $ty:pat_param| $value:expr;)*) => {$($(
        impl Cell for $rust {
            fn into_value(self, $ty: Type) -> Value {
                let $cell = self;
                $value
            }
        }
    )+)*};
}

cells! {
    Value => |value, _| value;
    bool => |truth, _| Value::Bool(truth);
    char => |letter, _| Value::InternalChar(letter as u8);
    &str, &String, String => |text, _| Value::text(text);
    Timestamp => |instant, _| Value::TimestampTz(instant);
    Oid => |oid, _| Value::Oid(oid.0);
    i16, u16, i32, u32 => |number, ty| i64::from(number).into_value(ty);
    u64, usize => |number, ty| (number as i64).into_value(ty);
    i64 => |number, ty| match ty {
        Type::Int2 => Value::Int2(number as i16),
        Type::Int4 => Value::Int4(number as i32),
        Type::Float4 => Value::float4(number as f32),
        Type::Oid | Type::Xid => Value::Oid(number as u32),
        Type::Reg(kind) => Value::unnamed_reg(kind, number as u32),
        _ => Value::Int8(number),
    };
}

impl<T: Cell> Cell for Option<T> {
    fn into_value(self, ty: Type) -> Value {
        self.map_or(Value::Null, |cell| cell.into_value(ty))
    }
}

/// The catalog has NULL in place of an empty array.
impl<T: Cell> Cell for Vec<T> {
    fn into_value(self, ty: Type) -> Value {
        let items: Vec<_> = self.into_iter().map(|item| item.into_value(ty.scalar())).collect();
        match ty {
            Type::Array(_) if items.is_empty() => Value::Null,
            Type::Array(element) => Value::array(element.ty(), items),
            _ => Value::vector(ty, items),
        }
    }
}

/// The ids of the system tables that other rows name as the class of an object.
pub(super) mod class {
    use bennu_table::Oid;

    pub const DATABASE: Oid = Oid(1262);
    pub const ROLE: Oid = Oid(1260);
    pub const SCHEMA: Oid = Oid(2615);
    pub const RELATION: Oid = Oid(1259);
    pub const DEFAULT: Oid = Oid(2604);
    pub const CONSTRAINT: Oid = Oid(2606);
    pub const RULE: Oid = Oid(2618);
    pub const EXTENSION: Oid = Oid(3079);
    pub const WRAPPER: Oid = Oid(2328);
    pub const SERVER: Oid = Oid(1417);
}
