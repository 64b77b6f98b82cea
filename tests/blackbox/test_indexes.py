"""No index changes an answer, each skips what it should, and their files are ClickHouse's."""

import os
import random
import re
import struct
from pathlib import Path

import lz4.block
import pytest

from tests.blackbox.index_cases import TEXTS, ZONES, Case
from tests.blackbox.test_part_exchange import take, their_parts
from tests.blackbox.test_part_types import KEY_TYPES, attach
from tests.harness.errors import QueryError, refused
from tests.harness.waiting import wait_for_value

FIRST_SEED, _, LAST_SEED = os.environ.get("INDEX_SEEDS", "5").rpartition("..")
CONDITIONS_PER_SEED = 50


@pytest.fixture
def node(cluster):
    return cluster.nodes[0]


@pytest.mark.parametrize("seed", range(int(FIRST_SEED or 0), int(LAST_SEED)))
def test_no_index_changes_an_answer(node, seed):
    case = Case(seed)
    for statement in [case.create(), case.insert(70), case.insert(12), case.insert(40), *case.changes()]:
        node.query(statement)
    skipping = 0
    for _ in range(CONDITIONS_PER_SEED):
        where, zone = case.condition(), case.draw.choice(["", "", "", case.draw.choice(ZONES)])
        source = "t FINAL" if case.engine != "MergeTree" and case.draw.random() < 0.5 else "t"
        # No condition gets past a LIMIT.
        queries = [
            f"SELECT arraySort(groupArray(id)) FROM {rows} WHERE {where}"
            for rows in (f"(SELECT *, _part FROM {source} LIMIT 999)", source)
        ]
        try:
            while True:
                parts = parts_of(node, "t")
                whole = node.post(queries[0], session_timezone=zone)
                indexed = node.post(queries[1], session_timezone=zone)
                if parts == parts_of(node, "t"):
                    break
        except QueryError:
            # The condition itself must be at fault.
            with pytest.raises(QueryError):
                node.query(queries[0], session_timezone=zone)
            continue
        assert indexed.text == whole.text, f"{queries[1]} in {zone!r} of {case.create()}"
        skipping += rows_read(indexed) < rows_read(whole)
    assert skipping >= CONDITIONS_PER_SEED / 10


def parts_of(node, table):
    return node.lines(f"SELECT name FROM system.parts WHERE table = '{table}' AND active")


def rows_read(response):
    return response.summary["read_rows"]


def granules(node, query):
    """What each index that drops some leaves of them."""
    explained = node.query(f"EXPLAIN indexes = 1 {query} FORMAT TSVRaw")
    stages = re.findall(r"\n    (\S+)\n(?:      Name: (\S+))?.*?Granules: (\d+)/(\d+)", explained, re.DOTALL)
    return {name or title: int(left) for title, name, left, before in stages if left != before}


LOGS = """(
    id UInt32, at DateTime64(3), size UInt32, level String, user UInt64, line String, tags Map(String, String),
    INDEX sizes size TYPE minmax, INDEX levels level TYPE set(4) GRANULARITY 2,
    INDEX users user TYPE bloom_filter(0.001),
    INDEX words line TYPE tokenbf_v1(512, 3, 0), INDEX grams lower(line) TYPE ngrambf_v1(4, 1024, 3, 0),
    INDEX names mapKeys(tags) TYPE bloom_filter(0.001)
) ENGINE = {engine} PARTITION BY intDiv(id, 200) ORDER BY at SETTINGS index_granularity = 10, {layout}"""
LOG_ROWS = """SELECT number, toDateTime64('2024-01-01 00:00:00', 3) + number * 3600, number * 2,
    if(number = 333, 'error', 'info'), intHash64(number), concat('GET /Page', toString(number), '.html ok'),
    map(if(number = 7, 'rare', 'usual'), 'x') FROM numbers(400)"""
