"""Words by which a name is told from the ordinary word that is spelt the same."""

from __future__ import annotations

import re


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# A name made only of these names nobody.
NOBODY = word_set(
    """a an the of anon anonymous anonym anonyme anonimo anonima guest gast invite invitado visitor
    besucher admin administrator moderator mod staff team support editor redaktion webmaster system
    bot owner author user users member members reader leser customer customers kunde kundin einer
    einem ein eine client cliente buyer shopper purchaser reviewer commenter poster verified
    verifizierter unknown unbekannt deleted removed former unregistered registered not no none null
    undefined name nickname username your you me my by says said amazon kindle google facebook
    wordpress reply replies comment comments review reviews post posts profile view more original
    starter thread topic rating log in login sign up"""
)
TITLES = word_set("dr doctor prof professor mr mrs ms miss mx sir aunt uncle herr frau mme mlle melle")
CALENDAR = word_set(
    """january february march april may june july august september october november december mai juni juli
    monday tuesday wednesday thursday friday saturday sunday"""
)
# Often taken as a name or a handle, and as often meant as a word.
ORDINARY = (
    NOBODY
    | CALENDAR
    | word_set(
        """summer winter spring autumn fall dawn day night will mark bill rob pat sue art ray guy max nick
    frank grace hope faith joy rose lily iris ivy holly amber ruby pearl penny hunter chase grant
    drew miles rich earl dean page cliff wade lane reed wood stone hill king queen prince baker cook
    mason young long little big old new good bad best great happy sad real true black white red
    green blue brown grey gray gold silver sun moon star sky rain snow storm fire ice water cat dog
    fox wolf bear bird fish man woman boy girl mum mom dad friend someone somebody nobody everyone
    one two three first last other another same any all some this that these those there here what
    who why how when where and but or if so as at on to for from with about it its is are was be do
    can has have had i we he she they us him her them our his their yes ok okay hi hello hey thanks
    thank please sorry well just only very really maybe never always again also too now then today
    test help info news home time life love work world people question answer problem error link
    data code web net mail blog shop free easy der die das und ich du er sie es wir ihr nicht auch
    nur ja nein egal le la les el los un une de en et"""
    )
)
# So many are called this that beside another capitalised word it is someone else.
COMMON_FIRST_NAMES = word_set(
    """adam alan alex alexander ali alice amy ana andrea andreas andrew andy ann anna anne anthony antonio
    barbara ben bernie bob boris brian carl carlos carol charles charlie chris christian christopher
    claire dan daniel dave david diana donald ed edward elizabeth emily emma eric francis fred gary
    george greg hannah hans harry helen henry ian jack james jan jane jason jean jeff jennifer
    jessica jim joe john jon jonathan jose joseph josh juan julia julie karen karl kate keith ken
    kevin kim larry laura lee linda lisa louis lucy luis maria marie mario markus martin mary matt
    matthew michael michelle mike mohammed nancy neil nicole oliver pablo patrick paul pedro peter
    phil philip pierre rachel richard robert roger ron ryan sam sara sarah scott sean simon sophie
    stefan stephen steve steven susan thomas tim tom tony victor victoria walter william"""
)
DETERMINER = r"\b(?i:the|an?|my|your|our|their|its|some|any|every|each|another|eine?[mnrs]?|une?|les?)[ ]"
# What stands before a name, and seldom before another word: where someone is addressed, and elsewhere.
ADDRESSES = re.compile(
    r"(?:(?<!\w)@[ ]?|/(?:users?|u|members?|authors?|profiles?|people)/|[?&](?:user|username|author|member)="
    r"|(?i:\b(?:hi|hey|hello|dear|thanks|thank you|thx|cheers|regards|sorry|hallo|danke|liebe[r]?|merci"
    r"|bonjour|hola|gracias|ciao|agree with|(?:reply|replying) to))[,!]?[ ][*_\[]*)\Z"
)
BEFORE_A_NAME = re.compile(r"(?i:\b(?:mr|mrs|ms|dr|herr|frau|(?:posted|written) by))[.:]?[ ][*_\[]*\Z")
AFTER_A_NAME = re.compile(
    r"[*_]*(?:\]\([^)\s]*\))?[*_]*[ ]"
    r"(?i:says|said|wrote|writes|replied|commented|posted|asked|sagte?|schrieb|dit|a écrit|dice)\b"
)
# Capitalised words that may stand beside a name without making it someone else's.
BESIDE_A_NAME = ORDINARY | word_set(
    """jan feb mar apr jun jul aug sep sept oct nov dec posted joined avatar ask asked tell told
    yesterday later like did does would could should while because since after before"""
)
