-- Splits orders and variants on SQLite. It is one transaction, which changes nothing unless every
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
  CONSTRAINT "unjoin: orders and variants, or something that depends on it, is not as it was when this migration was planned, or a new table's name is taken; plan again" CHECK (step <> 2 OR holds IS 1),
  CONSTRAINT "unjoin: the rows of orders no longer fit the plan; plan again" CHECK (step <> 3 OR holds IS 1),
  CONSTRAINT "unjoin: the rows of variants no longer fit the plan; plan again" CHECK (step <> 4 OR holds IS 1),
  CONSTRAINT "unjoin: an earlier step failed; see its error" CHECK (step <> 5 OR holds IS 1)
);
CREATE TEMP TABLE "unjoin gate" (passed CONSTRAINT "unjoin: a check failed, so all is rolled back" CHECK (passed = 5));
BEGIN IMMEDIATE;

-- With foreign keys on, DROP TABLE would empty the tables that cascade from it.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 1, (SELECT foreign_keys FROM pragma_foreign_keys) = 0 AND (SELECT * FROM pragma_legacy_alter_table) = 1;

-- The schema must be the one that was planned on.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 2, (SELECT count(*) = 3 AND count(CASE WHEN item IN (
  'CREATE INDEX orders_by_date ON orders (ordered_on)',
  'CREATE TABLE orders (   order_id INTEGER PRIMARY KEY,   ordered_on DATE NOT NULL,   customer_id INTEGER NOT NULL,   customer_name TEXT NOT NULL,   email TEXT,   zip TEXT NOT NULL,   city TEXT NOT NULL,   product TEXT NOT NULL,   quantity INTEGER NOT NULL DEFAULT 1 CHECK (quantity > 0),   note TEXT )',
  'CREATE TABLE variants (   product TEXT NOT NULL,   size TEXT NOT NULL,   colour TEXT NOT NULL,   PRIMARY KEY (product, size, colour) )'
) THEN 1 END) = 3 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders', 'product_colours', 'product_sizes', 'variants', 'zips') OR m.tbl_name GLOB 'unjoin old *'
  OR (m.type = 'table' AND EXISTS (SELECT 1 FROM pragma_foreign_key_list(m.name) WHERE "table" COLLATE NOCASE IN ('orders', 'variants')))
  OR (m.rootpage = 0 AND EXISTS (SELECT 1 FROM (VALUES ('*[^a-z0-9_]orders[^a-z0-9_]*'), ('*[^a-z0-9_]variants[^a-z0-9_]*')) WHERE lower(m.sql) || ' ' GLOB column1)))
) AS found);

-- Set the outgoing tables aside, under names that exist only inside this transaction.
SAVEPOINT unjoin;
ALTER TABLE "variants" RENAME TO "unjoin old variants";
SAVEPOINT unjoin;
ALTER TABLE "orders" RENAME TO "unjoin old orders";

-- zips: one row for each zip.
SAVEPOINT unjoin;
CREATE TABLE "zips" (
  zip TEXT NOT NULL,
  city TEXT NOT NULL,
  PRIMARY KEY ("zip")
);

-- customers: one row for each customer_id.
SAVEPOINT unjoin;
CREATE TABLE "customers" (
  customer_id INTEGER NOT NULL PRIMARY KEY,
  customer_name TEXT NOT NULL,
  email TEXT,
  zip TEXT NOT NULL,
  FOREIGN KEY ("zip") REFERENCES "zips" ("zip") ON UPDATE CASCADE
);

-- order_records: one row for each old row.
SAVEPOINT unjoin;
CREATE TABLE "order_records" (
  order_id INTEGER PRIMARY KEY,
  ordered_on DATE NOT NULL,
  customer_id INTEGER NOT NULL,
  product TEXT NOT NULL,
  quantity INTEGER NOT NULL DEFAULT 1,
  note TEXT,
  CHECK (quantity > 0),
  FOREIGN KEY ("customer_id") REFERENCES "customers" ("customer_id") ON UPDATE CASCADE
);

-- Fill order_records.
SAVEPOINT unjoin;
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
FROM "unjoin old orders" AS "orders";
SAVEPOINT unjoin;
CREATE INDEX "order_records_by_customer_id" ON "order_records" ("customer_id");

-- Choose one old row for each row of customers.
SAVEPOINT unjoin;
CREATE TEMPORARY TABLE "unjoin rows 1" AS
SELECT
  "orders"."rowid" AS "id"
