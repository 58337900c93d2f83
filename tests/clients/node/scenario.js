// node-postgres, on the empty database that libpq's variables name.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { after, before, test } from "node:test";

import pg from "pg";
import Cursor from "pg-cursor";

const pool = new pg.Pool({ max: 4, statement_timeout: 60_000, options: "-c TimeZone=Asia/Kolkata" });

/**
 * @param {string} text
 * @param {unknown[]} [values]
 * @returns {Promise<unknown[][]>}
 */
async function rows(text, values) {
  return (await pool.query({ text, values, rowMode: "array" })).rows;
}

/** @param {(client: pg.PoolClient) => Promise<void>} work */
async function inTransaction(work) {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    await work(client);
    await client.query("COMMIT");
  } catch (error) {
    await client.query("ROLLBACK");
    throw error;
  } finally {
    client.release();
  }
}

before(() =>
  pool.query(`
    CREATE TABLE accounts (id serial PRIMARY KEY, owner text NOT NULL UNIQUE, balance int);
    INSERT INTO accounts (owner, balance) VALUES ('ann', 100), ('bob', 100)`),
);
after(() => pool.end());

test("every type comes back", async () => {
  const instant = new Date("2024-02-29T23:59:59.123Z");
  const samples = Object.entries({
    boolean: true,
    smallint: -32768,
    integer: 7,
    bigint: "9223372036854775807",
    real: 1.5,
    "double precision": 0.1,
    "numeric(12,2)": "-1234.50",
    text: "it's \\ \"naïve\" 東京",
    "char(3)": "é  ",
    bytea: Buffer.from([0, 92, 255]),
    date: new Date(2024, 1, 29),
    time: "23:59:59.5",
    timestamp: instant,
    timestamptz: instant,
    uuid: "0191c6a2-7b3e-7c11-8f00-5d2e9a41b7c3",
    json: { b: [1, null], a: "é" },
    jsonb: { b: [1, null], a: "é" },
    "int[]": [1, null, 3],
    "text[]": ["a,b", 'q"\\', "NULL", "", null],
    "timestamptz[]": [instant],
  });
  const values = samples.map(([, value]) => value);
  await pool.query(`CREATE TABLE samples (${samples.map(([type], at) => `c${at} ${type}`)})`);
  const insert = `INSERT INTO samples VALUES (${values.map((_, at) => `$${at + 1}`)}) RETURNING *`;
  const nulls = values.map(() => null);
  assert.deepEqual(await rows(insert, nulls), [nulls]);
  await pool.query(insert, values);
  assert.deepEqual(await rows("SELECT * FROM samples WHERE c0"), [values]);
  const span = (await pool.query("SELECT $1::interval AS span", ["P1M2DT3H"])).rows[0].span;
  assert.deepEqual({ ...span }, { months: 1, days: 2, hours: 3 });
});

test("a migration is applied whole or not at all, and read back", async () => {
  const migration = "ALTER TABLE accounts ADD COLUMN tags text[] NOT NULL DEFAULT '{}'";
  await assert.rejects(pool.query(`${migration}; SELECT 1 / 0`), { code: "22012" });
  await inTransaction(async (client) => {
    await client.query("SELECT pg_advisory_xact_lock($1)", [42]);
    await client.query(migration);
  });
  const columns = await rows(
    `SELECT column_name, udt_name, is_nullable FROM information_schema.columns
     WHERE table_schema = current_schema() AND table_name = $1 ORDER BY ordinal_position`,
    ["accounts"],
  );
  assert.deepEqual(columns, [
    ["id", "int4", "NO"],
    ["owner", "text", "NO"],
    ["balance", "int4", "YES"],
    ["tags", "_text", "NO"],
  ]);
  const [field] = (await pool.query("SELECT owner FROM accounts")).fields;
  assert.deepEqual(await rows("SELECT $1::oid::regclass, $2::int", [field.tableID, field.columnID]), [
    ["accounts", 2],
  ]);
});

test("concurrent transfers keep the total", async () => {
  const pay = { name: "pay", text: "UPDATE accounts SET balance = balance + $1 WHERE id = $2" };
  const transfer = () =>
    inTransaction(async (client) => {
      await client.query({ ...pay, values: [-1, 1] });
      await client.query({ ...pay, values: [1, 2] });
    });
  await Promise.all(Array.from({ length: 30 }, transfer));
  const balances = await rows("SELECT balance FROM accounts WHERE id = ANY($1) ORDER BY id", [[1, 2]]);
  assert.deepEqual(balances, [[70], [130]]);
});

test("an error names its cause and undoes its transaction", async () => {
  const insert = "INSERT INTO accounts (owner) VALUES ($1)";
  const failing = inTransaction(async (client) => {
    await client.query(insert, ["cy"]);
    await client.query(insert, ["ann"]);
  });
  await assert.rejects(failing, {
    code: "23505",
    table: "accounts",
    constraint: "accounts_owner_key",
    detail: "Key (owner)=(ann) already exists.",
  });
  await assert.rejects(pool.query(insert, [null]), { code: "23502", column: "owner" });
  assert.deepEqual(await rows("SELECT json_agg(owner ORDER BY id) FROM accounts"), [[["ann", "bob"]]]);
});

test("a cursor is read in pieces and left early", () =>
  inTransaction(async (client) => {
    const cursor = client.query(new Cursor("SELECT generate_series(1, $1::int) AS n", [1000]));
    assert.deepEqual(await cursor.read(2), [{ n: 1 }, { n: 2 }]);
    assert.deepEqual(await cursor.read(1), [{ n: 3 }]);
    await cursor.close();
  }));
