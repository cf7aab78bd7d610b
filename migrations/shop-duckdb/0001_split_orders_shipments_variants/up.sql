-- Applies the changes to orders, shipments and variants on DuckDB. Each old name is left on a view. It is one
-- transaction, even in a shell that carries on after an error. COMMIT reports success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp.unjoin_checks (problem TEXT);
CREATE OR REPLACE TEMP VIEW temp.unjoin_objects AS SELECT *, schema_name || '.' || table_name AS owner FROM (
  SELECT 'table' AS kind, table_name AS name, * FROM duckdb_tables()
  UNION ALL BY NAME SELECT 'view' AS kind, view_name AS name, view_name AS table_name, * FROM duckdb_views()
  UNION ALL BY NAME SELECT 'index' AS kind, index_name AS name, * FROM duckdb_indexes()
  UNION ALL BY NAME SELECT 'trigger' AS kind, trigger_name AS name, * FROM query(
    if(version() LIKE 'v1.%', 'SELECT NULL::TEXT AS trigger_name LIMIT 0', 'FROM duckdb_triggers()'))
  UNION ALL BY NAME SELECT 'column' AS kind, concat_ws(' ', table_name || '.' || column_name, data_type,
    if(is_nullable, NULL, 'NOT NULL'), if(column_default <> 'NULL', 'with a default', NULL)) AS name, *
    FROM duckdb_columns()) WHERE database_name = current_database();

-- The schema must be one that this was written for.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('table orders := CREATE TABLE orders(order_id INTEGER PRIMARY KEY, ordered_on DATE NOT NULL, customer_id
      INTEGER NOT NULL, customer_name VARCHAR NOT NULL, email VARCHAR, zip VARCHAR NOT NULL, city VARCHAR NOT
      NULL, product VARCHAR NOT NULL, quantity INTEGER DEFAULT(1) NOT NULL, note VARCHAR, CHECK((quantity >
      0)));', 1),
    ('table shipments := CREATE TABLE shipments(shipment_id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL,
      carrier_code VARCHAR NOT NULL, carrier_name VARCHAR NOT NULL, grams INTEGER);', 1),
    ('table variants := CREATE TABLE variants(product VARCHAR, size VARCHAR, colour VARCHAR, PRIMARY
      KEY(product, size, colour));', 1),
    ('index orders_by_date', 4), ('column orders.order_id INTEGER NOT NULL', 1),
      ('column orders.ordered_on DATE NOT NULL', 1), ('column orders.customer_id INTEGER NOT NULL', 1),
      ('column orders.customer_name VARCHAR NOT NULL', 1), ('column orders.email VARCHAR', 1),
      ('column orders.zip VARCHAR NOT NULL', 1), ('column orders.city VARCHAR NOT NULL', 1),
      ('column orders.product VARCHAR NOT NULL', 1), ('column orders.quantity INTEGER NOT NULL with a default', 1),
      ('column orders.note VARCHAR', 1), ('column shipments.shipment_id INTEGER NOT NULL', 1),
      ('column shipments.order_id INTEGER NOT NULL', 1), ('column shipments.carrier_code VARCHAR NOT NULL', 1),
      ('column shipments.carrier_name VARCHAR NOT NULL', 1), ('column shipments.grams INTEGER', 1),
      ('column variants.product VARCHAR NOT NULL', 1), ('column variants.size VARCHAR NOT NULL', 1),
      ('column variants.colour VARCHAR NOT NULL', 1)) AS planned
  UNION SELECT kind || ' ' || name, 2 FROM temp.unjoin_objects WHERE kind IN ('index', 'trigger', 'column')
    AND owner IN ('main.orders', 'main.shipments', 'main.variants') OR kind = 'trigger' AND regexp_matches(sql,
      '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(orders|shipments|variants)\W') OR kind = 'view' AND regexp_matches(sql,
      '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(orders|shipments|variants)\W') AND regexp_matches(sql,
      '(?i)\W(rowid)\W')
  UNION SELECT kind || ' ' || name || ' := ' || sql, 2 FROM temp.unjoin_objects WHERE kind IN ('table', 'view')
    AND owner IN ('main.orders', 'main.shipments', 'main.variants')
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM temp.unjoin_objects WHERE kind IN ('table',
      'column') AND owner IN ('main.orders', 'main.shipments', 'main.variants') AND comment NOT NULL)
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; make the schemas agree, or plan again' FROM
  (SELECT split_part(fact, ' := ', 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f
  WHERE sides IN (1, 2) GROUP BY 1) AS f));

-- zips: one row for each zip.
CREATE TABLE zips (zip VARCHAR NOT NULL, city VARCHAR NOT NULL, PRIMARY KEY (zip));
INSERT INTO zips (zip, city) SELECT zip, city FROM orders WHERE rowid IN (SELECT MIN(rowid) FROM orders GROUP BY zip);

-- customers: one row for each customer_id.
CREATE TABLE customers (
  customer_id INTEGER NOT NULL, customer_name VARCHAR NOT NULL, email VARCHAR, zip VARCHAR NOT NULL,
  PRIMARY KEY (customer_id), FOREIGN KEY (zip) REFERENCES zips (zip));
