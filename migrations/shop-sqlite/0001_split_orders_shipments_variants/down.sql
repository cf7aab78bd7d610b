-- Restores orders, shipments and variants on SQLite. Part 1 of 2 undoes finish.sql. If the migration is only applied, a
-- shell reports errors in this part, which then changes nothing. It is one transaction even in a shell that carries on
-- after an error, since a SAVEPOINT opens one if need be. It leaves foreign keys off.
PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));
SAVEPOINT s; INSERT INTO unjoin_checks (problem)
SELECT CASE WHEN foreign_keys THEN 'foreign keys are on; run this outside any transaction' END FROM pragma_foreign_keys;

-- This table shows that the migration is applied.
SAVEPOINT s; CREATE TABLE unjoin_applied_9d04f7 (what TEXT);

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('trigger cascade: shipments delete := CREATE TRIGGER "cascade: shipments delete" AFTER DELETE ON shipments
      BEGIN DELETE FROM shipments_exceptions WHERE shipment_id = OLD.shipment_id; END', 1),
    ('trigger cascade: shipments insert := CREATE TRIGGER "cascade: shipments insert" AFTER INSERT ON shipments
      BEGIN DELETE FROM shipments_exceptions WHERE shipment_id = NEW.shipment_id; END', 1),
    ('trigger cascade: shipments vacate := CREATE TRIGGER "cascade: shipments vacate" BEFORE UPDATE ON shipments
      WHEN OLD.shipment_id IS NOT NEW.shipment_id BEGIN DELETE FROM shipments_exceptions WHERE shipment_id =
      NEW.shipment_id AND NOT EXISTS (SELECT 1 FROM shipments AS t WHERE shipment_id = NEW.shipment_id); INSERT
      OR IGNORE INTO shipments_exceptions SELECT * FROM shipments_exceptions WHERE shipment_id = NEW.shipment_id
      AND (OLD.shipment_id IS NOT NEW.shipment_id) AND EXISTS (SELECT 1 FROM shipments AS t WHERE shipment_id =
      NEW.shipment_id); DELETE FROM shipments_exceptions WHERE shipment_id = NEW.shipment_id AND changes(); END', 1),
    ('trigger cascade: shipments update := CREATE TRIGGER "cascade: shipments update" AFTER UPDATE ON shipments
      WHEN OLD.shipment_id IS NOT NEW.shipment_id COLLATE BINARY BEGIN UPDATE shipments_exceptions SET
      shipment_id = NEW.shipment_id WHERE shipment_id = OLD.shipment_id; END', 1),
    ('trigger cascade: shipments_exceptions orphan := CREATE TRIGGER "cascade: shipments_exceptions orphan"
      AFTER INSERT ON shipments_exceptions WHEN NOT EXISTS (SELECT 1 FROM shipments AS t WHERE shipment_id =
      NEW.shipment_id) BEGIN SELECT RAISE(ABORT, ''FOREIGN KEY constraint failed: write to shipments first''); END', 1),
    ('trigger cascade: shipments_exceptions reparent := CREATE TRIGGER "cascade: shipments_exceptions reparent"
      AFTER UPDATE OF shipment_id ON shipments_exceptions WHEN NOT EXISTS (SELECT 1 FROM shipments AS t WHERE
      shipment_id = NEW.shipment_id) BEGIN SELECT RAISE(ABORT, ''FOREIGN KEY constraint failed: write to
      shipments first''); END', 1),
    ('view orders_flat := CREATE VIEW orders_flat AS SELECT orders.order_id, orders.ordered_on,
      orders.customer_id, customers.customer_name, customers.email, customers.zip, zips.city, orders.product,
      orders.quantity, orders.note FROM orders LEFT JOIN customers ON customers.customer_id = orders.customer_id
      LEFT JOIN zips ON zips.zip = customers.zip', 4),
    ('view shipments_flat := CREATE VIEW shipments_flat AS SELECT shipments.shipment_id, shipments.order_id,
      shipments.carrier_code, (SELECT original_text FROM shipments_exceptions WHERE shipment_id =
      shipments.shipment_id AND column_name = ''carrier_name'' AND usual_text IS carriers.carrier_name UNION ALL
      SELECT carriers.carrier_name) AS carrier_name, shipments.grams FROM shipments LEFT JOIN carriers ON
      carriers.carrier_code = shipments.carrier_code', 4),
    ('view variants := CREATE VIEW variants AS SELECT product_sizes.product, product_sizes.size,
      product_colours.colour FROM product_sizes JOIN product_colours ON product_colours.product =
      product_sizes.product', 4),
    ('table orders := CREATE TABLE orders ( order_id INTEGER PRIMARY KEY, ordered_on DATE NOT NULL, customer_id
      INTEGER NOT NULL, product TEXT NOT NULL, quantity INTEGER NOT NULL DEFAULT 1 CHECK (quantity > 0), note
      TEXT, FOREIGN KEY (customer_id) REFERENCES customers (customer_id) ON UPDATE CASCADE )', 1),
    ('table shipments := CREATE TABLE shipments ( shipment_id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL,
      carrier_code TEXT NOT NULL, grams INTEGER, FOREIGN KEY (carrier_code) REFERENCES carriers (carrier_code)
      ON UPDATE CASCADE, FOREIGN KEY (order_id) REFERENCES orders (order_id) )', 1),
    ('table shipments_exceptions := CREATE TABLE shipments_exceptions ( shipment_id INTEGER NOT NULL,
      column_name TEXT NOT NULL, original_text, usual_text, PRIMARY KEY (shipment_id, column_name), FOREIGN KEY
      (shipment_id) REFERENCES shipments (shipment_id) ON DELETE CASCADE ON UPDATE CASCADE)', 1),
    ('table customers := CREATE TABLE customers ( customer_id INTEGER NOT NULL PRIMARY KEY, customer_name TEXT
      NOT NULL, email TEXT, zip TEXT NOT NULL, FOREIGN KEY (zip) REFERENCES zips (zip) ON UPDATE CASCADE)', 1),
    ('table carriers := CREATE TABLE carriers (carrier_code TEXT NOT NULL, carrier_name TEXT NOT NULL, PRIMARY
      KEY (carrier_code))', 1),
    ('table product_colours := CREATE TABLE product_colours (product TEXT NOT NULL, colour TEXT NOT NULL,
      PRIMARY KEY (product, colour))', 1),
    ('table product_sizes := CREATE TABLE product_sizes (product TEXT NOT NULL, size TEXT NOT NULL, PRIMARY KEY
      (product, size))', 1),
    ('index orders_by_date := CREATE INDEX orders_by_date ON orders (ordered_on)', 4),
      ('index orders_by_customer_id := CREATE INDEX orders_by_customer_id ON orders (customer_id)', 4),
      ('index shipments_by_carrier_code := CREATE INDEX shipments_by_carrier_code ON shipments (carrier_code)', 4),
      ('index shipments_by_order_id := CREATE INDEX shipments_by_order_id ON shipments (order_id)', 4),
      ('index customers_by_zip := CREATE INDEX customers_by_zip ON customers (zip)', 4), ('foreign key from orders',
        4), ('foreign key from shipments', 4), ('foreign key from customers', 4),
      ('table zips := CREATE TABLE zips (zip TEXT NOT NULL, city TEXT NOT NULL, PRIMARY KEY (zip))', 1)) AS planned
  UNION SELECT type || ' ' || name || ' := ' || sql, 2 FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB
    'unjoin *' AND (tbl_name COLLATE NOCASE IN ('orders', 'shipments', 'shipments_exceptions', 'zips', 'customers',
        'carriers', 'product_colours', 'product_sizes') OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]orders_flat[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]shipments_flat[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB '*[^a-z0-9_]zips[^a-z0-9_]*'
      OR rootpage = 0 AND lower(sql) || ' ' GLOB '*[^a-z0-9_]customers[^a-z0-9_]*' OR rootpage = 0
      AND lower(sql) || ' ' GLOB '*[^a-z0-9_]carriers[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]product_colours[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]product_sizes[^a-z0-9_]*')
  UNION SELECT 'foreign key from ' || name, 2 FROM sqlite_master, pragma_foreign_key_list(name) WHERE rootpage > 0
    AND "table" COLLATE NOCASE IN ('orders_flat', 'shipments_flat', 'zips', 'customers', 'carriers', 'product_colours',
      'product_sizes'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo those changes first' FROM (SELECT substr(fact, 1,
      instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY replace(replace(replace(replace(replace(fact, ' ', ''), char(9),
        ''), char(10), ''), char(13), ''), '"', '')) AS f WHERE sides IN (1, 2) GROUP BY 1) AS f;

-- orders has no place for an unused row of zips. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('zips has rows that are in no row of orders, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM zips WHERE NOT EXISTS(SELECT 1 FROM customers WHERE zips.zip = zip));

-- orders has no place for an unused row of customers. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('customers has rows that are in no row of orders, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM customers WHERE NOT EXISTS(SELECT 1 FROM orders WHERE customers.customer_id = customer_id));

-- shipments has no place for an unused row of carriers. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('carriers has rows that are in no row of shipments, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM carriers WHERE NOT EXISTS(SELECT 1 FROM shipments WHERE carriers.carrier_code = carrier_code));

-- shipments has no place for an unused row of shipments_exceptions. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('shipments_exceptions has rows that are in no row of shipments, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM shipments_exceptions WHERE NOT EXISTS(SELECT 1 FROM shipments WHERE shipment_id =
      shipments_exceptions.shipment_id));

-- variants has no place for an unused row of product_colours. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('product_colours has rows that are in no row of variants, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM product_colours WHERE NOT EXISTS(SELECT 1 FROM product_sizes WHERE product =
      product_colours.product));

-- variants has no place for an unused row of product_sizes. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('product_sizes has rows that are in no row of variants, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM product_sizes WHERE NOT EXISTS(SELECT 1 FROM product_colours WHERE product =
      product_sizes.product));
SAVEPOINT s; DROP VIEW orders_flat; SAVEPOINT s; DROP VIEW shipments_flat; SAVEPOINT s; DROP VIEW variants;

-- Set aside the rows of the tables that are built again.
SAVEPOINT s; CREATE TEMPORARY TABLE "temp"."unjoin orders" AS SELECT orders.order_id, orders.ordered_on,
  orders.customer_id, customers.customer_name, customers.email, customers.zip, zips.city, orders.product,
  orders.quantity, orders.note FROM orders LEFT JOIN customers ON customers.customer_id = orders.customer_id
LEFT JOIN zips ON zips.zip = customers.zip ORDER BY orders.rowid;
SAVEPOINT s; CREATE TEMPORARY TABLE "temp"."unjoin shipments" AS SELECT shipments.shipment_id, shipments.order_id,
  shipments.carrier_code, (SELECT original_text FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id
    AND column_name = 'carrier_name' AND usual_text IS carriers.carrier_name UNION ALL SELECT carriers.carrier_name) AS
  carrier_name, shipments.grams FROM shipments LEFT JOIN carriers ON carriers.carrier_code = shipments.carrier_code
ORDER BY shipments.rowid;

-- variants, as it is from now on.
SAVEPOINT s; CREATE TABLE variants (
  product TEXT NOT NULL,
  size TEXT NOT NULL,
  colour TEXT NOT NULL,
  PRIMARY KEY (product, size, colour)
);
SAVEPOINT s; INSERT INTO variants (product, size, colour) SELECT product_sizes.product, product_sizes.size,
  product_colours.colour FROM product_sizes JOIN product_colours ON product_colours.product = product_sizes.product;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('variants was not filled; see the error')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT product, size, colour, 1 AS surplus FROM variants AS t UNION ALL
    SELECT product, size, colour, -1 FROM (SELECT product_sizes.product, product_sizes.size, product_colours.colour
      FROM product_sizes JOIN product_colours ON product_colours.product = product_sizes.product) AS t) AS sides
  GROUP BY product, size, colour HAVING SUM(sides.surplus) <> 0);
SAVEPOINT s; CREATE TEMPORARY TABLE "temp"."unjoin shipments_exceptions" AS SELECT rowid AS rowid, shipment_id,
  column_name, +(original_text) AS original_text, +(usual_text) AS usual_text FROM shipments_exceptions;

-- Every row is accounted for, so the old tables can go.
SAVEPOINT s; DROP TABLE shipments_exceptions; SAVEPOINT s; DROP TABLE shipments; SAVEPOINT s; DROP TABLE orders;

-- orders, as it is from now on.
SAVEPOINT s; CREATE TABLE orders (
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
SAVEPOINT s; INSERT INTO orders (order_id, ordered_on, customer_id, customer_name, email, zip, city, product, quantity,
    note) SELECT order_id, ordered_on, customer_id, customer_name, email, zip, city, product, quantity, note
FROM "temp"."unjoin orders" AS kept;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('orders was not filled; see the error')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT order_id, ordered_on, customer_id, customer_name, email, zip, city,
      product, quantity, note, 1 AS surplus FROM orders AS t UNION ALL SELECT order_id, ordered_on, customer_id,
      customer_name, email, zip, city, product, quantity, note, -1 FROM (SELECT order_id, ordered_on, customer_id,
        customer_name, email, zip, city, product, quantity, note FROM "temp"."unjoin orders" AS kept) AS t) AS sides
  GROUP BY order_id, ordered_on, customer_id, customer_name, email, zip, city, product, quantity, note, CASE
  WHEN -9223372036854775808 IN (ordered_on, customer_id, quantity) THEN TYPEOF(ordered_on) || TYPEOF(customer_id) ||
    TYPEOF(quantity) END HAVING SUM(sides.surplus) <> 0);
SAVEPOINT s; DROP TABLE "temp"."unjoin orders";

-- shipments, as it is from now on.
SAVEPOINT s; CREATE TABLE shipments (
  shipment_id INTEGER PRIMARY KEY,
  order_id INTEGER NOT NULL,
  carrier_code TEXT NOT NULL,
  carrier_name TEXT NOT NULL,
  grams INTEGER
);
SAVEPOINT s; INSERT INTO shipments (shipment_id, order_id, carrier_code, carrier_name, grams) SELECT shipment_id,
  order_id, carrier_code, carrier_name, grams FROM "temp"."unjoin shipments" AS kept;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('shipments was not filled; see the error')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT shipment_id, order_id, carrier_code, carrier_name, grams,
      1 AS surplus FROM shipments AS t UNION ALL SELECT shipment_id, order_id, carrier_code, carrier_name, grams, -1
    FROM (SELECT shipment_id, order_id, carrier_code, carrier_name, grams FROM "temp"."unjoin shipments" AS kept) AS t)
    AS sides GROUP BY shipment_id, order_id, carrier_code, carrier_name, grams, CASE WHEN -9223372036854775808 IN
    (order_id, grams) THEN TYPEOF(order_id) || TYPEOF(grams) END HAVING SUM(sides.surplus) <> 0);
SAVEPOINT s; DROP TABLE "temp"."unjoin shipments";

-- shipments_exceptions, as it is from now on.
SAVEPOINT s; CREATE TABLE shipments_exceptions (
  shipment_id INTEGER NOT NULL, column_name TEXT NOT NULL, original_text, usual_text,
  PRIMARY KEY (shipment_id, column_name));
SAVEPOINT s; INSERT INTO shipments_exceptions (rowid, shipment_id, column_name, original_text, usual_text)
SELECT rowid, shipment_id, column_name, original_text, usual_text FROM "temp"."unjoin shipments_exceptions" AS kept;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('shipments_exceptions was not filled; see the error')
FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM shipments_exceptions) <> (SELECT COUNT(*) FROM
      "temp"."unjoin shipments_exceptions"));
