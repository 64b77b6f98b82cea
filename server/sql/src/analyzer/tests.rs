//! Results are checked against ClickHouse by the scripts in `tests/sql/select`. These tests cover what those cannot
//! see: which rows and columns are skipped, and the limits.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use async_trait::async_trait;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::{ExecutionPlan, collect};
use parking_lot::Mutex;
use rafthouse_functions::Program;
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::{Code, DataType, Value, array_from_values, arrow_schema};

use super::bind::{MAX_QUERY_DEPTH, MAX_SELECTS};
use super::*;
use crate::parser::{DEFAULT_MAX_QUERY_SIZE, MAX_DEPTH, MAX_SUBQUERY_DEPTH, Statement, parse, parse_expression};
use crate::query::{STACK_SIZE, build, optimize};

const COLUMNS: [(&str, &str); 6] =
    [("id", "UInt8"), ("n", "Nullable(Int8)"), ("f", "Float32"), ("s", "String"), ("d", "Date"), ("t", "DateTime")];

/// 2024-01-31.
const DAY: u64 = 19_753;

/// The columns of a read, and its condition on the key.
type Read = (Vec<usize>, KeyCondition);

/// One table, under any name, that remembers its reads.
#[derive(Clone)]
struct Table {
    key: Vec<Expr>,
    reads: Arc<Mutex<Vec<Read>>>,
}

impl Table {
    fn keyed(key: &str) -> Table {
        Table { key: parse_expression(key.as_bytes()).unwrap().key_elements().to_vec(), reads: Default::default() }
    }

    fn analyze(&self, sql: &str) -> Result<Query> {
        let Statement::Select(select) = parse(sql.as_bytes(), DEFAULT_MAX_QUERY_SIZE)?.statement else {
            panic!("{sql}")
        };
        analyze_select(&select, self, &Context::default(), Options::default(), true)
    }

    fn rows(&self, sql: &str) -> Vec<Vec<Value>> {
        let mut query = self.analyze(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
        let batch = self.run(&mut query.terms, query.rows).unwrap().rows;
        let row = |row| batch.columns().iter().map(|array| Value::from_array(array, row)).collect();
        (0..batch.num_rows()).map(row).collect()
    }

    /// In the order in which the tables are opened.
    fn reads(&self, sql: &str) -> Vec<Read> {
        self.reads.lock().clear();
        self.rows(sql);
        self.reads.lock().clone()
    }
}

impl Tables for Table {
    fn table(&self, _: &TableName) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(self.clone()))
    }

    fn table_function(&self, _: &str, _: &[Value]) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(self.clone()))
    }

    fn run(&self, terms: &mut Terms, selection: Selection) -> Result<Collected> {
        tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
            let operator = optimize(build(terms, &selection, None).await?, &Default::default()).unwrap();
            let context = Arc::new(TaskContext::default());
            let reservation = MemoryConsumer::new("test").register(context.memory_pool());
            let rows = concat_batches(&operator.schema(), &collect(operator, context).await.unwrap())?;
            Ok(Collected { rows, reservation })
        })
    }
}

#[async_trait]
impl Source for Table {
    fn columns(&self) -> Vec<Column> {
        COLUMNS.iter().map(|(name, data_type)| Column::new(*name, data_type.parse().unwrap())).collect()
    }

    fn keys(&self) -> Vec<Vec<Option<Expr>>> {
        vec![self.key.iter().cloned().map(Some).collect()]
    }

