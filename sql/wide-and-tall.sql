-- The same data as one wide row for each user, and as one short row for each fact.
--
--   bennu sql --echo sql/wide-and-tall.sql

\echo '1. Wide: a row for each user, and a dynamic cell for each user that they follow.'
CREATE TABLE wide (id text PRIMARY KEY, info.name text, follows.total integer);
UPSERT INTO wide (id, name, total, follows.u_bo date, follows.u_cy date, follows.u_di date)
VALUES ('ann', 'Ann', 3, '2025-01-05', '2025-02-11', '2025-03-02');
UPSERT INTO wide (id, name, total, follows.u_cy date) VALUES ('bo', 'Bo', 1, '2025-04-20');

\echo 'One cell is read by its name, and a page of them by a filter that seeks.'
SELECT name, u_cy FROM wide (follows.u_cy date) WHERE id = 'ann';
SELECT qualifier AS next_page FROM cells('wide', start_row => 'ann', filter => $$
  InclusiveStopFilter('ann') AND FamilyFilter(=, 'binary:follows')
  AND ColumnRangeFilter('u_bo', false, '', false) AND ColumnPaginationFilter(2, 0)$$);

\echo 'Cells cannot be indexed, so the question "who follows cy?" visits every row.'
EXPLAIN SELECT id FROM wide (follows.u_cy date) WHERE u_cy IS NOT NULL;

\echo '2. Tall: a row for each pair. The same page is a range of the key, and an index answers the other question.'
CREATE TABLE tall (follower text, followed text, since date, PRIMARY KEY (follower, followed));
CREATE INDEX followers ON tall (followed);
UPSERT INTO tall VALUES ('ann', 'bo', '2025-01-05'), ('ann', 'cy', '2025-02-11'), ('ann', 'di', '2025-03-02'), ('bo', 'cy', '2025-04-20');
SELECT followed AS next_page FROM tall WHERE follower = 'ann' AND followed > 'bo' ORDER BY followed LIMIT 2;
EXPLAIN SELECT follower FROM tall WHERE followed = 'cy';

\echo 'Go tall unless the names are unknown in advance and belong to one row: tall rows have types, constraints and indexes.'
