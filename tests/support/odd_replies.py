"""Replies with the slips that servers make, several at a time. A seed always gives the same one."""

import bz2
import gzip
import zlib
from dataclasses import dataclass
from random import Random

import brotli

from collector.http.codings import zstd

STATUS_LINES = [
    *("HTTP/1.0 200 OK", "HTTP/1.1 200", "HTTP/1.1 200 ", "HTTP/1.1  200  OK", "HTTP/1.1 200OK", "HTTP/1.1"),
    *("http/1.1 200 ok", "HTTP/1.1 OK", "HTTP/2 200", "HTTP/2.0 200 OK", "HTTP/1.2 200 OK", "HTTP 200 OK"),
    *(
        "HTTP/1.x 200 OK",
        "HTTPS/1.1 200 OK",
        "HTTP/1.1\t200\tOK",
        "HTTP/1.1 0200 OK",
        "HTTP/1.1 200 Tr\xe8s bien",
    ),
]
BEFORE = [
    *("\r\n", "\n", "\r\n\r\n", " ", "\xef\xbb\xbf", "0\r\n", "HTTP/1.1 100 Continue\r\n\r\n"),
    "HTTP/1.1 103 Early Hints\nLink: </a.css>\n\nHTTP/1.1 102\r\n\r\n\r\n",
]
STRAY_LINES = [
    *("X Name: 1", "X-Name : 1", ": 1", ":status: 404", "no colon", "HTTP/1.1 404 Not Found", "X/Y(z): 1"),
    *(
        "X-Caf\xe9: caf\xe9",
        "X-Empty:",
        "X-Fold: a\r\n\tb",
        "X-Bell: \x07\x7f",
        "X-Return: a\rb",
        "X-Nul: \0",
    ),
    *(
        "no colon\r\n Content-Length: 3",
        "X-Fold: a\r\n Content-Length: 3",
        "Content Length: 3",
        "X: " + "x" * 9000,
    ),
    *("Connection: close", "Connection: upgrade, keep-alive", "Content-Type: text/html", "Trailer: X"),
]
STRAY_LABELS = [
    "aws-chunked",
    "binary",
    "utf8",
    "UTF-8",
    "ISO-8859-1",
    "identity",
    "none",
    "",
    "8bit",
    "text",
]


@dataclass
class OddReply:
    data: bytes
    page: bytes  # what the server meant
    status: int
    faults: list  # the slips that leave the page in doubt or cut


def odd_reply(seed):
    random, faults = Random(seed), []

    def pick(usual, odd, faulty=None):
        """The usual half of the time, and now and then a fault."""
        if faulty and random.random() < 0.08:
            faults.append(random.choice(list(faulty)))
            return faulty[faults[-1]]
        return random.choice(odd) if random.random() < 0.5 else usual

    page = b"<!doctype html><title>%d</title>" % seed
    page += b"".join(
        b"<p>High water at %d.\r\n" % random.randrange(2400) for _ in range(random.randint(3, 60))
    )
    labels, body = _coded(page, random, pick)
    framing, body = _framed(body, random, pick)
    lines = ["Content-Type: text/html", *(f"Content-Encoding: {label}" for label in labels), *framing]
    lines = [
        line.replace(": ", pick(": ", [":", " : ", ":\t", ":\r\n "]), 1) + pick("", [" "]) for line in lines
    ]
    lines = [pick(str, [str.lower, str.upper])(line) for line in lines]
    for _ in range(pick(0, [1, 2, 3])):
        lines.insert(random.randint(0, len(lines)), random.choice(STRAY_LINES))
    unclear = {
        "no code": "HTTP/1.1 Forbidden",
        "long code": "HTTP/1.1 2000 OK",
        "no status line": "Status: 200",
    }
    first, status = pick("HTTP/1.1 200 OK", STATUS_LINES, unclear), 200
    if first.startswith(("HTTP/1.1 200", "HTTP/1.0 200")) and random.random() < 0.15:
        status = random.choice([203, 404, 500, 999])
        first = first.replace("200", str(status))
    ends = pick(["\r\n"], [["\n"], ["\n", "\r\n"]])
    head = "".join(line + random.choice(ends) for line in (first, *lines, ""))
    data = (pick("", BEFORE) + head).encode("latin-1") + body
    if random.random() < 0.05:
        faults.append("hang-up")
        # Nothing shows a cut in a body that ends with the connection, so only its head is cut.
        has_end = any(line.endswith("chunked") or line[16:].isdigit() for line in framing)
        data = data[: random.randrange(len(data) - (0 if has_end and len(faults) == 1 else len(body)))]
    return OddReply(data, page, status, faults)


