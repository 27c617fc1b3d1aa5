import gzip
import zlib

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.errors import DamagedEvidence, UnreadablePage
from collector.http.codings import decode_body, zstd
from collector.http.messages import ResponseParser, parse_response, split_message
from collector.values import Head
from collector.workspace.warc.records import NewRecord, pack, unpack
from tests.support.odd_replies import odd_reply

TEXT = b"".join(b"line %d of the tide table\n" % number for number in range(500))
PACKERS = [
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstd.compress),
    ("gzip, BR", lambda data: brotli.compress(gzip.compress(data))),
]


def decode(coding, body, limit=100_000):
    return decode_body(Head(200, (("content-encoding", coding),)), body, limit)


@pytest.mark.parametrize(("coding", "packer"), PACKERS)
def test_a_coding_is_removed_whole_or_not_at_all(coding, packer):
    assert decode(coding, packer(TEXT)) == decode(coding, packer(TEXT), len(TEXT)) == TEXT
    for missing in (9, 13, 100):
        with pytest.raises(UnreadablePage, match="bad-coding"):
            decode(coding, packer(TEXT)[:-missing])
    with pytest.raises(UnreadablePage, match="too-large"):
        decode(coding, packer(bytes(5_000_000)))


@pytest.mark.parametrize(("coding", "packer"), PACKERS)
@pytest.mark.parametrize("text", [TEXT, TEXT[:40]], ids=["long", "short"])
def test_a_stream_may_lack_its_trailer_but_nothing_more(coding, packer, text):
    packed, trailer = packer(text), {gzip.compress: 8, zlib.compress: 4}.get(packer, 0)
    for missing in range(1, trailer + 1):
        assert decode(coding, packed[:-missing]) == text
    for end in range(1, len(packed) - trailer):
        with pytest.raises(UnreadablePage, match="bad-coding"):
            decode(coding, packed[:end])


@pytest.mark.parametrize(("coding", "packer"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_every_frame_of_a_stream_is_read(coding, packer):
    assert decode(coding, packer(b"one ") + packer(b"two")) == b"one two"


def test_gzipped_text_is_read_though_no_header_says_so_and_a_gzip_file_is_left_alone():
    packed = gzip.compress(TEXT)
    assert decode_body(Head(200, (("content-type", "text/plain"),)), packed, 100_000) == TEXT
    assert decode_body(Head(200, (("content-type", "application/gzip"),)), packed, 100_000) == packed


def test_bytes_after_a_gzip_stream_are_ignored_as_browsers_do():
    assert decode("gzip", gzip.compress(TEXT) + b"\r\n<!-- served in 3 ms -->") == TEXT


@given(st.lists(st.binary(min_size=1, max_size=40)))
def test_chunk_framing_is_removed_whatever_the_chunks_hold(chunks):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n"
    framed = b"".join(b"%X\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
    assert parse_response(head + framed + b"0\r\n\r\n")[1:] == (b"".join(chunks), True)
    if chunks:
        assert parse_response(head + framed)[2] is False


def test_other_tools_habits_are_understood():
    unframed = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\nTransfer-Encoding: chunked\r\n\r\n<html>"
    assert parse_response(unframed) == (Head(200, (("transfer-encoding", "chunked"),)), b"<html>", True)
    for body in (b"", b"404", b"A line that starts like a size\r\nand goes on"):
        assert parse_response(unframed.replace(b"<html>", body))[1:] == (body, True)
    decoded = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nlonger now"
    assert parse_response(decoded)[1:] == (b"longer now", True)


def test_a_request_to_a_proxy_keeps_its_method():
    assert split_message(b"GET http://a/ HTTP/1.1\r\nHost: a\r\n\r\n")[:2] == (
        "GET http://a/ HTTP/1.1",
        (("host", "a"),),
    )


@pytest.mark.parametrize(
    ("stated", "read"),
    [
        ("text/plain\r\nContent-Type: text/html", "text/html"),
        ("text/html; charset=koi8-r\r\nContent-Type: text/html", "text/html; charset=koi8-r"),
        ("text/html, text/html; charset=koi8-r", "text/html; charset=koi8-r"),
        ("text/html\r\nContent-Type: */*\r\nContent-Type:", "text/html"),
    ],
)
def test_several_content_types_come_to_one(stated, read):
    head, *_ = parse_response(f"HTTP/1.1 200 OK\r\nContent-Type: {stated}\r\n\r\n".encode())
    assert head.all("content-type") == [read]


@given(st.integers(0, 2000), st.integers(1, 40))
def test_how_a_response_is_split_on_its_way_changes_nothing(seed, size):
    def read(pieces):
        parser, head, body = ResponseParser(), None, b""
        try:
            for piece in pieces:
                if head is None:
                    if (head := parser.read_head(piece)) is None:
                        continue
                    parser.start_body()
                    piece = parser.surplus
                body += parser.read_body(piece)
        except UnreadablePage as problem:
            return problem.detail
        return head, body, parser.may_end

    data = odd_reply(seed).data
    assert read(data[at : at + size] for at in range(0, len(data), size)) == read([data])


@given(st.binary(max_size=200), st.integers(1, 150))
def test_a_record_comes_back_exactly_and_a_cut_one_is_noticed(block, missing):
    packed = pack([NewRecord("resource", 0, "text/plain\r\nWARC-Type: forged", block, "urn:test")])
    (record,) = unpack(packed.data.read(), packed.stored)
    assert (record.block, record.headers["WARC-Type"]) == (block, "resource")
    with pytest.raises(DamagedEvidence):
        unpack(packed.data.read()[:-missing], packed.stored)
