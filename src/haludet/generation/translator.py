"""Text from a local sequence-to-sequence model: T5, Marian, M2M-100 or NLLB."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from haludet.generation.requests import Reply, Request
from haludet.reading.sequence_model import SequenceModel
from haludet.records.languages import NAMES

_BATCH_SIZE = 16


class SequenceToSequence:
    def __init__(self, name: str, device: str = "auto") -> None:
        self.name, self._model = name, SequenceModel(name, device)

    def _text(self, request: Request) -> str:
        if request.translation is None:
            return request.plain or request.messages[-1][1]
        source, target, text = request.translation
        if not self._model.takes_instructions:
            return text
        return f"translate {NAMES.get(source, source)} to {NAMES.get(target, target)}: {text}"

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        alike = defaultdict(list)
        for index, request in enumerate(requests):
            alike[request.temperature, *(request.translation or ("", ""))[:2]].append(index)
        for (temperature, source, target), indices in alike.items():
            indices.sort(key=lambda index: len(self._text(requests[index])))
            for at in range(0, len(indices), _BATCH_SIZE):
                batch = indices[at : at + _BATCH_SIZE]
                own = [requests[index] for index in batch]
                most = max(request.max_tokens for request in own)
                written = self._model.write(
                    list(map(self._text, own)), (source, target), most, temperature, own[0].seed
                )
                for index, (text, finished) in zip(batch, written, strict=True):
                    yield index, Reply(text, "complete" if finished else "cut off")
