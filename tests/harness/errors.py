"""The error that rafthouse and ClickHouse both give for a refused statement."""

import re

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