FROM "unjoin old orders" AS "orders"
WHERE
  "orders"."order_id" IN (
    SELECT
      MIN("orders"."order_id")
    FROM "order_records" AS "orders"
    WHERE
      NOT (
        "orders"."customer_id" IS NULL
      )
    GROUP BY
      "orders"."customer_id",
      TYPEOF("orders"."customer_id")
  );

-- Fill zips.
SAVEPOINT unjoin;
INSERT INTO "zips" (
  "zip",
  "city"
)
SELECT
  "orders"."zip",
  "orders"."city"
FROM "unjoin old orders" AS "orders"
WHERE
  "orders"."rowid" IN (
    SELECT
      MIN("orders"."rowid") AS "id"
    FROM "unjoin old orders" AS "orders"
    WHERE
      "orders"."rowid" IN (
        SELECT
          "unjoin rows 1"."id"
        FROM "unjoin rows 1"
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
SAVEPOINT unjoin;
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
FROM "unjoin old orders" AS "orders"
WHERE
  "orders"."rowid" IN (
    SELECT
      "unjoin rows 1"."id"
    FROM "unjoin rows 1"
  )
ORDER BY
  "orders"."rowid";
SAVEPOINT unjoin;
CREATE INDEX "customers_by_zip" ON "customers" ("zip");
SAVEPOINT unjoin;
DROP TABLE "unjoin rows 1";

-- Prove that the join of the new tables is orders, value for value.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 3, (
  SELECT
    "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "unjoin old orders" AS "orders"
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
    FROM "order_records"
    JOIN "unjoin old orders" AS "orders"
      ON "orders"."order_id" = "order_records"."order_id"
    LEFT JOIN "customers"
      ON "customers"."customer_id" = "order_records"."customer_id"
    LEFT JOIN "zips"
      ON "zips"."zip" = "customers"."zip"
  ) AS "pairs"
);

-- product_colours: one row for each product and colour.
SAVEPOINT unjoin;
CREATE TABLE "product_colours" (
  product TEXT NOT NULL,
  colour TEXT NOT NULL,
  PRIMARY KEY ("product", "colour")
);

-- product_sizes: one row for each product and size.
SAVEPOINT unjoin;
CREATE TABLE "product_sizes" (
  product TEXT NOT NULL,
  size TEXT NOT NULL,
  PRIMARY KEY ("product", "size")
);

-- Fill product_colours.
SAVEPOINT unjoin;
INSERT INTO "product_colours" (
  "product",
  "colour"
)
SELECT
  "variants"."product",
  "variants"."colour"
FROM "unjoin old variants" AS "variants"
WHERE
  "variants"."rowid" IN (
    SELECT
      MIN("variants"."rowid") AS "id"
    FROM "unjoin old variants" AS "variants"
    GROUP BY
      "variants"."product",
      "variants"."colour"
  )
ORDER BY
  "variants"."rowid";

-- Fill product_sizes.
SAVEPOINT unjoin;
INSERT INTO "product_sizes" (
  "product",
  "size"
)
SELECT
  "variants"."product",
  "variants"."size"
FROM "unjoin old variants" AS "variants"
WHERE
  "variants"."rowid" IN (
    SELECT
      MIN("variants"."rowid") AS "id"
    FROM "unjoin old variants" AS "variants"
    GROUP BY
      "variants"."product",
      "variants"."size"
  )
ORDER BY
  "variants"."rowid";

-- Prove that the join of the new tables is variants, value for value.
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
    FROM "unjoin old variants" AS "variants"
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
);

-- Every row is accounted for, so the old tables can go.
SAVEPOINT unjoin;
DROP TABLE "unjoin old variants";
SAVEPOINT unjoin;
DROP TABLE "unjoin old orders";

-- orders lives on as a view with the same columns and rows.
SAVEPOINT unjoin;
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

-- INSERT through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "orders_insert" INSTEAD OF INSERT ON "orders"
BEGIN
SELECT
  RAISE(ABORT, 'zip cannot be NULL here: it identifies zips')
WHERE
  NEW."zip" IS NULL;
INSERT INTO "zips" (
  "zip",
  "city"
)
SELECT
  NEW."zip",
  NEW."city"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "zips"
    WHERE
      "zips"."zip" = NEW."zip"
  );
SELECT
  RAISE(
    ABORT,
    'rows with the same zip share city; give the values that zips has, or update zips instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "zips"
    WHERE
      "zips"."zip" = NEW."zip" AND "zips"."city" IS NEW."city"
  );
SELECT
  RAISE(ABORT, 'customer_id cannot be NULL here: it identifies customers')
WHERE
  NEW."customer_id" IS NULL;
