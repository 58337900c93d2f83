-- The views of pg_catalog.

CREATE VIEW pg_roles AS
SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication,
    rolconnlimit, '********'::text AS rolpassword, rolvaliduntil, rolbypassrls,
    setconfig AS rolconfig, oid
FROM pg_authid LEFT JOIN pg_db_role_setting ON setrole = oid AND setdatabase = 0;

CREATE VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper,
    rolreplication AS userepl, rolbypassrls AS usebypassrls, rolpassword AS passwd,
    rolvaliduntil AS valuntil, rolconfig AS useconfig
FROM pg_roles WHERE rolcanlogin;

CREATE VIEW pg_shadow AS
SELECT usename, usesysid, usecreatedb, usesuper, userepl, usebypassrls, rolpassword AS passwd,
    valuntil, useconfig
FROM pg_user JOIN pg_authid ON oid = usesysid;

CREATE VIEW pg_group AS
SELECT rolname AS groname, oid AS grosysid,
    ARRAY(SELECT member FROM pg_auth_members WHERE roleid = pg_authid.oid) AS grolist
FROM pg_authid WHERE NOT rolcanlogin;

CREATE VIEW pg_tables AS
SELECT nspname AS schemaname, relname AS tablename, pg_get_userbyid(relowner) AS tableowner,
    NULL::name AS tablespace, relhasindex AS hasindexes, relhasrules AS hasrules,
    relhastriggers AS hastriggers, relrowsecurity AS rowsecurity
FROM pg_class JOIN pg_namespace home ON home.oid = relnamespace WHERE relkind = 'r';

CREATE VIEW pg_views AS
SELECT nspname AS schemaname, relname AS viewname, pg_get_userbyid(relowner) AS viewowner,
    pg_get_viewdef(pg_class.oid) AS definition
FROM pg_class JOIN pg_namespace home ON home.oid = relnamespace WHERE relkind = 'v';

CREATE VIEW pg_matviews AS
SELECT schemaname, viewname AS matviewname, viewowner AS matviewowner, NULL::name AS tablespace,
    false AS hasindexes, false AS ispopulated, definition
FROM pg_views WHERE false;

CREATE VIEW pg_indexes AS
SELECT nspname AS schemaname, indexed.relname AS tablename, own.relname AS indexname,
    NULL::name AS tablespace, pg_get_indexdef(indexrelid) AS indexdef
FROM pg_index
    JOIN pg_class own ON own.oid = indexrelid
    JOIN pg_class indexed ON indexed.oid = indrelid
    JOIN pg_namespace home ON home.oid = indexed.relnamespace;

CREATE VIEW pg_sequences AS
SELECT nspname AS schemaname, relname AS sequencename, pg_get_userbyid(relowner) AS sequenceowner,
    seqtypid::regtype AS data_type, seqstart AS start_value, seqmin AS min_value,
    seqmax AS max_value, seqincrement AS increment_by, seqcycle AS cycle, seqcache AS cache_size,
    pg_sequence_last_value(seqrelid) AS last_value
FROM pg_sequence
    JOIN pg_class ON pg_class.oid = seqrelid
    JOIN pg_namespace home ON home.oid = relnamespace;

CREATE VIEW pg_seclabels AS
SELECT objoid, classoid, objsubid, NULL::text AS objtype, NULL::oid AS objnamespace,
    NULL::text AS objname, provider, label
FROM pg_seclabel;

CREATE VIEW pg_available_extensions AS
SELECT extname AS name, extversion AS default_version, extversion AS installed_version,
    NULL::text AS comment
FROM pg_extension;

CREATE VIEW pg_timezone_names AS
SELECT * FROM pg_timezone_names();