SAVEPOINT s; DROP TABLE "temp"."unjoin shipments_exceptions";
SAVEPOINT s; CREATE INDEX orders_by_date ON orders (ordered_on);
SAVEPOINT s; CREATE INDEX shipments_by_carrier_code_2 ON shipments (carrier_code);

-- Until finish, the new tables follow the old ones.
SAVEPOINT s; CREATE TRIGGER "unjoin orders insert" AFTER INSERT ON orders WHEN NOT (EXISTS(SELECT 1 FROM zips
    WHERE zip = NEW.zip AND city IS NEW.city) AND EXISTS(SELECT 1 FROM customers WHERE customer_id = NEW.customer_id
      AND (customer_name, email, zip) IS (NEW.customer_name, NEW.email, NEW.zip))) BEGIN
  INSERT INTO unjoin_applied_9d04f7 VALUES ('following');
  UPDATE zips SET city = NEW.city WHERE zip = NEW.zip AND city IS NOT NEW.city;
  INSERT INTO zips (zip, city) SELECT NEW.zip, NEW.city WHERE NOT EXISTS(SELECT 1 FROM zips WHERE zip = NEW.zip);
  UPDATE customers SET customer_name = NEW.customer_name, email = NEW.email, zip = NEW.zip WHERE customer_id =
    NEW.customer_id AND (customer_name, email, zip) IS NOT (NEW.customer_name, NEW.email, NEW.zip);
  INSERT INTO customers (customer_id, customer_name, email, zip) SELECT NEW.customer_id, NEW.customer_name, NEW.email,
    NEW.zip WHERE TYPEOF(NEW.customer_id) = 'integer' AND NOT EXISTS(SELECT 1 FROM customers WHERE customer_id =
      NEW.customer_id);
  DELETE FROM unjoin_applied_9d04f7; END;
