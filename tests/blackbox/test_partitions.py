"""Parts that leave a table, detached tables, and the switch of merges."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.blackbox.test_part_types import KEY_TYPES, OTHER_COLUMNS
from tests.harness.errors import refused
from tests.harness.waiting import wait_for_value


@pytest.fixture
def node(cluster, reference):
    reference.use_fresh_database("leaving")
    return cluster.nodes[0]


def folder_of(node, table):
    return Path(node.query(f"SELECT data_paths[1] FROM system.tables WHERE name = '{table}'"))


def give(reference, parts, table, definition):
    """Creates a table in ClickHouse from copies of the directories in `parts`."""
    reference.query(f"CREATE OR REPLACE TABLE {table} {definition}")
    folder = reference.text(f"SELECT data_paths[1] FROM system.tables WHERE database = 'leaving' AND name = '{table}'")
    shutil.copytree(parts, Path(folder, "detached"), dirs_exist_ok=True)
    reference.query(f"ALTER TABLE {table} ATTACH PARTITION ALL")
    assert reference.text(f"CHECK TABLE {table} SETTINGS check_query_single_value_result = 1") == "1"
    return Path(folder, "detached")


def test_frozen_and_detached_parts_of_every_type_go_both_ways(node, reference):
    draw = random.Random(1)
    columns = {f"c{index} {name}": values for index, (name, values) in enumerate(KEY_TYPES.items())} | OTHER_COLUMNS
    # Partition 0 is a small part, and 1 a wide one.
    keys = "ENGINE = MergeTree PARTITION BY id >= 20 ORDER BY id"
    keys += " SETTINGS index_granularity = 8, min_bytes_for_wide_part = 0, min_rows_for_wide_part = 30"
    rows = ",".join(f"({id},{id},{id},{','.join(map(draw.choice, columns.values()))})" for id in range(70))
    for server in (node, reference):
        server.query(f"CREATE TABLE altered (id UInt32, old UInt8, gone UInt8, {', '.join(columns)}) {keys}")
        server.query(f"INSERT INTO altered VALUES {rows}")
    # None of these has reached the parts' files when they leave.
    node.query("SYSTEM STOP MERGES altered")
    changes = ["RENAME COLUMN old TO new", "DROP COLUMN gone", "UPDATE new = 0 WHERE id % 3 = 0"]
    for change in [*changes, "ADD COLUMN added UInt64 DEFAULT id * 2"]:
        node.query(f"ALTER TABLE altered {change} SETTINGS alter_sync = 0, mutations_sync = 0")
        reference.query(f"ALTER TABLE altered {change} SETTINGS mutations_sync = 1")
    assert node.count("system.mutations WHERE table = 'altered' AND NOT is_done") == 3
    queries = [f"SELECT * FROM {{}} WHERE {where} ORDER BY id" for where in ("1", "id = 17", "id > 60")]
    expected = [reference.query(sql.format("altered")) for sql in queries]

    node.query("ALTER TABLE altered FREEZE WITH NAME 'kept'")
    node.query("ALTER TABLE altered DETACH PARTITION ALL")
    ours = folder_of(node, "altered") / "detached"
    # Without the default, a part that lacked `added` would show zeros.
    definition = f"(id UInt32, new UInt8, {', '.join(columns)}, added UInt64) {keys}"
    for parts in (node.data_dir / "shadow/kept/data/default/altered", ours):
        theirs = give(reference, parts, "given", definition)
        assert [reference.query(sql.format("given")) for sql in queries] == expected

    node.query("ALTER TABLE altered DROP DETACHED PARTITION ALL SETTINGS allow_drop_detached = 1")
    reference.query("OPTIMIZE TABLE given FINAL")
    reference.query("ALTER TABLE given DETACH PARTITION ALL")
    shutil.copytree(theirs, ours, dirs_exist_ok=True)
    node.query("ALTER TABLE altered ATTACH PARTITION ALL")
    assert [line.split("\t")[1] for line in node.lines("CHECK TABLE altered")] == ["1", "1"]
    assert [node.post(sql.format("altered")).body for sql in queries] == expected


def test_a_partition_of_any_type_has_clickhouses_id_and_can_be_named(node, reference):
    values = {"Int8": "-1", "UInt64": "18446744073709551615", "Bool": "true", "Float32": "1.5", "String": "'a/..'"}
    values |= {"Date": "'2020-01-02'", "Date32": "'1950-01-02'", "DateTime('Asia/Tokyo')": "'2020-01-02 00:00:01'"}
    values |= {name: KEY_TYPES[name][1] for name in ("IPv4", "IPv6", "UUID", "FixedString(2)")}
    wrapped = ["{}", "Nullable({})", "LowCardinality({})", "LowCardinality(Nullable({}))"]
    typed = [(form.format(name), value) for name, value in values.items() for form in wrapped]
    hashed = [it for it in typed if any(name in it[0] for name in ("Float", "String", "IPv6", "UUID"))]
    readable = [it for it in typed if it not in hashed]
    # A key's id joins those of its elements, or is one hash of them all.
    for key in [readable[at::4] for at in range(4)] + [typed]:
        columns = ", ".join(f"c{at} {name}" for at, (name, _) in enumerate(key))
        names, value = ", ".join(f"c{at}" for at in range(len(key))), ", ".join(value for _, value in key)
        settings = "allow_nullable_key = 1, allow_floating_point_partition_key = 1"
        for server in (node, reference):
            server.query(
                f"CREATE OR REPLACE TABLE keyed ({columns}) ENGINE = MergeTree PARTITION BY ({names}) ORDER BY () "
                f"SETTINGS {settings}, allow_suspicious_low_cardinality_types = 1"
            )
            server.query(f"INSERT INTO keyed VALUES ({value})")
        node.query(f"ALTER TABLE keyed DETACH PARTITION ({value})")
        listed = "SELECT name FROM system.detached_parts WHERE table = 'keyed'"
        assert node.query(listed) == reference.text("SELECT _part FROM keyed")
        node.query("ALTER TABLE keyed ATTACH PARTITION ALL")
        assert node.count("keyed") == 1


def test_a_part_whose_times_were_rolled_up_out_of_its_partition_comes_back(node):
    node.query(
        "CREATE TABLE rolled (Path String, Time UInt32, Value Float64, Timestamp UInt32) "
        "ENGINE = GraphiteMergeTree(pattern('', 'sum', [(0, 60)])) PARTITION BY intDiv(Time, 100) ORDER BY (Path, Time)"
    )
    node.query("INSERT INTO rolled VALUES ('a', 110, 1, 1), ('a', 130, 2, 1)")
    node.query("OPTIMIZE TABLE rolled FINAL")
    node.query("ALTER TABLE rolled DETACH PARTITION 1, ATTACH PARTITION 1")
    assert node.lines("SELECT Time FROM rolled ORDER BY Time") == ["60", "120"]


def test_a_backup_stays_in_its_directory_whatever_its_name(node):
    node.query("CREATE TABLE frozen (p UInt8) ENGINE = MergeTree PARTITION BY p ORDER BY p")
    node.query("INSERT INTO frozen VALUES (1), (2)")
    shadow = node.data_dir / "shadow"

    def backups():
        return sorted(str(path.relative_to(shadow)) for path in shadow.glob("*/data/default/frozen/*"))

    node.query("ALTER TABLE frozen FREEZE PARTITION 2 WITH NAME '../..', FREEZE PARTITION 1 WITH NAME '1'")
    node.query("ALTER TABLE frozen FREEZE PARTITION 1")
    expected = ["%2E%2E%2F%2E%2E/data/default/frozen/2_2_2_0", *(f"{n}/data/default/frozen/1_1_1_0" for n in (1, 2))]
    with refused("DIRECTORY_ALREADY_EXISTS"):
        node.query("ALTER TABLE frozen FREEZE WITH NAME '../..'")
    for name in ("", "x" * 300):
        with refused("ARGUMENT_OUT_OF_BOUND"):
            node.query(f"ALTER TABLE frozen UNFREEZE WITH NAME '{name}'")
    node.query("ALTER TABLE frozen UNFREEZE WITH NAME '..', UNFREEZE PARTITION 2 WITH NAME '1'")
    assert (backups(), (shadow / "increment.txt").read_text()) == (expected, "2\n")
    node.query("ALTER TABLE frozen UNFREEZE WITH NAME '../..', UNFREEZE PARTITION 1 WITH NAME '1'")
    assert (backups(), (shadow / "1").exists(), node.count("frozen")) == (expected[2:], False, 2)


def test_a_table_is_checked_and_mended_while_it_is_detached(node):
    node.query("CREATE TABLE mended (n UInt64) ENGINE = MergeTree ORDER BY n SETTINGS min_bytes_for_wide_part = 0")
    node.query("INSERT INTO mended VALUES (1)")
    file = folder_of(node, "mended") / "all_1_1_0/n.bin"
    content = file.read_bytes()
    file.write_bytes(content[::-1])
    assert node.query("CHECK TABLE mended").startswith("all_1_1_0\t0\tChecksum")
    assert node.query("CHECK TABLE mended SETTINGS check_query_single_value_result = 1") == "0"
    node.query("DETACH TABLE mended")
    file.write_bytes(content)
    log = file.parent.with_name("parts.log").rename(node.data_dir / "aside")
    with refused("CORRUPTED_DATA"):
        node.query("ATTACH TABLE mended")
    log.rename(file.parent.with_name("parts.log"))
    node.query("ATTACH TABLE mended")
    assert node.query("SELECT n FROM mended") == "1"


def test_a_change_of_type_can_be_killed(node):
    node.query("CREATE TABLE slow ENGINE = MergeTree ORDER BY () AS SELECT toUInt8(1) AS k FROM numbers(2000000)")
    # Storing this takes far longer than the kill does.
    node.query("ALTER TABLE slow ADD COLUMN n UInt8 DEFAULT arraySum(x -> sin(x), range(k + 200)) > 9")
    with ThreadPoolExecutor(1) as pool:
        altering = pool.submit(node.query, "ALTER TABLE slow MODIFY COLUMN n UInt16")
        listed = "SELECT source_part_names, is_mutation FROM system.merges WHERE table = 'slow'"
        wait_for_value(lambda: node.query(listed), "['all_1_1_0']\t1")
        node.query("KILL QUERY WHERE query LIKE 'ALTER TABLE slow%' SYNC")
        with refused("QUERY_WAS_CANCELLED"):
            altering.result()
    assert node.query(listed) == ""
    assert node.query("SELECT type FROM system.columns WHERE table = 'slow' AND name = 'n'") == "UInt8"


def test_a_replica_stops_merging_is_frozen_and_is_detached_by_itself(cluster, node):
    other = cluster.nodes[1]
    node.query("CREATE TABLE shared ON CLUSTER default (n UInt8) ENGINE = ReplicatedMergeTree ORDER BY n")
    node.query("SYSTEM STOP MERGES shared")
    for n in (1, 2):
        other.query(f"INSERT INTO shared VALUES ({n})")
    other.query("OPTIMIZE TABLE shared FINAL")
    parts = "system.parts WHERE table = 'shared' AND active"
    wait_for_value(lambda: node.query("SELECT merges_in_queue FROM system.replicas WHERE table = 'shared'"), "1")
    node.query("ALTER TABLE shared FREEZE WITH NAME 'shared'")
    assert len(list(node.data_dir.glob("shadow/shared/data/default/shared/*"))) == node.count(parts) == 2
    node.query("SYSTEM START MERGES")
    wait_for_value(lambda: node.count(parts), 1)

    node.query("DETACH TABLE shared")
    other.query("INSERT INTO shared VALUES (3)")
    node.query("ATTACH TABLE shared")
    node.query("SYSTEM SYNC REPLICA shared")
    assert node.query("SELECT sum(n) FROM shared") == "6"
    assert node.query("CHECK TABLE shared SETTINGS check_query_single_value_result = 1") == "1"


def test_only_a_permanent_detach_outlasts_a_restart(cluster, node):
    node.query("CREATE DATABASE d")
    for name, word in (("a", ""), ("b", "PERMANENTLY"), ("c", "PERMANENTLY")):
        node.query(f"CREATE TABLE d.{name} ENGINE = MergeTree ORDER BY () AS SELECT 1 AS n")
        node.query(f"DETACH TABLE d.{name} {word}")
    node.kill()
    cluster.heal()
    assert node.lines("SHOW TABLES FROM d") == ["a"]
    node.query("ATTACH TABLE d.b")
    assert node.query("SELECT n FROM d.b") == "1"
    node.query("DROP DATABASE d")
    assert list(node.data_dir.glob("*data/d/*")) == []
