//! Functions that read the catalog, which the session's [`CatalogReader`] does for them.
//!
//! As in PostgreSQL, an id that no object has gives NULL, while a name that none has is an error.

use bennu_types::{Interval, Privileges, RegKind, Result, SqlState, TimeZone, Type, Value};

use super::privileges;
use crate::declare::{Argument, Name, Oid, Optional, Outcome, Relation, Rest, overloads};
use crate::function::Call;
use crate::sets::{Rows, sets};
use crate::signature::Parameter;
use crate::{CatalogReader, Defined, Extent};

/// Defines the wrapper of a value whose SQL type is all that matters here.
macro_rules! wrappers {
    ($($name:ident: $ty:expr;)*) => {$(
        struct $name(Value);

        impl Argument<'_> for $name {
            const PARAMETER: Parameter = Parameter::Of($ty);

            fn read(call: &Call, position: usize) -> Option<Self> {
                call.values.get(position).filter(|value| !value.is_null()).cloned().map($name)
            }
        }

        impl Outcome for $name {
            const RETURNS: Parameter = Parameter::Of($ty);

            fn into_value(self) -> Result<Value> {
                Ok(self.0)
            }
        }
    )*};
}

wrappers! {
    Letter: Type::InternalChar;
    Tree: Type::NodeTree;
    Acl: Type::array_of(Type::AclItem);
    Class: Type::Reg(RegKind::Class);
    Kind: Type::Reg(RegKind::Type);
    Schema: Type::Reg(RegKind::Namespace);
    Role: Type::Reg(RegKind::Role);
}

const NO_TEXT: Option<String> = None;

overloads! { call;
    "format_type"(ty: Oid, modifier: Option<i32>) -> String [stable, total] = format_type(ty, modifier);
    "pg_get_userbyid"(role: Oid) -> Name<String> [stable] = Name(match call.catalog()?.role_name(role.0) {
        Some(name) => name.to_owned(),
        None => format!("unknown (OID={})", role.0),
    });

    "pg_get_expr"(tree: Tree, _table: Oid, pretty: Optional<bool>) -> Option<String> [stable] =
        call.catalog()?.expression(tree.0.as_str().unwrap_or_default(), pretty.or(false))?;
    "pg_get_constraintdef"(oid: Oid, pretty: Optional<bool>) -> Option<String> [stable] =
        call.catalog()?.definition(Defined::Constraint, oid.0, pretty.or(false))?;
    "pg_get_indexdef"(index: Oid) -> Option<String> [stable] =
        call.catalog()?.definition(Defined::Index { column: 0 }, index.0, false)?;
    "pg_get_indexdef"(index: Oid, column: i32, pretty: bool) -> Option<String> [stable] = {
        let column = usize::try_from(column).unwrap_or(usize::MAX);
        call.catalog()?.definition(Defined::Index { column }, index.0, pretty)?
    };
    "pg_get_viewdef"(view: Oid, pretty: Optional<bool>) -> Option<String> [stable] =
        call.catalog()?.definition(Defined::View, view.0, pretty.or(false))?;
    "pg_get_viewdef"(view: &str, pretty: Optional<bool>) -> Option<String> [stable] = {
        let view = call.catalog()?.find_object(RegKind::Class, view)?;
        call.catalog()?.definition(Defined::View, view, pretty.or(false))?
    };
    "pg_get_ruledef"(rule: Oid, pretty: Optional<bool>) -> Option<String> [stable] =
        call.catalog()?.definition(Defined::Rule, rule.0, pretty.or(false))?;
    // No object of these kinds has an id.
    "pg_get_triggerdef"(_trigger: Oid, _pretty: Optional<bool>) -> Option<String> [stable] = NO_TEXT;
    "pg_get_functiondef" | "pg_get_function_arguments" | "pg_get_function_identity_arguments"
        | "pg_get_function_result" | "pg_get_partkeydef" | "pg_get_statisticsobjdef"
        | "pg_get_statisticsobjdef_columns"(_object: Oid) -> Option<String> [stable] = NO_TEXT;
    "pg_function_is_visible" | "pg_operator_is_visible" | "pg_statistics_obj_is_visible"
        | "pg_conversion_is_visible" | "pg_opfamily_is_visible" | "pg_ts_config_is_visible"
        | "pg_ts_dict_is_visible"(_object: Oid) -> Option<bool> [stable] = None;
    "pg_tablespace_location"(_tablespace: Oid) -> &str [stable] = "";

    "pg_table_is_visible"(relation: Oid) -> Option<bool> [stable] =
        call.catalog()?.is_visible(relation.0);
    "pg_type_is_visible"(ty: Oid) -> Option<bool> [stable, total] = Type::from_oid(ty.0).map(|_| true);
    // All of them are in pg_catalog.
    "pg_collation_is_visible" | "pg_opclass_is_visible"(_object: Oid) -> bool [stable, total] = true;
    // There are no temporary schemas.
    "pg_is_other_temp_schema"(_schema: Oid) -> bool [stable, total] = false;
    "pg_my_temp_schema"() -> Oid [stable, total] = Oid(0);
    "pg_relation_is_publishable"(relation: Relation) -> Option<bool> [stable] = {
        let catalog = call.catalog()?;
        catalog.is_visible(relation.0).map(|_| catalog.is_table(relation.0))
    };

    "to_regclass"(name: &str) -> Class [stable] = Class(look_up(call, name)?);
    "to_regtype"(name: &str) -> Kind [stable] = Kind(look_up(call, name)?);
    "to_regnamespace"(name: &str) -> Schema [stable] = Schema(look_up(call, name)?);
    "to_regrole"(name: &str) -> Role [stable] = Role(look_up(call, name)?);

    "obj_description" | "shobj_description"(object: Oid, class: Optional<Name<&str>>) -> Option<&str>
        [stable] = call.catalog()?.comment(class.0.map(|class| class.0), object.0, 0);
    "col_description"(relation: Oid, column: i32) -> Option<&str> [stable] =
        call.catalog()?.comment(Some("pg_class"), relation.0, column);

    "pg_relation_size" | "pg_table_size"(relation: Relation) -> Option<i64> [volatile] =
        call.catalog()?.size(relation.0, Extent::Own)?;
    "pg_indexes_size"(table: Relation) -> Option<i64> [volatile] =
        call.catalog()?.size(table.0, Extent::Indexes)?;
    "pg_total_relation_size"(relation: Relation) -> Option<i64> [volatile] =
        call.catalog()?.size(relation.0, Extent::Total)?;
    "pg_database_size"(database: Oid) -> Option<i64> [volatile] =
        call.catalog()?.size(database.0, Extent::Total)?;
    "pg_database_size"(database: Name<&str>) -> Option<i64> [volatile] =
        call.catalog()?.size(call.catalog()?.find_database(database.0)?, Extent::Total)?;
    "pg_sequence_last_value"(sequence: Relation) -> Option<i64> [volatile] = {
        let any_of = Privileges::SELECT | Privileges::USAGE;
        call.catalog()?.sequence_position(sequence.0, any_of)?.filter(|it| it.1).map(|it| it.0)
    };

    "acldefault"(kind: Letter, owner: Oid) -> Acl [stable] = {
        let owner = call.catalog()?.role_name(owner.0).map_or(owner.0.to_string(), str::to_owned);
        Acl(privileges::initial(&kind.0, &owner)?)
    };
    "has_table_privilege" | "has_any_column_privilege" | "has_column_privilege"
        | "has_sequence_privilege" | "has_schema_privilege" | "has_database_privilege"
        | "has_type_privilege" | "pg_has_role"(arguments: Rest) -> Option<bool> [stable] =
        privileges::inquire(call, arguments.values)?;
}

