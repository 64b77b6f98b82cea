"""Each statement is whole or not done, whichever of its steps is the last or meets a full disk."""

import errno
import os
import random
from contextlib import closing

import pytest

from tests.durability.disk import CRASHES, Disk, restore
from tests.durability.steps import compiled, stepped
from tests.harness.cluster import Cluster
from tests.harness.errors import QueryError
from tests.harness.waiting import wait_for_value

# How many of a script's crashes are tried. 0 tries them all.
CRASHES_TRIED = int(os.environ.get("CRASHES_TRIED", "25"))
LAYOUTS = {"small": "min_bytes_for_wide_part = 10000000", "wide": "min_bytes_for_wide_part = 0"}


def rows(first):
    return f"SELECT number, number % 2, toString(number) FROM numbers({first}, 6)"


def table(name, more=""):
    return f"CREATE TABLE {name} (k UInt32, p UInt8, s String) ENGINE = MergeTree PARTITION BY p ORDER BY k " + (
        "SETTINGS {layout}" + more
    )


SCRIPTS = {
    "inserts and merges": [
        table("t"),
        f"INSERT INTO t {rows(0)}",
        f"INSERT INTO t {rows(3)}",
        "OPTIMIZE TABLE t FINAL",
        f"INSERT INTO t {rows(5)}",
        "OPTIMIZE TABLE t PARTITION 1 FINAL DEDUPLICATE",
        "TRUNCATE TABLE t",
        f"INSERT INTO t {rows(20)}",
        "RENAME TABLE t TO u",
        "DROP TABLE u",
    ],
    "partitions": [
        table("t"),
        table("u"),
        f"INSERT INTO t {rows(0)}",
        "ALTER TABLE u ATTACH PARTITION ALL FROM t",
        "ALTER TABLE u REPLACE PARTITION 0 FROM t",
        "ALTER TABLE t DETACH PARTITION ALL",
        "ALTER TABLE t ATTACH PARTITION 0",
        "ALTER TABLE t DROP DETACHED PARTITION 1 SETTINGS allow_drop_detached = 1",
        "ALTER TABLE u MOVE PARTITION 1 TO TABLE t",
        "ALTER TABLE u DROP PARTITION 0",
        "DETACH TABLE u PERMANENTLY",
        "ATTACH TABLE u",
    ],
    "materialized views": [
        "CREATE TABLE t (k UInt32) ENGINE = MergeTree ORDER BY k SETTINGS {layout}",
        "CREATE MATERIALIZED VIEW v ENGINE = MergeTree ORDER BY k AS SELECT k + 1 AS k FROM t",
        "INSERT INTO t VALUES (1), (2)",
        "CREATE MATERIALIZED VIEW w ENGINE = Log POPULATE AS SELECT k FROM v",
        "INSERT INTO t VALUES (3)",
    ],
    "mutations of a skip index": [
        table("t"),
        f"INSERT INTO t {rows(0)}",
        "ALTER TABLE t ADD INDEX i s TYPE bloom_filter",
        "ALTER TABLE t MATERIALIZE INDEX i",
        "ALTER TABLE t DROP INDEX i",
    ],
    "mutations and ALTERs": [
        table("t"),
        f"INSERT INTO t {rows(0)}",
        "ALTER TABLE t UPDATE s = concat(s, '0') WHERE k > 1",
        "DELETE FROM t WHERE k = 2",
        "ALTER TABLE t ADD COLUMN n UInt64 DEFAULT k * 2",
        "ALTER TABLE t MODIFY COLUMN s UInt16",
        "ALTER TABLE t RENAME COLUMN s TO m",
        "ALTER TABLE t MATERIALIZE COLUMN n",
        "ALTER TABLE t DROP COLUMN m",
    ],
    "moves": [
        table("t", ", storage_policy = 'tiered'"),
        f"INSERT INTO t {rows(0)}",
        "ALTER TABLE t MOVE PARTITION 0 TO DISK 'cold'",
        "ALTER TABLE t DETACH PARTITION 0",
        "ALTER TABLE t ATTACH PARTITION 0",
    ],
    "moves and mutations across disks": [
        table("t", ", storage_policy = 'tiered'"),
        f"INSERT INTO t {rows(0)}",
        "ALTER TABLE t MOVE PARTITION 0 TO DISK 'cold'",
        "ALTER TABLE t UPDATE s = concat(s, '0') WHERE k > 1",
        f"INSERT INTO t {rows(3)}",
        "OPTIMIZE TABLE t FINAL",
        "ALTER TABLE t MOVE PARTITION 0 TO DISK 'hot'",
        "ALTER TABLE t MODIFY TTL toDate(k + 1) WHERE k = 4 SETTINGS materialize_ttl_after_modify = 0",
        "ALTER TABLE t MATERIALIZE TTL",
        "DROP TABLE t",
    ],
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("steps"))


