"""Messages as OpenAI, Anthropic, LangChain, LlamaIndex, RAGAS, DeepEval and traces write them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, Literal

from haludet.errors import RowError
from haludet.formats import cells
from haludet.formats.evidence import Evidence, kind_of, read_evidence, read_part

Role = Literal["system", "user", "assistant", "tool"]

_ROLE_NAMES: dict[Role, str] = {
    "system": "system developer",
    "user": "user human customer",
    "assistant": "assistant ai model chatbot bot gpt agent",
    "tool": "tool function ipython observation document documents context",
}
_ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}
_CONTENT_KEYS = ("content", "contents", "parts", "blocks", "text", "value", "refusal")
_TEXT_PARTS = ("text", "inputtext", "outputtext", "refusal", "")
_TOOL_RESULT = re.compile(r".*(toolresult|calloutput|callresponse)|(filesearch|mcp|websearch)call")
_NO_EVIDENCE = re.compile(
    r".*(call|tooluse|thinking|reasoning)|cache(point)?|compaction|itemreference|mcp.*"
)
_TRANSCRIPT_TURN = re.compile(rf"^({'|'.join(_ROLES)}): ?", re.I | re.M)


@dataclass
class Message:
    role: Role
    text: str = ""
    evidence: Evidence = field(default_factory=Evidence)
    """Tool results, documents and media that came with it."""


def _role(message: Mapping[str, Any]) -> Role | None:
    for name in ("role", "from", "speaker", "type"):
        given = getattr(message.get(name), "value", message.get(name))  # LlamaIndex has an enum.
        if isinstance(given, str):
            word = cells.key(given).removesuffix("chunk").removesuffix("message")
            # As a type, "document" is a part of a message.
            return None if (name, word) == ("type", "document") else _ROLES.get(word)
    return None


def _unwrapped(item: Any) -> Any:
    """The message itself, out of what each library wraps it in."""
    item = cells.plain(item)
    if isinstance(item, list) and len(item) == 2 and cells.key(str(item[0])[:20]) in _ROLES:
        return {"role": item[0], "content": item[1]}
    if not isinstance(item, Mapping):
        return item
    # OpenInference writes "message.role" and "message_content.text".
    item = {re.sub(r"^message(_content)?\.", "", k): v for k, v in cells.filled(item).items()}
    if (
        "lc" in item
        and isinstance(item.get("kwargs"), Mapping)
        and isinstance(item.get("id"), list)
    ):
        return {"type": "".join(map(str, item["id"][-1:])), **cells.filled(item["kwargs"])}
    if _role(item) and isinstance(item.get("data"), Mapping):
        return {"type": item.get("type"), **cells.filled(item["data"])}
    for wrapper in ("message", "message_content"):
        if isinstance(item.get(wrapper), Mapping):
            return _unwrapped(item[wrapper])
    return item


def _has_role(item: Any) -> bool:
    return isinstance(item, Mapping) and ("role" in item or _role(item) is not None)


def is_message(item: Any) -> bool:
    cells.refuse_deep_nesting(item)
    item = _unwrapped(item)
    if not isinstance(item, Mapping):
        return False
    if _role(item):
        return any(name in item for name in (*_CONTENT_KEYS, "tool_calls", "function_call"))
    # An answer may be JSON with a "type" of its own, such as "phone_call".
    is_call = _NO_EVIDENCE.fullmatch(kind_of(item)) and {"arguments", "input"} & item.keys()
    return bool(is_call or _TOOL_RESULT.fullmatch(kind_of(item)))


def _tool_result(part: Mapping[str, Any]) -> Evidence:
    names = ("content", "output", "response", "results", "server_tool_call_response")
    result = next((part[name] for name in names if name in part), None)
    if result is None and kind_of(part).endswith("searchcall"):
        return Evidence(unread=["search results that were not logged"])
    found = read_evidence(result)
    found.searched = True
    return found


def _add_part(message: Message, part: Any, texts: list[str]) -> None:
    part = _unwrapped(part)
    if not isinstance(part, Mapping):
        texts.append("" if cells.missing(part) else cells.text(part))
        return
    kind = kind_of(part)
    text = next((part[name] for name in ("text", "content", "refusal") if name in part), None)
    if kind in _TEXT_PARTS and text is not None:
        texts.append(cells.text(text))
    elif _TOOL_RESULT.fullmatch(kind):
        message.evidence.add(_tool_result(part))
        if texts and message.role == "assistant":
            texts.append("\n\n")
    elif not kind:
        texts.append(cells.text(part))
    elif message.role != "assistant" and not _NO_EVIDENCE.fullmatch(kind):
        message.evidence.add(read_part(part) or Evidence(unread=["a part of an unknown kind"]))


def _message(item: Any, default: Role) -> Message:
    item = _unwrapped(item)
    role, content = default, item
    if _has_role(item):
        if (named := _role(item)) is None:
            raise RowError(
                f"The role {cells.text(item['role'])[:40]!r} is unknown: use system, user, "
                "assistant or tool."
            )
        given = (cells.plain(item[name]) for name in _CONTENT_KEYS if name in item)
        role, content = named, next((value for value in given if value not in ("", [])), "")
    elif is_message(item):  # An item of the Responses API, such as a function's output.
        role = "tool"
    message = Message(role)
    parts = content if isinstance(content, list) else [content]
    if role == "tool" and not any(map(is_message, parts)):
        message.evidence = _tool_result({"content": content})
        return message
    texts: list[str] = []
    for part in parts:
        _add_part(message, part, texts)
    # Citations cut an assistant's text in mid-sentence, while a user's parts are paragraphs.
    message.text = ("" if role == "assistant" else "\n\n").join(filter(None, texts))
    if isinstance(item, Mapping):  # DeepEval keeps these on the turn.
        for name, value in item.items():
            if cells.key(name) == "retrievalcontext":
                message.evidence.add(read_evidence(value))
            elif cells.key(name) == "toolscalled":
                message.evidence.add(tool_outputs(value))
    return message


def tool_outputs(calls: Any) -> Evidence:
    """The results of DeepEval's tool calls, or of LangChain's (action, result) pairs."""
    found, calls = Evidence(), cells.structure(calls)
    for call in map(cells.plain, calls if isinstance(calls, list) else ()):
        if isinstance(call, Mapping) and not cells.missing(call.get("output")):
            found.add(_tool_result(call))
        elif isinstance(call, list) and len(call) == 2:
            found.add(_tool_result({"output": call[1]}))
    return found


def _items(value: Any) -> list[Any]:
    value = cells.structure(value)
    cells.refuse_deep_nesting(value)
    while isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]  # LangChain logs a batch of one conversation.
    if isinstance(value, list) and not is_message(value):
        return [cells.plain(item) for item in value]
    return [value]


def is_chat(value: Any) -> bool:
    """Whether this is a message, a list of messages, or a list of one message's parts."""
    return any(
        is_message(item) or (isinstance(item, Mapping) and kind_of(item) in _TEXT_PARTS[:-1])
        for item in _items(value)
    )


