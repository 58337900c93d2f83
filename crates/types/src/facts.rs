//! What PostgreSQL's `pg_type` says of each type.

use crate::{Element, RegKind, Type};

/// The families within which overloads and common types are resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    Unknown,
    Pseudo,
    Boolean,
    Numeric,
    String,
    DateTime,
    Timespan,
    UserDefined,
    Array,
    Internal,
}

impl Category {
    /// The letter in `typcategory`.
    pub fn code(self) -> u8 {
        match self {
            Self::Unknown => b'X',
            Self::Pseudo => b'P',
            Self::Boolean => b'B',
            Self::Numeric => b'N',
            Self::String => b'S',
            Self::DateTime => b'D',
            Self::Timespan => b'T',
            Self::UserDefined => b'U',
            Self::Array => b'A',
            Self::Internal => b'Z',
        }
    }
}

pub(crate) struct Facts {
    pub oid: u16,
    /// Zero if there are no arrays of the type.
    pub array_oid: u16,
    /// An underscore, and the type's own internal name.
    array_name: &'static str,
    pub sql_name: &'static str,
    size: i16,
    category: Category,
}

/// The object ids of [`Type::ALL`] and of their arrays, packed so that a search is quick.
const OIDS: [(u16, u16); Type::ALL.len()] = {
    let mut oids = [(0, 0); Type::ALL.len()];
    let mut place = 0;
    while place < oids.len() {
        let facts = Type::ALL[place].facts();
        oids[place] = (facts.oid, facts.array_oid);
        place += 1;
    }
    oids
};

impl Type {
    /// For an array, those of its element.
    #[rustfmt::skip]
    pub(crate) const fn facts(self) -> Facts {
        use Category::{Array, Boolean, DateTime, Internal, Numeric, Pseudo, String};
        use Category::{Timespan, Unknown, UserDefined};
        let (oid, array_oid, array_name, sql_name, size, category) = match self {
            Self::Array(element) => return element.plain().facts(),
            Self::Unknown => (705, 0, "_unknown", "unknown", -2, Unknown),
            Self::Void => (2278, 0, "_void", "void", 4, Pseudo),
            Self::Bool => (16, 1000, "_bool", "boolean", 1, Boolean),
            Self::Int2 => (21, 1005, "_int2", "smallint", 2, Numeric),
            Self::Int4 => (23, 1007, "_int4", "integer", 4, Numeric),
            Self::Int8 => (20, 1016, "_int8", "bigint", 8, Numeric),
            Self::Float4 => (700, 1021, "_float4", "real", 4, Numeric),
            Self::Float8 => (701, 1022, "_float8", "double precision", 8, Numeric),
            Self::Numeric(_) => (1700, 1231, "_numeric", "numeric", -1, Numeric),
            Self::Text => (25, 1009, "_text", "text", -1, String),
            Self::Varchar(_) => (1043, 1015, "_varchar", "character varying", -1, String),
            Self::Char(_) => (1042, 1014, "_bpchar", "character", -1, String),
            Self::Bytea => (17, 1001, "_bytea", "bytea", -1, UserDefined),
            Self::Date => (1082, 1182, "_date", "date", 4, DateTime),
            Self::Time(_) => (1083, 1183, "_time", "time without time zone", 8, DateTime),
            Self::Timestamp(_) =>
                (1114, 1115, "_timestamp", "timestamp without time zone", 8, DateTime),
            Self::TimestampTz(_) =>
                (1184, 1185, "_timestamptz", "timestamp with time zone", 8, DateTime),
            Self::Interval | Self::LimitedInterval(_) => (1186, 1187, "_interval", "interval", 16, Timespan),
            Self::Uuid => (2950, 2951, "_uuid", "uuid", 16, UserDefined),
            Self::Json => (114, 199, "_json", "json", -1, UserDefined),
            Self::Jsonb => (3802, 3807, "_jsonb", "jsonb", -1, UserDefined),
            Self::Record => (2249, 2287, "_record", "record", -1, Pseudo),
            Self::Oid => (26, 1028, "_oid", "oid", 4, Numeric),
            Self::Xid => (28, 1011, "_xid", "xid", 4, UserDefined),
            Self::Name => (19, 1003, "_name", "name", 64, String),
            Self::InternalChar => (18, 1002, "_char", "\"char\"", 1, Internal),
            Self::Reg(RegKind::Class) => (2205, 2210, "_regclass", "regclass", 4, Numeric),
            Self::Reg(RegKind::Type) => (2206, 2211, "_regtype", "regtype", 4, Numeric),
            Self::Reg(RegKind::Proc) => (24, 1008, "_regproc", "regproc", 4, Numeric),
            Self::Reg(RegKind::Procedure) =>
                (2202, 2207, "_regprocedure", "regprocedure", 4, Numeric),
            Self::Reg(RegKind::Namespace) =>
                (4089, 4090, "_regnamespace", "regnamespace", 4, Numeric),
            Self::Reg(RegKind::Role) => (4096, 4097, "_regrole", "regrole", 4, Numeric),
            Self::NodeTree => (194, 0, "_pg_node_tree", "pg_node_tree", -1, Internal),
            Self::AclItem => (1033, 1034, "_aclitem", "aclitem", 16, UserDefined),
            Self::Int2Vector => (22, 0, "_int2vector", "int2vector", -1, Array),
            Self::OidVector => (30, 0, "_oidvector", "oidvector", -1, Array),
        };
        Facts { oid, array_oid, array_name, sql_name, size, category }
    }

