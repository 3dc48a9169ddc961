"""The generating model's own logits, carried over to the reader's tokens."""

import re

import numpy as np

from haludet.arrays import Array
from haludet.records.record import Record

# Byte-level vocabularies print each byte as one character, shifting the unprintable ones up.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTE_OF = {chr(b): b for b in _PRINTABLE} | {chr(256 + n): b for n, b in enumerate(_SHIFTED)}
_LOOK_AHEAD = 12


def _spellings(token: str) -> list[bytes]:
    if escaped := re.fullmatch("<0x([0-9A-F]{2})>", token):
        return [bytes.fromhex(escaped[1])]
    plain = token.replace("▁", " ").encode(errors="ignore").strip()
    if not all(character in _BYTE_OF for character in token):
        return [plain]
    return [bytes(_BYTE_OF[character] for character in token).strip(), plain]


def generator_values(record: Record, offsets: Array) -> Array:
    """[tokens, 2]: the standardised logit, and whether one is known. Zeros without logits."""
    values = np.zeros((len(offsets), 2), dtype=np.float32)
    logits = np.array(record.generator_logits)
    if len(logits) < 2 or not logits.std():
        return values
    text = record.answer.encode()
    by_byte, position = np.full(len(text), np.nan), 0
    # Where the counts differ, the extra entry is at the end.
    for token, logit in zip(
        record.generator_tokens, (logits - logits.mean()) / logits.std(), strict=False
    ):
        for spelling in _spellings(token):
            found = text.find(spelling, position, position + len(spelling) + _LOOK_AHEAD)
            if found >= 0:
                position = found + len(spelling)
                by_byte[found:position] = logit
                break
    byte_at = np.cumsum([0, *(len(character.encode()) for character in record.answer)])
    for row, (start, end) in enumerate(byte_at[offsets]):
        known = by_byte[start:end][~np.isnan(by_byte[start:end])]
        if len(known):
            values[row] = known.min(), 1
    return values
