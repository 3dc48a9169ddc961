"""How each number, amount, time and date of a claim compares with the evidence."""

import math
from collections.abc import Sequence
from typing import Literal

import regex

from haludet.claims.arithmetic import can_be_derived
from haludet.claims.quantities import Quantity

Comparison = Literal[
    "same", "elsewhere", "implied", "rounded", "given",
    "derived", "clashes", "differs", "absent", "miscalculated"
]  # fmt: skip
"""`same` is in the chosen evidence and `elsewhere` in the rest of the context; `given` is in the
question. `clashes` has the evidence's digits with another sign, unit or separator, and `differs`
is another value of a kind that the evidence has."""

_WORKED_OUT = regex.compile(
    r"\b(?:total\w*|altogether|in all|combined|together|sum|comes? to|adds? up|difference|sav\w+|left"
    r"|remain\w+|(?:more|less|fewer|cheaper|longer|shorter|higher|lower|later|earlier) than|insgesamt"
    r"|zusammen|totaal|итого|всего|toplam)\b|合計|共|총",
    regex.I,
)


def _clashes(claimed: Quantity, other: Quantity) -> bool:
    if not (claimed.kind == other.kind == "number" and claimed.value and other.value):
        return False
    mine, theirs = claimed.unit, other.unit
    if mine and theirs and mine != theirs:
        return mine.dimension == theirs.dimension and claimed.key == other.key
    misread_separator = claimed.step != other.step and any(
        math.isclose(a.value, 1000 * b.value) and math.isclose(b.step, 0.001)
        for a, b in ((claimed, other), (other, claimed))
    )
    # "Fell by 5 %" may stand for "-5 %", so only a temperature or a written minus is sure.
    signed = claimed.value < 0 or (theirs is not None and theirs.dimension == "temperature")
    return misread_separator or (
        claimed.value == -other.value and signed and mine == theirs and bool(mine)
    )


def _rounded(claimed: Quantity, other: Quantity) -> bool:
    if not (claimed.kind == other.kind == "number" and other.value):
        return False
    value = other.value
    if claimed.unit and other.unit and claimed.unit != other.unit:
        if claimed.unit.dimension != other.unit.dimension or not claimed.unit.size:
            return False
        value *= other.unit.size / claimed.unit.size
        return math.isclose(value, claimed.value, rel_tol=0.03)
    return other.step < claimed.step and abs(abs(value) - abs(claimed.value)) <= claimed.step / 2


def _implied(claimed: Quantity, other: Quantity) -> bool:
    if claimed.kind == other.kind != "number":
        return claimed.key in other.parts or other.key in claimed.parts
    return (
        claimed.key in other.parts
        or other.key in claimed.parts
        or claimed.value == -other.value != 0
    )


def is_like(claimed: Quantity, other: Quantity) -> bool:
    """Whether one could stand in the other's place."""
    dimensions = [each.unit and each.unit.dimension for each in (claimed, other)]
    return claimed.kind == other.kind and dimensions[0] == dimensions[1]


def compare(
    claimed: Quantity,
    text: str,
    chosen: Sequence[Quantity],
    in_context: bool,
    given: Sequence[Quantity],
) -> Comparison:
    """`text` is the claim, and `in_context` says whether any passage has this very amount."""
    if any(map(claimed.same_amount, chosen)):
        return "same"
    if not in_context and any(_clashes(claimed, other) for other in chosen):
        return "clashes"
    if any(_implied(claimed, other) for other in chosen):
        return "implied"
    if any(_rounded(claimed, other) for other in chosen):
        return "rounded"
    if any(map(claimed.same_amount, given)):
        return "given"
    # Among enough numbers some two always add up, so there must be a reason to think they were added.
    operands = [*given, *chosen] if _WORKED_OUT.search(text) else given
    if can_be_derived(claimed, operands, [*given, *chosen]):
        return "derived"
    if in_context:
        return "elsewhere"
    return "differs" if any(is_like(claimed, other) for other in chosen) else "absent"
