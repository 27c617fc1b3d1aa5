"""Find street addresses, with their house number and any flat, and postal codes. The town stays."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

# A short number with a word on either side.
_CANDIDATE = re.compile(
    rb"0(?:(?<=[a?]\.0)|(?<=[Aa]/0)(?=0{0,4}[Aa]?,? [Aa])"  # as in `Hauptstr.5`, or in a map's path
    rb"|(?<![0.,:/$#-]0)(?:(?<=[Aa?.,] 0)|(?=0{0,4}[Aa]?,? [Aa0]|0*[-/?])))"
    rb"0{0,4}+(?!0|[.,:]0|%)"
)
_BEFORE_STREET = re.compile(rb"[Aa?/0-]{0,6},? [Aa0?]")
_REACH = 60

_UPPER = "A-ZÀ-ÖØ-ÞĄĆČĐŁŃŘŚŠŹŻŽΑ-ΩА-Я"
_WORD = rf"[{_UPPER}][^\W\d]*(?:[-'’][^\W\d]+)*\.?"
_PARTICLE = r"(?:d[aeiou]s?|de[ilnr]|dell[aeo]|degli|l[ae]s?|los|van|von|of|the|y)"
_NAME = rf"(?:{_PARTICLE} |[dl]['’]){{0,2}}{_WORD}(?:(?: {_PARTICLE}){{0,2}} (?:[dl]['’])?{_WORD}){{0,3}}"
_HOUSE = r"\d{1,5}(?:[A-Za-z]|(?: [a-h](?=,|\s+\d))| bis| ter)?(?:[-–/]\d{1,4}[A-Za-z]?)?(?!\w)"
_UNIT = (
    r"(?:,?\s{1,3}(?:(?i:apt|apartment|suite|ste|unit|flat|floor|room)\.? #?|#)"
    r"(?:[A-Z]?-?\d{1,5}[A-Z]?|[A-Z])\b)"
)
_POSTCODE = (
    r"(?:,| ?[|·•–-])?\s{1,3}(?:[A-Z]{1,2}-)?(?!\d+000)(?:\d{5}|\d{3} \d\d|\d\d-\d{3}|\d{4} ?[A-Z]{2})"
)
_TOWN = rf"\s[{_UPPER}][^\W\d]"

_SURE_KINDS = "Street|St|Road|Rd|Avenue|Ave|Boulevard|Blvd|Lane|Ln|Crescent|Terrace|Parkway|Pkwy|Hwy"
_OTHER_KINDS = (
    "Drive|Dr|Way|Court|Ct|Place|Pl|Square|Sq|Close|Circle|Cir|Trail|Row|Gardens|Grove|Mews|Walk|Hill|Plaza"
    "|Highway|Loop|Pike|Quay|Parade|Alley|Wharf|Green|Rise|Causeway|Turnpike|Freeway|Expressway"
)
_NO_STREET = (
    r"(?i:best|top|new|great|off|on|the|a|an|and|or|of|in|to|for|by|is|hard|flash|disk|usb|ssd|wheel"
    r"|test|supreme|(?:minute|min|hour|day|year|mile|km|metre|meter|foot|feet|inch|lane|way|speed|pack)s?"
    r"|[kmgt]b|am|pm|january|february|april|june|july|september|october|november|december)\b"
)
_ENGLISH = (
    rf"{_HOUSE},? (?:(?:(?=[{_UPPER}\d])(?!{_NO_STREET})(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th)) "
    rf"|New ){{1,4}}|(?=Broadway,))(?:(?P<sure>{_SURE_KINDS}|{_SURE_KINDS.upper()})"
    rf"|Broadway|{_OTHER_KINDS}|{_OTHER_KINDS.upper()})(?![\w'’-])"
    rf"(?:\.?,? (?:[NS][EW]|[NS]\.[EW]\.|[NSEW]|North|South|East|West)(?![\w'’]| [A-Z][a-z]))?"
)
_LOWER_CASE = (
    rf"{_HOUSE} (?:(?!{_NO_STREET})[a-z]+ ){{1,2}}(?:street|st|road|rd|avenue|ave|lane|drive|blvd)\b"
)
_FRENCH = (
    rf"{_HOUSE},? (?:[Rr]ue|[Aa]venue|[Aa]v\.?|[Bb]oulevard|[Bb]d|[Cc]hemin|[Qq]uai|[Aa]llée|[Ii]mpasse"
    rf"|(?:[Pp]lace|[Rr]oute|cours)(?= d[eu'’])) (?:{_NAME}(?<!\.)|(?<=rue )(?:d[eu]s? (?:la )?)[a-zà-ÿ-]+)"
)
_LED_TO = re.compile(r"(?i:\b(?:at|address(?: is)?|live[sd]? (?:on|in)|(?:it|them|sent|ship) to))\W{1,4}\Z")

ADDRESS_LABEL = re.compile(
    r"(?i:(?<!ip )(?<!mail )\b(?:address|street|adresse|anschrift|straße))\W{0,2}:\s{1,3}\Z"
)
# Without a house number, a street is an address only where someone is said to live there.
_LIVES_IN = tuple(
    map(  # each starts with a fixed word, which `re` finds quickly
        re.compile,
        (
            r"liv(?:es?|ed|ing) (?:on|in|at|off) ",
            r"resid(?:es?|ed|ing|ent) (?:on|in|at|of) ",
            r"ddress(?: is|:)\s{1,3}",
            r"wohn(?:t|e|en|te|haft) (?:in der|am|im) ",
            r"habite ",
        ),
    )
)

# Where the number comes last, the kind of street ends its name, or begins it.
_SURE_ENDINGS = (
    "straße", "strasse", "str.", "gasse", "allee", "chaussee", "straat", "laan", "gracht", "plein", "gatan",
    "vägen", "vej", "veien", "vegen", "gade", "katu", "stræti", " utca", " u.", " út", " útja",
)  # fmt: skip
_OTHER_ENDINGS = ("weg", "platz", "damm", "ring", "ufer", "markt", "kade", "gata", "ntie")
_BEGINNINGS = (
    "Via Viale Piazza Corso Vicolo Calle C/ Avenida Avda. Av. Paseo Carrer Rua Travessa Praça ul. Ul. ulica "
    "ул. улица проспект Λεωφόρος Οδός"
)
_BEGINNING_WORDS = frozenset(_BEGINNINGS.lower().split())
_BOXES = ("box", "postfach", "postbus", "psc")
_MONTH = re.compile(
    r"\b(?:(?:Jan|Febr?)(?:uary?)?|Mar(?:ch)?|März|Apr(?:il)?|Ma[yi]|Ju[nl][eiy]?|Aug(?:ust)?"
    r"|(?:Sept?|O[ck]t|Nov|De[cz])(?:ember|ober)?) \Z"
)
_YEAR = re.compile(r"(?:19|20)\d\d")

# Postal codes.
_MAY_BE_CODE = re.compile(rb"0(?<!00)(?:0[0-]|(?<=A0)[A0]? ?0A)")  # in the shape
_POSTAL_CODE = re.compile(
    r"(?=[A-Z\d])(?<![A-Za-z0-9])(?:"
    r"(?P<lettered>[A-Z]{1,2}\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{2}|[ABCEGHJ-NPRSTVXY]\d[A-Z] ?\d[A-Z]\d)"
    r"|\d{5}-\d{3,4}|\d{2,4}-\d{3,4}|\d{3} \d\d|\d{4} ?[A-Z]{2}|\d{3,6}"
    r")(?![A-Za-z0-9]|[.,/-]\d)"
)
POSTAL_LABEL = re.compile(
    r"(?:(?<![a-z\[])(?:zip(?:[ _-]?code)?|post(?:al)?[ _-]?code|plz|postleitzahl|cep|pin ?code"
    r"|c[oó]d(?:e|igo|ice) postale?)(?: is)?|〒|邮编|郵便番号)[\W_]{0,4}\Z",
    re.IGNORECASE,
)
_STATES = (
    "AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ NM NY "
    "NC ND OH OK OR PA PR RI SC SD TN TX UT VT VA WA WV WI WY"
)
_AFTER_STATE = re.compile(
    rf"(?:[a-z.], ?(?:{'|'.join(_STATES.split())})|[a-z] (?!ID|IN|OR|OK)(?:{'|'.join(_STATES.split())})"
    r"|[AFD]PO A[AEP]),? \Z"
)
_AFTER_AUSTRALIAN_STATE = re.compile(r"[A-Za-z],? (?:NSW|VIC|QLD|TAS),? \Z")
_AFTER_PLACE = re.compile(r"(?:[A-Z][A-Za-z]+,?\s+|[a-z],\s*)\Z")
_AFTER_STREET = re.compile(r"(?: ?[,|·•–-]\s*|\s+)(?:in |[A-Z]{1,2}-)?\Z")
_POSTAL_TOWN = re.compile(r"\s+[A-ZÀ-Þ]")
_AFTER_WORD = re.compile(r"[^\W\d]|〒")
_POSTAL_REACH = 70


class _Patterns:
    def __init__(self) -> None:
        beginnings = "|".join(map(re.escape, _BEGINNINGS.split()))
        self.english, self.french, self.lower_case = map(re.compile, (_ENGLISH, _FRENCH, _LOWER_CASE))
        self.house, self.units = re.compile(_HOUSE), re.compile(rf"\.?{_UNIT}{{1,3}}")
        self.unit_before = re.compile(r"\b(?:Flat|Apt\.?|Apartment|Suite|Unit) \w{1,4},? \Z")
        self.postcode = re.compile(f"{_POSTCODE}{_TOWN}")
        self.place = re.compile(rf"\.?(?:,\s|\n){_WORD}|\.? (?:{_WORD},? ){{1,3}}[A-Z]{{1,2}} ?\d")
        self.continued = re.compile(rf" [{_UPPER}]|(?<=St|Dr)\. [{_UPPER}]")
        self.compound = re.compile(
            rf"(?<![\w-])(?:(?!Der|Einer|Dieser)[{_UPPER}]\w+er (?=Str|Allee|Chaussee|Platz|Weg|Ring|Damm)"
            rf"|(?:Alte|Neue|Große|Kleine|Lange|Hohe|Breite) |(?:{_WORD} ){{1,2}}(?=u\.|utca|út)"
            rf"|(?=[{_UPPER}][\w-]{{4}}))[\w-]+\.? ?\Z"
        )
        self.begun = re.compile(
            rf"(?<![\w/])(?:{beginnings}|(?<=\b(?:in|en|la|na) )(?i:{beginnings})) {_NAME}"
            r",? (?:n\.?[º°o]\.? ?|д\. ?)?\Z"
        )
        self.named = re.compile(rf"(?<![\w-]){_WORD}(?:(?: {_PARTICLE})? {_WORD}){{0,2}}(?<=\w\w\w) \Z")
        self.box = re.compile(r"\b(?:P\.? ?O\.? ?(?i:box)|Postfach|Postbus|(?:PSC|Unit) \d{1,5},? Box) \Z")
        self.lived_in = re.compile(
            rf"(?:{_WORD} ){{1,3}}(?:{_SURE_KINDS}|{_OTHER_KINDS})(?![\w'’-]| [{_UPPER}])"
            rf"|(?:{_WORD} )?[\w-]*(?i:straße|strasse|gasse|allee|weg)\b|rue {_NAME}(?<!\.)"
        )
        self.label_word = re.compile("a(?:ddress|dresse|nschrift)|str(?:eet|aße)")
        self.labelled = re.compile(rf"{_HOUSE},? {_NAME}(?<!\.)")
        self.counted = re.compile(rf" (?:[{_UPPER}]\w|km\b|m\b)|\. (?:[A-Z]\w+ )?\d{{4}}|-\w")
        self.asian = re.compile(r"\d+丁目[\d番地号の-]*\d[番地号]*|(?<=[路街道巷弄])\d+[号號]")


_patterns = cache(_Patterns)  # slow to compile, and masking only keys does not need them


def find_streets(text: str, shape: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each street address. `shape` is the text's `shape_of`."""
    for number in _CANDIDATE.finditer(shape):
        start, end = number.span()
        span = None
        if b"?" in shape[start - 1 : end + 1]:
            span = _asian(text, start)
        if not span and _BEFORE_STREET.match(shape, end):
            span = _number_first(text, start)
        if not span and b"A" in shape[max(0, start - 40) : start].rpartition(b"\n")[2].replace(b"?", b"A"):
            span = _number_last(text, start)
        if span:
            units = _patterns().units.match(text, span[1])
            yield span[0], units.end() if units else span[1]