    async fn read(&self, wanted: Vec<usize>, conditions: &[KeyCondition]) -> Result<Arc<dyn ExecutionPlan>> {
        self.reads.lock().push((wanted.clone(), conditions[0].clone()));
        let cycle = |values: Vec<Value>| values.into_iter().cycle().take(60).collect::<Vec<_>>();
        let values = [
            cycle((0..60u8).map(Value::from).collect()),
            cycle([None, Some(-128i8), Some(0), Some(1), Some(127)].map(Value::from).into()),
            cycle([f32::NAN, -0.0, 0.0, 0.1, 1.0, f32::INFINITY, -1.0].map(Value::from).into()),
            cycle([&b""[..], b"a", b"a\xFF", b"ab", b"b", b"\xFF"].map(Value::from).into()),
            cycle([0, DAY, DAY + 1, 65_535].map(Value::from).into()),
            cycle(
                [0, DAY * 86_400, DAY * 86_400 + 86_399, (DAY + 1) * 86_400, u32::MAX.into()].map(Value::from).into(),
            ),
        ];
        let columns = self.columns();
        let arrays = columns.iter().zip(&values).map(|(column, values)| array_from_values(&column.data_type, values));
        let batch = RecordBatch::try_new(arrow_schema(&columns), arrays.collect::<Result<_>>()?)?;
        let batch = batch.project(&wanted)?;
        Ok(MemorySourceConfig::try_new_exec(&[vec![batch.clone()]], batch.schema(), None).unwrap())
    }
}

/// What the condition says of one key; `None` is "either".
fn holds(condition: &KeyCondition, row: &[Value]) -> Option<bool> {
    let combine = |operands: &[KeyCondition], decisive: bool| {
        let outcomes: Vec<_> = operands.iter().map(|operand| holds(operand, row)).collect();
        if outcomes.contains(&Some(decisive)) {
            Some(decisive)
        } else {
            (!outcomes.contains(&None)).then_some(!decisive)
        }
    };
    match condition {
        KeyCondition::Unknown
        | KeyCondition::HasItem { .. }
        | KeyCondition::HasText { .. }
        | KeyCondition::Passes { .. } => None,
        KeyCondition::And(operands) => combine(operands, false),
        KeyCondition::Or(operands) => combine(operands, true),
        KeyCondition::Not(operand) => holds(operand, row).map(|truth| !truth),
        KeyCondition::IsNull { key } => Some(row[*key].is_null()),
        KeyCondition::Set { key, values } => Some(values.contains(&row[*key])),
        KeyCondition::Range { key, low, high } => {
            let range: (Bound<&Value>, Bound<&Value>) = (low.as_ref(), high.as_ref());
            Some(!row[*key].is_null() && !row[*key].is_nan() && range.contains(&row[*key]))
        }
    }
}

/// Checks that no matching row is skipped. Returns how many rows that do not match are still read.
fn rows_read_in_vain(key: &str, filter: &str) -> usize {
    let table = Table::keyed(&format!("tuple({key})"));
    let rows = table.rows(&format!("SELECT {key}, {filter} FROM t"));
    let (_, condition) = table.reads(&format!("SELECT 1 FROM t WHERE {filter}")).pop().unwrap();
    let mut in_vain = 0;
    for row in &rows {
        let matches = row.last().and_then(Value::as_f64).is_some_and(|truth| truth != 0.0);
        let is_read = holds(&condition, row) != Some(false);
        assert!(is_read || !matches, "{filter} skips {row:?} of the key ({key}): {condition:?}");
        in_vain += usize::from(is_read && !matches);
    }
    in_vain
}

#[test]
fn usual_conditions_skip_every_row_that_does_not_match() {
    for (key, filter) in [
        ("n", "1 <= n AND n < 1000"),
        ("n", "NOT (n < 0.5 OR n IS NULL)"),
        ("id, n", "n IN (1, NULL, 1000) OR id NOT IN (1, 2)"),
        ("f", "NOT f < 0.1"),
        ("s", "s LIKE 'a%'"),
        ("s", r"startsWith(s, '\xFF') OR s = ''"),
        ("d", "d BETWEEN '2024-01-31' AND toDate('2024-01-31') + 1"),
        ("toYYYYMM(d)", "toYYYYMM(t.d) != 202401"),
        ("toYYYYMM(d)", "d >= '2024-02-01'"),
        ("t", "toDate(t) = '2024-01-31'"),
        ("d", "NOT toYYYYMM(d) <= 202401"),
        ("id", "1 = 0 OR id = 3"),
        ("id", "id IN (SELECT id * 100 FROM t) OR id = (SELECT max(id) FROM t)"),
        ("n", "n NOT IN (SELECT id FROM t) AND n IS NOT NULL"),
        ("id", "id IN [1, 2]::Array(UInt16)"),
        ("id, s", "(id, s) IN ((1, 'a'))"),
    ] {
        assert_eq!(rows_read_in_vain(key, filter), 0, "{filter}");
    }
}

