//! Finding a time zone by its IANA name, an abbreviation, a POSIX rule or an offset.
//!
//! IANA's rules are the system's own. UTC and offsets need none.

use compact_str::{CompactString, format_compact};
use jiff::tz;

use super::abbreviations::{SHIFTING_TIMES, STANDARD_TIMES, SUMMER_TIMES, find};
use super::zone::{Rules, TimeZone};
use crate::{Result, SqlError, SqlState};

const UTC_NAMES: [&str; 9] =
    ["UTC", "UCT", "Universal", "Zulu", "GMT", "GMT0", "GMT+0", "GMT-0", "Greenwich"];

const MAX_OFFSET_HOURS: u8 = 167;

impl TimeZone {
    /// As `AT TIME ZONE` takes it; 22023 if the name is not known.
    pub fn named(name: &str) -> Result<Self> {
        let abbreviated = Self::from_abbreviation(&name.to_ascii_lowercase());
        abbreviated.map(|(zone, _)| zone).or_else(|| Self::from_name(name)).ok_or_else(|| {
            let message = format!("time zone \"{name}\" not recognized");
            SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
        })
    }

    /// A zone that is always so far east of Greenwich, if that is less than a week.
    pub fn from_offset(seconds_east: i32) -> Option<Self> {
        let distance = seconds_east.unsigned_abs();
        let mut clock = format_compact!("{:02}", distance / 3600);
        for (unit, finer) in [(60, 3600), (1, 60)] {
            if !distance.is_multiple_of(finer) {
                clock += &format_compact!(":{:02}", distance / unit % 60);
            }
        }
        let (east, west) = if seconds_east < 0 { ('-', '+') } else { ('+', '-') };
        Self::from_name(&format!("<{east}{clock}>{west}{clock}"))
    }

    /// The zone for an abbreviation in lower case, and whether it is a daylight-saving time.
    pub fn from_abbreviation(word: &str) -> Option<(Self, bool)> {
        let fixed = |table| find(table, word).map(|minutes: i32| Self::fixed(minutes * 60));
        if let Some(zone) = fixed(SUMMER_TIMES) {
            return Some((zone, true));
        }
        let standard = match word {
            "msk" => Some(Self { name: "MSK".into(), rules: Rules::MoscowStandard }),
            _ => fixed(STANDARD_TIMES).or_else(|| Self::from_name(find(SHIFTING_TIMES, word)?)),
        };
        standard.map(|zone| (zone, false))
    }

    /// An IANA name or a POSIX rule, in any case, as a session's zone is given.
    pub fn from_name(name: &str) -> Option<Self> {
        let upper = CompactString::from(name).to_ascii_uppercase();
        if let Some(utc) = Self::from_utc_name(&upper) {
            return Some(utc);
        }
        if let Some((abbreviation, seconds_west)) = posix_offset(&upper) {
            let rules = Rules::Fixed(-seconds_west, abbreviation.into());
            return Some(Self { name: upper, rules });
        }
        let zone = tz::TimeZone::get(name).or_else(|_| tz::TimeZone::posix(&upper)).or_else(|_| {
            // A rule that names a summer time but gives no dates means those of the United States.
            tz::TimeZone::posix(&format!("{upper},M3.2.0,M11.1.0"))
        });
        let zone = zone.ok().filter(|zone| !zone.is_unknown())?;
        Some(Self {
            name: zone.iana_name().map_or(upper, Into::into),
            rules: Rules::Changing(zone),
        })
    }

    fn from_utc_name(upper: &str) -> Option<Self> {
        let (area, own) = upper.strip_prefix("ETC/").map_or(("", upper), |own| ("Etc/", own));
        let name = UTC_NAMES.iter().find(|name| name.eq_ignore_ascii_case(own))?;
        let abbreviation = if name.starts_with('G') { "GMT" } else { "UTC" };
        let rules = Rules::Fixed(0, abbreviation.into());
        Some(Self { name: format_compact!("{area}{name}"), rules })
    }
}

/// The abbreviation and the seconds west of Greenwich in `UTC+3`, `<+03>-3` or `-5:30`.
fn posix_offset(name: &str) -> Option<(&str, i32)> {
    let (abbreviation, offset) = match name.strip_prefix('<') {
        Some(quoted) => quoted.split_once('>')?,
        None => name.split_at(name.bytes().take_while(u8::is_ascii_alphabetic).count()),
    };
    let mut parts = offset.strip_prefix(['+', '-']).unwrap_or(offset).split(':');
    let mut seconds = 0;
    let units = [(3600, MAX_OFFSET_HOURS), (60, 59), (1, 60)];
    for ((unit, most), part) in units.into_iter().zip(&mut parts) {
        let count =
            part.parse::<u8>().ok().filter(|&count| count <= most && !part.contains('+'))?;
        seconds += i32::from(count) * unit;
    }
    let seconds_west = if offset.starts_with('-') { -seconds } else { seconds };
    parts.next().is_none().then_some((abbreviation, seconds_west))
}
