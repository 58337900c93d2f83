-- The views of information_schema. Its domains are given as the types beneath them.

CREATE VIEW schemata AS
SELECT current_database()::name AS catalog_name, nspname AS schema_name,
    pg_get_userbyid(nspowner) AS schema_owner, NULL::name AS default_character_set_catalog,
    NULL::name AS default_character_set_schema, NULL::name AS default_character_set_name,
    NULL::varchar AS sql_path
FROM pg_namespace
WHERE pg_has_role(nspowner, 'USAGE') OR has_schema_privilege(oid, 'CREATE, USAGE');

CREATE VIEW tables AS
SELECT current_database()::name AS table_catalog, nspname AS table_schema, relname AS table_name,
    (CASE relkind WHEN 'r' THEN 'BASE TABLE' WHEN 'f' THEN 'FOREIGN' ELSE 'VIEW' END)::varchar
        AS table_type,
    NULL::name AS self_referencing_column_name, NULL::varchar AS reference_generation,
    NULL::name AS user_defined_type_catalog, NULL::name AS user_defined_type_schema,
    NULL::name AS user_defined_type_name,
    (CASE relreplident WHEN 'd' THEN 'YES' ELSE 'NO' END)::varchar(3) AS is_insertable_into,
    'NO'::varchar(3) AS is_typed, NULL::varchar AS commit_action