fn random_filter(random: &mut fastrand::Rng, depth: usize) -> String {
    const NUMBERS: &[&str] = &["0", "-0.", "1", "0.1", "-128", "127.5", "300", "nan", "inf", "NULL", "202401"];
    const TIMES: &[&str] = &[
        "'2024-01-31'",
        "toDate('2024-02-01')",
        "toDateTime('2024-01-31 12:00:00')",
        "toDate(65535)",
        "toDateTime(0)",
    ];
    const SUBJECTS: &[(&[&str], &[&str])] = &[
        (&["n", "f", "id", "n + 1", "toYYYYMM(d)", "toYYYYMM(t)", "toHour(t)"], NUMBERS),
        (&["d", "t", "toDate(t)", "toStartOfMonth(d)", "toMonday(t)", "toDateTime(d)", "toStartOfDay(t)"], TIMES),
        (&["s"], &["''", "'a'", r"'a\xFF'", "NULL"]),
    ];
    if depth > 0 && random.bool() {
        let (left, right) = (random_filter(random, depth - 1), random_filter(random, depth - 1));
        let (not, operator) = (random.choice(["", "NOT"]).unwrap(), random.choice(["AND", "OR"]).unwrap());
        return format!("({not} ({left} {operator} {right}))");
    }
    let (subjects, constants) = *random.choice(SUBJECTS).unwrap();
    let mut pick = |choices: &[&'static str]| *random.choice(choices).unwrap();
    let (subject, first, second) = (pick(subjects), pick(constants), pick(constants));
    match pick(&["=", "!=", "<", "<=", ">", ">=", "IN", "NOT IN", "IS NULL"]) {
        "IS NULL" => format!("({subject} IS NULL)"),
        list @ ("IN" | "NOT IN") => format!("({subject} {list} ({first}, {second}))"),
        operator if pick(&["left", "right"]) == "left" => format!("({subject} {operator} {first})"),
        operator => format!("(NOT {first} {operator} {subject})"),
    }
}

#[test]
fn no_condition_skips_a_matching_row() {
    let key = "n, f, s, d, t, n + 1, toYYYYMM(d), toDate(t), toMonday(t), toHour(t), toDateTime(d), toStartOfDay(t)";
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        rows_read_in_vain(key, &random_filter(&mut random, 2));
    }
}

#[test]
fn only_the_columns_that_matter_are_read() {
    for (sql, expected) in [
        ("SELECT count() FROM t", vec![]),
        ("WITH t AS unused SELECT s FROM t WHERE id ORDER BY f", vec![0, 2, 3]),
        ("SELECT max(d) FROM (SELECT * FROM (SELECT * FROM t WHERE n))", vec![1, 4]),
        ("SELECT count() FROM (SELECT DISTINCT id, s FROM t)", vec![0, 3]),
    ] {
        assert_eq!(Table::keyed("id").reads(sql)[0].0, expected, "{sql}");
    }
}

