-- Each key has its versions in two partitions, which no merge brings together.
CREATE TABLE r (k UInt8, p UInt8, v UInt8, INDEX i v TYPE minmax) ENGINE = ReplacingMergeTree(p) PARTITION BY p ORDER BY k SETTINGS index_granularity = 2;
INSERT INTO r SELECT number, 1, number FROM numbers(12);
INSERT INTO r SELECT number * 2, 2, 100 + number FROM numbers(4);
SELECT k, v, _partition_id FROM r FINAL WHERE v < 8 ORDER BY k;
SELECT k, v FROM r FINAL WHERE v = 4;
SELECT k, v FROM r FINAL WHERE p = 1 ORDER BY k;
SELECT _partition_id, count() FROM r FINAL GROUP BY 1 ORDER BY 1;
SELECT k, v, _partition_id FROM r FINAL PREWHERE v < 5 ORDER BY k;
SELECT k, v FROM r FINAL PREWHERE v % 2 = 0 WHERE v < 100 ORDER BY k;
SELECT k, v FROM r FINAL PREWHERE k = 4 SETTINGS force_primary_key = 1;
SELECT k, v AS w FROM r FINAL PREWHERE w IN (SELECT number FROM numbers(3)) ORDER BY k;
SELECT count() FROM r FINAL PREWHERE 0;
SELECT count() FROM r FINAL PREWHERE nullIf(v, 3) > 1;
SELECT k, v FROM r FINAL JOIN numbers(3) AS n ON k = number PREWHERE v < 100 ORDER BY k;

-- No stored row has the sum that is asked for.
CREATE TABLE sums (k UInt8, p UInt8, v UInt32, INDEX i v TYPE set(0)) ENGINE = SummingMergeTree(v) PARTITION BY p ORDER BY k SETTINGS index_granularity = 2;
INSERT INTO sums SELECT number % 6, intDiv(number, 6), number FROM numbers(18);
SELECT k, v FROM sums FINAL WHERE v = 21 SETTINGS use_skip_indexes_if_final = 0;
SELECT k, v FROM sums FINAL PREWHERE v < 9 ORDER BY k;