SAVEPOINT s; CREATE TRIGGER "unjoin orders update" AFTER UPDATE ON orders WHEN (OLD.customer_id,
    TYPEOF(OLD.customer_id), OLD.customer_name, OLD.email, OLD.zip, OLD.city) IS NOT (NEW.customer_id,
    TYPEOF(NEW.customer_id), NEW.customer_name, NEW.email, NEW.zip, NEW.city) BEGIN
  INSERT INTO unjoin_applied_9d04f7 VALUES ('following');
  UPDATE zips SET city = NEW.city WHERE zip = NEW.zip AND city IS NOT NEW.city;
  INSERT INTO zips (zip, city) SELECT NEW.zip, NEW.city WHERE NOT EXISTS(SELECT 1 FROM zips WHERE zip = NEW.zip);
  UPDATE customers SET customer_name = NEW.customer_name, email = NEW.email, zip = NEW.zip WHERE customer_id =
    NEW.customer_id AND (customer_name, email, zip) IS NOT (NEW.customer_name, NEW.email, NEW.zip);
  INSERT INTO customers (customer_id, customer_name, email, zip) SELECT NEW.customer_id, NEW.customer_name, NEW.email,
    NEW.zip WHERE TYPEOF(NEW.customer_id) = 'integer' AND NOT EXISTS(SELECT 1 FROM customers WHERE customer_id =
      NEW.customer_id);
  DELETE FROM unjoin_applied_9d04f7; END;
