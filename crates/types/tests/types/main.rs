//! The laws of the byte forms, on seeded random values, and PostgreSQL's answers for the rest.

mod answers;
mod arrays;
mod forms;
mod mangled;
mod nearest;
mod nested;
mod random;
mod zones;
