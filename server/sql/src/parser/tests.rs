use rafthouse_types::Code;

use super::*;

fn parsed(sql: &str) -> Parsed {
    parse(sql.as_bytes(), DEFAULT_MAX_QUERY_SIZE).unwrap_or_else(|error| panic!("{sql}: {error}"))
}

fn refusal(sql: &str) -> Error {
    parse(sql.as_bytes(), DEFAULT_MAX_QUERY_SIZE).expect_err(sql)
}

/// The canonical text, checked to read back as the same statement.
fn canonical(sql: &str) -> String {
    let statement = parsed(sql).statement;
    let text = statement.to_string();
    assert_eq!(format!("{:?}", parsed(&text).statement), format!("{statement:?}"), "{sql} printed as {text}");
    text
}

fn data(input: &[u8]) -> &[u8] {
    match parse(input, DEFAULT_MAX_QUERY_SIZE).unwrap().statement {
        Statement::Insert(Insert { source: InsertSource::Data { offset, .. }, .. }) => &input[offset..],
        other => panic!("{other}"),
    }
}

#[test]
fn expressions_reduce_to_clickhouses_functions() {
    for (written, meaning) in [
        ("1+2*3-4", "(1 + (2 * 3)) - 4"),
        ("a or b and not c=1 and d", "a OR (b AND (NOT (c = 1)) AND d)"),
        ("(a and b) and c", "(a AND b) AND c"),
        ("a||b||c+1", "concat(a, b, c + 1)"),
        ("a=1 is null", "(a = 1) IS NULL"),
        ("a not between 1 and 2 and b", "((a < 1) OR (a > 2)) AND b"),
        ("a?1:b?2:-3", "if(a, 1, if(b, 2, -3))"),
        ("-a::Int8, -1::Int8, -(1), - 1, a<-1", "-CAST(a, 'Int8'), CAST('-1', 'Int8'), negate(1), -1, a < -1"),
        ("cast(a as Nullable( DateTime('UTC') ))", r"CAST(a, 'Nullable(DateTime(\'UTC\'))')"),
        ("array(1)[a].1.2, -t.1, (t).b, f().1", "[1][a].1.2, -t.1, tupleElement(t, 'b'), f().1"),
        ("f(x -> x + 1, (x, y) -> z -> x ? 1 : 2)", "f(x -> (x + 1), (x, y) -> (z -> if(x, 1, 2)))"),
        ("a div 2 mod 3", "intDiv(a, 2) % 3"),
        ("case a when 1 then 2 end", "caseWithExpression(a, 1, 2, NULL)"),
        ("case when a then 1 else 2 end", "multiIf(a, 1, 2)"),
        ("d + interval -1 days, interval '2 month'", "d + toIntervalDay(-1), toIntervalMonth(2)"),
        ("interval + 1, from, date, date '2020-01-02'", "`interval` + 1, `from`, date, toDate('2020-01-02')"),
        ("extract(day from d), extract(s, 'a')", "toDayOfMonth(d), extract(s, 'a')"),
        ("substring(s from 1 for 2), position('a' in s)", "substring(s, 1, 2), position(s, 'a')"),
        ("trim(leading 'a' from s), trim(s)", "trimLeft(s, 'a'), trimBoth(s)"),
        ("date_diff(day, a, b), date_sub(day, 1, d)", "dateDiff('day', a, b), d - toIntervalDay(1)"),
        ("count(distinct a), sum(a) filter (where b)", "countDistinct(a), sumIf(a, b)"),
        ("quantile(0.5)(a), count(*), t.*, (1 as x) + x y", "quantile(0.5)(a), count(*), t.*, (1 AS x) + x AS y"),
        ("a in (1), a not in (1, 2), (1,), ()", "a IN 1, a NOT IN (1, 2), tuple(1), tuple()"),
        ("db.2024_sales.a, `t`._b, \"a\\\"b\", `a``b`", "db.`2024_sales`.a, t._b, `a\"b`, `a\\`b`"),
        ("0x1F, 0b11, 1_000, 010, .5, 5., 1e-7, -0, -inf", "31, 3, 1000, 10, 0.5, 5., 1e-7, 0, -inf"),
        ("18446744073709551616, -9223372036854775808", "18446744073709552000., -9223372036854775808"),
        (r"'it''s\n\d\%\xff\N', x'4142', b'1', $t$a'b$t$", r"'it\'s\n\\d\\%\xFF', 'AB', '{1}', 'a\'b'"),
        ("1 /* a /* b */ c */ + -- d\n 2 # e", "1 + 2"),
    ] {
        let expected = format!("SELECT {}", meaning.replace("{1}", "\x01"));
        assert_eq!(canonical(&format!("SELECT {written}")), expected);
    }
}

