import java.io.StringReader;
import java.math.BigDecimal;
import java.sql.Array;
import java.sql.BatchUpdateException;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Types;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.TimeZone;
import java.util.UUID;
import org.postgresql.PGConnection;
import org.postgresql.util.PGInterval;
import org.postgresql.util.PGobject;

/** The JDBC driver, on the empty database whose URL is the argument. */
final class Scenario {
  private static final String SCHEMA =
      """
      CREATE TABLE customers (id serial PRIMARY KEY, email varchar(80) NOT NULL UNIQUE);
      COMMENT ON TABLE customers IS 'Who buys';
      CREATE TABLE orders (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        customer_id int NOT NULL REFERENCES customers ON DELETE CASCADE,
        total numeric(12,2) DEFAULT 0);
      CREATE INDEX by_customer ON orders (customer_id, total DESC);
      CREATE VIEW emails AS SELECT email FROM customers;
      INSERT INTO customers (email) VALUES ('ann@example.org')""";

  /** More than the five runs after which the driver names a statement and turns to binary. */
  private static final int RUNS = 8;

  private interface Step {
    void run(Connection connection) throws Exception;
  }

  private interface Action {
    void run() throws SQLException;
  }

  private record Sample(String type, Object value) {}

  private Scenario() {}

  public static void main(String[] arguments) throws SQLException {
    // The driver makes this the session's zone.
    TimeZone.setDefault(TimeZone.getTimeZone("America/New_York"));
    String url = arguments[0];
    try (Connection connection = DriverManager.getConnection(url)) {
      execute(connection, SCHEMA);
    }
    boolean passed =
        run("types", url, Scenario::everyTypeComesBack)
            & run("batches", url, Scenario::batchesGiveKeys)
            & run("rewritten batches", url + "&reWriteBatchedInserts=true", Scenario::batchesFail)
            & run("fetch size", url, Scenario::rowsComeInPieces)
            & run("transactions", url, Scenario::errorsAreRecoveredFrom)
            & run("migration", url + "&autosave=conservative", Scenario::statementsSeeAMigration)
            & run("metadata", url, Scenario::metadataDescribesTheSchema);
    System.exit(passed ? 0 : 1);
  }

  /** Runs a step in a transaction that is never committed, unless the step does so. */
  private static boolean run(String name, String url, Step step) {
    try (Connection connection = DriverManager.getConnection(url)) {
      connection.setAutoCommit(false);
      step.run(connection);
      connection.rollback();
      System.out.println(name + " passed");
      return true;
    } catch (Exception | AssertionError failure) {
      failure.printStackTrace();
      return false;
    }
  }

  private static void everyTypeComesBack(Connection connection) throws SQLException {
    List<Sample> samples =
        List.of(
            new Sample("boolean", true),
            new Sample("smallint", Short.MIN_VALUE),
            new Sample("int", 7),
            new Sample("bigint", Long.MAX_VALUE),
            new Sample("real", 1.5f),
            new Sample("float8", 0.1),
            new Sample("numeric(12,2)", new BigDecimal("-1234.50")),
            new Sample("text", "it's \\ na\u00efve"),
            new Sample("char(3)", "a  "),
            new Sample("bytea", new byte[] {0, 92, -1}),
            new Sample("date", LocalDate.of(2024, 2, 29)),
            new Sample("date", java.sql.Date.valueOf("1999-12-31")),
            new Sample("time", LocalTime.of(23, 59, 59, 1000)),
            new Sample("timestamp", LocalDateTime.of(2024, 3, 10, 2, 30)),
            new Sample("timestamptz", OffsetDateTime.parse("2024-03-10T07:00:00Z")),
            new Sample("timestamptz", java.sql.Timestamp.valueOf("2024-07-01 12:00:00.5")),
            new Sample("interval", new PGInterval(1, 2, 3, 4, 5, 6.5)),
            new Sample("uuid", UUID.fromString("0191c6a2-7b3e-7c11-8f00-5d2e9a41b7c3")),
            new Sample("json", document("json")),
            new Sample("jsonb", document("jsonb")),
            new Sample("int[]", new Integer[] {1, null, 3}),
            new Sample("text[]", new String[] {"a,b", "", "NULL", null}));
    for (Sample sample : samples) {
      execute(connection, "CREATE TABLE sample (value " + sample.type + ")");
      String sql = "INSERT INTO sample VALUES (?), (?) RETURNING value";
      try (PreparedStatement insert = connection.prepareStatement(sql)) {
        insert.setObject(1, sample.value);
        insert.setNull(2, Types.OTHER);
        for (int run = 0; run < RUNS; run++) {
          ResultSet rows = insert.executeQuery();
          rows.next();
          check(sample.value, read(rows, sample.value.getClass()));
          rows.next();
          check(null, rows.getObject(1));
        }
      }
      execute(connection, "DROP TABLE sample");
    }
  }

