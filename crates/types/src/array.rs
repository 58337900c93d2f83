//! Arrays of one dimension, and the catalog's vectors, which are arrays that count from zero.
//!
//! An array knows the type of its elements, without its modifier, because the binary form names it.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::{Result, SqlError, SqlState, Type, Value};

#[derive(Clone, Debug)]
pub struct Array {
    element: Type,
    is_vector: bool,
    /// The subscript of the first item. The one after the last fits an `i32` too.
    lower: i32,
    items: Vec<Value>,
}

impl Array {
    pub fn element(&self) -> Type {
        self.element
    }

    pub fn items(&self) -> &[Value] {
        &self.items
    }

    /// The first subscript; 1 for an empty array.
    pub fn lower(&self) -> i32 {
        self.lower
    }

    /// The last subscript, which for an empty array is less than the first.
    pub fn upper(&self) -> i32 {
        self.lower.wrapping_add(self.items.len() as i32).wrapping_sub(1)
    }

    pub fn get(&self, subscript: i32) -> Option<&Value> {
        self.items.get(usize::try_from(i64::from(subscript) - i64::from(self.lower)).ok()?)
    }

    pub fn too_many_dimensions() -> SqlError {
        SqlError::unsupported("an array of more than one dimension")
    }

    pub(crate) fn is_vector(&self) -> bool {
        self.is_vector
    }

    pub(crate) fn ty(&self) -> Type {
        match self.element {
            Type::Int2 if self.is_vector => Type::Int2Vector,
            Type::Oid if self.is_vector => Type::OidVector,
            element => element.array().unwrap_or(Type::TEXT_ARRAY),
        }
    }

    pub(crate) fn sorts_by_length(&self) -> bool {
        self.is_vector && self.element == Type::Oid
    }

    /// Item by item, with NULL last; then by length; then by the first subscript. For an
    /// `oidvector` the length comes first.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        if self.sorts_by_length() && self.items.len() != other.items.len() {
            return self.items.len().cmp(&other.items.len());
        }
        let mut orders =
            self.items.iter().zip(&other.items).map(|(a, b)| self.element.compare(a, b));
        let shape = |array: &Self| (array.items.len(), array.lower);
        orders.find(|order| order.is_ne()).unwrap_or_else(|| shape(self).cmp(&shape(other)))
    }

    /// An array with the same subscripts.
    pub(crate) fn map(
        &self,
        element: Type,
        convert: impl FnMut(&Value) -> Result<Value>,
    ) -> Result<Value> {
        let items = self.items.iter().map(convert).collect::<Result<_>>()?;
        Value::array_from(element, self.lower, items)
    }
}

impl Value {
    /// An array that counts from 1. The items are NULL or of the element type.
    pub fn array(element: Type, items: Vec<Value>) -> Self {
        let element = element.unconstrained();
        Self::Array(Arc::new(Array { element, is_vector: false, lower: 1, items }))
    }

    /// An array that counts from `lower`.
    pub fn array_from(element: Type, lower: i32, items: Vec<Value>) -> Result<Self> {
        if element.element().is_some() {
            return Err(Array::too_many_dimensions());
        }
        if i64::from(lower) + items.len() as i64 > i32::MAX.into() {
            let message = format!("array lower bound is too large: {lower}");
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let (element, lower) = (element.unconstrained(), if items.is_empty() { 1 } else { lower });
        Ok(Self::Array(Arc::new(Array { element, is_vector: false, lower, items })))
    }

    /// An `int2vector` or an `oidvector`. No item is NULL.
    pub fn vector(ty: Type, items: Vec<Value>) -> Self {
        Self::Array(Arc::new(Array { element: ty.scalar(), is_vector: true, lower: 0, items }))
    }

    pub fn as_array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }
}

impl Type {
    /// A value of this array or vector type.
    pub(crate) fn collect(self, lower: i32, items: Vec<Value>) -> Result<Value> {
        match self {
            Self::Array(element) => Value::array_from(element.plain(), lower, items),
            _ => Ok(Value::vector(self, items)),
        }
    }
}
