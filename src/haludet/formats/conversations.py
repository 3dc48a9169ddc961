"""A chat as a question, its history and its evidence."""

from collections.abc import Sequence

from haludet.formats.evidence import Evidence
from haludet.formats.messages import Message
from haludet.formats.prompt_sources import split_pasted, states_facts
from haludet.records.record import Passage, Turn


def as_turns(messages: Sequence[Message]) -> list[Turn]:
    return [
        Turn(role=m.role, content=m.text) for m in messages if m.role != "tool" and m.text.strip()
    ]


def read_prompt(messages: Sequence[Message], topic: str) -> tuple[list[Turn], Evidence]:
    """The turns and the evidence in the messages before the answer.

    Evidence is tool results, text that users pasted and facts in a system message, but never what
    the assistant said. `topic` is more text that shows what the chat is about.
    """
    topic = " ".join([topic, *(m.text[-1000:] for m in messages if m.role == "user")])
    evidence, spoken = Evidence(), []
    for message in messages:
        evidence.add(message.evidence)
        sources: list[str] = []
        said = message.text
        if message.role == "user":
            sources, said = split_pasted(said)
        elif message.role == "system" and states_facts(said, topic):
            sources, said = [said], ""
        evidence.add(Evidence([Passage(text=source) for source in sources]))
        spoken.append(Message(message.role, said))
    return as_turns(spoken), evidence


def split_question(turns: list[Turn], given: str | None) -> tuple[str, list[Turn]]:
    """The question and the turns before it. A question that is `given` may not be among them."""
    asked = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=None)
    if asked is None or (given is not None and given not in turns[asked].content):
        return given or "", turns
    return given or turns[asked].content, turns[:asked]
