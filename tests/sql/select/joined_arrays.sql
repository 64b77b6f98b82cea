-- Arrays on the right of an ASOF join, and in a join's condition.
CREATE TABLE l (k UInt8, t UInt8, own Array(UInt8)) ENGINE = Memory;
CREATE TABLE r (k UInt8, t UInt8, a Array(Nullable(String)), m Map(String, Array(Float64)), p Tuple(Date32, Array(UUID)), e Array(Enum8('a' = 3))) ENGINE = Memory;
INSERT INTO l VALUES (1, 0, []), (1, 5, [1]), (1, 9, [2, 7]), (2, 5, [7]), (3, 5, [0]);
INSERT INTO r VALUES (1, 1, ['a string of some length', NULL, ''], {'x': [-0., nan]}, ('2020-01-01', ['00000000-0000-0001-0000-000000000002']), ['a']), (1, 7, [], {}, ('1900-01-01', []), []), (2, 5, [NULL], {'': []}, ('2299-12-31', []), ['a', 'a']);
SELECT l.k, l.t, own, a, m, p, e FROM l ASOF JOIN r ON l.k = r.k AND l.t >= r.t ORDER BY 1, 2;
SELECT l.k, l.t, own, a, m, p, e FROM l ASOF LEFT JOIN r ON l.k = r.k AND l.t >= r.t ORDER BY 1, 2;
SELECT l.k, l.t, r.t, a, m FROM l ASOF LEFT JOIN r ON l.k = r.k AND l.t < r.t ORDER BY 1, 2 SETTINGS join_use_nulls = 1;
SELECT l.k, l.t, r.t, a FROM l LEFT JOIN r ON l.k = r.k AND has(own, r.t) ORDER BY 1, 2, 3;
SELECT l.k, l.t, r.t, own FROM l FULL JOIN r ON l.k = r.k AND arrayExists(x -> x > length(a), own) ORDER BY 1, 2, 3;
SELECT l.k, l.t FROM l SEMI LEFT JOIN r ON l.k = r.k AND length(own) = length(m) ORDER BY 1, 2;
SELECT l.k, l.t FROM l ANTI LEFT JOIN r ON l.k = r.k AND length(own) = length(p.2) ORDER BY 1, 2;
SELECT t, if(t > 0, [intDiv(10, t)], [1, 2]), multiIf(t = 0, (1, ['x']), t = 5, (2, []), (10 % t, ['y'])) FROM l ORDER BY k, t;
