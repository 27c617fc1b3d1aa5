"""Requests to an archive. Each passes the gate, and waits for as long as the archive asks."""

from __future__ import annotations

import re
from dataclasses import dataclass

from collector import urls
from collector.crawl.attempt import CrawlRequest, Deferred, Denied, worth_retrying
from collector.crawl.gate import Gate
from collector.errors import InvalidURL, UnreadablePage
from collector.http.codings import decode_body
from collector.http.messages import parse_response
from collector.ledger.events import Conclusion, Reply
from collector.policy import reasons
from collector.values import Head, Outcome, Role
from collector.workspace.origins import Lease

MOST_WAITS = (
    8  # in a row. With the doubling pauses between them, they take a few minutes at a public archive.
)
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")


def failure(reason: str, detail: str) -> Denied:
    """Return the error that ends a row whose captures could not be had."""
    return Denied(reason, detail, Outcome.FAILED)


@dataclass(frozen=True)
class ArchiveAnswer:
    """An archive's answer. Only this holds its body, which is not stored."""

    reply: Reply
    head: Head
    body: bytes  # its content coding is still applied
    message: bytes

    def decoded(self, limit: int) -> bytes:
        try:
            return decode_body(self.head, self.body, limit)
        except UnreadablePage as problem:
            raise failure("bad-archive", f"the archive's answer cannot be decoded ({problem})") from None

    def file_size(self, start: int) -> int:
        """Return the file's size, and raise unless the body is the part of it that begins at `start`."""
        if self.head.status == 200 and start == 0:
            return len(self.body)
        stated = _CONTENT_RANGE.fullmatch(self.head.get("content-range") or "")
        is_part = self.head.status == 206 and self.body
        if not (
            is_part and stated and (int(stated[1]), int(stated[2])) == (start, start + len(self.body) - 1)
        ):
            raise failure("bad-archive", "the archive did not give the range of bytes that was asked for")
        return int(stated[3])


class ArchiveClient:
    """Asks an archive on behalf of one lane."""

    def __init__(self, gate: Gate, lease: Lease) -> None:
        self._gate, self._lease = gate, lease

    async def get(
        self,
        url: str,
        byte_range: tuple[int, int] | None = None,
        *,
        accept: tuple[int, ...] = (),
        follow: bool = False,
    ) -> ArchiveAnswer:
        """Return the answer if it is a success, or has a status in `accept`. Raises Denied or Deferred.

        Redirects are followed only with `follow`, since one could lead to a site that is not to be asked.
        """
        gate, waits = self._gate, 0
        try:
            url = urls.canonical(url)
        except InvalidURL as error:
            raise failure("bad-archive", f"the archive cannot be asked for it: {error}") from None
        request = CrawlRequest(
            url, gate.job.identities[0], Role.ARCHIVE, lease=self._lease, byte_range=byte_range
        )
        while True:
            attempt = await gate.attempt(request)
            await gate.recorder.flush()
            event, exchange = attempt.event, attempt.exchange
            is_whole = exchange.sha256 is not None and event.outcome is not Outcome.REFUSED
            if (
                isinstance(event, Reply)
                and is_whole
                and (event.outcome is Outcome.FETCHED or event.status in accept)
            ):
                message = exchange.response.read()
                head, body, _ = parse_response(message)
                return ArchiveAnswer(event, head, body, message)
            if isinstance(event, Reply) and worth_retrying(event) and (event.status or 0) >= 400:
                if (waits := waits + 1) >= MOST_WAITS:  # waiting uses up none of `limits.retries`
                    raise Deferred(
                        "host-failing", f"the archive answered {event.status}, {waits} times in a row"
                    )
                continue
            following = request.after(event, gate.policy.limits.retries)
            if following is None or (following.chain and not follow):
                raise _obstacle(event, is_ranged=byte_range is not None)
            request = following


def _obstacle(event: Conclusion, *, is_ranged: bool) -> Denied | Deferred:
    """Return what a request's bad end means for its row. The archive's no leaves a gap, unlike a site's."""
    reason = event.reason or event.outcome.value
    cause = f"{urls.split(event.url).host}: " + ": ".join(filter(None, (reason, event.detail)))
    if reasons.of(event.outcome, reason).deferred:
        return Deferred(reason, event.detail or "")
    if event.outcome is Outcome.REFUSED or reason == "refused-before":
        return failure("archive-refused", cause)
    if event.outcome is Outcome.DENIED:
        return failure("archive-denied", cause)
    if reason == "too-large" and is_ranged and isinstance(event, Reply) and event.status == 200:
        return failure("bad-archive", "the archive sends whole files where a range of bytes is asked for")
    return failure("too-large" if reason == "too-large" else "archive-failed", cause)
