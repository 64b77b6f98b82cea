"""Random scripts of requests. A script depends on its seed alone, and any part of one is a script too.

Scripts stay clear of these differences from ZooKeeper 3.8; `test_since_3_8.py` covers what 3.9 does there, and
`player.py` lists the differences that it translates.

- A lone `check` is Unimplemented since 3.9.3. In 3.8 it breaks the log.
- `createTTL` with a negative TTL and flags that take none stops 3.8 from serving.
- A `create` with TTL flags inside a multi trips ZooKeeper, which calls the whole multi malformed. The keeper gives
  that item BadArguments, as both do outside a multi.
- 3.8 keeps one watch mode per connection and path, and has no watch kinds 4 and 5. Here a session keeps to one mode
  on each path, and removes persistent watches only as "any".
- 3.8's `checkWatches` also finds other connections' watches. Here it goes to paths that no other session watches.
- 3.8 may check a write against the old ACL while a `setACL` is in flight. Here nothing is pipelined behind one.
- Containers and TTL nodes are reaped in a server's own time. Here no container is emptied and no TTL runs out.
- `/` and the built-in nodes differ in content. Here they get only refused requests.
- A standalone ZooKeeper has no `reconfig`.
"""

import base64
import hashlib
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial

from tests.keeper.wire import Op, Request, request

SESSIONS = 3
OPEN = ((31, "world", "anyone"),)
Acls = tuple[tuple[int, str, str], ...] | None

_USERS = ("ann:secret", "bob:hunter2")
_TREE = ("~/a", "~/b", "~/é", "~/a/a", "~/a/b", "~/b/a", "~/a/a/a", "~/a0000000002", "~/a/a0000000000")
_TREE_WEIGHTS = (8, 6, 2, 5, 3, 3, 2, 1, 1)
_BOXES = ("~/box1", "~/box2")
_PRIVATE = tuple(f"~/own{session}" for session in range(SESSIONS))
_INVALID_PATHS = (
    *("a", "~/", "~/a/", "~//a", "~/a//b", "~/.", "~/a/..", "~/./a", "~/a\0", "~/\x01", "~/\x7f", "~/\x9f"),
    # Private use, a special, beyond 16 bits, and a byte that is not UTF-8.
    *("~/\ue000", "~/\ufff0", "~/\U0001f600", "~/\udcff"),
)
_INVALID_ACLS: tuple[Acls, ...] = (
    None,
    (),
    ((31, "nope", "x"),),
    ((31, "world", "someone"),),
    ((31, "digest", "no-colon"),),
    ((31, "ip", "127.0.0.300"),),
    ((31, "ip", "127.0.0.1/33"),),
)
_REFUSED_ON_BUILT_INS = (
    request(Op.CREATE, "/", b"", OPEN, 0),
    request(Op.CREATE, "/zookeeper", b"", OPEN, 0),
    request(Op.CREATE, "", b"", OPEN, 0),
    *(request(Op.DELETE, path, -1) for path in ("/", "/zookeeper", "/zookeeper/config", "/zookeeper/quota")),
    request(Op.SET_DATA, "/zookeeper/config", b"", -1),
)
_HOUR_MS = 3_600_000


class Mode(Enum):
    """A persistent mode's value is its number in `addWatch`."""

    ONE_SHOT = None
    PERSISTENT = 0
    RECURSIVE = 1


@dataclass(frozen=True)
class Step:
    """Requests that one session sends without waiting. The zxid of a `setWatches` is given as a number of steps ago."""

    session: int
    requests: tuple[Request, ...]
    # Whether the session first drops its connection and resumes on the next member.
    moves: bool = False

    def __str__(self) -> str:
        return f"session {self.session}{' moves, then' if self.moves else ''}: {', '.join(map(repr, self.requests))}"


def script(seed: int, length: int) -> list[Step]:
    chance = random.Random(seed)
    authors = [_Author(chance, session) for session in range(SESSIONS)]
    # Without a tree to start from, most early requests would end in NoNode.
    start = [Step(0, (request(Op.CREATE, path, b"", OPEN, 0),)) for path in ("~/a", "~/b", "~/a/a")]
    return start + [chance.choice(authors).step() for _ in range(length)]


def _digest(credential: str) -> str:
    return f"{credential.split(':')[0]}:{base64.b64encode(hashlib.sha1(credential.encode()).digest()).decode()}"


