"""SELECT through Distributed tables. `SHARD_SEEDS=5000` or `SHARD_SEEDS=17..18` chooses the random queries."""

import http.client
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.differential import tables
from tests.differential.compare import Difference, difference
from tests.differential.run import ANSWERED_ALIKE, FAILED_ALIKE, Systems, answer, load_rafthouse
from tests.differential.tree import Node
from tests.harness.errors import QueryError, refused
from tests.harness.ports import HOST
from tests.harness.waiting import wait_for_value

_first, _, _end = os.environ.get("SHARD_SEEDS", "150").rpartition("..")
SEEDS = range(int(_first or 0), int(_end))


class ShardsAndOneTable(Systems):
    """Both are rafthouse, so no difference is excused."""

    def judge(self, query: Node) -> Difference | str:
        ours = answer(self.ours, query)
        found = difference(query, ours, answer(self.theirs, query))
        return found or (FAILED_ALIKE if isinstance(ours, QueryError) else ANSWERED_ALIKE)


def test_random_queries_get_the_answers_of_one_table(db):
    for statement in tables.statements():
        if created := re.match(r"CREATE TABLE (\w+) (.*)", statement):
            name, definition = created.groups()
            db.query(f"CREATE TABLE {name}_share ON CLUSTER trio {definition}", **{tables.SETTING: 1})
            statement = f"CREATE TABLE {name} AS {name}_share ENGINE = Distributed(trio, {db}, {name}_share, rand())"
        db.query(statement, **{tables.SETTING: 1})
    assert db.query("SELECT uniqExact(_shard_num) FROM t") == "3"
    outcome = ShardsAndOneTable(lambda sql: db.post(sql).body, load_rafthouse(db.nodes[0])).play(SEEDS)
    if outcome.findings:
        pytest.fail("\n".join(map(str, [*outcome.findings, outcome])), pytrace=False)
    assert len(SEEDS) < 100 or outcome.verdicts[ANSWERED_ALIKE] >= 0.93 * len(SEEDS), str(outcome)


def test_only_states_and_first_rows_move_between_nodes(db):
    rows = 30_000
    db.create("id UInt64, noise UInt64")
    db.query(f"INSERT INTO d SELECT number, intHash64(number) FROM numbers({rows})")

    def moved(sql):
        """The answer, and the bytes that all nodes have received for it."""

        def received():
            return sum(node.metrics()["rafthouse_shard_bytes_received_total"] for node in db.nodes)

        before = received()
        # No shard of `trio` is on this node.
        response = db.post(sql, db.nodes[1])
        assert response.summary["read_rows"] >= rows
        return response.text, received() - before

    source = f"(SELECT number AS id, intHash64(number) AS noise FROM numbers({rows}))"
    for sql in [
        "SELECT id % 10 AS k, count(), sum(noise), avg(id), uniqExact(noise % 5) FROM {} GROUP BY k ORDER BY k",
        "SELECT id % 2 AS a, id % 3 AS b, max(noise) FROM {} GROUP BY a, b WITH CUBE ORDER BY ALL",
        "SELECT id, noise FROM {} ORDER BY noise DESC LIMIT 5 OFFSET 2",
        "SELECT id FROM {} ORDER BY noise LIMIT 2 BY id % 4",
        "SELECT DISTINCT noise FROM {} ORDER BY noise LIMIT 3",
        "SELECT id FROM {} WHERE noise % 10000 IN (SELECT number FROM numbers(2)) ORDER BY id",
        "SELECT number % 2, sum(noise) FROM {} AS l JOIN numbers(50) AS r ON id % 99 = number GROUP BY 1 ORDER BY 1",
    ]:
        found, size = moved(sql.format("d"))
        assert found == db.query(sql.format(source)), sql
        assert size < 15_000, sql
    assert moved("SELECT sum(noise) FROM (SELECT noise, row_number() OVER () AS n FROM d) WHERE n > 0")[1] > 8 * rows
    # So many rows are aggregated on several threads of each shard.
    groups = "SELECT number % 7 AS k, count(), max(number) FROM cluster(trio, numbers_mt(140000)) GROUP BY k ORDER BY k"
    assert db.rows(groups) == [f"{k} 60000 {139993 + k}" for k in range(7)]
    top = json.loads(db.query("SELECT id FROM d ORDER BY noise LIMIT 1 FORMAT JSON"))
    assert top["rows_before_limit_at_least"] == rows


