//! SQL text to statements, with no knowledge of the catalog.
//!
//! Queries and writes are `sqlparser`'s trees. Every other statement is a plain struct of ours whose
//! names are already folded. What leaves this crate is shallow enough to be walked, cloned and
//! dropped by recursion, and no clause of the text is lost on the way: what bennu lacks is refused.

mod data_type;
mod dynamic;
mod grammar;
mod lexer;
mod marker;
mod name;
mod normal;
mod parser;
mod redaction;
mod sequence_value;
mod shape;
mod statement;
mod widened;

pub use data_type::{data_type, declared_type};
pub use dynamic::{DynamicDefinition, dynamic_definitions};
pub use grammar::{MAX_CHAIN, MAX_NESTING, MAX_RELATIONS, is_bare_function, keywords};
pub use marker::{Exclusion, Marker};
pub use name::{MAX_NAME_BYTES, Name, identifier, location, truncations};
pub use normal::{NormalForm, normal_form};
pub use parser::{
    Parsed, conflict_element, parse, parse_expression, parse_name, parse_query, parse_type,
};
pub use redaction::without_passwords;
pub use sequence_value::SequenceValue;
pub use shape::{Literal, LiteralKind, Shape, lift_literals};
pub use statement::*;
pub use widened::WidenedQuery;
