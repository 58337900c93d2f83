//! Paging through people by surname. Each page starts after the last key of the one before, so a
//! late page costs no more than the first, and rows added meanwhile shift nothing.

use bennu::{Database, Options, Put, Row, Scan};

const PAGE_ROWS: u64 = 2;

pub fn main() -> bennu::Result<()> {
    let database = Database::temporary(Options::default())?;
    let mut connection = database.connect()?;
    connection.execute_script(
        "CREATE TABLE people (surname text, id bigint, info.name text, PRIMARY KEY (surname, id))",
    )?;
    let codec = connection.codec("people")?;
    let people =
        [("Okafor", "Ada"), ("Lind", "Bo"), ("Abe", "Chie"), ("Lind", "Dag"), ("Moss", "Eve")];
    for (id, (surname, name)) in (1..).zip(people) {
        let key = codec.row_key(&[&surname, &id])?;
        connection.put("people", Put::new(key).cell("info", "name", name))?;
    }

    let mut pages = Vec::new();
    let mut scan = Scan::new().keys_from(codec.row_key(&[&"L"])?).limit(PAGE_ROWS);
    loop {
        let rows = connection.scan("people", scan.clone())?.collect::<bennu::Result<Vec<Row>>>()?;
        let Some(last) = rows.last() else { break };
        scan = scan.keys_after(last.key());

        let mut names = Vec::new();
        for row in &rows {
            let surname: String = codec.key_part(row.key(), 0)?;
            if let Some(cell) = row.cell("info", "name") {
                names.push(format!("{} {surname}", codec.decode::<String>(cell)?));
            }
        }
        pages.push(names.join(", "));
    }
    println!("{}", pages.join("\n"));
    assert_eq!(pages, ["Bo Lind, Dag Lind", "Eve Moss, Ada Okafor"]);
    database.close()
}
