"""A row's answer, question, history and evidence, whether they are plain cells or a chat."""

from collections.abc import Mapping
from typing import Any

from haludet.errors import RowError
from haludet.formats import cells
from haludet.formats.columns import Fields
from haludet.formats.conversations import as_turns, read_prompt, split_question
from haludet.formats.evidence import Evidence, deepeval_passages, read_evidence
from haludet.formats.messages import Message, is_chat, read_history, read_messages, tool_outputs

_DEEPEVAL_COLUMNS = {"actual_output", "retrieval_context", "source_file"}


def _name(fields: Fields, field: str) -> str:
    return cells.key(fields[field][0].path.rpartition(".")[2]) if field in fields else ""


def _reply(value: Any, name: str) -> list[Message]:
    """The answer's cell as messages, of which the last is the answer."""
    if name in ("choices", "generations"):
        value = cells.structure(value)
        while isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, list):
            raise RowError(f"The response holds {len(value)} answers: give each a row of its own.")
        if isinstance(value, Mapping) and not is_chat(value):
            value = value.get("text", value)
    return read_messages(value, "assistant")


def _request(values: Mapping[str, Any], fields: Fields) -> tuple[list[Message], str | None]:
    """The messages before the answer, and the question if it is plain text with no evidence to split off."""
    messages = read_messages(values["system"], "system") if "system" in values else []
    if not cells.blank(chat := values.get("messages")) and cells.structure(chat) != []:
        if not is_chat(chat):
            raise RowError("Messages must be a list of objects with a role and content.")
        messages += read_messages(chat, "user")
    question = values.get("question")
    if cells.blank(question) or cells.structure(question) == []:
        return messages, None
    if is_chat(question):
        asked = any(message.role == "user" for message in messages)
        return messages + ([] if asked else read_messages(question, "user")), None
    if _name(fields, "question") == "args":  # A traced function's arguments.
        question = "\n\n".join(cells.strings(question))
    if _name(fields, "question") == "prompt" and "context" not in fields:
        return [*messages, Message("user", cells.text(question))], None
    return messages, cells.text(question)


def _given_evidence(values: Mapping[str, Any], fields: Fields, row: Mapping[str, Any]) -> Evidence:
    given = [cell.value for cell in fields.get("context", ())]
    if row.keys() >= _DEEPEVAL_COLUMNS:
        given = [deepeval_passages(value) for value in given]
    evidence, *more = [read_evidence(value) for value in given] or [Evidence()]
    if not evidence.has_text:
        evidence.passages = []
    for other in (*more, tool_outputs(values.get("tools_called"))):
        evidence.add(other)
    evidence.unread += cells.strings(values.get("unread_evidence"))
    return evidence


def read_exchange(
    values: Mapping[str, Any], fields: Fields, row: Mapping[str, Any], needs_answer: bool
) -> dict[str, Any]:
    """A `Record`'s answer, question, history and evidence. The context column's passages come first."""
    messages, question = _request(values, fields)
    given = values.get("answer")
    answered = messages and messages[-1].role == "assistant" and cells.blank(given)
    reply = [] if answered or cells.missing(given) else _reply(given, _name(fields, "answer"))
    if any(message.role == "user" for message in reply):  # An agent returns the whole chat.
        messages = [message for message in messages if message.role == "system"]
    messages += reply
    answer = ""
    if messages and messages[-1].role == "assistant":
        answer, messages[-1].text = messages[-1].text, ""
        if needs_answer and not answer and (not reply or is_chat(given)):
            raise RowError("The reply has no text, as with a tool call.")
    elif needs_answer and (reply or "messages" in values) and messages:
        raise RowError("The last message is not the assistant's, so there is no answer to check.")
    elif needs_answer:
        raise RowError("The answer is missing.")

    turns, in_prompt = read_prompt(messages, f"{question or ''} {answer}"[-5000:])
    earlier = read_history(values["history"]) if "history" in values else []
    evidence = _given_evidence(values, fields, row)
    for other in (*(message.evidence for message in earlier), in_prompt):
        evidence.add(other)
    question, turns = split_question(turns, question)
    return {
        "answer": answer,
        "question": question,
        "context": evidence.passages,
        "history": as_turns(earlier) + turns,
        "nothing_retrieved": evidence.searched and not evidence.passages and not evidence.unread,
        "unread_evidence": tuple(dict.fromkeys(evidence.unread)),
    }
