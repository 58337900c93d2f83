//! Time zones: what their clocks show at an instant, and which instant a reading means.

use std::hash::{Hash, Hasher};

use compact_str::CompactString;
use jiff::tz::{self, AmbiguousOffset};

use super::date::DAYS_PER_CYCLE;
use super::{Date, Interval, MICROS_PER_DAY, MICROS_PER_SECOND, Timestamp, field_overflow};
use crate::Result;

/// More than any zone's offsets differ by.
const GREATEST_SHIFT: i64 = 3 * MICROS_PER_DAY;

/// Moscow's standard time was an hour further ahead between these, in seconds since 2000.
const MOSCOW_ADVANCED: std::ops::Range<i64> = 354_495_600..467_589_600;

/// An IANA zone, an abbreviation, or a POSIX offset such as `UTC+3`.
#[derive(Clone, Debug)]
pub struct TimeZone {
    pub(super) name: CompactString,
    pub(super) rules: Rules,
}

#[derive(Clone, Debug)]
pub(super) enum Rules {
    /// Seconds east of Greenwich, and the abbreviation.
    Fixed(i32, CompactString),
    MoscowStandard,
    Changing(tz::TimeZone),
}

impl PartialEq for TimeZone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.offset_at_second(0) == other.offset_at_second(0)
    }
}

impl Eq for TimeZone {}

impl Hash for TimeZone {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl TimeZone {
    pub const UTC: Self = Self {
        name: CompactString::const_new("UTC"),
        rules: Rules::Fixed(0, CompactString::const_new("UTC")),
    };

    /// An offset that has no name.
    pub fn fixed(seconds_east: i32) -> Self {
        Self { name: "".into(), rules: Rules::Fixed(seconds_east, "".into()) }
    }

    /// Every IANA zone.
    pub fn all() -> impl Iterator<Item = Self> {
        tz::db().available().filter_map(|name| {
            let rules = Rules::Changing(tz::TimeZone::get(name.as_str()).ok()?);
            Some(Self { name: name.as_str().into(), rules })
        })
    }

    /// As `SHOW TimeZone` gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Seconds east of Greenwich, if that never changes.
    pub fn fixed_offset(&self) -> Option<i32> {
        match &self.rules {
            Rules::Fixed(offset, _) => Some(*offset),
            Rules::MoscowStandard => None,
            Rules::Changing(zone) => {
                let never_changes = zone.following(jiff::Timestamp::MIN).next().is_none();
                never_changes.then(|| self.offset_at_second(0))
            }
        }
    }

    /// What the zone's clocks show at an instant.
    pub fn to_local(&self, instant: Timestamp) -> Result<Timestamp> {
        instant.add_micros(i64::from(self.offset_at(instant)) * MICROS_PER_SECOND)
    }

    /// The same, though it may lie a little outside the range of timestamps.
    #[inline]
    pub(crate) fn reading_at(&self, instant: Timestamp) -> Timestamp {
        instant.shifted(self.offset_at(instant))
    }

    /// The instant at which the zone's clocks show `local`.
    pub fn to_utc(&self, local: Timestamp) -> Result<Timestamp> {
        let offset = self.offset_for_clock(local.0.div_euclid(MICROS_PER_SECOND));
        local.add_micros(-i64::from(offset) * MICROS_PER_SECOND)
    }

    /// The instant at which a day begins.
    pub fn start_of(&self, date: Date) -> Result<Timestamp> {
        self.to_utc(date.to_timestamp()?)
            .map_err(|_| field_overflow("date out of range for timestamp"))
    }

    /// `timestamptz + interval`: months and days move the zone's calendar, and the rest is time
    /// that passes.
    pub fn add(&self, mut instant: Timestamp, interval: Interval) -> Result<Timestamp> {
        let Interval { months, days, micros } = interval;
        if !interval.is_finite() || matches!(self.rules, Rules::Fixed(0, _)) {
            return instant.checked_add(interval);
        }
        for step in [Interval { months, ..Interval::ZERO }, Interval { days, ..Interval::ZERO }] {
            if step != Interval::ZERO {
                instant = self.to_utc(self.reading_at(instant).checked_add(step)?)?;
            }
        }
        instant.add_micros(micros)
    }

