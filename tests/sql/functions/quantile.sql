-- Up to 8,192 values ClickHouse's sample is the whole input.
SELECT median(number), quantile(0.9)(number), quantile(0)(number), quantile(1)(number) FROM numbers(1000) FORMAT TSVWithNamesAndTypes;
SELECT number % 3 AS k, quantile(0.37)(toFloat32(number) / 4), median(toFloat32(number)), medianIf(-number, number > 90) FROM numbers(101) GROUP BY k ORDER BY k FORMAT TSVWithNamesAndTypes;
SELECT median(number), median(toNullable(number)) FROM numbers(0) FORMAT TSVWithNamesAndTypes;
SELECT median(if(number % 2 = 0, NULL, number)), median(if(number = 1, nan, toFloat64(number))) FROM numbers(4);
SELECT quantile(2)(number) FROM numbers(3);