SAVEPOINT s; CREATE TRIGGER "unjoin shipments insert" AFTER INSERT ON shipments BEGIN
  INSERT INTO unjoin_applied_9d04f7 VALUES ('following');
  UPDATE carriers SET carrier_name = NEW.carrier_name WHERE carrier_code = NEW.carrier_code AND carrier_name
    IS NOT NEW.carrier_name AND NOT EXISTS(SELECT 1 FROM shipments WHERE carrier_code = NEW.carrier_code
      AND carrier_name IS carriers.carrier_name);
  INSERT INTO carriers (carrier_code, carrier_name) SELECT NEW.carrier_code, NEW.carrier_name WHERE NOT EXISTS(SELECT 1
      FROM carriers WHERE carrier_code = NEW.carrier_code);
  DELETE FROM shipments_exceptions WHERE shipment_id = NEW.shipment_id;
  INSERT INTO shipments_exceptions (shipment_id, column_name, original_text, usual_text) SELECT shipments.shipment_id,
    'carrier_name' AS column_name, shipments.carrier_name AS original_text, carriers.carrier_name AS usual_text
    FROM (SELECT NEW.shipment_id AS shipment_id, NEW.order_id AS order_id, NEW.carrier_code AS carrier_code,
      NEW.carrier_name AS carrier_name, NEW.grams AS grams) AS shipments LEFT JOIN carriers ON carriers.carrier_code =
    shipments.carrier_code WHERE shipments.shipment_id IS NOT NULL AND shipments.carrier_name IS NOT
    carriers.carrier_name;
  DELETE FROM unjoin_applied_9d04f7; END;
