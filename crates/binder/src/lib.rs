//! Names, types and parameters resolved by PostgreSQL's rules.
