"""Random tables with indexes of every kind, and random conditions on them."""

import random
from dataclasses import dataclass, field

ZONES = ["UTC", "Asia/Kolkata", "America/New_York", "Pacific/Chatham", "America/St_Johns"]
TIMES = [
    *("'1970-01-01 00:00:00'", "'1970-01-02 12:00:00'", "'2024-03-10 01:59:59'", "'2024-03-10 07:00:00'"),
    *("'2024-04-06 13:50:00'", "'2024-04-06 14:05:00'", "'2024-11-03 05:30:00'", "'2024-11-03 06:30:00'"),
    *("'2024-12-31 23:59:59'", "'2025-01-01 00:00:00'", "'2106-02-06 06:28:15'"),
]
# The first two wrap around to the same Date as March 10, 2024.
FAR_TIMES = ["'2203-08-16 07:00:00'", "'2160-04-16 13:28:16'", "'1900-01-01 00:00:00'", "'1969-12-31 23:59:59.999'"]
DAYS = ["'1970-01-01'", "'2024-03-10'", "'2024-03-11'", "'2024-11-03'", "'2025-01-01'", "'2149-06-06'"]
TEXTS = [
    *("''", "'a'", "'A'", "'ab'", "'abc'", "'abc def'", "'xabc,defx'", "'def abc'", "'a%c'", "'a_c b'", "'a\\\\c d'"),
    *(
        "'äöü ß'",
        "'\\xE0abc'",
        "'abc\\xF0'",
        "'\\x80\\x80abc'",
        "'\\xFF\\xFF'",
        "'abc\\0'",
        "'longer than a view holds'",
    ),
]
PATTERNS = [
    *("'%'", "'a%'", "'ab_'", "'%abc%'", "'% def'", "'%abc,def%'", "'_abc%'", "'abc def'", "'a\\\\%c'", "'a\\\\_c %'"),
    *("'a\\\\\\\\c d'", "'%öü _'", "'%b%d%'", "'% than a %'", "'%\\xA4ö%'", "'\\xFF%'"),
]
NUMBERS = [
    "0",
    "-0.",
    "1",
    "1.5",
    "-1",
    "255",
    "256",
    "nan",
    "inf",
    "NULL",
    "18446744073709551615",
    "toDecimal32(1, 1)",
]
INTEGER_FUNCTIONS = [
    *("intDiv({}, 3)", "{} + 1", "-1 + {}", "{} - 200", "200 - {}", "{} * 255", "-2 * {}"),
    *("toInt64({})", "toUInt8({})", "intHash32({})", "{} % 3"),
]
DAY_FUNCTIONS = [
    *("toYYYYMM({})", "toDate({})", "toDate32({})", "toMonday({})", "toMonth({})", "toDateTime({})"),
    *("toStartOfInterval({}, INTERVAL 3 DAY)", "dateTrunc('month', {})"),
]
TIME_FUNCTIONS = [
    *DAY_FUNCTIONS,
    *("toStartOfHour({})", "toDate({}, 'Asia/Tokyo')", "dateTrunc('hour', {})"),
    *("toStartOfInterval({}, INTERVAL 3 HOUR)", "toStartOfInterval({}, INTERVAL 7 MINUTE)"),
]
TEXT_FUNCTIONS = ["lower({})", "length({})", "cityHash64({})"]
TEXT_TESTS = [
    *("{} LIKE {pattern}", "{} NOT LIKE {pattern}", "{} ILIKE {pattern}", "startsWith({}, {text})"),
    *("endsWith({}, {text})", "hasToken({}, 'abc')", "hasToken({}, 'def')", "multiSearchAny({}, [{text}, 'than'])"),
]
ARRAY_TESTS = ["has({}, {item})", "hasAny({}, [{item}, {other}])", "hasAll({}, [{item}, {other}])", "{}[1] = {item}"]
MAP_TESTS = ["{}[{item}] = {other}", "mapContains({}, {item})", "has({}, {item})", "mapContainsValue({}, {item})"]
ORDERED = ["minmax", "set(0)", "set(2)"]
HASHED = [*ORDERED, "bloom_filter", "bloom_filter(0.001)"]
TOKENS = ["tokenbf_v1(64, 2, 1)", "ngrambf_v1(2, 64, 2, 0)", "ngrambf_v1(3, 61, 3, 9)"]


