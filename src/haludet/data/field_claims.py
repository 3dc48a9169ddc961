"""English claims about the fields of JSON and the cells of tables, right and wrong."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from haludet.claims.statements import Statement
from haludet.data.claim_edits import Edit

_CELL = regex.compile(r"(?:^|, )([^:,]{2,30}): ((?:(?!, [^:,]+: ).)+)")
_CODE = regex.compile(r"\b(?:id|code|slug|icon|value|timestamp)$", regex.I)
_FORMS = (
    "The {key} of {subject} is {value}.",
    "For {subject}, the {key} is {value}.",
    "{subject} has {value} as its {key}.",
    "- **{subject}, {key}:** {value}",
)
_LONGEST_VALUE = 40


class _Field(NamedTuple):
    subject: str
    key: str
    value: str


def _fields(found: Sequence[Statement]) -> Iterator[_Field]:
    for statement in found:
        cells = _CELL.findall(statement.text) if statement.is_field and not statement.flag else []
        subject = " ".join(statement.headings)
        if cells and not statement.is_json:
            (_, subject), *cells = cells
        for key, value in cells:
            is_telling = subject and not _CODE.search(key) and value not in subject
            if is_telling and len(value) <= _LONGEST_VALUE:
                yield _Field(subject, key.lower(), value)


def field_claims(found: Sequence[Statement], rng: random.Random) -> Iterator[tuple[str, Edit]]:
    """In random order, right claims, each with the edit that gives it a neighbouring row's value."""
    fields = list(_fields(found))
    for own in rng.sample(fields, len(fields)):
        alike = [each for each in fields if each.key == own.key]
        right = {each.value for each in alike if each.subject == own.subject}
        others = [each.value for each in alike if each.value not in right]
        if others and len(right) == 1:
            before, _, after = rng.choice(_FORMS).partition("{value}")
            before, after = (part.format(**own._asdict()) for part in (before, after))
            edit = Edit(len(before), len(before) + len(own.value), rng.choice(others))
            yield before + own.value + after, edit
