"""Reading an HTTP/1 message, as it arrives and from the archive.

It forgives what Chromium forgives, unless the body would be ambiguous or cut.
No error quotes the message, since errors are logged.
"""

from __future__ import annotations

import re
from enum import Enum, auto

from collector.errors import UnreadablePage
from collector.values import Head, Headers

# A status line may follow stray line ends or a BOM. In "GET http://", a request has started already.
_START = re.compile(rb".{0,4}?(?=http(?!s?:))", re.IGNORECASE | re.DOTALL)
_START_BYTES = 8
_HEAD_END = re.compile(rb"\n\r?\n")
_LINE = re.compile(r"[^\r\n]+")
# No folded line, and no stray character: such a head needs no reading line by line.
_USUAL_HEAD = re.compile(r"([^\r\n]++)\r\n(?:[!-9;-~]++:[^\r\n]*+\r\n)*[\r\n]*+")
_USUAL_FIELD = re.compile(r"\n([^:]++):[ \t]*+([^\r]*+)")
_STATUS = re.compile(r"http\S*[ \t]+0*([1-9]\d\d)(?!\d)", re.IGNORECASE)
# Chromium takes any line without a code for a 200, even "HTTP/1.1 Forbidden".
_IMPLIED_OK = re.compile(r"http(/\d\.\d)?(200)?([ \t]+ok)?", re.IGNORECASE)
_SINCE_1_1 = re.compile(r"http/(1\.[1-9]|[2-9]\.\d)", re.IGNORECASE)
_LENGTH = re.compile(r"[0-9]{1,18}")
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]+)[ \t]*(?:;[^\n]*)?\r?\n")
_NEXT_TYPE = re.compile(r",[ \t]*(?=[\w*.+-]+/)")
_WITHOUT_BODY = (204, 205, 304)


class _Expect(Enum):
    BYTES = auto()  # of a body with a length, or of one that ends with the connection
    FIRST_SIZE = auto()
    SIZE = auto()
    CHUNK = auto()
    CHUNK_END = auto()
    TRAILER = auto()
    NOTHING = auto()


class ResponseParser:
    """One response, fed in pieces of any size. It raises UnreadablePage("malformed-http").

    Give `read_head` bytes until it returns the head. Then call `start_body`, and give `read_body` the
    `surplus` and all that follows, until it `is_done`.
    """

    def __init__(self, method: str = "GET") -> None:
        self.head_bytes = 0
        self.length: int | None = None  # of the body, if the head states it and it is not in chunks
        self.is_chunked = False
        self.keeps_alive = False
        self.surplus = b""  # what came after the head and, in the end, after the body
        self._method = method
        self._pending = bytearray()  # the start of a head or a line
        self._expect = _Expect.BYTES
        self._left: int | None = None
        self._head = Head(0)
        self._is_old = self._may_be_unchunked = False

    @property
    def is_done(self) -> bool:
        return self._expect is _Expect.NOTHING

    @property
    def may_end(self) -> bool:
        """Whether the body is whole if no more comes."""
        is_unbounded = self._expect is _Expect.BYTES and self._left is None
        return is_unbounded or self._expect in (_Expect.TRAILER, _Expect.NOTHING)

    @property
    def has_seen_chunks(self) -> bool:
        return self.is_chunked and self._expect is not _Expect.FIRST_SIZE

    def read_head(self, data: bytes) -> Head | None:
        """Take more bytes, and return the head once it is whole."""
        searched = len(self._pending) - 2
        self._pending += data
        start = _START.match(self._pending)
        if start is None and len(self._pending) >= _START_BYTES:
            raise _malformed("the response has no status line")
        end = start and _HEAD_END.search(self._pending, max(start.end(), searched))
        if not end:
            return None
        self.head_bytes, received = end.end(), bytes(self._pending)
        self.surplus, self._pending = received[self.head_bytes :], bytearray()
        line, headers, _ = split_message(received)
        self._head, self._is_old = Head(_status(line), _with_one_type(headers)), not _SINCE_1_1.match(line)
        return self._head

    def start_body(self, *, may_be_unchunked: bool = False) -> None:
        """Work out where the body ends. This is apart, because the status counts even if that fails."""
        head = self._head
        # HTTP/1.0 has no chunks, so there the header may be left over from a server behind this one.
        self._may_be_unchunked = may_be_unchunked or self._is_old
        self.keeps_alive = not self._is_old and "close" not in head.items("connection")
        says_chunked = "chunked" in head.items("transfer-encoding")
        if self._method == "HEAD" or head.status in _WITHOUT_BODY or head.status < 200:
            self.length, self._expect = 0, _Expect.NOTHING
            if head.status != 304 and (says_chunked or head.get("content-length") not in (None, "0")):
                self.keeps_alive = False  # a body may follow all the same
        elif says_chunked:
            self.is_chunked, self._expect = True, _Expect.FIRST_SIZE
        else:
            self._expect_length()

    def read_body(self, data: bytes) -> bytes:
        """Return the part of the body that `data` holds, without chunk framing."""
        body, position = bytearray(), 0
        while position < len(data) and not self.is_done:
            if self._expect is _Expect.SIZE and not self._pending:
                position = _take_whole_chunks(data, position, body)
            if self._expect in (_Expect.BYTES, _Expect.CHUNK):
                end = len(data) if self._left is None else min(len(data), position + self._left)
                body += memoryview(data)[position:end]
                self._count(end - position)
            else:
                end = data.find(b"\n", position) + 1 or len(data)
                self._pending += data[position:end]
                if self._lacks_chunks():
                    data, end = bytes(self._pending) + data[end:], 0
                    self.is_chunked = False
                    self._expect_length()
                elif self._pending.endswith(b"\n") and not self._read_line():
                    raise BadChunk(bytes(body))
            position = end
        self.surplus = data[position:]
        return bytes(body)

    def _expect_length(self) -> None:
        stated = {value.lstrip("0") or "0" for value in self._head.items("content-length")}
        if len(stated) > 1:
            raise _malformed("the response states two lengths")
        if number := stated and _LENGTH.fullmatch(stated.pop()):
            self.length = self._left = int(number[0])
        else:
            self.keeps_alive = False
        self._expect = _Expect.NOTHING if self.length == 0 else _Expect.BYTES

    def _count(self, taken: int) -> None:
        if self._left is not None:
            self._left -= taken
            if not self._left:
                self._expect = _Expect.CHUNK_END if self.is_chunked else _Expect.NOTHING

    def _lacks_chunks(self) -> bool:
        if not (self._may_be_unchunked and self._expect is _Expect.FIRST_SIZE):
            return False
        if self._pending.endswith(b"\n"):
            return not _CHUNK_SIZE.fullmatch(self._pending)
        return not _CHUNK_SIZE.fullmatch(self._pending[:32] + b"\n")

    def _read_line(self) -> bool:
        """Return whether the line is what the framing calls for."""
        line, self._pending = bytes(self._pending), bytearray()
        is_blank = line in (b"\r\n", b"\n")
        if self._expect is _Expect.TRAILER:
            self._expect = _Expect.NOTHING if is_blank else _Expect.TRAILER
        elif self._expect is _Expect.CHUNK_END and is_blank:
            self._expect = _Expect.SIZE
        elif self._expect is not _Expect.CHUNK_END and (size := _CHUNK_SIZE.fullmatch(line)):
            self._left = int(size[1], 16)
            self._expect = _Expect.CHUNK if self._left else _Expect.TRAILER
        else:
            return False
        return True


