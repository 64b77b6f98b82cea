"""Disks, volumes and storage policies: where parts go, and how they move."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.harness.cluster import Cluster
from tests.harness.errors import refused
from tests.harness.waiting import wait_for_value, wait_until

LAYOUTS = {"small": 10**7, "wide": 0}


def disk_flags(node):
    options = {"hot": "", "cold": "", "tiny": ",max_size_bytes=1MiB", "kept": ",keep_free_space_bytes=9999TiB"}
    return [f"{name}={node.data_dir}-{name}{more}" for name, more in options.items()]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The first node's cold disk is another file system, which no hard link or rename reaches."""
    with (
        TemporaryDirectory(dir="/dev/shm") as far,
        Cluster(tmp_path_factory.mktemp("disks"), size=2, started=False) as cluster,
    ):
        Path(f"{cluster.nodes[0].data_dir}-cold").symlink_to(far)
        for node in cluster.nodes:
            node.flags["disk"] = disk_flags(node)
            node.flags["volume"] = ["fast=hot,max_data_part_size_bytes=500KiB", "slow=cold"]
            node.flags["storage-policy"] = [
                "tiered=fast+slow,move_factor=0",
                "filling=tiny+slow,move_factor=0.5",
                "cramped=tiny",
                "spilling=tiny+slow,move_factor=0",
                "skipping=kept+slow",
                "extended=default+slow,move_factor=0",
            ]
        yield cluster


@pytest.fixture
def node(pair):
    pair.heal()
    pair.nodes[0].query("DROP TABLE IF EXISTS t")
    return pair.nodes[0]


def create(node, policy, more="", layout="small", engine="MergeTree"):
    node.query(
        f"CREATE TABLE t (p UInt8, k UInt64, at DateTime DEFAULT now()) ENGINE = {engine} PARTITION BY p ORDER BY k "
        f"{more} SETTINGS storage_policy = '{policy}', min_bytes_for_wide_part = {LAYOUTS[layout]}"
    )


def insert(node, partition, rows=10):
    """A row takes about 8 bytes on disk."""
    node.query(f"INSERT INTO t (p, k) SELECT {partition}, cityHash64(number) FROM numbers({rows})")


def disks(node):
    return node.lines("SELECT disk_name FROM system.parts WHERE table = 't' AND active ORDER BY name")


def files(node):
    return [path for disk in node.data_dir.parent.glob(f"{node.name}*/data") for path in disk.glob("*/*")]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_moved_part_stays_through_merges_mutations_and_restarts(node, pair, layout):
    create(node, "tiered", layout=layout)
    insert(node, 1)
    insert(node, 2)
    node.query("ALTER TABLE t MOVE PART '1_1_1_0' TO VOLUME 'slow'")
    assert disks(node) == ["cold", "hot"]
    with refused("UNKNOWN_DISK", match="already"):
        node.query("ALTER TABLE t MOVE PARTITION 1 TO DISK 'cold'")
    paths = [f"{node.data_dir}-{disk}/data/default/t/" for disk in ("hot", "cold")]
    assert node.lines("SELECT arrayJoin(data_paths) FROM system.tables WHERE name = 't'") == paths
    assert [path.name for path in Path(paths[1]).iterdir()] == ["1_1_1_0"]
    assert not Path(paths[0], "1_1_1_0").exists()

    insert(node, 1)
    for statement in ("ALTER TABLE t UPDATE at = 5 WHERE 1", "DELETE FROM t WHERE k = cityHash64(toUInt64(0))"):
        node.query(statement)
    node.query("OPTIMIZE TABLE t PARTITION 1")
    node.query("RENAME TABLE t TO u")
    node.kill()
    pair.heal()
    node.query("RENAME TABLE u TO t")
    assert (disks(node), node.count("t WHERE at = 5")) == (["cold", "hot"], 27)
    node.query("ALTER TABLE t MOVE PARTITION 1 TO DISK 'hot'")
    assert (disks(node), node.count("t WHERE at = 5")) == (["hot", "hot"], 27)
    node.query("DROP TABLE t")
    assert files(node) == []


def test_parts_on_another_disk_are_copied_detached_frozen_and_checked(node):
    create(node, "tiered")
    insert(node, 1)
    node.query("ALTER TABLE t MOVE PARTITION 1 TO DISK 'cold'")
    for policy, disk in (("tiered", "cold"), ("default", "default")):
        node.query(f"CREATE TABLE u AS t SETTINGS storage_policy = '{policy}'")
        node.query("ALTER TABLE u ATTACH PARTITION 1 FROM t")
        assert node.query("SELECT disk_name, rows FROM system.parts WHERE table = 'u' AND active") == f"{disk}\t10"
        node.query("DROP TABLE u")
    assert node.query("CHECK TABLE t", check_query_single_value_result=1) == "1"
    node.query("ALTER TABLE t FREEZE, DETACH PARTITION 1")
    assert node.query("SELECT disk FROM system.detached_parts WHERE table = 't'") == "hot"
    node.query("ALTER TABLE t ATTACH PARTITION 1")
    assert (disks(node), node.count("t")) == (["hot"], 10)