INSERT INTO "customers" (
  "customer_id",
  "customer_name",
  "email",
  "zip"
)
SELECT
  NEW."customer_id",
  NEW."customer_name",
  NEW."email",
  NEW."zip"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."customer_id" = NEW."customer_id"
  );
SELECT
  RAISE(
    ABORT,
    'rows with the same customer_id share customer_name, email and zip; give the values that customers has, or update customers instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."customer_id" = NEW."customer_id"
      AND "customers"."customer_name" IS NEW."customer_name"
      AND "customers"."email" IS NEW."email"
      AND "customers"."zip" IS NEW."zip"
  );
INSERT INTO "order_records" (
  "order_id",
  "ordered_on",
  "customer_id",
  "product",
  "quantity",
  "note"
)
SELECT
  NEW."order_id",
  NEW."ordered_on",
  NEW."customer_id",
  NEW."product",
  COALESCE(NEW."quantity", 1),
  NEW."note";
SELECT
  RAISE(ABORT, 'ignoring this row would leave it half written; write to order_records')
WHERE
  EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."customer_id" = NEW."customer_id"
      AND NOT EXISTS(
        SELECT
          1
        FROM "order_records"
        WHERE
          "order_records"."customer_id" = NEW."customer_id"
      )
  );
END;

-- UPDATE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "orders_update" INSTEAD OF UPDATE ON "orders"
BEGIN
SELECT
  RAISE(ABORT, 'zip cannot be NULL here: it identifies zips')
WHERE
  NEW."zip" IS NULL;
UPDATE "zips" SET "city" = NEW."city"
WHERE
  "zips"."zip" = OLD."zip"
  AND "zips"."zip" = NEW."zip"
  AND NOT (
    "zips"."city" IS NEW."city"
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."customer_id" = OLD."customer_id"
    LIMIT 1
    OFFSET 1
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."zip" = OLD."zip"
    LIMIT 1
    OFFSET 1
  );
INSERT INTO "zips" (
  "zip",
  "city"
)
SELECT
  NEW."zip",
  NEW."city"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "zips"
    WHERE
      "zips"."zip" = NEW."zip"
  );
SELECT
  RAISE(
    ABORT,
    'rows with the same zip share city; give the values that zips has, or update zips instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "zips"
    WHERE
      "zips"."zip" = NEW."zip" AND "zips"."city" IS NEW."city"
  );
SELECT
  RAISE(ABORT, 'customer_id cannot be NULL here: it identifies customers')
WHERE
  NEW."customer_id" IS NULL;
UPDATE "customers" SET "customer_name" = NEW."customer_name", "email" = NEW."email", "zip" = NEW."zip"
WHERE
  "customers"."customer_id" = OLD."customer_id"
  AND "customers"."customer_id" = NEW."customer_id"
  AND NOT (
    "customers"."customer_name" IS NEW."customer_name"
    AND "customers"."email" IS NEW."email"
    AND "customers"."zip" IS NEW."zip"
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."customer_id" = OLD."customer_id"
    LIMIT 1
    OFFSET 1
  );
INSERT INTO "customers" (
  "customer_id",
  "customer_name",
  "email",
  "zip"
)
SELECT
  NEW."customer_id",
  NEW."customer_name",
  NEW."email",
  NEW."zip"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."customer_id" = NEW."customer_id"
  );
SELECT
  RAISE(
    ABORT,
    'rows with the same customer_id share customer_name, email and zip; give the values that customers has, or update customers instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."customer_id" = NEW."customer_id"
      AND "customers"."customer_name" IS NEW."customer_name"
      AND "customers"."email" IS NEW."email"
      AND "customers"."zip" IS NEW."zip"
  );
UPDATE "order_records" SET "order_id" = NEW."order_id", "ordered_on" = NEW."ordered_on", "customer_id" = NEW."customer_id", "product" = NEW."product", "quantity" = NEW."quantity", "note" = NEW."note"
WHERE
  "order_records"."order_id" = OLD."order_id";
SELECT
  RAISE(ABORT, 'ignoring this row would leave it half written; write to order_records')
