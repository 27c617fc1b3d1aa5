"""Find where a text says something sensitive about a person, in English or German.

A term alone is only a topic. It counts where the words before it tie it to someone.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from collector.privacy.people.ownership import PSEUDONYM


def _forms(stems: str, endings: str) -> list[str]:
    return [stem + ending for stem in stems.split() for ending in ("", *endings.split())]


def _terms(english: str, german_adjectives: str = "", german_people: str = "") -> list[str]:
    return [*english.split(), *_forms(german_adjectives, "e er en es em"), *_forms(german_people, "in")]


_TERMS: dict[str, list[str]] = {
    "health": _terms(
        """cancer tumor tumour leukemia leukaemia lymphoma melanoma diabetes diabetic hiv aids hepatitis
        herpes asthma asthmatic epilepsy epileptic seizures depression depressed anxiety bipolar
        schizophrenia schizophrenic psychosis autism autistic asperger adhd ptsd ocd dyslexia dyslexic
        dementia alzheimer parkinson sclerosis arthritis fibromyalgia lupus crohn colitis celiac coeliac
        endometriosis migraine migraines eczema psoriasis hypertension pneumonia tuberculosis covid
        coronavirus anorexia anorexic bulimia alcoholic alcoholism addict addiction rehab overdose suicidal
        pregnant pregnancy miscarriage miscarried abortion infertile infertility ivf disabled disability
        deaf wheelchair paralysed paralyzed palsy chemo chemotherapy dialysis transplant surgery insulin
        antidepressants diagnosed hospitalised hospitalized illness disease disorder syndrome concussion
        stroke krebs brustkrebs lungenkrebs leukämie depressionen angststörung schizophrenie autismus adhs
        demenz epilepsie sklerose schlaganfall herzinfarkt magersucht schwangerschaft fehlgeburt abtreibung
        rollstuhl behinderung chemotherapie krankheit erkrankung erkrankt erkrankte diagnostiziert""",
        "schwanger depressiv behindert schwerbehindert gehörlos krebskrank alkoholkrank drogenabhängig",
        "diabetiker alkoholiker autist",
    ),
    "religion": _terms(
        """christian christians christianity catholic catholics catholicism protestant evangelical baptist
        methodist anglican lutheran presbyterian pentecostal mormon quaker jehovah muslim muslims islam
        sunni shia jew jews jewish judaism hindu hinduism sikh buddhist buddhism atheist agnostic pagan
        scientologist baptised baptized devout religious mosque synagogue jude jüdin muslima moslem
        christentum judentum getauft konvertiert konvertierte moschee synagoge""",
        "katholisch evangelisch muslimisch jüdisch gläubig religiös",
        "christ katholik muslim protestant buddhist atheist",
    ),
    "sexuality": _terms(
        """gay lesbian lesbians bisexual homosexual homosexuality heterosexual asexual pansexual queer
        transgender trans transsexual nonbinary intersex sexuality lesbe homosexualität geoutet outete""",
        "schwul lesbisch bisexuell homosexuell heterosexuell asexuell transsexuell nichtbinär",
    ),
    "ethnicity": _terms(
        """black white asian african caucasian hispanic latino latina arab kurd kurdish roma romani gypsy
        uyghur uighur rohingya aboriginal indigenous maori māori inuit navajo cherokee biracial descent
        ancestry ethnicity ethnically kurde sinti sinto sintiza romni uigure abstammung
        migrationshintergrund""",
        "kurdisch türkischstämmig afrodeutsch dunkelhäutig",
        "araber kurd",
    ),
    "politics": _terms(
        """democrat democrats republican republicans tory tories labour conservative conservatives liberal
        socialist communist marxist anarchist libertarian fascist nationalist leftist voted votes cdu csu
        spd fdp afd bsw övp spö fpö svp grünen linkspartei parteimitglied gewerkschaftsmitglied""",
        "konservativ rechtsextrem linksextrem",
        "sozialdemokrat kommunist sozialist anarchist gewerkschafter",
    ),
    "criminal-record": _terms(
        """convicted conviction convictions sentenced arrested arrest jailed imprisoned incarcerated
        indicted acquitted prosecuted charged guilty felon felony misdemeanor parole probation prison jail
        dui offender criminal vorstrafe vorstrafen haft haftstrafe freiheitsstrafe gefängnis bewährung
        untersuchungshaft""",
        "verurteilt vorbestraft verhaftet festgenommen angeklagt inhaftiert",
    ),
}
_CATEGORY = {term: category for category, terms in _TERMS.items() for term in terms}
TERMS = frozenset(_CATEGORY)

_KIN = (
    "(?:grand|step)?(?:mother|father|son|daughter)|mom|mum|dad|parents|wife|husband|partner|(?:boy|girl)?friend"
    "|brother|sister|uncle|aunt|cousin|niece|nephew|child|kid|baby|grandma|grandpa|neighbou?r|colleague"
    "|co-?worker|boss|roommate|teacher|ex|family"
)
_SOMEONE = "man|woman|boy|girl|teen(?:ager)?|guy|person|year-old|suspect|defendant|driver|victim"
_GERMAN_KIN = (
    "Mutter|Vater|Sohn|Tochter|(?:Ehe)?[Ff]rau|(?:Ehe)?[Mm]ann|Bruder|Schwester|Oma|Opa|Onkel|Tante|Kind"
    r"|(?:Freund|Nachbar|Partner|Chef)(?:in)?|Kolleg(?:e|in)|Jährige[rn]?|Angeklagte[rn]?"
)
_NOT_A_NAME = (
    "The|This|That|These|Those|There|Here|It|Its|An?|If|What|Which|Who|How|When|You|Your|They|Some|Many|Most"
    "|All|Each|Every|People|One|And|But|In|On|For|Der|Die|Das|Eine?|Diese[rs]?|Es|Wer|Viele|Im|Am"
)
_CAPITALISED = rf"(?!(?:{_NOT_A_NAME})\b)[A-ZÀ-Þ][a-zß-ÿ][\w'’-]*"
_NAME = rf"(?<![Tt]he )(?<![Dd]ie )(?<![Dd]as )(?:(?:Mrs?|Ms|Dr)\.?|{_CAPITALISED})(?: {_CAPITALISED}){{1,2}}"
_MARKED = rf"\[NAME\]|{PSEUDONYM}"
_PERSON = (
    rf"(?:I|[Ss]?[Hh]e|[Ww]e|i|[Ii]ch|[Ee]r|[Ss]ie|[Ww]ir|{_MARKED}|{_NAME}"
    rf"|(?:[Mm]y|[Hh]is|[Hh]er|[Oo]ur|\w+['’]s)(?: [\w-]+)? (?:{_KIN})|{_SOMEONE}|{_GERMAN_KIN})"
)
_ASIDE = r"(?:,[^,]{1,60},| \([^)]{1,30}\))?(?:,? who)?"
_ADVERBS = r"(?: (?:\w+ly|also|now|still|just|later|then|once|never|always|both|first|had|has|have|will))*"
_BE = r"(?:['’](?:m|s|re|ve been)| ?(?:am|is|are|was|were|been|became|remains?))"
_VERB = (
    r"(?:['’]ve| (?:ha(?:s|ve|d)|got|suffer\w*|battl\w+|struggl\w+|liv\w+ with|died|surviv\w+|recover\w+"
    r"|takes?|took|tested|contracted|developed|underwent|beat|uses?|identif\w+ as|c[ao]mes? out|converted"
    r"|practi[cs]\w+|grew up|attends?|prays?|vot\w+|supports?|joined|pleaded|pled|spent|served|went to|faces?"
    r"|bin|ist|sind|war|wurden?|habe|hat|hatte|leidet?|litt|starb|erkrankte|sitzt?|saß|wähl\w+|lebte?))"
)
# Words that start another clause, or that make the term the subject of talk.
_FILLER = (
    r"(?: (?!(?:that|which|about|if|when|because|how|why|what|said|says|to|on|against"
    r"|dass|über|gegen|weil)\b)[\w'’-]+)"
)
_BEFORE_TERM = (
    rf"{_PERSON}{_ASIDE}{_ADVERBS}(?:{_BE}|{_VERB})(?: to)?{_FILLER}{{0,4}}",  # she was born deaf
    rf"(?:bin|habe|hatte|war|wurde|leidet?|ist|hat) (?:ich|er|d(?:er|ie)(?: \w+)? \d+-Jährige)"
    rf"{_FILLER}{{0,4}}",
    rf"{_CAPITALISED} (?:is|was|has|had|ist|(?:was diagnosed with|suffers from|leidet an){_FILLER}{{0,2}})",
    rf"{_CAPITALISED} (?:is|was) an? (?:devout|practi[cs]ing|lifelong|registered|recovering|convicted)",
    rf"(?:{_NAME}|{_MARKED})(?:, \d\d)?, an?{_FILLER}{{0,2}}",  # Jo Bloggs, a practising Sikh
    rf"(?:[Mm]y|[Hh]is|[Hh]er|[Mm]eine?[rnms]?|[Ss]eine[rnms]?|(?:{_KIN})['’]s)(?: (?!the|an?\b)[\w-]+)?",
)
_IN_PASSING = re.compile(r"\b(?:As an?|Being an?|Als)(?: \w+)? \w+(?: \w+){0,2},? (?:I|my|\w+ ich)\b")
_DEEDS = ("voted", "votes", "miscarried", "erkrankte", "konvertierte", "outete")  # a subject is enough
# Terms with another common meaning, each with what must stand round it.
_ONLY_IN = {
    **dict.fromkeys(
        ("black", "white", "asian", "african"),
        rf"(?:['’]m|\b(?:am|is|was|half|being)) \0(?! [a-z])"
        rf"|\b(?:an?|half) \0(?:[ -]American| (?:{_SOMEONE}))\b",
    ),
    "charged": r"\0 (?:with|over)",
    "guilty": r"(?:found|pleaded|pled)(?: not)? \0",
    "criminal": r"\0 (?:record|history|past|charges)",
    "conviction": r"\0 (?:for|was|in)|(?:prior|previous|\w+er|drug) \0",
    "stroke": r"(?:had|suffered|after) a(?: \w+)? \0(?! of)",
    "aids": r"(?-i:AIDS)",
    "descent": r"of [\w -]+ \0",
    "disabled": r"(?:['’]m|\b(?:am|is|was|became|ly)) \0|\0 (?:veteran|child|son|daughter|person|wom|man)",
    "christian": r"\0(?! (?-i:[A-Z]))",
    "christ": r"(?:bin|ist|als|er) \0",
    "haft": r"(?-i:Haft)",
    "trans": r"\0(?!-| fat)",
    **dict.fromkeys(("voted", "votes"), r"\0 (?:(?:for|against) )?(?:the )?(?-i:[A-Z])"),
}
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bMrs)[.!?]\s|\n")
_REACH = 130


def find_sensitive(text: str, words: Iterable[str]) -> dict[str, str]:
    """Return, for each category, a term that is said of someone. `words` are the text's, case-folded."""
    found: dict[str, str] = {}
    terms = TERMS.intersection(words)
    lowered = text.replace("İ", "I").lower() if terms else ""  # that letter's lower case is longer
    for term in sorted(terms):
        if _CATEGORY[term] not in found and any(
            _is_said_of_someone(text, term, *place.span()) for place in _whole_word(term).finditer(lowered)
        ):
            found[_CATEGORY[term]] = term
    return found


def _is_said_of_someone(text: str, term: str, start: int, end: int) -> bool:
    before = _SENTENCE_END.split(text[max(0, start - _REACH) : start])[-1].replace("*", "")
    sentence = before + text[start:end] + _SENTENCE_END.split(text[end : end + _REACH // 2])[0]
    if (sense := _ONLY_IN.get(term)) and not re.search(sense.replace(r"\0", term), sentence, re.IGNORECASE):
        return False
    return bool(
        _tie(term in _DEEDS).search(before)
        or _IN_PASSING.search(sentence, max(0, len(before) - 24))
        or (_CATEGORY[term] == "politics" and before.endswith(" (") and re.search(rf"{_NAME} \(\Z", before))
    )


@cache
def _whole_word(term: str) -> re.Pattern[str]:
    return re.compile(rf"{term}(?<!\w{term})(?!\w)")


@cache
def _tie(is_deed: bool) -> re.Pattern[str]:
    """Compile the pattern of words that tie a term to a person. It is slow, and most runs never need it."""
    forms = (*_BEFORE_TERM, f"{_PERSON}{_ASIDE}{_ADVERBS}") if is_deed else _BEFORE_TERM
    return re.compile(rf"(?<!\w)(?:{'|'.join(forms)})[ -]\Z")
