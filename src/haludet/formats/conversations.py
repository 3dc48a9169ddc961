"""A chat as a question, its history and its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from haludet.formats.evidence import Evidence
from haludet.formats.messages import Message
from haludet.formats.prompt_sources import split_pasted, states_facts
from haludet.records.record import Passage, Turn


@dataclass
class Prompt:
    """All that came before the answer."""

    question: str = ""
    history: list[Turn] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)


def as_turns(messages: Sequence[Message]) -> list[Turn]:
    return [
        Turn(role=m.role, content=m.text) for m in messages if m.role != "tool" and m.text.strip()
    ]


def read_prompt(messages: Sequence[Message], topic: str) -> Prompt:
    """Evidence is what tools returned, what users pasted and a system message's facts.

    Nothing that the assistant said is. `topic` is more text that shows what the chat is about.
    """
    topic = " ".join([topic, *(m.text[-1000:] for m in messages if m.role == "user")])
    evidence, spoken = Evidence(), []
    for message in messages:
        evidence.add(message.evidence)
        sources, said = [], message.text
        if message.role == "user":
            sources, said = split_pasted(said)
        elif message.role == "system" and states_facts(said, topic):
            sources, said = [said], ""
        evidence.add(Evidence([Passage(text=source) for source in sources]))
        spoken.append(Message(message.role, said))
    turns = as_turns(spoken)
    asked = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=None)
    if asked is None:
        return Prompt("", turns, evidence)
    return Prompt(turns[asked].content, turns[:asked], evidence)
