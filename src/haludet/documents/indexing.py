"""Bringing an index up to date with a folder. Only new and changed files are converted."""

import hashlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from haludet.documents.chunking import Chunk
from haludet.documents.conversion import read_document
from haludet.documents.folder import Listing, cause_of, list_documents
from haludet.documents.store import Store, StoredChunk, StoredDocument, create_store, store_at
from haludet.documents.words import WordVectors, keywords
from haludet.errors import HaludetError
from haludet.progress import track

MAX_CHUNKS = 300_000
_BATCH_CHUNKS = 2_000
_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Update:
    """What an update did. Every count is of files, except `chunks`."""

    added: int
    changed: int
    removed: int
    unchanged: int
    chunks: int
    unreadable: dict[str, str]
    """The cause, by the file's name."""


class _Read(NamedTuple):
    name: str
    digest: str
    chunks: list[Chunk]
    fault: str | None


def _stored(batch: list[_Read]) -> list[StoredDocument]:
    texts = [chunk.text for read in batch for chunk in read.chunks]
    vectors = (
        vector.astype("<f2").tobytes()
        for at in range(0, len(texts), _BATCH_CHUNKS)
        for vector in WordVectors.of(texts[at : at + _BATCH_CHUNKS]).by_text()
    )
    documents = []
    for name, digest, chunks, fault in batch:
        # "plans/pro.txt" may be all that says which plan a text is about.
        from_name = keywords(name.rpartition(".")[0])
        own = [
            StoredChunk(
                ", ".join(filter(None, (name, chunk.place))),
                chunk.text,
                " ".join([*from_name, *keywords(chunk.text)]),
                vector,
            )
            for chunk, vector in zip(chunks, islice(vectors, len(chunks)), strict=True)
        ]
        documents.append(StoredDocument(digest, fault, own))
    return documents


def describe_unreadable(unreadable: dict[str, str]) -> list[str]:
    """One line for each cause, with the first few files."""
    by_cause: dict[str, list[str]] = {}
    for name, cause in unreadable.items():
        # A name or a library's message could hold a terminal's control codes.
        name, cause = (text if text.isprintable() else ascii(text) for text in (name, cause))
        by_cause.setdefault(cause, []).append(name)
    return [
        ", ".join(names[:_NAMES_SHOWN])
        + (f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else "")
        + f": {cause}."
        for cause, names in by_cause.items()
    ]


def _nothing_to_read(folder: Path, unreadable: dict[str, str]) -> HaludetError:
    causes = " ".join(describe_unreadable(unreadable)[:3]) or "It is empty."
    return HaludetError(f"{folder} has no document that can be read. {causes}")


def documents_in(folder: Path, leave_out: Path | None = None) -> Listing:
    if not folder.is_dir():
        raise HaludetError(f"{folder} is not a folder: name the folder that holds the documents.")
    listing = list_documents(folder, leave_out)
    if not listing.paths:
        raise _nothing_to_read(folder, listing.unreadable)
    return listing


def update(store: Store, folder: Path, listing: Listing) -> Update:
    before, stored = store.digests(), store.chunk_counts()
    digests: dict[str, str] = {}
    faults: dict[str, str] = {}
    unopened = dict(listing.unreadable)
    batch: list[_Read] = []
    total = waiting = 0
    for name, path in track(listing.paths.items(), "Indexing", len(listing.paths)):
        try:
            content = path.read_bytes()
        except OSError as error:
            unopened[name] = cause_of(error)
            continue
        # Compare content, because copies and checkouts make modification times unreliable.
        digest = digests[name] = hashlib.sha256(f"{name}\0".encode() + content).hexdigest()
        if digest not in stored:
            chunks, fault = read_document(content, path.suffix)
            batch.append(_Read(name, digest, chunks, fault))
            faults |= {name: fault} if fault else {}
            stored[digest] = len(chunks)
            waiting += len(chunks)
        if (total := total + stored[digest]) > MAX_CHUNKS:
            raise HaludetError(
                f"{folder} has over {MAX_CHUNKS:,} chunks of text: name a smaller folder."
            )
        if waiting >= _BATCH_CHUNKS:
            store.add(_stored(batch))
            batch, waiting = [], 0
    if not total:  # Likelier a wrong folder than a wish to empty the index.
        raise _nothing_to_read(folder, faults | unopened)
    store.add(_stored(batch))
    store.publish(digests, unopened)
    kept = before.keys() & digests.keys()
    changed = sum(before[name] != digests[name] for name in kept)
    return Update(
        added=len(digests) - len(kept),
        changed=changed,
        removed=len(before) - len(kept),
        unchanged=len(kept) - changed,
        chunks=total,
        unreadable=store.unreadable(),
    )


def save_index(folder: str | Path, out: str | Path) -> Update:
    """Write the index of `folder` to the file `out`, or update the one that is there."""
    folder, out = Path(folder), Path(out)
    listing = documents_in(folder, leave_out=out.resolve())
    if not out.exists():
        create_store(out)
    with store_at(out) as store:
        return update(store, folder, listing)
