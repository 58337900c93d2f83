//! A filter of one's own, which keeps the rows that have all of a set of tags. A tag is a dynamic
//! cell, and the filter seeks from one wanted tag to the next instead of judging those between.

use std::collections::BTreeSet;

use bennu::{Cell, CustomFilter, Database, Filter, Options, Put, Scan, Verdict};

const FAMILY: &str = "tag";

#[derive(Clone)]
struct HasAllTags(BTreeSet<Vec<u8>>);

impl CustomFilter for HasAllTags {
    fn judge_cell(&mut self, _key: &[u8], cell: &Cell) -> Verdict {
        if cell.family != FAMILY.as_bytes() {
            return Verdict::Include;
        }
        match self.0.range(cell.qualifier.clone()..).next() {
            Some(tag) if *tag == cell.qualifier => Verdict::Include,
            Some(tag) => Verdict::SeekColumn { family: FAMILY.into(), qualifier: tag.clone() },
            None => Verdict::NextColumn,
        }
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn judge_row(&mut self, _key: &[u8], cells: &[Cell]) -> bool {
        let is_tag = |cell: &&Cell| cell.family == FAMILY.as_bytes();
        self.0.iter().all(|tag| cells.iter().filter(is_tag).any(|cell| cell.qualifier == *tag))
    }
}

pub fn main() -> bennu::Result<()> {
    let database = Database::temporary(Options::default())?;
    let mut connection = database.connect()?;
    connection.execute_script(
        "CREATE TABLE photos (id text PRIMARY KEY, info.title text) DEFAULT_COLUMN_FAMILY='tag'",
    )?;
    let photos = [
        ("p1", "Harbour", &["boat", "dusk", "sea"][..]),
        ("p2", "Dunes", &["dusk", "sand"]),
        ("p3", "Pier", &["dusk", "gull", "sea", "wood"]),
    ];
    let puts = photos.map(|(id, title, tags)| {
        let put = Put::new(id).cell("info", "title", title);
        tags.iter().fold(put, |put, tag| put.cell(FAMILY, tag, true))
    });
    connection.batch("photos", puts)?;

    let codec = connection.codec("photos")?;
    let wanted = HasAllTags(["dusk", "sea"].map(Vec::from).into());
    let mut titles = Vec::new();
    for row in connection.scan("photos", Scan::new().filter(Filter::custom(wanted)))? {
        if let Some(cell) = row?.cell("info", "title") {
            titles.push(codec.decode::<String>(cell)?);
        }
    }
    println!("{}", titles.join("\n"));
    assert_eq!(titles, ["Harbour", "Pier"]);
    database.close()
}
