"""What ZooKeeper 3.9 changed, and so cannot be compared with 3.8. The expected values follow 3.9's source."""

from contextlib import closing

import pytest

from tests.keeper.script import OPEN
from tests.keeper.wire import Change, Code, Connection, Op, request

CHILDREN, DATA, ANY, PERSISTENT, RECURSIVE = range(1, 6)


@pytest.fixture
def connection(ensemble, tmp_path):
    if ensemble.is_zookeeper:
        pytest.skip("ZooKeeper 3.8 stands in for the keeper")
    with closing(Connection(ensemble.ports()[-1], f"/{tmp_path.name}")) as opened:
        assert code(opened, Op.CREATE, "~", b"", OPEN, 0) == Code.OK
        yield opened


def code(connection, op, *fields):
    return connection.ask(op, *fields)[1].code


def test_a_lone_check_is_unimplemented(connection):
    assert code(connection, Op.CHECK, "~", 0) == Code.UNIMPLEMENTED


def test_create2_in_a_multi_gives_a_stat(connection):
    _, reply = connection.ask(Op.MULTI, [request(Op.CREATE2, "~/a", b"abc", OPEN, 0)])
    [[item]] = reply.fields
    assert (item.op, item.fields) == (Op.CREATE2, ["~/a", *connection.ask(Op.EXISTS, "~/a", False)[1].fields])


def test_watch_modes_share_a_path_and_are_removed_one_by_one(connection):
    def changes(op, *fields):
        return [event.change for event in connection.ask(op, *fields)[0]]

    def kinds():
        return {kind for kind in range(1, 6) if code(connection, Op.CHECK_WATCHES, "~", kind) == Code.OK}

    connection.ask(Op.ADD_WATCH, "~", 0)
    connection.ask(Op.ADD_WATCH, "~", 1)
    connection.ask(Op.GET_DATA, "~", True)
    assert kinds() == {DATA, ANY, PERSISTENT, RECURSIVE}
    assert changes(Op.SET_DATA, "~", b"", -1) == [Change.DATA_CHANGED]
    assert kinds() == {ANY, PERSISTENT, RECURSIVE}
    assert changes(Op.CREATE, "~/a", b"", OPEN, 0) == [Change.CREATED, Change.CHILDREN_CHANGED]
    assert code(connection, Op.REMOVE_WATCHES, "~", CHILDREN) == Code.NO_WATCHER
    assert code(connection, Op.REMOVE_WATCHES, "~", PERSISTENT) == Code.OK
    assert changes(Op.DELETE, "~/a", -1) == [Change.DELETED]
    assert code(connection, Op.REMOVE_WATCHES, "~", RECURSIVE) == Code.OK
    assert kinds() == set()


def test_check_watches_finds_only_the_callers_own(ensemble, connection):
    connection.ask(Op.GET_DATA, "/zookeeper", True)
    with closing(Connection(ensemble.ports()[-1], "/unused")) as other:
        codes = [code(asker, Op.CHECK_WATCHES, "/zookeeper", DATA) for asker in (connection, other)]
    assert codes == [Code.OK, Code.NO_WATCHER]
