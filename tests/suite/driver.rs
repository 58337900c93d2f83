//! A day's work with tokio-postgres, which sends and reads every value in binary. The other
//! clients' scenarios are in `tests/clients`.

use std::pin::pin;
use std::time::{Duration, SystemTime};

use futures::{TryStreamExt, future};
use libtest_mimic::Trial;
use tokio_postgres::binary_copy::{BinaryCopyInWriter, BinaryCopyOutStream};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{Client, Error, IsolationLevel, NoTls};

use crate::server::Database;

pub fn trials() -> Vec<Trial> {
    trials![
        every_type_comes_back,
        a_migration_is_read_back,
        rows_are_copied_and_pipelined,
        a_transaction_recovers_from_an_error,
    ]
}

fn with_client(work: impl AsyncFnOnce(&mut Client) -> Result<(), Error>) {
    let database = Database::fresh();
    let url = format!("postgresql://postgres@{}/{}", database.address(), database.name());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let session = async {
        let (mut client, connection) = tokio_postgres::connect(&url, NoTls).await?;
        tokio::spawn(connection);
        client.batch_execute("CREATE TABLE notes (id int PRIMARY KEY, body text)").await?;
        work(&mut client).await
    };
    runtime.block_on(session).unwrap();
}

/// Stores the value, alone and in an array, and gives its text.
async fn store<T>(client: &Client, ty: &str, value: T) -> Result<String, Error>
where
    T: ToSql + FromSqlOwned + Clone + PartialEq + Sync,
{
    client.batch_execute(&format!("CREATE TABLE sample (one {ty}, many {ty}[])")).await?;
    let many = vec![Some(value.clone()), None];
    client.execute("INSERT INTO sample VALUES ($1, $2)", &[&value, &many]).await?;
    let row = client.query_one("SELECT *, one::text FROM sample", &[]).await?;
    assert_eq!((row.get(0), row.get(1)), (value, many));
    client.batch_execute("DROP TABLE sample").await?;
    Ok(row.get(2))
}

fn every_type_comes_back() {
    with_client(async |client| {
        let instant = SystemTime::UNIX_EPOCH + Duration::from_micros(86_400_000_001);
        assert_eq!(store(client, "boolean", true).await?, "true");
        assert_eq!(store(client, "smallint", i16::MIN).await?, "-32768");
        assert_eq!(store(client, "int", 7).await?, "7");
        assert_eq!(store(client, "bigint", i64::MAX).await?, "9223372036854775807");
        assert_eq!(store(client, "oid", u32::MAX).await?, "4294967295");
        assert_eq!(store(client, "real", 0.1_f32).await?, "0.1");
        assert_eq!(store(client, "float8", f64::INFINITY).await?, "Infinity");
        assert_eq!(store(client, "\"char\"", 114_i8).await?, "r");
        for ty in ["text", "varchar(2)", "char(2)", "name"] {
            assert_eq!(store(client, ty, "é'".to_owned()).await?, "é'");
        }
        assert_eq!(store(client, "bytea", vec![0_u8, 255]).await?, "\\x00ff");
        assert_eq!(store(client, "timestamp", instant).await?, "1970-01-02 00:00:00.000001");
        assert_eq!(store(client, "timestamptz", instant).await?, "1970-01-02 00:00:00.000001+00");
        Ok(())
    });
}

fn a_migration_is_read_back() {
    with_client(async |client| {
        let stale = client.prepare("SELECT * FROM notes").await?;
        client.batch_execute("ALTER TABLE notes ADD COLUMN price numeric(6,2)").await?;
        let error = client.query(&stale, &[]).await.unwrap_err();
        assert_eq!(error.code(), Some(&SqlState::FEATURE_NOT_SUPPORTED));

        let fresh = client.prepare("SELECT price FROM notes WHERE id = ANY($1) LIMIT $2").await?;
        assert_eq!(fresh.params(), [Type::INT4_ARRAY, Type::INT8]);
        let column = &fresh.columns()[0];
        let origin = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = $1 AND attnum = $2";
        let row = client.query_one(origin, &[&column.table_oid(), &column.column_id()]).await?;
        assert_eq!((row.get(0), row.get(1)), ("price", "numeric(6,2)"));
        Ok(())
    });
}

fn rows_are_copied_and_pipelined() {
    with_client(async |client| {
        let types = [Type::INT4, Type::TEXT];
        let sink = client.copy_in("COPY notes FROM STDIN BINARY").await?;
        let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
        for id in 0..5000 {
            writer.as_mut().write(&[&id, &format!("{id:200}")]).await?;
        }
        assert_eq!(writer.finish().await?, 5000);

        let client = &*client;
        let delete = &client.prepare("DELETE FROM notes WHERE id / 100 = $1").await?;
        let deletes = (1..50).map(|group| async move { client.execute(delete, &[&group]).await });
        assert_eq!(future::try_join_all(deletes).await?, [100; 49]);

        let stream = client.copy_out("COPY (TABLE notes ORDER BY id) TO STDOUT BINARY").await?;
        let rows = BinaryCopyOutStream::new(stream, &types).map_ok(|row| (row.get(0), row.get(1)));
        let expected: Vec<_> = (0..100).map(|id| (id, format!("{id:200}"))).collect();
        assert_eq!(rows.try_collect::<Vec<(i32, String)>>().await?, expected);
        Ok(())
    });
}

fn a_transaction_recovers_from_an_error() {
    with_client(async |client| {
        let insert = "INSERT INTO notes SELECT generate_series($1::int, $2::int)";
        let mut transaction = client
            .build_transaction()
            .isolation_level(IsolationLevel::RepeatableRead)
            .start()
            .await?;
        transaction.execute(insert, &[&1, &5]).await?;
        let nested = transaction.transaction().await?;
        let error = nested.execute(insert, &[&0, &1]).await.unwrap_err();
        assert_eq!(error.as_db_error().unwrap().constraint(), Some("notes_pkey"));
        nested.rollback().await?;

        let portal = transaction.bind("SELECT id FROM notes ORDER BY id", &[]).await?;
        for expected in [&[1, 2, 3][..], &[4, 5]] {
            let rows = transaction.query_portal(&portal, 3).await?;
            assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<i32>>(), expected);
        }
        transaction.commit().await?;
        assert_eq!(client.execute("DELETE FROM notes", &[]).await?, 5);
        Ok(())
    });
}
