"""Debian's clickhouse-client 18.16, unmodified: an old revision of the native protocol. It has no query parameters."""

import re
import subprocess

import pytest

from tests.clients.values import SAMPLES
from tests.harness.ports import HOST
from tests.harness.process import cache_folder
from tests.harness.waiting import PATIENCE_S, wait_for_value
from tests.tools.terminal import Terminal

LATER_TYPES = re.compile("Bool|IPv|Date32|DateTime64|Map|SimpleAggregateFunction")


@pytest.fixture
def command(node):
    return [cache_folder() / "clickhouse/usr/bin/clickhouse-client", f"--host={HOST}", f"--port={node.tcp_port}"]


@pytest.fixture
def client(command, tmp_path):
    def run(sql, *flags, data=b"", status=0):
        words = [*command, *flags, "--query", sql]
        options = {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}, "timeout": PATIENCE_S}
        done = subprocess.run(words, input=data, capture_output=True, check=False, **options)
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("sample", [sample for sample in SAMPLES if not LATER_TYPES.search(sample.type)], ids=str)
def test_a_type_makes_the_round_trip(node, client, table, sample):
    sample.fill(node, table)
    # The client converts between blocks and rows. Its own parser of text is inexact for extreme floats.
    sql = f"SELECT * FROM {table} ORDER BY id FORMAT RowBinary"
    rows = client(sql)
    assert rows == node.post(sql).body
    sample.create(node, f"{table}_copy")
    client(f"INSERT INTO {table}_copy FORMAT RowBinary", data=rows)
    sample.assert_held_by(node, f"{table}_copy")


@pytest.mark.parametrize("method", [None, "lz4", "lz4hc", "zstd"])
def test_many_blocks_pass_in_each_compression(client, table, method):
    flags = ["--compression=1", f"--network_compression_method={method}"] if method else ["--compression=0"]
    rows = b"".join(b"%d\t\xff%020d\n" % (number, number) for number in range(100_000))
    client(f"CREATE TABLE {table} (n UInt32, s String) ENGINE = MergeTree ORDER BY n")
    client(f"INSERT INTO {table} FORMAT TSV", *flags, "--max_insert_block_size=30000", data=rows)
    assert client(f"SELECT * FROM {table} ORDER BY n", *flags) == rows


def test_a_script_has_a_session_defaults_and_totals(client, table):
    script = f"""
        CREATE TABLE {table} (n UInt8, m UInt8 DEFAULT n + 1) ENGINE = MergeTree ORDER BY n;
        INSERT INTO {table} VALUES (1, 5);
        INSERT INTO {table} (n) VALUES (2);
        SET max_threads = 1;
        SELECT n, sum(m) FROM {table} GROUP BY n WITH TOTALS ORDER BY n;
        USE system;
        SELECT value FROM settings WHERE name IN ('max_threads', 'max_result_rows') ORDER BY name;
    """
    assert client(script, "--multiquery", "--max_result_rows=9") == b"1\t5\n2\t3\n\n0\t8\n9\n1\n"
    assert client("SELECT * FROM nope", status=60) == b""


def test_its_shell_prints_and_cancels(node, command, tmp_path, table):
    # While a thread of the client loads completions, Ctrl-C reaches that one and cancels nothing.
    with Terminal([*command, "--disable_suggestion"], tmp_path) as terminal:
        terminal.expect(":) ")
        terminal.type("SELECT 6 * 7 AS answer\n")
        assert b"42" in terminal.expect("1 rows in set")
        terminal.expect(":) ")
        terminal.type(f"SELECT count() AS {table} FROM system.numbers\n")
        wait_for_value(lambda: node.count(f"system.processes WHERE query LIKE 'SELECT count() AS {table} %'"), 1)
        terminal.type("\x03")
        terminal.expect("Query was cancelled")
        terminal.expect(":) ")
        terminal.type("exit\n")
        assert terminal.wait() == 0
