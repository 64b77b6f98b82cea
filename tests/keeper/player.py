"""Plays a script to a keeper, and writes down all that comes back in terms that do not depend on the server.

A zxid is named after the request that first showed it, a session after the step that opened it. Times and the zxids
of reply headers are checked against their rules, and only a breach is written down.

What ZooKeeper 3.8 says is translated to what 3.9 says:

- `exists` needs the read permission.
- An event carries the zxid of its cause, unless `setWatches` caused it. In 3.8 it carries -1.
- `create2` in a multi is answered as `create2`. 3.8 answers it as `create`, so its Stat is not compared.
"""

import time
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from tests.keeper.script import OPEN, SESSIONS, Step
from tests.keeper.wire import Change, Code, Connection, Event, Item, Op, Reply, Request, Session, Stat, request

_SET_WATCHES = (Op.SET_WATCHES, Op.SET_WATCHES2)
_CLOCK_SLACK_MS = 600_000
_LAST_PINGS = 100

# For each step, a line for each reply and event.
Transcript = list[list[str]]


@dataclass(frozen=True)
class Target:
    ports: Sequence[int]
    is_3_8: bool


def play(target: Target, steps: Sequence[Step], seen: set[str] | None = None) -> Transcript:
    """Plays in a subtree of its own, and stops at a breach of the protocol. Adds to `seen` what was exercised."""
    transcript = []
    with closing(_Player(target, set() if seen is None else seen)) as player:
        for step in steps:
            try:
                transcript.append(player.play(step))
            except (AssertionError, OSError) as error:
                transcript.append([f"broke off: {error!r}"])
                break
    return transcript


def broke_off(transcript: Transcript) -> bool:
    return any(line.startswith("broke off") for lines in transcript[-1:] for line in lines)


def _name(names: type[IntEnum], number: int) -> str:
    return next((name.name for name in names if name == number), str(number))