    pub fn oid(self) -> u32 {
        let facts = self.facts();
        if self.is_array() { facts.array_oid } else { facts.oid }.into()
    }

    pub const fn from_oid(oid: u32) -> Option<Self> {
        let mut place = 0;
        while place < OIDS.len() && oid != 0 {
            let (own, of_array) = OIDS[place];
            if own as u32 == oid {
                return Some(Self::ALL[place]);
            } else if of_array as u32 == oid {
                return Some(Self::Array(Element::new(Self::ALL[place])));
            }
            place += 1;
        }
        None
    }

    /// The name in `pg_type`, such as `int4` or `_int4`.
    pub fn internal_name(self) -> &'static str {
        &self.facts().array_name[usize::from(!self.is_array())..]
    }

    /// The size that a RowDescription reports; negative if it varies.
    pub fn wire_size(self) -> i16 {
        if self.is_array() { -1 } else { self.facts().size }
    }

    pub fn category(self) -> Category {
        match self.facts().category {
            Category::Pseudo => Category::Pseudo,
            _ if self.is_array() => Category::Array,
            category => category,
        }
    }

    /// Whether an ambiguity within the type's category is settled in its favour.
    pub fn is_preferred(self) -> bool {
        matches!(self, Self::Bool | Self::Float8 | Self::Oid | Self::Text)
            || matches!(self, Self::TimestampTz(_) | Self::Interval | Self::LimitedInterval(_))
    }

    /// `typarray`, which is zero if there are no arrays of the type.
    pub fn array_oid(self) -> u32 {
        self.array().map_or(0, Self::oid)
    }

    /// `typelem`, which is zero if the type takes no subscript.
    pub fn element_oid(self) -> u32 {
        match self {
            Self::Name => Self::InternalChar.oid(),
            _ => self.element().map_or(0, Self::oid),
        }
    }

    /// `typbyval`.
    pub fn is_by_value(self) -> bool {
        (1..=8).contains(&self.wire_size())
    }

    /// The letter in `typalign`.
    pub fn alignment(self) -> u8 {
        match (self, self.wire_size()) {
            (Self::Array(element), _) if element.plain().alignment() == b'd' => b'd',
            (Self::Record | Self::Interval | Self::LimitedInterval(_) | Self::AclItem, _)
            | (_, 8) => b'd',
            (Self::Unknown | Self::Name | Self::Uuid, _) | (_, 1) => b'c',
            (_, 2) => b's',
            _ => b'i',
        }
    }

    /// The letter in `typstorage`.
    pub fn storage(self) -> u8 {
        match self {
            Self::Numeric(_) => b'm',
            Self::Int2Vector | Self::OidVector => b'p',
            _ if self.wire_size() == -1 => b'x',
            _ => b'p',
        }
    }

    /// `typcollation`: the database's default for strings, `C` for names, and otherwise zero.
    pub fn collation_oid(self) -> u32 {
        match self.scalar() {
            Self::Text | Self::Varchar(_) | Self::Char(_) | Self::NodeTree => 100,
            Self::Name => 950,
            _ => 0,
        }
    }
}
