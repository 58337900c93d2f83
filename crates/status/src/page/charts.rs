//! The page's drawings, as inline SVG that takes its size and its colours from the style sheet.

use std::fmt::Write;

use maud::{Markup, html};

use super::units;

const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 60.0;
/// More regions than this are drawn in groups.
const MAX_BARS: usize = 32;

/// From zero up to the greatest of the values, which are evenly spaced in time.
pub(super) fn line(values: &[f64], label: &str) -> Markup {
    let values = if let [only] = values { &[*only; 2] } else { values };
    let peak = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let mut points = String::new();
    for (place, value) in values.iter().enumerate() {
        let x = WIDTH * place as f64 / (values.len() - 1) as f64;
        let _ = write!(points, "{x:.1},{:.1} ", HEIGHT - 1.0 - (HEIGHT - 4.0) * (value / peak));
    }
    html! {
        svg.line viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
            aria-label=(label) {
            polygon points={ (points) (WIDTH) "," (HEIGHT) " 0," (HEIGHT) } {}
            polyline points=(points) {}
        }
    }
}

/// A bar for each region, as tall as its share of the rows.
pub(super) fn regions(rows: &[u64]) -> Markup {
    let group = rows.len().div_ceil(MAX_BARS).max(1);
    let mean = |rows: &[u64]| rows.iter().sum::<u64>() / rows.len() as u64;
    let bars: Vec<_> = rows.chunks(group).map(mean).collect();
    let peak = bars.iter().copied().fold(1, u64::max);
    html! {
        svg.bars width=((bars.len() * 8).min(128)) height="16" viewBox={ "0 0 " (bars.len() * 4) " 16" }
            preserveAspectRatio="none" role="img" aria-label="Rows in each region" {
            @for (place, &bar) in bars.iter().enumerate() {
                @let height = 1 + (15.0 * bar as f64 / peak as f64).round() as u64;
                rect x=(place * 4) y=(16 - height) width="3" height=(height) {
                    title { (units::count(bar)) " rows" @if group > 1 { " in each" } }
                }
            }
        }
    }
}

pub(super) fn share(part: u64, whole: u64) -> Markup {
    let percent = (100.0 * part as f64 / whole.max(1) as f64).min(100.0);
    html! {
        svg.share viewBox="0 0 100 6" preserveAspectRatio="none" aria-hidden="true" {
            rect.track width="100" height="6" {}
            rect width=(format!("{percent:.1}")) height="6" {}
        }
    }
}
