//! Functions whose results come from the session.

use bennu_types::{Result, SqlError, SqlState, Type};

use crate::Environment;
use crate::declare::{Any, List, Name, Optional, Relation, TypeName, overloads};
use crate::function::Function;

const ENCODING: &str = "UTF8";
/// Its number in the catalog.
const ENCODING_NUMBER: i32 = 6;

overloads! { call;
    "version"() -> String [stable] =
        format!("PostgreSQL {}", call.session.setting("server_version")?);
    "current_database" | "current_catalog"() -> Name<&str> [stable, total] =
        Name(call.session.database());
    "current_user" | "current_role" | "user"() -> Name<&str> [stable, total] =
        Name(call.session.user());
    "session_user"() -> Name<&str> [stable, total] = Name(call.session.session_user());
    "current_schema"() -> Option<Name<String>> [stable, total] =
        call.session.search_path().into_iter().next().map(Name);
    "current_schemas"(with_implicit: bool) -> List<Name<String>> [stable, total] = {
        let mut path = call.session.search_path();
        if with_implicit && !path.iter().any(|schema| schema == "pg_catalog") {
            path.insert(0, "pg_catalog".to_owned());
        }
        List(path.into_iter().map(Name).collect())
    };
    "pg_backend_pid"() -> i32 [stable, total] = call.session.backend_pid();
    "pg_client_encoding"() -> Name<String> [stable] = Name(call.session.setting("client_encoding")?);
    "getdatabaseencoding"() -> Name<&str> [stable, total] = Name(ENCODING);
    "pg_char_to_encoding"(name: Name<&str>) -> i32 [stable] = match name.0 {
        own if own.eq_ignore_ascii_case(ENCODING) => ENCODING_NUMBER,
        other => return Err(SqlError::unsupported(format_args!("the number of encoding {other}"))),
    };
    "pg_encoding_to_char"(number: i32) -> Name<&str> [stable] = match number {
        ENCODING_NUMBER => Name(ENCODING),
        ..0 => Name(""),
        _ => return Err(SqlError::unsupported(format_args!("encoding number {number}"))),
    };
    "pg_is_in_recovery"() -> bool [volatile, total] =
        call.session.setting("in_hot_standby").is_ok_and(|shown| shown == "on");
    "pg_typeof"(_value: Option<Any>) -> TypeName [stable, total, refine(keep_unknown)] =
        TypeName(call.function.arguments[0]);

    "current_setting"(name: &str) -> String [stable] = call.session.setting(name)?;
    "current_setting"(name: &str, missing_ok: bool) -> Option<String> [stable] =
        match call.session.setting(name) {
            Err(error) if missing_ok && error.state == SqlState::UNDEFINED_OBJECT => None,
            setting => Some(setting?),
        };
    "set_config"(name: Option<&str>, value: Option<&str>, local: Option<bool>) -> String
        [volatile] = set_config(name, value, local == Some(true), call.session)?;

    "nextval"(sequence: &str) -> i64 [volatile] = call.session.next_values(sequence, 1)?;
    "currval"(sequence: &str) -> i64 [volatile] = call.session.current_value(sequence)?;
    "lastval"() -> i64 [volatile] = call.session.last_value()?;
    "setval"(sequence: &str, value: i64, called: Optional<bool>) -> i64 [volatile] =
        call.session.set_value(sequence, value, called.or(true)).map(|()| value)?;
    "nextval"(sequence: Relation) -> i64 [volatile] =
        call.session.next_values(&sequence.0.to_string(), 1)?;
    "currval"(sequence: Relation) -> i64 [volatile] =
        call.session.current_value(&sequence.0.to_string())?;
    "setval"(sequence: Relation, value: i64, called: Optional<bool>) -> i64 [volatile] =
        call.session.set_value(&sequence.0.to_string(), value, called.or(true)).map(|()| value)?;
    "pg_get_serial_sequence"(table: &str, column: &str) -> Option<String> [stable] =
        call.session.serial_sequence(table, column)?;
}

fn keep_unknown(function: &mut Function, given: &[Type]) {
    function.arguments = given.to_vec();
}

fn set_config(
    name: Option<&str>,
    value: Option<&str>,
    local: bool,
    session: &dyn Environment,
) -> Result<String> {
    match (name, value) {
        (Some(name), Some(value)) => session.set_setting(name, value, local),
        (Some(_), None) => Err(SqlError::unsupported("resetting a setting with set_config")),
        (None, _) => {
            Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, "SET requires parameter name"))
        }
    }
}