class _Player:
    def __init__(self, target: Target, seen: set[str]) -> None:
        self._target = target
        self._seen = seen
        self._home = f"/{uuid.uuid4().hex}"
        self._zxid_names: dict[int, str] = {}
        self._session_names = {0: "none"}
        self._times: dict[int, int] = {}
        # The newest zxid after each step so far.
        self._history: list[int] = []
        self._newest = 0
        self._members = list(range(SESSIONS))
        self._connections = [self._connect(session) for session in range(SESSIONS)]
        _, created = self._connections[0].ask(Op.CREATE, "~", b"", OPEN, 0)
        assert created.code == Code.OK
        self._note_zxid(created.zxid, "start")
        self._settle()

    def close(self) -> None:
        """Ends the sessions, whose expiry would otherwise be a stray write amid a later script."""
        for connection in self._connections:
            with closing(connection), suppress(AssertionError, OSError):
                connection.ask(Op.CLOSE_SESSION)

    def _connect(self, session: int, resumed: Session | None = None) -> Connection:
        self._members[session] += 1
        ports = self._target.ports
        connection = Connection(ports[self._members[session] % len(ports)], self._home, resumed)
        assert connection.session.id != 0, "the session was refused"
        assert resumed in (None, connection.session), "another session was resumed"
        self._session_names.setdefault(connection.session.id, f"{session}@{len(self._history)}")
        # The new member may lag, and a script expects to read all earlier writes.
        connection.ask(Op.SYNC, "/")
        return connection

    def _reconnect(self, session: int, *, resume: bool) -> None:
        old = self._connections[session]
        old.close()
        self._connections[session] = self._connect(session, old.session if resume else None)

    def play(self, step: Step) -> list[str]:
        if step.moves:
            self._connections[step.session].hang_up()
            self._reconnect(step.session, resume=True)
        connection = self._connections[step.session]
        requests = [self._adapt(connection, message) for message in step.requests]
        connection.send(*requests)
        closes = requests[0].op is Op.CLOSE_SESSION
        lines = []
        for index, message in enumerate(requests):
            events, reply = connection.receive()
            # Whether a closing session still hears of its own ephemerals is left open: no client listens by then.
            lines += [] if closes else [self._event(step, step.session, event) for event in events]
            lines.append(self._reply(message, reply, f"z{len(self._history)}.{index}"))
        if closes or reply.code in (Code.AUTH_FAILED, Code.UNIMPLEMENTED):
            lines.append("still connected" if _answers(connection) else "disconnected")
            self._reconnect(step.session, resume=not closes)
        before = self._history[-1]
        later = [self._event(step, session, event, before) for session, event in self._settle()]
        # A session's ephemerals go in no particular order.
        return lines + (sorted(later) if closes else later)

    def _settle(self) -> list[tuple[int, Event]]:
        """Collects each session's outstanding events. A `sync` is answered after all that earlier writes caused."""
        for connection in self._connections:
            connection.send(request(Op.SYNC, "/"))
        events = []
        for session, connection in enumerate(self._connections):
            early, reply = connection.receive()
            events += [(session, event) for event in early]
            self._newest = max(self._newest, reply.zxid)
        self._history.append(self._newest)
        return events

    def _adapt(self, connection: Connection, message: Request) -> Request:
        if message.op in _SET_WATCHES:
            steps_ago, *paths = message.fields
            return request(message.op, self._history[max(0, len(self._history) - 1 - steps_ago)], *paths)
        if message.op is Op.EXISTS and self._target.is_3_8:
            read = replace(message, op=Op.GET_DATA, fields=(message.fields[0], False))
            if connection.ask(read.op, *read.fields)[1].code == Code.NO_AUTH:
                return read
        return message

    def _note_zxid(self, zxid: int, name: str) -> None:
        self._zxid_names.setdefault(zxid, name)
        self._newest = max(self._newest, zxid)

    def _event(self, step: Step, session: int, event: Event, before: int | None = None) -> str:
        change = _name(Change, event.change)
        self._seen.add(change)
        line = f"event for session {session}: {change} {event.path!r}, state {event.state}"
        if self._target.is_3_8 or step.requests[0].op in _SET_WATCHES:
            right = event.zxid == -1
        else:
            right = event.zxid > (self._history[-1] if before is None else before)
        return line if right else f"{line}, with the wrong zxid {event.zxid}"

    def _reply(self, message: Request, reply: Reply, zxid_name: str) -> str:
        code = _name(Code, reply.code)
        self._seen.update((code, message.op.name, f"{message.op.name} {code}"))
        if reply.zxid > 0:
            code += f" with a zxid {self._newest - reply.zxid} behind" if reply.zxid < self._newest else ""
            self._note_zxid(reply.zxid, zxid_name)
        else:
            code += f" with zxid {reply.zxid}"
        if reply.fields and message.op in (Op.MULTI, Op.MULTI_READ):
            assert len(reply.fields[0]) == len(message.fields[0]), f"results do not pair with requests: {reply}"
            return f"{code} [{', '.join(map(self._item, message.fields[0], reply.fields[0]))}]"
        return f"{code} {self._fields(reply.fields)}".rstrip()

    def _item(self, message: Request, item: Item) -> str:
        code = _name(Code, item.code)
        self._seen.update((code, message.op.name, f"{message.op.name} {code} in a multi"))
        if message.op is Op.CREATE2 and item.op == (Op.CREATE if self._target.is_3_8 else Op.CREATE2):
            return f"CREATE2 {code} {item.fields[0]!r}"
        return f"{_name(Op, item.op)} {code} {self._fields(item.fields)}".rstrip()

    def _fields(self, fields: list[Any]) -> str:
        return " ".join(self._stat(field) if isinstance(field, Stat) else repr(field) for field in fields)

    def _stat(self, stat: Stat) -> str:
        shown: dict[str, object] = stat._asdict()
        for field in ("czxid", "mzxid", "pzxid"):
            shown[field] = self._zxid_names.get(getattr(stat, field), "unknown")
        shown["owner"] = self._session_names.get(stat.owner, stat.owner)
        for field, zxid, moment in (("ctime", stat.czxid, stat.ctime), ("mtime", stat.mzxid, stat.mtime)):
            if self._times.setdefault(zxid, moment) == moment and abs(moment - time.time() * 1000) < _CLOCK_SLACK_MS:
                del shown[field]
        return f"Stat({' '.join(f'{field}={value}' for field, value in shown.items())})"


def _answers(connection: Connection) -> bool:
    """Asks for a while, because ZooKeeper may answer once more before it hangs up."""
    try:
        for _ in range(_LAST_PINGS):
            connection.ask(Op.PING)
            time.sleep(0.02)
    except ConnectionError:
        return False
    return True