#[test]
fn statements_print_in_canonical_form() {
    for (written, expected) in [
        (
            "with 1 as x select distinct a b, from d.t u where a group by all having b order by 1 desc nulls first limit 1, 2",
            "WITH 1 AS x SELECT DISTINCT a AS b FROM d.t AS u WHERE a GROUP BY ALL HAVING b ORDER BY 1 DESC NULLS FIRST LIMIT 2 OFFSET 1",
        ),
        ("(from (select * from numbers(3)) select 1);;", "SELECT 1 FROM (SELECT * FROM numbers(3))"),
        (
            "create table if not exists d.t on cluster '{cluster}' (a int null, index String not null default 'x' comment 'c', \
             b default a, primary key a,) settings s = 1 order by (a, b) engine E('/p', f(x)) partition by a % 2",
            "CREATE TABLE IF NOT EXISTS d.t ON CLUSTER `{cluster}` (`a` Nullable(Int32), `index` String DEFAULT 'x' COMMENT 'c', \
             `b` DEFAULT a) ENGINE = E('/p', f(x)) PARTITION BY a % 2 PRIMARY KEY a ORDER BY (a, b) SETTINGS s = 1",
        ),
        (
            "create database if not exists d on cluster c engine = Atomic",
            "CREATE DATABASE IF NOT EXISTS d ON CLUSTER c",
        ),
        ("drop table if exists t on cluster c no delay", "DROP TABLE IF EXISTS t ON CLUSTER c SYNC"),
        ("drop database d sync", "DROP DATABASE d SYNC"),
        ("insert into table t (a, b) select 1, 2", "INSERT INTO t (a, b) SELECT 1, 2"),
        ("insert into table (*) (select 1)", "INSERT INTO `table` SELECT 1"),
        ("optimize table t partition id '1' final", "OPTIMIZE TABLE t PARTITION ID '1' FINAL"),
        ("optimize table t final deduplicate by a, b", "OPTIMIZE TABLE t FINAL DEDUPLICATE BY a, b"),
        ("select a from t u final", "SELECT a FROM t AS u FINAL"),
        ("optimize table t partition ('a', 1)", "OPTIMIZE TABLE t PARTITION ('a', 1)"),
        ("system start ttl merges", "SYSTEM START TTL MERGES"),
        ("system stop moves t", "SYSTEM STOP MOVES t"),
        ("system stop merges t on cluster c", "SYSTEM STOP MERGES ON CLUSTER c t"),
        ("check table t part 'a'", "CHECK TABLE t PART 'a'"),
        ("detach view if exists v on cluster c permanently sync", "DETACH VIEW IF EXISTS v ON CLUSTER c PERMANENTLY"),
        ("attach view if not exists v on cluster c", "ATTACH TABLE IF NOT EXISTS v ON CLUSTER c"),
        ("system sync replica d.t", "SYSTEM SYNC REPLICA d.t"),
        ("show tables in \"d\"", "SHOW TABLES FROM d"),
        ("show databases", "SHOW DATABASES"),
        ("show create user", "SHOW CREATE TABLE user"),
        ("desc t", "DESCRIBE TABLE t"),
        ("create view v (x, y) as (select 1, 2) comment 'c'", "CREATE VIEW v (x, y) COMMENT 'c' AS SELECT 1, 2"),
        ("create or replace view v (x int) (x) as select 1", "CREATE OR REPLACE VIEW v (`x` Int32) (x) AS SELECT 1"),
        ("replace table t as d.u engine Memory", "REPLACE TABLE t ENGINE = Memory AS d.u"),
        ("create table t order by a empty as (select 1 a)", "CREATE TABLE t ORDER BY a EMPTY AS SELECT 1 AS a"),
        ("create temporary table t (n.a alias 1)", "CREATE TEMPORARY TABLE t (`n.a` ALIAS 1)"),
        ("rename a to b, if exists c to d on cluster c", "RENAME TABLE a TO b, IF EXISTS c TO d ON CLUSTER c"),
        ("truncate if exists t sync", "TRUNCATE TABLE IF EXISTS t"),
        ("system sync replica on cluster c t", "SYSTEM SYNC REPLICA t ON CLUSTER c"),
        ("insert into t (* except a) select 1", "INSERT INTO t (* EXCEPT (a)) SELECT 1"),
        ("show full fields in t from d not ilike 'a'", "SHOW FULL COLUMNS FROM d.t NOT ILIKE 'a'"),
        ("set a = default, b, c = {'k': 'v'}", r"SET a = DEFAULT, b = true, c = '{\'k\':\'v\'}'"),
        ("exists t", "EXISTS TABLE t"),
        ("exists database d", "EXISTS DATABASE d"),
    ] {
        assert_eq!(canonical(written), expected);
    }
}

