"""`rafthouse keeper-import`, on directories that real ZooKeeper writes."""

import gzip
import random
import shutil
import struct
import subprocess
import zlib
from dataclasses import dataclass
from pathlib import Path

import pytest
from kazoo.exceptions import NoAuthError
from kazoo.protocol.serialization import Create
from kazoo.security import OPEN_ACL_UNSAFE, make_acl, make_digest_acl

from tests.harness.cluster import Cluster
from tests.harness.keeper import kazoo_session
from tests.harness.ports import HOST
from tests.harness.process import built_binary
from tests.harness.waiting import PATIENCE_S, wait_until
from tests.harness.zookeeper import SMALL_JVM, ZooKeeper

OWNER = make_digest_acl("ann", "pw", all=True)
FOLDERS = [f"/churn/{number}" for number in range(20)]
COUNTED = ["/", "/queue", "/locks", "/container", *FOLDERS]
# Left out of comparisons: the built-in znodes, and a parent whose TTL child is about to go.
VOLATILE = {"/zookeeper", "/keeper", "/expiring"}
SEAL_SIZE, DIGEST_SIZE = 13, 20


class CreateContainer(Create):
    type = 19


class CreateWithTtl(Create):
    type = 21

    def serialize(self):
        return super().serialize() + struct.pack("!q", int(self.data))


def send(client, request):
    """For requests that kazoo has no method for."""
    result = client.handler.async_result()
    client._call(request, result)
    return result.get()


def read_tree(port):
    """Data, Stat and ACL by path."""
    tree, level = {}, ["/"]
    with kazoo_session(port) as client:
        client.add_auth("digest", "ann:pw")
        client.sync("/")
        while level:
            asked = [(client.get_async(at), client.get_acls_async(at), client.get_children_async(at)) for at in level]
            below = []
            for path, (data, acls, children) in zip(level, asked, strict=True):
                tree[path] = (*data.get(), acls.get()[0])
                below += [f"{path.rstrip('/')}/{name}" for name in children.get()]
            level = [path for path in below if path not in VOLATILE]
    # The keeper has one more built-in znode.
    tree["/"] = (tree["/"][0], tree["/"][1]._replace(numChildren=None), tree["/"][2])
    return tree


def next_numbers(port):
    with kazoo_session(port) as client:
        return [client.create(f"{path.rstrip('/')}/next-", sequence=True) for path in COUNTED]


def write_one_of_each(client):
    client.add_auth("digest", "ann:pw")
    client.set("/", b"root")
    for path, data in [("/null", None), ("/empty", b""), ("/größe", bytes(range(256))), ("/large", b"x" * 900_000)]:
        client.create(path, data)
    # Between a znode and its children in byte order.
    client.create("/queue-b/child", makepath=True)
    client.delete(client.create("/queue/job-", sequence=True, makepath=True))
    client.create("/secret", b"data", acl=[OWNER, make_acl("ip", "10.0.0.0/8", read=True)], include_data=True)
    client.set_acls("/empty", [OWNER, make_acl("world", "anyone", read=True)])
    send(client, CreateContainer("/container", b"", OPEN_ACL_UNSAFE, 4))
    client.create("/container/child")
    client.create("/expiring")
    for path, ttl_ms in [("/lasting", b"86400000"), ("/expiring/soon", b"1")]:
        send(client, CreateWithTtl(path, ttl_ms, OPEN_ACL_UNSAFE, 5))


