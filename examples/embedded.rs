//! SQL inside a program: parameters, a transaction, and results in Arrow.

use bennu::arrow::array::AsArray;
use bennu::arrow::datatypes::Int64Type;
use bennu::{Database, Options};

pub fn main() -> bennu::Result<()> {
    // `Database::open("bennu-data", Options::default())` keeps its data.
    let database = Database::temporary(Options::default())?;
    let mut connection = database.connect()?;
    connection.execute_script(
        "CREATE TABLE orders (id bigint PRIMARY KEY, customer text NOT NULL, items int, note text);
         CREATE INDEX ON orders (customer) INCLUDE (items)",
    )?;

    connection.execute("BEGIN", &[])?;
    for (id, customer, items, note) in
        [(1, "Ann", 3, None), (2, "Bo", 1, Some("gift")), (3, "Ann", 4, None)]
    {
        let insert = "INSERT INTO orders VALUES ($1, $2, $3, $4)";
        connection.execute(insert, &[&id, &customer, &items, &note])?;
    }
    connection.execute("COMMIT", &[])?;

    let mut totals = Vec::new();
    let query = "SELECT customer, sum(items) FROM orders WHERE id >= $1 GROUP BY 1 ORDER BY 1";
    for batch in connection.query(query, &[&1])? {
        let batch = batch?;
        let customers = batch.column(0).as_string::<i32>();
        let items = batch.column(1).as_primitive::<Int64Type>();
        for row in 0..batch.num_rows() {
            totals.push(format!("{}: {}", customers.value(row), items.value(row)));
        }
    }
    println!("{}", totals.join("\n"));
    assert_eq!(totals, ["Ann: 7", "Bo: 1"]);
    database.close()
}