  private static PGobject document(String type) throws SQLException {
    PGobject document = new PGobject();
    document.setType(type);
    document.setValue("{\"a\": [1, null]}");
    return document;
  }

  private static Object read(ResultSet rows, Class<?> kind) throws SQLException {
    Object value = rows.getObject(1);
    if (value instanceof Array array) {
      return array.getArray();
    }
    return kind.isInstance(value) ? value : rows.getObject(1, kind);
  }

  private static void batchesGiveKeys(Connection connection) throws Exception {
    String sql = "INSERT INTO orders (customer_id, total) VALUES (?, ?)";
    try (PreparedStatement insert =
        connection.prepareStatement(sql, Statement.RETURN_GENERATED_KEYS)) {
      for (int cents = 1; cents <= 300; cents++) {
        insert.setInt(1, 1);
        insert.setBigDecimal(2, BigDecimal.valueOf(cents, 2));
        insert.addBatch();
      }
      check(300, Arrays.stream(insert.executeBatch()).sum());
      List<String> keys = lines(insert.getGeneratedKeys(), "id", "total");
      check(List.of("1 0.01", "300 3.00"), List.of(keys.get(0), keys.get(299)));
    }
    String copy = "COPY orders (customer_id, total) FROM STDIN CSV";
    PGConnection own = connection.unwrap(PGConnection.class);
    check(2L, own.getCopyAPI().copyIn(copy, new StringReader("1,0.25\n1,0.25\n")));
    check(List.of("452.00"), query(connection, "SELECT sum(total) FROM orders"));
  }

  private static void batchesFail(Connection connection) throws SQLException {
    try (PreparedStatement insert =
        connection.prepareStatement("INSERT INTO customers (email) VALUES (?)")) {
      for (int number = 0; number < 100; number++) {
        insert.setString(1, "user " + number % 99);
        insert.addBatch();
      }
      check(BatchUpdateException.class, failure("23505", insert::executeBatch).getClass());
    }
    connection.rollback();
    check(List.of("1"), query(connection, "SELECT count(*) FROM customers"));
  }

  private static void rowsComeInPieces(Connection connection) throws SQLException {
    try (Statement outer = connection.createStatement();
        Statement inner = connection.createStatement()) {
      outer.setFetchSize(7);
      inner.setFetchSize(3);
      ResultSet up = outer.executeQuery("SELECT generate_series(1, 100)");
      ResultSet down = inner.executeQuery("SELECT generate_series(100, 1, -1)");
      int rows = 0;
      for (; up.next() && down.next(); rows++) {
        check(101, up.getInt(1) + down.getInt(1));
      }
      check(100, rows);
      outer.setMaxRows(2);
      check(2, lines(outer.executeQuery("SELECT generate_series(1, 9) AS n"), "n").size());
    }
  }

  private static void errorsAreRecoveredFrom(Connection connection) throws SQLException {
    connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
    check(Connection.TRANSACTION_REPEATABLE_READ, connection.getTransactionIsolation());
    execute(connection, "INSERT INTO orders (customer_id) VALUES (1)");
    Savepoint savepoint = connection.setSavepoint();
    failure("23503", () -> execute(connection, "INSERT INTO orders (customer_id) VALUES (9)"));
    failure("25P02", () -> execute(connection, "SELECT 1"));
    connection.rollback(savepoint);
    try (Statement slow = connection.createStatement()) {
      slow.setQueryTimeout(1);
      failure("57014", () -> slow.execute("SELECT pg_sleep(600)"));
    }
    connection.rollback(savepoint);
    connection.commit();
    connection.setReadOnly(true);
    check(List.of("1"), query(connection, "SELECT count(*) FROM orders"));
    failure("25006", () -> execute(connection, "DELETE FROM orders"));
    connection.rollback();
    check(true, connection.isValid(60));
  }

