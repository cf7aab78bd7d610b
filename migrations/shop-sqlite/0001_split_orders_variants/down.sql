-- Restores orders and variants on SQLite. It is one transaction, which changes nothing unless every
-- check passes, even in a shell that carries on after errors: a SAVEPOINT before each write opens a
-- transaction if an error has ended ours, each check that passes leaves a row, and the last INSERT
-- rolls everything back unless all those rows are there. It leaves PRAGMA foreign_keys off for the
-- connection that runs it.
PRAGMA foreign_keys = OFF;
PRAGMA legacy_alter_table = ON;
PRAGMA cache_size = -200000;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
CREATE TEMP TABLE "unjoin passed 1" (
  step INTEGER PRIMARY KEY,
  holds,
  CONSTRAINT "unjoin: foreign keys could not be turned off; run this outside any transaction" CHECK (step <> 1 OR holds IS 1),
  CONSTRAINT "unjoin: the tables behind orders and variants are not as the migration left them, or something new uses them; undo those changes first" CHECK (step <> 2 OR holds IS 1),
  CONSTRAINT "unjoin: orders cannot hold the rows that the view has now; correct them and revert again" CHECK (step <> 3 OR holds IS 1),
  CONSTRAINT "unjoin: variants cannot hold the rows that the view has now; correct them and revert again" CHECK (step <> 4 OR holds IS 1),
  CONSTRAINT "unjoin: zips has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them" CHECK (step <> 5 OR holds IS 1),
  CONSTRAINT "unjoin: customers has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them" CHECK (step <> 6 OR holds IS 1),
  CONSTRAINT "unjoin: order_records has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them" CHECK (step <> 7 OR holds IS 1),
  CONSTRAINT "unjoin: product_colours has rows that are in no row of variants, and reverting would lose them; delete them, or add rows to variants that use them" CHECK (step <> 8 OR holds IS 1),
  CONSTRAINT "unjoin: product_sizes has rows that are in no row of variants, and reverting would lose them; delete them, or add rows to variants that use them" CHECK (step <> 9 OR holds IS 1),
  CONSTRAINT "unjoin: an earlier step failed; see its error" CHECK (step <> 10 OR holds IS 1)
);
CREATE TEMP TABLE "unjoin gate" (passed CONSTRAINT "unjoin: a check failed, so all is rolled back" CHECK (passed = 10));
BEGIN IMMEDIATE;

-- With foreign keys on, DROP TABLE would empty the tables that cascade from it.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 1, (SELECT foreign_keys FROM pragma_foreign_keys) = 0 AND (SELECT * FROM pragma_legacy_alter_table) = 1;