WHERE
  NOT (
    OLD."customer_id" IS NEW."customer_id"
    AND (
      OLD."customer_id" IS NOT -9223372036854775808
      OR TYPEOF(OLD."customer_id") = TYPEOF(NEW."customer_id")
    )
    AND OLD."customer_name" IS NEW."customer_name"
    AND OLD."email" IS NEW."email"
    AND OLD."zip" IS NEW."zip"
    AND OLD."city" IS NEW."city"
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."order_id" = NEW."order_id"
      AND "order_records"."order_id" IS NEW."order_id"
      AND "order_records"."ordered_on" IS NEW."ordered_on"
      AND (
        "order_records"."ordered_on" IS NOT -9223372036854775808
        OR TYPEOF("order_records"."ordered_on") = TYPEOF(NEW."ordered_on")
      )
      AND "order_records"."customer_id" IS NEW."customer_id"
      AND (
        "order_records"."customer_id" IS NOT -9223372036854775808
        OR TYPEOF("order_records"."customer_id") = TYPEOF(NEW."customer_id")
      )
      AND "order_records"."product" IS NEW."product"
      AND "order_records"."quantity" IS NEW."quantity"
      AND (
        "order_records"."quantity" IS NOT -9223372036854775808
        OR TYPEOF("order_records"."quantity") = TYPEOF(NEW."quantity")
      )
      AND "order_records"."note" IS NEW."note"
  );
DELETE FROM "customers"
WHERE
  "customers"."customer_id" = OLD."customer_id"
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."customer_id" = OLD."customer_id"
  );
DELETE FROM "zips"
WHERE
  "zips"."zip" = OLD."zip"
  AND NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."zip" = OLD."zip"
  );
END;

-- DELETE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "orders_delete" INSTEAD OF DELETE ON "orders"
BEGIN
DELETE FROM "order_records"
WHERE
  "order_records"."order_id" = OLD."order_id";
DELETE FROM "customers"
WHERE
  "customers"."customer_id" = OLD."customer_id"
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."customer_id" = OLD."customer_id"
  );
DELETE FROM "zips"
WHERE
  "zips"."zip" = OLD."zip"
  AND NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."zip" = OLD."zip"
  );
END;

-- What else belonged to orders goes with its columns.
SAVEPOINT unjoin;
CREATE INDEX orders_by_date ON "order_records" (ordered_on);

-- variants lives on as a view with the same columns and rows.
SAVEPOINT unjoin;
CREATE VIEW "variants" AS
SELECT
  "product_sizes"."product" AS "product",
  "product_sizes"."size" AS "size",
  "product_colours"."colour" AS "colour"
FROM "product_sizes"
JOIN "product_colours"
  ON "product_colours"."product" = "product_sizes"."product";

-- INSERT through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "variants_insert" INSTEAD OF INSERT ON "variants"
BEGIN
SELECT
  RAISE(ABORT, 'variants has this row already, and cannot hold duplicates')
WHERE
  EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS NEW."product"
      AND "product_sizes"."size" IS NEW."size"
  )
  AND EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS NEW."product"
      AND "product_colours"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of variants too; write to product_sizes or product_colours instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS NEW."product"
      AND "product_sizes"."size" IS NEW."size"
  )
  AND EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS NEW."product"
      AND NOT (
        "product_colours"."product" IS NEW."product"
        AND "product_colours"."colour" IS NEW."colour"
      )
  );
INSERT INTO "product_sizes" (
  "product",
  "size"
)
SELECT
  NEW."product",
  NEW."size"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS NEW."product"
      AND "product_sizes"."size" IS NEW."size"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of variants too; write to product_sizes or product_colours instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS NEW."product"
      AND "product_colours"."colour" IS NEW."colour"
  )
  AND EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS NEW."product"
      AND NOT (
        "product_sizes"."product" IS NEW."product"
        AND "product_sizes"."size" IS NEW."size"
      )
  );
INSERT INTO "product_colours" (
  "product",
  "colour"
)
SELECT
  NEW."product",
  NEW."colour"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS NEW."product"
      AND "product_colours"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'ignoring this row would leave it half written; write to product_sizes and product_colours'
  )
WHERE
  NOT (
    EXISTS(
      SELECT
        1
      FROM "product_sizes"
      WHERE
        "product_sizes"."product" IS NEW."product"
        AND "product_sizes"."size" IS NEW."size"
    )
    AND EXISTS(
      SELECT
        1
      FROM "product_colours"
      WHERE
        "product_colours"."product" IS NEW."product"
        AND "product_colours"."colour" IS NEW."colour"
    )
  );
END;

-- UPDATE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "variants_update" INSTEAD OF UPDATE ON "variants"
WHEN NOT (
  OLD."product" IS NEW."product"
  AND OLD."size" IS NEW."size"
  AND OLD."colour" IS NEW."colour"
)
BEGIN
SELECT
  RAISE(
    ABORT,
    'this would remove other rows of variants too; write to product_sizes or product_colours instead'
  )
WHERE
  EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS OLD."product"
      AND NOT (
        "product_colours"."product" IS OLD."product"
        AND "product_colours"."colour" IS OLD."colour"
      )
  )
  AND EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS OLD."product"
      AND NOT (
        "product_sizes"."product" IS OLD."product"
        AND "product_sizes"."size" IS OLD."size"
      )
  );