  private static void statementsSeeAMigration(Connection connection) throws SQLException {
    try (PreparedStatement select =
        connection.prepareStatement("SELECT * FROM customers WHERE id = ?")) {
      check("int4", select.getParameterMetaData().getParameterTypeName(1));
      select.setLong(1, 1);
      for (int run = 0; run < RUNS; run++) {
        check(List.of("ann@example.org"), lines(select.executeQuery(), "email"));
      }
      execute(connection, "ALTER TABLE customers ADD COLUMN visits int DEFAULT 3");
      check(List.of("3"), lines(select.executeQuery(), "visits"));
    }
  }

  private static void metadataDescribesTheSchema(Connection connection) throws SQLException {
    DatabaseMetaData about = connection.getMetaData();
    String database = connection.getCatalog();
    check(18, about.getDatabaseMajorVersion());
    check(63, about.getMaxColumnNameLength());
    check(Connection.TRANSACTION_READ_COMMITTED, about.getDefaultTransactionIsolation());
    check(true, List.of(about.getSQLKeywords().split(",")).contains("ilike"));
    check("public", connection.getSchema());
    check(true, lines(about.getCatalogs(), "TABLE_CAT").contains(database));
    check(
        List.of("information_schema", "pg_catalog", "public"),
        lines(about.getSchemas(), "TABLE_SCHEM"));
    check(
        List.of("customers TABLE Who buys", "orders TABLE null", "emails VIEW null"),
        lines(
            about.getTables(database, "public", "%", new String[] {"TABLE", "VIEW"}),
            "TABLE_NAME", "TABLE_TYPE", "REMARKS"));
    check(
        List.of("id int8 19 NO null YES", "customer_id int4 10 NO null NO", "total numeric 12 YES 0 NO"),
        lines(
            about.getColumns(database, "public", "orders", "%"),
            "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE", "COLUMN_DEF",
            "IS_AUTOINCREMENT"));
    check(
        List.of("orders_pkey id 1"),
        lines(about.getPrimaryKeys(database, "public", "orders"), "PK_NAME", "COLUMN_NAME", "KEY_SEQ"));
    String[] keyColumns = {"FKTABLE_NAME", "FKCOLUMN_NAME", "PKTABLE_NAME", "DELETE_RULE"};
    List<String> key = List.of("orders customer_id customers " + DatabaseMetaData.importedKeyCascade);
    check(key, lines(about.getImportedKeys(database, "public", "orders"), keyColumns));
    check(key, lines(about.getExportedKeys(database, "public", "customers"), keyColumns));
    check(
        List.of("orders_pkey id A", "by_customer customer_id A", "by_customer total D"),
        lines(
            about.getIndexInfo(database, "public", "orders", false, true),
            "INDEX_NAME", "COLUMN_NAME", "ASC_OR_DESC"));
    check(true, lines(about.getTypeInfo(), "TYPE_NAME").containsAll(List.of("jsonb", "_int4")));
    check(List.of(), lines(about.getFunctions(database, "public", "%"), "FUNCTION_NAME"));
    check(List.of(), lines(about.getProcedures(database, "public", "%"), "PROCEDURE_NAME"));

    try (Statement select = connection.createStatement()) {
      ResultSetMetaData columns = select.executeQuery("TABLE customers").getMetaData();
      check("serial", columns.getColumnTypeName(1));
      check("customers", columns.getTableName(2));
      check(ResultSetMetaData.columnNoNulls, columns.isNullable(2));
      check(80, columns.getPrecision(2));
    }
    try (CallableStatement call = connection.prepareCall("{? = call upper(?)}")) {
      call.registerOutParameter(1, Types.VARCHAR);
      call.setString(2, "a");
      call.execute();
      check("A", call.getString(1));
    }
  }

  private static void execute(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  /** The first column of each row. */
  private static List<String> query(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      ResultSet rows = statement.executeQuery(sql);
      return lines(rows, rows.getMetaData().getColumnLabel(1));
    }
  }

  /** These columns of each row, with a space between them. */
  private static List<String> lines(ResultSet rows, String... columns) throws SQLException {
    List<String> lines = new ArrayList<>();
    while (rows.next()) {
      List<String> values = new ArrayList<>();
      for (String column : columns) {
        values.add(rows.getString(column));
      }
      lines.add(String.join(" ", values));
    }
    return lines;
  }

  private static SQLException failure(String state, Action action) {
    try {
      action.run();
    } catch (SQLException error) {
      check(state, error.getSQLState());
      return error;
    }
    throw new AssertionError("expected the error " + state);
  }

  private static void check(Object expected, Object found) {
    if (!Objects.deepEquals(expected, found)) {
      throw new AssertionError(
          "expected, then found: " + Arrays.deepToString(new Object[] {expected, found}));
    }
  }
}