LAYOUTS = ["min_bytes_for_wide_part = 0", "min_bytes_for_wide_part = 10000000"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_index_skips_granules(node, layout):
    node.query("CREATE OR REPLACE TABLE logs " + LOGS.format(engine="ReplacingMergeTree", layout=layout))
    node.query(f"INSERT INTO logs {LOG_ROWS}")
    for where, expected in {
        "size BETWEEN 30 AND 50": {"sizes": 2},
        "level = 'error'": {"levels": 2},
        "level LIKE '%rr%'": {"levels": 2},
        "user IN (intHash64(5), intHash64(395))": {"users": 2},
        "hasToken(line, 'Page123')": {"words": 1},
        "line LIKE '%/Page123.%'": {"words": 1},
        "lower(line) LIKE '%ge123.%'": {"grams": 1},
        "tags['rare'] = 'x'": {"names": 1},
        "toDate(at) = '2024-01-02'": {"PrimaryKey": 3},
        "toStartOfInterval(at, INTERVAL 6 HOUR) = '2024-01-02 00:00:00'": {"PrimaryKey": 1},
        "toYYYYMMDD(at) IN (20240102, 20240112)": {"PrimaryKey": 6},
        "intDiv(id, 200) % 2 = 1": {"Partition": 20},
        "_partition_id = '0'": {"VirtualColumns": 20},
        "id >= 200 OR at < '2024-01-01 05:00:00'": {"Alternatives": 21},
        "size = 0 OR level = 'error'": {"Alternatives": 3},
    }.items():
        assert granules(node, f"SELECT id FROM logs WHERE {where}") == expected, where
    assert granules(node, "SELECT id FROM logs WHERE size = 30 SETTINGS use_skip_indexes = 0") == {}
    assert granules(node, "SELECT id FROM logs FINAL WHERE size = 30") == {"sizes": 1, "PrimaryKeyExpand": 3}


def test_the_primary_key_serves_tuples_products_and_negated_prefixes(node):
    keys = "ORDER BY (s, k) SETTINGS index_granularity = 10"
    node.query(f"CREATE TABLE pairs (s String, k UInt32) ENGINE = MergeTree {keys}")
    node.query("INSERT INTO pairs SELECT if(number < 95, 'ab', 'b'), number FROM numbers(100)")
    for where in ("(s, k) = ('ab', 15)", "(s, k) > ('b', 97)", "s NOT LIKE 'a%'", "s = 'ab' AND 2 * k = 30"):
        assert granules(node, f"SELECT k FROM pairs WHERE {where}") == {"PrimaryKey": 1}, where


def test_the_primary_key_serves_samples_and_what_its_functions_read(node):
    keys = "ORDER BY (toDate(at), intHash32(user)) SAMPLE BY intHash32(user) SETTINGS index_granularity = 10"
    node.query(f"CREATE TABLE visits (at DateTime64(3), user UInt64) ENGINE = MergeTree {keys}")
    node.query("INSERT INTO visits SELECT toDate('2024-01-01') + number % 2, number FROM numbers(1000)")
    day = "at >= '2024-01-02' AND at < '2024-01-02 12:00:00'"
    for rest, most in {f"WHERE {day}": 51, f"SAMPLE 0.1 WHERE {day}": 8, f"WHERE {day} AND user = 7": 2}.items():
        assert granules(node, f"SELECT user FROM visits {rest}")["PrimaryKey"] <= most


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_index_follows_its_columns_through_every_change(node, layout):
    node.query("CREATE OR REPLACE TABLE logs " + LOGS.format(engine="MergeTree", layout=layout))
    node.query(f"INSERT INTO logs {LOG_ROWS}")
    for change, where, found, left in [
        ("UPDATE size = 9999 WHERE id = 5", "size = 9999", [5], {"sizes": 1}),
        ("UPDATE level = 'warn' WHERE id = 6", "size = 9999", [5], {"sizes": 1}),
        ("DELETE WHERE id < 5", "size = 9999", [5], {"sizes": 1}),
        ("RENAME COLUMN size TO bytes", "bytes = 9999", [5], {"sizes": 1}),
        ("MODIFY COLUMN bytes String", "bytes > '999'", [5], {"sizes": 1}),
        ("CLEAR INDEX sizes IN PARTITION 1", "bytes > '999'", [5], {"sizes": 21}),
        ("CLEAR INDEX levels", "bytes > '999'", [5], {"sizes": 21}),
        ("MATERIALIZE INDEX sizes", "bytes > '999'", [5], {"sizes": 1}),
        ("ADD COLUMN late UInt8 ALIAS id > 398, ADD INDEX i late TYPE set(0)", "late", [399], {}),
        ("MATERIALIZE INDEX i", "late", [399], {"i": 1}),
        ("MODIFY COLUMN late ALIAS id = 50", "late", [50], {"i": 1}),
        ("DROP INDEX sizes, ADD INDEX sizes length(bytes) TYPE minmax", "length(bytes) = 4", [5], {"sizes": 1}),
    ]:
        node.query(f"ALTER TABLE logs {change}")
        query = f"SELECT id FROM logs WHERE {where}"
        assert (node.lines(query), granules(node, query)) == ([str(id) for id in found], left), change
    query = "SELECT id FROM logs WHERE level = 'warn'"
    node.kill()
    node.start()
    node.wait_for()
    assert (node.query(query), granules(node, query)) == ("6", {})
    node.query("OPTIMIZE TABLE logs FINAL")
    assert (node.query(query), granules(node, query)) == ("6", {"levels": 2})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_replicas_get_the_indexes_with_the_parts(cluster, new_table, layout):
    create = f"CREATE TABLE {new_table} " + LOGS.format(engine="ReplicatedMergeTree", layout=layout)
    create = create.replace("ReplicatedMergeTree", f"ReplicatedMergeTree('{new_table.path}', '{{replica}}')")
    first, second, third = cluster.nodes
    first.query(create)
    first.query(f"INSERT INTO {new_table} {LOG_ROWS}")
    second.query(create)
    with refused("METADATA_MISMATCH"):
        third.query(create.replace("set(4)", "set(5)"))
    query = f"SELECT id FROM {new_table} WHERE level = 'error'"
    wait_for_value(lambda: second.query(query), "333")
    assert granules(second, query) == {"levels": 2}


def test_a_damaged_index_fails_the_query_by_name(node):
    node.query("CREATE OR REPLACE TABLE logs " + LOGS.format(engine="MergeTree", layout=LAYOUTS[0]))
    node.query(f"INSERT INTO logs {LOG_ROWS}")
    file = Path(node.lines("SELECT path FROM system.parts WHERE table = 'logs' AND active")[0], "skp_idx_sizes.idx2")
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    with refused("CHECKSUM_DOESNT_MATCH", match="index sizes of part 0_1_1_0"):
        node.query("SELECT id FROM logs WHERE size = 2")
    node.query("ALTER TABLE logs CLEAR INDEX sizes, MATERIALIZE INDEX levels")
    assert node.query("SELECT id FROM logs WHERE size = 2") == "1"


def test_a_column_hides_the_virtual_one_of_its_name(node):
    node.query("CREATE TABLE hiding (_part UInt8, _partition_id ALIAS _part + 1) ENGINE = MergeTree ORDER BY tuple()")
    node.query("INSERT INTO hiding VALUES (7)")
    assert node.query("SELECT *, _partition_id FROM hiding WHERE _part = 7 AND _partition_id = 8") == "7\t8"


@pytest.mark.parametrize(
    ("settings", "marks"),
    [
        ("index_granularity = 100, min_compress_block_size = 2000", [(0, 100), (800, 100), (1600, 100), (0, 50)]),
        ("index_granularity_bytes = 1024, min_compress_block_size = 1", [(0, 128), (0, 128), (0, 94)]),
        ("index_granularity_bytes = 2048, enable_mixed_granularity_parts = 0", [(0, 256), (2048, 94)]),
        ("index_granularity_bytes = 0", [(0, 350)]),
    ],
)
def test_settings_choose_where_granules_and_frames_end(node, settings, marks):
    """A mark is a granule's offset in its frame, and its rows."""
    layout = f"min_bytes_for_wide_part = 0, {settings}"
    node.query(f"CREATE OR REPLACE TABLE cut (k UInt64) ENGINE = MergeTree ORDER BY k SETTINGS {layout}")
    node.query("INSERT INTO cut SELECT * FROM numbers(350)")
    file = Path(node.query("SELECT path FROM system.parts WHERE table = 'cut' AND active"), "k.mrk2").read_bytes()
    assert [(offset, rows) for _, offset, rows in struct.iter_unpack("<3Q", file)][:-1] == marks


def decoded(file):
    """The content of a file whose frames are LZ4 or plain."""
    rest, content = file.read_bytes(), b""
    while rest:
        method, stored, size = struct.unpack_from("<B2I", rest, 16)
        payload = rest[25 : 16 + stored]
        content += lz4.block.decompress(payload, uncompressed_size=size) if method == 0x82 else payload
        rest = rest[16 + stored :]
    return content


def test_parts_with_indexes_go_both_ways(node, reference):
    reference.use_fresh_database("types")
    draw, hashed = random.Random(1), re.compile(r"Array\(Int8|(?!.*(Decimal|Date32|Array|Tuple))")
    types = KEY_TYPES | {
        "Int16": ["-1", "0", "300"],
        "Float32": ["-0.", "0.1", "nan", "inf"],
        "Nullable(Float64)": ["NULL", "1.5", "nan", "-2"],
        "String": TEXTS[:12],
        "Array(String)": ["[]", "['abc def', 'äöü ß']", "['abc']"],
    }
    del types["Array(Nullable(Float64))"], types["Tuple(a UInt8, `b.c` Nullable(String))"]
    names = dict(zip(types, (f"c{n}" for n in range(len(types))), strict=True))
    kinds = [
        (names[it], kind) for it in types for kind in ["minmax", "set(3)", "bloom_filter"][: 2 + bool(hashed.match(it))]
    ]
    texts = [names[it] for it in ("String", "Array(String)", "FixedString(20)", "LowCardinality(String)", "IPv6")]
    kinds += [(name, kind) for name in texts for kind in ("tokenbf_v1(61, 3, 7)", "ngrambf_v1(2, 64, 2, 0)")]
    rates = [
        0.9,
        0.283,
        0.282,
        0.237,
        0.23,
        0.22,
        0.1,
        0.092,
        0.0921,
        0.0217,
        0.0216,
        0.02,
        0.01,
        0.001,
        0.000999,
        0.00012,
        0.00001,
    ]
    kinds += [(f"(id, {names['Int16']})", f"bloom_filter({rate})") for rate in rates]
    indexes = [f"INDEX `i {n}` {key} TYPE {kind} GRANULARITY {1 + n % 2}" for n, (key, kind) in enumerate(kinds)]
    elements = ", ".join(["id UInt32", *(f"{name} {it}" for it, name in names.items()), *indexes])
    definition = f"({elements}) ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 2"
    rows = ",".join(f"({id},{','.join(map(draw.choice, types.values()))})" for id in range(25))
    plain = "min_bytes_for_wide_part = 0, packed_skip_index_max_bytes = 0, default_compression_codec = 'LZ4'"
    reference.query(f"CREATE TABLE source {definition}, {plain}")
    reference.query(f"INSERT INTO source VALUES {rows}")
    take(node, reference, "indexed", definition)
    node.query("OPTIMIZE TABLE indexed FINAL")
    [(_, theirs)] = their_parts(reference, "source")
    ours = Path(node.query("SELECT path FROM system.parts WHERE table = 'indexed' AND active"))
    for n, (key, kind) in enumerate(kinds):
        file = f"skp_idx_i%20{n}.idx{'2' * (kind == 'minmax')}"
        # ClickHouse's greatest float may be a NaN from one of an entry's granules.
        if (key, kind) != (names["Float32"], "minmax"):
            assert decoded(ours / file) == decoded(theirs / file), (key, kind)
    node.query("ALTER TABLE indexed CLEAR INDEX `i 0`")
    attach(node, reference, "indexed", definition)

    filters = [f"{names[it]} = {value}" for it, values in types.items() for value in values[-2:] if "{" not in value]
    filters += [f"id = {id}" for id in (0, 24)] + [f"has({names['Array(String)']}, 'abc')"]
    filters += [f"{names['String']} LIKE '{pattern}'" for pattern in ("%öü%", "% def", "%abc%")]
    filters += [f"{names['Nullable(Float64)']} {test}" for test in ("IS NULL", "> 1", "< 0")]
    query = " UNION ALL ".join(f"SELECT {n} AS n, id FROM {{0}} WHERE {where}" for n, where in enumerate(filters))
    query = f"SELECT n, arraySort(groupArray(id)) FROM ({query}) GROUP BY n ORDER BY n"
    expected = reference.text(query.format("source") + " SETTINGS use_skip_indexes = 0")
    assert reference.text(query.format("indexed")) == expected
    assert node.query(query.format("indexed")) == expected
