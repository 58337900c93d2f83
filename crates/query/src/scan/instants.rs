//! Comparing a `date` or `timestamp` column with an instant, as in `created > now()`.
//!
//! SQL turns the column's values into instants, which does not keep their order where clocks
//! change. So the instant is turned into a reading of the session's clocks instead. Near a change
//! that gives only bounds, and the rows within them are tested again.

use bennu_plan::{Comparison, Condition, Term, ValueSet};
use bennu_types::{TimeZone, Timestamp, Type, Value};

pub(super) fn is_local_time(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp(_))
}

pub(super) fn compared_with_instant(
    term: Term,
    ty: Type,
    comparison: Comparison,
    instant: Timestamp,
    zone: &TimeZone,
) -> Option<Condition> {
    let within = |comparison, reading| {
        let set = ValueSet::compared(ty, comparison, &Value::Timestamp(reading))?;
        Some(Condition::within(term, set))
    };
    let (earliest, latest) = zone.readings_around(instant).ok()?;
    if earliest == latest {
        return within(comparison, earliest);
    }
    let from = within(Comparison::GreaterOrEqual, earliest)?;
    let up_to = within(Comparison::LessOrEqual, latest)?;
    let bounds = match comparison {
        Comparison::Equal => Condition::all([from, up_to]),
        Comparison::Greater | Comparison::GreaterOrEqual => from,
        Comparison::Less | Comparison::LessOrEqual => up_to,
        Comparison::NotEqual => return None,
    };
    Some(Condition::all([bounds, Condition::Opaque(None)]))
}
