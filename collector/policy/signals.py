"""The use signals that arrive with a response."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from collector.policy import rsl
from collector.policy.licences import creative_commons
from collector.policy.preferences import PREFERENCE_READERS, robots_directives, tdm_reservation
from collector.policy.use import FOLLOW_LINKS, ON_PICTURE, restricted_uses
from collector.urls import MAX_LENGTH, resolve
from collector.values import Head, Markup, RelatedLink, RuleFile, Signal, Tokens

_READERS = {**PREFERENCE_READERS, "tdm-reservation": tdm_reservation}
_FIELDS = {*_READERS, "x-robots-tag", "tdm-policy"}
_HEADER_NAMES = {name: name.title() for name in (*PREFERENCE_READERS, "x-robots-tag")}
_RIGHTS_METAS = ("license", "dc.rights", "dc.rights.uri", "dc.license", "dcterms.rights", "dcterms.license")
# Web archives serve a site's own headers under these prefixes, and some tools store them so.
_ARCHIVE_PREFIX = re.compile(r"x-(?:archive-(?:orig-)?|crawler-)")
_ARCHIVED_HEADER, _PDF = "archived header", "PDF metadata"
_PICTURE = "picture metadata"
_SHOWN_ON, _LED_BY = "the page that shows it: ", "the redirect that led to it: "
_OF_THE_RESPONSE = ("header", _ARCHIVED_HEADER, "meta", _LED_BY)
_FOR_SEARCH_ENGINES = ("noindex", "noarchive", "nosnippet")


def response_signals(url: str, head: Head, markup: Markup, tokens: Tokens) -> tuple[Signal, ...]:
    """Return the signals in a response's headers and markup that address these tokens."""
    ours = {token.lower() for token in (*tokens.obeyed, *tokens.also)}
    signals: list[Signal] = []
    for name, value in head.headers:
        if name in _FIELDS:
            signals += _field_signals(name, value, f"header {_HEADER_NAMES.get(name, name)}", ours)
        elif name.startswith("x-") and (own := _ARCHIVE_PREFIX.sub("", name)) in _FIELDS:
            signals += _field_signals(own, value, f"{_ARCHIVED_HEADER} {own}", ours)
    signals += (Signal(name, value, _PDF) for name, value in markup.pdf_rights)
    for name, value in markup.metas:
        if name == "robots" or name in ours:
            signals += robots_directives(value, f"meta {name}")
        elif name in _RIGHTS_METAS and (licence := creative_commons(value)):
            signals.append(Signal("licence", licence, f"meta {name}"))
        elif name in _FIELDS:
            signals += _field_signals(name, value, f"meta {name}", ours)
    in_headers = _licence_headers(head)
    for source, links in (("header Link", in_headers), ("page markup", markup.licences)):
        for link in links:
            if licence := creative_commons(link.url):
                signals.append(Signal("licence", licence, source))
    for document in markup.inline_rsl:
        signals += rsl.document_signals(document.encode(errors="replace"), url, "inline RSL")
    if len(_rsl_links(url, *in_headers, *markup.licences)) > rsl.MAX_DOCUMENTS:
        signals.append(rsl.unlicensed(f"links to more than {rsl.MAX_DOCUMENTS} RSL documents"))
    if markup.paywalled:
        signals.append(Signal("paywall", "isAccessibleForFree=false", "page markup"))
    if markup.picture_rights is not None:
        signals = [*map(_on_picture, signals), *(Signal(*each, _PICTURE) for each in markup.picture_rights)]
    return tuple(dict.fromkeys(signals))


def passed_to_pictures(of_page: Iterable[Signal]) -> tuple[Signal, ...]:
    """Return the restrictions of a page as they bind the pictures that it shows.

    Its licence does not pass, since pages often show pictures that are not their own.
    """
    return _passed_on(map(_on_picture, of_page), _SHOWN_ON)


def passed_by_redirect(of_redirect: Iterable[Signal], *, to_picture: bool) -> tuple[Signal, ...]:
    """Return the restrictions of a redirect, to bind what it leads to.

    Its site's rule files speak for a picture that is stored elsewhere, but not for another site's page.
    """
    stated = (each for each in of_redirect if to_picture or each.source.startswith(_OF_THE_RESPONSE))
    return _passed_on(stated, _LED_BY)


def as_received(
    passed: Iterable[Signal], *, by_picture: bool, from_stranger: bool = False
) -> tuple[Signal, ...]:
    """Return the signals that were passed to a picture or a page, as they bind it.

    The old address of a moved page tells search engines not to list it, and means only itself. Anyone can
    redirect to any page, so a stranger's redirect binds none: its host is not the page's, nor was it asked.
    """
    if by_picture:
        return tuple(map(_on_picture, passed))
    return tuple(
        each
        for each in passed
        if not (each.source.startswith(_LED_BY) and (from_stranger or each.name in _FOR_SEARCH_ENGINES))
    )


def _passed_on(signals: Iterable[Signal], by: str) -> tuple[Signal, ...]:
    binding = (each for each in signals if set(restricted_uses(_on_picture(each))) - {FOLLOW_LINKS})
    passed = (Signal(each.name, each.value, by + each.source.removeprefix(by)) for each in binding)
    return tuple(dict.fromkeys(passed))


def _on_picture(signal: Signal) -> Signal:
    return Signal(signal.name, ON_PICTURE, signal.source) if signal.name == "noimageai" else signal


def was_always_read(signal: Signal) -> bool:
    """Return whether a response's signal was looked for before edition 3 of the gate's rules."""
    is_new = signal.name in ("nosnippet", "noimageai")
    return not (is_new or signal.source.startswith((_ARCHIVED_HEADER, _PDF, _PICTURE)))


def needs_pdf_extra(signal: Signal) -> bool:
    """Return whether a machine that cannot read PDFs may have missed this signal."""
    return signal.source == _PDF


def without_archived_headers(head: Head) -> Head:
    """Return a head as it was read before edition 3 of the gate's rules."""
    return Head(head.status, tuple(each for each in head.headers if not _ARCHIVE_PREFIX.match(each[0])))


def linked_rsl(url: str, head: Head, markup: Markup) -> tuple[str, ...]:
    """Return the URLs of the RSL documents that must be read before the response is used."""
    return _rsl_links(url, *_licence_headers(head), *markup.licences)[: rsl.MAX_DOCUMENTS]


def rsl_signals(file: RuleFile, url: str) -> tuple[Signal, ...]:
    """Return what an RSL document says of a URL. One that could not be had permits nothing."""
    if file.state != "found":
        return (rsl.unlicensed(f"RSL {file.url} ({file.state})"),)
    return rsl.document_signals(file.data, url, f"RSL {file.url}")


def _licence_headers(head: Head) -> list[RelatedLink]:
    """Return the licences that Link headers name, with those that an archive has set aside."""
    headers = [
        (_ARCHIVE_PREFIX.sub("", name), value) for name, value in head.headers if name.endswith("link")
    ]
    return Head(head.status, tuple(headers)).links("license") if headers else []


def _field_signals(name: str, value: str, source: str, ours: Collection[str]) -> list[Signal]:
    if name == "x-robots-tag":
        return robots_directives(value, source, ours)
    if name == "tdm-policy":
        return [Signal(name, value.strip()[:MAX_LENGTH], source)]
    return _READERS[name](value, source)


def _rsl_links(url: str, *licences: RelatedLink) -> tuple[str, ...]:
    documents = [resolve(url, link.url) for link in licences if link.media_type == rsl.MEDIA_TYPE]
    return tuple(dict.fromkeys(filter(None, documents)))
