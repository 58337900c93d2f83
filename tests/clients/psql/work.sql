\set QUIET off
SET TimeZone = 'America/New_York';
\copy customers (email) FROM STDIN
ann@example.org
bob@example.org
\.
\copy orders (customer_id, total, tags, placed) FROM 'orders.csv' CSV HEADER
SELECT * FROM orders WHERE total > $1 ORDER BY id \bind 1 \g
SELECT max(id) AS last FROM orders \gset
SELECT id, placed, tags FROM orders WHERE id = :last \gdesc

-- With this, psql sets a savepoint before each statement.
\set ON_ERROR_ROLLBACK on
BEGIN;
ALTER TABLE orders ADD COLUMN note text DEFAULT 'none';
INSERT INTO orders (id, customer_id) VALUES (9, 9);
SELECT nothing FROM orders;
DELETE FROM customers WHERE email LIKE 'bob%' RETURNING *;
COMMIT;
\copy (SELECT * FROM orders ORDER BY id) TO STDOUT CSV HEADER

\set FETCH_COUNT 2
\x
SELECT true AS "boolean", 1.5::real AS "real", 'é'::char(2) AS "char", '\x00ff'::bytea AS bytes,
    date 'Feb 29, 2024' AS "date", time '4:05 PM' AS "time", interval 'P1DT2H' AS "interval",
    '0191C6A27B3E7C118F005D2E9A41B7C3'::uuid AS id, '{"b": 1,  "a": [2]}'::json AS "json",
    '{"b": 1,  "a": [2]}'::jsonb AS jsonb, 'orders'::regclass AS relation;