-- The schema must be the one that up.sql left: anything added to it would be lost or broken.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 2, (SELECT count(*) = 16 AND count(CASE WHEN item IN (
  'CREATE INDEX "customers_by_zip" ON "customers" ("zip")',
  'CREATE INDEX "order_records_by_customer_id" ON "order_records" ("customer_id")',
  'CREATE INDEX orders_by_date ON "order_records" (ordered_on)',
  'CREATE TABLE "customers" (   customer_id INTEGER NOT NULL PRIMARY KEY,   customer_name TEXT NOT NULL,   email TEXT,   zip TEXT NOT NULL,   FOREIGN KEY ("zip") REFERENCES "zips" ("zip") ON UPDATE CASCADE )',
  'CREATE TABLE "order_records" (   order_id INTEGER PRIMARY KEY,   ordered_on DATE NOT NULL,   customer_id INTEGER NOT NULL,   product TEXT NOT NULL,   quantity INTEGER NOT NULL DEFAULT 1,   note TEXT,   CHECK (quantity > 0),   FOREIGN KEY ("customer_id") REFERENCES "customers" ("customer_id") ON UPDATE CASCADE )',
  'CREATE TABLE "product_colours" (   product TEXT NOT NULL,   colour TEXT NOT NULL,   PRIMARY KEY ("product", "colour") )',
  'CREATE TABLE "product_sizes" (   product TEXT NOT NULL,   size TEXT NOT NULL,   PRIMARY KEY ("product", "size") )',
  'CREATE TABLE "zips" (   zip TEXT NOT NULL,   city TEXT NOT NULL,   PRIMARY KEY ("zip") )',
  'CREATE TRIGGER "orders_delete" INSTEAD OF DELETE ON "orders" BEGIN DELETE FROM "order_records" WHERE   "order_records"."order_id" = OLD."order_id"; DELETE FROM "customers" WHERE   "customers"."customer_id" = OLD."customer_id"   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."customer_id" = OLD."customer_id"   ); DELETE FROM "zips" WHERE   "zips"."zip" = OLD."zip"   AND NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."zip" = OLD."zip"   ); END',
  'CREATE TRIGGER "orders_insert" INSTEAD OF INSERT ON "orders" BEGIN SELECT   RAISE(ABORT, ''zip cannot be NULL here: it identifies zips'') WHERE   NEW."zip" IS NULL; INSERT INTO "zips" (   "zip",   "city" ) SELECT   NEW."zip",   NEW."city" WHERE   NOT EXISTS(     SELECT       1     FROM "zips"     WHERE       "zips"."zip" = NEW."zip"   ); SELECT   RAISE(     ABORT,     ''rows with the same zip share city; give the values that zips has, or update zips instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "zips"     WHERE       "zips"."zip" = NEW."zip" AND "zips"."city" IS NEW."city"   ); SELECT   RAISE(ABORT, ''customer_id cannot be NULL here: it identifies customers'') WHERE   NEW."customer_id" IS NULL; INSERT INTO "customers" (   "customer_id",   "customer_name",   "email",   "zip" ) SELECT   NEW."customer_id",   NEW."customer_name",   NEW."email",   NEW."zip" WHERE   NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."customer_id" = NEW."customer_id"   ); SELECT   RAISE(     ABORT,     ''rows with the same customer_id share customer_name, email and zip; give the values that customers has, or update customers instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."customer_id" = NEW."customer_id"       AND "customers"."customer_name" IS NEW."customer_name"       AND "customers"."email" IS NEW."email"       AND "customers"."zip" IS NEW."zip"   ); INSERT INTO "order_records" (   "order_id",   "ordered_on",   "customer_id",   "product",   "quantity",   "note" ) SELECT   NEW."order_id",   NEW."ordered_on",   NEW."customer_id",   NEW."product",   COALESCE(NEW."quantity", 1),   NEW."note"; SELECT   RAISE(ABORT, ''ignoring this row would leave it half written; write to order_records'') WHERE   EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."customer_id" = NEW."customer_id"       AND NOT EXISTS(         SELECT           1         FROM "order_records"         WHERE           "order_records"."customer_id" = NEW."customer_id"       )   ); END',
  'CREATE TRIGGER "orders_update" INSTEAD OF UPDATE ON "orders" BEGIN SELECT   RAISE(ABORT, ''zip cannot be NULL here: it identifies zips'') WHERE   NEW."zip" IS NULL; UPDATE "zips" SET "city" = NEW."city" WHERE   "zips"."zip" = OLD."zip"   AND "zips"."zip" = NEW."zip"   AND NOT (     "zips"."city" IS NEW."city"   )   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."customer_id" = OLD."customer_id"     LIMIT 1     OFFSET 1   )   AND NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."zip" = OLD."zip"     LIMIT 1     OFFSET 1   ); INSERT INTO "zips" (   "zip",   "city" ) SELECT   NEW."zip",   NEW."city" WHERE   NOT EXISTS(     SELECT       1     FROM "zips"     WHERE       "zips"."zip" = NEW."zip"   ); SELECT   RAISE(     ABORT,     ''rows with the same zip share city; give the values that zips has, or update zips instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "zips"     WHERE       "zips"."zip" = NEW."zip" AND "zips"."city" IS NEW."city"   ); SELECT   RAISE(ABORT, ''customer_id cannot be NULL here: it identifies customers'') WHERE   NEW."customer_id" IS NULL; UPDATE "customers" SET "customer_name" = NEW."customer_name", "email" = NEW."email", "zip" = NEW."zip" WHERE   "customers"."customer_id" = OLD."customer_id"   AND "customers"."customer_id" = NEW."customer_id"   AND NOT (     "customers"."customer_name" IS NEW."customer_name"     AND "customers"."email" IS NEW."email"     AND "customers"."zip" IS NEW."zip"   )   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."customer_id" = OLD."customer_id"     LIMIT 1     OFFSET 1   ); INSERT INTO "customers" (   "customer_id",   "customer_name",   "email",   "zip" ) SELECT   NEW."customer_id",   NEW."customer_name",   NEW."email",   NEW."zip" WHERE   NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."customer_id" = NEW."customer_id"   ); SELECT   RAISE(     ABORT,     ''rows with the same customer_id share customer_name, email and zip; give the values that customers has, or update customers instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."customer_id" = NEW."customer_id"       AND "customers"."customer_name" IS NEW."customer_name"       AND "customers"."email" IS NEW."email"       AND "customers"."zip" IS NEW."zip"   ); UPDATE "order_records" SET "order_id" = NEW."order_id", "ordered_on" = NEW."ordered_on", "customer_id" = NEW."customer_id", "product" = NEW."product", "quantity" = NEW."quantity", "note" = NEW."note" WHERE   "order_records"."order_id" = OLD."order_id"; SELECT   RAISE(ABORT, ''ignoring this row would leave it half written; write to order_records'') WHERE   NOT (     OLD."customer_id" IS NEW."customer_id"     AND (       OLD."customer_id" IS NOT -9223372036854775808       OR TYPEOF(OLD."customer_id") = TYPEOF(NEW."customer_id")     )     AND OLD."customer_name" IS NEW."customer_name"     AND OLD."email" IS NEW."email"     AND OLD."zip" IS NEW."zip"     AND OLD."city" IS NEW."city"   )   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."order_id" = NEW."order_id"       AND "order_records"."order_id" IS NEW."order_id"       AND "order_records"."ordered_on" IS NEW."ordered_on"       AND (         "order_records"."ordered_on" IS NOT -9223372036854775808         OR TYPEOF("order_records"."ordered_on") = TYPEOF(NEW."ordered_on")       )       AND "order_records"."customer_id" IS NEW."customer_id"       AND (         "order_records"."customer_id" IS NOT -9223372036854775808         OR TYPEOF("order_records"."customer_id") = TYPEOF(NEW."customer_id")       )       AND "order_records"."product" IS NEW."product"       AND "order_records"."quantity" IS NEW."quantity"       AND (         "order_records"."quantity" IS NOT -9223372036854775808         OR TYPEOF("order_records"."quantity") = TYPEOF(NEW."quantity")       )       AND "order_records"."note" IS NEW."note"   ); DELETE FROM "customers" WHERE   "customers"."customer_id" = OLD."customer_id"   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."customer_id" = OLD."customer_id"   ); DELETE FROM "zips" WHERE   "zips"."zip" = OLD."zip"   AND NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."zip" = OLD."zip"   ); END',
  'CREATE TRIGGER "variants_delete" INSTEAD OF DELETE ON "variants" BEGIN SELECT   RAISE(     ABORT,     ''this would remove other rows of variants too; write to product_sizes or product_colours instead''   ) WHERE   EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS OLD."product"       AND NOT (         "product_colours"."product" IS OLD."product"         AND "product_colours"."colour" IS OLD."colour"       )   )   AND EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS OLD."product"       AND NOT (         "product_sizes"."product" IS OLD."product"         AND "product_sizes"."size" IS OLD."size"       )   ); DELETE FROM "product_sizes" WHERE   "product_sizes"."product" IS OLD."product"   AND "product_sizes"."size" IS OLD."size"   AND NOT EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS OLD."product"       AND NOT (         "product_colours"."product" IS OLD."product"         AND "product_colours"."colour" IS OLD."colour"       )   ); DELETE FROM "product_colours" WHERE   "product_colours"."product" IS OLD."product"   AND "product_colours"."colour" IS OLD."colour"   AND NOT EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS OLD."product"       AND NOT (         "product_sizes"."product" IS OLD."product"         AND "product_sizes"."size" IS OLD."size"       )   ); END',
  'CREATE TRIGGER "variants_insert" INSTEAD OF INSERT ON "variants" BEGIN SELECT   RAISE(ABORT, ''variants has this row already, and cannot hold duplicates'') WHERE   EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS NEW."product"       AND "product_sizes"."size" IS NEW."size"   )   AND EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS NEW."product"       AND "product_colours"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of variants too; write to product_sizes or product_colours instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS NEW."product"       AND "product_sizes"."size" IS NEW."size"   )   AND EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS NEW."product"       AND NOT (         "product_colours"."product" IS NEW."product"         AND "product_colours"."colour" IS NEW."colour"       )   ); INSERT INTO "product_sizes" (   "product",   "size" ) SELECT   NEW."product",   NEW."size" WHERE   NOT EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS NEW."product"       AND "product_sizes"."size" IS NEW."size"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of variants too; write to product_sizes or product_colours instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS NEW."product"       AND "product_colours"."colour" IS NEW."colour"   )   AND EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS NEW."product"       AND NOT (         "product_sizes"."product" IS NEW."product"         AND "product_sizes"."size" IS NEW."size"       )   ); INSERT INTO "product_colours" (   "product",   "colour" ) SELECT   NEW."product",   NEW."colour" WHERE   NOT EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS NEW."product"       AND "product_colours"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''ignoring this row would leave it half written; write to product_sizes and product_colours''   ) WHERE   NOT (     EXISTS(       SELECT         1       FROM "product_sizes"       WHERE         "product_sizes"."product" IS NEW."product"         AND "product_sizes"."size" IS NEW."size"     )     AND EXISTS(       SELECT         1       FROM "product_colours"       WHERE         "product_colours"."product" IS NEW."product"         AND "product_colours"."colour" IS NEW."colour"     )   ); END',
  'CREATE TRIGGER "variants_update" INSTEAD OF UPDATE ON "variants" WHEN NOT (   OLD."product" IS NEW."product"   AND OLD."size" IS NEW."size"   AND OLD."colour" IS NEW."colour" ) BEGIN SELECT   RAISE(     ABORT,     ''this would remove other rows of variants too; write to product_sizes or product_colours instead''   ) WHERE   EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS OLD."product"       AND NOT (         "product_colours"."product" IS OLD."product"         AND "product_colours"."colour" IS OLD."colour"       )   )   AND EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS OLD."product"       AND NOT (         "product_sizes"."product" IS OLD."product"         AND "product_sizes"."size" IS OLD."size"       )   ); DELETE FROM "product_sizes" WHERE   "product_sizes"."product" IS OLD."product"   AND "product_sizes"."size" IS OLD."size"   AND NOT EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS OLD."product"       AND NOT (         "product_colours"."product" IS OLD."product"         AND "product_colours"."colour" IS OLD."colour"       )   ); DELETE FROM "product_colours" WHERE   "product_colours"."product" IS OLD."product"   AND "product_colours"."colour" IS OLD."colour"   AND NOT EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS OLD."product"       AND NOT (         "product_sizes"."product" IS OLD."product"         AND "product_sizes"."size" IS OLD."size"       )   ); SELECT   RAISE(ABORT, ''variants has this row already, and cannot hold duplicates'') WHERE   EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS NEW."product"       AND "product_sizes"."size" IS NEW."size"   )   AND EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS NEW."product"       AND "product_colours"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of variants too; write to product_sizes or product_colours instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS NEW."product"       AND "product_sizes"."size" IS NEW."size"   )   AND EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS NEW."product"       AND NOT (         "product_colours"."product" IS NEW."product"         AND "product_colours"."colour" IS NEW."colour"       )   ); INSERT INTO "product_sizes" (   "product",   "size" ) SELECT   NEW."product",   NEW."size" WHERE   NOT EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS NEW."product"       AND "product_sizes"."size" IS NEW."size"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of variants too; write to product_sizes or product_colours instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS NEW."product"       AND "product_colours"."colour" IS NEW."colour"   )   AND EXISTS(     SELECT       1     FROM "product_sizes"     WHERE       "product_sizes"."product" IS NEW."product"       AND NOT (         "product_sizes"."product" IS NEW."product"         AND "product_sizes"."size" IS NEW."size"       )   ); INSERT INTO "product_colours" (   "product",   "colour" ) SELECT   NEW."product",   NEW."colour" WHERE   NOT EXISTS(     SELECT       1     FROM "product_colours"     WHERE       "product_colours"."product" IS NEW."product"       AND "product_colours"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''ignoring this row would leave it half written; write to product_sizes and product_colours''   ) WHERE   NOT (     EXISTS(       SELECT         1       FROM "product_sizes"       WHERE         "product_sizes"."product" IS NEW."product"         AND "product_sizes"."size" IS NEW."size"     )     AND EXISTS(       SELECT         1       FROM "product_colours"       WHERE         "product_colours"."product" IS NEW."product"         AND "product_colours"."colour" IS NEW."colour"     )   ); END',
  'CREATE VIEW "orders" AS SELECT   "order_records"."order_id" AS "order_id",   "order_records"."ordered_on" AS "ordered_on",   "order_records"."customer_id" AS "customer_id",   "customers"."customer_name" AS "customer_name",   "customers"."email" AS "email",   "customers"."zip" AS "zip",   "zips"."city" AS "city",   "order_records"."product" AS "product",   "order_records"."quantity" AS "quantity",   "order_records"."note" AS "note" FROM "order_records" LEFT JOIN "customers"   ON "customers"."customer_id" = "order_records"."customer_id" LEFT JOIN "zips"   ON "zips"."zip" = "customers"."zip"',
  'CREATE VIEW "variants" AS SELECT   "product_sizes"."product" AS "product",   "product_sizes"."size" AS "size",   "product_colours"."colour" AS "colour" FROM "product_sizes" JOIN "product_colours"   ON "product_colours"."product" = "product_sizes"."product"'
) THEN 1 END) = 16 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders', 'product_colours', 'product_sizes', 'variants', 'zips') OR m.tbl_name GLOB 'unjoin old *'
  OR (m.type = 'table' AND EXISTS (SELECT 1 FROM pragma_foreign_key_list(m.name) WHERE "table" COLLATE NOCASE IN ('customers', 'order_records', 'product_colours', 'product_sizes', 'zips')))
  OR m.name IN (SELECT m.name FROM (SELECT m.name, replace(replace(replace(replace(replace(replace(replace(replace(replace(replace(lower(m.sql) || ' ', '"', ' '), '`', ' '), '[', ' '), ']', ' '), char(9), ' '), char(10), ' '), char(13), ' '), '    ', ' '), '  ', ' '), '  ', ' ') AS words FROM main.sqlite_master AS m WHERE m.rootpage = 0 AND NOT (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders', 'product_colours', 'product_sizes', 'variants', 'zips') OR m.tbl_name GLOB 'unjoin old *') LIMIT -1) AS m WHERE EXISTS (SELECT 1 FROM (VALUES ('* from zips[ ,;()]*'), ('* join zips[ ,;()]*'), ('* into zips[ ,;()]*'), ('* update zips[ ,;()]*'), ('* from customers[ ,;()]*'), ('* join customers[ ,;()]*'), ('* into customers[ ,;()]*'), ('* update customers[ ,;()]*'), ('* from order_records[ ,;()]*'), ('* join order_records[ ,;()]*'), ('* into order_records[ ,;()]*'), ('* update order_records[ ,;()]*'), ('* from product_colours[ ,;()]*'), ('* join product_colours[ ,;()]*'), ('* into product_colours[ ,;()]*'), ('* update product_colours[ ,;()]*'), ('* from product_sizes[ ,;()]*'), ('* join product_sizes[ ,;()]*'), ('* into product_sizes[ ,;()]*'), ('* update product_sizes[ ,;()]*')) WHERE m.words GLOB column1)))
) AS found);

-- The view orders makes way for the table.
SAVEPOINT unjoin;
DROP VIEW "orders";

-- The view variants makes way for the table.
SAVEPOINT unjoin;
DROP VIEW "variants";

-- Set the outgoing tables aside, under names that exist only inside this transaction.
SAVEPOINT unjoin;
ALTER TABLE "product_sizes" RENAME TO "unjoin old product_sizes";
SAVEPOINT unjoin;
ALTER TABLE "product_colours" RENAME TO "unjoin old product_colours";
SAVEPOINT unjoin;
ALTER TABLE "order_records" RENAME TO "unjoin old order_records";
SAVEPOINT unjoin;
ALTER TABLE "customers" RENAME TO "unjoin old customers";
SAVEPOINT unjoin;
ALTER TABLE "zips" RENAME TO "unjoin old zips";

-- orders as it was defined, with the rows that the view has now.
SAVEPOINT unjoin;
CREATE TABLE orders (
  order_id INTEGER PRIMARY KEY,
  ordered_on DATE NOT NULL,
  customer_id INTEGER NOT NULL,
  customer_name TEXT NOT NULL,
  email TEXT,
  zip TEXT NOT NULL,
  city TEXT NOT NULL,
  product TEXT NOT NULL,
  quantity INTEGER NOT NULL DEFAULT 1 CHECK (quantity > 0),
  note TEXT
);
SAVEPOINT unjoin;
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
FROM "unjoin old order_records" AS "order_records"
LEFT JOIN "unjoin old customers" AS "customers"
  ON "customers"."customer_id" = "order_records"."customer_id"
LEFT JOIN "unjoin old zips" AS "zips"
  ON "zips"."zip" = "customers"."zip"
ORDER BY
  "order_records"."rowid";

-- Prove that orders is the join of the new tables, value for value.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 3, (
  SELECT
    "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "orders"
    )
    AND "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "unjoin old order_records" AS "order_records"
    )
    AND "pairs"."rows" = "pairs"."matches"
  FROM (
    SELECT
      COUNT(*) AS "rows",
      COUNT(
        CASE
          WHEN "orders"."order_id" IS "order_records"."order_id"
          AND "orders"."ordered_on" IS "order_records"."ordered_on"
          AND (
            "orders"."ordered_on" IS NOT -9223372036854775808
            OR TYPEOF("orders"."ordered_on") = TYPEOF("order_records"."ordered_on")
          )
          AND "orders"."customer_id" IS "order_records"."customer_id"
          AND (
            "orders"."customer_id" IS NOT -9223372036854775808
            OR TYPEOF("orders"."customer_id") = TYPEOF("order_records"."customer_id")
          )
          AND "orders"."customer_name" IS "customers"."customer_name"
          AND "orders"."email" IS "customers"."email"
          AND "orders"."zip" IS "customers"."zip"
          AND "orders"."city" IS "zips"."city"
          AND "orders"."product" IS "order_records"."product"
          AND "orders"."quantity" IS "order_records"."quantity"
          AND (
            "orders"."quantity" IS NOT -9223372036854775808
            OR TYPEOF("orders"."quantity") = TYPEOF("order_records"."quantity")
          )
          AND "orders"."note" IS "order_records"."note"
          THEN 1
        END
      ) AS "matches"
    FROM "unjoin old order_records" AS "order_records"
    JOIN "orders"
      ON "orders"."order_id" = "order_records"."order_id"
    LEFT JOIN "unjoin old customers" AS "customers"
      ON "customers"."customer_id" = "order_records"."customer_id"
    LEFT JOIN "unjoin old zips" AS "zips"
      ON "zips"."zip" = "customers"."zip"
  ) AS "pairs"
);

