-- Ways to shape a row key, each with the plan that it gives. It makes its own data.
--
--   bennu sql --echo sql/row-keys.sql

\echo '1. Reversed ids. Rising ids all land at the end of a table; reversed, they spread. Queries still name the id.'
CREATE TABLE users (
  spread text GENERATED ALWAYS AS (reverse(id::text)) STORED PRIMARY KEY,
  id     bigint NOT NULL,
  name   text
) SPLIT ON ('3', '6');
UPSERT INTO users (id, name) SELECT n, 'user ' || n FROM generate_series(1, 20000) n;
EXPLAIN ANALYZE SELECT name FROM users WHERE id = 1230;

\echo '2. A hash prefix. Devices spread evenly, and the readings of each stay together.'
CREATE TABLE readings (
  prefix  text GENERATED ALWAYS AS (left(md5(device), 2)) STORED,
  device  text,
  taken   timestamp,
  celsius real,
  PRIMARY KEY (prefix, device, taken DESC)
);
UPSERT INTO readings (device, taken, celsius)
SELECT 'device-' || n % 200, timestamp '2025-01-01' + n * interval '1 second', n % 40 FROM generate_series(1, 20000) n;

\echo '3. Newest first. With DESC in the key, the latest readings are the first rows of a range: no sort, no reversed clock.'
EXPLAIN ANALYZE SELECT taken, celsius FROM readings WHERE device = 'device-7' ORDER BY taken DESC LIMIT 3;

\echo '4. Salt. It spreads even a key that only rises, and costs a range a visit to each bucket.'
CREATE TABLE events (at timestamp, id bigint, kind text, PRIMARY KEY (at, id)) SALT_BUCKETS = 4;
UPSERT INTO events SELECT timestamp '2025-01-01' + n / 3 * interval '1 minute', n, 'click' FROM generate_series(1, 20000) n;
EXPLAIN ANALYZE SELECT * FROM events WHERE at >= '2025-01-02' ORDER BY at, id LIMIT 4;

\echo '5. Paging by key. Start after the last row seen: every page costs the same, where OFFSET reads all before it.'
SELECT at, id FROM events WHERE (at, id) > ('2025-01-02 00:01', 4323) ORDER BY at, id LIMIT 4;