SAVEPOINT s; CREATE TRIGGER "unjoin shipments update" AFTER UPDATE ON shipments WHEN (OLD.shipment_id,
    OLD.carrier_code, OLD.carrier_name) IS NOT (NEW.shipment_id, NEW.carrier_code, NEW.carrier_name) BEGIN
  INSERT INTO unjoin_applied_9d04f7 VALUES ('following');
  UPDATE carriers SET carrier_name = NEW.carrier_name WHERE carrier_code = NEW.carrier_code AND carrier_name
    IS NOT NEW.carrier_name AND NOT EXISTS(SELECT 1 FROM shipments WHERE carrier_code = NEW.carrier_code
      AND carrier_name IS carriers.carrier_name);
  INSERT INTO carriers (carrier_code, carrier_name) SELECT NEW.carrier_code, NEW.carrier_name WHERE NOT EXISTS(SELECT 1
      FROM carriers WHERE carrier_code = NEW.carrier_code);
  DELETE FROM shipments_exceptions WHERE shipment_id = NEW.shipment_id;
  INSERT INTO shipments_exceptions (shipment_id, column_name, original_text, usual_text) SELECT shipments.shipment_id,
    'carrier_name' AS column_name, shipments.carrier_name AS original_text, carriers.carrier_name AS usual_text
    FROM (SELECT NEW.shipment_id AS shipment_id, NEW.order_id AS order_id, NEW.carrier_code AS carrier_code,
      NEW.carrier_name AS carrier_name, NEW.grams AS grams) AS shipments LEFT JOIN carriers ON carriers.carrier_code =
    shipments.carrier_code WHERE shipments.shipment_id IS NOT NULL AND shipments.carrier_name IS NOT
    carriers.carrier_name;
  DELETE FROM shipments_exceptions WHERE shipment_id = OLD.shipment_id AND NOT EXISTS(SELECT 1 FROM shipments
      WHERE shipments_exceptions.shipment_id = shipment_id);
  DELETE FROM unjoin_applied_9d04f7; END;