-- variants as it was defined, with the rows that the view has now.
SAVEPOINT unjoin;
CREATE TABLE variants (
  product TEXT NOT NULL,
  size TEXT NOT NULL,
  colour TEXT NOT NULL,
  PRIMARY KEY (product, size, colour)
);
SAVEPOINT unjoin;
INSERT INTO "variants" (
  "product",
  "size",
  "colour"
)
SELECT
  "product_sizes"."product",
  "product_sizes"."size",
  "product_colours"."colour"
FROM "unjoin old product_sizes" AS "product_sizes"
JOIN "unjoin old product_colours" AS "product_colours"
  ON "product_colours"."product" = "product_sizes"."product";

-- Prove that variants is the join of the new tables, value for value.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 4, NOT EXISTS(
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
    FROM "unjoin old product_sizes" AS "product_sizes"
    JOIN "unjoin old product_colours" AS "product_colours"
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
);

-- orders has no place for a row of zips that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 5, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old zips" AS "zips"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old customers" AS "customers"
      WHERE
        "zips"."zip" = "customers"."zip"
    )
);

-- orders has no place for a row of customers that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 6, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old customers" AS "customers"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old order_records" AS "order_records"
      WHERE
        "customers"."customer_id" = "order_records"."customer_id"
    )
);

-- orders has no place for a row of order_records that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 7, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old order_records" AS "order_records"
  WHERE
    FALSE
);