def test_functions_tell_of_the_node_that_has_the_row(db):
    db.create()
    db.insert(range(6))
    names = "SELECT _shard_num, hostName(), getMacro('zone'), groupArray(id) FROM d GROUP BY ALL ORDER BY 1"
    assert db.rows(names) == ["1 r1 west [0,3]", "2 r3 west [1,4]", "3 r4 east [2,5]"]
    assert db.rows("SELECT id FROM d WHERE hostname() = 'r4' ORDER BY id") == ["2", "5"]
    assert db.rows("SELECT hostName(), count() FROM d", db.nodes[1]) == ["r2 6"]
    assert db.rows("SELECT * FROM d WHERE _part = 'all_1_1_0' AND id = 1") == ["1"]

    everywhere = "SELECT _shard_num, hostName(), getMacro('shard') FROM clusterAllReplicas(default, system.one)"
    assert sorted(db.rows(everywhere)) == ["1 r1 1", "2 r2 1", "3 r3 2", "4 r4 2"]
    assert db.query("SELECT groupUniqArray(getMacro('shard')) FROM cluster()") in ("['1','2']", "['2','1']")
    for arguments in [f"trio, {db}.t", f"'trio', '{db}', 't'", f"trio, '{db}.t'", "trio, currentDatabase(), t, id"]:
        assert db.query(f"SELECT sum(id) FROM cluster({arguments}) PREWHERE id < 5", db.nodes[1]) == "10"
    assert db.query("SELECT sum(number) FROM cluster(trio, numbers(4))") == "18"
    assert db.query(f"SELECT sum(n) FROM cluster(trio, view(SELECT max(id) AS n FROM {db}.t))") == "12"


def test_the_clock_and_subqueries_have_one_value(db):
    db.create()
    db.insert(range(9))
    db.query("CREATE VIEW timed ON CLUSTER trio AS SELECT now64(9) AS time")
    assert db.query(f"SELECT groupUniqArray(time) = [now64(9)] FROM cluster(trio, {db}.timed)") == "1"
    assert db.query("SELECT uniqExact(id * 0 + (SELECT rand64())), uniqExact(id * 0 + randConstant()) FROM d") == "1\t1"
    for word in ["", "GLOBAL"]:
        assert db.query(f"SELECT count() FROM d WHERE id {word} IN (SELECT id + 1 FROM d)") == "8"
        assert db.query(f"SELECT count() FROM d AS l {word} JOIN d AS r ON l.id = r.id + 1") == "8"
    # A table that is not Distributed is this node's.
    assert db.rows("SELECT id FROM d WHERE id - 1 IN t ORDER BY id") == ["1", "4", "7"]


def test_final_and_sample_are_carried_out_by_the_shards(db):
    db.create("id UInt64, n UInt8", engine="ReplacingMergeTree(n) ORDER BY intHash32(id) SAMPLE BY intHash32(id)")
    db.query("CREATE TABLE whole AS t")
    db.query("SYSTEM STOP MERGES ON CLUSTER trio t")
    for table in ["d", "whole"]:
        for n in [1, 2]:
            db.query(f"INSERT INTO {table} SELECT number, {n} FROM numbers(300)")
    assert db.rows("SELECT count(), min(n) FROM d FINAL") == ["300 2"]
    assert db.rows("SELECT count(), uniqExact(id) FROM d FINAL PREWHERE n = 1 AND _shard_num < 3") == ["200 200"]
    assert db.rows(f"SELECT count(), min(n) FROM cluster(trio, {db}.t) FINAL") == ["300 2"]
    assert db.rows("SELECT count(), min(n) FROM d", final=1) == ["300 2"]
    sampled = "SELECT count(), sum(id), any(_sample_factor) FROM {} FINAL SAMPLE 1/4 OFFSET 1/2"
    assert db.query(sampled.format("d")) == db.query(sampled.format("whole"))
    assert db.query("SELECT count() FROM cluster(trio, numbers(2))", final=1) == "6"
    with refused("ILLEGAL_FINAL"):
        db.query("SELECT count() FROM cluster(trio, system.one) FINAL")
    with refused("SAMPLING_NOT_SUPPORTED"):
        db.query("SELECT count() FROM cluster(trio, system.one) SAMPLE 0.5")


