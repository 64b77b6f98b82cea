-- The label SimpleAggregateFunction stays where a function takes its result's type from an argument.
CREATE TABLE t (id UInt32, k UInt8, nk Nullable(Int16), b Bool, nb Nullable(UInt8), i8 Int8, i64 Int64, ni Nullable(Int32), ai Array(Int32),
    total SimpleAggregateFunction(sum, Int64), last SimpleAggregateFunction(anyLast, Nullable(String)),
    items SimpleAggregateFunction(groupArrayArray, Array(UInt8))) ENGINE = Memory;
INSERT INTO t VALUES (1, 0, NULL, true, NULL, -1, 7, NULL, [1], -9, NULL, [2, 1]);
SELECT round(total), floor(total, 1), roundBankers(total), trunc(total), ceil(total), roundToExp2(total),
    roundDown(total, [0, 5]), abs(total), negate(total), bitNot(total), byteSwap(total), total+total,
    bitAnd(total, total) FROM t FORMAT TSVWithNamesAndTypes;
SELECT if(b, total, total), if(b, total, i64), if(b, i64, total), if(b, total, 1), if(b, 1, total), if(b, total, NULL),
    if(1, total, i64), if(0, total, i64), if(b, i8, total), if(nb, total, total) FROM t FORMAT TSVWithNamesAndTypes;
SELECT multiIf(b, total, b, total, total), multiIf(b, total, b, i64, total), multiIf(b, i64, b, total, total),
    multiIf(b, total, b, 1, total), multiIf(b, total, b, NULL, total) FROM t FORMAT TSVWithNamesAndTypes;
SELECT CASE k WHEN 0 THEN total WHEN 1 THEN total ELSE total END, CASE k WHEN 0 THEN total ELSE i64 END,
    CASE k WHEN 0 THEN i64 ELSE total END, CASE k WHEN 0 THEN total END FROM t FORMAT TSVWithNamesAndTypes;
SELECT coalesce(total, total), coalesce(total, 1), coalesce(ni, total), coalesce(toNullable(total), total),
    ifNull(total, 0), ifNull(toNullable(total), total), ifNull(toNullable(total), i64), ifNull(toNullable(i64), total),
    ifNull(toNullable(total), 0) FROM t FORMAT TSVWithNamesAndTypes;
SELECT nullIf(total, 1), nullIf(total, total), toNullable(total), assumeNotNull(total),
    assumeNotNull(toNullable(total)), defaultValueOfArgumentType(total), materialize(total), identity(total)
    FROM t FORMAT TSVWithNamesAndTypes;
SELECT toLowCardinality(total) FROM t FORMAT TSVWithNamesAndTypes;
SELECT toLowCardinality(total)+1, round(toLowCardinality(total)) FROM t FORMAT TSVWithNamesAndTypes;
SELECT greatest(total, total), greatest(total, i64), greatest(i64, total), least(total, 1),
    greatest(total, total, total), greatest(total), greatest(toNullable(total), total), greatest(total, ni)
    FROM t FORMAT TSVWithNamesAndTypes;
SELECT clamp(total, 1, 100), clamp(total, total, total), ifNotFinite(total, total) FROM t FORMAT TSVWithNamesAndTypes;
SELECT [total], [total, total], [total, i64], [i64, total], [total, 1], [total, NULL], [[total]], [total][1],
    arrayElementOrNull([total], 1), [total][nk] FROM t FORMAT TSVWithNamesAndTypes;
SELECT (total, 1), (total, 1).1, tupleConcat(tuple(total), tuple(1)), map('a', total), map('a', total)['a'],
    map(total, 1), mapValues(map('a', total)), map('a', total, 'b', i64), mapConcat(map('a', total), map('b', total)),
    mapUpdate(map('a', total), map('b', total)), mapSort(map('a', total)), mapFilter((x, y)->1, map('a', total))
    FROM t FORMAT TSVWithNamesAndTypes;
SELECT arrayConcat([total], [total]), arrayConcat([total], [i64]), arrayConcat([i64], [total]),
    arrayPushBack([total], total), arrayPushBack([total], i64), arrayPushFront([i64], total), arrayPopBack([total]),
    arrayReverse([total]), reverse([total]), arrayDistinct([total]), arrayCompact([total]), arraySort([total]),
    emptyArrayToSingle([total]) FROM t FORMAT TSVWithNamesAndTypes;
SELECT arraySlice([total], 1), arrayResize([total], 2), arrayResize([total], 2, total), arrayResize([total], 2, i64),
    arrayRotateLeft([total], 1), arrayWithConstant(2, total), arrayMap(x->total, ai), arrayMap(x->x, [total]),
    arrayFilter(x->1, [total]), arrayFill(x->1, [total]), arraySplit(x->1, [total]) FROM t FORMAT TSVWithNamesAndTypes;
