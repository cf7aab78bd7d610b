-- Does what up.sql and finish.sql do to orders, shipments and variants on SQLite, with less work. It is one transaction
-- even in a shell that carries on after an error, since a SAVEPOINT opens one if need be. It leaves foreign keys off.
PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));
SAVEPOINT s; INSERT INTO unjoin_checks (problem)
SELECT CASE WHEN foreign_keys THEN 'foreign keys are on; run this outside any transaction' END FROM pragma_foreign_keys;

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('table orders := CREATE TABLE orders ( order_id INTEGER PRIMARY KEY, ordered_on DATE NOT NULL, customer_id
      INTEGER NOT NULL, customer_name TEXT NOT NULL, email TEXT, zip TEXT NOT NULL, city TEXT NOT NULL, product
      TEXT NOT NULL, quantity INTEGER NOT NULL DEFAULT 1 CHECK (quantity > 0), note TEXT )', 1),
    ('table shipments := CREATE TABLE shipments ( shipment_id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL,
      carrier_code TEXT NOT NULL, carrier_name TEXT NOT NULL, grams INTEGER )', 1),
    ('table variants := CREATE TABLE variants ( product TEXT NOT NULL, size TEXT NOT NULL, colour TEXT NOT NULL,
      PRIMARY KEY (product, size, colour) )', 1),
    ('index orders_by_date := CREATE INDEX orders_by_date ON orders (ordered_on)', 4),
      ('column orders.order_id INTEGER', 1), ('column orders.ordered_on DATE NOT NULL', 1),
      ('column orders.customer_id INTEGER NOT NULL', 1), ('column orders.customer_name TEXT NOT NULL', 1),
      ('column orders.email TEXT', 1), ('column orders.zip TEXT NOT NULL', 1), ('column orders.city TEXT NOT NULL', 1),
      ('column orders.product TEXT NOT NULL', 1), ('column orders.quantity INTEGER NOT NULL', 1),
      ('column orders.note TEXT', 1), ('column shipments.shipment_id INTEGER', 1),
      ('column shipments.order_id INTEGER NOT NULL', 1), ('column shipments.carrier_code TEXT NOT NULL', 1),
      ('column shipments.carrier_name TEXT NOT NULL', 1), ('column shipments.grams INTEGER', 1),
      ('column variants.product TEXT NOT NULL', 1), ('column variants.size TEXT NOT NULL', 1),
      ('column variants.colour TEXT NOT NULL', 1)) AS planned
  UNION SELECT 'column ' || m.name || '.' || c.name || upper(c.type) || iif(c."notnull", 'NOT NULL', ''), 4
    FROM sqlite_master AS m, pragma_table_xinfo(m.name) AS c WHERE m.name IN ('orders', 'shipments', 'variants')
  UNION SELECT type || ' ' || name || ' := ' || sql, 2 FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB
    'unjoin *' AND (tbl_name COLLATE NOCASE IN ('orders', 'shipments', 'variants') OR rootpage = 0
      AND lower(sql) || ' ' GLOB '*[^a-z0-9_]orders[^a-z0-9_]*' AND (sql GLOB '*[*]*' OR sql LIKE '%customer_name%'
        OR sql LIKE '%email%' OR sql LIKE '%zip%' OR sql LIKE '%city%') OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]shipments[^a-z0-9_]*' AND (sql GLOB '*[*]*' OR sql LIKE '%carrier_name%') OR rootpage = 0
      AND lower(sql) || ' ' GLOB '*[^a-z0-9_]variants[^a-z0-9_]*')
  UNION SELECT 'foreign key from ' || name, 2 FROM sqlite_master, pragma_foreign_key_list(name) WHERE rootpage > 0
    AND "table" COLLATE NOCASE IN ('variants'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; make the schemas agree, or plan again' FROM
  (SELECT substr(fact, 1, instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides
  FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides FROM facts GROUP BY
      replace(replace(replace(replace(replace(fact, ' ', ''), char(9), ''), char(10), ''), char(13), ''), '"', '')) AS
    f WHERE sides IN (1, 2) GROUP BY 1) AS f;

-- zips: one row for each zip.
SAVEPOINT s; CREATE TABLE zips (zip TEXT NOT NULL, city TEXT NOT NULL, PRIMARY KEY (zip));
SAVEPOINT s; INSERT INTO zips (zip, city) SELECT zip, city FROM orders WHERE rowid IN (SELECT MIN(rowid) FROM orders
  GROUP BY zip);

-- customers: one row for each customer_id.
SAVEPOINT s; CREATE TABLE customers (
  customer_id INTEGER NOT NULL PRIMARY KEY, customer_name TEXT NOT NULL, email TEXT, zip TEXT NOT NULL,
  FOREIGN KEY (zip) REFERENCES zips (zip) ON UPDATE CASCADE);
SAVEPOINT s; INSERT INTO customers (customer_id, customer_name, email, zip) SELECT customer_id, customer_name, email,
  zip FROM orders WHERE rowid IN (SELECT MIN(rowid) FROM orders WHERE TYPEOF(customer_id) = 'integer'
  GROUP BY customer_id);
SAVEPOINT s; CREATE INDEX customers_by_zip ON customers (zip);

-- carriers: one row for each carrier_code.
SAVEPOINT s; CREATE TABLE carriers (carrier_code TEXT NOT NULL, carrier_name TEXT NOT NULL, PRIMARY KEY (carrier_code));
SAVEPOINT s; INSERT INTO carriers (carrier_code, carrier_name) SELECT carrier_code, carrier_name FROM
  (SELECT carrier_code, carrier_name FROM (SELECT carrier_code, FIRST_VALUE(carrier_name) OVER (PARTITION BY
        carrier_code ORDER BY votes.carrier_name IS NULL OR CAST(votes.carrier_name AS TEXT) = '', votes.here_0 DESC,
        votes.overall_0 DESC, votes.carrier_name) AS carrier_name, tally, ROW_NUMBER() OVER (PARTITION BY carrier_code
      ORDER BY votes.tally DESC) AS place FROM (SELECT carrier_code, carrier_name, COUNT(*) AS tally,
        SUM(COUNT(*)) OVER (PARTITION BY carrier_code, carrier_name) AS here_0, SUM(COUNT(*)) OVER
        (PARTITION BY carrier_name) AS overall_0 FROM shipments GROUP BY carrier_code, carrier_name) AS votes) AS votes
  WHERE place = 1) AS shipments ORDER BY shipments.carrier_code;

-- shipments_exceptions: one row for each shipment_id and column_name.
SAVEPOINT s; CREATE TABLE shipments_exceptions (
  shipment_id INTEGER NOT NULL, column_name TEXT NOT NULL, original_text, usual_text,
  PRIMARY KEY (shipment_id, column_name), FOREIGN KEY (shipment_id) REFERENCES shipments (shipment_id)
    ON DELETE CASCADE ON UPDATE CASCADE);
SAVEPOINT s; INSERT INTO shipments_exceptions (shipment_id, column_name, original_text, usual_text)
SELECT shipments.shipment_id, 'carrier_name' AS column_name, shipments.carrier_name AS original_text,
  carriers.carrier_name AS usual_text FROM shipments LEFT JOIN carriers ON carriers.carrier_code =
  shipments.carrier_code WHERE shipments.shipment_id IS NOT NULL AND shipments.carrier_name IS NOT
  carriers.carrier_name;

-- product_colours: one row for each product and colour.
SAVEPOINT s; CREATE TABLE product_colours (product TEXT NOT NULL, colour TEXT NOT NULL, PRIMARY KEY (product, colour));
SAVEPOINT s; INSERT INTO product_colours (product, colour) SELECT DISTINCT product, colour FROM variants;

-- product_sizes: one row for each product and size.
SAVEPOINT s; CREATE TABLE product_sizes (product TEXT NOT NULL, size TEXT NOT NULL, PRIMARY KEY (product, size));
SAVEPOINT s; INSERT INTO product_sizes (product, size) SELECT DISTINCT product, size FROM variants;

-- Prove that the new tables give back orders, value for value.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('rows of orders do not fit the plan; see unjoin status')
FROM (SELECT 1 FROM orders LEFT JOIN customers ON customers.customer_id = orders.customer_id LEFT JOIN zips
    ON zips.zip = customers.zip WHERE (orders.customer_id, TYPEOF(orders.customer_id), orders.customer_name,
      orders.email, orders.zip, orders.zip, orders.city) IS NOT (customers.customer_id, TYPEOF(customers.customer_id),
      customers.customer_name, customers.email, customers.zip, zips.zip, zips.city));

-- Prove that the new tables give back shipments, value for value.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('rows of shipments do not fit the plan; see unjoin status')
FROM (SELECT 1 FROM shipments LEFT JOIN carriers ON carriers.carrier_code = shipments.carrier_code
  WHERE shipments.carrier_name IS NOT (SELECT original_text FROM shipments_exceptions WHERE shipment_id =
      shipments.shipment_id AND column_name = 'carrier_name' AND usual_text IS carriers.carrier_name UNION ALL
    SELECT carriers.carrier_name));

-- Prove that the new tables give back variants, value for value.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('rows of variants do not fit the plan; see unjoin status')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT product, size, colour, 1 AS surplus FROM variants UNION ALL
    SELECT product_sizes.product, product_sizes.size, product_colours.colour, -1 FROM product_sizes
    JOIN product_colours ON product_colours.product = product_sizes.product) AS sides GROUP BY product, size, colour
  HAVING SUM(sides.surplus) <> 0);

