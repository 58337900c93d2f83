//! The status page: one document with no script, which refers to no other file.
//!
//! Names and statements reach it only through maud, which escapes them. Its policy admits the one
//! style sheet by its hash, so markup that did get in could neither run nor fetch anything.

mod charts;
mod lists;
mod units;

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bennu_query::{Instance, Load, Survey};
use bennu_types::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use ring::digest::{SHA256, digest};

use crate::history::{Point, Trend};

const STYLE: &str = include_str!("style.css");
/// The most items of each list.
const LISTED: usize = 50;

pub(crate) static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = BASE64_STANDARD.encode(digest(&SHA256, STYLE.as_bytes()));
    format!(
        "default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'"
    )
});

pub(crate) fn render(instance: &Arc<Instance>, trend: &Trend) -> Result<String> {
    let (survey, load, health) = (instance.survey(LISTED)?, instance.load(), instance.health());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "bennu status" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { (emblem()) "bennu" }
                    @match &health {
                        Ok(()) => span.health.good { "Healthy" },
                        Err(_) => span.health.bad { "Unavailable" },
                    }
                    p {
                        "Version " (env!("CARGO_PKG_VERSION")) " · "
                        @if survey.is_remote { "HBase" } @else { "embedded store" }
                        @if survey.is_read_only { ", read-only" }
                        " · up " (units::duration(trend.uptime))
                    }
                    nav { a href="metrics" { "Metrics" } a href="health" { "Health" } }
                }
                main {
                    @if let Err(error) = &health { p.alarm role="alert" { (error.message) } }
                    (recent_load(trend))
                    (facts(&load, &survey))
                    (lists::running(&survey.running))
                    (lists::builds(&survey.builds))
                    (lists::full_scans(&survey.full_scans))
                    (lists::tables(&survey.tables))
                    (lists::unused_indexes(&survey.unused_indexes))
                }
                footer {
                    "Rows and sizes are estimates, before compression. "
                    "Counts run from the server's start or the last reset."
                }
            }
        }
    };
    Ok(page.into_string())
}

/// The sun on the horizon.
fn emblem() -> Markup {
    html! {
        svg viewBox="0 0 24 24" aria-hidden="true" {
            path d="M3 15a9 9 0 0 1 18 0zM1 17h22v2H1zM6 21h12v2H6z" {}
        }
    }
}

fn recent_load(trend: &Trend) -> Markup {
    let chart = |title, unit, value: fn(&Point) -> f64, show: fn(f64) -> String| {
        let values: Vec<_> = trend.points.iter().map(value).collect();
        html! {
            figure {
                figcaption { (title) }
                @if let Some(&last) = values.last() {
                    p.figure { (show(last)) small { (unit) } }
                    (charts::line(&values, title))
                    p.axis {
                        span { "last " (units::duration(whole_seconds(trend))) }
                        span { "peak " (show(values.iter().copied().fold(0.0, f64::max))) }
                    }
                } @else {
                    p.figure { "–" }
                    p.axis { "not measured yet" }
                }
            }
        }
    };
    html! {
        section #load aria-label="Recent load" {
            (chart("Statements", " /s", |it| it.statements, units::rate))
            (chart("Mean time", "", |it| it.mean_time, units::seconds))
            (chart("Rows read", " /s", |it| it.rows_read, units::rate))
            (chart("Rows written", " /s", |it| it.rows_written, units::rate))
        }
    }
}

fn whole_seconds(trend: &Trend) -> std::time::Duration {
    std::time::Duration::from_secs(trend.span.as_secs_f64().round() as u64)
}

fn facts(load: &Load, survey: &Survey) -> Markup {
    let Load { counters, figures, .. } = load;
    let fact = |name, value: String, note: String| {
        html! { div { dt { (name) } dd { (value) small { (note) } } } }
    };
    let (count, bytes) = (units::count, units::bytes);
    let hits = match figures.cache_hits + figures.cache_misses {
        0 => "no reads".to_owned(),
        reads => format!("{:.1}% hits", 100.0 * figures.cache_hits as f64 / reads as f64),
    };
    let sessions = load.active + load.idle + load.idle_in_transaction;
    let (scans, [.., full]) = (counters.scans.iter().sum(), counters.scans);
    html! {
        dl #facts {
            (fact("Sessions", count(sessions), format!("{} active, {} waiting", load.active, load.waiting)))
            (fact("Statements", count(counters.statements.count()), format!("and {} failed", count(counters.errors))))
            (fact("Scans", count(scans), format!("{} full", count(full))))
            (fact("Cache", bytes(figures.cache_bytes), hits))
            @if survey.is_remote {
                (fact("Backlog", bytes(figures.backlog_bytes), format!("{} commits", count(figures.backlog_commits))))
            } @else {
                (fact("Memtables", bytes(figures.memtable_bytes), format!("flushes: {}", count(figures.flushes))))
                (fact("On disk", bytes(figures.run_bytes), format!("compactions: {}", count(figures.compactions))))
            }
        }
    }
}