-- variants has no place for a row of product_colours that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 8, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old product_colours" AS "product_colours"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old product_sizes" AS "product_sizes"
      WHERE
        "product_sizes"."product" = "product_colours"."product"
    )
);

-- variants has no place for a row of product_sizes that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 9, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old product_sizes" AS "product_sizes"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old product_colours" AS "product_colours"
      WHERE
        "product_colours"."product" = "product_sizes"."product"
    )
);

-- Every row is accounted for, so the new tables can go.
SAVEPOINT unjoin;
DROP TABLE "unjoin old product_sizes";
SAVEPOINT unjoin;
DROP TABLE "unjoin old product_colours";
SAVEPOINT unjoin;
DROP TABLE "unjoin old order_records";
SAVEPOINT unjoin;
DROP TABLE "unjoin old customers";
SAVEPOINT unjoin;
DROP TABLE "unjoin old zips";

-- Restore what belongs to orders.
SAVEPOINT unjoin;
CREATE INDEX orders_by_date ON orders (ordered_on);

-- Every object must now be in place.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 10, (SELECT count(*) = 3 AND count(CASE WHEN item IN (
  'CREATE INDEX orders_by_date ON orders (ordered_on)',
  'CREATE TABLE orders (   order_id INTEGER PRIMARY KEY,   ordered_on DATE NOT NULL,   customer_id INTEGER NOT NULL,   customer_name TEXT NOT NULL,   email TEXT,   zip TEXT NOT NULL,   city TEXT NOT NULL,   product TEXT NOT NULL,   quantity INTEGER NOT NULL DEFAULT 1 CHECK (quantity > 0),   note TEXT )',
  'CREATE TABLE variants (   product TEXT NOT NULL,   size TEXT NOT NULL,   colour TEXT NOT NULL,   PRIMARY KEY (product, size, colour) )'
) THEN 1 END) = 3 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders', 'product_colours', 'product_sizes', 'variants', 'zips') OR m.tbl_name GLOB 'unjoin old *')
) AS found);

-- Commit only if every check has passed.
SAVEPOINT unjoin;
INSERT OR ROLLBACK INTO temp."unjoin gate" SELECT (SELECT count(*) FROM temp."unjoin passed 1");
COMMIT;
PRAGMA legacy_alter_table = OFF;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
