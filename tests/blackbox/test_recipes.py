"""kazoo's own recipes, with each contender on another node of a cluster that also serves tables."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.harness.keeper import kazoo_session
from tests.harness.waiting import PATIENCE_S, wait_for_value


@pytest.fixture
def clients(cluster):
    with ExitStack() as stack:
        yield [stack.enter_context(kazoo_session(node.keeper_port)) for node in cluster.nodes]


def test_a_lock_excludes(clients):
    clients[0].create("/total", b"0")

    def add_ten(client):
        lock = client.Lock("/lock")
        for _ in range(10):
            assert lock.acquire(timeout=PATIENCE_S)
            # No version check: only the lock keeps an update from being lost.
            client.set("/total", b"%d" % (int(client.get("/total")[0]) + 1))
            lock.release()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_ten, clients))
    clients[0].sync("/total")
    assert clients[0].get("/total")[0] == b"30"


def test_a_lock_passes_on_when_its_holders_session_ends(clients):
    holder, waiter, observer = clients
    assert holder.Lock("/held", "holder").acquire(timeout=PATIENCE_S)
    assert not waiter.Lock("/held").acquire(blocking=False)
    with ThreadPoolExecutor(1) as pool:
        acquired = pool.submit(waiter.Lock("/held", "waiter").acquire, timeout=PATIENCE_S)
        wait_for_value(observer.Lock("/held").contenders, ["holder", "waiter"])
        assert not acquired.done()
        holder.stop()
        assert acquired.result()


def test_an_election_has_one_leader_at_a_time_in_order_of_arrival(clients):
    elected = queue.Queue()
    resign = threading.Semaphore(0)
    names = ["a", "b", "c"]

    def lead(name):
        elected.put(name)
        resign.acquire(timeout=PATIENCE_S)

    observed = clients[0].Election("/election")
    for count, (client, name) in enumerate(zip(clients, names, strict=True), start=1):
        threading.Thread(target=client.Election("/election", name).run, args=(lead, name), daemon=True).start()
        wait_for_value(observed.contenders, names[:count])
    for turn, name in enumerate(names):
        assert elected.get(timeout=PATIENCE_S) == name
        wait_for_value(observed.contenders, names[turn:])
        assert elected.empty()
        resign.release()
    wait_for_value(observed.contenders, [])