-- No row of shipments may break the link to orders.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('rows of shipments break the link to orders; see unjoin status') FROM (SELECT order_id, COUNT(*) AS "rows"
  FROM shipments AS child WHERE order_id IS NOT NULL AND NOT EXISTS(SELECT 1 FROM orders AS parent
    WHERE order_id = +(child.order_id)) GROUP BY order_id);

-- Set aside the rows of the tables that are built again.
SAVEPOINT s; CREATE TEMPORARY TABLE "temp"."unjoin orders" AS SELECT order_id, ordered_on, customer_id, product,
  quantity, note FROM orders;
SAVEPOINT s; CREATE TEMPORARY TABLE "temp"."unjoin shipments" AS SELECT shipment_id, order_id, carrier_code, grams
FROM shipments;

-- Every row is accounted for, so the old tables can go.
SAVEPOINT s; DROP TABLE variants; SAVEPOINT s; DROP TABLE shipments; SAVEPOINT s; DROP TABLE orders;

-- orders, as it is from now on.
SAVEPOINT s; CREATE TABLE orders (
  order_id INTEGER PRIMARY KEY,
  ordered_on DATE NOT NULL,
  customer_id INTEGER NOT NULL,
  product TEXT NOT NULL,
  quantity INTEGER NOT NULL DEFAULT 1 CHECK (quantity > 0),
  note TEXT,
  FOREIGN KEY (customer_id) REFERENCES customers (customer_id) ON UPDATE CASCADE
);
SAVEPOINT s; INSERT INTO orders (order_id, ordered_on, customer_id, product, quantity, note) SELECT order_id,
  ordered_on, customer_id, product, quantity, note FROM "temp"."unjoin orders" AS kept;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('orders was not filled; see the error')
FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM orders) <> (SELECT COUNT(*) FROM "temp"."unjoin orders"));
SAVEPOINT s; DROP TABLE "temp"."unjoin orders";

-- shipments, as it is from now on.
SAVEPOINT s; CREATE TABLE shipments (
  shipment_id INTEGER PRIMARY KEY,
  order_id INTEGER NOT NULL,
  carrier_code TEXT NOT NULL,
  grams INTEGER,
  FOREIGN KEY (carrier_code) REFERENCES carriers (carrier_code) ON UPDATE CASCADE,
  FOREIGN KEY (order_id) REFERENCES orders (order_id)
);
SAVEPOINT s; INSERT INTO shipments (shipment_id, order_id, carrier_code, grams) SELECT shipment_id, order_id,
  carrier_code, grams FROM "temp"."unjoin shipments" AS kept;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('shipments was not filled; see the error')
FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM shipments) <> (SELECT COUNT(*) FROM "temp"."unjoin shipments"));
SAVEPOINT s; DROP TABLE "temp"."unjoin shipments";
SAVEPOINT s; CREATE INDEX orders_by_date ON orders (ordered_on);
SAVEPOINT s; CREATE INDEX orders_by_customer_id ON orders (customer_id);
SAVEPOINT s; CREATE INDEX shipments_by_carrier_code ON shipments (carrier_code);
SAVEPOINT s; CREATE INDEX shipments_by_order_id ON shipments (order_id);