#[test]
fn queries_print_in_canonical_form() {
    for (written, expected) in [
        (
            "with 1 as x, c(a) as (select 1) select distinct on (a) * except a replace 1 as b apply f, t.columns('a') \
             from t, u global left any join v using a, b left array join c as d prewhere e limit 1 with ties",
            "WITH c(a) AS (SELECT 1), 1 AS x SELECT * EXCEPT (a) REPLACE (1 AS b) APPLY(f), t.COLUMNS('a') FROM t \
             CROSS JOIN u ANY LEFT JOIN v USING (a, b) LEFT ARRAY JOIN c AS d PREWHERE e LIMIT 1 BY a LIMIT 1 WITH TIES",
        ),
        (
            "select f(a) over w, g() over (w order by a rows 1 preceding) from (values (1)) t(a) group by cube(a) \
             with totals window w as (partition by a) qualify 1 order by a with fill to 2 interpolate (b as b + 1, c)",
            "SELECT f(a) OVER w, g() OVER (w ORDER BY a ASC ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM \
             `values`(tuple(1)) AS t(a) GROUP BY a WITH CUBE WITH TOTALS WINDOW w AS (PARTITION BY a) QUALIFY 1 \
             ORDER BY a ASC WITH FILL TO 2 INTERPOLATE (b AS b + 1, c)",
        ),
        (
            "select * except select 2 settings a = 1 union all select 3 intersect select ((select 1) union select 2)",
            "SELECT * EXCEPT (SELECT 2 SETTINGS a = 1) UNION ALL (SELECT 3 INTERSECT SELECT (SELECT 1 UNION SELECT 2))",
        ),
        (
            "select [0.1, -2]::a, [0x1]::a, a = any (select 1) group by grouping sets (a, (a, b), ())",
            "SELECT CAST('[0.1, -2]', 'a'), CAST([1], 'a'), a IN (SELECT 1) GROUP BY GROUPING SETS ((a), (a, b), ())",
        ),
    ] {
        assert_eq!(canonical(written), expected);
    }
}

#[test]
fn the_walk_finds_tables_at_any_depth_and_no_name_of_a_with() {
    let sql = "WITH a AS (SELECT * FROM a, b), b AS (SELECT * FROM c) SELECT (SELECT 1 FROM d) FROM a JOIN x.a \
               ON 1 IN (SELECT 1 FROM e) UNION ALL SELECT * FROM b, f";
    let Statement::Select(mut select) = parsed(sql).statement else { panic!("{sql}") };
    let mut found = Vec::new();
    select.for_each_table(&mut |table| found.push(table.to_string()));
    assert_eq!(found, ["a", "c", "x.a", "d", "e", "f"]);
}

#[test]
fn a_table_is_laid_out_as_clickhouse_shows_it() {
    let shown = "CREATE TABLE test.t\n(\n    `at` DateTime('Europe/Berlin') COMMENT 'it\\'s local',\n    \
        `twice` UInt64 DEFAULT (`user id` * 2) + 1\n)\nENGINE = MergeTree\nPARTITION BY toYYYYMM(at)\n\
        PRIMARY KEY twice\nORDER BY (twice, toHour(at))\nSETTINGS index_granularity = 64\nCOMMENT 'events'";
    let Statement::CreateTable(create) = parsed(shown).statement else { panic!("{shown}") };
    assert_eq!(create.pretty(), shown);
}

#[test]
fn settings_and_format_belong_to_the_request() {
    let request = parsed("SELECT 1 SETTINGS a = -1, b FORMAT CSV SETTINGS c = 'x';");
    let settings: Vec<_> =
        request.settings.iter().map(|setting| format!("{}={}", setting.name, setting.text())).collect();
    assert_eq!(settings, ["a=-1", "b=true", "c=x"]);
    assert_eq!(request.format.as_deref(), Some("CSV"));
    assert_eq!(parsed("INSERT INTO t SETTINGS a = 1 VALUES (1)").settings.len(), 1);
}

