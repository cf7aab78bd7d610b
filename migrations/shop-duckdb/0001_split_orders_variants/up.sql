-- Splits orders and variants on DuckDB. It is one transaction, which changes nothing unless every
-- check passes, even in a shell that carries on after errors. Not every error need abort a
-- transaction, so each check that passes leaves a row, and the last one counts them. COMMIT reports
-- success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp."unjoin passed" (passed BOOLEAN);

-- The schema must be the one that was planned on.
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
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (NOT internal AND regexp_matches(sql, '(?i)\W(orders|variants)\W'))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (regexp_matches(sql, '(?i)\W(orders|variants)\W'))
UNION
SELECT translate('key from ' || table_name, chr(10) || chr(13), ' ') AS item FROM duckdb_constraints()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || referenced_table) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')) AND NOT lower(schema_name || '.' || table_name) IN (lower('main.customers'), lower('main.order_records'), lower('main.orders'), lower('main.product_colours'), lower('main.product_sizes'), lower('main.variants'), lower('main.zips')))
) AS found)
THEN true ELSE error('unjoin: orders and variants, or something that depends on it, is not as it was when this migration was planned, or a new table''s name is taken; plan again') END;

-- zips: one row for each zip.
CREATE TABLE "zips" (
  "zip" VARCHAR NOT NULL,
  "city" VARCHAR NOT NULL,
  PRIMARY KEY ("zip")
);

-- customers: one row for each customer_id.
CREATE TABLE "customers" (
  "customer_id" INTEGER NOT NULL,
  "customer_name" VARCHAR NOT NULL,
  "email" VARCHAR,
  "zip" VARCHAR NOT NULL,
  PRIMARY KEY ("customer_id"),
  FOREIGN KEY ("zip") REFERENCES "zips" ("zip")
);

-- order_records: one row for each old row.
CREATE TABLE "order_records" (
  "order_id" INTEGER NOT NULL,
  "ordered_on" DATE NOT NULL,
  "customer_id" INTEGER NOT NULL,
  "product" VARCHAR NOT NULL,
  "quantity" INTEGER DEFAULT (1) NOT NULL,
  "note" VARCHAR,
  PRIMARY KEY ("order_id"),
  CHECK ((quantity > 0)),
  FOREIGN KEY ("customer_id") REFERENCES "customers" ("customer_id")
);

-- Choose one old row for each row of customers.
CREATE TEMPORARY TABLE "temp"."main"."unjoin rows 1" AS
SELECT
  MIN("orders"."rowid") AS "id"
FROM "orders"
WHERE
  NOT (
    "orders"."customer_id" IS NULL
  )
GROUP BY
  "orders"."customer_id";

-- Fill zips.
INSERT INTO "zips" (
  "zip",
  "city"
)
SELECT
  "orders"."zip",
  "orders"."city"
FROM "orders"
WHERE
  "orders"."rowid" IN (
    SELECT
      MIN("orders"."rowid") AS "id"
    FROM "orders"
    WHERE
      "orders"."rowid" IN (
        SELECT
          "unjoin rows 1"."id"
        FROM "temp"."main"."unjoin rows 1"
      )
      AND NOT (
        "orders"."zip" IS NULL
      )
    GROUP BY
      "orders"."zip"
  )
ORDER BY
  "orders"."rowid";

-- Fill customers.
INSERT INTO "customers" (
  "customer_id",
  "customer_name",
  "email",
  "zip"
)
SELECT
  "orders"."customer_id",
  "orders"."customer_name",
  "orders"."email",
  "orders"."zip"
FROM "orders"
WHERE
  "orders"."rowid" IN (
    SELECT
      "unjoin rows 1"."id"
    FROM "temp"."main"."unjoin rows 1"
  )
ORDER BY
  "orders"."rowid";

-- Fill order_records.
INSERT INTO "order_records" (
  "order_id",
  "ordered_on",
  "customer_id",
  "product",
  "quantity",
  "note"
)
SELECT
  "orders"."order_id",
  "orders"."ordered_on",
  "orders"."customer_id",
  "orders"."product",
  "orders"."quantity",
  "orders"."note"
FROM "orders";
DROP TABLE "temp"."main"."unjoin rows 1";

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
THEN true ELSE error('unjoin: the rows of orders no longer fit the plan; plan again') END;

-- product_colours: one row for each product and colour.
CREATE TABLE "product_colours" (
  "product" VARCHAR NOT NULL,
  "colour" VARCHAR NOT NULL,
  PRIMARY KEY ("product", "colour")
);

-- product_sizes: one row for each product and size.
CREATE TABLE "product_sizes" (
  "product" VARCHAR NOT NULL,
  "size" VARCHAR NOT NULL,
  PRIMARY KEY ("product", "size")
);

-- Fill product_colours.
INSERT INTO "product_colours" (
  "product",
  "colour"
)
SELECT
  "variants"."product",
  "variants"."colour"
FROM "variants"
WHERE
  "variants"."rowid" IN (
    SELECT
      MIN("variants"."rowid") AS "id"
    FROM "variants"
    GROUP BY
      "variants"."product",
      "variants"."colour"
  )
ORDER BY
  "variants"."rowid";

-- Fill product_sizes.
INSERT INTO "product_sizes" (
  "product",
  "size"
)
SELECT
  "variants"."product",
  "variants"."size"
FROM "variants"
WHERE
  "variants"."rowid" IN (
    SELECT
      MIN("variants"."rowid") AS "id"
    FROM "variants"
    GROUP BY
      "variants"."product",
      "variants"."size"
  )
ORDER BY
  "variants"."rowid";

-- Prove that the join of the new tables is variants, value for value.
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
THEN true ELSE error('unjoin: the rows of variants no longer fit the plan; plan again') END;

-- Every row is accounted for, so the old tables can go.
DROP TABLE "variants";
DROP TABLE "orders";

-- orders lives on as a view with the same columns and rows.
CREATE VIEW "orders" AS
SELECT
  "order_records"."order_id" AS "order_id",
  "order_records"."ordered_on" AS "ordered_on",
  "order_records"."customer_id" AS "customer_id",
  "customers"."customer_name" AS "customer_name",
  "customers"."email" AS "email",
  "customers"."zip" AS "zip",
  "zips"."city" AS "city",
  "order_records"."product" AS "product",
  "order_records"."quantity" AS "quantity",
  "order_records"."note" AS "note"
FROM "order_records"
LEFT JOIN "customers"
  ON "customers"."customer_id" = "order_records"."customer_id"
LEFT JOIN "zips"
  ON "zips"."zip" = "customers"."zip";

-- What else belonged to orders goes with its columns.
CREATE INDEX orders_by_date ON "order_records"(ordered_on);

-- variants lives on as a view with the same columns and rows.
CREATE VIEW "variants" AS
SELECT
  "product_sizes"."product" AS "product",
  "product_sizes"."size" AS "size",
  "product_colours"."colour" AS "colour"
FROM "product_sizes"
JOIN "product_colours"
  ON "product_colours"."product" = "product_sizes"."product";

-- Every object must now be in place.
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
) AS found)
THEN true ELSE error('unjoin: an earlier step failed; see its error') END;

-- Commit only if every check has passed.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) FROM temp."unjoin passed") = 4
THEN true ELSE error('unjoin: a check failed, so all is rolled back') END;
DROP TABLE temp."unjoin passed";
COMMIT;
