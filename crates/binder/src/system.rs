//! What is built in and has an id: system relations, schemas and types. With the catalog's
//! own objects, these are what the `reg` types name.

use bennu_syntax::{Name, parse_name, parse_type};
use bennu_table::{Oid, Relation};
use bennu_types::{Category, RegKind, Result, SqlError, Type, Value, quote_identifier};

use crate::Names;
use crate::errors::{error, unlocated};

pub const PG_CATALOG: Oid = Oid(11);
pub const INFORMATION_SCHEMA: Oid = Oid(13328);
pub const SYSTEM_SCHEMAS: [(Oid, &str); 2] =
    [(PG_CATALOG, "pg_catalog"), (INFORMATION_SCHEMA, "information_schema")];

/// A relation of `pg_catalog` or `information_schema`.
#[derive(Debug, PartialEq, Eq)]
pub struct SystemView {
    pub oid: Oid,
    pub schema: Oid,
    pub name: &'static str,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// The caller supplies the rows, which depend on the catalog. `tableoid` follows the columns.
    Table(&'static [(&'static str, Type)]),
    /// The caller supplies the rows, which tell the state of the server.
    Report(&'static [(&'static str, Type)]),
    /// SQL over other system relations.
    Query(&'static str),
}

impl SystemView {
    /// Whether it holds the verifiers of passwords, and so is not for everybody to read.
    pub fn is_secret(&self) -> bool {
        matches!(self.name, "pg_authid" | "pg_shadow")
    }

    pub(crate) fn noun(&self) -> &'static str {
        if matches!(self.content, Content::Table(_)) { "table" } else { "view" }
    }
}

pub(crate) fn system_schema(name: &str) -> Option<Oid> {
    SYSTEM_SCHEMAS.iter().find(|(_, own)| *own == name).map(|(oid, _)| *oid)
}

const DIRECTIONS: [&str; 4] = ["in", "out", "recv", "send"];
/// No object of PostgreSQL's has an id from here to 9999.
const FIRST_ROUTINE: u32 = 9000;

/// Clients tell types apart by the names of the functions that read and write them. `direction` is
/// one of `in`, `out`, `recv` and `send`.
pub fn type_routine(ty: Type, direction: &str) -> Value {
    let plain = ty.unconstrained();
    let place = Type::ALL.iter().position(|own| *own == plain).unwrap_or(Type::ALL.len());
    let turn = DIRECTIONS.iter().position(|own| *own == direction).unwrap_or_default();
    let is_joined = !matches!(ty.category(), Category::DateTime | Category::Timespan)
        && !matches!(plain, Type::Numeric(_) | Type::Uuid | Type::Json | Type::Jsonb)
        && !matches!(plain, Type::Record | Type::Void | Type::NodeTree | Type::Array(_));
    let stem = if ty.is_array() { "array" } else { ty.internal_name() };
    let name = format!("{stem}{}{direction}", if is_joined { "" } else { "_" });
    Value::reg(RegKind::Proc, FIRST_ROUTINE + (place * DIRECTIONS.len() + turn) as u32, name)
}

fn routines() -> impl Iterator<Item = (u32, String)> {
    let types = Type::ALL.into_iter().chain([Type::TEXT_ARRAY]);
    let all = types.flat_map(|ty| DIRECTIONS.map(|direction| type_routine(ty, direction)));
    all.filter_map(|routine| match routine {
        Value::Reg(routine) => Some((routine.oid, routine.name.to_string())),
        _ => None,
    })
}

