-- Does what both parts of down.sql do to orders, shipments and variants on DuckDB, with less work. It is one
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
    ('index orders_by_date', 4), ('view orders_flat', 4), ('view shipments_flat', 4), ('view variants', 4),
      ('column carriers.carrier_code VARCHAR NOT NULL', 1), ('column carriers.carrier_name VARCHAR NOT NULL', 1),
      ('column zips.zip VARCHAR NOT NULL', 1), ('column zips.city VARCHAR NOT NULL', 1),
      ('column product_colours.product VARCHAR NOT NULL', 1), ('column product_colours.colour VARCHAR NOT NULL', 1),
      ('column product_sizes.product VARCHAR NOT NULL', 1), ('column product_sizes.size VARCHAR NOT NULL', 1),
      ('column customers.customer_id INTEGER NOT NULL', 1), ('column customers.customer_name VARCHAR NOT NULL', 1),
      ('column customers.email VARCHAR', 1), ('column customers.zip VARCHAR NOT NULL', 1),
      ('column orders.order_id INTEGER NOT NULL', 1), ('column orders.ordered_on DATE NOT NULL', 1),
      ('column orders.customer_id INTEGER NOT NULL', 1), ('column orders.product VARCHAR NOT NULL', 1),
      ('column orders.quantity INTEGER NOT NULL with a default', 1), ('column orders.note VARCHAR', 1),
      ('column shipments.shipment_id INTEGER NOT NULL', 1), ('column shipments.order_id INTEGER NOT NULL', 1),
      ('column shipments.carrier_code VARCHAR NOT NULL', 1), ('column shipments.grams INTEGER', 1),
      ('column shipments_exceptions.shipment_id INTEGER NOT NULL', 1),
      ('column shipments_exceptions.column_name VARCHAR NOT NULL', 1),
      ('column shipments_exceptions.original_text VARCHAR', 1), ('column shipments_exceptions.usual_text VARCHAR', 1))
    AS planned
  UNION SELECT kind || ' ' || name, 2 FROM temp.unjoin_objects WHERE kind IN ('index', 'trigger', 'column')
    AND owner IN ('main.carriers', 'main.zips', 'main.product_colours', 'main.product_sizes', 'main.customers',
      'main.orders', 'main.shipments', 'main.shipments_exceptions') OR kind IN ('trigger', 'view')
    AND regexp_matches(sql,
      '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(carriers|zips|product_colours|product_sizes|customers|shipments_exceptions|orders_flat|shipments_flat)\W')
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM temp.unjoin_objects WHERE kind IN ('table',
      'column') AND owner IN ('main.carriers', 'main.zips', 'main.product_colours', 'main.product_sizes',
      'main.customers', 'main.orders', 'main.shipments', 'main.shipments_exceptions') AND comment NOT NULL)
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo those changes first' FROM (SELECT split_part(fact,
      ' := ', 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides
    FROM facts GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f WHERE sides IN (1, 2)
  GROUP BY 1) AS f));

-- orders has no place for an unused row of zips. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('zips has rows that are in no row of orders, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM zips WHERE NOT EXISTS(SELECT 1 FROM customers WHERE zips.zip = zip))));

-- orders has no place for an unused row of customers. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('customers has rows that are in no row of orders, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM customers WHERE NOT EXISTS(SELECT 1 FROM orders WHERE customers.customer_id = customer_id))));

-- shipments has no place for an unused row of carriers. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('carriers has rows that are in no row of shipments, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM carriers WHERE NOT EXISTS(SELECT 1 FROM shipments WHERE carriers.carrier_code =
        carrier_code))));

-- shipments has no place for an unused row of shipments_exceptions. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('shipments_exceptions has rows that are in no row of shipments, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM shipments_exceptions WHERE NOT EXISTS(SELECT 1 FROM shipments WHERE shipment_id =
        shipments_exceptions.shipment_id))));

-- variants has no place for an unused row of product_colours. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('product_colours has rows that are in no row of variants, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM product_colours WHERE NOT EXISTS(SELECT 1 FROM product_sizes WHERE product =
        product_colours.product))));

-- variants has no place for an unused row of product_sizes. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('product_sizes has rows that are in no row of variants, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM product_sizes WHERE NOT EXISTS(SELECT 1 FROM product_colours WHERE product =
        product_sizes.product))));
DROP VIEW orders_flat; DROP VIEW shipments_flat; DROP VIEW variants;

-- Set aside the rows of the tables that are built again.
CREATE TEMPORARY TABLE temp.main."unjoin orders" AS SELECT orders.order_id, orders.ordered_on, orders.customer_id,
  customers.customer_name, customers.email, customers.zip, zips.city, orders.product, orders.quantity, orders.note
FROM orders LEFT JOIN customers ON customers.customer_id = orders.customer_id LEFT JOIN zips ON zips.zip =
  customers.zip ORDER BY orders.rowid;
CREATE TEMPORARY TABLE temp.main."unjoin shipments" AS SELECT shipments.shipment_id, shipments.order_id,
  shipments.carrier_code, CASE WHEN EXISTS(SELECT 1 FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id
    AND column_name = 'carrier_name' AND usual_text IS NOT DISTINCT FROM CAST(carriers.carrier_name AS TEXT))
  THEN CAST((SELECT original_text FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id
      AND column_name = 'carrier_name') AS VARCHAR) ELSE carriers.carrier_name END AS carrier_name, shipments.grams
