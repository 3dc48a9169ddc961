"""Answers that decline to answer, and so claim nothing."""

import regex

from haludet.records.text import fold

_OPENING = (
    r"(?:(?:i'?m |i am )?(?:sorry|afraid)|i apologi[sz]e|unfortunately|desolee?|lo "
    r"siento|leider|দুঃখিত|ይቅርታ)"
)
_DECLINES = (
    r"i(?: really)? (?:do not|don'?t) (?:know|have (?:enough|that|this|any|access|information|the))",
    r"i(?: can'?t| cannot| can not| couldn'?t| could not| won'?t|(?: am|'?m) (?:unable|not able) to) "
    r"(?:answer|help|say|tell|assist|provide|find|determine)",
    r"i(?: am|'?m) not (?:sure|certain)",
    r"(?:i have )?no idea|idk$|n/a$",
    r"the (?:provided )?(?:context|passage|document|text) does(?: not|n'?t) (?:say|mention|specify|contain)",
    r"je ne (?:sais|peux|connais) pas",
    r"ich (?:weiss|kann) (?:es |das )?(?:leider )?nicht",
    r"no (?:lo )?se$|no puedo (?:responder|ayudar)",
    r"non lo so",
    r"nao sei",
    r"我?不知道|我无法回答",
    r"لا [اأ]عرف|لا [اأ]علم",
    r"मुझे (?:नहीं पता|पता नहीं)",
    r"(?:আমি )?(?:এটা |তা )?জানি না",
    r"(?:እኔ )?አላውቅም",
)
# One clause only: "I'm not sure, but it was 1912" makes a claim.
_REFUSAL = regex.compile(
    rf"\W*(?:{_OPENING}\W*(?:but |mais )?)?(?:{'|'.join(_DECLINES)})"
    r"(?:(?! but | however | mais | aber | pero )[^.,;:!?\n\d。，।።]){0,100}\W*"
)


def is_refusal(answer: str) -> bool:
    return len(answer) < 240 and bool(_REFUSAL.fullmatch(fold(answer).replace("’", "'").strip()))