@pytest.fixture
def node(tmp_path):
    """Stopped. All that it stores is under its data directory's parent."""
    with Cluster(tmp_path, size=1, started=False) as cluster:
        [node] = cluster.nodes
        node.data_dir = node.flags["data-dir"] = tmp_path / "disks" / "default"
        node.flags["disk"] = [f"{name}={tmp_path / 'disks' / name}" for name in ("hot", "cold")]
        node.flags["storage-policy"] = "tiered=hot+cold,move_factor=0"
        cluster.heal()
        node.kill()
        yield node


def statements(script, layout):
    return [statement.format(layout=LAYOUTS[layout]) for statement in SCRIPTS[script]]


def state(node):
    """Every table's definition, rows and detached parts, once its mutations are done."""
    wait_for_value(lambda: node.count("system.mutations WHERE NOT is_done"), 0)
    tables = node.lines("SELECT name, create_table_query FROM system.tables WHERE database = 'default' ORDER BY name")
    return {line: contents(node, line.split()[0]) for line in tables}


def contents(node, name):
    """A part whose record a crash took may be left as `unexpected`."""
    detached = f"SELECT partition_id, bytes_on_disk FROM system.detached_parts WHERE table = '{name}' AND reason = ''"
    return sorted(node.lines(f"SELECT * FROM `{name}`")), sorted(node.lines(detached))


def outline(image):
    """The image without what is inside unfinished parts, since crashes that differ only in that are alike."""
    return frozenset(item for item in image.items() if not any(it.name.startswith("tmp_") for it in item[0].parents))


def try_crashes(node, library, script, unsynced=None):
    """Runs the script once, and then starts the node on what crashes would have left. Syncs of `unsynced` are lost."""
    root, keeper = node.data_dir.parent, node.data_dir / "keeper"
    # The last one's steps show what is left of all the others.
    script = [*script, "CREATE TABLE last (n UInt8) ENGINE = Memory"]
    states, crashes = [{}], {}

    def on_step(call, path):
        for crash in CRASHES:
            image, running = disk.image(crash), len(states) - 1
            crashes.setdefault((running, outline(image)), (running, image, f"{crash} before {call} {path}"))
        if call == "sync" and not (unsynced and path.match(unsynced)):
            disk.sync(path)
        return 0

    with closing(Disk(root, keeper)) as disk, stepped(node, library, root, on_step):
        for statement in script:
            node.query(statement)
            states.append(state(node))

    tried = [crash for crash in crashes.values() if crash[0] < len(script)]
    assert len(tried) > 2 * len(script)
    random.Random(0).shuffle(tried)
    for running, image, crash in tried[: CRASHES_TRIED or None]:
        restore(image, root, keeper)
        node.start()
        node.wait_for()
        try:
            found = state(node)
        except QueryError as error:
            found = error
        assert found in states[running : running + 2], f"{script[running]}: {crash}"
        node.kill()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_crash_at_any_step_keeps_a_statement_whole_or_undone(node, library, script, layout):
    try_crashes(node, library, statements(script, layout))


@pytest.mark.parametrize("unsynced", ["parts.log", "s.bin", "data/default/t"])
def test_a_missing_sync_would_be_noticed(node, library, unsynced):
    with pytest.raises(AssertionError, match="a power cut"):
        try_crashes(node, library, statements("inserts and merges", "wide")[:2], unsynced)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("script", [name for name in SCRIPTS if "mutations" not in name])
def test_a_full_disk_at_any_step_refuses_a_statement_until_there_is_room(node, library, script, layout):
    script = statements(script, layout)
    room = [None]

    def on_step(call, path):
        if room[0] is None or call not in ("write", "mkdir", "link"):
            return 0
        room[0] -= 1
        return errno.ENOSPC if room[0] < 0 else 0

    def is_done(statement, steps):
        room[0] = steps
        try:
            node.query(statement)
        except QueryError as error:
            if error.name not in ("NOT_ENOUGH_SPACE", "UNKNOWN_STATUS_OF_INSERT"):
                raise
            # A commit over several tables that was decided goes on once there is room.
            return error.name == "UNKNOWN_STATUS_OF_INSERT"
        finally:
            room[0] = None
        return True

    with stepped(node, library, node.data_dir.parent, on_step):
        states = [{}]
        for statement in script:
            node.query(statement)
            states.append(state(node))
        for line in states[-1]:
            node.query(f"DROP TABLE IF EXISTS `{line.split()[0]}`")

        for statement, before, after in zip(script, states, states[1:], strict=False):
            steps = 0
            while not is_done(statement, steps):
                assert state(node) == before, f"{statement}, with room for {steps} steps"
                steps += 1
            assert steps > 0 or not statement.startswith("INSERT")
            wait_for_value(lambda: state(node), after)
    node.start()
    node.wait_for()
    assert state(node) == states[-1]