#[test]
fn conditions_reach_the_keys_of_every_table_that_they_hold_for() {
    for (sql, expected) in [
        ("SELECT * FROM (SELECT id AS k FROM (SELECT DISTINCT id FROM t ORDER BY id)) WHERE k = 1", vec![1]),
        ("SELECT id FROM t GROUP BY id HAVING id = 1 AND count() > 0", vec![1]),
        ("WITH c AS (SELECT id FROM t UNION ALL SELECT id FROM u) SELECT * FROM c WHERE id < 2", vec![2, 2]),
        ("SELECT 1 FROM t, u, v WHERE t.id = u.id AND v.id = u.id AND t.id = 1", vec![1, 1, 1]),
        ("SELECT 1 FROM t LEFT JOIN u USING id WHERE id IN (1, 2)", vec![2, 2]),
        ("SELECT 1 FROM t LEFT JOIN u ON t.s = u.s WHERE u.id = 1", vec![1, 60]),
        ("SELECT 1 FROM t JOIN (SELECT id + 1 AS id FROM u) AS u USING id WHERE id < 3", vec![60, 3]),
        ("SELECT 1 FROM t, u WHERE (t.s = u.s AND t.id = 1) OR (t.s = u.s AND t.id = 2)", vec![60, 2]),
        ("SELECT 1 FROM t ARRAY JOIN [1] AS a WHERE id = 1 AND EXISTS (SELECT 1 FROM u WHERE s = t.s)", vec![60, 1]),
        ("SELECT 1 FROM t LEFT JOIN u ON t.s = u.s AND t.id = 1 WHERE u.id = 0", vec![60, 60]),
        ("SELECT 1 FROM t FULL JOIN u USING id WHERE t.id = 0", vec![60, 60]),
        ("SELECT * FROM (SELECT id FROM t LIMIT 5) WHERE id = 1", vec![60]),
        ("SELECT * FROM (SELECT id, count() OVER () AS c FROM t) WHERE id = 1", vec![60]),
    ] {
        let ids_read =
            |(_, condition): &Read| (0..60).filter(|&id| holds(condition, &[Value::UInt(id)]) != Some(false)).count();
        assert_eq!(Table::keyed("id").reads(sql).iter().map(ids_read).collect::<Vec<_>>(), expected, "{sql}");
    }
}

/// `count` links of `WITH`, each `link` with the one before it in place of `_`.
fn chained_queries(link: &str, count: usize) -> String {
    let links = (0..count).map(|at| format!("c{} AS ({})", at + 1, link.replace('_', &format!("c{at}"))));
    format!("WITH c0 AS (SELECT id FROM t), {} SELECT * FROM c{count}", links.collect::<Vec<_>>().join(", "))
}

fn on_a_query_stack(run: fn()) {
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run).unwrap().join().unwrap();
}

#[test]
fn queries_cannot_expand_past_the_limits() {
    on_a_query_stack(|| {
        let repeated =
            |item: &str, count| (0..count).map(|at: usize| item.replace('_', &at.to_string())).collect::<String>();
        for (sql, code) in [
            (chained_queries("SELECT id FROM _", MAX_QUERY_DEPTH + 1), Code::TOO_DEEP_SUBQUERIES),
            (chained_queries("SELECT id FROM _ UNION ALL SELECT id FROM _", 40), Code::TOO_BIG_AST),
            (chained_queries("SELECT a.id AS id FROM _ AS a, _ AS b", 40), Code::TOO_BIG_AST),
            (chained_queries("SELECT (id, id) AS id FROM _", 40), Code::TOO_BIG_AST),
            (chained_queries("SELECT [[[[id]]]] AS id FROM _", 90), Code::TOO_DEEP_AST),
            (format!("SELECT {}[id]{} FROM t", "arrayMap(x -> (x, x), ".repeat(40), ")".repeat(40)), Code::TOO_BIG_AST),
            (format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(MAX_SELECTS)), Code::TOO_BIG_AST),
            (format!("SELECT 1{}", " EXCEPT SELECT 1".repeat(1000)), Code::TOO_BIG_AST),
            (format!("SELECT 1 FROM t{}", repeated(", t AS t_", 65)), Code::TOO_BIG_AST),
            (format!("SELECT 1{}", repeated(", arrayJoin([_])", 1000)), Code::TOO_BIG_AST),
            (format!("SELECT 1{} FROM t", repeated(", rank() OVER (ORDER BY id + _)", 1000)), Code::TOO_BIG_AST),
            (format!("SELECT 1 FROM t GROUP BY CUBE(id{})", repeated(", id + _", 30)), Code::TOO_BIG_AST),
            (format!("WITH x -> x + x AS f SELECT {}id{} FROM t", "f(".repeat(50), ")".repeat(50)), Code::TOO_BIG_AST),
            ("WITH x -> f(x) AS f SELECT f(1)".to_owned(), Code::UNKNOWN_FUNCTION),
            ("SELECT (SELECT x) AS x".to_owned(), Code::UNKNOWN_IDENTIFIER),
        ] {
            assert_eq!(Table::keyed("id").analyze(&sql).err().map(|error| error.code), Some(code), "{sql:.80}");
        }
    });
}

