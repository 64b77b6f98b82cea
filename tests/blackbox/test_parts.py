"""Parts on disk: their names, their indexes, and real ClickHouse reading them."""

import random
import shutil
from pathlib import Path

import pytest

from tests.harness.waiting import wait_until

COLUMNS = """
    site String, id Int64, time DateTime, day Date, u8 UInt8, u16 UInt16, u32 UInt32, u64 UInt64, i8 Int8, i16 Int16,
    i32 Int32, f32 Float32, f64 Float64, maybe Nullable(Int32), note Nullable(String), `odd name.é` String"""
KEYS = "PARTITION BY toYYYYMM(time) PRIMARY KEY (site, id) ORDER BY (site, id, time)"
JANUARY_2024 = 1_704_067_200
ROWS_PER_INSERT = 6_000

# ATTACH and CHECK TABLE notice no error in primary.idx, minmax_*.idx or count.txt; these queries do.
KEY_FILTERS = [
    "site = 'site3'",
    "site = 'site0' AND id < 0",
    "site = 'site9' AND id >= 900000",
    "site > 'site4' AND site <= 'site6'",
    "site IN ('site1', 'site8', 'absent')",
    "site >= 'site9'",
    "time >= '2024-02-01 00:00:00'",
    "time < '2024-01-01 06:00:00'",
    "time > '2024-01-31 18:00:00' AND time < '2024-02-01 06:00:00'",
    "toYYYYMM(time) = 202401",
]


def random_rows(seed):
    draw = random.Random(seed)
    rows = []
    for id in draw.sample(range(-1_000_000 + seed, 1_000_000, 2), ROWS_PER_INSERT):
        key = [f"site{draw.randrange(10)}", id, JANUARY_2024 + draw.randrange(50 * 86_400), f"2024-03-{id % 20 + 10}"]
        unsigned = [draw.getrandbits(bits) for bits in (8, 16, 32, 64)]
        signed = [draw.getrandbits(bits) - (1 << bits - 1) for bits in (8, 16, 32)]
        # Long enough that a column has several compressed frames.
        text = draw.randbytes(draw.randrange(100)).hex()
        rest = [id / 8 % 1000, id / 4, draw.choice([r"\N", id]), draw.choice([r"\N", "", text]), text]
        rows.append("\t".join(map(str, key + unsigned + signed + rest)) + "\n")
    return "".join(rows).encode()


def active_parts(node, table, columns="name"):
    return node.lines(f"SELECT {columns} FROM system.parts WHERE table = '{table}' AND active ORDER BY name")


def assert_clickhouse_reads(node, reference):
    """Attaches a node's parts of `wide`, and compares them with the rows that ClickHouse loaded itself."""
    reference.query(f"CREATE OR REPLACE TABLE attached ({COLUMNS}) ENGINE = MergeTree {KEYS}")
    folder = reference.text("SELECT data_paths[1] FROM system.tables WHERE database = 'parts' AND name = 'attached'")
    for part in active_parts(node, "wide", "name, path"):
        name, path = part.split("\t")
        shutil.copytree(path, Path(folder, "detached", name))
        reference.query(f"ALTER TABLE attached ATTACH PART '{name}'")

    checked = reference.text("CHECK TABLE attached SETTINGS check_query_single_value_result = 0").splitlines()
    assert [line.split("\t")[1:] for line in checked] == [["1", ""]] * 2
    queries = ["SELECT count() FROM {}", "SELECT * FROM {} ORDER BY id", "SELECT min(time), max(time) FROM {}"]
    queries += [f"SELECT count(), sum(id), max(note), sum(maybe) FROM {{}} WHERE {where}" for where in KEY_FILTERS]
    for sql in queries:
        expected = reference.text(sql.format("loaded"))
        assert not expected.startswith("0\t"), sql
        assert reference.text(sql.format("attached")) == expected, sql
        assert node.query(sql.format("wide")) == expected, sql


