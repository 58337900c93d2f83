//! Time zones by the names that Java gives them.

use bennu_types::{Result, TimeZone};

use super::reading::Scanner;
use crate::scalar::invalid_parameter;

/// Java takes these for regions, summer time included. To PostgreSQL they are fixed offsets, some
/// of them in other parts of the world.
const SHORT_NAMES: [(&str, &str); 25] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// Here `GMT+1` is east of Greenwich, and not west as in POSIX.
pub(super) fn java_zone(name: &str) -> Result<TimeZone> {
    let upper = name.to_ascii_uppercase();
    let offset = upper.strip_prefix("GMT").or_else(|| upper.strip_prefix("UTC")).unwrap_or(&upper);
    let zone = if offset.starts_with(['+', '-']) {
        let mut scanner = Scanner(offset);
        scanner.offset().filter(|_| scanner.0.is_empty())
    } else {
        let region = SHORT_NAMES.iter().find(|(short, _)| *short == upper);
        TimeZone::from_name(region.map_or(name, |(_, region)| region))
    };
    zone.ok_or_else(|| invalid_parameter(format!("time zone \"{name}\" not recognized")))
}