def test_each_disk_has_detached_parts(node, pair):
    create(node, "tiered", layout="wide")
    insert(node, 1)
    insert(node, 2)
    node.query("ALTER TABLE t MOVE PARTITION 1 TO DISK 'cold'")
    hot, cold = map(Path, node.lines("SELECT arrayJoin(data_paths) FROM system.tables WHERE name = 't'"))
    for name in ("1_1_1_0", "1_7_7_0"):
        shutil.copytree(cold / "1_1_1_0", cold / "detached" / name)
    node.kill()
    (cold / "1_1_1_0" / "checksums.txt").unlink()
    pair.heal()
    node.query("ALTER TABLE t DROP PARTITION 1, DETACH PARTITION 2")
    listing = "SELECT name, disk FROM system.detached_parts WHERE table = 't' ORDER BY name"
    assert node.lines(listing) == ["1_1_1_0\tcold", "1_7_7_0\tcold", "2_2_2_0\thot", "broken_1_1_1_0\tcold"]

    # What a crash leaves of a statement on two disks: one that was not decided, and a deletion that had begun.
    node.kill()
    for shelf, batch, name in (
        (hot, f"attaching_{1:032}", "2_2_2_0"),
        (cold, f"attaching_{1:032}", "1_1_1_0"),
        (cold, f"attaching_{2:032}", "1_7_7_0"),
    ):
        (shelf / "detached" / batch).mkdir()
        (shelf / "detached" / name).rename(shelf / "detached" / batch / name)
    (hot / "detached" / f"deleting_{2:032}").mkdir()
    pair.heal()
    node.query("ALTER TABLE t ATTACH PARTITION ALL")
    assert (node.count("t"), node.lines(listing)) == (20, ["broken_1_1_1_0\tcold"])
    node.query("ALTER TABLE t DROP DETACHED PARTITION ALL", allow_drop_detached=1)
    assert [*hot.glob("detached/*"), *cold.glob("detached/*")] == []


def test_an_update_and_an_attach_keep_to_the_limits(node):
    create(node, "spilling", layout="wide")
    node.query("ALTER TABLE t ADD COLUMN v UInt64")
    node.query("INSERT INTO t SELECT 1, number, 0, cityHash64(number) FROM numbers(45000)")
    node.query("ALTER TABLE t UPDATE at = 1 WHERE 1")
    assert disks(node) == ["tiny"]
    node.query("ALTER TABLE t DETACH PARTITION 1")
    node.query("INSERT INTO t SELECT 2, number, 0, cityHash64(number) FROM numbers(45000)")
    node.query("ALTER TABLE t ATTACH PARTITION 1")
    assert disks(node) == ["cold", "tiny"]
    insert(node, 3, 20_000)
    node.query("ALTER TABLE t UPDATE v = v + 1 IN PARTITION 2 WHERE 1")
    assert (disks(node), node.count("t WHERE p = 2 AND v = cityHash64(k) + 1")) == (["cold", "cold", "tiny"], 45000)
    assert node.query("CHECK TABLE t", check_query_single_value_result=1) == "1"


def test_a_new_part_goes_to_the_first_volume_that_takes_it(node):
    create(node, "tiered")
    insert(node, 1)
    insert(node, 2, 100_000)
    assert disks(node) == ["hot", "cold"]
    node.query("DROP TABLE t")
    create(node, "skipping")
    insert(node, 1)
    assert disks(node) == ["cold"]


def test_parts_move_down_when_the_fast_disk_fills(node):
    create(node, "filling", layout="wide")
    # The room that a running insert has reserved counts as taken, and would move a part early.
    node.query("SYSTEM STOP MOVES t")
    insert(node, 1, 25_000)
    insert(node, 2, 30_000)
    insert(node, 3, 20_000)
    assert disks(node) == ["tiny"] * 3
    node.query("SYSTEM START MOVES t")
    wait_for_value(lambda: disks(node), ["tiny", "cold", "tiny"])
    tiny = "SELECT total_space, total_space - free_space FROM system.disks WHERE name = 'tiny'"
    used = node.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND disk_name = 'tiny'")
    wait_for_value(lambda: node.query(tiny), f"{1 << 20}\t{used}")