INSERT INTO customers (customer_id, customer_name, email, zip) SELECT customer_id, customer_name, email, zip
FROM orders WHERE rowid IN (SELECT MIN(rowid) FROM orders GROUP BY customer_id);

-- carriers: one row for each carrier_code.
CREATE TABLE carriers (carrier_code VARCHAR NOT NULL, carrier_name VARCHAR NOT NULL, PRIMARY KEY (carrier_code));
INSERT INTO carriers (carrier_code, carrier_name) SELECT carrier_code, carrier_name FROM (SELECT carrier_code,
    carrier_name FROM (SELECT carrier_code, FIRST_VALUE(carrier_name) OVER (PARTITION BY carrier_code
      ORDER BY votes.carrier_name IS NULL OR CAST(votes.carrier_name AS TEXT) = '', votes.here_0 DESC,
        votes.overall_0 DESC, votes.carrier_name) AS carrier_name, tally, ROW_NUMBER() OVER (PARTITION BY carrier_code
      ORDER BY votes.tally DESC) AS place FROM (SELECT carrier_code, carrier_name, COUNT(*) AS tally,
        SUM(COUNT(*)) OVER (PARTITION BY carrier_code, carrier_name) AS here_0, SUM(COUNT(*)) OVER
        (PARTITION BY carrier_name) AS overall_0 FROM shipments GROUP BY carrier_code, carrier_name) AS votes) AS votes
  WHERE place = 1) AS shipments ORDER BY shipments.carrier_code;

-- The new table shipments_exceptions.
CREATE TABLE shipments_exceptions (
  shipment_id INTEGER NOT NULL, column_name VARCHAR NOT NULL, original_text VARCHAR, usual_text VARCHAR);
INSERT INTO shipments_exceptions (shipment_id, column_name, original_text, usual_text) SELECT shipments.shipment_id,
  'carrier_name' AS column_name, CAST(shipments.carrier_name AS TEXT) AS original_text, CAST(carriers.carrier_name AS
    TEXT) AS usual_text FROM shipments LEFT JOIN carriers ON carriers.carrier_code = shipments.carrier_code
WHERE shipments.carrier_name IS DISTINCT FROM carriers.carrier_name;

-- product_colours: one row for each product and colour.
CREATE TABLE product_colours (product VARCHAR NOT NULL, colour VARCHAR NOT NULL, PRIMARY KEY (product, colour));
INSERT INTO product_colours (product, colour) SELECT DISTINCT product, colour FROM variants;

-- product_sizes: one row for each product and size.
CREATE TABLE product_sizes (product VARCHAR NOT NULL, size VARCHAR NOT NULL, PRIMARY KEY (product, size));
INSERT INTO product_sizes (product, size) SELECT DISTINCT product, size FROM variants;

-- Prove that the new tables give back orders, value for value.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('rows of orders do not fit the plan; see unjoin status') FROM (SELECT 1 FROM orders LEFT JOIN customers
        ON customers.customer_id = orders.customer_id LEFT JOIN zips ON zips.zip = customers.zip WHERE NOT
        (orders.customer_id IS NOT DISTINCT FROM customers.customer_id AND orders.customer_name IS NOT DISTINCT FROM
        customers.customer_name AND orders.email IS NOT DISTINCT FROM customers.email AND orders.zip
        IS NOT DISTINCT FROM customers.zip AND orders.zip IS NOT DISTINCT FROM zips.zip AND orders.city
        IS NOT DISTINCT FROM zips.city))));

-- Prove that the new tables give back shipments, value for value.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('rows of shipments do not fit the plan; see unjoin status') FROM (SELECT 1 FROM shipments
      LEFT JOIN carriers ON carriers.carrier_code = shipments.carrier_code WHERE shipments.carrier_name
        IS DISTINCT FROM CASE WHEN EXISTS(SELECT 1 FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id
        AND column_name = 'carrier_name' AND usual_text IS NOT DISTINCT FROM CAST(carriers.carrier_name AS TEXT))
        THEN CAST((SELECT original_text FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id
        AND column_name = 'carrier_name') AS VARCHAR) ELSE carriers.carrier_name END)));

-- Prove that the new tables give back variants, value for value.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('rows of variants do not fit the plan; see unjoin status') FROM (SELECT SUM(surplus) AS surplus
      FROM (SELECT product, size, colour, 1 AS surplus FROM variants UNION ALL SELECT product_sizes.product,
        product_sizes.size, product_colours.colour, -1 FROM product_sizes JOIN product_colours ON
        product_colours.product = product_sizes.product) AS sides GROUP BY product, size, colour HAVING
        SUM(sides.surplus) <> 0)));

-- No row of shipments may break the link to orders.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('rows of shipments break the link to orders; see unjoin status') FROM (SELECT order_id, COUNT(*) AS "rows"
      FROM shipments AS child WHERE order_id IS NOT NULL AND NOT EXISTS(SELECT 1 FROM orders AS parent
        WHERE order_id = child.order_id) GROUP BY order_id)));

