//! Type names.

use bennu_types::{Result, Type};
use sqlparser::ast::DataType;

/// The type that a name stands for.
pub fn data_type(_name: &DataType) -> Result<Type> {
    todo!()
}