def churn(client, seed, requests):
    """Pipelined, so that the tree changes while it is saved. Many of the requests fail, which is logged too."""
    choice, replies = random.Random(seed), []
    for folder in FOLDERS:
        client.ensure_path(folder)
    for number in range(requests):
        path, data = f"{choice.choice(FOLDERS)}/{choice.randrange(50)}", choice.randbytes(200)
        match choice.randrange(7):
            case 0 | 1:
                replies.append(client.create_async(path, data))
            case 2:
                replies.append(client.create_async(f"{path}-", data, sequence=True))
            case 3:
                replies.append(client.delete_async(path))
            case 4:
                replies.append(client.set_async(path, data))
            case 5:
                acls = [*OPEN_ACL_UNSAFE, make_digest_acl(f"user{number}", "pw", read=True)]
                replies.append(client.set_acls_async(path, acls))
            case 6:
                multi = client.transaction()
                multi.check(path, -1)
                multi.delete(path)
                multi.create(path, data)
                multi.set_data(path, data * 2)
                replies.append(multi.commit_async())
    for reply in replies:
        assert reply.wait(PATIENCE_S)


@dataclass
class Source:
    data: Path
    logs: Path
    tree: dict
    next_numbers: list

    def files(self, kind):
        found = (self.logs if kind == "log" else self.data).glob(f"version-2/{kind}.*")
        return sorted(found, key=zxid_of)

    def words(self):
        return ["--from", self.data, "--log-dir", self.logs]


def zxid_of(file):
    return int(file.name.split(".")[1], 16)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A server that was killed while a session held an ephemeral znode."""
    folder = tmp_path_factory.mktemp("original")
    settings = f"dataLogDir={folder / 'logs'}\nsnapCount=500\npreAllocSize=1024\n"
    flags = [*SMALL_JVM, "-Dznode.container.checkIntervalMs=86400000"]
    with ZooKeeper(folder, 1, flags, settings) as zookeeper:
        server = zookeeper.nodes[0]
        with kazoo_session(server.keeper_port) as client:
            write_one_of_each(client)
            churn(client, 1, 3000)
            # No snapshot follows another within 250 transactions, so those below are in the log alone.
            files = Source(server.home, folder / "logs", {}, [])
            earlier = files.files("snapshot")
            while files.files("snapshot") == earlier:
                assert all(reply.get() for reply in [client.set_async("/churn", b"") for _ in range(20)])
            with kazoo_session(server.keeper_port) as leaver:
                leaver.create("/closed/lock", ephemeral=True, makepath=True)
            client.create("/locks/held", ephemeral=True, makepath=True)
            files.tree = read_tree(server.keeper_port)
            wait_until("the last snapshot", lambda: files.files("snapshot")[-1].read_bytes().endswith(b"\0\0\0\1/"))
            server.kill()
            source = copy(files, folder / "copy")
            zookeeper.heal()
            source.next_numbers = next_numbers(server.keeper_port)
    return source


def copy(source, folder):
    data, logs = shutil.copytree(source.data, folder / "data"), shutil.copytree(source.logs, folder / "logs")
    return Source(data, logs, source.tree, source.next_numbers)


@pytest.fixture
def source(original, tmp_path):
    return copy(original, tmp_path / "source")


def run_import(data_dir, *words):
    command = [built_binary("rafthouse", "debug"), "keeper-import", "--data-dir", data_dir, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)


def import_cleanly(data_dir, *words):
    """A tree that differs from the digest in ZooKeeper's log would bring a warning."""
    done = run_import(data_dir, *words)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def assert_refused(tmp_path, words, cause):
    done = run_import(tmp_path / "refused", *words)
    assert done.returncode == 1
    assert cause in done.stderr
    assert not (tmp_path / "refused/keeper").exists()


def assert_same_tree(port, source):
    actual, expected = read_tree(port), dict(source.tree)
    del expected["/locks/held"]
    (data, stat, acls), closed_at = expected["/locks"], actual["/locks"][1].pzxid
    assert closed_at > stat.pzxid
    expected["/locks"] = (data, stat._replace(numChildren=0, cversion=stat.cversion + 1, pzxid=closed_at), acls)
    assert actual == expected


def assert_imports_whole(tmp_path, source, warning):
    with Cluster(tmp_path, commands=["keeper"], started=False) as cluster:
        done = run_import(cluster.nodes[0].data_dir, *source.words())
        assert done.returncode == 0
        assert warning in done.stderr
        assert "digest" not in done.stderr
        cluster.heal()
        assert_same_tree(cluster.nodes[0].keeper_port, source)


