//! Figures as a reader wants them: about three digits and a unit.

use std::time::Duration;

pub(super) fn count(count: u64) -> String {
    scaled(count as f64, 1000.0, &["", "k", "M", "G", "T"])
}

pub(super) fn rate(rate: f64) -> String {
    scaled(rate, 1000.0, &["", "k", "M", "G", "T"])
}

/// In the units of `pg_size_pretty` and `--memory`.
pub(super) fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &[" B", " kB", " MB", " GB", " TB"])
}

pub(super) fn seconds(seconds: f64) -> String {
    scaled(seconds * 1e6, 1000.0, &[" µs", " ms", " s"])
}

pub(super) fn duration(time: Duration) -> String {
    match time.as_secs() {
        ..60 => seconds(time.as_secs_f64()),
        whole @ ..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole @ ..86400 => format!("{} h {} min", whole / 3600, whole / 60 % 60),
        whole => format!("{} d {} h", whole / 86400, whole / 3600 % 24),
    }
}

fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value.round() >= step && !larger.is_empty() => {
            scaled(value / step, step, larger)
        }
        _ => {
            let digits = format!("{value:.*}", usize::from(value < 100.0));
            format!("{}{}", digits.trim_end_matches(".0"), units.first().unwrap_or(&""))
        }
    }
}
