-- Restores orders on DuckDB. It is one transaction, which changes nothing unless every check passes,
-- even in a shell that carries on after errors. Not every error need abort a transaction, so each
-- check that passes leaves a row, and the last one counts them. COMMIT reports success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp."unjoin passed" (passed BOOLEAN);

-- The schema must be the one that up.sql left: anything added to it would be lost or broken.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) = 9 AND count(CASE WHEN item IN (
  'customers cust INTEGER false false',
  'customers name VARCHAR true false',
  'order_records cust INTEGER true false',
  'order_records id INTEGER false false',
  'order_records item INTEGER true false',
  'order_records label VARCHAR true false',
  'table customers',
  'table order_records',
  'view orders'
) THEN 1 END) = 9 FROM (
SELECT translate(concat_ws(' ', table_name, column_name, data_type, is_nullable, coalesce(column_default, 'NULL') <> 'NULL', comment), chr(10) || chr(13), ' ') AS item FROM duckdb_columns()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records')))
UNION
SELECT translate(concat_ws(' ', 'table', table_name, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
UNION
SELECT translate(replace(sql, '"', ''), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (false)
UNION
SELECT translate('index ' || index_name, chr(10) || chr(13), ' ') AS item FROM duckdb_indexes()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
UNION
SELECT translate('trigger ' || trigger_name, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
UNION
SELECT translate('view ' || view_name, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || view_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
) AS found) AND NOT EXISTS (
SELECT translate('view ' || view_name, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (NOT internal AND regexp_matches(sql, '(?i)\b(FROM|JOIN|INTO|UPDATE) (\S+\.)?"?(customers|order_records)\W') AND NOT lower(schema_name || '.' || view_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
UNION
SELECT translate('key from ' || table_name, chr(10) || chr(13), ' ') AS item FROM duckdb_constraints()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || referenced_table) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')) AND NOT lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
)
THEN true ELSE error('unjoin: the tables behind orders are not as the migration left them, or something new uses them; undo those changes first') END;

-- The view orders makes way for the table.
DROP VIEW "orders";

-- orders as it was defined, with the rows that the view has now.
CREATE TABLE orders(id INTEGER PRIMARY KEY, cust INTEGER, "name" VARCHAR, item INTEGER, "label" VARCHAR);
INSERT INTO "orders" (
  "id",
  "cust",
  "name",
  "item",
  "label"
)
SELECT
  "order_records"."id",
  "order_records"."cust",
  "customers"."name",
  "order_records"."item",
  "order_records"."label"
FROM "order_records"
LEFT JOIN "customers"
  ON "customers"."cust" = "order_records"."cust"
ORDER BY
  "order_records"."rowid";

-- Prove that orders is the join of the new tables, value for value.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (
  SELECT
    "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "orders"
    )
    AND "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "order_records"
    )
    AND "pairs"."rows" = "pairs"."matches"
  FROM (
    SELECT
      COUNT(*) AS "rows",
      COUNT(
        CASE
          WHEN "orders"."id" IS NOT DISTINCT FROM "order_records"."id"
          AND "orders"."cust" IS NOT DISTINCT FROM "order_records"."cust"
          AND "orders"."name" IS NOT DISTINCT FROM "customers"."name"
          AND "orders"."item" IS NOT DISTINCT FROM "order_records"."item"
          AND "orders"."label" IS NOT DISTINCT FROM "order_records"."label"
          THEN 1
        END
      ) AS "matches"
    FROM "order_records"
    RIGHT JOIN "orders"
      ON "orders"."id" = "order_records"."id"
    LEFT JOIN "customers"
      ON "customers"."cust" = "order_records"."cust"
  ) AS "pairs"
)
THEN true ELSE error('unjoin: orders cannot hold the rows that the view has now; correct them and revert again') END;

-- orders has no place for a row of customers that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "customers"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "order_records"
      WHERE
        "customers"."cust" = "order_records"."cust"
    )
)
THEN true ELSE error('unjoin: customers has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them') END;

-- orders has no place for a row of order_records that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "order_records"
  WHERE
    FALSE
)
THEN true ELSE error('unjoin: order_records has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them') END;

-- Every row is accounted for, so the new tables can go.
DROP TABLE "order_records";
DROP TABLE "customers";

-- Every object must now be in place.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) = 1 AND count(CASE WHEN item IN (
  'CREATE TABLE orders(id INTEGER PRIMARY KEY, cust INTEGER, "name" VARCHAR, item INTEGER, "label" VARCHAR);'
) THEN 1 END) = 1 FROM (
SELECT translate(concat_ws(' ', sql, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
UNION
SELECT translate(concat_ws(' ', sql, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_indexes()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
UNION
SELECT translate(concat_ws(' ', table_name, column_name, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_columns()
  WHERE database_name = current_database() AND (comment IS NOT NULL AND lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || view_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
) AS found)
THEN true ELSE error('unjoin: an earlier step failed; see its error') END;

-- Commit only if every check has passed.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) FROM temp."unjoin passed") = 5
THEN true ELSE error('unjoin: a check failed, so all is rolled back') END;
DROP TABLE temp."unjoin passed";
COMMIT;
