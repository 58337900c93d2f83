//! Roles, their memberships and settings, and how owners and grants are shown.

use bennu_table::{Access, Catalog, Oid, Role};
use bennu_types::{AclItem, Timestamp, Type, Value};

use super::declare::relations;

relations! { context;
    Table pg_authid 1260 for role in context.catalog.roles() => {
        oid: oid = role.oid, rolname: name = &role.name, rolsuper: bool = role.is_superuser,
        rolinherit: bool = role.inherits, rolcreaterole: bool = role.creates_roles,
        rolcreatedb: bool = role.creates_databases, rolcanlogin: bool = role.logs_in,
        rolreplication: bool = role.replicates, rolbypassrls: bool = role.bypasses_row_security,
        rolconnlimit: int4 = role.connection_limit.map_or(-1, i64::from),
        rolpassword: text = role.verifier.as_ref(),
        rolvaliduntil: timestamptz = role.valid_until.and_then(Timestamp::from_raw),
    }

    Table pg_auth_members 1261 for (member, own) in context.catalog.roles().flat_map(|member| {
        member.memberships.iter().map(|membership| (member.oid, membership))
    }) => {
        oid: oid = own.oid, roleid: oid = own.role, member: oid = member, grantor: oid = own.grantor,
        admin_option: bool = own.is_admin, inherit_option: bool = own.inherits,
        set_option: bool = own.may_set,
    }

    Table pg_db_role_setting 2964 for (database, role, values) in settings(&context.catalog) => {
        setdatabase: oid = database, setrole: oid = role, setconfig: _text = values,
    }
}

fn settings(catalog: &Catalog) -> impl Iterator<Item = (Oid, Oid, Vec<String>)> {
    let of_role = move |role: &Role, database: Option<Oid>| {
        let own = role.settings.iter().filter(|own| own.database == database);
        let values: Vec<_> = own.map(|own| format!("{}={}", own.name, own.value)).collect();
        (!values.is_empty()).then(|| (database.unwrap_or_default(), role.oid, values))
    };
    catalog.roles().flat_map(move |role| {
        let databases = [None].into_iter().chain(catalog.databases().map(|it| Some(it.oid)));
        databases.filter_map(move |database| of_role(role, database))
    })
}

/// An `aclitem[]`, or NULL for what an object starts with.
pub(super) fn acl(catalog: &Catalog, access: &Access) -> Value {
    let Some(grants) = &access.grants else { return Value::Null };
    let items = grants.iter().map(|grant| AclItem {
        grantee: catalog.role_name(grant.grantee).to_owned(),
        grantor: catalog.role_name(grant.grantor).to_owned(),
        privileges: grant.privileges,
        grantable: grant.grantable,
    });
    Value::array(Type::AclItem, items.map(|item| Value::text(item.to_string())).collect())
}
