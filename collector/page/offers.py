"""Find what a page names of its site: feeds, APIs and terms of use. No address is guessed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from collector import urls
from collector.page.characters import tidy
from collector.page.marks import base_url
from collector.page.parse import Parsed
from collector.values import Document, Head

_LONGEST_LABEL = 80
_MOST_OF_A_KIND = 5
_FEED_TYPE = re.compile(r"application/(?:(?:rss|atom|rdf)\+xml|feed\+json)")
_FEED_LABEL = re.compile(r"(?:rss|atom)(?:[ -]?(?:feeds?|2\.0))?")
_BY_RELATION = {
    "https://api.w.org/": "wordpress",
    "service-desc": "openapi",
    "service-doc": "developers",
    "api-catalog": "api-catalog",
    "llms-txt": "llms.txt",
}
_BY_ADDRESS = {
    "mediawiki": re.compile(r"/api\.php\?action=rsd$"),
    "openapi": re.compile(r"/(?:openapi|swagger)[\w.-]{0,20}\.(?:json|ya?ml)$|/api-docs$"),
    "oai-pmh": re.compile(r"[?&]verb=(?:identify|list\w+)|/oai(?:2d?|-?pmh|/request|\.php)?/?$"),
    "llms.txt": re.compile(r"/llms(?:-full)?\.txt$"),
}
_BY_LABEL = {
    "oai-pmh": re.compile(r"\boai-pmh\b"),
    "developers": re.compile(
        r"\bapis?\b|^(?:for |für |pour les |para |per gli )?"
        r"(?:developers?|entwickler|développeurs|desarrolladores|sviluppatori|desenvolvedores|ontwikkelaars)\b"
        r"|разработчикам|开发者|開發者|開発者|开放平台"
    ),
    "downloads": re.compile(
        r"^(?:downloads|datasets?|téléchargements|descargas)$|\b(?:bulk|open) (?:data|downloads?)\b"
        r"|\b(?:data(?:base)?|xml) (?:dumps?|downloads?|exports?)\b|\bdownload (?:the |our |all )?data"
        r"|offene daten|données ouvertes|datos abiertos|dati aperti|dados abertos|открытые данные"
        r"|开放数据|数据下载|オープンデータ"
    ),
}
# Terms proper, and then the notices in which a reservation of rights often stands in their place.
_TERMS = (
    re.compile(
        r"^(?:our |site |website |legal )?(?:terms|tos|t ?& ?cs?)$"
        r"|\bterms (?:of (?:use|service)|(?:and|&) conditions)"
        r"|\bterms (?:and|&) (?:privacy|policies)"
        r"|conditions of use|user agreement|acceptable use|^terms conditions"
        r"|nutz(?:ungs|er)bedingungen|geschäftsbedingungen|\bagb\b"
        r"|^cg[uv]$|conditions (?:générales|d.utilisation)"
        r"|t[ée]rminos (?:y condiciones|de(?:l)? (?:uso|servicio))"
        r"|condi[cz]ion(?:es|i) (?:de uso|d.uso|general)"
        r"|termini (?:e condizioni|d.uso|di (?:utilizzo|servizio))"
        r"|termos (?:de (?:uso|utiliza|servi)|e condi)"
        r"|(?:gebruiks|algemene )voorwaarden|^regulamin|warunki (?:korzystania|użytkowania)"
        r"|användarvillkor|allmänna villkor|brugs(?:vilkår|betingelser)|bruk(?:s|er)vilkår|käyttöehdot"
        r"|podmínky (?:po)?uží|felhasználási feltételek|termeni [șşs]i condi|όροι χρήσης"
        r"|пользовательское соглашение|условия использования|умови (?:ви)?користання"
        r"|(?:使用|服[务務]|用[户戶]|网站)(?:条款|條款|协议|協議)|利用規約|利用条件|サイトポリシー"
    ),
    re.compile(
        r"^(?:legal(?: notices?| information| statement| disclaimer)?|copyright(?: notice| policy)?)$"
        r"|^(?:impressum|imprint|disclaimers?|rechtliches)$|termes et conditions"
        r"|mentions l[ée]gales|aviso legal|note legali|rechtlicher? hinweis|法律声明|版权声明|著作権について"
    ),
)


@dataclass(frozen=True)
class Api:
    """An official way to get a site's data."""

    kind: str  # wordpress, mediawiki, openapi, api-catalog, oai-pmh, llms.txt, developers or downloads
    url: str


