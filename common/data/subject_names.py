"""Tell from a column's name whether it identifies a subject or holds a category."""

import re
from enum import Enum, auto

_SUBJECT = (
    "subj(ect)?|usubj|sub|pat(ient)?|pt|participant|person|indiv(idual)?|respondent|volunteer|"
    "proband|donor|child|infant|baby|mother|twin|family|household|hh|student|pupil|employee|worker|"
    "customer|cust|client|user|member|account|visitor|borrower|policyholder|speaker|writer|author|"
    "player|athlete|driver|animal|mouse|rat|chick|pig|cow|dog|bird|specimen|case|firm|"
    "paciente|paziente|sujeto|sujet|soggetto|teilnehmer|kunden?|cliente|usuario|utilisateur"
)
# Alone, these abbreviations and words as often name something else.
_AMBIGUOUS_SUBJECT = "sub|pat|pt|hh|case|family|child|rat|account"
_IDENTIFIER = "id|ident|identifier|uid|uuid|guid"
_LABEL = f"{_IDENTIFIER}|no|nr|nbr|num|number|code|key|name|hash|idx|index|ref"
_CATEGORY = (
    "cat|category|class|type|kind|status|level|grade|rank|rating|score|size|count|tier|segment|"
    "colou?r|country|nation|state|province|region|county|district|city|town|zone|area|"
    "neighbou?rhood|location|place|zip|zipcode|postal|postcode|store|shop|branch|department|dept|"
    "product|team|item|sku|brand|make|manufacturer|model|species|breed|genre|language|currency|"
    "occupation|job_title|industry|sector|channel|diagnosis|icd|treatment|airport|origin|"
    "dest|destination|carrier|age|date|time|timestamp|year|quarter|month|week|day|hour|period"
)


class NameKind(Enum):
    """What a column's name suggests."""

    SUBJECT_IDENTIFIER = auto()  # id, patient_id, SpeakerNumber
    SUBJECT = auto()  # patient
    IDENTIFIER = auto()  # session_id
    CATEGORY = auto()  # zip, product_id
    UNKNOWN = auto()


_PATTERNS = {
    NameKind.SUBJECT_IDENTIFIER: re.compile(
        rf"^(unique_?)?({_IDENTIFIER})(_?(no|nr|num|number|code))?$|^([ps]id|mrn|ssn)$"
        rf"|(^|_)({_SUBJECT})_?({_LABEL})$|^({_IDENTIFIER})_?({_SUBJECT})$"
    ),
    NameKind.SUBJECT: re.compile(rf"^(?!({_AMBIGUOUS_SUBJECT})$)({_SUBJECT})$"),
    NameKind.CATEGORY: re.compile(rf"(^|_)({_CATEGORY})(id)?($|_)"),
    NameKind.IDENTIFIER: re.compile(rf"(^|_)({_IDENTIFIER})($|_)"),
}


def classify_name(name: str) -> NameKind:
    """Return the kind of `name`, in any letter case and with any word separators."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("#", " no"))
    normalized = "_".join(words).casefold()
    kinds = (kind for kind, pattern in _PATTERNS.items() if pattern.search(normalized))
    return next(kinds, NameKind.UNKNOWN)
