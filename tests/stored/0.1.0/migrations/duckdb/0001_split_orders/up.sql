-- Splits orders on DuckDB. It is one transaction, which changes nothing unless every check passes,
-- even in a shell that carries on after errors. Not every error need abort a transaction, so each
-- check that passes leaves a row, and the last one counts them. COMMIT reports success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp."unjoin passed" (passed BOOLEAN);

-- The schema must be the one that was planned on.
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
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (NOT internal AND regexp_matches(sql, '(?i)\W(orders)\W'))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (regexp_matches(sql, '(?i)\W(orders)\W'))
UNION
SELECT translate('key from ' || table_name, chr(10) || chr(13), ' ') AS item FROM duckdb_constraints()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || referenced_table) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')) AND NOT lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders')))
) AS found)
THEN true ELSE error('unjoin: orders, or something that depends on it, is not as it was when this migration was planned, or a new table''s name is taken; plan again') END;

-- customers: one row for each cust.
CREATE TABLE "customers" (
  "cust" INTEGER NOT NULL,
  "name" VARCHAR,
  PRIMARY KEY ("cust")
);

-- order_records: one row for each old row.
CREATE TABLE "order_records" (
  "id" INTEGER NOT NULL,
  "cust" INTEGER,
  "item" INTEGER,
  "label" VARCHAR,
  PRIMARY KEY ("id"),
  FOREIGN KEY ("cust") REFERENCES "customers" ("cust")
);

-- Fill customers.
INSERT INTO "customers" (
  "cust",
  "name"
)
SELECT
  "orders"."cust",
  "orders"."name"
FROM "orders"
WHERE
  "orders"."rowid" IN (
    SELECT
      MIN("orders"."rowid") AS "id"
    FROM "orders"
    WHERE
      NOT (
        "orders"."cust" IS NULL
      )
    GROUP BY
      "orders"."cust"
  )
ORDER BY
  "orders"."rowid";

-- Fill order_records.
INSERT INTO "order_records" (
  "id",
  "cust",
  "item",
  "label"
)
SELECT
  "orders"."id",
  "orders"."cust",
  "orders"."item",
  "orders"."label"
FROM "orders";

-- Prove that the join of the new tables is orders, value for value.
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
THEN true ELSE error('unjoin: the rows of orders no longer fit the plan; plan again') END;

-- Every row is accounted for, so the old tables can go.
DROP TABLE "orders";

-- orders lives on as a view with the same columns and rows.
CREATE VIEW "orders" AS
SELECT
  "order_records"."id" AS "id",
  "order_records"."cust" AS "cust",
  "customers"."name" AS "name",
  "order_records"."item" AS "item",
  "order_records"."label" AS "label"
FROM "order_records"
LEFT JOIN "customers"
  ON "customers"."cust" = "order_records"."cust";

-- Every object must now be in place.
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
) AS found)
THEN true ELSE error('unjoin: an earlier step failed; see its error') END;

-- Commit only if every check has passed.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) FROM temp."unjoin passed") = 3
THEN true ELSE error('unjoin: a check failed, so all is rolled back') END;
DROP TABLE temp."unjoin passed";
COMMIT;