def test_the_sharding_key_skips_shards_only_on_request(db):
    db.create()
    db.insert(range(9))
    skipping = {"optimize_skip_unused_shards": 1}
    for condition, shards, ids in [
        ("id = 4", "[2]", "4"),
        ("id IN (3, 5) OR id = 6", "[1, 3]", "3 5 6"),
        ("id IN (SELECT 7) AND id > 0", "[2]", "7"),
        ("id = 4 OR id > 7", "[1, 2, 3]", "4 8"),
        ("id NOT IN (0, 1, 2, 3, 4, 5, 6)", "[1, 2, 3]", "7 8"),
        ("_shard_num = 3", "[3]", "2 5 8"),
    ]:
        sql = f"SELECT id FROM d WHERE {condition} ORDER BY id"
        assert db.plan(sql, **skipping) == f"shards={shards}, steps=[Filter, Sort]", condition
        assert db.rows(sql, **skipping) == ids.split()
    assert db.rows("SELECT count() FROM d WHERE _shard_num = 9 GROUP BY GROUPING SETS ((id), ())") == ["0"]
    with refused("UNABLE_TO_SKIP_UNUSED_SHARDS"):
        db.query("SELECT id FROM d WHERE id > 4", force_optimize_skip_unused_shards=1, **skipping)
    # The key would have put this row elsewhere.
    db.query("INSERT INTO t VALUES (4)")
    assert db.query("SELECT count() FROM d WHERE id = 4") == "2"


def test_shards_keep_to_the_querys_limits_and_stop_with_it(db):
    first, _, third, _ = db.nodes
    endless = "cluster(trio, system.numbers)"

    def running(query_id):
        return sum(node.count(f"system.processes WHERE startsWith(query_id, '{query_id}:')") for node in db.nodes)

    with refused("TIMEOUT_EXCEEDED"):
        db.query(f"SELECT sum(number) FROM {endless}", max_execution_time=0.2)
    with refused("MEMORY_LIMIT_EXCEEDED", match="Shard"):
        db.query(f"SELECT groupArray(number) FROM {endless}", max_memory_usage=1_000_000)
    with refused("FUNCTION_THROW_IF_VALUE_IS_NON_ZERO", match="Shard 2, on r3"):
        db.query("SELECT throwIf(hostName() = 'r3') FROM cluster(trio, system.one)")
    assert db.query("SELECT count() FROM cluster(trio, numbers(5))", limit=1, max_result_rows=1) == "15"
    assert len(db.rows(f"SELECT number FROM {endless} LIMIT 4")) == 4

    with ThreadPoolExecutor() as pool:
        killed = pool.submit(db.query, f"SELECT sum(sleep(0.05)) FROM {endless}", query_id="killed")
        wait_for_value(lambda: running("killed"), 3)
        first.query("KILL QUERY WHERE query_id = 'killed'")
        with refused("QUERY_WAS_CANCELLED"):
            killed.result()
    wait_for_value(lambda: running("killed"), 0)

    with closing(http.client.HTTPConnection(HOST, first.http_port)) as client:
        client.request("POST", "/?query_id=unread", f"SELECT rand64() FROM {endless} FORMAT RowBinary")
        assert client.getresponse().read(8)
        seen = [None]

        def has_stalled():
            seen.append(third.query("SELECT read_rows FROM system.processes WHERE query_id LIKE 'unread:%'"))
            return len(set(seen[-4:])) == 1 and seen[-1] != ""

        wait_for_value(has_stalled, True)
    wait_for_value(lambda: running("unread"), 0)


