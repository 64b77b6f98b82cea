"""ZooKeeper's wire protocol, with none of the checks and retries that a client library puts in the way."""

import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from tests.harness.ports import HOST

EVENT_XID = -1
_REPLY_TIMEOUT_S = 20


class Op(IntEnum):
    CREATE = 1
    DELETE = 2
    EXISTS = 3
    GET_DATA = 4
    SET_DATA = 5
    GET_ACL = 6
    SET_ACL = 7
    GET_CHILDREN = 8
    SYNC = 9
    PING = 11
    GET_CHILDREN2 = 12
    CHECK = 13
    MULTI = 14
    CREATE2 = 15
    RECONFIG = 16
    CHECK_WATCHES = 17
    REMOVE_WATCHES = 18
    CREATE_CONTAINER = 19
    CREATE_TTL = 21
    MULTI_READ = 22
    AUTH = 100
    SET_WATCHES = 101
    GET_EPHEMERALS = 103
    GET_ALL_CHILDREN_NUMBER = 104
    SET_WATCHES2 = 105
    ADD_WATCH = 106
    WHO_AM_I = 107
    CLOSE_SESSION = -11
    UNKNOWN = 77


class Code(IntEnum):
    OK = 0
    RUNTIME_INCONSISTENCY = -2
    MARSHALLING = -5
    UNIMPLEMENTED = -6
    BAD_ARGUMENTS = -8
    NO_NODE = -101
    NO_AUTH = -102
    BAD_VERSION = -103
    NO_CHILDREN_FOR_EPHEMERALS = -108
    NODE_EXISTS = -110
    NOT_EMPTY = -111
    INVALID_ACL = -114
    AUTH_FAILED = -115
    NO_WATCHER = -121


class Change(IntEnum):
    CREATED = 1
    DELETED = 2
    DATA_CHANGED = 3
    CHILDREN_CHANGED = 4


# The fields of each request and of its reply. A plural is a vector.
_LAYOUTS = {
    Op.CREATE: ("text bytes acls i32", "text"),
    Op.DELETE: ("text i32", ""),
    Op.EXISTS: ("text bool", "stat"),
    Op.GET_DATA: ("text bool", "bytes stat"),
    Op.SET_DATA: ("text bytes i32", "stat"),
    Op.GET_ACL: ("text", "acls stat"),
    Op.SET_ACL: ("text acls i32", "stat"),
    Op.GET_CHILDREN: ("text bool", "texts"),
    Op.SYNC: ("text", "text"),
    Op.PING: ("", ""),
    Op.GET_CHILDREN2: ("text bool", "texts stat"),
    Op.CHECK: ("text i32", ""),
    Op.MULTI: ("items", "items"),
    Op.CREATE2: ("text bytes acls i32", "text stat"),
    Op.RECONFIG: ("text text text i64", "bytes stat"),
    Op.CHECK_WATCHES: ("text i32", ""),
    Op.REMOVE_WATCHES: ("text i32", ""),
    Op.CREATE_CONTAINER: ("text bytes acls i32", "text stat"),
    Op.CREATE_TTL: ("text bytes acls i32 i64", "text stat"),
    Op.MULTI_READ: ("items", "items"),
    Op.AUTH: ("i32 text bytes", ""),
    Op.SET_WATCHES: ("i64 texts texts texts", ""),
    Op.GET_EPHEMERALS: ("text", "texts"),
    Op.GET_ALL_CHILDREN_NUMBER: ("text", "i32"),
    Op.SET_WATCHES2: ("i64 texts texts texts texts texts", ""),
    Op.ADD_WATCH: ("text i32", "i32"),
    Op.WHO_AM_I: ("", "ids"),
    Op.CLOSE_SESSION: ("", ""),
    Op.UNKNOWN: ("", ""),
}
_FIXED_XIDS = {Op.PING: -2, Op.AUTH: -4, Op.SET_WATCHES: -8, Op.SET_WATCHES2: -8}
_NUMBERS = {"bool": ">?", "i32": ">i", "i64": ">q"}
_ELEMENTS = {"texts": "text", "acls": "i32 text text", "ids": "text text"}
_ITEM_HEADER = ">i?i"
_ERROR_ITEM = -1
_NULL = struct.pack(">i", -1)


class Stat(NamedTuple):
    czxid: int
    mzxid: int
    ctime: int
    mtime: int
    version: int
    cversion: int
    aversion: int
    owner: int
    length: int
    children: int
    pzxid: int


@dataclass(frozen=True)
class Request:
    op: Op
    fields: tuple[Any, ...] = ()
    # Bytes cut from the end of the body or, if negative, zero bytes added to it.
    cut: int = 0

    def __repr__(self) -> str:
        return f"{self.op.name}({', '.join(map(repr, self.fields))})" + (f" cut by {self.cut}" if self.cut else "")


def request(op: Op, *fields: Any) -> Request:
    return Request(op, fields)


class Item(NamedTuple):
    """The result of one request in a multi. `op` is -1 for an error."""

    op: int
    code: int
    fields: list[Any]


class Reply(NamedTuple):
    zxid: int
    code: int
    fields: list[Any]


class Event(NamedTuple):
    zxid: int
    change: int
    state: int
    path: str


def _encode(layout: str, values: tuple[Any, ...], text: Callable[[str], str]) -> bytes:
    return b"".join(_encode_one(kind, value, text) for kind, value in zip(layout.split(), values, strict=True))