sets! { call;
    "pg_get_sequence_data"(sequence: Relation) -> ("last_value": i64, "is_called": bool) = {
        let position = call.catalog()?.sequence_position(sequence.0, Privileges::SELECT)?;
        let (value, is_called) = position.unzip();
        Rows::of([call.function.record(vec![value.into_value()?, is_called.into_value()?])].into_iter())
    };
    "pg_get_keywords"()
        -> ("word": &str, "catcode": Letter, "barelabel": bool, "catdesc": &str, "baredesc": &str) =
        Rows::of(call.catalog()?.keywords().into_iter().map(|(word, letter, is_bare)| {
            let category = match letter {
                b'R' => "reserved",
                b'T' => "reserved (can be function or type name)",
                _ => "unreserved (cannot be function or type name)",
            };
            call.function.record(vec![
                Value::text(word),
                Value::InternalChar(letter),
                Value::Bool(is_bare),
                Value::text(category),
                Value::text(if is_bare { "can be bare label" } else { "requires AS" }),
            ])
        }));
    "pg_timezone_names"()
        -> ("name": &str, "abbrev": &str, "utc_offset": Interval, "is_dst": bool) = {
        let now = call.session.transaction_time();
        Rows::of(TimeZone::all().map(|zone| {
            let micros = i64::from(zone.offset_at(now)) * 1_000_000;
            call.function.record(vec![
                Value::text(zone.name()),
                Value::text(zone.abbreviation_at(now).as_str()),
                Value::Interval(Interval { micros, ..Interval::ZERO }),
                Value::Bool(zone.is_saving_daylight_at(now)),
            ])
        }))
    };
    // Only a partition has ancestors, and nothing is an extension.
    "pg_partition_ancestors"(_relation: Relation) -> ("relid": Class) = Ok(Rows::none());
    "pg_available_extensions"() -> ("name": Name<&str>, "default_version": &str, "comment": &str) =
        Ok(Rows::none());
    "aclexplode"(items: Acl)
        -> ("grantor": Oid, "grantee": Oid, "privilege_type": &str, "is_grantable": bool) =
        privileges::explode(call, &items.0);
}

impl<'a> Call<'a> {
    pub(crate) fn catalog(&self) -> Result<&'a dyn CatalogReader> {
        self.session.catalog()
    }
}

fn format_type(Oid(oid): Oid, modifier: Option<i32>) -> String {
    match Type::from_oid(oid).map(|ty| ty.with_modifier(modifier.unwrap_or(-1))) {
        // `character` would be read back with a length of one.
        Some(ty) if ty.scalar() == Type::Char(None) && modifier.is_some() => {
            ty.to_string().replace("character", "bpchar")
        }
        Some(ty) => ty.to_string(),
        None => if oid == 0 { "-" } else { "???" }.to_owned(),
    }
}

/// NULL for a name that is well formed and means nothing.
fn look_up(call: &Call, name: &str) -> Result<Value> {
    match call.catalog()?.to_object(&Value::text(name), call.function.returns) {
        Err(error)
            if ![SqlState::SYNTAX_ERROR, SqlState::INSUFFICIENT_PRIVILEGE]
                .contains(&error.state) =>
        {
            Ok(Value::Null)
        }
        found => found,
    }
}