def test_a_full_policy_refuses_inserts_until_there_is_room(node):
    create(node, "cramped")
    insert(node, 1, 60_000)
    with refused("NOT_ENOUGH_SPACE", match="cramped"):
        insert(node, 2, 60_000)
    node.query("TRUNCATE TABLE t")
    insert(node, 2, 60_000)
    assert node.count("t") == 60_000


def test_ttl_moves_a_part_once_all_its_rows_are_due(node):
    create(node, "default")
    node.query("INSERT INTO t VALUES (1, 1, 1), (1, 2, now() + 9999), (2, 3, now())")
    with refused("BAD_ARGUMENTS", match="must keep the disk default"):
        node.query("ALTER TABLE t MODIFY SETTING storage_policy = 'tiered'")
    node.query("ALTER TABLE t MODIFY SETTING storage_policy = 'extended'")
    node.query("SYSTEM STOP MOVES t")
    node.query("ALTER TABLE t MODIFY TTL at + 1 TO VOLUME 'slow'")
    with refused("ABORTED"):
        node.query("ALTER TABLE t MOVE PARTITION 1 TO DISK 'cold'")
    node.query("SYSTEM START MOVES t")
    wait_for_value(lambda: disks(node), ["default", "cold"])
    assert node.query("SELECT storage_policy FROM system.tables WHERE name = 't'") == "extended"


def test_each_replica_moves_for_itself(node, pair):
    for replica in pair.nodes:
        create(replica, "tiered", "TTL at TO DISK 'cold'", engine="ReplicatedMergeTree('/disks/t', '{replica}')")
    other = pair.nodes[1]
    node.query("INSERT INTO t VALUES (1, 1, 1), (2, 2, 0)")
    other.query("SYSTEM SYNC REPLICA t")
    other.query("ALTER TABLE t MOVE PARTITION 2 TO DISK 'cold'")
    node.query("INSERT INTO t VALUES (2, 3, 0)")
    node.query("OPTIMIZE TABLE t PARTITION 2")
    wait_for_value(lambda: (disks(node), disks(other)), (["cold", "hot"], ["cold", "cold"]))
    for replica in pair.nodes:
        assert replica.lines("SELECT k FROM t ORDER BY k") == ["1", "2", "3"]
        replica.query("DROP TABLE t")


def test_reads_merges_and_mutations_go_on_during_moves(node):
    create(node, "tiered", layout="wide")
    insert(node, 1, 1000)

    def shuttle():
        for disk in ("cold", "hot") * 6:
            node.query(f"ALTER TABLE t MOVE PARTITION 1 TO DISK '{disk}'")

    with ThreadPoolExecutor(1) as pool:
        moving, rounds = pool.submit(shuttle), 0
        node.query("ALTER TABLE t UPDATE at = 0 WHERE 1")
        while rounds < 3 or not moving.done():
            rounds += 1
            node.query("ALTER TABLE t UPDATE at = at + 1 WHERE 1")
            node.query("OPTIMIZE TABLE t FINAL")
            assert node.query("SELECT count(), sum(toUInt32(at)) FROM t") == f"1000\t{1000 * rounds}"
        moving.result()
    assert disks(node) == ["hot"]


def test_a_node_does_not_start_without_a_disk_that_it_has_had(node, pair):
    create(node, "tiered")
    insert(node, 1)
    node.query("ALTER TABLE t MOVE PARTITION 1 TO DISK 'cold'")
    node.kill()

    def refusal():
        node.start()
        wait_until("the node to refuse", lambda: not node.running)
        return node.log.read_text().strip().splitlines()[-1]

    cold, flags = Path(f"{node.data_dir}-cold"), dict(node.flags)
    away = cold.rename(cold.with_name("away"))
    try:
        cold.mkdir()
        assert "The disk cold" in refusal()
        assert list(cold.iterdir()) == []
    finally:
        shutil.rmtree(cold)
        away.rename(cold)
    try:
        node.flags["disk"] = [*disk_flags(node)[2:], f"hot={cold}", f"cold={node.data_dir}-hot"]
        assert "another disk" in refusal()
        node.flags = {flag: value for flag, value in flags.items() if flag not in ("disk", "volume", "storage-policy")}
        assert "no --disk flag" in refusal()
    finally:
        node.flags = flags
    pair.heal()
    assert (disks(node), node.count("t")) == (["cold"], 10)


def test_the_policies_are_listed(node):
    listing = "SELECT volume_name, volume_priority, disks, max_data_part_size FROM system.storage_policies"
    assert node.lines(f"{listing} WHERE policy_name IN ('default', 'tiered')") == [
        "default\t1\t['default']\t0",
        "fast\t1\t['hot']\t512000",
        "slow\t2\t['cold']\t0",
    ]
