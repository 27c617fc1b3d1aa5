"""Recognise pages that have no content: a cookie notice, "not found", or a shell for scripts."""

from __future__ import annotations

import re
from collections.abc import Sequence

from collector.page.blocks import Block, Metadatum
from collector.page.characters import Cues
from collector.page.layout import Layout, Run
from collector.page.walk import asks_for_scripts
from collector.page.words import SENTENCE_END

_is_on_subject = Cues(
    "cookie|consent|einwilligung|personal data|personenbezogene|données personnelles|datos personales"
    "|your privacy|ihre privatsphäre|куки|クッキー"
)
_SPEAKER = re.compile(
    r"\b(?:we|our|this (?:web)?site|you agree|wir|unsere?\w?|diese (?:web)?seite|diese website|nous|nos"
    r"|ce site|utilizamos|usamos|nuestros|este sitio|utilizziamo|questo sito|wij|deze website|używamy|мы)\b"
    r"|当サイト|我们",
    re.I,
)
_PURPOSE = re.compile(
    r"\buses? (?:\w+ ){0,2}cookies|cookies (?:to|and similar)|accept|agree|partner|personali[sz]|preferences"
    r"|verwende|nutz|zustimm|akzept|utili[sz]|acept|accett|gebruik|używa|использу|使用",
    re.I,
)
_SENTENCE = 60  # characters: anything shorter is a button or a menu
_LONGEST_NOTICE = 4000
_PAGE = r"(?:page|article|post|file|content|document|url|story|product|item|resource)"
_NO_SUCH_PAGE = re.compile(
    r"(?:(?:oo+ps|whoops|sorry|uh oh|oh no|hmm+|ups|désolée?|lo sentimos|http|error|fehler|erreur|errore?"
    r"|ошибка|404|410) ?)*(?:"
    rf"(?:(?:the|this|that|requested) ){{0,2}}(?:{_PAGE} )?(?:you\b.{{0,30}} )?(?:(?:was|is) )?(?:not found"
    r"|(?:could ?n[o ]t|can ?n?[o ]t) be found|does ?n[o ]t exist|no longer (?:exists|available))"
    rf"|(?:we )?(?:could ?n[o ]t|can ?n?[o ]t) (?:seem to )?find (?:the|this|that) {_PAGE}.{{0,30}}"
    rf"|nothing (?:was )?found|nothing here|no such {_PAGE}"
    r"|(?:die |diese )?(?:\w+ )?(?:seite|artikel) (?:\w+ ){0,2}(?:nicht gefunden(?: werden)?|existiert nicht)"
    r"|nichts? gefunden|(?:cette |la )?page (?:\w+ )?(?:non trouvée|introuvable|n existe (?:pas|plus))"
    r"|(?:la |esta )?p[áa]gina (?:no|não|non) (?:encontrada|trovata|existe|esiste)"
    r"|no se (?:ha )?encontr\w+ la página"
    r"|pagina niet gevonden|(?:nie znaleziono strony|strona nie (?:istnieje|została znaleziona))"
    r"|sidan (?:hittades inte|kunde inte hittas)|siden (?:blev |ble )?ikke fun[dn]et|sivua ei löy\w+"
    r"|stránka (?:nebyla )?(?:ne)?nalezena|sayfa bulunamadı|страница не найдена|сторінк[ау] не знайден[ао]"
    r"|halaman tidak ditemukan|không tìm thấy trang|الصفحة غير موجودة"
    r"|.{0,8}ページ[がは].{0,6}見つかりません.{0,3}"
    r"|(?:页面|頁面|网页)(?:不存在|未找到)|找不到.{0,4}[页頁].?|페이지를 찾을 수 없습니다"
    r"|404)(?: (?:error|404))*"
)
_TITLE_PARTS = re.compile(r" [-–—|·»:]+ |[|｜]")
_WAITING = re.compile(
    r"\W*(?:loading|please wait|lädt|wird geladen|chargement|cargando|загрузка)\b.{0,40}", re.I
)
_MOUNT = re.compile(r"[_-]*(?:root|app|application|next|nuxt|gatsby|svelte|swagger-ui)(?:[_-]\w+)?", re.I)
_LONGEST_APOLOGY = 500  # characters of running text
_LEAST_CONTENT = 120


def is_consent_notice(text: str) -> bool:
    return bool(_is_on_subject(text) and _SPEAKER.search(text) and _PURPOSE.search(text))


def is_consent_only(blocks: Sequence[Block]) -> bool:
    """Return whether a cookie notice is nearly all that a page says."""
    prose = [block.text for block in blocks if len(block.text) >= _SENTENCE or block.main]
    size = sum(map(len, prose))
    if size > _LONGEST_NOTICE or not any(map(is_consent_notice, prose)):
        return False
    other = [text for text in prose if len(text) >= _SENTENCE and not _is_on_subject(text)]
    return sum(map(len, other)) < min(size / 4, 200)


def says_not_found(layout: Layout, blocks: Sequence[Block], metadata: Sequence[Metadatum]) -> bool:
    """Return whether a page's headline or title is only "not found", and it says little else."""
    own = [block for block in blocks if block.content]
    if sum(len(b.text) for b in own if layout.runs[b.number].linked < 0.5) > _LONGEST_APOLOGY:
        return False
    titles = [fact.text for fact in metadata if fact.key == "title"]
    said = [part for title in titles for part in _TITLE_PARTS.split(title)]
    said += [block.text for block in own[:3] if block.level or len(own) <= 2]
    said += [] if layout.headline is None else [blocks[layout.headline].text]
    phrases = (" ".join(re.findall(r"\w+", text.lower())) for text in said if len(text) < 120)
    return any(map(_NO_SUCH_PAGE.fullmatch, phrases))


def is_shell(layout: Layout, blocks: Sequence[Block]) -> bool:
    """Return whether a page is an empty shell that its scripts were meant to fill."""
    if not any("json" not in script.get("type", "") for script in layout.root.iter("script")):
        return False
    if _is_bare_fallback([layout.runs[block.number] for block in blocks if block.content]):
        return True
    own = [b.text for b in blocks if b.content and not b.level and layout.runs[b.number].linked < 0.5]
    if sum(map(len, own)) > _LONGEST_APOLOGY:
        return False
    notices = [text for text in own if _WAITING.fullmatch(text) or asks_for_scripts(text)]
    if sum(map(len, own)) - sum(map(len, notices)) >= _LEAST_CONTENT:
        return False
    if notices or not any(block.content for block in blocks):
        return True
    if sum(len(block.text) for block in blocks if block.content) >= 2 * _LEAST_CONTENT:
        return False
    if any(top.tag == "noscript" and asks_for_scripts(text) for top, (_, text) in layout.undisplayed.items()):
        return True
    empty = (element for element, (start, end) in layout.spans.items() if start == end)
    return any(each.tag in ("main", "app-root") or _MOUNT.fullmatch(each.get("id", "")) for each in empty)


def _is_bare_fallback(runs: Sequence[Run]) -> bool:
    """Return whether all the content is `<noscript>`, and only names what the scripts would show.

    A fallback that is a real copy of the page has sentences or links.
    """
    if not runs or not all(run.element.xpath("ancestor-or-self::noscript") for run in runs):
        return False
    is_bare = (
        len(run.text) < _SENTENCE and not (run.linked or SENTENCE_END.search(run.text)) for run in runs
    )
    return sum(is_bare) >= 0.75 * len(runs)
