//! Makes `sqlparser` read queries and writes as PostgreSQL does.
//!
//! Left alone it takes the clauses of every dialect that it knows and ranks some operators
//! differently. So it is given our tokens, in which only PostgreSQL's keywords are keywords, and a
//! dialect that decides precedence; what it still lets through is caught on the finished tree.

mod audit;
mod dialect;
mod forms;
mod infix;
mod limits;
mod operand;
mod rewrite;
mod tokens;
mod type_name;
mod words;

pub(crate) use audit::audit;
pub(crate) use dialect::{Grammar, precedence};
pub use limits::{MAX_CHAIN, MAX_NESTING, MAX_RELATIONS};
pub use operand::is_bare_function;
pub(crate) use rewrite::EXPRESSION_MARK;
pub(crate) use tokens::{Tokens, tokenize};
pub use words::keywords;
pub(crate) use words::{Reservation, is_word, reservation};