@dataclass(frozen=True)
class Offers:
    """The feeds, sitemaps, APIs and terms of use that a page links to."""

    feeds: tuple[str, ...] = ()
    sitemaps: tuple[str, ...] = ()
    apis: tuple[Api, ...] = ()
    terms: tuple[str, ...] = ()  # the likeliest first


class _Link(NamedTuple):
    address: str
    relations: list[str]
    media_type: str
    label: str = ""


def read_offers(document: Document, head: Head) -> Offers:
    """Find a site's offers among a page's links and its Link header."""
    feeds, sitemaps, apis, terms = [], [], [], []
    for link in _links(document, head):
        if (url := link.address) and (kind := _api_kind(link)):
            apis.append(Api(kind, url.partition("?")[0] if kind == "mediawiki" else url))
        if _FEED_TYPE.match(link.media_type) or _FEED_LABEL.fullmatch(link.label):
            feeds.append(url)
        if "sitemap" in link.relations:
            sitemaps.append(url)
        if (rank := _terms_rank(link)) is not None:
            terms.append((rank, url))
    by_kind: dict[str, list[Api]] = {}
    for api in dict.fromkeys(apis):
        by_kind.setdefault(api.kind, []).append(api)
    return Offers(
        feeds=tuple(dict.fromkeys(feeds)),
        sitemaps=tuple(dict.fromkeys(sitemaps)),
        apis=tuple(api for alike in by_kind.values() for api in alike[:_MOST_OF_A_KIND]),
        terms=tuple(dict.fromkeys(url for _, url in sorted(terms, key=lambda each: each[0]))),
    )


def _links(document: Document, head: Head) -> Iterator[_Link]:
    """Yield the links of the Link header and of the page, with absolute addresses."""
    for relations, link in head.every_link():
        if url := urls.resolve(document.url, link.url):
            yield _Link(url, relations, link.media_type)
    if (root := Parsed(document).markup) is None:
        return
    base = base_url(root, document.url)
    for element in root.iter("link", "a"):
        href = element.get("href", "").strip()
        if href and not href.startswith("#") and (url := urls.resolve(base, href)):
            label = tidy(element.text_content().strip() or element.get("aria-label", "")).lower()
            relations, media_type = element.get("rel", "").lower().split(), element.get("type", "").lower()
            yield _Link(url, relations, media_type, label if len(label) <= _LONGEST_LABEL else "")


def _api_kind(link: _Link) -> str | None:
    kinds = [_BY_RELATION[relation] for relation in link.relations if relation in _BY_RELATION]
    kinds += (kind for kind, pattern in _BY_ADDRESS.items() if pattern.search(link.address.lower()))
    if len(link.label.split()) <= 4:  # a headline may mention an API
        kinds += (kind for kind, pattern in _BY_LABEL.items() if pattern.search(link.label))
    return next(iter(kinds), None)


def _terms_rank(link: _Link) -> tuple[int, int] | None:
    """Rank a link as the way to the terms of use, lowest first, or return None if it is not one.

    A link with fewer other words is less likely to be a story about someone's terms.
    """
    if "terms-of-service" in link.relations:
        return 0, 0
    last_step = unquote(link.address.partition("?")[0].rstrip("/").rpartition("/")[2]).lower()
    name = re.sub(r"[-_]+", " ", re.sub(r"\.\w{2,5}$", "", last_step))
    for rank, pattern in enumerate(_TERMS):
        for text in (link.label, name if link.label else ""):
            if (found := pattern.search(text)) and (others := len(text) - len(found[0])) <= 30:
                return rank, others
    return None
