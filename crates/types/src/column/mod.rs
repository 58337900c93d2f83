//! Arrow forms. Dates and timestamps count from 2000-01-01 there too, so Arrow may compare them but not print or convert them.
#![allow(unused)]
use crate::*;
use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
/// What stands for NaN in a Decimal128.
pub const DECIMAL_NAN: i128 = i128::MAX;
impl Type {
    pub fn arrow(self) -> DataType {
        todo!()
    }
    /// The plainest type with this Arrow form.
    pub fn from_arrow(data_type: &DataType) -> Option<Type> {
        todo!()
    }
    pub fn compares_natively(self) -> bool {
        todo!()
    }
}
pub struct Builder(Type);
impl Builder {
    pub fn new(ty: Type, capacity: usize) -> Self {
        todo!()
    }
    pub fn push(&mut self, value: &Value) -> Result<()> {
        todo!()
    }
    pub fn push_stored(&mut self, stored: Option<&[u8]>) -> Result<()> {
        todo!()
    }
    pub fn push_key(&mut self, part: &KeyPart, key: &mut &[u8]) -> Result<()> {
        todo!()
    }
    /// Leaves the builder empty.
    pub fn finish(&mut self) -> ArrayRef {
        todo!()
    }
}
pub fn from_stored(
    ty: Type,
    rows: usize,
    data: &[u8],
    ends: Option<&[u32]>,
    present: Option<&[bool]>,
) -> Result<ArrayRef> {
    todo!()
}
/// `offset` is where the part begins, marker included.
pub fn from_keys(
    part: &KeyPart,
    rows: usize,
    data: &[u8],
    stride: usize,
    offset: usize,
) -> Result<ArrayRef> {
    todo!()
}
pub fn value(array: &dyn Array, row: usize) -> Result<Value> {
    todo!()
}
pub struct Values<'a>(&'a dyn Array);
impl<'a> Values<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        todo!()
    }
    pub fn get(&self, row: usize) -> Result<Value> {
        todo!()
    }
}
