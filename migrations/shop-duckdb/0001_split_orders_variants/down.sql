-- Restores orders and variants on DuckDB. It is one transaction, which changes nothing unless every
-- check passes, even in a shell that carries on after errors. Not every error need abort a
-- transaction, so each check that passes leaves a row, and the last one counts them. COMMIT reports
-- success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp."unjoin passed" (passed BOOLEAN);

-- The schema must be the one that up.sql left: anything added to it would be lost or broken.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) = 24 AND count(CASE WHEN item IN (
  'customers customer_id INTEGER false false',
  'customers customer_name VARCHAR false false',
  'customers email VARCHAR true false',
  'customers zip VARCHAR false false',
  'index orders_by_date',
  'order_records customer_id INTEGER false false',
  'order_records note VARCHAR true false',
  'order_records order_id INTEGER false false',
  'order_records ordered_on DATE false false',
  'order_records product VARCHAR false false',
  'order_records quantity INTEGER false true',
  'product_colours colour VARCHAR false false',
  'product_colours product VARCHAR false false',
  'product_sizes product VARCHAR false false',
  'product_sizes size VARCHAR false false',
  'table customers',
  'table order_records',
  'table product_colours',
  'table product_sizes',
  'table zips',
  'view orders',
  'view variants',
  'zips city VARCHAR false false',
  'zips zip VARCHAR false false'
) THEN 1 END) = 24 FROM (
SELECT translate(concat_ws(' ', table_name, column_name, data_type, is_nullable, coalesce(column_default, 'NULL') <> 'NULL', comment), chr(10) || chr(13), ' ') AS item FROM duckdb_columns()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.zips')))
UNION
SELECT translate(concat_ws(' ', 'table', table_name, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
UNION
SELECT translate(replace(sql, '"', ''), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (false)
UNION
SELECT translate('index ' || index_name, chr(10) || chr(13), ' ') AS item FROM duckdb_indexes()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
UNION
SELECT translate('trigger ' || trigger_name, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
UNION
SELECT translate('view ' || view_name, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || view_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
) AS found) AND NOT EXISTS (
SELECT translate('view ' || view_name, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (NOT internal AND regexp_matches(sql, '(?i)\b(FROM|JOIN|INTO|UPDATE) (\S+\.)?"?(customers|order_records|product_colours|product_sizes|zips)\W') AND NOT lower(schema_name || '.' || view_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
UNION
SELECT translate('key from ' || table_name, chr(10) || chr(13), ' ') AS item FROM duckdb_constraints()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || referenced_table) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')) AND NOT lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
)
THEN true ELSE error('unjoin: the tables behind orders and variants are not as the migration left them, or something new uses them; undo those changes first') END;

-- The view orders makes way for the table.
DROP VIEW "orders";

-- The view variants makes way for the table.
DROP VIEW "variants";

-- orders as it was defined, with the rows that the view has now.
CREATE TABLE orders(order_id INTEGER PRIMARY KEY, ordered_on DATE NOT NULL, customer_id INTEGER NOT NULL, customer_name VARCHAR NOT NULL, email VARCHAR, zip VARCHAR NOT NULL, city VARCHAR NOT NULL, product VARCHAR NOT NULL, quantity INTEGER DEFAULT(1) NOT NULL, note VARCHAR, CHECK((quantity > 0)));
INSERT INTO "orders" (
  "order_id",
  "ordered_on",
  "customer_id",
  "customer_name",
  "email",
  "zip",
  "city",
  "product",
  "quantity",
  "note"
)
SELECT
  "order_records"."order_id",
  "order_records"."ordered_on",
  "order_records"."customer_id",
  "customers"."customer_name",
  "customers"."email",
  "customers"."zip",
  "zips"."city",
  "order_records"."product",
  "order_records"."quantity",
  "order_records"."note"
FROM "order_records"
LEFT JOIN "customers"
  ON "customers"."customer_id" = "order_records"."customer_id"
LEFT JOIN "zips"
  ON "zips"."zip" = "customers"."zip"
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
          WHEN "orders"."order_id" IS NOT DISTINCT FROM "order_records"."order_id"
          AND "orders"."ordered_on" IS NOT DISTINCT FROM "order_records"."ordered_on"
          AND "orders"."customer_id" IS NOT DISTINCT FROM "order_records"."customer_id"
          AND "orders"."customer_name" IS NOT DISTINCT FROM "customers"."customer_name"
          AND "orders"."email" IS NOT DISTINCT FROM "customers"."email"
          AND "orders"."zip" IS NOT DISTINCT FROM "customers"."zip"
          AND "orders"."city" IS NOT DISTINCT FROM "zips"."city"
          AND "orders"."product" IS NOT DISTINCT FROM "order_records"."product"
          AND "orders"."quantity" IS NOT DISTINCT FROM "order_records"."quantity"
          AND "orders"."note" IS NOT DISTINCT FROM "order_records"."note"
          THEN 1
        END
      ) AS "matches"
    FROM "order_records"
    RIGHT JOIN "orders"
      ON "orders"."order_id" = "order_records"."order_id"
    LEFT JOIN "customers"
      ON "customers"."customer_id" = "order_records"."customer_id"
    LEFT JOIN "zips"
      ON "zips"."zip" = "customers"."zip"
  ) AS "pairs"
)
THEN true ELSE error('unjoin: orders cannot hold the rows that the view has now; correct them and revert again') END;

-- variants as it was defined, with the rows that the view has now.
CREATE TABLE variants(product VARCHAR, size VARCHAR, colour VARCHAR, PRIMARY KEY(product, size, colour));
INSERT INTO "variants" (
  "product",
  "size",
  "colour"
)
SELECT
  "product_sizes"."product",
  "product_sizes"."size",
  "product_colours"."colour"
FROM "product_sizes"
JOIN "product_colours"
  ON "product_colours"."product" = "product_sizes"."product";

-- Prove that variants is the join of the new tables, value for value.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM (
    SELECT
      "variants"."product",
      "variants"."size",
      "variants"."colour",
      0 AS "side"
    FROM "variants"
    UNION ALL
    SELECT
      "product_sizes"."product",
      "product_sizes"."size",
      "product_colours"."colour",
      1
    FROM "product_sizes"
    JOIN "product_colours"
      ON "product_colours"."product" = "product_sizes"."product"
  ) AS "both"
  GROUP BY
    "both"."product",
    "both"."size",
    "both"."colour"
  HAVING
    (
      SUM("both"."side") * 2
    ) <> COUNT(*)
)
THEN true ELSE error('unjoin: variants cannot hold the rows that the view has now; correct them and revert again') END;

-- orders has no place for a row of zips that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "zips"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "customers"
      WHERE
        "zips"."zip" = "customers"."zip"
    )
)
THEN true ELSE error('unjoin: zips has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them') END;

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
        "customers"."customer_id" = "order_records"."customer_id"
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