@dataclass
class Kind:
    type: str
    values: list[str]
    indexes: list[str]
    functions: list[str] = field(default_factory=list)
    # Constants to compare with besides its values, and conditions besides comparisons.
    constants: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)


def integer(name: str, *values: object) -> Kind:
    return Kind(name, [str(value) for value in values], HASHED, INTEGER_FUNCTIONS, NUMBERS, ["{}"])


def moment(name: str, values: list[str], functions: list[str]) -> Kind:
    others = ["toDate('2024-03-10')", "toDateTime('2024-11-03 06:00:00', 'UTC')", "toDateTime64(1710054000.5, 1)"]
    return Kind(name, values, HASHED, functions, others)


FLOATS = ["0", "-0.", "0.1", "1", "1.5", "-1", "nan", "-nan", "inf", "-inf"]
WORDS = ["''", "'abc'", "'abc def'", "'x'"]
KINDS = [
    integer("UInt8", 0, 1, 2, 3, 200, 255),
    integer("Int16", -32768, -4, -1, 0, 1, 256, 32767),
    integer("UInt64", 0, 1, 2**53 + 1, 2**63, 2**64 - 1),
    integer("Nullable(Int64)", "NULL", -(2**63), -1, 0, 1, 2**63 - 1),
    Kind("Float32", FLOATS, HASHED, ["-{}", "1 / {}"], NUMBERS, ["{}", "isNaN({})"]),
    Kind("Nullable(Float64)", [*FLOATS, "NULL"], HASHED, ["1 / {}"], NUMBERS, ["{}", "isNaN({})"]),
    Kind("Decimal(18, 2)", ["-1", "0", "0.1", "1", "1.5", "255"], ORDERED, [], NUMBERS),
    moment("Date", DAYS, DAY_FUNCTIONS),
    moment("Date32", [*DAYS, "'1900-01-01'", "'2203-08-16'"], DAY_FUNCTIONS),
    moment("DateTime", TIMES, [*TIME_FUNCTIONS, "toUnixTimestamp({})"]),
    moment("DateTime('Pacific/Chatham')", [*TIMES[1:], "1712411400", "1712412300"], TIME_FUNCTIONS),
    moment("DateTime64(3)", TIMES + FAR_TIMES, TIME_FUNCTIONS),
    moment("Nullable(DateTime64(1, 'America/New_York'))", [*TIMES, *FAR_TIMES, "NULL"], TIME_FUNCTIONS),
    Kind("String", TEXTS, HASHED + TOKENS * 3, TEXT_FUNCTIONS, ["toFixedString('abc', 4)"], TEXT_TESTS * 2),
    Kind("LowCardinality(String)", TEXTS, TOKENS, TEXT_FUNCTIONS[:1], [], TEXT_TESTS * 2),
    Kind("LowCardinality(Nullable(String))", [*TEXTS, "NULL"], HASHED, TEXT_FUNCTIONS, [], TEXT_TESTS),
    Kind("FixedString(4)", ["''", "'abc'", "'a b'", "'abcd'"], HASHED + TOKENS, [], ["'abc\\0\\0'"], TEXT_TESTS[:5]),
    Kind("Enum8('z' = -1, 'a' = 0, 'm' = 5)", ["'z'", "'a'", "'m'"], HASHED, ["toString({})"], ["5", "-1"]),
    Kind("UUID", [f"'{high * 8}-0000-0000-{low * 4}-000000000000'" for high in "0f" for low in "07"], HASHED),
    Kind("IPv6", ["'::'", "'::1'", "'::ffff:10.0.0.1'"], HASHED + TOKENS, [], ["toIPv4('10.0.0.1')"]),
    Kind("Tuple(UInt8, Nullable(Float64))", ["(0, 1)", "(0, NULL)", "(1, nan)", "(1, -0.)"], ORDERED, ["{}.1"]),
    Kind("Array(Int8)", ["[]", "[0]", "[1, -1]", "[2, 1]"], HASHED, ["length({})"], [], ARRAY_TESTS * 2, NUMBERS),
    Kind("Array(Float32)", ["[]", "[-0.]", "[0.1, 1]", "[nan]"], HASHED[3:], [], [], ARRAY_TESTS * 2, FLOATS),
    Kind("Array(String)", ["[]", "['']", "['abc def', 'x']", "['abc']"], HASHED + TOKENS, [], [], ARRAY_TESTS, WORDS),
    Kind("Map(String, String)", ["{}", "{'abc':''}", "{'x':'abc def','':'x'}"], TOKENS, [], [], MAP_TESTS, WORDS),
]
ENGINES = ["MergeTree", "MergeTree", "ReplacingMergeTree(id)", "SummingMergeTree(id)", "CollapsingMergeTree(sign)"]
LAYOUT = (
    "index_granularity = 3, min_bytes_for_wide_part = 0, min_rows_for_wide_part = 15, min_compress_block_size = 40, "
    "max_compress_block_size = 100, allow_nullable_key = 1, allow_floating_point_partition_key = 1"
)