#[test]
fn an_inserts_data_is_left_as_it_is() {
    assert_eq!(data(b"INSERT INTO t VALUES('\xFF"), b"('\xFF");
    assert_eq!(data(b"INSERT INTO t FORMAT RowBinary \r\n\n\xFF'/*"), b"\n\xFF'/*");
    assert_eq!(data(b"INSERT INTO t FORMAT TSV\n\tb"), b"\tb");
    assert_eq!(data(b"INSERT INTO t FORMAT JSONEachRow{}"), b"{}");
    assert_eq!(data(b"INSERT INTO t FORMAT CSV"), b"");
    let large = [b"INSERT INTO t FORMAT CSV\n".as_slice(), &vec![b'\''; 4 * DEFAULT_MAX_QUERY_SIZE + 1]].concat();
    assert_eq!(data(&large).len(), 4 * DEFAULT_MAX_QUERY_SIZE + 1);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (sql, name) in [
        ("SELECT * FROM t PASTE JOIN u", "PASTE JOIN"),
        ("WITH RECURSIVE a AS (SELECT 1) SELECT * FROM a", "RECURSIVE"),
        ("SELECT a FROM t ORDER BY a WITH FILL STALENESS 1", "STALENESS"),
        ("SELECT 1 > ALL (SELECT 1)", "ALL"),
        ("SELECT 1 INTO OUTFILE 'a'", "INTO OUTFILE"),
        ("ALTER TABLE t ADD PROJECTION p (SELECT 1)", "ADD PROJECTION"),
        ("ALTER USER u", "ALTER USER"),
        ("CREATE MATERIALIZED VIEW v REFRESH EVERY 1 HOUR AS SELECT 1", "REFRESH"),
        ("CREATE TABLE t (d Date) ORDER BY d TTL d + 1 GROUP BY d", "TTL with GROUP BY"),
        ("CREATE TABLE t (a Int8) ORDER BY (a DESC)", "DESC"),
        ("CREATE TABLE t AS numbers(1)", "table function"),
        ("CREATE VIEW v SQL SECURITY NONE AS SELECT 1", "SQL SECURITY"),
        ("CREATE VIEW v AS (SELECT 1) SETTINGS readonly = 1", "readonly"),
        ("EXPLAIN indexes = 1, actions = 1 SELECT 1", "actions"),
        ("TRUNCATE DATABASE d", "DATABASE"),
        ("OPTIMIZE TABLE t FINAL CLEANUP", "CLEANUP"),
        ("SYSTEM RELOAD CONFIG", "SYSTEM RELOAD CONFIG"),
        ("ATTACH TABLE t (a Int8) ENGINE = Memory", "definition"),
    ] {
        let error = refusal(sql);
        assert!(error.code == Code::NOT_IMPLEMENTED && error.message.contains(name), "{sql}: {error}");
    }
}

#[test]
fn alter_commands_print_as_they_parse() {
    for commands in [
        "ADD COLUMN IF NOT EXISTS `n.a` Int8 DEFAULT 1 COMMENT 'c' AFTER `n.b`), (DROP COLUMN IF EXISTS a",
        "MODIFY COLUMN `a` FIRST), (MODIFY COLUMN `a` ALIAS 1), (MODIFY COLUMN a REMOVE COMMENT",
        "RENAME COLUMN a TO b), (COMMENT COLUMN b 'c'), (MODIFY COMMENT 'c'), (MODIFY ORDER BY (a, b)",
        "DROP PARTITION ALL), (DETACH PART 'a'), (ATTACH PARTITION ID 'a'), (DROP DETACHED PARTITION (1, 'a')",
        "ATTACH PARTITION 1 FROM d.u), (REPLACE PARTITION tuple() FROM u), (MOVE PARTITION -1 TO TABLE u",
        "FREEZE), (FREEZE PARTITION 1 WITH NAME 'a'), (UNFREEZE WITH NAME 'a'",
        "MODIFY SETTING a = 1, b = 'c'), (RESET SETTING a, b",
        "UPDATE a = b IN partition, b = a + 1 IN PARTITION -1 WHERE a IN partition",
        "DELETE IN PARTITION ID 'a' WHERE 1), (CLEAR COLUMN a IN PARTITION tuple()), (MATERIALIZE COLUMN a",
    ] {
        let sql = format!("ALTER TABLE d.t ON CLUSTER c ({commands})");
        assert_eq!(canonical(&sql).replace("IN (partition)", "IN partition"), sql);
    }
    assert_eq!(canonical("delete from t in partition 1 where a"), "DELETE FROM t IN PARTITION 1 WHERE a");
}