FROM pg_class JOIN pg_namespace home ON home.oid = relnamespace WHERE relkind IN ('r', 'v', 'f')
    AND (pg_has_role(relowner, 'USAGE')
        OR has_table_privilege(pg_class.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER'));

CREATE VIEW columns AS
SELECT current_database()::name AS table_catalog, nspname AS table_schema, relname AS table_name,
    attname AS column_name, attnum::int AS ordinal_position,
    (CASE attgenerated WHEN '' THEN pg_get_expr(adbin, adrelid) END)::varchar AS column_default,
    (CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END)::varchar(3) AS is_nullable,
    (CASE typcategory WHEN 'A' THEN 'ARRAY' ELSE format_type(atttypid, NULL) END)::varchar
        AS data_type,
    CASE WHEN typname IN ('varchar', 'bpchar') AND atttypmod >= 0 THEN atttypmod - 4 END
        AS character_maximum_length,
    CASE WHEN typname IN ('varchar', 'bpchar', 'text')
        THEN CASE WHEN atttypmod >= 0 THEN (atttypmod - 4) * 4 ELSE 1 << 30 END
    END AS character_octet_length,
    CASE WHEN typname IN ('int2', 'int4', 'int8') THEN typlen * 8
        WHEN typname = 'float4' THEN 24
        WHEN typname = 'float8' THEN 53
        WHEN typname = 'numeric' AND atttypmod >= 0 THEN (atttypmod - 4) >> 16
    END AS numeric_precision,
    CASE WHEN typname IN ('int2', 'int4', 'int8', 'float4', 'float8') THEN 2
        WHEN typname = 'numeric' THEN 10
    END AS numeric_precision_radix,
    CASE WHEN typname IN ('int2', 'int4', 'int8') THEN 0
        WHEN typname = 'numeric' AND atttypmod >= 0 THEN (atttypmod - 4) & 65535
    END AS numeric_scale,
    CASE WHEN typname = 'date' THEN 0
        WHEN typcategory IN ('D', 'T') THEN least(atttypmod & 65535, 6)
    END AS datetime_precision,
    upper(substring(format_type(atttypid, atttypmod) FROM '^interval ([^[]+)$'))::varchar
        AS interval_type,
    NULL::int AS interval_precision,
    NULL::name AS character_set_catalog, NULL::name AS character_set_schema,
    NULL::name AS character_set_name, NULL::name AS collation_catalog,
    NULL::name AS collation_schema, NULL::name AS collation_name, NULL::name AS domain_catalog,
    NULL::name AS domain_schema, NULL::name AS domain_name,
    current_database()::name AS udt_catalog, 'pg_catalog'::name AS udt_schema, typname AS udt_name,
    NULL::name AS scope_catalog, NULL::name AS scope_schema, NULL::name AS scope_name,
    NULL::int AS maximum_cardinality, attnum::text::name AS dtd_identifier,
    'NO'::varchar(3) AS is_self_referencing,
    (CASE attidentity WHEN '' THEN 'NO' ELSE 'YES' END)::varchar(3) AS is_identity,
    (CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END)::varchar
        AS identity_generation,
    seqstart::varchar AS identity_start, seqincrement::varchar AS identity_increment,
    seqmax::varchar AS identity_maximum, seqmin::varchar AS identity_minimum,
    (CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END)::varchar(3) AS identity_cycle,
    (CASE attgenerated WHEN '' THEN 'NEVER' ELSE 'ALWAYS' END)::varchar AS is_generated,
    (CASE attgenerated WHEN 's' THEN pg_get_expr(adbin, adrelid) END)::varchar
        AS generation_expression,
    (CASE relreplident WHEN 'd' THEN 'YES' ELSE 'NO' END)::varchar(3) AS is_updatable
FROM pg_attribute
    JOIN pg_class ON pg_class.oid = attrelid
    JOIN pg_namespace home ON home.oid = relnamespace
    JOIN pg_type ON pg_type.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    LEFT JOIN (pg_sequence JOIN pg_depend ON objid = seqrelid AND deptype = 'i')
        ON refobjid = attrelid AND refobjsubid = attnum::int
WHERE relkind IN ('r', 'v', 'f')
    AND (pg_has_role(relowner, 'USAGE')
        OR has_any_column_privilege(pg_class.oid, 'SELECT, INSERT, UPDATE, REFERENCES'));

CREATE VIEW views AS
SELECT current_database()::name AS table_catalog, nspname AS table_schema, relname AS table_name,
    (CASE WHEN pg_has_role(relowner, 'USAGE') THEN pg_get_viewdef(pg_class.oid) END)::varchar
        AS view_definition,
    'NONE'::varchar AS check_option,
    'NO'::varchar(3) AS is_updatable, 'NO'::varchar(3) AS is_insertable_into,
    'NO'::varchar(3) AS is_trigger_updatable, 'NO'::varchar(3) AS is_trigger_deletable,
    'NO'::varchar(3) AS is_trigger_insertable_into
FROM pg_class JOIN pg_namespace home ON home.oid = relnamespace
WHERE relkind = 'v'
    AND (pg_has_role(relowner, 'USAGE')
        OR has_table_privilege(pg_class.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER'));

CREATE VIEW table_constraints AS
SELECT current_database()::name AS constraint_catalog, nspname AS constraint_schema,
    conname AS constraint_name, current_database()::name AS table_catalog, nspname AS table_schema,
    relname AS table_name,
    (CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' WHEN 'f' THEN 'FOREIGN KEY'
        ELSE 'CHECK' END)::varchar AS constraint_type,
    (CASE WHEN condeferrable THEN 'YES' ELSE 'NO' END)::varchar(3) AS is_deferrable,
    (CASE WHEN condeferred THEN 'YES' ELSE 'NO' END)::varchar(3) AS initially_deferred,
    'YES'::varchar(3) AS enforced,
    (CASE WHEN contype <> 'u' THEN NULL WHEN indnullsnotdistinct THEN 'NO' ELSE 'YES' END)::varchar(3)
        AS nulls_distinct
FROM pg_constraint
    JOIN pg_class ON pg_class.oid = conrelid
    JOIN pg_namespace home ON home.oid = connamespace
    LEFT JOIN pg_index ON indexrelid = conindid
WHERE (pg_has_role(relowner, 'USAGE')
        OR has_table_privilege(pg_class.oid, 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER'));

CREATE VIEW key_column_usage AS
SELECT current_database()::name AS constraint_catalog, nspname AS constraint_schema,
    conname AS constraint_name, current_database()::name AS table_catalog, nspname AS table_schema,
    relname AS table_name, attname AS column_name,
    array_position(conkey, attnum) AS ordinal_position,
    array_position(indkey::int2[], confkey[array_position(conkey, attnum)]) + 1
        AS position_in_unique_constraint
FROM pg_constraint
    JOIN pg_class ON pg_class.oid = conrelid
    JOIN pg_namespace home ON home.oid = connamespace
    JOIN pg_index ON indexrelid = conindid
    JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
WHERE (pg_has_role(relowner, 'USAGE')
        OR has_any_column_privilege(pg_class.oid, 'SELECT, INSERT, UPDATE, REFERENCES'));

CREATE VIEW constraint_column_usage AS
SELECT current_database()::name AS table_catalog, table_home.nspname AS table_schema,
    relname AS table_name, attname AS column_name, current_database()::name AS constraint_catalog,
    home.nspname AS constraint_schema, conname AS constraint_name
FROM pg_constraint
    JOIN pg_namespace home ON home.oid = connamespace
    JOIN pg_class ON pg_class.oid = CASE contype WHEN 'f' THEN confrelid ELSE conrelid END
    JOIN pg_namespace table_home ON table_home.oid = relnamespace
    JOIN pg_attribute ON attrelid = pg_class.oid AND attnum = ANY (coalesce(confkey, conkey))
WHERE pg_has_role(relowner, 'USAGE');

CREATE VIEW constraint_table_usage AS
SELECT current_database()::name AS table_catalog, table_home.nspname AS table_schema,
    relname AS table_name, current_database()::name AS constraint_catalog,
    home.nspname AS constraint_schema, conname AS constraint_name
FROM pg_constraint
    JOIN pg_namespace home ON home.oid = connamespace
    JOIN pg_index ON indexrelid = conindid
    JOIN pg_class ON pg_class.oid = indrelid
    JOIN pg_namespace table_home ON table_home.oid = relnamespace
WHERE pg_has_role(relowner, 'USAGE');

CREATE VIEW referential_constraints AS
WITH actions (letter, words) AS (
    VALUES ('a', 'NO ACTION'), ('r', 'RESTRICT'), ('c', 'CASCADE'), ('n', 'SET NULL'),
        ('d', 'SET DEFAULT')
)
SELECT current_database()::name AS constraint_catalog, home.nspname AS constraint_schema,
    own.conname AS constraint_name,
    CASE WHEN parent.oid IS NOT NULL THEN current_database()::name END AS unique_constraint_catalog,
    parent_home.nspname AS unique_constraint_schema, parent.conname AS unique_constraint_name,
    (CASE own.confmatchtype WHEN 'f' THEN 'FULL' ELSE 'NONE' END)::varchar AS match_option,
    updating.words::varchar AS update_rule, deleting.words::varchar AS delete_rule
FROM pg_constraint own
    JOIN pg_namespace home ON home.oid = own.connamespace
    JOIN actions updating ON updating.letter = own.confupdtype::text
    JOIN actions deleting ON deleting.letter = own.confdeltype::text
    LEFT JOIN pg_constraint parent ON parent.oid = own.conindid
    LEFT JOIN pg_namespace parent_home ON parent_home.oid = parent.connamespace
    JOIN pg_class ON pg_class.oid = own.conrelid
WHERE pg_has_role(relowner, 'USAGE')
    OR has_table_privilege(pg_class.oid, 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER');

CREATE VIEW check_constraints AS
SELECT current_database()::name AS constraint_catalog, nspname AS constraint_schema,
    conname AS constraint_name,
    coalesce(pg_get_expr(conbin, conrelid), attname::text || ' IS NOT NULL')::varchar AS check_clause
FROM pg_constraint
    JOIN pg_namespace home ON home.oid = connamespace
    LEFT JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
    JOIN pg_class ON pg_class.oid = conrelid
WHERE contype IN ('c', 'n') AND pg_has_role(relowner, 'USAGE');

CREATE VIEW sequences AS
SELECT current_database()::name AS sequence_catalog, nspname AS sequence_schema,
    relname AS sequence_name, format_type(seqtypid, NULL)::varchar AS data_type,
    typlen * 8 AS numeric_precision, 2 AS numeric_precision_radix, 0 AS numeric_scale,
    seqstart::varchar AS start_value, seqmin::varchar AS minimum_value,
    seqmax::varchar AS maximum_value, seqincrement::varchar AS increment,
    (CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END)::varchar(3) AS cycle_option
FROM pg_sequence
    JOIN pg_class ON pg_class.oid = seqrelid
    JOIN pg_namespace home ON home.oid = relnamespace
    JOIN pg_type ON pg_type.oid = seqtypid
WHERE NOT EXISTS (SELECT 1 FROM pg_depend WHERE objid = seqrelid AND deptype = 'i')
    AND (pg_has_role(relowner, 'USAGE') OR has_sequence_privilege(seqrelid, 'SELECT, UPDATE, USAGE'));

CREATE VIEW view_column_usage AS
SELECT current_database()::name AS view_catalog, home.nspname AS view_schema,
    own.relname AS view_name, current_database()::name AS table_catalog,
    used_home.nspname AS table_schema, used.relname AS table_name, attname AS column_name
FROM pg_depend
    JOIN pg_class own ON own.oid = objid AND own.relkind = 'v'
    JOIN pg_namespace home ON home.oid = own.relnamespace
    JOIN pg_class used ON used.oid = refobjid
    JOIN pg_namespace used_home ON used_home.oid = used.relnamespace
    JOIN pg_attribute ON attrelid = refobjid AND attnum::int = refobjsubid
WHERE pg_has_role(used.relowner, 'USAGE');

CREATE VIEW view_table_usage AS
SELECT DISTINCT current_database()::name AS view_catalog, home.nspname AS view_schema,
    own.relname AS view_name, current_database()::name AS table_catalog,
    used_home.nspname AS table_schema, used.relname AS table_name
FROM pg_depend
    JOIN pg_class own ON own.oid = objid AND own.relkind = 'v'
    JOIN pg_namespace home ON home.oid = own.relnamespace
    JOIN pg_class used ON used.oid = refobjid AND used.relkind IN ('r', 'v', 'f')
    JOIN pg_namespace used_home ON used_home.oid = used.relnamespace
WHERE deptype = 'n' AND pg_has_role(used.relowner, 'USAGE');

CREATE VIEW table_privileges AS
SELECT pg_get_userbyid(item.grantor) AS grantor,
    (CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(item.grantee) END)::name AS grantee,
    current_database()::name AS table_catalog, nspname AS table_schema, relname AS table_name,
    privilege_type::varchar AS privilege_type,
    (CASE WHEN item.is_grantable OR pg_has_role(item.grantee, relowner, 'USAGE') THEN 'YES'
        ELSE 'NO' END)::varchar(3) AS is_grantable,
    (CASE privilege_type WHEN 'SELECT' THEN 'YES' ELSE 'NO' END)::varchar(3) AS with_hierarchy
FROM pg_class JOIN pg_namespace home ON home.oid = relnamespace,
    aclexplode(coalesce(relacl, acldefault('r', relowner))) item
WHERE relkind IN ('r', 'v', 'f') AND privilege_type <> 'MAINTAIN'
    AND (item.grantee = 0 OR pg_has_role(item.grantor, 'USAGE') OR pg_has_role(item.grantee, 'USAGE'));

CREATE VIEW routines AS
SELECT current_database()::name AS specific_catalog, nspname AS specific_schema,
    proname AS specific_name, current_database()::name AS routine_catalog,
    nspname AS routine_schema, proname AS routine_name, 'FUNCTION'::varchar AS routine_type,
    format_type(prorettype, NULL)::varchar AS data_type, prosrc::varchar AS routine_definition
FROM pg_proc JOIN pg_namespace home ON home.oid = pronamespace;

CREATE VIEW triggers AS
SELECT current_database()::name AS trigger_catalog, nspname AS trigger_schema,
    tgname AS trigger_name, NULL::varchar AS event_manipulation,
    current_database()::name AS event_object_catalog, nspname AS event_object_schema,
    relname AS event_object_table, NULL::int AS action_order, NULL::varchar AS action_condition,
    NULL::varchar AS action_statement, NULL::varchar AS action_orientation,
    NULL::varchar AS action_timing
FROM pg_trigger
    JOIN pg_class ON pg_class.oid = tgrelid
    JOIN pg_namespace home ON home.oid = relnamespace;

CREATE VIEW foreign_tables AS
SELECT current_database()::name AS foreign_table_catalog, nspname AS foreign_table_schema,
    relname AS foreign_table_name, current_database()::name AS foreign_server_catalog,
    srvname AS foreign_server_name
FROM pg_foreign_table
    JOIN pg_foreign_server ON pg_foreign_server.oid = ftserver
    JOIN pg_class ON pg_class.oid = ftrelid
    JOIN pg_namespace home ON home.oid = relnamespace
WHERE (pg_has_role(relowner, 'USAGE')
        OR has_table_privilege(pg_class.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER'));

CREATE VIEW foreign_table_options AS
SELECT current_database()::name AS foreign_table_catalog, nspname AS foreign_table_schema,
    relname AS foreign_table_name, option_name::name AS option_name,
    option_value::varchar AS option_value
FROM pg_foreign_table
    JOIN pg_class ON pg_class.oid = ftrelid
    JOIN pg_namespace home ON home.oid = relnamespace,
    pg_options_to_table(ftoptions);

CREATE VIEW enabled_roles AS
SELECT rolname AS role_name FROM pg_authid WHERE pg_has_role(oid, 'USAGE');

CREATE VIEW applicable_roles AS
SELECT pg_get_userbyid(member) AS grantee, pg_get_userbyid(roleid) AS role_name,
    (CASE WHEN admin_option THEN 'YES' ELSE 'NO' END)::varchar(3) AS is_grantable
FROM pg_auth_members WHERE pg_has_role(member, 'USAGE');

CREATE VIEW role_table_grants AS
SELECT * FROM information_schema.table_privileges
WHERE grantor IN (SELECT role_name FROM information_schema.enabled_roles)
    OR grantee IN (SELECT role_name FROM information_schema.enabled_roles);