@pytest.mark.parametrize("size", [1, 3])
def test_a_cluster_starts_with_every_znode(source, tmp_path, size):
    with Cluster(tmp_path, commands=["keeper"] * size, started=False) as cluster:
        first, *others = cluster.nodes
        report = import_cleanly(first.data_dir, *source.words())
        assert "Ephemeral znodes dropped: 1\n" in report
        for node in cluster.nodes:
            node.flags.pop("peers", None)
        for node in others:
            node.flags["join"] = f"{HOST}:{first.peer_port}"
        cluster.heal()
        for node in cluster.nodes:
            assert_same_tree(node.keeper_port, source)
        assert next_numbers(cluster.nodes[-1].keeper_port) == source.next_numbers

        cluster.kill_all()
        assert "already belongs to a cluster" in run_import(first.data_dir, *source.words()).stderr
        cluster.heal()
        with kazoo_session(cluster.nodes[-1].keeper_port) as client:
            assert client.set("/null", b"").mzxid > max(max(it.mzxid, it.pzxid) for _, it, _ in source.tree.values())
            with pytest.raises(NoAuthError):
                client.get("/secret")
            for child in client.get_children("/container"):
                client.delete(f"/container/{child}")
            wait_until("the reaper", lambda: not client.exists("/container") and not client.exists("/expiring/soon"))
            assert client.exists("/lasting")


def test_every_snapshot_leads_to_the_same_tree(source, tmp_path):
    def ends_later(snapshot):
        return struct.unpack("!q", snapshot.read_bytes()[-SEAL_SIZE - DIGEST_SIZE :][:8])[0] > zxid_of(snapshot)

    snapshots = source.files("snapshot")
    fuzzy = [snapshot for snapshot in snapshots if ends_later(snapshot)]
    assert fuzzy, "no snapshot was written while the tree changed"
    for snapshot in reversed(snapshots):
        assert f"{snapshot}\n" in import_cleanly(tmp_path / snapshot.name, *source.words())
        # The digest leaves out ACLs.
        if snapshot == fuzzy[-1]:
            assert_imports_whole(tmp_path, source, "")
        snapshot.unlink()
    assert_refused(tmp_path, source.words(), "no valid snapshot")


def test_an_ensembles_member_is_imported_across_a_change_of_leader(tmp_path):
    with ZooKeeper(tmp_path, 3, [*SMALL_JVM, "-Dznode.container.checkIntervalMs=100"], "preAllocSize=1024\n") as zk:
        for seed in range(2):
            leader = zk.raft_leader()
            with kazoo_session(leader.keeper_port) as client:
                churn(client, seed, 200)
                send(client, CreateContainer("/container", b"", OPEN_ACL_UNSAFE, 4))
                client.delete(client.create("/container/child"))
                wait_until("the reaper", lambda: not client.exists("/container"))
            expected = read_tree(leader.keeper_port)
            leader.kill()
            if seed == 0:
                zk.heal()
    assert len({stat.mzxid >> 32 for path, (_, stat, _) in expected.items() if path != "/"}) == 2
    with Cluster(tmp_path, commands=["server"], started=False) as cluster:
        node = cluster.nodes[0]
        import_cleanly(node.data_dir, "--from", leader.home / "version-2")
        cluster.heal()
        actual = read_tree(node.keeper_port)
        # A server keeps znodes of its own too.
        assert {path: actual[path] for path in expected if path != "/"} | {"/": expected["/"]} == expected


def flip(file, offset):
    content = bytearray(file.read_bytes())
    content[offset] ^= 0x10
    file.write_bytes(content)


def cut(file, size):
    file.write_bytes(file.read_bytes()[:size])


def written_size(log):
    return len(log.read_bytes().rstrip(b"\0"))