class Case:
    """The table `t`, whose `id` tells its rows apart."""

    def __init__(self, seed: int) -> None:
        self.draw = draw = random.Random(seed)
        # Any five seeds in a row have every kind.
        self.kinds = {f"c{n}": KINDS[(seed + 5 * n + seed // 5 * n) % len(KINDS)] for n in range(5)}
        self.engine = ENGINES[seed % len(ENGINES)]
        self.rows = 0
        keyed = [name for name, kind in self.kinds.items() if not kind.type.startswith("Map")]
        draw.shuffle(keyed)
        self.partition = [self.expression(keyed[0])] * (draw.random() < 0.7)
        self.sorting = [self.expression(name) for name in draw.sample(keyed, draw.randint(1, 2))]
        self.free = [name for name in self.kinds if name not in " ".join(self.partition + self.sorting)]
        self.indexes = {f"i{n}": self.index(name) for n, name in enumerate([*self.kinds] * 2)}

    def expression(self, name: str) -> str:
        functions = self.kinds[name].functions
        return self.draw.choice(functions).format(name) if functions and self.draw.random() < 0.5 else name

    def index(self, name: str) -> str:
        draw, kind = self.draw, self.kinds[name]
        index = draw.choice(kind.indexes)
        if kind.type.startswith("Map"):
            key = draw.choice([f"mapKeys({name})", f"mapValues({name})", f"(mapKeys({name}), mapValues({name}))"])
        elif index in ORDERED:
            key = draw.choice([name, self.expression(name), f"(id % 2, {name})"])
        else:
            key = name
        return f"{key} TYPE {index} GRANULARITY {draw.choice([1, 1, 2, 3])}"

    def create(self) -> str:
        columns = [f"{name} {kind.type}" for name, kind in self.kinds.items()]
        elements = ["id UInt64", "sign Int8", *columns, *(f"INDEX {name} {it}" for name, it in self.indexes.items())]
        keys = f"PARTITION BY tuple({', '.join(self.partition)}) ORDER BY tuple({', '.join(self.sorting)})"
        return f"CREATE OR REPLACE TABLE t ({', '.join(elements)}) ENGINE = {self.engine} {keys} SETTINGS {LAYOUT}"

    def insert(self, count: int) -> str:
        """A few values of each column, so that there are granules without the others."""
        draw, rows = self.draw, []
        common = [draw.sample(kind.values, draw.randint(2, 3)) for kind in self.kinds.values()]
        for _ in range(count):
            self.rows += 1
            values = (
                draw.choice(few if draw.random() < 0.8 else kind.values)
                for few, kind in zip(common, self.kinds.values(), strict=True)
            )
            rows.append(f"({self.rows}, {draw.choice([1, 1, 1, -1])}, {', '.join(values)})")
        return f"INSERT INTO t SETTINGS optimize_on_insert = 0 VALUES {', '.join(rows)}"

    def changes(self) -> list[str]:
        draw, index, name = self.draw, self.draw.choice([*self.indexes]), self.draw.choice(self.free)
        value = self.constant(name, draw.choice(self.kinds[name].values))
        added = f"ALTER TABLE t DROP INDEX {index}, ADD INDEX {index} {self.index(name)}"
        return draw.choice(
            [
                [f"ALTER TABLE t UPDATE {name} = {value} WHERE id % 4 = 1"],
                [f"ALTER TABLE t CLEAR INDEX {index}", "ALTER TABLE t DELETE WHERE id % 9 = 2"],
                [added, self.insert(20)],
                [added, f"ALTER TABLE t MATERIALIZE INDEX {index}"],
                [f"ALTER TABLE t RENAME COLUMN {name} TO other", f"ALTER TABLE t RENAME COLUMN other TO {name}"],
                [
                    f"ALTER TABLE t MODIFY COLUMN {name} {self.kinds[name].type} FIRST",
                    "OPTIMIZE TABLE t",
                    f"ALTER TABLE t MODIFY COLUMN {name} {self.kinds[name].type} AFTER {self.before(name)}",
                ],
                ["OPTIMIZE TABLE t FINAL", self.insert(20)],
            ]
        )

    def before(self, name: str) -> str:
        return f"c{int(name[1:]) - 1}" if name != "c0" else "sign"

    def constant(self, name: str, value: str) -> str:
        if value.startswith("{"):
            value = f"map({value[1:-1].replace(':', ',')})"
        return f"CAST({value} AS {self.kinds[name].type})"

    def atom(self) -> str:
        draw, name = self.draw, self.draw.choice([*self.kinds])
        kind = self.kinds[name]
        if kind.tests and draw.random() < min(len(kind.tests) / 6, 0.7):
            item, other = (draw.choice(kind.items or [""]) for _ in range(2))
            return draw.choice(kind.tests).format(
                name, pattern=draw.choice(PATTERNS), text=draw.choice(TEXTS), item=item, other=other
            )
        keys = [key for key in self.partition + self.sorting if name in key]
        subject = draw.choice([name, name, self.expression(name), *keys])

        def constant() -> str:
            value = draw.choice(kind.values)
            if subject == name and not value.startswith("{") and draw.random() < 0.6:
                return draw.choice([value, draw.choice(kind.constants or [value])])
            return f"({subject.replace(name, self.constant(name, value))})"

        match draw.randrange(10):
            case 0:
                return f"{subject} IS {draw.choice(['', 'NOT '])}NULL"
            case 1 | 2:
                return f"{subject} {draw.choice(['IN', 'IN', 'NOT IN'])} ({constant()}, {constant()})"
            case 3:
                return f"{subject} BETWEEN {constant()} AND {constant()}"
            case 4:
                return f"{subject} IN (SELECT {subject} FROM t WHERE id % 23 = {draw.randrange(23)})"
        sides = [subject, constant()]
        if draw.random() < 0.2:
            sides = draw.sample([f"({subject}, id % 2)", f"({constant()}, 1)"], 2)
        return f" {draw.choice(['=', '=', '=', '!=', '<', '<=', '>', '>='])} ".join(sides)

    def condition(self, depth: int = 2) -> str:
        match self.draw.randrange(8 if depth else 3):
            case 3 | 4 | 5 | 6 as choice:
                return f"({self.condition(depth - 1)}) {'AND' if choice < 5 else 'OR'} ({self.condition(depth - 1)})"
            case 7:
                return f"NOT ({self.condition(depth - 1)})"
        return self.atom() if self.draw.random() < 0.97 else "_part LIKE '%_0'"
