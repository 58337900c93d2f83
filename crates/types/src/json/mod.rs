//! `json`, which keeps its text, and `jsonb`, which is a tree.
//!
//! No value of either type is nested more than [`MAX_NESTING`] deep, so code may recurse on them.

mod forms;
mod lexer;
mod node;
mod parser;
mod tree;

pub use node::{JsonKind, JsonNode};
pub(crate) use parser::validate;
pub use tree::{Jsonb, JsonbObject, write_json_string};

use crate::{SqlError, SqlState};

const MAX_NESTING: usize = 1000;

#[cold]
fn too_deep() -> SqlError {
    SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, "stack depth limit exceeded")
        .with_detail(format!("JSON cannot be nested more than {MAX_NESTING} deep."))
}
