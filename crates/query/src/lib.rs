//! Sessions that run statements.
