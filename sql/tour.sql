-- A tour from a full scan to a covering index. It makes its own data.
--
--   bennu sql --echo sql/tour.sql        or, with a server running,        psql -e -f sql/tour.sql

\echo '1. A table is sorted by its primary key. Here are 100,000 orders of 5,000 users.'
CREATE TABLE orders (
  order_id     bigint PRIMARY KEY,
  user_id      bigint NOT NULL,
  status       varchar(12) NOT NULL,
  total_amount numeric(12,2),
  created_at   timestamp
);
INSERT INTO orders
SELECT n, n * 7 % 5000, CASE WHEN n % 9 = 0 THEN 'new' ELSE 'paid' END, n % 20000 * 0.05,
       timestamp '2025-01-01' + n * interval '5 minutes'
FROM generate_series(1, 100000) n;

\echo '2. A condition on the key reads only what it needs. "read" counts the rows examined.'
EXPLAIN ANALYZE SELECT * FROM orders WHERE order_id BETWEEN 500 AND 509;

\echo '3. Any other condition scans the whole table. EXPLAIN names the index that would help.'
EXPLAIN ANALYZE SELECT status, total_amount FROM orders WHERE user_id = 42;

\echo '4. An index finds the keys, and then each row is looked up in the table.'
CREATE INDEX by_user ON orders (user_id);
EXPLAIN ANALYZE SELECT status, total_amount FROM orders WHERE user_id = 42;

\echo '5. With INCLUDE the index holds all that the query needs: it is COVERING.'
DROP INDEX by_user;
CREATE INDEX by_user ON orders (user_id) INCLUDE (status, total_amount);
EXPLAIN ANALYZE SELECT status, total_amount FROM orders WHERE user_id = 42;

\echo '6. A row and its index entries change in one commit. UPSERT keeps the columns that it does not name.'
UPSERT INTO orders (order_id, user_id, status) VALUES (7, 42, 'returned');
SELECT order_id, status, total_amount FROM orders WHERE user_id = 42 AND status <> 'paid';

\echo '7. When an index is not used, EXPLAIN says why.'
EXPLAIN SELECT created_at FROM orders WHERE user_id::text = '42';

\echo '8. CHECK TABLE compares each index with its table, both ways.'
CHECK TABLE orders;

DROP TABLE orders;
