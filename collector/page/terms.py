"""Quote the clauses of a site's terms that speak of robots, scraping, mining or AI. They are never judged."""

from __future__ import annotations

import re
from collections.abc import Sequence

from collector.errors import UnreadablePage
from collector.page.blocks import NO_CONTENT, Block
from collector.page.read import read_page
from collector.values import Document, Head

_WORDS = (
    # English, and the words that other languages have taken from it.
    r"\b(?:ro)?bots?\b|\bspider|crawl|scrap(?:e|ing|en|ov|in)|\bharvest|(?:data|text|web).?mining|\btdm\b"
    r"|automat(?:ed|ic)(?:\W+\w+){0,3}?\W+(?:means|devices?|systems?|tools?|software|programs?|process|access"
    r"|scripts?|agents?|quer|request|collect|extract|download|method|technolog)|programmatic"
    r"|(?:automatically|systematic(?:ally)?)(?:\W+\w+){0,2}?\W+"
    r"(?:collect|extract|download|retriev|access|cop[yi])"
    r"|data.(?:extraction|gathering)|\bmine\W+(?:\w+\W+){0,3}(?:data|content|text)|artificial.intelligence"
    r"|(?:machine|deep).learning|language.models?|\bllms?\b"
    r"|neural.net|\btrain\w*(?:\W+\w+){0,4}?\W+(?:models?|algorithm)",
    r"roboter|automatisiert|künstliche\w* intelligenz|maschinelle\w* lernen|sprachmodell|\b44 ?b\b",
    r"automatisé|moissonn|aspirat(?:eur|ion)"
    r"|(?:fouille|exploration|extraction) (?:de |des )(?:textes?|données)"
    r"|intelligence artificielle|apprentissage automatique|modèles? de langage",
    r"automatizad|rastreador|arañas|raspa(?:do|gem)|miner[íi]a de (?:textos|datos)|mineração|\brobôs?\b"
    r"|intelig[eê]ncia artificial"
    r"|aprendiza(?:je|gem|do) (?:autom[áa]tic|de máquina)|prospec?ção de (?:textos|dados)",
    r"automatizzat|estrazione di (?:testo|dati)|intelligenza artificiale|apprendimento automatico",
    r"geautomatiseerd|(?:kunstmatige|artificiële) intelligentie",
    r"\b(?:ro)?bot(?:y|ów|ami|ar|er|tien|teja|tia|ů|ok|ți)\b|robotter|zautomatyzowan"
    r"|eksploracj\w+ (?:tekstów|danych)"
    r"|sztuczn\w+ inteligencj|uczeni\w+ maszynow|automatizovan|uměl\w+ inteligenc|vytěžování",
    r"automatiser(?:ad|e[td]|t)|(?:artificiell|kunstig) intelligens|maskin(?:inlärning|læring)"
    r"|datautvinning|skrap(?:a|n)"
    r"|tekoäly|louhin|automatisoi|mesterséges intelligenc"
    r"|adatbányász|automatizált|inteligen[țţt]\w+ artificial"
    r"|τεχνητής? νοημοσύν|αυτοματοποιημέν|εξόρυξη|ρομπότ",
    r"робот(?:ы|ов|ами|ів)?\b|\bбот(?:ы|ов|и|ів)?\b|парс(?:инг|ер)|скр[еа]й?пинг|автоматиз(?:ирован|ован)"
    r"|искусственн\w+ интеллект|штучн\w+ інтелект|машинн\w+ (?:обучени|навчанн)|нейросет",
    r"爬[虫蟲取]|抓取|蜘蛛|机器人|機器人|自[动動]化?(?:程序|程式|工具|手段|方式|脚本)|挖掘|探勘|人工智[能慧]|[机機]器[学學][习習]|大(?:语言)?模型",
    r"クロー[ラリル]|スクレイピング|ボット|マイニング|情報解析|人工知能|機械学習|自動(?:化された|的に|で)?(?:収集|取得|手段|巡回)",
)
_TOPIC = re.compile("|".join(_WORDS))
# These are words in some languages, so they count only in capitals.
_INITIALS = re.compile(r"(?<![A-Za-zÀ-ÿА-я])(?:A\.?I|IA|KI|ИИ|ＡＩ)(?![A-Za-zÀ-ÿА-я])")
_NUMBERED = re.compile(r"[(（]?(?:[a-z]|[ivx]+|\d+)[)）]|[-•–・①-⑳]")


def read_clauses(document: Document, _: Head) -> list[str]:
    """Return the paragraphs that touch those topics. An item comes with the words that lead into its list."""
    page = read_page(document)
    if stand_in := next((flag for flag in page.flags if flag in (*NO_CONTENT, "not-found")), None):
        raise UnreadablePage(stand_in)
    # A reservation of rights may stand in the footer, but a menu's entry is no clause.
    blocks = [block for block in page.blocks if block.content or len(block.text.encode()) > 100]
    clauses, heading_speaks = [], False
    for first, *items in _with_their_items(blocks):
        if first.kind == "heading":
            heading_speaks = first.level > 1 and _speaks(first.text)
        quoted = [item.text for item in items if heading_speaks or _speaks(first.text) or _speaks(item.text)]
        if quoted or (first.kind != "heading" and (heading_speaks or _speaks(first.text))):
            clauses.append("\n".join((first.text, *quoted)))
    return list(dict.fromkeys(clauses))


def _with_their_items(blocks: Sequence[Block]) -> list[list[Block]]:
    groups: list[list[Block]] = []
    for block in blocks:
        lead_in = groups[-1][0] if groups else None
        if lead_in and _level(block) > _level(lead_in) and block.kind != "heading":
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def _level(block: Block) -> int:
    """Return how deep in lists a block lies, whether they are marked up or typed."""
    return len(block.within) + bool(_NUMBERED.match(block.text))


def _speaks(text: str) -> bool:
    return bool(_TOPIC.search(text.lower()) or _INITIALS.search(text))
