CREATE SCHEMA raw;
CREATE TABLE raw.shop_orders (id int, customer_id int, status text, cents int, "PlacedAt" timestamp);
CREATE TABLE raw.customers (id int, name text, country_code text);
INSERT INTO raw.shop_orders VALUES (1, 1, 'paid', 250, '2024-01-01');
INSERT INTO raw.customers VALUES (1, 'Ada', 'GB');