SAVEPOINT s; CREATE TRIGGER "unjoin shipments delete" AFTER DELETE ON shipments BEGIN
  INSERT INTO unjoin_applied_9d04f7 VALUES ('following');
  DELETE FROM shipments_exceptions WHERE shipment_id = OLD.shipment_id AND NOT EXISTS(SELECT 1 FROM shipments
      WHERE shipments_exceptions.shipment_id = shipment_id);
  DELETE FROM unjoin_applied_9d04f7; END;
SAVEPOINT s; CREATE TRIGGER "unjoin variants insert" AFTER INSERT ON variants BEGIN
  INSERT INTO unjoin_applied_9d04f7 VALUES ('following');
  INSERT INTO product_colours (product, colour) SELECT NEW.product, NEW.colour WHERE NOT EXISTS(SELECT 1
      FROM product_colours WHERE product = NEW.product AND colour = NEW.colour);
  INSERT INTO product_sizes (product, size) SELECT NEW.product, NEW.size WHERE NOT EXISTS(SELECT 1 FROM product_sizes
      WHERE product = NEW.product AND size = NEW.size);
  DELETE FROM unjoin_applied_9d04f7; END;
SAVEPOINT s; CREATE TRIGGER "unjoin variants update" AFTER UPDATE ON variants WHEN (OLD.product, OLD.size, OLD.colour)
  IS NOT (NEW.product, NEW.size, NEW.colour) BEGIN
  INSERT INTO unjoin_applied_9d04f7 VALUES ('following');
  INSERT INTO product_colours (product, colour) SELECT NEW.product, NEW.colour WHERE NOT EXISTS(SELECT 1
      FROM product_colours WHERE product = NEW.product AND colour = NEW.colour);
  INSERT INTO product_sizes (product, size) SELECT NEW.product, NEW.size WHERE NOT EXISTS(SELECT 1 FROM product_sizes
      WHERE product = NEW.product AND size = NEW.size);
  DELETE FROM product_sizes WHERE product = OLD.product AND size = OLD.size AND NOT EXISTS(SELECT 1 FROM variants
      WHERE product = OLD.product AND size = OLD.size);
  DELETE FROM product_colours WHERE product = OLD.product AND colour = OLD.colour AND NOT EXISTS(SELECT 1 FROM variants
      WHERE product = OLD.product AND colour = OLD.colour);
  DELETE FROM unjoin_applied_9d04f7; END;
SAVEPOINT s; CREATE TRIGGER "unjoin variants delete" AFTER DELETE ON variants BEGIN
  INSERT INTO unjoin_applied_9d04f7 VALUES ('following');
  DELETE FROM product_sizes WHERE product = OLD.product AND size = OLD.size AND NOT EXISTS(SELECT 1 FROM variants
      WHERE product = OLD.product AND size = OLD.size);
  DELETE FROM product_colours WHERE product = OLD.product AND colour = OLD.colour AND NOT EXISTS(SELECT 1 FROM variants
      WHERE product = OLD.product AND colour = OLD.colour);
  DELETE FROM unjoin_applied_9d04f7; END;
SAVEPOINT s; CREATE TRIGGER "unjoin zips insert" BEFORE INSERT ON zips WHEN NOT EXISTS (SELECT 1 FROM
    unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to orders'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin zips update" BEFORE UPDATE OF zip, city ON zips WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to orders'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin zips delete" BEFORE DELETE ON zips WHEN NOT EXISTS (SELECT 1 FROM
    unjoin_applied_9d04f7) AND EXISTS(SELECT 1 FROM orders WHERE zip = OLD.zip AND customer_id IN (SELECT customer_id
    FROM customers WHERE zip = OLD.zip)) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to orders'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin customers insert" BEFORE INSERT ON customers WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to orders'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin customers update" BEFORE UPDATE OF customer_id, customer_name, email, zip
  ON customers WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to orders'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin customers delete" BEFORE DELETE ON customers WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) AND EXISTS(SELECT 1 FROM orders WHERE customer_id = OLD.customer_id) BEGIN
