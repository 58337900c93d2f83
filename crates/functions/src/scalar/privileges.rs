//! What the functions that ask about privileges, or take an `aclitem` apart, have in common.

use bennu_types::{
    AclItem, Privileges, RegKind, Result, SqlError, SqlState, Type, Value, quote_identifier,
};

use super::invalid_parameter;
use crate::function::Call;
use crate::sets::Rows;
use crate::{CatalogReader, Secured};

/// The items that an object of some kind starts with.
pub(super) fn initial(kind: &Value, owner: &str) -> Result<Value> {
    let letter = if let Value::InternalChar(letter) = kind { *letter } else { 0 };
    let (public, own) = match letter {
        b'r' => ("", "arwdDxtm"),
        b's' => ("", "rwU"),
        b'n' => ("", "UC"),
        b'd' => ("Tc", "CTc"),
        b'f' => ("X", "X"),
        b'l' | b'T' => ("U", "U"),
        b'F' | b'S' => ("", "U"),
        b'L' => ("", "rw"),
        b't' => ("", "C"),
        b'p' => ("", "sA"),
        b'c' => ("", ""),
        _ => {
            let message = format!("unrecognized object type abbreviation: {}", char::from(letter));
            return Err(invalid_parameter(message));
        }
    };
    let grants = [("", public), (owner, own)].into_iter().filter(|grant| !grant.1.is_empty());
    let items = grants.map(|(grantee, letters)| AclItem {
        grantee: grantee.to_owned(),
        grantor: owner.to_owned(),
        privileges: Privileges::of_letters(letters),
        grantable: Privileges::NONE,
    });
    Ok(Value::array(Type::AclItem, items.map(|item| Value::text(item.to_string())).collect()))
}

pub(super) fn explode(call: &Call, items: &Value) -> Result<Rows> {
    let role = |name: &str| match name {
        "" => Ok(Value::Oid(0)),
        _ => call.catalog()?.find_object(RegKind::Role, &quote_identifier(name)).map(Value::Oid),
    };
    let items = items.as_array().into_iter().flat_map(|array| array.items());
    let items: Vec<_> = items.filter_map(|item| AclItem::parse(item.as_str()?)).collect();
    Rows::of(items.iter().flat_map(|item| {
        item.privileges.each().map(move |(privilege, _, name)| {
            call.function.record(vec![
                role(&item.grantor)?,
                role(&item.grantee)?,
                Value::text(name),
                Value::Bool(item.grantable.contains(privilege)),
            ])
        })
    }))
}

/// The arguments are perhaps a role, then the object, perhaps its column, and a list of privileges,
/// any of which will do.
pub(super) fn inquire(call: &Call, values: &[Value]) -> Result<Option<bool>> {
    let (name, catalog) = (call.function.kind.name(), call.catalog()?);
    let current = Value::text(call.session.user());
    let (role, object, column, wanted) = match (name == "has_column_privilege", values) {
        _ if values.iter().any(Value::is_null) => return Ok(None),
        (false, [object, wanted]) => (&current, object, None, wanted),
        (false, [role, object, wanted]) => (role, object, None, wanted),
        (true, [object, column, wanted]) => (&current, object, Some(column), wanted),
        (true, [role, object, column, wanted]) => (role, object, Some(column), wanted),
        _ => {
            let message = format!("function {name} with {} arguments does not exist", values.len());
            return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message));
        }
    };
    let role = match role.as_str() {
        Some("public") if name != "pg_has_role" => 0,
        _ => id_of(role, RegKind::Role, catalog)?,
    };
    let wanted = wanted.as_str().unwrap_or_default().split(',').map(str::trim);
    let relation = || id_of(object, RegKind::Class, catalog);
    let (kind, oid, possible) = match name {
        "pg_has_role" => {
            let standing = catalog.standing(role, id_of(object, RegKind::Role, catalog)?);
            return any_of(wanted, |word, option| {
                let place = ["MEMBER", "USAGE", "SET"].iter().position(|own| *own == word)?;
                Some(standing[if option.is_some() { 3 } else { place }])
            })
            .map(Some);
        }
        "has_type_privilege" => {
            let exists = Type::from_oid(id_of(object, RegKind::Type, catalog)?).is_some();
            let answer = any_of(wanted, |word, _| (word == "USAGE").then_some(true))?;
            return Ok(exists.then_some(answer));
        }
        "has_database_privilege" => {
            let named = object.as_str().map(|name| catalog.find_database(name));
            (Secured::Database, named.unwrap_or_else(relation)?, Privileges::ALL_OF_DATABASE)
        }
        "has_schema_privilege" => (
            Secured::Schema,
            id_of(object, RegKind::Namespace, catalog)?,
            Privileges::ALL_OF_SCHEMA,
        ),
        "has_sequence_privilege" => (Secured::Sequence, relation()?, Privileges::ALL_OF_SEQUENCE),
        "has_table_privilege" => (Secured::Relation, relation()?, Privileges::ALL_OF_TABLE),
        _ => (Secured::Relation, relation()?, Privileges::ALL_OF_COLUMN),
    };
    let found = catalog.privileges(role, kind, oid);
    if found.is_none() && kind == Secured::Sequence && catalog.is_visible(oid).is_some() {
        let name = catalog.to_object(&Value::Oid(oid), Type::Reg(RegKind::Class))?;
        let message = format!("\"{}\" is not a sequence", name.to_text(call.session.style()));
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    let (held, grantable) = found.unwrap_or_default();
    let answer = any_of(wanted, |word, option| {
        let privilege = Privileges::named(word).filter(|it| possible.contains(*it))?;
        match option {
            None => Some(held.contains(privilege)),
            Some(option) => (option == "GRANT").then(|| grantable.contains(privilege)),
        }
    })?;
    match column.filter(|column| found.is_some() && !catalog.has_column(oid, column)) {
        Some(Value::Text(column)) => Err(SqlError::new(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{column}\" does not exist"),
        )),
        Some(_) => Ok(None),
        None => Ok(found.map(|_| answer)),
    }
}

/// The name of a role or a schema is given bare, and that of anything else as in SQL.
fn id_of(value: &Value, kind: RegKind, catalog: &dyn CatalogReader) -> Result<u32> {
    match (value.as_str(), kind) {
        (Some(name), RegKind::Role | RegKind::Namespace) => {
            catalog.find_object(kind, &quote_identifier(name))
        }
        (Some(name), _) => catalog.find_object(kind, name),
        (None, _) => Ok(catalog.to_object(value, Type::Reg(kind))?.as_oid().unwrap_or_default()),
    }
}

/// `test` gets a privilege in capitals, and the word in any `WITH ... OPTION` after it.
fn any_of<'a>(
    mut wanted: impl Iterator<Item = &'a str>,
    test: impl Fn(&str, Option<&str>) -> Option<bool>,
) -> Result<bool> {
    wanted.try_fold(false, |so_far, written| {
        let upper = written.to_ascii_uppercase();
        let holds = match upper.split_once(" WITH ") {
            None => test(&upper, None),
            Some((word, "GRANT OPTION")) => test(word, Some("GRANT")),
            Some((word, "ADMIN OPTION")) => test(word, Some("ADMIN")),
            Some(_) => None,
        };
        let unknown = || invalid_parameter(format!("unrecognized privilege type: \"{written}\""));
        Ok(holds.ok_or_else(unknown)? || so_far)
    })
}
