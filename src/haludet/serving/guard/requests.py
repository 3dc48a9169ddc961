"""An app's request: what goes upstream, and the row that an answer to it is checked as."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from haludet.errors import HaludetError, validated
from haludet.formats.rows import to_records
from haludet.records.record import Record
from haludet.serving.guard.answers import Answer, Json
from haludet.serving.guard.codec import Prompt, objects
from haludet.serving.worker import Parsed


class Named(BaseModel):
    """The request's `haludet` field."""

    model_config = ConfigDict(extra="forbid")

    context: Any = None
    """The evidence, in any shape that a row's context may have."""
    question: str | None = None
    lang: str | None = None
    id: str | None = Field(default=None, min_length=1, max_length=200)
    """A name under which the verdict can be looked up."""


def json_object(text: str | bytes) -> Json | None:
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


def take_own_fields(body: Json) -> Named:
    """Remove what is meant for the guard, and the verdicts in messages that come back to it."""
    for message in objects(body.get("messages")):
        message.pop("haludet", None)
    given = body.pop("haludet", None)
    if not isinstance(given, dict | None):
        raise HaludetError('The haludet field must be an object, as in {"context": ["…"]}.')
    try:
        return validated(Named, given or {})
    except HaludetError as error:
        raise HaludetError(f"In the haludet field: {error}") from None


@dataclass(frozen=True)
class Asked:
    prompt: Prompt
    named: Named

    def row(self, answer: Answer, text: str) -> Parsed:
        prompt, named = self.prompt, self.named
        row = {
            "id": answer.index,
            "system": prompt.system,
            "messages": [*objects(prompt.messages), *answer.tool_results] or None,
            "answer": {"role": "assistant", "content": text},
            "unread_evidence": [*prompt.unseen, *answer.unread],
        }
        (parsed,) = to_records(
            [row | {"context": named.context, "question": named.question, "lang": named.lang}],
            labelled=False,
        )
        if isinstance(parsed, Record) and named.context:  # The app vouches that this is all of it.
            return parsed.model_copy(update={"unread_evidence": ()})
        return parsed