SELECT RAISE(ABORT, 'unjoin: until finish, write to orders'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin carriers insert" BEFORE INSERT ON carriers WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to shipments'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin carriers update" BEFORE UPDATE OF carrier_code, carrier_name ON carriers
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to shipments'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin carriers delete" BEFORE DELETE ON carriers WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to shipments'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin shipments_exceptions insert" BEFORE INSERT ON shipments_exceptions
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to shipments'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin shipments_exceptions update" BEFORE UPDATE OF shipment_id, column_name,
  original_text, usual_text ON shipments_exceptions WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_9d04f7) BEGIN
SELECT RAISE(ABORT, 'unjoin: until finish, write to shipments'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin shipments_exceptions delete" BEFORE DELETE ON shipments_exceptions
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to shipments'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin product_colours insert" BEFORE INSERT ON product_colours WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to variants'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin product_colours update" BEFORE UPDATE OF product, colour ON product_colours
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to variants'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin product_colours delete" BEFORE DELETE ON product_colours WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to variants'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin product_sizes insert" BEFORE INSERT ON product_sizes WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to variants'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin product_sizes update" BEFORE UPDATE OF product, size ON product_sizes
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to variants'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin product_sizes delete" BEFORE DELETE ON product_sizes WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_9d04f7) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to variants'); END;

-- Roll everything back unless every step has run. [for shells]
SAVEPOINT s; INSERT OR ROLLBACK INTO unjoin_checks (complete)
SELECT count(*) = 13 AND (SELECT * FROM pragma_schema_version) >= max(version) + 39 FROM unjoin_checks;
COMMIT;

-- Part 2 of 2 undoes up.sql. It is one transaction even in a shell that carries on after an error, since a SAVEPOINT
-- opens one if need be. It leaves foreign keys off.
PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));
SAVEPOINT s; INSERT INTO unjoin_checks (problem)
SELECT CASE WHEN foreign_keys THEN 'foreign keys are on; run this outside any transaction' END FROM pragma_foreign_keys;

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('table carriers := CREATE TABLE carriers (carrier_code TEXT NOT NULL, carrier_name TEXT NOT NULL, PRIMARY
      KEY (carrier_code))', 1),
    ('table shipments_exceptions := CREATE TABLE shipments_exceptions ( shipment_id INTEGER NOT NULL,
      column_name TEXT NOT NULL, original_text, usual_text, PRIMARY KEY (shipment_id, column_name))', 1),
    ('table product_colours := CREATE TABLE product_colours (product TEXT NOT NULL, colour TEXT NOT NULL,
      PRIMARY KEY (product, colour))', 1),
    ('table product_sizes := CREATE TABLE product_sizes (product TEXT NOT NULL, size TEXT NOT NULL, PRIMARY KEY
      (product, size))', 1),
    ('table customers := CREATE TABLE customers ( customer_id INTEGER NOT NULL PRIMARY KEY, customer_name TEXT
      NOT NULL, email TEXT, zip TEXT NOT NULL, FOREIGN KEY (zip) REFERENCES zips (zip) ON UPDATE CASCADE)', 1),
    ('index customers_by_zip := CREATE INDEX customers_by_zip ON customers (zip)', 4), ('foreign key from customers',
        4), ('column orders.order_id INTEGER', 1), ('column orders.customer_id INTEGER NOT NULL', 1),
      ('column orders.customer_name TEXT NOT NULL', 1), ('column orders.email TEXT', 1),
      ('column orders.zip TEXT NOT NULL', 1), ('column orders.city TEXT NOT NULL', 1),
      ('column shipments.shipment_id INTEGER', 1), ('column shipments.carrier_code TEXT NOT NULL', 1),
      ('column shipments.carrier_name TEXT NOT NULL', 1), ('column shipments.order_id INTEGER NOT NULL', 1),
      ('column variants.product TEXT NOT NULL', 1), ('column variants.size TEXT NOT NULL', 1),
      ('column variants.colour TEXT NOT NULL', 1),
      ('table zips := CREATE TABLE zips (zip TEXT NOT NULL, city TEXT NOT NULL, PRIMARY KEY (zip))', 1)) AS planned
  UNION SELECT 'column ' || m.name || '.' || c.name || upper(c.type) || iif(c."notnull", 'NOT NULL', ''), 4
    FROM sqlite_master AS m, pragma_table_xinfo(m.name) AS c WHERE m.name IN ('orders', 'shipments', 'variants')
  UNION SELECT type || ' ' || name || ' := ' || sql, 2 FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB
    'unjoin *' AND (tbl_name COLLATE NOCASE IN ('zips', 'carriers', 'shipments_exceptions', 'product_colours',
        'product_sizes', 'customers') OR rootpage = 0 AND lower(sql) || ' ' GLOB '*[^a-z0-9_]zips[^a-z0-9_]*'
      OR rootpage = 0 AND lower(sql) || ' ' GLOB '*[^a-z0-9_]carriers[^a-z0-9_]*' OR rootpage = 0
      AND lower(sql) || ' ' GLOB '*[^a-z0-9_]shipments_exceptions[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' '
      GLOB '*[^a-z0-9_]product_colours[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]product_sizes[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]customers[^a-z0-9_]*')
  UNION SELECT 'foreign key from ' || name, 2 FROM sqlite_master, pragma_foreign_key_list(name) WHERE rootpage > 0
    AND "table" COLLATE NOCASE IN ('zips', 'carriers', 'shipments_exceptions', 'product_colours', 'product_sizes',
      'customers'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo those changes first' FROM (SELECT substr(fact, 1,
      instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY replace(replace(replace(replace(replace(fact, ' ', ''), char(9),
        ''), char(10), ''), char(13), ''), '"', '')) AS f WHERE sides IN (1, 2) GROUP BY 1) AS f;