-- variants has no place for a row of product_colours that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "product_colours"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "product_sizes"
      WHERE
        "product_sizes"."product" = "product_colours"."product"
    )
)
THEN true ELSE error('unjoin: product_colours has rows that are in no row of variants, and reverting would lose them; delete them, or add rows to variants that use them') END;

-- variants has no place for a row of product_sizes that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "product_sizes"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "product_colours"
      WHERE
        "product_colours"."product" = "product_sizes"."product"
    )
)
THEN true ELSE error('unjoin: product_sizes has rows that are in no row of variants, and reverting would lose them; delete them, or add rows to variants that use them') END;

-- Every row is accounted for, so the new tables can go.
DROP TABLE "product_sizes";
DROP TABLE "product_colours";
DROP TABLE "order_records";
DROP TABLE "customers";
DROP TABLE "zips";

-- Restore what belongs to orders.
CREATE INDEX orders_by_date ON orders(ordered_on);

-- Every object must now be in place.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) = 3 AND count(CASE WHEN item IN (
  'CREATE INDEX orders_by_date ON orders(ordered_on);',
  'CREATE TABLE orders(order_id INTEGER PRIMARY KEY, ordered_on DATE NOT NULL, customer_id INTEGER NOT NULL, customer_name VARCHAR NOT NULL, email VARCHAR, zip VARCHAR NOT NULL, city VARCHAR NOT NULL, product VARCHAR NOT NULL, quantity INTEGER DEFAULT(1) NOT NULL, note VARCHAR, CHECK((quantity > 0)));',
  'CREATE TABLE variants(product VARCHAR, size VARCHAR, colour VARCHAR, PRIMARY KEY(product, size, colour));'
) THEN 1 END) = 3 FROM (
SELECT translate(concat_ws(' ', sql, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
UNION
SELECT translate(concat_ws(' ', sql, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_indexes()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
UNION
SELECT translate(concat_ws(' ', table_name, column_name, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_columns()
  WHERE database_name = current_database() AND (comment IS NOT NULL AND lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || view_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
) AS found)
THEN true ELSE error('unjoin: an earlier step failed; see its error') END;

-- Commit only if every check has passed.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) FROM temp."unjoin passed") = 9
THEN true ELSE error('unjoin: a check failed, so all is rolled back') END;
DROP TABLE temp."unjoin passed";
COMMIT;