-- orders_flat has the columns and rows that orders had, and is read-only.
SAVEPOINT s; CREATE VIEW orders_flat AS SELECT orders.order_id, orders.ordered_on, orders.customer_id,
  customers.customer_name, customers.email, customers.zip, zips.city, orders.product, orders.quantity, orders.note
FROM orders LEFT JOIN customers ON customers.customer_id = orders.customer_id LEFT JOIN zips ON zips.zip =
  customers.zip;

-- shipments_flat has the columns and rows that shipments had, and is read-only.
SAVEPOINT s; CREATE VIEW shipments_flat AS SELECT shipments.shipment_id, shipments.order_id, shipments.carrier_code,
  (SELECT original_text FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id AND column_name =
    'carrier_name' AND usual_text IS carriers.carrier_name UNION ALL SELECT carriers.carrier_name) AS carrier_name,
  shipments.grams FROM shipments LEFT JOIN carriers ON carriers.carrier_code = shipments.carrier_code;

-- variants has the columns and rows that variants had, and is read-only.
SAVEPOINT s; CREATE VIEW variants AS SELECT product_sizes.product, product_sizes.size, product_colours.colour
FROM product_sizes JOIN product_colours ON product_colours.product = product_sizes.product;
SAVEPOINT s; CREATE TRIGGER "cascade: shipments delete" AFTER DELETE ON shipments BEGIN DELETE FROM
  shipments_exceptions WHERE shipment_id = OLD.shipment_id; END;
SAVEPOINT s; CREATE TRIGGER "cascade: shipments insert" AFTER INSERT ON shipments BEGIN DELETE FROM
  shipments_exceptions WHERE shipment_id = NEW.shipment_id; END;
SAVEPOINT s; CREATE TRIGGER "cascade: shipments vacate" BEFORE UPDATE ON shipments WHEN OLD.shipment_id
  IS NOT NEW.shipment_id BEGIN
  DELETE FROM shipments_exceptions WHERE shipment_id = NEW.shipment_id AND NOT EXISTS (SELECT 1 FROM shipments AS t
      WHERE shipment_id = NEW.shipment_id);
  INSERT OR IGNORE INTO shipments_exceptions SELECT * FROM shipments_exceptions WHERE shipment_id = NEW.shipment_id
    AND (OLD.shipment_id IS NOT NEW.shipment_id) AND EXISTS (SELECT 1 FROM shipments AS t WHERE shipment_id =
      NEW.shipment_id);
  DELETE FROM shipments_exceptions WHERE shipment_id = NEW.shipment_id AND changes(); END;
SAVEPOINT s; CREATE TRIGGER "cascade: shipments update" AFTER UPDATE ON shipments WHEN OLD.shipment_id
  IS NOT NEW.shipment_id COLLATE BINARY BEGIN UPDATE shipments_exceptions SET shipment_id = NEW.shipment_id
WHERE shipment_id = OLD.shipment_id; END;
SAVEPOINT s; CREATE TRIGGER "cascade: shipments_exceptions orphan" AFTER INSERT ON shipments_exceptions
WHEN NOT EXISTS (SELECT 1 FROM shipments AS t WHERE shipment_id = NEW.shipment_id) BEGIN SELECT RAISE(ABORT,
    'FOREIGN KEY constraint failed: write to shipments first'); END;
SAVEPOINT s; CREATE TRIGGER "cascade: shipments_exceptions reparent" AFTER UPDATE OF shipment_id ON
  shipments_exceptions WHEN NOT EXISTS (SELECT 1 FROM shipments AS t WHERE shipment_id = NEW.shipment_id) BEGIN
SELECT RAISE(ABORT, 'FOREIGN KEY constraint failed: write to shipments first'); END;

-- Roll everything back unless every step has run. [for shells]
SAVEPOINT s; INSERT OR ROLLBACK INTO unjoin_checks (complete)
SELECT count(*) = 9 AND (SELECT * FROM pragma_schema_version) >= max(version) + 25 FROM unjoin_checks;
COMMIT;