SAVEPOINT s; DROP TRIGGER "unjoin orders insert"; SAVEPOINT s; DROP TRIGGER "unjoin orders update";
SAVEPOINT s; DROP TRIGGER "unjoin shipments insert"; SAVEPOINT s; DROP TRIGGER "unjoin shipments update";
SAVEPOINT s; DROP TRIGGER "unjoin shipments delete"; SAVEPOINT s; DROP TRIGGER "unjoin variants insert";
SAVEPOINT s; DROP TRIGGER "unjoin variants update"; SAVEPOINT s; DROP TRIGGER "unjoin variants delete";
SAVEPOINT s; DROP TRIGGER "unjoin zips insert"; SAVEPOINT s; DROP TRIGGER "unjoin zips update";
SAVEPOINT s; DROP TRIGGER "unjoin zips delete"; SAVEPOINT s; DROP TRIGGER "unjoin customers insert";
SAVEPOINT s; DROP TRIGGER "unjoin customers update"; SAVEPOINT s; DROP TRIGGER "unjoin customers delete";
SAVEPOINT s; DROP TRIGGER "unjoin carriers insert"; SAVEPOINT s; DROP TRIGGER "unjoin carriers update";
SAVEPOINT s; DROP TRIGGER "unjoin carriers delete"; SAVEPOINT s; DROP TRIGGER "unjoin shipments_exceptions insert";
SAVEPOINT s; DROP TRIGGER "unjoin shipments_exceptions update";
SAVEPOINT s; DROP TRIGGER "unjoin shipments_exceptions delete";
SAVEPOINT s; DROP TRIGGER "unjoin product_colours insert"; SAVEPOINT s; DROP TRIGGER "unjoin product_colours update";
SAVEPOINT s; DROP TRIGGER "unjoin product_colours delete"; SAVEPOINT s; DROP TRIGGER "unjoin product_sizes insert";
SAVEPOINT s; DROP TRIGGER "unjoin product_sizes update"; SAVEPOINT s; DROP TRIGGER "unjoin product_sizes delete";
SAVEPOINT s; DROP TABLE unjoin_applied_9d04f7;

-- Every row is accounted for, so the old tables can go.
SAVEPOINT s; DROP TABLE customers; SAVEPOINT s; DROP TABLE product_sizes; SAVEPOINT s; DROP TABLE product_colours;
SAVEPOINT s; DROP TABLE shipments_exceptions; SAVEPOINT s; DROP TABLE carriers; SAVEPOINT s; DROP TABLE zips;
SAVEPOINT s; DROP INDEX shipments_by_carrier_code_2;

-- Roll everything back unless every step has run. [for shells]
SAVEPOINT s; INSERT OR ROLLBACK INTO unjoin_checks (complete)
SELECT count(*) = 3 AND (SELECT * FROM pragma_schema_version) >= max(version) + 34 FROM unjoin_checks;
COMMIT;
