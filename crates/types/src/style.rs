//! The settings of a session that text forms and casts depend on.

use crate::TimeZone;

/// How values are read and written as text, and where the session's clocks are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Style {
    /// Above zero, floats print with the fewest digits that read back exactly. Otherwise this is
    /// added to their usual 6 or 15 significant digits.
    pub extra_float_digits: i8,
    pub date_order: DateOrder,
    pub date_output: DateOutput,
    pub interval_output: IntervalOutput,
    pub bytea_output: ByteaOutput,
    pub zone: TimeZone,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            extra_float_digits: 1,
            date_order: DateOrder::Mdy,
            date_output: DateOutput::Iso,
            interval_output: IntervalOutput::Postgres,
            bytea_output: ByteaOutput::Hex,
            zone: TimeZone::UTC,
        }
    }
}

impl Style {
    /// Writes bytes that only equal styles share, and that no others begin with.
    pub fn write_key(&self, out: &mut Vec<u8>) {
        let Self {
            extra_float_digits,
            date_order,
            date_output,
            interval_output,
            bytea_output,
            zone,
        } = self;
        out.extend([*extra_float_digits as u8, *date_order as u8, *date_output as u8]);
        out.extend([*interval_output as u8, *bytea_output as u8]);
        out.extend_from_slice(zone.name().as_bytes());
        out.push(0);
    }
}

/// How a date such as `01/02/03` is read, and whether one is written with its day first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DateOrder {
    Mdy,
    Dmy,
    Ymd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DateOutput {
    /// `2024-02-29 16:05:00+01`
    Iso,
    /// `02/29/2024 16:05:00 CET`
    Sql,
    /// `Thu Feb 29 16:05:00 2024 CET`
    Postgres,
    /// `29.02.2024 16:05:00 CET`
    German,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntervalOutput {
    /// `1 day 02:00:00`
    Postgres,
    /// `@ 1 day 2 hours`
    Verbose,
    /// `1 2:00:00`. In input too, a lone leading minus then applies to every field.
    SqlStandard,
    /// `P1DT2H`
    Iso,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteaOutput {
    Hex,
    Escape,
}