def _coded(page, random, pick):
    packed, label = gzip.compress(page, mtime=0), random.choice(STRAY_LABELS)
    unfinished = zlib.compressobj(wbits=31)
    odd = [
        *([([label], page)] * 4),
        (["gzip"], packed),
        (["x-gzip"], packed[: -random.randint(1, 8)]),
        (["gzip"], packed + b"\r\n<!-- 3 ms -->"),
        ([f"gzip, {label}"], packed),
        (["gzip", "br"], brotli.compress(packed, quality=1)),
        ([], packed),
        (["deflate"], zlib.compress(page)[: random.choice([None, -1, -4])]),
        (["deflate"], zlib.compress(page, wbits=-15)),
        (["zstd"], zstd.compress(page[:50]) + zstd.compress(page[50:])),
    ]
    faulty = {
        "cut gzip": (["gzip"], packed[:-20]),
        "unfinished gzip": (["gzip"], unfinished.compress(page) + unfinished.flush(zlib.Z_SYNC_FLUSH)),
        "wrong checksum": (["gzip"], packed[:-8] + bytes(8)),
        "not gzip": (["gzip"], page),
        "cut br": (["br"], brotli.compress(page, quality=1)[:-9]),
        "compress": (["compress"], page),
        "bzip2": (["bzip2"], bz2.compress(page)),
    }
    return pick(([], page), odd, faulty)


def _framed(body, random, pick):
    size, end = pick(b"%x", [b"%X", b"%08x", b"%x ", b"%x;a=b", b"%x ; a"]), pick(b"\r\n", [b"\n"])
    cut = random.randrange(1, len(body))
    chunks = b"".join(size % len(part) + end + part + end for part in (body[:cut], body[cut:]))
    chunks += b"0" + end + pick(end, [b"Sum: 1" + end + end, b"odd" + end + end, end + end, b""])
    sized, chunked = f"Content-Length: {len(body)}", "Transfer-Encoding: chunked"
    odd = [
        ([], body),
        ([sized, sized], body),
        ([f"{sized}, {len(body)}"], body),
        ([f"Content-Length: 00{len(body)}"], body),
        ([f"Content-Length: {random.choice(['', 'abc', '-1', f'+{len(body)}', '1e3', '9' * 30])} "], body),
        ([sized], body + random.choice([b"\r\n", b"\0", b"HTTP/1.1 400 Bad\r\n\r\n"])),
        ([sized, "Transfer-Encoding: identity"], body),
        ([chunked], chunks),
        ([chunked], chunks),
        ([chunked, chunked], chunks),
        ([f"{chunked}, chunked"], chunks),
        (["Transfer-Encoding: identity, chunked"], chunks),
        ([chunked, "Content-Length: 5"], chunks),
    ]
    faulty = {
        "short length": ([f"Content-Length: {len(body) - 12}"], body),
        "long length": ([f"Content-Length: {len(body) + 12}"], body),
        "two lengths": ([sized, "Content-Length: 5"], body),
        "no chunks": ([chunked], body),
        "no last chunk": ([chunked], b"%x\r\n%s\r\n" % (len(body), body)),
        "wrong chunk size": ([chunked], b"%x\r\n%s\r\n0\r\n\r\n" % (len(body) - 12, body)),
        "chunked twice": ([chunked, chunked], b"%x\r\n1\r\na\r\n0\r\n\r\n\r\n0\r\n\r\n" % 11),
    }
    return pick(([sized], body), odd, faulty)
