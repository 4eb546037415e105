CREATE FUNCTION dollars(cents bigint) RETURNS numeric AS 'SELECT cents / 100.0' LANGUAGE sql;

CREATE VIEW gold.totals AS
WITH adults AS (
    SELECT CASE WHEN born < DATE '2005-01-01' THEN spent END AS adult_spent
    FROM shop.buyers
    WHERE buyer > 0
)
SELECT dollars(SUM(adult_spent)::bigint) AS revenue, COUNT(*) AS buyers FROM adults;