#[test]
fn a_syntax_error_gives_the_place_and_what_was_expected() {
    assert_eq!(
        refusal("SELECT 1\nFROM t WHERE ) x\ny").message,
        "Syntax error at position 23 (line 2, column 14): expected an expression, found ') x'"
    );
    for (sql, expected) in [
        ("", "SELECT, INSERT"),
        ("SELECT (1", "',' or ')'"),
        ("SELECT 'a", "a closing quote"),
        ("SELECT 1 /* a", "the end of the comment"),
        ("SELECT FROM t", "an expression"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("CREATE TABLE t (a Int8) ORDER BY a ORDER BY a", "the end of the statement"),
        ("INSERT INTO t FORMAT CSV;", "no ';'"),
    ] {
        let error = refusal(sql);
        assert!(error.code == Code::SYNTAX_ERROR && error.message.contains(expected), "{sql}: {error}");
    }
}

#[test]
fn the_size_limit_is_exact() {
    assert!(parse(b"SELECT 123", 10).is_ok());
    assert!(parse(b"INSERT INTO t VALUES (1)", 20).is_ok());
    for sql in ["SELECT 1234", "SELECT 1   ,2", "SELECT 'abc'", "SELECT 1 -- a\n+1", "SELECT 1 /* a */"] {
        assert!(parse(sql.as_bytes(), 10).unwrap_err().message.contains("max_query_size"), "{sql}");
    }
}

#[test]
fn deep_or_explosive_input_is_refused() {
    for (before, after, code) in [
        ("(", ")", Code::TOO_DEEP_RECURSION),
        ("f(", ")", Code::TOO_DEEP_RECURSION),
        ("CAST(", " AS a)", Code::TOO_DEEP_RECURSION),
        ("position(1 IN ", ")", Code::TOO_DEEP_RECURSION),
        ("f(1)(1, ", ")", Code::TOO_DEEP_RECURSION),
        ("CASE WHEN ", "", Code::TOO_DEEP_RECURSION),
        ("[", "]", Code::TOO_DEEP_RECURSION),
        ("NOT ", "", Code::TOO_DEEP_RECURSION),
        ("+ ", "", Code::TOO_DEEP_RECURSION),
        ("1 ? 1 : ", "", Code::TOO_DEEP_RECURSION),
        ("", "+1", Code::TOO_DEEP_AST),
        ("", "::a", Code::TOO_DEEP_AST),
        ("", " BETWEEN 1 AND 2", Code::TOO_BIG_AST),
        ("f() OVER (ORDER BY ", ")", Code::TOO_DEEP_RECURSION),
        ("* APPLY x -> ", "", Code::TOO_DEEP_RECURSION),
        ("(SELECT ", ")", Code::TOO_DEEP_SUBQUERIES),
        ("* FROM (SELECT ", ")", Code::TOO_DEEP_SUBQUERIES),
    ] {
        let sql = format!("SELECT {}1{}", before.repeat(10_000), after.repeat(10_000));
        assert_eq!(refusal(&sql).code, code, "{before}1{after}");
    }
    canonical(&format!("SELECT 1{}", " OR 1".repeat(20_000)));
}

#[test]
fn the_deepest_expressions_read_back() {
    let levels = MAX_DEPTH - 1;
    canonical(&format!("SELECT 1{}", "+1".repeat(levels)));
    canonical(&format!("SELECT {}1{}", "plus(1, ".repeat(levels), ")".repeat(levels)));
    canonical(&format!("SELECT {}a", "NOT ".repeat(levels)));
}

#[test]
fn random_tokens_never_panic_and_what_parses_reads_back() {
    let words: Vec<&str> =
        "a a a b.c 1 1 -1 0.5 nan 'x' '\\xff' `not` `trim` NULL ( ( ) ) ) , , + - * * / = < || :: ? : [ ] . -> .1 \
        AND OR NOT IN IS LIKE BETWEEN AS CASE WHEN THEN END INTERVAL DAY CAST( f( trim( position( date_diff( DISTINCT \
        ALL FROM WHERE GROUP BY ORDER LIMIT (SELECT JOIN ON UNION EXCEPT APPLY OVER FILTER ' $ x' \\ é --"
            .split_whitespace()
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..30_000 {
        let mut sql = "SELECT ".to_owned();
        for _ in 0..random.usize(1..8) {
            sql += words[random.usize(..words.len())];
            sql += if random.u8(..4) == 0 { "" } else { " " };
        }
        if parse(sql.as_bytes(), DEFAULT_MAX_QUERY_SIZE).is_ok() {
            canonical(&sql);
            accepted += 1;
        }
    }
    assert!(accepted > 1000, "{accepted}");
}
