"""Drops and partition commands of a replicated table, who leads it, and what it leaves in the keeper."""

import re
from pathlib import Path

from tests.blackbox.table import Table
from tests.harness.errors import refused
from tests.harness.waiting import assert_stays, wait_for_value, wait_until

TABLE_NODES = """
    block_numbers blocks columns leader_election log lost_part_count metadata mutations nonincrement_block_numbers
    quorum replicas temp
"""
REPLICA_NODES = """
    columns flags host is_active is_lost log_pointer max_processed_insert_time metadata metadata_version
    min_unprocessed_insert_time mutation_pointer parts queue
"""
HEADER = r"format version: 4\ncreate_time: [-\d]+ [:\d]+\nsource replica: r\d\nblock_id: .*\n"


def children(zk, path):
    zk.sync(path)
    return sorted(zk.get_children(path))


def text(zk, path):
    zk.sync(path)
    return zk.get(path)[0].decode()


def test_the_keepers_tree_has_clickhouses_layout_and_levels_off(cluster, new_table, zk):
    table, (first, second, third) = new_table, cluster.nodes
    table.create(
        cluster.nodes, "SETTINGS finished_mutations_to_keep = 1, use_minimalistic_part_header_in_zookeeper = 1"
    )
    insert = f"INSERT INTO {table} (p, id) VALUES (0, 0), (1, 1), (0, 2), (1, 3)"
    first.query(insert, insert_deduplication_token="once")
    second.query(f"ALTER TABLE {table} DELETE IN PARTITION 1 WHERE id = 1", mutations_sync=2)
    assert re.match(
        r"format version: 1\ncreate time: [-\d]+ [:\d]+\nsource replica: r2\nblock numbers count: 1\n1\t1\n"
        r"commands: \(DELETE IN PARTITION ID '1' WHERE id = 1\)\nalter version: -1\n",
        text(zk, f"{table.path}/mutations/0000000000"),
    )
    third.query(f"ALTER TABLE {table} ADD COLUMN v UInt8", alter_sync=2)
    first.query(f"ALTER TABLE {table} DROP PARTITION 0", alter_sync=2)
    second.query(f"OPTIMIZE TABLE {table} FINAL")
    third.query(f"ALTER TABLE {table} UPDATE v = 1 WHERE 1", mutations_sync=2)

    assert children(zk, table.path) == TABLE_NODES.split()
    bodies = [
        "get\n0_0_0_0\n",
        "get\n1_0_0_0\n",
        "mutate\n1_0_0_0\nto\n1_0_0_0_1\n",
        "alter\nalter_version\n1\nhave_mutation\n0\ncolumns_str_size:\n",
        "drop\n0_0_1_999999999_999999999\n",
        "merge\n1_0_0_0_1\ninto\n1_0_0_1_1\ndeduplicate: 0\n",
        "mutate\n1_0_0_1_1\nto\n1_0_0_1_2\n",
    ]
    for name, body in zip(children(zk, f"{table.path}/log"), bodies, strict=True):
        assert re.match(HEADER + body, text(zk, f"{table.path}/log/{name}"))
    assert zk.exists(f"{table.path}/metadata").version == 1
    assert "3 columns:" in text(zk, f"{table.path}/columns")
    inserted = str(zk.exists(f"{table.path}/log/log-0000000000").ctime // 1000)
    for node in cluster.nodes:
        replica = f"{table.path}/replicas/{node}"
        assert children(zk, replica) == REPLICA_NODES.split()
        assert children(zk, f"{replica}/parts") == ["1_0_0_1_2"]
        assert children(zk, f"{replica}/parts/1_0_0_1_2") == children(zk, f"{replica}/queue") == []
        values = {
            "columns": text(zk, f"{table.path}/columns"),
            "is_lost": "0",
            "log_pointer": "7",
            "max_processed_insert_time": inserted,
            "metadata_version": "1",
            "min_unprocessed_insert_time": "0",
            "mutation_pointer": "0000000001",
        }
        assert {name: text(zk, f"{replica}/{name}") for name in values} == values

    wait_for_value(lambda: children(zk, f"{table.path}/mutations"), ["0000000001"])
    wait_for_value(lambda: children(zk, f"{table.path}/block_numbers"), ["1"])

    def changes(path):
        stat = zk.exists(path)
        return [(stat.mzxid, stat.pzxid), *(changes(f"{path}/{name}") for name in children(zk, path))]

    at_rest = changes(table.path)
    assert_stays("an idle table to write nothing", lambda: changes(table.path) == at_rest, 1.2)

    # The partition counts from 0 again, and neither the old id nor the old mutation takes the new part for its own.
    assert not second.post(insert, insert_deduplication_token="once").deduplicated
    table.assert_holds(cluster.nodes, [0, 2, 3])
    assert table.parts(second) == ["0_0_0_0", "1_0_0_1_2"]
    assert third.post(insert, insert_deduplication_token="once").deduplicated


def test_dropped_rows_can_be_inserted_again_and_stay_dropped_for_a_replica_that_was_down(cluster, table):
    first, *others = cluster.nodes
    absent = next(node for node in others if node is not cluster.raft_leader())
    [second] = cluster.others(first, absent)
    table.insert(first, range(6), partitions=3, insert_quorum=3)
    table.assert_holds([absent], range(6))
    absent.kill()
    table.insert(first, [6, 7], partitions=3)
    second.query(f"TRUNCATE {table}")
    assert table.ids(second) == []

    for command in ["", "DROP PARTITION 1", "DROP PART '{}'"]:
        if command:
            part = table.parts(first)[-1]
            second.query(f"ALTER TABLE {table} {command.format(part)}")
            assert len(table.ids(second)) == 4
        assert not table.insert(first, range(6), partitions=3).deduplicated
        assert table.insert(second, range(6), partitions=3).deduplicated
        table.assert_holds([first, second], range(6))
    with refused("NO_SUCH_DATA_PART"):
        first.query(f"ALTER TABLE {table} DROP PART '0_0_0_0'")
    cluster.heal()
    table.assert_holds(cluster.nodes, range(6))


def test_partitions_are_detached_attached_replaced_and_moved_on_every_replica(cluster, table):
    (first, second, third), other = cluster.nodes, Table(f"{table}_other")
    other.create(cluster.nodes)
    table.insert(first, range(6), partitions=3)
    first.query(f"ALTER TABLE {table} DELETE WHERE id = 3", mutations_sync=0)
    second.query(f"ALTER TABLE {table} DETACH PARTITION 0", alter_sync=2)
    assert [table.ids(node) for node in cluster.nodes] == [[1, 2, 4, 5]] * 3
    third.query(f"ALTER TABLE {table} ATTACH PARTITION 0")
    with refused("DUPLICATE_DATA_PART"):
        first.query(f"ALTER TABLE {table} ATTACH PARTITION 0")
    table.assert_holds(cluster.nodes, [0, 1, 2, 4, 5])

    other.insert(first, [7, 8], partitions=3)
    second.query(f"ALTER TABLE {table} ON CLUSTER default ATTACH PARTITION 2 FROM {other}")
    third.query(f"ALTER TABLE {table} REPLACE PARTITION 1 FROM {other}")
    table.assert_holds(cluster.nodes, [0, 2, 5, 7, 8])
    second.query(f"ALTER TABLE {table} MOVE PARTITION 2 TO TABLE {other}")
    table.assert_holds(cluster.nodes, [0, 7])
    other.assert_holds(cluster.nodes, [2, 5, 7, 8, 8])
    first.query(f"OPTIMIZE TABLE {table} FINAL")


def test_a_replica_can_be_kept_from_leading_and_from_merging(cluster, new_table):
    table, (first, second, third) = new_table, cluster.nodes
    settings = "SETTINGS execute_merges_on_single_replica_time_threshold = 600, min_bytes_for_wide_part = 0"
    first.query(table.definition(settings=f"{settings}, replicated_can_become_leader = 0"))
    for node in (second, third):
        node.query(table.definition(settings=settings))
        table.wait_until_active(node, cluster.nodes.index(node) + 1)
    assert table.leader(cluster.nodes) is second
    second.query(f"ALTER TABLE {table} MODIFY SETTING replicated_can_become_leader = 0", alter_sync=2)
    wait_for_value(lambda: [table.status(node, "is_leader") for node in cluster.nodes], ["0", "0", "1"])
    assert [table.status(node, "can_become_leader") for node in cluster.nodes] == ["0", "0", "1"]

    table.insert(first, range(3), insert_quorum=3)
    third.query(f"SYSTEM STOP MERGES {table}")
    with refused("TIMEOUT_EXCEEDED"):
        first.query(f"OPTIMIZE TABLE {table} FINAL", receive_timeout=1)
    assert table.parts(first) == ["0_0_0_0"]
    third.query(f"SYSTEM START MERGES {table}")
    table.assert_holds(cluster.nodes, range(3))
    assert table.wait_for_equal_parts(cluster.nodes) == ["0_0_0_1"]


def test_a_flag_makes_a_replica_check_and_restore_its_parts(cluster, new_table, zk):
    table, damaged = new_table, cluster.nodes[1]
    table.create(cluster.nodes, "SETTINGS min_bytes_for_wide_part = 0")
    table.insert(damaged, range(3), insert_quorum=3)
    table.assert_holds(cluster.nodes, range(3))
    file = Path(damaged.query(f"SELECT path FROM system.parts WHERE table = '{table}'")) / "id.bin"
    file.write_bytes(bytes(byte ^ (at == 0) for at, byte in enumerate(file.read_bytes())))
    with refused("CHECKSUM_DOESNT_MATCH"):
        table.ids(damaged)

    flags = f"{table.path}/replicas/{damaged}/flags"
    zk.create(f"{flags}/force_restore_data")
    wait_until("the flag to go", lambda: not children(zk, flags))
    table.assert_holds(cluster.nodes, range(3))
