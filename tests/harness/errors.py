"""The error that rafthouse and ClickHouse both give for a refused statement."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_ERROR = re.compile(r"Code: (\d+)\. DB::Exception: .*\(([A-Z][A-Z0-9_]+)\)", re.DOTALL)


class QueryError(Exception):
    """A refusal in ClickHouse's form: `Code: N. DB::Exception: text. (NAME)`."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        found = _ERROR.search(text)
        if found is None:
            raise AssertionError(f"not an error in ClickHouse's form: {text!r}")
        self.code = int(found[1])
        self.name = found[2]


@contextmanager
def refused(*names: str, match: str = "") -> Iterator[None]:
    """Expects one of the named errors, with a message that the pattern `match` is found in."""
    try:
        yield
    except QueryError as error:
        if error.name not in names or not re.search(match, str(error), re.DOTALL):
            raise AssertionError(f"expected {' or '.join(names)} matching {match!r}, and got: {error}") from None
    else:
        raise AssertionError(f"expected {' or '.join(names)}, and the statement succeeded")