    /// Bounds on the readings that mean an instant: all before the first mean earlier instants, and
    /// all after the second mean later ones. Unless the clocks change about then, the two are the
    /// same, and that reading means the instant itself.
    pub fn readings_around(&self, instant: Timestamp) -> Result<(Timestamp, Timestamp)> {
        let local = self.to_local(instant)?;
        let is_steady = match &self.rules {
            _ if !instant.is_finite() => true,
            Rules::Fixed(..) => true,
            Rules::MoscowStandard => false,
            Rules::Changing(zone) => {
                let from = equivalent_instant((instant.0 - GREATEST_SHIFT) / MICROS_PER_SECOND);
                let wait =
                    |change: jiff::Timestamp| change.as_microsecond() - from.as_microsecond();
                zone.following(from)
                    .next()
                    .is_none_or(|it| wait(it.timestamp()) > 2 * GREATEST_SHIFT)
            }
        };
        let margin = if is_steady { 0 } else { GREATEST_SHIFT };
        Ok((local.add_micros(-margin)?, local.add_micros(margin)?))
    }

    /// Seconds east of Greenwich at an instant.
    #[inline]
    pub fn offset_at(&self, instant: Timestamp) -> i32 {
        self.offset_at_second(instant.0.div_euclid(MICROS_PER_SECOND))
    }

    /// What the zone's time is called at an instant, such as `CEST` or `+04`.
    pub fn abbreviation_at(&self, instant: Timestamp) -> CompactString {
        match &self.rules {
            Rules::Fixed(_, abbreviation) => abbreviation.clone(),
            Rules::MoscowStandard => self.name.clone(),
            Rules::Changing(zone) => {
                let instant = equivalent_instant(instant.0.div_euclid(MICROS_PER_SECOND));
                zone.to_offset_info(instant).abbreviation().into()
            }
        }
    }

    pub fn is_saving_daylight_at(&self, instant: Timestamp) -> bool {
        let instant = equivalent_instant(instant.0.div_euclid(MICROS_PER_SECOND));
        matches!(&self.rules, Rules::Changing(zone) if zone.to_offset_info(instant).dst().is_dst())
    }

    /// The offset that an abbreviation had in this zone when its clocks showed `seconds` since
    /// 2000, or else before that, or else later. None if the zone never used it.
    pub(crate) fn offset_called(&self, word: &str, seconds: i64) -> Option<i32> {
        /// Rules repeat for ever, so a search must end. No zone has changed its clocks so often.
        const MOST_CHANGES: usize = 2000;
        let zone = match &self.rules {
            Rules::Fixed(offset, own) => return own.eq_ignore_ascii_case(word).then_some(*offset),
            Rules::MoscowStandard => return None,
            // These are common, and mean the same everywhere.
            Rules::Changing(_) if matches!(word, "utc" | "gmt" | "z") => return None,
            Rules::Changing(zone) => zone,
        };
        let instant = equivalent_instant(seconds - i64::from(self.offset_for_clock(seconds)));
        let earlier = zone.preceding(instant).take(MOST_CHANGES).map(|it| it.timestamp());
        let later = zone.following(instant).take(MOST_CHANGES / 10).map(|it| it.timestamp());
        let all = [instant].into_iter().chain(earlier).chain([jiff::Timestamp::MIN]).chain(later);
        all.map(|instant| zone.to_offset_info(instant))
            .find(|time| time.abbreviation().eq_ignore_ascii_case(word))
            .map(|time| time.offset().seconds())
    }

    /// Seconds east of Greenwich at an instant, given in seconds since 2000.
    #[inline]
    fn offset_at_second(&self, seconds: i64) -> i32 {
        match &self.rules {
            Rules::Fixed(offset, _) => *offset,
            Rules::MoscowStandard => (3 + i32::from(MOSCOW_ADVANCED.contains(&seconds))) * 3600,
            Rules::Changing(zone) => zone.to_offset(equivalent_instant(seconds)).seconds(),
        }
    }

    /// The same for a reading of the zone's clocks. One that they skipped is taken by the offset
    /// before the change, and one that they showed twice by the offset after it.
    pub(crate) fn offset_for_clock(&self, seconds: i64) -> i32 {
        let Rules::Changing(zone) = &self.rules else {
            return self.offset_at_second(seconds - 3 * 3600);
        };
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
