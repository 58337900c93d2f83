//! The page's lists: sessions, builds, full scans, tables and indexes.

use bennu_query::{Build, FullScanSummary, IndexSummary, Place, Running, Size, TableSummary, Top};
use maud::{Markup, html};

use super::charts;
use super::units::{bytes, count, duration};

struct List {
    id: &'static str,
    title: &'static str,
    /// Which items come first.
    order: &'static str,
    if_empty: &'static str,
    /// Those of numbers begin with `#`.
    columns: &'static [&'static str],
}

impl List {
    fn of<T>(&self, items: &[T], of: usize, rows: impl Fn(&T) -> Markup) -> Markup {
        html! {
            section.list id=(self.id) {
                h2 {
                    (self.title)
                    @if of > items.len() {
                        small { (items.len()) " of " (of) ", " (self.order) }
                    } @else if of > 1 {
                        small { (of) ", " (self.order) }
                    }
                }
                @if items.is_empty() {
                    p.empty { (self.if_empty) }
                } @else {
                    div.scroll {
                        table {
                            thead { tr {
                                @for column in self.columns {
                                    th.number[column.starts_with('#')] scope="col" {
                                        (column.trim_start_matches('#'))
                                    }
                                }
                            } }
                            @for item in items { tbody { (rows(item)) } }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn running(top: &Top<Running>) -> Markup {
    let list = List {
        id: "running",
        title: "Running statements",
        order: "oldest first",
        if_empty: "Every session is idle.",
        columns: &["#PID", "Role", "State", "#For", "Statement"],
    };
    list.of(&top.items, top.of, |it| {
        html! { tr {
            td.number { (it.process_id) }
            td { (name(&it.role)) small.below { "in " bdi { (it.database) } } }
            td {
                @match &it.wait {
                    Some((kind, blockers)) => {
                        span.tag.bad { "waiting" }
                        small.below {
                            (kind) " lock"
                            @for (place, blocker) in blockers.iter().take(5).enumerate() {
                                @if place == 0 { ", behind " } @else { ", " }
                                (blocker)
                            }
                        }
                    }
                    None if it.is_active => span.tag.good { (it.state) },
                    None => span.tag.warn { (it.state) },
                }
            }
            td.number { (duration(it.time)) }
            td.wide { code { (it.statement) } }
        } }
    })
}

pub(super) fn builds(builds: &[Build]) -> Markup {
    let list = List {
        id: "builds",
        title: "Index builds",
        order: "oldest first",
        if_empty: "No index is being built in the background.",
        columns: &["Index", "Table", "Phase", "#Rows", ""],
    };
    list.of(builds, builds.len(), |it| {
        html! { tr {
            td { (name(&it.index)) }
            td { (place(&it.place)) }
            td { (it.phase) }
            td.number { (count(it.rows_done)) " of " (count(it.rows_total)) }
            td.drawing { (charts::share(it.rows_done, it.rows_total)) }
        } }
    })
}

pub(super) fn full_scans(top: &Top<FullScanSummary>) -> Markup {
    let list = List {
        id: "full-scans",
        title: "Costliest full scans",
        order: "by rows read",
        if_empty: "No statement has had to read a whole table.",
        columns: &[
            "Table",
            "Statement, and the index that would serve it",
            "#Scans",
            "#Rows read",
            "",
        ],
    };
    let most = top.items.first().map_or(0, |it| it.rows_read);
    list.of(&top.items, top.of, |it| {
        html! { tr {
            td { (place(&it.place)) }
            td.wide {
                @match &it.statement {
                    Some(statement) => code { (statement) },
                    None => small { "A statement that did not finish, or has been forgotten" },
                }
                @if let Some(suggestion) = &it.suggestion { code.suggestion { (suggestion) } }
            }
            td.number { (count(it.scans)) }
            td.number { (count(it.rows_read)) }
            td.drawing { (charts::share(it.rows_read, most)) }
        } }
    })
}

pub(super) fn tables(top: &Top<TableSummary>) -> Markup {
    let list = List {
        id: "tables",
        title: "Tables and indexes",
        order: "by rows",
        if_empty: "There are no tables yet.",
        columns: &[
            "Name",
            "Regions",
            "#Rows",
            "#Size",
            "#Key scans",
            "#Full scans",
            "#Rows written",
        ],
    };
    list.of(&top.items, top.of, |table| {
        html! {
            tr {
                td { (place(&table.place)) }
                (size(&table.size))
                td.number { (count(table.key_scans)) }
                td.number { (count(table.full_scans)) }
                td.number { (count(table.rows_written)) }
            }
            @for index in &table.indexes {
                tr.index {
                    td { (index_name(index)) }
                    (size(&index.size))
                    td.number { (count(index.scans)) }
                    td colspan="2" {}
                }
            }
        }
    })
}

pub(super) fn unused_indexes(top: &Top<IndexSummary>) -> Markup {
    let list = List {
        id: "unused",
        title: "Unused indexes",
        order: "by rows",
        if_empty: "Every index has been scanned, or serves a constraint.",
        columns: &["Index", "Table", "Regions", "#Rows", "#Size"],
    };
    list.of(&top.items, top.of, |it| {
        html! { tr { td { (index_name(it)) } td { (place(&it.place)) } (size(&it.size)) } }
    })
}

/// Isolated, so that a name which reads from right to left cannot reorder its neighbours.
fn name(name: &str) -> Markup {
    html! { bdi.name { (name) } }
}

fn place(Place { database, schema, table }: &Place) -> Markup {
    html! { span.home { bdi { (database) } "." bdi { (schema) } "." } wbr; (name(table)) }
}

fn index_name(index: &IndexSummary) -> Markup {
    html! {
        (name(&index.name))
        @if index.is_unique { " " span.tag { "unique" } }
        @if index.is_local { " " span.tag { "local" } }
        @if let Some(state) = index.state { " " span.tag.warn { (state) } }
    }
}

/// The cells for regions, rows and bytes.
fn size(size: &Size) -> Markup {
    html! {
        td.regions {
            @if size.rows.len() > 1 {
                (charts::regions(&size.rows))
                small { (size.rows.len()) @if size.is_salted { " buckets" } @else { " ranges" } }
            } @else {
                small { "1" }
            }
        }
        td.number { (count(size.rows.iter().sum())) }
        td.number { (size.bytes.map_or_else(|| "–".to_owned(), bytes)) }
    }
}