def read_messages(value: Any, default: Role) -> list[Message]:
    """Text or parts with no role of their own are one message from `default`."""
    if not is_chat(value):
        return [Message(default, cells.text(value))]
    items = _items(value)
    if any(_has_role(_unwrapped(item)) for item in items):
        return [_message(item, default) for item in items]
    return [_message({"role": default, "content": items}, default)]


def _transcript(text: str, role: Role) -> Iterator[Message]:
    opening, *turns = _TRANSCRIPT_TURN.split(text)
    yield Message(role, opening.strip())
    for name, said in zip(turns[::2], turns[1::2], strict=True):
        yield Message(_ROLES[name.casefold()], said.strip())


def read_history(value: Any) -> list[Message]:
    """Messages, (question, answer) pairs, texts that take turns, or "User: ..." lines."""
    if is_chat(value):
        return read_messages(value, "user")
    texts = [t for item in _items(value) for t in (item if isinstance(item, list) else [item])]
    if any(isinstance(text, Mapping) for text in texts):
        raise RowError("The history must be a list of objects with a role and content.")
    speakers: tuple[Role, ...] = ("user", "assistant")
    return [
        message
        for text, role in zip(texts, cycle(speakers))
        if not cells.missing(text)
        for message in _transcript(cells.text(text), role)
    ]