-- order_records, as it is from now on.
CREATE TABLE order_records (
  order_id INTEGER NOT NULL, ordered_on DATE NOT NULL, customer_id INTEGER NOT NULL, product VARCHAR NOT NULL,
    quantity INTEGER DEFAULT (1) NOT NULL, note VARCHAR,
  PRIMARY KEY (order_id), CHECK ((quantity > 0)), FOREIGN KEY (customer_id) REFERENCES customers (customer_id));
INSERT INTO order_records (order_id, ordered_on, customer_id, product, quantity, note) SELECT order_id, ordered_on,
  customer_id, product, quantity, note FROM orders;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('order_records was not filled; see the error')
    FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM order_records) <> (SELECT COUNT(*) FROM orders))));

-- shipment_records, as it is from now on.
CREATE TABLE shipment_records (
  shipment_id INTEGER NOT NULL, order_id INTEGER NOT NULL, carrier_code VARCHAR NOT NULL, grams INTEGER,
  PRIMARY KEY (shipment_id), FOREIGN KEY (carrier_code) REFERENCES carriers (carrier_code), FOREIGN KEY (order_id)
    REFERENCES order_records (order_id));
INSERT INTO shipment_records (shipment_id, order_id, carrier_code, grams) SELECT shipment_id, order_id, carrier_code,
  grams FROM shipments;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('shipment_records was not filled; see the error')
    FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM shipment_records) <> (SELECT COUNT(*) FROM shipments))));

-- Set aside the rows of the tables that are built again.
CREATE TEMPORARY TABLE temp.main."unjoin shipments_exceptions" AS SELECT shipment_id, column_name, original_text,
  usual_text FROM shipments_exceptions;

-- Every row is accounted for, so the old tables can go.
DROP TABLE shipments_exceptions; DROP TABLE variants; DROP TABLE shipments; DROP TABLE orders;

-- shipments_exceptions, as it is from now on.
CREATE TABLE shipments_exceptions (
  shipment_id INTEGER NOT NULL, column_name VARCHAR NOT NULL, original_text VARCHAR, usual_text VARCHAR,
  PRIMARY KEY (shipment_id, column_name), FOREIGN KEY (shipment_id) REFERENCES shipment_records (shipment_id));
INSERT INTO shipments_exceptions (shipment_id, column_name, original_text, usual_text) SELECT shipment_id, column_name,
  original_text, usual_text FROM temp.main."unjoin shipments_exceptions" AS kept;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('shipments_exceptions was not filled; see the error') FROM (SELECT 1 WHERE (SELECT COUNT(*)
        FROM shipments_exceptions) <> (SELECT COUNT(*) FROM temp.main."unjoin shipments_exceptions"))));
DROP TABLE temp.main."unjoin shipments_exceptions";
CREATE INDEX orders_by_date ON order_records(ordered_on);

-- orders has the columns and rows that orders had, and is read-only.
CREATE VIEW orders AS SELECT orders.order_id, orders.ordered_on, orders.customer_id, customers.customer_name,
  customers.email, customers.zip, zips.city, orders.product, orders.quantity, orders.note FROM order_records AS orders
LEFT JOIN customers ON customers.customer_id = orders.customer_id LEFT JOIN zips ON zips.zip = customers.zip;

-- shipments has the columns and rows that shipments had, and is read-only.
CREATE VIEW shipments AS SELECT shipments.shipment_id, shipments.order_id, shipments.carrier_code, CASE
WHEN EXISTS(SELECT 1 FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id AND column_name =
    'carrier_name' AND usual_text IS NOT DISTINCT FROM CAST(carriers.carrier_name AS TEXT)) THEN
  CAST((SELECT original_text FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id
      AND column_name = 'carrier_name') AS VARCHAR) ELSE carriers.carrier_name END AS carrier_name, shipments.grams
FROM shipment_records AS shipments LEFT JOIN carriers ON carriers.carrier_code = shipments.carrier_code;

-- variants has the columns and rows that variants had, and is read-only.
CREATE VIEW variants AS SELECT product_sizes.product, product_sizes.size, product_colours.colour FROM product_sizes
JOIN product_colours ON product_colours.product = product_sizes.product;

-- This table shows that the migration is applied.
CREATE TABLE unjoin_applied_9d04f7 (what TEXT);

-- Every object must now be there.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT if(list_sort(coalesce(list(DISTINCT kind || ' ' ||
        name), [])) = list_sort(['index orders_by_date', 'table order_records', 'table shipment_records',
        'table shipments_exceptions', 'table unjoin_applied_9d04f7', 'view orders', 'view shipments',
        'view variants']), NULL, 'a step failed; see the error above') FROM temp.unjoin_objects WHERE kind <> 'column'
      AND owner IN ('main.order_records', 'main.shipment_records', 'main.shipments_exceptions', 'main.orders',
        'main.shipments', 'main.variants', 'main.unjoin_applied_9d04f7')));

-- Each check that passed has left a row, and none may be missing. [for shells]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (
  SELECT if(count(*) <> 9, 'a step failed, so all is rolled back', NULL) FROM temp.unjoin_checks));
DROP TABLE temp.unjoin_checks; DROP VIEW temp.unjoin_objects;
COMMIT;
