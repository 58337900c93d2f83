//! How much wider than its input a row may get, so that batches are cut before they are computed.
//!
//! A batch has thousands of rows, and a large constant or a call of `repeat` is made for each. This
//! is a guess that only picks a size. A column that outgrows its bound all the same is an error.

use bennu_functions::Kind;
use bennu_types::Value;
use bennu_types::size::heap_bytes;

use crate::execution::Frame;
use crate::scalar::{Operator, Scalar, Scope, Variable};

/// For a value that may be of any size.
const UNKNOWN_BYTES: usize = 16 << 10;

/// Functions whose second argument says how long their result is.
const STRETCHING: [&str; 3] = ["lpad", "repeat", "rpad"];
/// Functions whose result holds their arguments.
#[rustfmt::skip]
const GATHERING: [&str; 12] = [
    "array_append", "array_cat", "array_prepend", "concat", "concat_ws", "format",
    "json_build_array", "json_build_object", "jsonb_build_array", "jsonb_build_object", "replace",
    "row",
];

/// Bytes for each row, beyond those of the input's columns.
#[derive(Clone, Copy, Default)]
struct Width {
    result: usize,
    /// Of the widest value that is made on the way. A constant operand stays a single value.
    peak: usize,
}

pub(super) fn added_bytes(scalar: &Scalar, columns: &[Variable], frame: &Frame) -> usize {
    let Width { result, peak } = Guess { columns, frame }.width(scalar);
    result.max(peak)
}

struct Guess<'a> {
    columns: &'a [Variable],
    frame: &'a Frame,
}

impl Guess<'_> {
    /// Its value, if that is the same for every row.
    fn fixed<'a>(&'a self, scalar: &'a Scalar) -> Option<&'a Value> {
        match scalar {
            Scalar::Constant(constant) => Some(&constant.value),
            Scalar::Parameter(position, _) => Some(self.frame.parameter(*position)),
            Scalar::Variable(outer) if !self.columns.contains(outer) => {
                Some(self.frame.get(*outer))
            }
            _ => None,
        }
    }

    fn width(&self, scalar: &Scalar) -> Width {
        let (mut together, mut peak) = (0_usize, 0);
        for operand in scalar.operands() {
            let width = self.width(operand);
            (together, peak) = (together.saturating_add(width.result), peak.max(width.peak));
        }
        let result = match scalar {
            Scalar::Constant(_) | Scalar::Parameter(..) | Scalar::Variable(_) => {
                return Width { result: self.fixed(scalar).map_or(0, heap_bytes), peak };
            }
            _ if scalar.ty().stored_width().is_some() => 0,
            Scalar::Subquery(_) | Scalar::Apply(Operator::Cell(_), _) => UNKNOWN_BYTES,
            Scalar::Apply(Operator::Call(function), operands) => match *function.kind() {
                Kind::Named(name) if STRETCHING.contains(&name) => {
                    let count = operands.get(1).and_then(|count| self.fixed(count)?.as_i64());
                    let count = count.map_or(UNKNOWN_BYTES, |count| count.max(0) as usize);
                    count.saturating_mul(if name == "repeat" { together.max(1) } else { 1 })
                }
                Kind::Named("array_fill") => UNKNOWN_BYTES,
                Kind::Named(name) if GATHERING.contains(&name) => together,
                Kind::Operator("||") | Kind::Array => together,
                _ => peak,
            },
            Scalar::Apply(..) => together,
        };
        Width { result, peak: peak.max(result) }
    }
}