#[test]
fn the_longest_chains_of_queries_and_joins_run() {
    on_a_query_stack(|| {
        let joins =
            |kind: &str| (0..64).map(|at| format!(" {kind} JOIN t AS t{at} ON t{at}.id = t.id")).collect::<String>();
        for sql in [
            chained_queries(
                "SELECT id + id - id AS id FROM _ WHERE id < 100 ORDER BY id LIMIT 100",
                MAX_QUERY_DEPTH - 1,
            ),
            chained_queries("SELECT id FROM t JOIN _ USING id", MAX_QUERY_DEPTH - 1),
            chained_queries("SELECT id FROM t WHERE id IN _", MAX_QUERY_DEPTH / 2),
            format!("SELECT t.id FROM t{}", joins("INNER")),
            format!("SELECT t63.id FROM t{}", joins("FULL")),
        ] {
            assert_eq!(Table::keyed("id").rows(&sql).len(), 60, "{sql:.80}");
        }
    });
}

#[test]
fn aliases_cannot_expand_past_the_limits() {
    let chain = |definition: &str, length: usize| {
        let links =
            (0..length).map(|link| format!("{} AS a{}", definition.replace('_', &format!("a{link}")), link + 1));
        format!("WITH id AS a0, {} SELECT a{length} FROM t", links.collect::<Vec<_>>().join(", "))
    };
    let nested = |select: &str| {
        (0..MAX_SUBQUERY_DEPTH).fold("SELECT 'x'".to_owned(), |inner, _| format!("{select} FROM ({inner})"))
    };
    for (sql, code) in [
        (chain("_ + _", 40), Code::TOO_BIG_AST),
        (chain("_ + 1", 5000), Code::TOO_DEEP_AST),
        (chain("_", 5000), Code::TOO_DEEP_AST),
        (nested("SELECT *, *, *, *"), Code::TOO_BIG_AST),
        (nested("SELECT concat(*, *, *, *)"), Code::TOO_BIG_AST),
        (format!("WITH '{}' AS s SELECT s{}", "x".repeat(100_000), ", s".repeat(1000)), Code::TOO_BIG_AST),
    ] {
        assert_eq!(Table::keyed("id").analyze(&sql).err().map(|error| error.code), Some(code), "{}", &sql[..60]);
    }
}

#[test]
fn lists_that_would_take_long_to_plan_are_refused() {
    for (sql, item, count, name) in [
        ("SELECT _ FROM t", "id", 10_001, "select list"),
        ("SELECT greatest(_) FROM t", "sum(id + _)", 10_001, "aggregate functions"),
        ("SELECT 1 FROM t GROUP BY _", "id + _", 1_001, "GROUP BY"),
        ("SELECT 1 FROM t ORDER BY _", "id + _", 1_001, "ORDER BY"),
    ] {
        let items: Vec<_> = (0..count).map(|number| item.replace('_', &number.to_string())).collect();
        let error = Table::keyed("id").analyze(&sql.replace('_', &items.join(", "))).err().unwrap();
        assert!(error.code == Code::TOO_BIG_AST && error.message.contains(name), "{error}");
    }
}

