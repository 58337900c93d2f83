//! The wide-column model and the Store trait.