DELETE FROM "product_sizes"
WHERE
  "product_sizes"."product" IS OLD."product"
  AND "product_sizes"."size" IS OLD."size"
  AND NOT EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS OLD."product"
      AND NOT (
        "product_colours"."product" IS OLD."product"
        AND "product_colours"."colour" IS OLD."colour"
      )
  );
DELETE FROM "product_colours"
WHERE
  "product_colours"."product" IS OLD."product"
  AND "product_colours"."colour" IS OLD."colour"
  AND NOT EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS OLD."product"
      AND NOT (
        "product_sizes"."product" IS OLD."product"
        AND "product_sizes"."size" IS OLD."size"
      )
  );
SELECT
  RAISE(ABORT, 'variants has this row already, and cannot hold duplicates')
WHERE
  EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS NEW."product"
      AND "product_sizes"."size" IS NEW."size"
  )
  AND EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS NEW."product"
      AND "product_colours"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of variants too; write to product_sizes or product_colours instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS NEW."product"
      AND "product_sizes"."size" IS NEW."size"
  )
  AND EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS NEW."product"
      AND NOT (
        "product_colours"."product" IS NEW."product"
        AND "product_colours"."colour" IS NEW."colour"
      )
  );
INSERT INTO "product_sizes" (
  "product",
  "size"
)
SELECT
  NEW."product",
  NEW."size"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS NEW."product"
      AND "product_sizes"."size" IS NEW."size"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of variants too; write to product_sizes or product_colours instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS NEW."product"
      AND "product_colours"."colour" IS NEW."colour"
  )
  AND EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS NEW."product"
      AND NOT (
        "product_sizes"."product" IS NEW."product"
        AND "product_sizes"."size" IS NEW."size"
      )
  );
INSERT INTO "product_colours" (
  "product",
  "colour"
)
SELECT
  NEW."product",
  NEW."colour"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS NEW."product"
      AND "product_colours"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'ignoring this row would leave it half written; write to product_sizes and product_colours'
  )
WHERE
  NOT (
    EXISTS(
      SELECT
        1
      FROM "product_sizes"
      WHERE
        "product_sizes"."product" IS NEW."product"
        AND "product_sizes"."size" IS NEW."size"
    )
    AND EXISTS(
      SELECT
        1
      FROM "product_colours"
      WHERE
        "product_colours"."product" IS NEW."product"
        AND "product_colours"."colour" IS NEW."colour"
    )
  );
END;

-- DELETE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "variants_delete" INSTEAD OF DELETE ON "variants"
BEGIN
SELECT
  RAISE(
    ABORT,
    'this would remove other rows of variants too; write to product_sizes or product_colours instead'
  )
WHERE
  EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS OLD."product"
      AND NOT (
        "product_colours"."product" IS OLD."product"
        AND "product_colours"."colour" IS OLD."colour"
      )
  )
  AND EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS OLD."product"
      AND NOT (
        "product_sizes"."product" IS OLD."product"
        AND "product_sizes"."size" IS OLD."size"
      )
  );
DELETE FROM "product_sizes"
WHERE
  "product_sizes"."product" IS OLD."product"
  AND "product_sizes"."size" IS OLD."size"
  AND NOT EXISTS(
    SELECT
      1
    FROM "product_colours"
    WHERE
      "product_colours"."product" IS OLD."product"
      AND NOT (
        "product_colours"."product" IS OLD."product"
        AND "product_colours"."colour" IS OLD."colour"
      )
  );
DELETE FROM "product_colours"
WHERE
  "product_colours"."product" IS OLD."product"
  AND "product_colours"."colour" IS OLD."colour"
  AND NOT EXISTS(
    SELECT
      1
    FROM "product_sizes"
    WHERE
      "product_sizes"."product" IS OLD."product"
      AND NOT (
        "product_sizes"."product" IS OLD."product"
        AND "product_sizes"."size" IS OLD."size"
      )
  );
END;

-- Every object must now be in place.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 5, (SELECT count(*) = 16 AND total(m.tbl_name GLOB 'unjoin old *') = 0 FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders', 'product_colours', 'product_sizes', 'variants', 'zips') OR m.tbl_name GLOB 'unjoin old *'));

-- Commit only if every check has passed.
SAVEPOINT unjoin;
INSERT OR ROLLBACK INTO temp."unjoin gate" SELECT (SELECT count(*) FROM temp."unjoin passed 1");
COMMIT;
PRAGMA legacy_alter_table = OFF;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
