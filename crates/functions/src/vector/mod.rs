use crate::Function;
use arrow::array::ArrayRef;
use datafusion_expr::ColumnarValue;
pub(crate) type VectorLoop = fn(&Function, &[ColumnarValue]) -> Option<ArrayRef>;
pub(crate) fn widen(_: &Function, _: &[ColumnarValue]) -> Option<ArrayRef> {
    None
}