def test_distributed_tables_may_be_stacked_but_not_looped(db):
    db.create()
    db.query("CREATE TABLE upper ON CLUSTER default AS t ENGINE = Distributed(default, '', d, id)")
    db.query("INSERT INTO upper VALUES (1), (2), (3)")
    # Both shards of `default` read all of `d`.
    assert db.rows("SELECT hostName(), count() FROM upper GROUP BY 1 ORDER BY 1") == ["r1 2", "r3 2", "r4 2"]
    with refused("TOO_LARGE_DISTRIBUTED_DEPTH"):
        db.query("SELECT * FROM upper", max_distributed_depth=1)

    with refused("INFINITE_LOOP"):
        db.query("CREATE TABLE own (id UInt64) ENGINE = Distributed(trio, currentDatabase(), own)")
    for one, other in ["ab", "ba"]:
        db.query(f"CREATE TABLE {one} ON CLUSTER trio (id UInt64) ENGINE = Distributed(trio, {db}, {other}, id)")
    for statement in ["SELECT * FROM a", "INSERT INTO a VALUES (1)"]:
        with refused("INFINITE_LOOP"):
            db.query(statement)


def test_definitions_are_checked_and_completed(db):
    db.query("CREATE TABLE t ON CLUSTER trio (id UInt32, n UInt8 DEFAULT 7) ENGINE = MergeTree ORDER BY id")
    # This node has no `t`.
    db.query("CREATE TABLE d ENGINE = Distributed(trio, currentDatabase(), t, id)", db.nodes[1])
    shown = db.query(
        "SELECT create_table_query FROM system.tables WHERE name = 'd' AND database = currentDatabase()", db.nodes[1]
    )
    assert "`n` UInt8 DEFAULT 7" in shown
    assert shown.replace("\\", "").endswith(f"Distributed('trio', '{db}', 't', id)")

    db.query("CREATE TABLE d (id Int64) ENGINE = Distributed(trio, currentDatabase(), t, id)")
    db.insert([1, 2])
    assert db.rows("SELECT toTypeName(id), sum(-id) FROM d") == ["Int64 -3"]
    db.query("ALTER TABLE d ADD COLUMN n UInt8, ADD COLUMN absent UInt8")
    assert db.query("SELECT sum(n) FROM d") == "14"
    for statement, error in [
        ("SELECT absent FROM d", "UNKNOWN_IDENTIFIER"),
        ("ALTER TABLE d DROP COLUMN id", "ALTER_OF_COLUMN_IS_FORBIDDEN"),
        ("ALTER TABLE d DELETE WHERE 1", "NOT_IMPLEMENTED"),
        ("SELECT * FROM cluster(trio, system.nope)", "UNKNOWN_TABLE"),
        ("SELECT * FROM remote('', system.one)", "NOT_IMPLEMENTED"),
        ("SELECT * FROM cluster(nope, system.one)", "CLUSTER_DOESNT_EXIST"),
    ]:
        with refused(error):
            db.query(statement)
    for arguments, error in [
        ("trio, x", "NUMBER_OF_ARGUMENTS_DOESNT_MATCH"),
        ("nope, x, t", "CLUSTER_DOESNT_EXIST"),
        ("'{nope}', x, t", "NO_ELEMENTS_IN_CONFIG"),
        ("1, x, t", "BAD_ARGUMENTS"),
        ("trio, x, t, toString(id)", "TYPE_MISMATCH"),
        ("trio, x, t, toSecond(now())", "BAD_ARGUMENTS"),
        ("trio, x, t, id, 'policy'", "NOT_IMPLEMENTED"),
    ]:
        with refused(error):
            db.query(f"CREATE TABLE bad (id UInt8) ENGINE = Distributed({arguments})")
