//! Time zones, by IANA name, abbreviation or POSIX offset. The rules are the system's own.

use jiff::tz::{self, AmbiguousOffset};

use super::abbreviations::{SHIFTING_TIMES, STANDARD_TIMES, SUMMER_TIMES, find};
use super::date::DAYS_PER_CYCLE;
use super::{MICROS_PER_SECOND, Timestamp};
use crate::{Result, SqlError, SqlState};

/// Moscow's standard time was an hour further ahead between these, in seconds since 2000.
const MOSCOW_ADVANCED: std::ops::Range<i64> = 354_495_600..467_589_600;

/// An IANA zone, an abbreviation, or a POSIX offset such as `UTC+3`.
#[derive(Clone, Debug)]
pub struct TimeZone(Rules);

#[derive(Clone, Debug)]
enum Rules {
    /// Seconds east of Greenwich.
    Fixed(i32),
    MoscowStandard,
    Changing(tz::TimeZone),
}

impl TimeZone {
    /// 22023 if the name is not known.
    pub fn named(name: &str) -> Result<Self> {
        let abbreviated = Self::from_abbreviation(&name.to_ascii_lowercase());
        abbreviated.map(|(zone, _)| zone).or_else(|| Self::from_name(name)).ok_or_else(|| {
            let message = format!("time zone \"{name}\" not recognized");
            SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
        })
    }

    pub(crate) fn fixed(seconds_east: i32) -> Self {
        Self(Rules::Fixed(seconds_east))
    }

    /// The zone for an abbreviation in lower case, and whether it is a daylight-saving time.
    pub(crate) fn from_abbreviation(word: &str) -> Option<(Self, bool)> {
        let fixed = |table| find(table, word).map(|minutes: i32| Self::fixed(minutes * 60));
        if let Some(zone) = fixed(SUMMER_TIMES) {
            return Some((zone, true));
        }
        let standard = match word {
            "msk" => Some(Self(Rules::MoscowStandard)),
            _ => fixed(STANDARD_TIMES).or_else(|| Self::from_name(find(SHIFTING_TIMES, word)?)),
        };
        standard.map(|zone| (zone, false))
    }

    /// An IANA name or a POSIX rule, in any case.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        if let Some(seconds_west) = posix_offset(name) {
            return Some(Self::fixed(-seconds_west));
        }
        let zone = tz::TimeZone::get(name).or_else(|_| tz::TimeZone::posix(name)).or_else(|_| {
            // A rule that names a summer time but gives no dates means those of the United States.
            tz::TimeZone::posix(&format!("{name},M3.2.0,M11.1.0"))
        });
        zone.ok().filter(|zone| !zone.is_unknown()).map(|zone| Self(Rules::Changing(zone)))
    }

    /// Seconds east of Greenwich, if that never changes.
    pub(crate) fn fixed_offset(&self) -> Option<i32> {
        match &self.0 {
            Rules::Fixed(offset) => Some(*offset),
            Rules::MoscowStandard => None,
            Rules::Changing(zone) => {
                let never_changes = zone.following(jiff::Timestamp::MIN).next().is_none();
                never_changes.then(|| self.offset_at(0))
            }
        }
    }

    /// What the zone's clocks show at an instant.
    pub fn to_local(&self, instant: Timestamp) -> Result<Timestamp> {
        let offset = self.offset_at(instant.0.div_euclid(MICROS_PER_SECOND));
        instant.add_micros(i64::from(offset) * MICROS_PER_SECOND)
    }

    /// The instant at which the zone's clocks show `local`.
    pub fn to_utc(&self, local: Timestamp) -> Result<Timestamp> {
        let offset = self.offset_for_clock(local.0.div_euclid(MICROS_PER_SECOND));
        local.add_micros(-i64::from(offset) * MICROS_PER_SECOND)
    }

    /// Seconds east of Greenwich at an instant, given in seconds since 2000.
    fn offset_at(&self, seconds: i64) -> i32 {
        match &self.0 {
            Rules::Fixed(offset) => *offset,
            Rules::MoscowStandard => (3 + i32::from(MOSCOW_ADVANCED.contains(&seconds))) * 3600,
            Rules::Changing(zone) => zone.to_offset(equivalent_instant(seconds)).seconds(),
        }
    }

    /// The same for a reading of the zone's clocks. One that they skipped is taken by the offset
    /// before the change, and one that they showed twice by the offset after it.
    pub(crate) fn offset_for_clock(&self, seconds: i64) -> i32 {
        let Rules::Changing(zone) = &self.0 else { return self.offset_at(seconds - 3 * 3600) };
        let clock = tz::Offset::UTC.to_datetime(equivalent_instant(seconds));
        match zone.to_ambiguous_timestamp(clock).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. }
            | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
        }
    }
}

/// The library stops at the year 9999, so later times move back by whole cycles of the calendar.
fn equivalent_instant(seconds: i64) -> jiff::Timestamp {
    const CYCLE: i64 = DAYS_PER_CYCLE * 86_400;
    let near = if seconds > 2 * CYCLE { CYCLE + seconds % CYCLE } else { seconds.max(-CYCLE) };
    jiff::Timestamp::from_second(near - Timestamp::UNIX_EPOCH.0 / MICROS_PER_SECOND)
        .unwrap_or(jiff::Timestamp::UNIX_EPOCH)
}

/// The seconds west of Greenwich in a name such as `UTC+3`, `<+03>-3` or `-5:30`.
fn posix_offset(name: &str) -> Option<i32> {
    let offset = match name.strip_prefix('<') {
        Some(quoted) => quoted.split_once('>')?.1,
        None => name.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()),
    };
    let mut parts = offset.strip_prefix(['+', '-']).unwrap_or(offset).split(':');
    let mut seconds = 0;
    for ((unit, most), part) in [(3600, 167), (60, 59), (1, 60)].into_iter().zip(&mut parts) {
        let count =
            part.parse::<u8>().ok().filter(|&count| count <= most && !part.contains('+'))?;
        seconds += i32::from(count) * unit;
    }
    parts.next().is_none().then_some(if offset.starts_with('-') { -seconds } else { seconds })
}