def _encode_one(kind: str, value: Any, text: Callable[[str], str]) -> bytes:
    if kind in _NUMBERS:
        return struct.pack(_NUMBERS[kind], value)
    if value is None:
        return _NULL
    if kind == "items":
        items = (struct.pack(_ITEM_HEADER, item.op, False, -1) + _body(item, text) for item in value)
        return b"".join(items) + struct.pack(_ITEM_HEADER, -1, True, -1)
    if kind in _ELEMENTS:
        elements = (_encode(_ELEMENTS[kind], (one,) if kind == "texts" else one, text) for one in value)
        return struct.pack(">i", len(value)) + b"".join(elements)
    data: bytes = text(value).encode(errors="surrogateescape") if kind == "text" else value
    return struct.pack(">i", len(data)) + data


def _body(message: Request, text: Callable[[str], str]) -> bytes:
    body = _encode(_LAYOUTS[message.op][0], message.fields, text)
    return body[: -message.cut] if message.cut > 0 else body + bytes(-message.cut)


class _Reader:
    def __init__(self, data: bytes, text: Callable[[str], str]) -> None:
        self._data = data
        self._text = text

    def _take(self, size: int) -> bytes:
        assert 0 <= size <= len(self._data), f"a frame has {len(self._data)} bytes left for a field of {size}"
        taken, self._data = self._data[:size], self._data[size:]
        return taken

    def unpack(self, form: str) -> tuple[Any, ...]:
        return struct.unpack(form, self._take(struct.calcsize(form)))

    def fields(self, layout: str) -> list[Any]:
        return [self._field(kind) for kind in layout.split()]

    def rest(self, layout: str) -> list[Any]:
        fields = self.fields(layout)
        assert not self._data, f"a frame goes on after {fields} with {self._data!r}"
        return fields

    def _field(self, kind: str) -> Any:
        if kind in _NUMBERS:
            return self.unpack(_NUMBERS[kind])[0]
        if kind == "stat":
            return Stat(*self.unpack(">4q3iq2iq"))
        if kind == "items":
            return self._items()
        count = self._field("i32")
        if count == -1:
            return None
        if kind in _ELEMENTS:
            # ZooKeeper keeps names and identities in hash sets, so their order means nothing.
            elements = sorted(tuple(self.fields(_ELEMENTS[kind])) for _ in range(count))
            return [name for (name,) in elements] if kind == "texts" else elements
        data = self._take(count)
        return self._text(data.decode(errors="surrogateescape")) if kind == "text" else data

    def _items(self) -> list[Item]:
        items = []
        while (header := self.unpack(_ITEM_HEADER)) != (-1, True, -1):
            op, _, code = header
            items.append(Item(op, code, self.fields("i32" if op == _ERROR_ITEM else _LAYOUTS[op][1])))
        return items


class Session(NamedTuple):
    id: int = 0
    password: bytes = bytes(16)


class Connection:
    """Opens a session, or resumes one. In any text that is sent or received, `~` stands for the path `home`."""

    def __init__(self, port: int, home: str, session: Session | None = None, timeout_ms: int = 40_000) -> None:
        self._home = home
        self._socket = socket.create_connection((HOST, port), timeout=_REPLY_TIMEOUT_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        self._last_xid = 0
        self._unanswered: list[tuple[int, Op]] = []
        hello = (0, 0, timeout_ms, *(session or Session()), False)
        self._socket.sendall(_frame(_encode("i32 i64 i32 i64 bytes bool", hello, str)))
        _, self.timeout_ms, session_id, password, _ = self._read().rest("i32 i32 i64 bytes bool")
        self.session = Session(session_id, password)

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def hang_up(self) -> None:
        """Returns once the server has closed its end too, and so has dropped this connection's watches."""
        self._socket.shutdown(socket.SHUT_WR)
        self._input.read()

    def send(self, *requests: Request) -> None:
        """In one write, without waiting for replies."""
        frames = []
        for message in requests:
            self._last_xid += 1
            xid = _FIXED_XIDS.get(message.op, self._last_xid)
            self._unanswered.append((xid, message.op))
            body = _body(message, lambda text: text.replace("~", self._home))
            frames.append(_frame(struct.pack(">ii", xid, message.op) + body))
        self._socket.sendall(b"".join(frames))

    def receive(self) -> tuple[list[Event], Reply]:
        """The next reply, and the events ahead of it."""
        events = []
        while True:
            frame = self._read()
            xid, zxid, code = frame.unpack(">iqi")
            if xid != EVENT_XID:
                break
            events.append(Event(zxid, *frame.rest("i32 i32 text")))
        expected, op = self._unanswered.pop(0)
        assert xid == expected, f"a reply to xid {xid} came in place of the reply to xid {expected}"
        # As in any client, what follows an error is not read. ZooKeeper sends an empty list with a refused multiRead.
        return events, Reply(zxid, code, frame.rest(_LAYOUTS[op][1]) if code == Code.OK else [])

    def ask(self, op: Op, *fields: Any) -> tuple[list[Event], Reply]:
        self.send(Request(op, fields))
        return self.receive()

    def _read(self) -> _Reader:
        header = self._input.read(4)
        if len(header) < 4:
            raise ConnectionResetError("the server closed the connection")
        return _Reader(self._input.read(int.from_bytes(header)), lambda text: text.replace(self._home, "~"))


def _frame(body: bytes) -> bytes:
    return struct.pack(">i", len(body)) + body
