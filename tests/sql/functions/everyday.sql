SELECT printf('%d %s %5.2f|%-5d|%05d|%x %X %o %e %g %%|%c|%+d|%5s|%.2s|%i|%u|%ld',
    1, 'a', 3.14159, 42, -42, 255, 255, 8, 1234.5, 0.00001234, 65, 3, 'é', 'abc', 4, 5, 6);
SELECT printf('%x|%u|%o|%#x|%#X|%#o|%#x|% d|%.3d|%8.3d|%d|%d|%hhd|%hx|%#06x|%-+5d|',
    toInt8(-1), -1, toInt16(-1), 255, 255, 8, 0, 3, 5, -5, 18446744073709551615, -9223372036854775808, 200, -1, 10, 1);
SELECT printf('%f|%f|%5f|%F|%E|%G|%g|%g|%g|%.0f|%#.0f|%010.2f|%010f|%.3g|%+.1e|%g|%g|%#g|%.0g|%f',
    nan, -inf, inf, inf, 1e100, 1e-10, 100000., 1000000., 0., 2.5, 2., -1.5, inf, 1234.5, 0., -0., 0.0001, 1.5, 15., toFloat32(0.1));
SELECT printf(p, n), printf('%s|%05s|%-3s|%5.1s|', toFixedString('a', 2), s, s, s)
FROM values('p String, n Nullable(Int32), s Nullable(String)', ('%d', 1, 'éa'), ('<%4x>', 255, ''), ('%d%%', NULL, NULL));
SELECT printf('a'), printf('%d', NULL), printf('%d', true) FORMAT TSVWithNamesAndTypes;
SELECT printf('%d', 1.5);
SELECT printf('%f', 1);
SELECT printf('%s', 1);
SELECT printf('%q', 1);
SELECT printf('%d');
SELECT printf('%');
SELECT printf('a', 1);
SELECT printf('%s', toDate(1));

SELECT a, b, startsWith(a, b), endsWith(a, b), startsWith(a, [1]), endsWith([1, 2], b)
FROM values('a Array(Nullable(Int32)), b Array(Nullable(Float64))',
    ([], []), ([], [1]), ([1], []), ([1, 2], [1]), ([1, 2], [2]), ([1, 2], [1, 2]), ([1], [1, 1]), ([NULL, 1], [NULL]), ([0, 1, 0], [1]));
SELECT startsWith([nan], [nan]), endsWith(['a', 'b'], ['b']), startsWith([[1], []], [[1]]), startsWith([1], NULL);
SELECT startsWith([1], ['a']);
SELECT startsWith([1], 'a');

SELECT mapContainsKeyLike(m, 'a%'), mapContainsKeyLike(m, p), mapContainsValueLike(m, p), mapExtractKeyLike(m, p), mapExtractValueLike(m, '_')
FROM values('m Map(LowCardinality(String), String), p String', (map(), '%'), (map('ab', 'x', 'b', ''), '%b'), (map('', 'ab'), 'a_'))
FORMAT TSVWithNamesAndTypes;
SELECT mapContainsKeyLike(map(1, 2), '%');

SELECT rowNumberInAllBlocks() AS n, x FROM (SELECT 5 - number AS x FROM numbers(3) ORDER BY x) FORMAT TSVWithNamesAndTypes;
SELECT count(), sum(n = x) FROM (SELECT rowNumberInAllBlocks() AS n, x FROM (SELECT 69999 - number AS x FROM numbers(70000) ORDER BY x));
SELECT number FROM numbers(10, 5) WHERE rowNumberInAllBlocks() % 2 = 1;

SELECT number % 2 AS k, groupArraySorted(3)(intHash32(number)), groupArraySorted(2)(toString(number)),
    groupArraySorted(2)(if(number < 5, NULL, toDate(number))), groupArraySortedIf(9)((-number, 'a'), number < 4), groupArraySorted(1)([number])
FROM numbers(20000) GROUP BY k ORDER BY k FORMAT TSVWithNamesAndTypes;
SELECT groupArraySorted(9)(x), groupArraySorted(2)(x) FROM values('x Float64', 1, nan, -1, inf, 2, 0);
SELECT groupArraySorted(2)(number) FROM numbers(0);
SELECT groupArraySorted(number) FROM numbers(1);
SELECT groupArraySorted(0)(number) FROM numbers(1);

SELECT histogram(5)(number), histogram(3)(intHash32(number) % 1000 / 8) FROM numbers(5000) FORMAT TSVWithNamesAndTypes;
SELECT histogram(3)(number), histogram(1)(number), histogram(30)(number % 3), histogram(2)(if(number < 4, NULL, -number)) FROM numbers(10);
SELECT histogram(3)(number) FROM numbers(0);
SELECT histogram(0)(1);
SELECT histogram(251)(1);
SELECT histogram(1);
SELECT histogram(3)(nan);
SELECT histogram(3)(-inf);
SELECT histogram(3)(toDecimal32(1, 1));
