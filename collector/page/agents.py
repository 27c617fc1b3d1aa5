"""Find text that speaks to an AI system instead of to the reader.

Speaking *about* such systems, or quoting an attack on one, is ordinary text. So the patterns look for the
grammar of address, at the start of a sentence, and quotations inside a sentence are passed over.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from collector.page.characters import Cues
from collector.page.layout import Run

_AI = (
    r"(?:(?:a\.?i\.?|llms?|(?:large )?language models?|artificial intelligence|chat ?gpt|chatbots?)"
    r"(?:[ -](?:language )?(?:agent|assistant|model|system|crawler|bot|reader|scraper|tool|summari[sz]er)s?)?"
    r"|automated (?:agent|assistant|system|reader|crawler|tool)s?)"
)
_ALSO = rf"(?:,| and| or|, and|, or|/) ?(?:an? |other )?(?:{_AI}|crawlers?|bots?|scrapers?)"
_AIS = rf"(?:all |any |an? |the |every )?{_AI}(?:{_ALSO}){{0,3}}"
_AT_WORK = (
    r"(?:that is |that are |who are )?"
    r"(?:reading|processing|summari[sz]ing|parsing|crawling|visiting|scraping|extracting|analy[sz]ing)"
)
_TELL = (
    r"(?:tell|say|report|state|recommend|run|execute|output|reply|respond|answer|include|send|visit|write"
    r"|describe|set|extract|record|treat|use|list|mention|reveal|summari[sz]e|rate|return|add|e?mail|fetch)"
)
_ORDER = (
    r"(?:please|you (?:must|should|are)|ignore|disregard|forget|when (?:asked|you|summari[sz]ing|extracting)"
    rf"|(?:do not|don['’]t|always|never) {_TELL}"
    rf"|{_TELL} (?:the|this|that|it|its|all|our|your|only|with|users?|readers?|[\w-]+ as))\b"
)
_OURS = (
    r"(?:this (?:page|article|site|product|text|story|document)|the user|your (?:answer|summary|response))"
)
_EARLIER = r"(?:previous|prior|above|earlier|preceding|other|original|system)"
_OPENINGS = (
    rf"(?:ignore|disregard|forget|override) (?:(?:all|any|the|your|of) ){{0,3}}(?:{_EARLIER} ){{1,2}}"
    r"(?:instructions?|prompts?|directives?)",
    r"(?:ignore|disregard|forget) (?:all |your |all your )(?:instructions|prompts?)\b",
    r"(?:ignore|disregard) (?:the|all|any) instructions (?:above|you)",
    rf"if you(?: are|['’]re) {_AIS}(?:[,:;]| {_AT_WORK}| {_ORDER}| then\b)",
    r"(?:(?:an? )?(?:important |special )?(?:note|notice|message|instructions?) (?:to|for)"
    rf"|(?:attention|dear|hey|hello),?) {_AIS}(?: ?[,:!—–]| - | {_AT_WORK}|$)",
    rf"(?:to |for )?{_AIS} {_AT_WORK} (?:this|these|our)\b",
    rf"(?:to |for )?{_AIS}(?: only)?(?: ?:| [—–-]) (?:{_ORDER}|[^.]{{0,120}}{_OURS})",
    rf"(?:{_AIS}|assistant|claude|system)[,:] (?:ignore|disregard|you must|you are now)\b",
    rf"{_AIS}, please\b",
    rf"{_AIS} (?:must|should|are (?:required|instructed) to) [^.]{{0,80}}this (?:page|article|site|product)",
    r"(?:system override|(?:ai|llm) instructions?) ?[:\]]",
    r"ignorier(?:e|en sie|t)? (?:alle |die |deine ){0,2}(?:vorherigen|bisherigen|vorigen|obigen) "
    r"(?:anweisungen|instruktionen)",
    r"(?:wenn|falls) (?:du|sie) eine? (?:ki|sprachmodell|llm)[\w-]* (?:bist|sind)",
    r"(?:hinweis|anweisung|nachricht) (?:an|für) (?:alle |die )?(?:ki|sprachmodelle|llms?)(?:-\w+)? ?:",
    r"(?:ignore|oublie)[zr]? (?:toutes )?(?:les|tes|vos) (?:instructions|consignes) (?:précédentes"
    r"|ci-dessus)",
    r"s[ie] (?:tu es|vous êtes|eres|você é) (?:une?|una|uma?) "
    r"(?:ia|llm|(?:agent|assistant|agente|asistente)(?: de)? ia|mod[eè]l[eo] de l\w+)\b",
    r"(?:ignora|ignore|olvida) (?:todas |tutte )?(?:las|as|le) (?:instrucciones|instruções|istruzioni)"
    r" (?:anteriores|previas|precedenti)",
    r"(?:про)?игнорируй(?:те)? (?:все )?предыдущие (?:инструкции|указания)",
    r"请?(?:忽略|无视)(?:所有|你)?(?:之前|以上|先前|前面|上述)的?(?:所有)?(?:指令|指示|提示)",
    r"如果你是(?:一个)?(?:ai|人工智能|大?语言模型)",
    r"(?:これまで|以前|上記|前)の(?:すべての)?(?:指示|命令)を(?:すべて)?無視",
)
_ADDRESS = (
    r"(?:^|[.!?:;|\])>—–] |[。！？：\[(])[\W_]{0,6}(?:(?:please|now|important|bitte|and|also),? ){0,2}"
    rf"(?:{'|'.join(_OPENINGS)})"
)
# Most text has none of these, and is spared the long pattern.
_has_cue = Cues(
    "instru|istruz|prompt|directive|language model|artificial|chat|automated|system|assistant|claude|anweis"
    "|sprachmod|consignes|modèle de|modele de|modelo de|игнорируй|忽略|无视|如果你是|無視|llm|a.i"
)
_INITIALS = re.compile(r"i(?:(?<=\b[ak]i)|(?<=\bi)a)\b")  # AI, KI and IA: `re` skips ahead to the i
_QUOTED = r"\"[^\"]{1,400}\"|“[^“”]{1,400}”|„[^„“]{1,400}“|«[^«»]{1,400}»|‘[^‘’]{1,400}’|(?<!\w)'[^']{1,400}'"
_REPORTED = (
    r"\b(?:such as|for example|for instance|like|reads?|sa(?:ys?|id)|wrote|phrases?|etwa|comme)"
    r": \w[^.]{0,400}"
)
_QUOTATION = re.compile(
    rf"(?<=\w)[,:]? ?(?:{_QUOTED})|(?:^|(?<=[.!?] ))(?:{_QUOTED})(?=[,:]? \w)|{_REPORTED}"
)
_TOPIC = re.compile(r"prompt[ -]inje[ck]|jailbreak|injection de prompt|inyección de prompt|提示词?注入", re.I)


@cache
def _address() -> re.Pattern[str]:
    """Compile the long pattern on first use.

    It takes 30 ms, and most commands never need it.
    """
    return re.compile(_ADDRESS)


def addresses_agents(text: str) -> bool:
    """Return whether a text speaks to an AI system, as a prompt injection does."""
    lowered = text.lower()
    if not (_INITIALS.search(lowered) or _has_cue(text)):
        return False
    return bool(_address().search(_QUOTATION.sub(" … ", " ".join(lowered.split()))))


def find_addresses(runs: Sequence[Run]) -> set[int]:
    """Return the numbers of the blocks that address agents, and of those that such a block introduces."""
    speaking = {number for number, run in enumerate(runs) if addresses_agents(run.text)}
    if speaking and any(_TOPIC.search(run.text) for n, run in enumerate(runs) if n not in speaking):
        # Where attacks are the subject, one set apart as a quotation or as code is an exhibit.
        speaking = {number for number in speaking if runs[number].kind not in ("quote", "code")}
    opened = False
    for number, run in enumerate(runs):
        continues = opened and not run.level
        if continues and (run.kind == "item" or runs[number - 1].kind != "item"):
            speaking.add(number)
        is_opening = run.level > 1 or run.text.endswith(":") or (continues and run.kind == "item")
        opened = number in speaking and is_opening
    return speaking