class BadChunk(UnreadablePage):
    """The chunk framing of a body is broken."""

    def __init__(self, before: bytes) -> None:
        super().__init__("malformed-http", "the chunk framing is broken")
        self.before = before  # the sound part of the last piece


def _take_whole_chunks(data: bytes, position: int, body: bytearray) -> int:
    """Add the whole chunks at `position` to `body`, and return where they end.

    This short cut spares a body of many small chunks three steps for each.
    """
    while (line := _CHUNK_SIZE.match(data, position)) and (size := int(line[1], 16)):
        end = line.end() + size
        if data[end : end + 2] != b"\r\n":
            break
        body += data[line.end() : end]
        position = end + 2
    return position


def split_message(block: bytes) -> tuple[str, Headers, int]:
    """Return a message's first line, its headers, and where its body starts.

    Lines that are no headers are passed over.
    """
    start, end = _head_span(block)
    text = block[start:end].decode("latin-1")
    if usual := _USUAL_HEAD.fullmatch(text):
        pairs = _USUAL_FIELD.findall(text)
        return usual[1].strip(), tuple([(name.lower(), value.rstrip(" \t")) for name, value in pairs]), end
    first, *lines = _LINE.findall(text) or [""]
    fields: list[tuple[str, list[str]]] = []
    value: list[str] = []
    for line in lines:
        if line[0] in " \t":
            value.append(line.lstrip(" \t"))
            continue
        name, colon, rest = line.partition(":")
        value = [rest]
        if name and colon:
            fields.append((name.rstrip(" \t").lower(), value))
    return first.strip(), tuple((name, " ".join(parts).strip(" \t")) for name, parts in fields), end


def parse_response(block: bytes) -> tuple[Head, bytes, bool]:
    """Return an archived response's head, its body without chunk framing, and whether that body is whole.

    Here the record marks the end, and other tools store a body decoded or unchunked under its old head. So a
    body that is not in chunks is all the rest of the record.
    """
    end = 0
    while True:
        parser, start, end = ResponseParser(), end, _head_span(block, end)[1]
        head = parser.read_head(block[start:end] + b"\n\n")  # a record may end with its last header
        if head is None:
            raise _malformed("the response has no status line")
        if head.status >= 200 or end == len(block):  # other tools leave interim responses in the record
            break
    block = block[end:]
    try:
        parser.start_body(may_be_unchunked=True)
        body = parser.read_body(block) if parser.is_chunked else block
    except BadChunk as broken:
        return head, broken.before, False
    except UnreadablePage:  # of two lengths, the record shows which was meant
        return head, block, str(len(block)) in head.items("content-length")
    if parser.has_seen_chunks:
        return head, body, parser.may_end
    return head, block, len(block) >= (parser.length or 0)


def _head_span(block: bytes, position: int = 0) -> tuple[int, int]:
    start = found.end() if (found := _START.match(block, position)) else position
    return start, found.end() if (found := _HEAD_END.search(block, start)) else len(block)


def _status(line: str) -> int:
    if code := _STATUS.match(line):
        return int(code[1])
    if _IMPLIED_OK.fullmatch(line):
        return 200
    raise _malformed("the status line has no code")


def _with_one_type(headers: Headers) -> Headers:
    """Return the headers with a single content type.

    Of several content types browsers take the last, with the charset of an earlier one that is alike.
    """
    stated = [each for name, line in headers if name == "content-type" for each in _NEXT_TYPE.split(line)]
    if len(stated) < 2:
        return headers
    chosen, chosen_kind = stated[0], ""
    for each in stated:
        kind = each.partition(";")[0].strip().lower()
        if "/" in kind and kind != "*/*" and (kind != chosen_kind or "charset=" in each.lower()):
            chosen, chosen_kind = each, kind
    return (*(header for header in headers if header[0] != "content-type"), ("content-type", chosen))


def _malformed(detail: str) -> UnreadablePage:
    return UnreadablePage("malformed-http", detail)
