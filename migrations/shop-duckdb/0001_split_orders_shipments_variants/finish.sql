-- Finishes the changes to orders, shipments and variants on DuckDB. It is one transaction, even in a shell that carries
-- on after an error. COMMIT reports success either way.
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
    ('index orders_by_date', 4), ('view orders', 4), ('view shipments', 4), ('view variants', 4),
      ('column order_records.order_id INTEGER NOT NULL', 1), ('column order_records.ordered_on DATE NOT NULL', 1),
      ('column order_records.customer_id INTEGER NOT NULL', 1), ('column order_records.product VARCHAR NOT NULL', 1),
      ('column order_records.quantity INTEGER NOT NULL with a default', 1), ('column order_records.note VARCHAR', 1),
      ('column shipment_records.shipment_id INTEGER NOT NULL', 1),
      ('column shipment_records.order_id INTEGER NOT NULL', 1),
      ('column shipment_records.carrier_code VARCHAR NOT NULL', 1), ('column shipment_records.grams INTEGER', 1),
      ('column shipments_exceptions.shipment_id INTEGER NOT NULL', 1),
      ('column shipments_exceptions.column_name VARCHAR NOT NULL', 1),
      ('column shipments_exceptions.original_text VARCHAR', 1), ('column shipments_exceptions.usual_text VARCHAR', 1))
    AS planned
  UNION SELECT kind || ' ' || name, 2 FROM temp.unjoin_objects WHERE kind IN ('index', 'trigger', 'column')
    AND owner IN ('main.order_records', 'main.shipment_records', 'main.shipments_exceptions') OR kind IN ('trigger',
      'view') AND regexp_matches(sql, '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(order_records|shipment_records)\W')
    OR kind IN ('trigger', 'view') AND regexp_matches(sql, '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(orders)\W')
    AND regexp_matches(sql, '(?i)\W(customer_name|email|zip|city)\W|[ .]\*') OR kind IN ('trigger', 'view')
    AND regexp_matches(sql, '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(shipments)\W') AND regexp_matches(sql,
      '(?i)\W(carrier_name)\W|[ .]\*')
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM temp.unjoin_objects WHERE kind IN ('table',
      'column') AND owner IN ('main.order_records', 'main.shipment_records', 'main.shipments_exceptions')
    AND comment NOT NULL)
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo that, or revert and plan again' FROM
  (SELECT split_part(fact, ' := ', 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f
  WHERE sides IN (1, 2) GROUP BY 1) AS f));
DROP TABLE unjoin_applied_9d04f7; DROP VIEW orders; DROP VIEW shipments;

-- orders, as it is from now on.
CREATE TABLE orders (
  order_id INTEGER NOT NULL, ordered_on DATE NOT NULL, customer_id INTEGER NOT NULL, product VARCHAR NOT NULL,
    quantity INTEGER DEFAULT (1) NOT NULL, note VARCHAR,
  PRIMARY KEY (order_id), CHECK ((quantity > 0)), FOREIGN KEY (customer_id) REFERENCES customers (customer_id));
INSERT INTO orders (order_id, ordered_on, customer_id, product, quantity, note) SELECT order_id, ordered_on,
  customer_id, product, quantity, note FROM order_records AS orders;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('orders was not filled; see the error')
    FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM orders) <> (SELECT COUNT(*) FROM order_records))));

-- shipments, as it is from now on.
CREATE TABLE shipments (
  shipment_id INTEGER NOT NULL, order_id INTEGER NOT NULL, carrier_code VARCHAR NOT NULL, grams INTEGER,
  PRIMARY KEY (shipment_id), FOREIGN KEY (carrier_code) REFERENCES carriers (carrier_code), FOREIGN KEY (order_id)
    REFERENCES orders (order_id));
INSERT INTO shipments (shipment_id, order_id, carrier_code, grams) SELECT shipment_id, order_id, carrier_code, grams
FROM shipment_records AS shipments;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('shipments was not filled; see the error')
    FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM shipments) <> (SELECT COUNT(*) FROM shipment_records))));

-- Set aside the rows of the tables that are built again.
CREATE TEMPORARY TABLE temp.main."unjoin shipments_exceptions" AS SELECT shipment_id, column_name, original_text,
  usual_text FROM shipments_exceptions;

-- Every row is accounted for, so the old tables can go.
DROP TABLE shipments_exceptions; DROP TABLE shipment_records; DROP TABLE order_records;

-- shipments_exceptions, as it is from now on.
CREATE TABLE shipments_exceptions (
  shipment_id INTEGER NOT NULL, column_name VARCHAR NOT NULL, original_text VARCHAR, usual_text VARCHAR,
  PRIMARY KEY (shipment_id, column_name), FOREIGN KEY (shipment_id) REFERENCES shipments (shipment_id));
INSERT INTO shipments_exceptions (shipment_id, column_name, original_text, usual_text) SELECT shipment_id, column_name,
  original_text, usual_text FROM temp.main."unjoin shipments_exceptions" AS kept;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('shipments_exceptions was not filled; see the error') FROM (SELECT 1 WHERE (SELECT COUNT(*)
        FROM shipments_exceptions) <> (SELECT COUNT(*) FROM temp.main."unjoin shipments_exceptions"))));
DROP TABLE temp.main."unjoin shipments_exceptions";
CREATE INDEX orders_by_date ON orders(ordered_on);

-- orders_flat has the columns and rows that orders had, and is read-only.
CREATE VIEW orders_flat AS SELECT orders.order_id, orders.ordered_on, orders.customer_id, customers.customer_name,
  customers.email, customers.zip, zips.city, orders.product, orders.quantity, orders.note FROM orders
LEFT JOIN customers ON customers.customer_id = orders.customer_id LEFT JOIN zips ON zips.zip = customers.zip;

-- shipments_flat has the columns and rows that shipments had, and is read-only.
CREATE VIEW shipments_flat AS SELECT shipments.shipment_id, shipments.order_id, shipments.carrier_code, CASE
WHEN EXISTS(SELECT 1 FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id AND column_name =
    'carrier_name' AND usual_text IS NOT DISTINCT FROM CAST(carriers.carrier_name AS TEXT)) THEN
  CAST((SELECT original_text FROM shipments_exceptions WHERE shipment_id = shipments.shipment_id
      AND column_name = 'carrier_name') AS VARCHAR) ELSE carriers.carrier_name END AS carrier_name, shipments.grams
FROM shipments LEFT JOIN carriers ON carriers.carrier_code = shipments.carrier_code;

-- Every object must now be there.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT if(list_sort(coalesce(list(DISTINCT kind || ' ' ||
        name), [])) = list_sort(['index orders_by_date', 'table orders', 'table shipments',
        'table shipments_exceptions', 'view orders_flat', 'view shipments_flat']), NULL,
        'a step failed; see the error above') FROM temp.unjoin_objects WHERE kind <> 'column' AND owner IN
      ('main.orders', 'main.shipments', 'main.shipments_exceptions', 'main.orders_flat', 'main.shipments_flat',
        'main.order_records', 'main.shipment_records', 'main.unjoin_applied_9d04f7')));

-- Each check that passed has left a row, and none may be missing. [for shells]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (
  SELECT if(count(*) <> 5, 'a step failed, so all is rolled back', NULL) FROM temp.unjoin_checks));
DROP TABLE temp.unjoin_checks; DROP VIEW temp.unjoin_objects;
COMMIT;