SELECT arrayFirst(x->1, [total]), arrayFirstOrNull(x->1, [total]), arrayMin([total]), arrayMax(x->total, ai),
    arraySum([total]), arrayCumSum([total]), arrayDifference([total]), arrayFlatten([[total]]), arrayZip([total], [1]),
    arrayIntersect([total], [total]), arrayJoin([total]) FROM t FORMAT TSVWithNamesAndTypes;
SELECT arrayReduce('max', [total]), arrayReduce('sum', [total]), arrayReduce('groupBitOr', [total]),
    finalizeAggregation(initializeAggregation('maxState', total)), initializeAggregation('maxState', total) IS NULL,
    toTypeName(initializeAggregation('maxState', total)) FROM t FORMAT TSVWithNamesAndTypes;
SELECT transform(total, [0], [1]), transform(total, [0, 1, 255], [10, -20, 30], k), transform(k, [0], [1], total),
    toInt64(total), CAST(total AS Int64), bitShiftLeft(total, 1), bitRotateLeft(total, 1), intDiv(total, 1), total%total
    FROM t FORMAT TSVWithNamesAndTypes;
SELECT min(total), any(total), argMin(total, id), sum(total), sumWithOverflow(total), groupBitAnd(total),
    minOrNull(total), minOrDefault(total), minIf(total, b), minIf(total, nb), minOrNullIf(total, b), minArray([total]),
    min(toNullable(total)), argMin(total, ni), argMinIf(total, id, b), groupBitOrOrNull(total)
    FROM t FORMAT TSVWithNamesAndTypes;
SELECT groupArray(total), groupUniqArray(total), groupArrayDistinct(total), topK(3)(total), groupArrayArray([total]),
    groupArray(toNullable(total)), groupArray((total, 1)), minMap(map('a', total)), sumMap(map('a', total)),
    maxMap([1], [total]), min([total]), argMin([total], id) FROM t FORMAT TSVWithNamesAndTypes;
SELECT quantile(total), quantileExact(total), quantileExactLow(total), quantileExactHigh(total),
    quantilesExact(0.1)(total), quantileExactWeighted(total, 1), quantileTDigest(total), quantileExactInclusive(total),
    quantileExact(toNullable(total)) FROM t FORMAT TSVWithNamesAndTypes;
SELECT toTypeName(maxState(total)), toTypeName(sumState(total)), finalizeAggregation(maxState(total)),
    finalizeAggregation(sumState(total)), sumSimpleState(total), maxSimpleState(total),
    maxSimpleState(toNullable(total)) FROM t FORMAT TSVWithNamesAndTypes;
SELECT first_value(total) OVER (), nth_value(total, 1) OVER (), lagInFrame(total) OVER (), lag(total) OVER (),
    min(total) OVER (), groupArray(total) OVER (), last_value(total) OVER () FROM t FORMAT TSVWithNamesAndTypes;
SELECT if(b, last, last), assumeNotNull(last), ifNull(last, 'a'), coalesce(last, last), nullIf(last, 'a'), [last],
    [last][1], lower(last) FROM t FORMAT TSVWithNamesAndTypes;
SELECT if(b, items, items), arraySort(items), arrayReverse(items), arraySlice(items, 1), arrayConcat(items, items),
    items[1], arrayDistinct(items), arrayMap(x -> x, items), arrayPopBack(items), arrayResize(items, 1)
    FROM t FORMAT TSVWithNamesAndTypes;
SELECT max(last), any(last), groupArray(last), max(items), groupArray(items), groupArrayArray(items)
    FROM t FORMAT TSVWithNamesAndTypes;
SELECT total FROM t UNION ALL SELECT -9 FORMAT TSVWithNamesAndTypes;
SELECT -9 AS x UNION ALL SELECT total FROM t FORMAT TSVWithNamesAndTypes;
SELECT total FROM t EXCEPT SELECT i8 FROM t FORMAT TSVWithNamesAndTypes;
SELECT (total, 1) AS x FROM t EXCEPT SELECT (1, ni) FROM t FORMAT TSVWithNamesAndTypes;
SELECT total FROM t EXCEPT SELECT ni FROM t FORMAT TSVWithNamesAndTypes;

-- A state of a labelled value goes into a column of states without the label.
CREATE TABLE states (s AggregateFunction(max, Int64)) ENGINE = AggregatingMergeTree ORDER BY tuple();
INSERT INTO states SELECT maxState(total) FROM t;
SELECT maxMerge(s) FROM states FORMAT TSVWithNamesAndTypes;
SELECT maxMerge(s) FROM (SELECT maxState(total) AS s FROM t) FORMAT TSVWithNamesAndTypes;
CREATE TABLE copy ENGINE = MergeTree ORDER BY tuple() AS SELECT toNullable(total) AS n, [total] AS a, round(total) AS r FROM t;
SELECT * FROM copy FORMAT TSVWithNamesAndTypes;