impl Names {
    /// `pg_catalog` is searched before any other schema.
    pub fn system_view(&self, name: &Name) -> Option<&'static SystemView> {
        let is_searched = || self.search_path.iter().any(|schema| schema == SYSTEM_SCHEMAS[1].1);
        let schema = match name.schema.as_deref() {
            Some(schema) => system_schema(schema)?,
            None if name.name.starts_with("pg_") => PG_CATALOG,
            None if is_searched() && matches!(self.find_relation(name), Ok(None)) => {
                INFORMATION_SCHEMA
            }
            None => return None,
        };
        self.check_database(name).ok()?;
        let mut views = self.system_views.iter().copied();
        views.find(|view| view.schema == schema && view.name == name.name)
    }

    /// The schema and name of a relation of this database.
    fn relation_place(&self, oid: Oid) -> Option<(Oid, &str)> {
        let Some(relation) = self.catalog.relation(oid) else {
            let view = self.system_views.iter().find(|view| view.oid == oid)?;
            return Some((view.schema, view.name));
        };
        let schema = self.catalog.schema(relation.schema())?;
        (schema.database == self.database).then(|| (schema.oid, relation.name()))
    }

    pub fn schema_name(&self, oid: Oid) -> Option<&str> {
        let own = self.catalog.schema(oid).filter(|schema| schema.database == self.database);
        let system = || SYSTEM_SCHEMAS.iter().find(|(own, _)| *own == oid).map(|(_, name)| *name);
        own.map(|schema| schema.name.as_str()).or_else(system)
    }

    fn find_any_relation(&self, name: &Name) -> Result<Option<Oid>> {
        match self.system_view(name) {
            Some(view) => Ok(Some(view.oid)),
            None => Ok(self.find_relation(name)?.map(Relation::oid)),
        }
    }

    /// Whether a relation's bare name finds it. `None` if there is no such relation.
    pub fn is_visible(&self, oid: Oid) -> Option<bool> {
        let bare = Name { name: self.relation_place(oid)?.1.to_owned(), ..Name::default() };
        Some(self.find_any_relation(&bare) == Ok(Some(oid)))
    }

    /// A relation's name with its schema, as SQL spells it.
    pub fn qualified_name(&self, oid: Oid) -> Option<String> {
        let (schema, name) = self.relation_place(oid)?;
        Some(format!("{}.{}", quote_identifier(self.schema_name(schema)?), quote_identifier(name)))
    }

    /// The shortest name by which SQL reaches a relation.
    pub fn shortest_name(&self, oid: Oid) -> Option<String> {
        match self.is_visible(oid)? {
            true => Some(quote_identifier(self.relation_place(oid)?.1).into_owned()),
            false => self.qualified_name(oid),
        }
    }

    /// An id with the name of its object, or as a number if there is none.
    pub fn object(&self, kind: RegKind, id: u32) -> Value {
        let quoted = |name: &str| quote_identifier(name).into_owned();
        let name = match kind {
            RegKind::Class => self.shortest_name(Oid(id)),
            RegKind::Type => Type::from_oid(id).map(|ty| ty.to_string()),
            RegKind::Namespace => self.schema_name(Oid(id)).map(quoted),
            RegKind::Role => self.catalog.role(Oid(id)).map(|role| quoted(&role.name)),
            RegKind::Proc | RegKind::Procedure => {
                routines().find(|routine| routine.0 == id).map(|routine| routine.1)
            }
        };
        name.map_or_else(|| Value::unnamed_reg(kind, id), |name| Value::reg(kind, id, name))
    }

    /// The id of the object that a text names, as SQL would spell the name.
    pub fn find_object(&self, kind: RegKind, text: &str) -> Result<u32> {
        let name = || parse_name(text).map(|name| Name { location: None, ..name });
        let simple = || match name()? {
            Name { schema: None, name, .. } => Ok(name),
            _ => Err(error!(INVALID_NAME, "invalid name syntax")),
        };
        match kind {
            RegKind::Class => {
                let name = name()?;
                let missing = || error!(UNDEFINED_TABLE, "relation \"{name}\" does not exist");
                Ok(self.find_any_relation(&name)?.ok_or_else(missing)?.0)
            }
            RegKind::Type => parse_type(text).map(Type::oid).map_err(unlocated),
            RegKind::Namespace => {
                let name = simple()?;
                system_schema(&name).map_or_else(|| Ok(self.schema(&name)?.oid.0), |oid| Ok(oid.0))
            }
            RegKind::Role => {
                let name = simple()?;
                let role = self.catalog.find_role(&name).map(|role| role.oid.0);
                role.ok_or_else(|| error!(UNDEFINED_OBJECT, "role \"{name}\" does not exist"))
            }
            RegKind::Proc | RegKind::Procedure => {
                let name = name().ok().map(|name| name.name);
                let routine = routines().find(|routine| Some(&routine.1) == name.as_ref());
                let lacking = || SqlError::unsupported(format_args!("the id of function {text}"));
                routine.map(|routine| routine.0).ok_or_else(lacking)
            }
        }
    }

    /// Reads the text form of a `reg` type, or of an array of one: a name or a number.
    pub fn read_object(&self, text: &str, ty: Type) -> Result<Value> {
        self.to_object(&Value::text(text), ty)
    }

    /// Converts text, an id or an array of either to a `reg` type or an array of one.
    pub fn to_object(&self, value: &Value, ty: Type) -> Result<Value> {
        let kind = match (value, ty) {
            (Value::Null, _) => return Ok(Value::Null),
            (_, Type::Reg(kind)) => kind,
            (Value::Text(text), _) => {
                return self.to_object(&Type::TEXT_ARRAY.parse(text, &self.style)?, ty);
            }
            (Value::Array(array), Type::Array(element)) => {
                let items = array.items().iter().map(|item| self.to_object(item, element.ty()));
                return Value::array_from(
                    element.ty(),
                    array.lower(),
                    items.collect::<Result<_>>()?,
                );
            }
            _ => return Err(SqlError::internal(format!("{ty} names no object"))),
        };
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let id = match value {
            Value::Text(text) if text == "-" => 0,
            Value::Text(text) if !is_number(text) => self.find_object(kind, text)?,
            _ => {
                let (from, fit) = (value.natural_type(), bennu_types::Fit::Explicit);
                let id = bennu_types::cast::cast(value, from, Type::Oid, fit, &self.style)?;
                id.as_oid().unwrap_or_default()
            }
        };
        Ok(self.object(kind, id))
    }
}
