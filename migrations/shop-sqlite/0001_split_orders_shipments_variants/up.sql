-- Applies the changes to orders, shipments and variants on SQLite. The old tables work as before. It is one transaction
-- even in a shell that carries on after an error, since a SAVEPOINT opens one if need be.
PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('column orders.order_id INTEGER', 1), ('column orders.customer_id INTEGER NOT NULL', 1),
      ('column orders.customer_name TEXT NOT NULL', 1), ('column orders.email TEXT', 1),
      ('column orders.zip TEXT NOT NULL', 1), ('column orders.city TEXT NOT NULL', 1),
      ('column shipments.shipment_id INTEGER', 1), ('column shipments.carrier_code TEXT NOT NULL', 1),
      ('column shipments.carrier_name TEXT NOT NULL', 1), ('column shipments.order_id INTEGER NOT NULL', 1),
      ('column variants.product TEXT NOT NULL', 1), ('column variants.size TEXT NOT NULL', 1),
      ('column variants.colour TEXT NOT NULL', 1)) AS planned
  UNION SELECT 'column ' || m.name || '.' || c.name || upper(c.type) || iif(c."notnull", 'NOT NULL', ''), 4
    FROM sqlite_master AS m, pragma_table_xinfo(m.name) AS c WHERE m.name IN ('orders', 'shipments', 'variants'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; make the schemas agree, or plan again' FROM
  (SELECT substr(fact, 1, instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides
  FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides FROM facts GROUP BY
      replace(replace(replace(replace(replace(fact, ' ', ''), char(9), ''), char(10), ''), char(13), ''), '"', '')) AS
    f WHERE sides IN (1, 2) GROUP BY 1) AS f;

-- This table shows that the migration is applied.
SAVEPOINT s; CREATE TABLE unjoin_applied_9d04f7 (what TEXT);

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
  PRIMARY KEY (shipment_id, column_name));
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
SELECT count(*) = 5 AND (SELECT * FROM pragma_schema_version) >= max(version) + 35 FROM unjoin_checks;
COMMIT;
