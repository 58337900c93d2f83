//! The settings of a session that text forms depend on.

/// How values are read and written as text. Dates are always written in ISO form, and in UTC.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Style {
    /// Above zero, floats print with the fewest digits that read back exactly. Otherwise this is
    /// added to their usual 6 or 15 significant digits.
    pub extra_float_digits: i8,
    pub date_order: DateOrder,
    pub bytea_output: ByteaOutput,
}

impl Default for Style {
    fn default() -> Self {
        Self { extra_float_digits: 1, date_order: DateOrder::Mdy, bytea_output: ByteaOutput::Hex }
    }
}

/// How a date such as `01/02/03` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DateOrder {
    Mdy,
    Dmy,
    Ymd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteaOutput {
    Hex,
    Escape,
}