/// Expressions of each kind over `id` and `n`, with nearly as many levels as are allowed.
fn deepest_expressions() -> [String; 8] {
    [
        ("", " + 1", 1),
        ("if(id = 0, 0, ", ")", 1),
        ("CASE id WHEN 0 THEN 0 ELSE ", " END", 1),
        ("coalesce(", ", n)", 1),
        ("nullIf(", ", 200)", 1),
        ("(", " IN (1, 2))", 1),
        ("(id > 0 AND (id = 200 OR ", "))", 2),
        ("(NOT ", " = 0)", 2),
    ]
    .map(|(before, after, levels)| {
        let repeats = (MAX_DEPTH - 4) / levels;
        format!("{}id{}", before.repeat(repeats), after.repeat(repeats))
    })
}

/// A key is compiled by a statement, and then also run by merges, whose threads have an ordinary stack.
fn run_deepest_expressions() {
    let columns = &Table::keyed("id").columns()[..2];
    let row: Vec<_> = columns.iter().map(|column| Value::UInt(1).to_array(&column.data_type, 1).unwrap()).collect();
    for deep in deepest_expressions() {
        let analyzed = analyze_expression(&parse_expression(deep.as_bytes()).unwrap(), columns, &Context::default());
        let program = Program::compile(&analyzed.unwrap().typed, columns).unwrap();
        let row = row.clone();
        assert_eq!(std::thread::spawn(move || program.run(row, 1)).join().unwrap().unwrap().len(), 1);
    }
}

#[test]
fn the_deepest_expressions_and_queries_fit_the_stack() {
    on_a_query_stack(|| {
        run_deepest_expressions();
        run_deepest_queries();
    });
}

fn run_deepest_queries() {
    let table = Table::keyed("id");
    for deep in deepest_expressions() {
        let mut sql = format!("SELECT max({deep}) AS id0, {deep} AS key FROM t WHERE {deep} GROUP BY key");
        for level in 0..MAX_SUBQUERY_DEPTH {
            let next = level + 1;
            sql = format!(
                "SELECT DISTINCT max(id{level}) AS id{next} FROM ({sql}) WHERE id{level} >= 0 \
                 GROUP BY id{level} HAVING count() > 0 ORDER BY 1 DESC LIMIT 1"
            );
        }
        assert_eq!(table.rows(&sql).len(), 1, "{deep}");
    }
}

#[test]
fn long_flat_lists_run_on_an_ordinary_stack() {
    let table = Table::keyed("id");
    let list = |item: &str, separator: &str| {
        (0..2000).map(|number| item.replace('_', &number.to_string())).collect::<Vec<_>>().join(separator)
    };
    for filter in [
        list("id = _", " OR "),
        list("id != 100 + _", " AND "),
        format!("id IN ({})", list("_", ", ")),
        format!("CASE {} END", list("WHEN id = _ THEN 1", " ")),
        format!("CASE id {} END", list("WHEN _ THEN 1", " ")),
        format!("coalesce({}, 1) IS NOT NULL", list("n", ", ")),
        format!("greatest({}) > 0", list("id + _", ", ")),
        format!("{} != ''", list("s || 'x'", " || ")),
    ] {
        assert_eq!(table.rows(&format!("SELECT count() FROM t WHERE {filter}")), [[Value::UInt(60)]]);
    }
}

#[test]
fn an_expression_alone_tells_its_columns_and_refuses_aggregates() {
    let columns = Table::keyed("id").columns();
    let analyze = |text: &str| analyze_expression(&parse_expression(text.as_bytes())?, &columns, &Context::default());
    let analyzed = analyze("toYYYYMM(d) + id").unwrap();
    assert_eq!((analyzed.columns, analyzed.typed.data_type), (vec![0, 4], DataType::UInt64));
    assert_eq!(analyze("sum(id)").err().unwrap().code, Code::ILLEGAL_AGGREGATION);
}
