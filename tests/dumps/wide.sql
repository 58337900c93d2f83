CREATE TABLE people (id varchar PRIMARY KEY, info.name varchar, "Odd, one"."a.b" text, note text)
    VERSIONS=3, info.VERSIONS=2, HISTORY='90 minutes', TTL=86400, DEFAULT_COLUMN_FAMILY='d',
    info.COMPRESSION='GZ', BLOOMFILTER='ROW', IMMUTABLE_ROWS=true, SALT_BUCKETS=2;
CREATE INDEX by_name ON people (info.name) INCLUDE (note);
UPSERT INTO people VALUES ('a', 'Ann', 'odd', 'x');

CREATE TABLE twins (id int PRIMARY KEY, emptied.gone int, a.x int, b.x int, y int, b.y int);
ALTER TABLE twins DROP COLUMN emptied.gone;
CREATE INDEX by_twin ON twins (b.x);
UPSERT INTO twins VALUES (1, 2, 3, 4, 5);

CREATE TABLE typed (id unsigned_int PRIMARY KEY, tiny tinyint, f.long unsigned_long, d double,
    fixed binary(3), loose varbinary, list tinyint ARRAY, day unsigned_date);
UPSERT INTO typed VALUES (1, -128, 5, 0.5, x'01', x'02', '{1,2}', '2020-01-02 03:04:05');

CREATE TABLE events (kind char(1), id bigint, note text, PRIMARY KEY (kind, id));
CREATE VIEW clicks (button varchar(5), x unsigned_int) AS SELECT * FROM events WHERE kind = 'C';
CREATE VIEW left_clicks (speed real) AS SELECT * FROM clicks WHERE button = 'left';
UPSERT INTO events VALUES ('C', 1, 'plain');