def test_inserted_copied_and_merged_parts_attach_in_clickhouse(cluster, reference):
    writer, second, third = cluster.nodes
    settings = "SETTINGS min_bytes_for_wide_part = 0, index_granularity = 128"
    writer.query(f"CREATE TABLE wide ON CLUSTER default ({COLUMNS}) ENGINE = ReplicatedMergeTree {KEYS} {settings}")
    reference.use_fresh_database("parts")
    reference.query(f"CREATE TABLE loaded ({COLUMNS}) ENGINE = MergeTree {KEYS}")

    def insert(rows):
        writer.post(b"INSERT INTO wide FORMAT TabSeparated\n" + rows)
        reference.insert("INSERT INTO loaded", "TabSeparated", rows)

    insert(random_rows(0))
    second.query("SYSTEM SYNC REPLICA wide")
    for node in (writer, second):
        assert active_parts(node, "wide") == ["202401_0_0_0", "202402_0_0_0"]
        assert_clickhouse_reads(node, reference)

    insert(random_rows(1))
    third.query("OPTIMIZE TABLE wide FINAL")
    third.query("SYSTEM SYNC REPLICA wide")
    assert active_parts(third, "wide", "min_block_number, max_block_number") == ["0\t1"] * 2
    assert_clickhouse_reads(third, reference)


def test_a_wide_part_has_the_classic_files(cluster):
    node = cluster.nodes[0]
    keys = "PARTITION BY day ORDER BY id SETTINGS min_bytes_for_wide_part = 0"
    node.query(f"CREATE TABLE classic (id UInt8, day Date, note Nullable(String)) ENGINE = MergeTree {keys}")
    node.query("INSERT INTO classic VALUES (1, '2024-02-29', NULL)")
    [path] = map(Path, active_parts(node, "classic", "path"))
    assert path == node.data_dir / "data/default/classic/20240229_1_1_0"
    streams = {stream + suffix for stream in ("id", "day", "note", "note.null") for suffix in (".bin", ".mrk2")}
    others = {"primary.idx", "partition.dat", "minmax_day.idx", "columns.txt", "count.txt", "checksums.txt"}
    assert streams | others <= {file.name for file in path.iterdir()}


def test_an_unreplicated_table_merges_in_the_background(cluster):
    node = cluster.nodes[0]
    node.query("CREATE TABLE merging (id UInt32) ENGINE = MergeTree ORDER BY id")
    for id in range(40):
        node.query(f"INSERT INTO merging VALUES ({id})")
    wait_until("merges", lambda: len(active_parts(node, "merging")) <= 20)
    assert node.lines("SELECT id FROM merging ORDER BY id") == [str(id) for id in range(40)]


@pytest.fixture(scope="module", params=[0, 1 << 30], ids=["wide", "small"])
def grid(request, shared_cluster):
    """Ten partitions, one a day, each with the ids 0 to 999 in granules of 100."""
    node, name = shared_cluster.nodes[0], f"grid{request.param}"
    settings = f"SETTINGS index_granularity = 100, min_bytes_for_wide_part = {request.param}"
    keys = "PARTITION BY toYYYYMMDD(day) ORDER BY id"
    node.query(f"CREATE TABLE {name} (day Date, id UInt32, one UInt8) ENGINE = MergeTree {keys} {settings}")
    rows = "".join(f"2024-01-{day:02},{id},1\n" for id in range(1000) for day in range(1, 11))
    node.query(f"INSERT INTO {name} FORMAT CSV\n{rows}")
    return node, name


@pytest.mark.parametrize(
    ("where", "matching", "read"),
    [
        ("one = 1", 10_000, 10_000),
        ("day = '2024-01-03'", 1_000, 1_000),
        ("day > '2024-01-08'", 2_000, 2_000),
        ("toYYYYMMDD(day) IN (20240101, 20240105)", 2_000, 2_000),
        ("day = '2025-01-01'", 0, 0),
        ("id = 550", 10, 1_000),
        ("id > 120 AND id < 280", 1_590, 2_000),
        ("id IN (50, 950) AND day = '2024-01-03'", 2, 200),
        ("id > 5000", 0, 0),
        # Each key is judged alone, so an OR across two of them skips nothing.
        ("id = 550 OR day = '2024-01-03'", 1_009, 10_000),
        ("id = 550 OR one = 0", 10, 10_000),
    ],
)
def test_a_scan_skips_partitions_and_granules(grid, where, matching, read):
    node, name = grid
    response = node.post(f"SELECT sum(one) FROM {name} WHERE {where}")
    assert int(response.text) == matching
    assert matching <= response.summary["read_rows"] <= read