def find_named_streets(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each street that has no house number, but is given as someone's."""
    for lead in (found for words in _LIVES_IN for found in words.finditer(text)):
        if street := _patterns().lived_in.match(text, lead.end()):
            yield street.span()


def _asian(text: str, start: int) -> tuple[int, int] | None:
    """Match a Chinese or Japanese address.

    With no spaces to go by, the name is taken as the three characters before.
    """
    found = _patterns().asian.match(text, start)
    name = re.search(r"[一-鿿]{0,3}\Z", text[max(0, start - 3) : start]) if found else None
    return (start - len(name[0]), found.end()) if found and name else None


def _number_first(text: str, start: int) -> tuple[int, int] | None:
    """Match an address such as `12 High Street`, from its number."""
    patterns = _patterns()
    if text[start - 1 : start].isalpha():
        return None
    if found := patterns.french.match(text, start):
        return found.span()
    reach = max(0, start - _REACH)
    if found := patterns.english.match(text, start):
        end = found.end()
        is_placed = patterns.units.match(text, end) or patterns.place.match(text, end)
        is_plain = found["sure"] and not _YEAR.match(text, start)  # unlike `the 2008 Wall Street crash`
        if is_placed or (
            (is_plain or _LED_TO.search(text, reach, start)) and not patterns.continued.match(text, end)
        ):
            unit = patterns.unit_before.search(text, reach, start)
            return unit.start() if unit else start, end
    if (found := patterns.lower_case.match(text, start)) and _LED_TO.search(text, reach, start):
        return found.span()
    is_labelled = ":" in text[max(0, start - 4) : start] and ADDRESS_LABEL.search(text, reach, start)
    return found.span() if is_labelled and (found := patterns.labelled.match(text, start)) else None


def _number_last(text: str, start: int) -> tuple[int, int] | None:
    """Match an address such as `Hauptstraße 12`, from its number."""
    patterns, reach = _patterns(), max(0, start - _REACH)
    if not (house := patterns.house.match(text, start)):
        return None
    before, end = text[reach:start].lower().rstrip(" "), house.end()
    if before.endswith(_BOXES):
        name = patterns.box.search(text, reach, start)
        return (name.start(), end) if name else None
    is_placed = patterns.postcode.match(text, end)
    if _YEAR.fullmatch(house[0]) and not is_placed:
        return None
    name = None
    if not _BEGINNING_WORDS.isdisjoint(before.split()):
        name = patterns.begun.search(text, reach, start)
    if not name and before.endswith(_SURE_ENDINGS + _OTHER_ENDINGS):
        name = patterns.compound.search(text, reach, start)
        if name and not is_placed:
            lead = text[max(0, name.start() - 4) : name.start()].lower()
            is_sure = before.endswith((*_SURE_ENDINGS, "weg")) or lead.endswith((" am ", " im "))
            is_open_ended = patterns.counted.match(text, end) and not patterns.units.match(text, end)
            name = name if is_sure and not is_open_ended else None  # unlike `auf der Landstraße 20 Autos`
    if not name and (is_placed or patterns.label_word.search(before) or patterns.units.match(text, end)):
        name = patterns.named.search(text, reach, start)
        if name and _MONTH.search(name[0]):
            return None
        if name and not (is_placed or ADDRESS_LABEL.search(text, reach, name.start())):
            name = name if re.match(r",?\s+(?:Apt|Suite)", text[end : end + 10]) else None
    return (name.start(), end) if name else None


def find_postal_codes(text: str, shape: bytes, street_ends: set[int]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each postal code that a label, or the rest of an address, gives away."""
    end = 0
    for candidate in _MAY_BE_CODE.finditer(shape):
        start = candidate.start()
        lead = shape[max(0, start - 2) : start]
        start -= len(lead) - len(lead.rstrip(b"A"))  # a code may open with capitals
        if start < end or not (found := _POSTAL_CODE.match(text, start)):
            continue
        end = found.end()
        if not (
            found["lettered"] or _AFTER_WORD.search(text, start - 5, start) or _POSTAL_TOWN.match(text, end)
        ):
            continue  # one of a table's numbers
        before, length = text[max(0, start - _POSTAL_REACH) : start], end - start
        near = before[-24:]
        if (
            POSTAL_LABEL.search(near)
            or (found["lettered"] and " " in found[0] and _AFTER_PLACE.search(near))
            or (length in (5, 10) and _AFTER_STATE.search(near))
            or (length == 4 and _AFTER_AUSTRALIAN_STATE.search(near))
            or (length >= 4 and _POSTAL_TOWN.match(text, end) and _follows_street(before, start, street_ends))
        ):
            yield start, end


def _follows_street(before: str, start: int, street_ends: set[int]) -> bool:
    gap = _AFTER_STREET.search(before) if street_ends else None
    return gap is not None and start - len(gap[0]) in street_ends
