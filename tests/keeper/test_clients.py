"""Unmodified client libraries. Each is connected to the leader when that is killed, and must keep its session."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from kazoo.exceptions import NoAuthError
from kazoo.protocol.states import KazooState
from kazoo.security import CREATOR_ALL_ACL

from tests.harness.keeper import connection_string, kazoo_session
from tests.harness.process import Process
from tests.harness.waiting import PATIENCE_S, wait_until
from tests.harness.zookeeper import JARS, SMALL_JVM

PROGRAMS = Path(__file__).parent / "programs"
ZKCLI = "/usr/share/zookeeper/bin/zkCli.sh"


def class_path(*names):
    return ":".join(str(JARS / f"{name}.jar") for name in ("zookeeper", "slf4j-simple", *names))


def run_across_a_leader_change(ensemble, command, home, folder):
    """The program takes the hosts. In `home` it creates `ready`, waits for `go`, and holds `member` until its end."""
    ports = ensemble.ports()
    with kazoo_session(*ports) as observer:
        observer.create(home)
        with Process([*command, connection_string(ports)], folder / "client.log") as program:
            wait_until("the program", lambda: program.assert_running() or observer.exists(f"{home}/ready"))
            ensemble.kill_leader()
            assert observer.retry(observer.exists, f"{home}/member") is not None
            observer.create(f"{home}/go")
            assert program.wait() == 0, program.output()[-3000:]
        wait_until("its ephemeral to go", lambda: observer.exists(f"{home}/member") is None)


def test_the_c_client(ensemble, tmp_path):
    subprocess.run(["cc", "-Wall", PROGRAMS / "client.c", "-o", tmp_path / "client", "-lzookeeper_mt"], check=True)
    run_across_a_leader_change(ensemble, [tmp_path / "client"], "/c", tmp_path)


def test_the_java_client_and_curators_recipes(ensemble, tmp_path):
    jars = class_path("curator-client", "curator-framework", "curator-recipes", "guava")
    run_across_a_leader_change(
        ensemble, ["java", *SMALL_JVM, "-cp", jars, PROGRAMS / "Recipes.java"], "/java", tmp_path
    )


def test_kazoo_and_its_recipes(ensemble):
    ports = ensemble.ports()
    with ThreadPoolExecutor() as threads, kazoo_session(*ports) as first, kazoo_session(*ports) as second:
        assert first.server_version() >= (3, 8)
        states, members = [], []
        first.add_listener(states.append)
        first.add_auth("digest", "ann:secret")
        first.ensure_path("/kazoo")
        first.create("/kazoo/secret", b"mine", acl=CREATOR_ALL_ACL)
        lock = first.Lock("/kazoo/lock", "first")
        assert lock.acquire()
        waiter = threads.submit(second.Lock("/kazoo/lock", "second").acquire, timeout=PATIENCE_S)
        wait_until("a waiter for the lock", lambda: lock.contenders() == ["first", "second"])
        first.Party("/kazoo/party", "first").join()
        first.ChildrenWatch("/kazoo/party", members.append)
        first.LockingQueue("/kazoo/queue").put_all([b"one", b"two"])
        counter = first.Counter("/kazoo/counter")
        counter += 5

        ensemble.kill_leader()
        for client in (first, second):
            client.retry(client.sync, "/kazoo")

        assert first.get("/kazoo/secret")[0] == b"mine"
        with pytest.raises(NoAuthError):
            second.get("/kazoo/secret")
        assert not waiter.done()
        lock.release()
        assert waiter.result()
        party = second.Party("/kazoo/party", "second")
        party.join()
        assert sorted(party) == ["first", "second"]
        wait_until("the watch on the party", lambda: len(members[-1]) == 2)
        queue = second.LockingQueue("/kazoo/queue")
        assert [(queue.get(PATIENCE_S), queue.consume()) for _ in range(2)] == [(b"one", True), (b"two", True)]
        counter += 1
        assert counter.value == 6
        assert set(states) == {KazooState.SUSPENDED, KazooState.CONNECTED}


class Shell:
    """zkCli, typed at through a named pipe."""

    def __init__(self, process, keyboard):
        self.process = process
        self.keyboard = keyboard

    def wait_for(self, pattern, start=0):
        def shown():
            self.process.assert_running()
            return re.search(pattern, self.process.output()[start:], re.MULTILINE)

        return wait_until(f"zkCli to show {pattern!r}", shown)

    def type(self, command, answer):
        start = len(self.process.output())
        print(command, file=self.keyboard, flush=True)
        return self.wait_for(answer, start)


def test_zkcli(ensemble, tmp_path):
    ports = ensemble.ports()
    hosts = connection_string(ports)
    connected = r"Session establishment complete on server \S+:(\d+), session id = (0x\w+)"
    os.mkfifo(tmp_path / "keyboard")
    # The logger in this class path shows which member the shell is on.
    env = {"CLIENT_JVMFLAGS": " ".join([*SMALL_JVM, "-cp", class_path()])}
    with (
        Process(["sh", "-c", 'exec "$@" <keyboard', "sh", ZKCLI, "-server", hosts], tmp_path / "log", env) as process,
        (tmp_path / "keyboard").open("w") as keyboard,
    ):
        shell = Shell(process, keyboard)
        port, session = shell.wait_for(connected).groups()
        while int(port) != ports[0]:
            port, session = shell.type(f"connect {hosts}", connected).groups()
        shell.type("create /cli before", "^Created /cli$")
        shell.type("create -e -s /cli/member-", "^Created /cli/member-0000000000$")
        shell.type("create -c /cli/box", "^Created /cli/box$")
        shell.type("create -t 600000 /cli/ttl", "^Created /cli/ttl$")
        shell.type("addauth digest ann:secret\ncreate /cli/secret mine auth::cdrwa", "^Created /cli/secret$")
        shell.type("addWatch /cli/box\nget -w /cli", "^before$")

        start = len(process.output())
        with kazoo_session(*ensemble.kill_leader()) as other:
            assert shell.wait_for(connected, start)[2] == session
            other.set("/cli", b"after")
            shell.wait_for("type:NodeDataChanged path:/cli$")
            shell.type("stat /cli/member-0000000000", f"^ephemeralOwner = {session}$")
            other.create("/cli/box/new")
            shell.wait_for("type:NodeCreated path:/cli/box/new$")
            shell.type("get /cli/secret", "^mine$")
            shell.type("getAcl /cli/secret", r"^'digest,'ann:\S+=\n: cdrwa$")
            shell.type("whoami", "^digest: ann$")
            shell.type("ls /cli", r"^\[box, member-0000000000, secret, ttl\]$")
            shell.type("getAllChildrenNumber /cli", "^5$")
            shell.type("config", r"^server\.\d+=.*:participant")
            shell.type("set -v 0 /cli stale", "^version No is not valid : /cli$")
            shell.type("delete /cli", "^Node not empty: /cli$")
            shell.type("deleteall /cli\nls /cli", "^Node does not exist: /cli$")