FROM shipments LEFT JOIN carriers ON carriers.carrier_code = shipments.carrier_code ORDER BY shipments.rowid;
CREATE TEMPORARY TABLE temp.main."unjoin variants" AS SELECT product_sizes.product, product_sizes.size,
  product_colours.colour FROM product_sizes JOIN product_colours ON product_colours.product = product_sizes.product;

-- Every row is accounted for, so the old tables can go.
DROP TABLE shipments_exceptions; DROP TABLE shipments; DROP TABLE orders; DROP TABLE customers;
DROP TABLE product_sizes; DROP TABLE product_colours; DROP TABLE zips; DROP TABLE carriers;

-- orders, as it is from now on.
CREATE TABLE orders(order_id INTEGER PRIMARY KEY, ordered_on DATE NOT NULL, customer_id INTEGER NOT NULL, customer_name VARCHAR NOT NULL, email VARCHAR, zip VARCHAR NOT NULL, city VARCHAR NOT NULL, product VARCHAR NOT NULL, quantity INTEGER DEFAULT(1) NOT NULL, note VARCHAR, CHECK((quantity > 0)));
INSERT INTO orders (order_id, ordered_on, customer_id, customer_name, email, zip, city, product, quantity, note)
SELECT order_id, ordered_on, customer_id, customer_name, email, zip, city, product, quantity, note
FROM temp.main."unjoin orders" AS kept;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('orders was not filled; see the error')
    FROM (SELECT SUM(surplus) AS surplus FROM (SELECT order_id, ordered_on, customer_id, customer_name, email, zip,
        city, product, quantity, note, 1 AS surplus FROM orders AS t UNION ALL SELECT order_id, ordered_on,
        customer_id, customer_name, email, zip, city, product, quantity, note, -1 FROM (SELECT order_id, ordered_on,
        customer_id, customer_name, email, zip, city, product, quantity, note FROM temp.main."unjoin orders" AS kept)
        AS t) AS sides GROUP BY order_id, ordered_on, customer_id, customer_name, email, zip, city, product, quantity,
        note HAVING SUM(sides.surplus) <> 0)));
DROP TABLE temp.main."unjoin orders";

-- shipments, as it is from now on.
CREATE TABLE shipments(shipment_id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL, carrier_code VARCHAR NOT NULL, carrier_name VARCHAR NOT NULL, grams INTEGER);
INSERT INTO shipments (shipment_id, order_id, carrier_code, carrier_name, grams) SELECT shipment_id, order_id,
  carrier_code, carrier_name, grams FROM temp.main."unjoin shipments" AS kept;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('shipments was not filled; see the error')
    FROM (SELECT SUM(surplus) AS surplus FROM (SELECT shipment_id, order_id, carrier_code, carrier_name, grams,
        1 AS surplus FROM shipments AS t UNION ALL SELECT shipment_id, order_id, carrier_code, carrier_name, grams, -1
        FROM (SELECT shipment_id, order_id, carrier_code, carrier_name, grams FROM temp.main."unjoin shipments" AS
        kept) AS t) AS sides GROUP BY shipment_id, order_id, carrier_code, carrier_name, grams HAVING
        SUM(sides.surplus) <> 0)));
DROP TABLE temp.main."unjoin shipments";

-- variants, as it is from now on.
CREATE TABLE variants(product VARCHAR, size VARCHAR, colour VARCHAR, PRIMARY KEY(product, size, colour));
INSERT INTO variants (product, size, colour) SELECT product, size, colour FROM temp.main."unjoin variants" AS kept;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('variants was not filled; see the error')
    FROM (SELECT SUM(surplus) AS surplus FROM (SELECT product, size, colour, 1 AS surplus FROM variants AS t UNION ALL
        SELECT product, size, colour, -1 FROM (SELECT product, size, colour FROM temp.main."unjoin variants" AS kept)
        AS t) AS sides GROUP BY product, size, colour HAVING SUM(sides.surplus) <> 0)));
DROP TABLE temp.main."unjoin variants";
CREATE INDEX orders_by_date ON orders(ordered_on);

-- Every object must now be there.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT if(list_sort(coalesce(list(DISTINCT kind || ' ' ||
        name), [])) = list_sort(['index orders_by_date', 'table orders', 'table shipments', 'table variants']), NULL,
        'a step failed; see the error above') FROM temp.unjoin_objects WHERE kind <> 'column' AND owner IN
      ('main.orders', 'main.shipments', 'main.variants', 'main.carriers', 'main.zips', 'main.product_colours',
        'main.product_sizes', 'main.customers', 'main.shipments_exceptions', 'main.orders_flat', 'main.shipments_flat',
        'main.unjoin_applied_9d04f7')));

-- Each check that passed has left a row, and none may be missing. [for shells]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (
  SELECT if(count(*) <> 11, 'a step failed, so all is rolled back', NULL) FROM temp.unjoin_checks));
DROP TABLE temp.unjoin_checks; DROP VIEW temp.unjoin_objects;
COMMIT;