_IDENTITIES = (
    ("world", "anyone"),
    ("auth", ""),
    *(("digest", _digest(user)) for user in _USERS),
    *(("ip", address) for address in ("127.0.0.1", "127.0.0.0/8", "127.0.0.2", "127.1.0.0/16")),
)


class _Author:
    """Makes up one session's steps."""

    def __init__(self, chance: random.Random, session: int) -> None:
        self._chance = chance
        self._pick = chance.choice
        self._session = session
        self._own = _PRIVATE[session]
        self._modes = {path: chance.choices(list(Mode), (4, 1, 1))[0] for path in (*_TREE, *_BOXES, self._own)}
        self._modes["~"] = self._pick(list(Mode))

    def _odds(self, probability: float) -> bool:
        return self._chance.random() < probability

    def _one_of(self, weights: dict[Callable[[], Request], float]) -> Request:
        return self._chance.choices(list(weights), list(weights.values()))[0]()

    def step(self) -> Step:
        if self._odds(0.03):
            return Step(self._session, (self._set_watches(),), moves=True)
        if self._odds(0.06):
            burst = [self._ordinary() for _ in range(self._chance.randint(2, 6))]
            return Step(self._session, (*(one for one in burst[:-1] if one.op is not Op.SET_ACL), burst[-1]))
        alone = {self._exists: 8, self._auth: 3, self._set_watches: 1, self._malformed: 3, self._rare: 3}
        return Step(self._session, (self._one_of({self._ordinary: 82, **alone}),))

    def _ordinary(self) -> Request:
        writes = {self._create: 20, self._delete: 12, self._set_data: 9, self._set_acl: 4, self._multi: 10}
        reads = {self._read: 18, self._multi_read: 3, self._inquiry: 9, self._add_watch: 4, self._drop_watch: 6}
        return self._one_of({**writes, **reads})

    def _valid_path(self) -> str:
        return self._pick((*_BOXES, *_PRIVATE)) if self._odds(0.12) else self._chance.choices(_TREE, _TREE_WEIGHTS)[0]

    def _path(self) -> str:
        return self._pick(_INVALID_PATHS) if self._odds(0.04) else self._valid_path()

    def _read_path(self) -> str:
        return self._pick(("~", self._own)) if self._odds(0.2) else self._path()

    def _data(self) -> bytes | None:
        return self._pick((None, b"", b"same", self._chance.randbytes(self._chance.randint(1, 6))))

    def _version(self) -> int:
        return self._pick((-1, -1, -1, -1, -1, 0, 0, 0, 1, 2, -2))

    def _acls(self, open_odds: float) -> Acls:
        if self._odds(open_odds):
            return OPEN
        if self._odds(0.2):
            return self._pick(_INVALID_ACLS)
        entries = [
            (self._pick((31, 31, self._chance.randrange(32))), *self._pick(_IDENTITIES))
            for _ in range(self._chance.randint(1, 3))
        ]
        return (*entries, entries[0]) if self._odds(0.1) else tuple(entries)

    def _create(self, *, in_multi: bool = False) -> Request:
        path, data, acls = self._path(), self._data(), self._acls(0.8)
        if path in _BOXES:
            if self._odds(0.3):
                return request(Op.CREATE, f"{path}/kept", data, acls, 0)
            return request(Op.CREATE_CONTAINER, path, data, acls, 4)
        if self._odds(0.12):
            ttl = self._pick((_HOUR_MS, _HOUR_MS, _HOUR_MS, 2**40 - 1, 2**40, 0, -1))
            flags = self._pick((5, 5, 6, 0) if ttl > 0 else (5, 6))
            return request(Op.CREATE_TTL, path, data, acls, flags, ttl)
        flags = self._chance.choices((0, 1, 2, 3, 5, 7, -1), (60, 18, 10, 8, 0 if in_multi else 1, 1, 1))[0]
        if flags in (2, 3) and self._odds(0.3):
            path += "/"
        return request(self._pick((Op.CREATE, Op.CREATE2)), path, data, acls, flags)

    def _delete(self) -> Request:
        return request(Op.DELETE, self._path(), self._version())

    def _set_data(self) -> Request:
        return request(Op.SET_DATA, self._path(), self._data(), self._version())

    def _set_acl(self) -> Request:
        return request(Op.SET_ACL, self._path(), self._acls(0.4), self._version())

    def _check(self) -> Request:
        return request(Op.CHECK, self._path(), self._version())

    def _multi(self) -> Request:
        kinds: dict[Callable[[], Request], float] = {
            partial(self._create, in_multi=True): 4,
            self._delete: 2,
            self._set_data: 3,
            self._check: 2,
        }
        items = [self._one_of(kinds) for _ in range(self._pick((0, 1, 1, 2, 2, 2, 3, 4)))]
        if self._odds(0.4):
            # Items that build on each other, since independent ones seldom all succeed.
            path = self._pick(_TREE)
            plain = request(Op.CREATE, path, self._data(), self._acls(0.9), self._pick((0, 0, 0, 1)))
            items[1:] = [
                request(Op.CREATE_TTL, path, b"", OPEN, 5, _HOUR_MS) if self._odds(0.3) else plain,
                request(Op.CREATE2, f"{path}/a", self._data(), OPEN, self._pick((0, 0, 1, 2))),
                request(Op.SET_DATA, path, self._data(), 0),
                request(Op.DELETE, f"{path}/a", 0),
                request(Op.DELETE, path, 1),
            ][: self._chance.randint(2, 5)]
        return request(Op.MULTI, tuple(items))

    def _watchable(self, op: Op) -> Request:
        path = self._read_path()
        return request(op, path, self._modes.get(path) is Mode.ONE_SHOT and self._odds(0.7))

    def _exists(self) -> Request:
        return self._watchable(Op.EXISTS)

    def _read(self) -> Request:
        return self._watchable(self._pick((Op.GET_DATA, Op.GET_DATA, Op.GET_CHILDREN, Op.GET_CHILDREN2)))

    def _multi_read(self) -> Request:
        ops = self._chance.choices((Op.GET_DATA, Op.GET_CHILDREN), k=self._chance.randint(0, 4))
        return request(Op.MULTI_READ, tuple(map(self._watchable, ops)))

    def _inquiry(self) -> Request:
        op = self._pick((Op.GET_ACL, Op.GET_ACL, Op.GET_ALL_CHILDREN_NUMBER, Op.GET_EPHEMERALS, Op.WHO_AM_I, Op.SYNC))
        if op is Op.WHO_AM_I:
            return request(op)
        if op is Op.GET_EPHEMERALS:
            return request(op, self._pick(("/", "~", "~/a", "~/a/", "~/b")))
        return request(op, self._valid_path() if op is Op.SYNC else self._read_path())

    def _paths_in(self, *modes: Mode) -> list[str]:
        return [path for path, mode in self._modes.items() if mode in modes]

    def _add_watch(self) -> Request:
        paths = self._paths_in(Mode.PERSISTENT, Mode.RECURSIVE)
        if not paths:
            return self._read()
        path = self._pick(paths)
        return request(Op.ADD_WATCH, path, self._modes[path].value)

    def _drop_watch(self) -> Request:
        op = self._pick((Op.CHECK_WATCHES, Op.REMOVE_WATCHES))
        path = self._own if op is Op.CHECK_WATCHES else self._pick((*_TREE[:5], "~", self._own))
        return request(op, path, self._pick((1, 2, 3)) if self._modes[path] is Mode.ONE_SHOT else 3)

    def _set_watches(self) -> Request:
        op = self._pick((Op.SET_WATCHES, Op.SET_WATCHES2))
        modes = [Mode.ONE_SHOT] * 3 + ([Mode.PERSISTENT, Mode.RECURSIVE] if op is Op.SET_WATCHES2 else [])
        lists = (tuple(path for path in self._paths_in(mode) if self._odds(0.4)) for mode in modes)
        return request(op, self._pick((0, 1, 5, 20, 100)), *lists)

    def _auth(self) -> Request:
        if self._odds(0.08):
            return request(Op.AUTH, 0, "nope", b"x")
        return request(Op.AUTH, 0, "digest", self._pick((*_USERS, *_USERS, "ann:wrong")).encode())

    def _malformed(self) -> Request:
        if self._odds(0.1):
            return request(Op.MULTI, (self._create(), request(Op.GET_DATA, "~", False)))
        if self._odds(0.1):
            return request(Op.MULTI_READ, (self._delete(),))
        return replace(self._ordinary(), cut=self._pick((1, 1, 3, 5, 9, 1000, -1, -8)))

    def _rare(self) -> Request:
        if self._odds(0.35):
            return self._pick(_REFUSED_ON_BUILT_INS)
        return request(self._pick((Op.PING, Op.PING, Op.CLOSE_SESSION, Op.CLOSE_SESSION, Op.CLOSE_SESSION, Op.UNKNOWN)))
