"""Find national identity, tax and health numbers: after a label, or by their layout and checksum."""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib import import_module
from itertools import islice

from collector.privacy.numbers import CODE_CUE, PHONE_CUE, REACH, cue, is_date

# In the shape: six digits in groups, or a code of letters and digits.
_CANDIDATE = re.compile(rb"0(?<!00)(?:(?:[ ./?-]?[A0]){5,}+|0{3}A(?<=A{5}0{4}A))")
_PREFIX = re.compile(r"(?<![A-Za-z0-9])(?:[A-Z]{1,6}|[A-CEGHJ-PR-TW-Z]{2} |[A-Z]-)\Z")
_NUMBER = re.compile(
    r"[A-Z\d]++(?:[ \xa0./\u2010-\u2013-](?:[A-Z]{0,2}\d[A-Z\d]*+|[A-Z]\b(?! [a-z])))*+(?![a-z])"
)
IDENTITY_CUE = cue(
    r"social (?:security|insurance)|national (?:insurance|id(?:entity|entification)?)(?: card)?"
    r"|(?:tax(?:payer)?|personal|citizen|patient|health|medicare|medicaid|insurance)"
    r"[ _-]?(?:id(?:entification)?|card|file|code|number|no)|medicare|medical[ _]record"
    r"|passport|driv(?:er['’]?s?|ing)[ _]licen[cs]e|id(?:entity)?[ _]card|identity number"
    r"|ssn|nhs|nino|aadh?aa?r|pesel|cpf|curp|dni|bsn|nric|hkid|mrn|itin|ahv|avs|svnr|cpr|hetu"
    r"|(?-i:SIN|TIN|TFN|PAN|NIF|NIE|NIR|NI|UTR|RUT|PPSN?|EIN)"
    r"|steuer-?(?:id(?:nr)?|identifikationsnummer|nummer|nr)|identifikationsnummer|idnr|(?:reise)?passnummer"
    r"|(?:sozial|renten|kranken)?versicher(?:ungs|ten)-?(?:nummer|nr)|(?:personal)?ausweis(?:nummer)?"
    r"|reisepass|sécurité sociale|numéro fiscal|codice fiscale|seguridad social|burgerservicenummer"
    r"|personnummer|fødselsnummer|henkilötunnus|rodné číslo|снилс|инн|паспорт"
    r"|身份证号?码?[是为]?|マイナンバーは?|個人番号は?|주민등록번호"
)
# Each with the module of python-stdnum that checks it. The first has no check digit, only unused ranges.
_LAYOUTS = {
    "us.ssn": r"\d{3}-\d\d-\d{4}",
    "be.nn": r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "ch.ssn": r"756\.\d{4}\.\d{4}\.\d\d",
    "cl.rut": r"\d\d?\.\d{3}\.\d{3}-[\dK]",
    "cn.ric": r"\d{17}[\dX]",
    "de.idnr": r"\d{11}|\d\d \d{3} \d{3} \d{3}(?<!000)",
    "es.dni": r"\d{8}-?[A-Z]",
    "es.nie": r"[XYZ]-?\d{7}-?[A-Z]",
    "fi.hetu": r"\d{6}[-A]\d{3}[\dA-Y]",
    "fr.nir": r"[12] ?\d\d ?[01]\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d",
    "gb.nhs": r"[4-9]\d\d \d{3} \d{4}",
    "in_.aadhaar": r"[2-9]\d{3} \d{4} \d{4}",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "kr.rrn": r"\d{6}-\d{7}",
    "mx.curp": r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d",
    "no.fodselsnummer": r"\d{6} ?\d{5}",
    "pl.pesel": r"\d{11}",
    "se.personnummer": r"(?:19|20)?\d{6}-\d{4}",
}
_CHECKED = {name: re.compile(layout) for name, layout in _LAYOUTS.items()}
_NATIONAL_INSURANCE = re.compile(r"[A-CEGHJ-PR-TW-Z]{2}( ?)\d\d\1\d\d\1\d\d\1[A-D]")  # it has no checksum
_IN_PROSE = re.compile(r"[^\W\d][:,]? \(?\Z|[^\0-\u2e7f]:?\Z")
_IP_ADDRESS = re.compile(
    r"\d{1,3}\.\d\d?\.\d{1,3}\.\d{1,3}"
)  # or a version. Dotted ids have groups of three.
_LONGEST = 26


def find_identity_numbers(text: str, shape: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each identity number. `shape` is the text's `shape_of`."""
    for candidate in _CANDIDATE.finditer(shape):
        digit = candidate.start()
        prefix = _PREFIX.search(text, max(0, digit - 6), digit)
        starts = [prefix.start()] if prefix else []
        starts += [] if shape[digit - 1 : digit].isalpha() else [digit]  # `NI 12…` may be a label instead
        numbers = (found.span() for start in starts if (found := _NUMBER.match(text, start)))
        yield from islice((span for span in numbers if _is_identity(text, *span)), 1)


def _is_identity(text: str, start: int, end: int) -> bool:
    number, before = text[start:end], text[max(0, start - REACH) : start]
    if not 7 <= len(number) <= _LONGEST or is_date(number) or _IP_ADDRESS.fullmatch(number):
        return False
    if IDENTITY_CUE.search(before):
        return True
    # A checksum passes one number in ten, which in a table, a path or a catalogue is many.
    is_plain = number.replace(" ", "").isdigit()
    if (is_plain and not _IN_PROSE.search(before)) or before.endswith(tuple("/-_=.#")):
        return False
    is_valid = _NATIONAL_INSURANCE.fullmatch(number) or any(
        layout.fullmatch(number) and import_module(f"stdnum.{name}").is_valid(number)
        for name, layout in _CHECKED.items()
    )
    return bool(is_valid and not CODE_CUE.search(before) and not PHONE_CUE.search(before))
