"""Cuts a script into statements as it is read, so that a dump of any length takes little memory.

sqlglot's tokenizer needs the whole text at once, and takes about 16 times as long over a script of INSERTs.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TextIO

from unjoin.errors import UnjoinError

LONGEST = 2**26
"""Characters in one statement. mysqldump writes a sixty-fourth of that."""
_CHUNK = 2**20
_DELIMITER = re.compile(r"(?i)delimiter[ \t]+(\S+)")
_SQLITE_TRIGGER = re.compile(r"(?is)create\s+(temp\w*\s+)?trigger\b")
_BODY = re.compile(r"(?is)create\s.*\bbegin\s+atomic\b")
_COMMENTED = re.compile(r"/\*!\d+ (VIEW|TRIGGER|EVENT) ")
_END = re.compile(r"(?i);(?:\s|--[^\n]*)*end\s*$")


@cache
def _patterns(dialect: str, delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """What may stand between statements, and a statement up to its delimiter or to a quote that is not closed."""
    comments = r"--[^\n]*+|/\*.*?\*/" + r"|\#[^\n]*+" * (dialect == "mysql")
    quotes = [r"'[^']*+'", r'"[^"]*+"', "`[^`]*+`"]
    if dialect == "mysql":
        quotes[:2] = [r"'(?:[^'\\]++|\\.)*+'", r'"(?:[^"\\]++|\\.)*+"']
    elif dialect == "postgres":
        quotes[:0] = [r"(?<=\W[Ee])'(?:[^'\\]++|\\.|'')*+'", r"\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$"]
    else:
        quotes.append(r"\[[^\]]*+\]")
    end = re.escape(delimiter)
    unclosed = r"""['"`]|/\*""" + r"|\$(?:[^\W\d]\w*)?\$" * (dialect == "postgres")
    plain = rf"""[^'"`$/#\[{re.escape(delimiter[0])}-]++"""
    statement = f"(?:(?!{end})(?:{plain}|{comments}|{'|'.join(quotes)}|(?!{unclosed}).))*+"
    return re.compile(rf"(?:\s++|{comments}|{end})*+", re.DOTALL), re.compile(statement, re.DOTALL)


class StatementReader:
    def __init__(self, text: TextIO, dialect: str, origin: str) -> None:
        self._text, self._dialect, self._origin = text, dialect, origin
        self._buffer, self._place, self._delimiter = "", 0, ";"
        self._next_line = 1
        self.line = 1
        """Where the last statement began."""
        self.commented: list[str] = []
        """The kinds of object that mysqldump defined inside comments."""

    def __iter__(self) -> Iterator[str]:
        while self._skip():
            self.line = self._next_line
            if changed := _DELIMITER.match(self._buffer, self._place):
                self._delimiter = changed[1]
                self._advance(changed.end())
            elif self._buffer[self._place] in "\\.":  # a command of psql or of the sqlite3 shell
                yield self._rest_of_line()
            else:
                yield self._statement()

    def copied_lines(self) -> Iterator[str]:
        """The data after a COPY statement."""
        self._rest_of_line()
        while (line := self._rest_of_line()).rstrip("\r\n") != "\\.":
            if not line:
                raise self.fault("is cut short in the rows of a COPY; make the dump again")
            yield line.removesuffix("\n").removesuffix("\r")

    def fault(self, trouble: str) -> UnjoinError:
        return UnjoinError(f"{self._origin}, line {self.line}, {trouble}")

    def _advance(self, place: int) -> str:
        passed, self._place = self._buffer[self._place : place], place
        self._next_line += passed.count("\n")
        return passed

    def _read_on(self) -> bool:
        """The buffer always ends with a whole line."""
        held = len(self._buffer) - self._place
        more = self._text.read(max(_CHUNK, held)) + self._text.readline(LONGEST)
        if held > LONGEST:
            raise self.fault(f"begins a statement of over {LONGEST >> 20} MB; look for a quote that is not closed")
        self._buffer, self._place = self._buffer[self._place :] + more, 0
        return bool(more)

    def _rest_of_line(self) -> str:
        while (end := self._buffer.find("\n", self._place)) < 0 and self._read_on():
            pass
        return self._advance(end + 1 if end >= 0 else len(self._buffer))

    def _skip(self) -> bool:
        while True:
            found = _patterns(self._dialect, self._delimiter)[0].match(self._buffer, self._place)
            self.commented += _COMMENTED.findall(self._advance(found.end() if found else self._place))
            is_open = self._place == len(self._buffer) or self._buffer.startswith("/*", self._place)
            if not is_open or not self._read_on():
                return self._place < len(self._buffer)

    def _statement(self) -> str:
        """The statements inside a trigger's body are part of it."""
        length = 0
        while True:
            found = _patterns(self._dialect, self._delimiter)[1].match(self._buffer, self._place + length)
            end = found.end() if found else self._place
            length = end - self._place
            if self._buffer.startswith(self._delimiter, end):
                if not self._is_in_body(self._buffer[self._place : end]):
                    return self._advance(end)
                length += len(self._delimiter)
            elif not self._read_on():
                if self._place + length < len(self._buffer):
                    raise self.fault("begins a statement with a quote that is not closed; make the dump again")
                return self._advance(len(self._buffer))

    def _is_in_body(self, text: str) -> bool:
        if self._delimiter != ";" or text[:1] not in "cC":
            return False
        has_body = _BODY.match(text) or (
            _SQLITE_TRIGGER.match(text) and re.search(r"(?i)\sbegin\s", text) and self._dialect != "postgres"
        )
        return bool(has_body) and not _END.search(text)