def test_damaged_snapshots_are_skipped(source, tmp_path):
    *_, oldest, older, newest = source.files("snapshot")
    flip(newest, 5000)
    cut(older, 5000)
    cut(oldest, 0)
    assert_imports_whole(tmp_path, source, f"{newest.name}: skipped, as its checksum is wrong")


def test_a_tree_that_differs_from_the_logs_digest_brings_a_warning(source, tmp_path):
    newest = source.files("snapshot")[-1]
    altered = newest.read_bytes()[:-SEAL_SIZE].replace(b"x" * 100, b"y" * 100, 1)
    newest.write_bytes(altered + struct.pack("!qi", zlib.adler32(altered), 1) + b"/")
    assert "differs from the digest" in run_import(tmp_path / "node", *source.words()).stderr


def test_a_half_written_last_record_is_dropped(source, tmp_path):
    log = source.files("log")[-1]
    with log.open("r+b") as file:
        file.seek(written_size(log))
        file.write(log.read_bytes()[16:50])
    assert_imports_whole(tmp_path, source, "half written")


def test_a_damaged_or_missing_part_of_the_log_is_refused(source, tmp_path):
    for snapshot in source.files("snapshot")[1:]:
        snapshot.unlink()
    log, words = source.files("log")[1], [*source.words(), "--accept-loss"]
    flip(log, written_size(log) // 2)
    assert_refused(tmp_path, words, f"{log.name}: the record at byte")
    log.unlink()
    assert_refused(tmp_path, words, "transactions are missing")


def test_a_log_that_ends_before_the_snapshot_is_refused(source, tmp_path):
    flip(source.files("snapshot")[-1], 5000)
    for log in source.files("log")[-2:]:
        log.unlink()
    assert_refused(tmp_path, [*source.words(), "--accept-loss"], "the log ends at zxid")


def test_a_log_that_is_cut_short_needs_consent(source, tmp_path):
    log = source.files("log")[-1]
    cut(log, written_size(log) - 5)
    assert_refused(tmp_path, source.words(), f"{log.name}: the file is cut short")
    done = run_import(tmp_path / "accepted", *source.words(), "--accept-loss")
    assert done.returncode == 0
    assert "writes may be lost" in done.stderr


def test_a_forgotten_log_directory_is_noticed(source, tmp_path):
    assert_refused(tmp_path, ["--from", source.data], "--log-dir")
    assert_refused(tmp_path, ["--from", tmp_path / "nowhere"], "nowhere: No such file")


@pytest.mark.parametrize(("method", "name"), [("gz", "gzip"), ("snappy", "snappy")])
def test_a_compressed_snapshot_is_refused_by_name(source, tmp_path, method, name):
    newest = source.files("snapshot")[-1]
    newest.rename(f"{newest}.{method}")
    assert_refused(tmp_path, source.words(), f"compressed with {name}")


def test_gunzip_makes_a_compressed_snapshot_readable(tmp_path):
    sasl = "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider\n"
    zookeeper = ZooKeeper(tmp_path, 1, settings=f"{sasl}snapshot.compression.method=gz\npreAllocSize=1024\n")
    with zookeeper, kazoo_session(zookeeper.nodes[0].keeper_port) as client:
        client.create("/kerberos", acl=[*OPEN_ACL_UNSAFE, make_acl("sasl", "ann", read=True)])
    home = zookeeper.nodes[0].home
    assert_refused(tmp_path, ["--from", home], "gunzip")
    for packed in home.glob("version-2/*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    done = run_import(tmp_path / "accepted", "--from", home)
    assert done.returncode == 0
    assert "Znodes imported: 1\n" in done.stdout
    assert 'scheme "sasl", such as that of "/kerberos"' in done.stderr


def test_a_directory_with_other_files_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes").touch()
    done = run_import(tmp_path, "--from", tmp_path)
    assert done.returncode == 1
    assert "is not a node's directory" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]
