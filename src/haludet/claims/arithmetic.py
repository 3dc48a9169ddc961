"""Written-out sums, which are checked exactly, and values that could have been worked out."""

import ast
import datetime
import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, permutations
from typing import NamedTuple

import regex

from haludet.claims.quantities import Quantity

_OPERATORS = {
    "×": "*",
    "x": "*",
    "*": "*",
    "·": "*",
    "times": "*",
    "of": "*",
    "+": "+",
    "plus": "+",
    "-": "-",
    "−": "-",
    "minus": "-",
    "/": "/",
    "÷": "/",
}
# Between two numbers: the first one's unit or noun, brackets, the sign, and a currency.
_BETWEEN = regex.compile(
    r"(?P<percent> ?%)?(?: ?[\p{L}$€£¥°][\p{L}/]*+){0,3}?(?P<close>\)*) ?"
    r"(?:(?P<equals>[=≈]|\bequals\b)|(?P<sign>[×*·+−/÷-]|\b(?:x|times|plus|minus)\b|(?<=% )of))"
    r" ?(?P<open>\(*)[$€£¥₹]?"
)
_APPLY = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_MOST_OPERANDS = 16


class Sum(NamedTuple):
    operands: list[Quantity]
    result: Quantity
    is_right: bool


def _evaluate(node: ast.expr) -> float:
    if isinstance(node, ast.BinOp):
        return float(_APPLY[type(node.op)](_evaluate(node.left), _evaluate(node.right)))
    return float(ast.literal_eval(node))


def _rounds_to(value: float, written: Quantity) -> bool:
    return abs(value - written.value) <= 0.5001 * written.step


def _is_right(expression: str, operands: Sequence[Quantity], result: Quantity) -> bool | None:
    """None where the text can be read in more than one way, as with mixed units."""
    units = {each.unit for each in (*operands, result) if each.unit and each.unit.name != "%"}
    if len({unit.dimension for unit in units}) < len(units):
        return None
    unclosed = expression.count(")") - expression.count("(")
    try:
        value = _evaluate(ast.parse("(" * unclosed + expression, mode="eval").body)
    except SyntaxError, ZeroDivisionError, KeyError, ValueError:
        return None
    has_percent = any(each.unit and each.unit.name == "%" for each in (*operands, result))
    if _rounds_to(value, result) or (has_percent and _rounds_to(100 * value, result)):
        return True
    # "$50 + 20 % = $60" adds a share of the first number.
    return None if has_percent and regex.search(r"[+-]", expression) else False


def written_sums(text: str, found: Sequence[Quantity]) -> Iterator[Sum]:
    """Each "15 × $24 = $360" in a text whose quantities are `found`."""
    numbers = [each for each in found if each.kind == "number"]
    operands: list[Quantity] = []
    expression = ""
    for at, (left, right) in enumerate(pairwise(numbers)):
        joint = _BETWEEN.fullmatch(text, left.end, right.start)
        is_range = text[left.end : right.start] == "-"
        if not joint or is_range or len(operands) > _MOST_OPERANDS:
            operands, expression = [], ""
            continue
        operands.append(left)
        expression += f"{left.value / (100 if joint['percent'] else 1)!r}{joint['close']}"
        if joint["sign"]:
            expression += _OPERATORS[joint["sign"]] + joint["open"]
            continue
        following = numbers[at + 2 : at + 3]
        onward = following and _BETWEEN.fullmatch(text, right.end, following[0].start)
        is_step = bool(onward and onward["sign"])  # The middle of "2 × 3 + 1 = 6 + 1 = 7"
        if len(operands) > 1 and not is_step:
            verdict = _is_right(expression, operands, right)
            if verdict is not None:
                yield Sum(operands, right, verdict)
        operands, expression = [], ""


def _moment(quantity: Quantity) -> datetime.datetime | None:
    with suppress(ValueError):
        if quantity.kind == "date":
            return datetime.datetime.strptime(f"2024-{quantity.key[-5:]}", "%Y-%m-%d")
        if quantity.kind == "time":
            return datetime.datetime.strptime(quantity.key, "%H:%M")
    return None


def _follows(claimed: Quantity, a: Quantity, b: Quantity) -> bool:
    if claimed.kind == "number" and a.kind == b.kind == "number":
        x, y = a.value, b.value
        results = [x + y, x - y] if a.unit == b.unit or not (a.unit and b.unit) else []
        if b.unit and b.unit.name == "%":
            results += [x * y / 100, x * (1 + y / 100), x * (1 - y / 100)]
        elif x and y and y != 1:
            results += [x * y, x / y]
            if claimed.unit and claimed.unit.name == "%":
                results = [*results[:-2], 100 * x / y, 100 * abs(x - y) / y]
        exact = claimed.step >= 1 and abs(claimed.value) < 10
        return any(r == claimed.value if exact else _rounds_to(r, claimed) for r in results)
    # A date or time and a duration give another, and two of them give a duration.
    for start, end, length in ((a, claimed, b), (a, b, claimed)):
        first, last = _moment(start), _moment(end)
        if (
            first
            and last
            and start.kind == end.kind
            and length.unit
            and length.unit.dimension == "time"
        ):
            gap = abs(abs((last - first).total_seconds()) - length.value * length.unit.size)
            if gap <= 86_400 * (start.kind == "date") * (1 + (length.unit.size > 10**6)):
                return True
    return False


def can_be_derived(
    claimed: Quantity, firsts: Sequence[Quantity], seconds: Sequence[Quantity]
) -> bool:
    """Whether one step of arithmetic on a value from each list gives the claimed one."""
    return any(
        _follows(claimed, a, b)
        for first in firsts[:_MOST_OPERANDS]
        for second in seconds[:_MOST_OPERANDS]
        if first is not second
        for a, b in permutations((first, second))
    )
