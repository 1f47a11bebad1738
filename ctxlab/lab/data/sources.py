"""From whatever a user names as data to labelled samples."""

import random
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ctxlab.errors import InputError
from ctxlab.lab.data import agents, beam, locomo, longmemeval, prefeval, probes, tasks
from ctxlab.lab.data.downloads import PUBLISHED, download
from ctxlab.lab.data.samples import Sample
from ctxlab.transcripts import read
from ctxlab.transcripts.files import MAX_FILE_BYTES, load_records, parse_records

T = TypeVar("T")
Part = slice | str | int | None

BUNDLED = ("dev", "test", "assistant", "agent")
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


def _own(record: dict[str, Any]) -> Sample:
    fields = {key: value for key, value in record.items() if key in Sample.model_fields and value is not None}
    # A Dataset gives every message every key, with None where it had none.
    messages = [{key: value for key, value in message.items() if value is not None} for message in record["messages"]]
    return Sample.model_validate({**fields, "messages": messages})


# The keys by which a record is recognised, and its reader.
_FORMATS: dict[tuple[str, ...], Callable[[dict[str, Any]], Sample]] = {
    ("conversation", "qa"): locomo.read,
    ("haystack_sessions",): longmemeval.read,
    ("dialogue_id", "turns", "services"): tasks.read_sgd,
    ("messages", "goal", "sys-usr"): tasks.read_crosswoz,
    ("log",): tasks.read_multiwoz,
    ("traj", "task_id"): agents.read_tau_bench,
    ("messages", "questions"): _own,
    ("messages", "values"): _own,
    ("messages", "steps"): _own,
}
_TASK_READERS = (tasks.read_sgd, tasks.read_crosswoz, tasks.read_multiwoz)


def load(source: Any = "test", *, part: Part = None, chains: bool = True, seed: int = 0) -> list[Sample]:
    """Labelled conversations.

    Args:
        source: A bundled set ("dev", "test", "assistant", "agent"), one to download ("locomo", "longmemeval",
            "tau-bench"), a file or folder, a `datasets.Dataset`, or samples. Transcripts without labels label
            themselves.
        part: Which conversations: a slice, "5:10", a count from the start, or the "first" or "second" half.
        chains: Whether to join task dialogues (those of `part`) into conversations of about 6,000 tokens.
        seed: Of the questions that are generated.

    >>> [len(sample.questions) for sample in load("assistant", part=2)]
    [9, 9]
    """
    if isinstance(source, Sample | Iterator):
        source = [source] if isinstance(source, Sample) else list(source)
    name = str(source) if isinstance(source, str | PathLike) else "the data"
    records = _folder(Path(name).expanduser(), seed) if isinstance(source, str | PathLike) else []
    records = records or _records(source)
    if records and all(isinstance(record, Sample) for record in records):
        return _distinct(_pick(records, part), name)
    shapes = {frozenset(record) for record in records if isinstance(record, Mapping)}
    reader = next((_FORMATS[keys] for keys in _FORMATS if any(shape.issuperset(keys) for shape in shapes)), None)
    if reader is None:
        return probes.generate(_pick(read(source), part), seed=seed)
    samples = [_read(reader, record, number, name) for number, record in _pick(list(enumerate(records)), part)]
    return _distinct(tasks.chain(samples) if chains and reader in _TASK_READERS else samples, name)


def dataset(source: Any = "test", **options: Any) -> Any:
    """`load`, with the same arguments, as a `datasets.Dataset` with one row per conversation.

    >>> len(dataset("dev", part=3))
    3
    """
    from datasets import Dataset

    return Dataset.from_list([sample.model_dump(mode="json") for sample in load(source, **options)])


def sample_questions(samples: Sequence[Sample], count: int | None, seed: int = 0) -> list[Sample]:
    """Keep `count` questions, drawn evenly at random from all. A larger count keeps those of a smaller one."""
    if count is None:
        return list(samples)
    if count < 1:
        raise InputError(f"the number of questions is at least 1, not {count}")
    places = [(sample.id, number) for sample in samples for number in range(len(sample.questions))]
    random.Random(seed).shuffle(places)
    kept = set(places[:count])
    drawn = []
    for sample in samples:
        questions = tuple(question for number, question in enumerate(sample.questions) if (sample.id, number) in kept)
        if questions or sample.steps or not places:
            drawn.append(sample.model_copy(update={"questions": questions}))
    return drawn


def part_text(part: Part) -> str | int | None:
    """A part as a result records it, in a form that `load` takes."""
    return f"{part.start or ''}:{part.stop or ''}" if isinstance(part, slice) else part


def _folder(path: Path, seed: int) -> list[Any]:
    """The samples of a set that is published as a folder. None if the path is anything else."""
    if not path.is_dir():
        return []
    try:
        if (path / prefeval.FILLER_FILE).is_file():
            return prefeval.read(path, seed=seed)
        runs = sorted(path.glob(agents.RUN_FILES))
        return [*map(beam.read, beam.chat_files(path)), *map(agents.read_coding_run, runs)]
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError(f"{path}: {_cause(error)}") from error


def _records(source: Any) -> list[Any]:
    """The source's top-level records. None at all if it cannot hold labels, which leaves it to `ctxlab.read`."""
    if not isinstance(source, str | PathLike):
        return [source] if isinstance(source, Mapping) else list(source) if isinstance(source, Iterable) else []
    if source in BUNDLED:
        return parse_records(files("ctxlab.lab.data").joinpath(f"bundled/{source}.jsonl").read_text(encoding="utf-8"))
    path = download(str(source)) if source in PUBLISHED else Path(source).expanduser()
    if not path.is_file() or path.suffix.lower() not in (".json", ".jsonl", ".ndjson", ".zip"):
        return []
    records = _zipped(path) if path.suffix.lower() == ".zip" else load_records(path)
    by_id = records[0] if len(records) == 1 and isinstance(records[0], dict) else {}
    if by_id and all(isinstance(record, dict) for record in by_id.values()):
        return [{"id": key, **record} for key, record in by_id.items()]
    return records


def _zipped(path: Path) -> list[Any]:
    """CrossWOZ and MultiWOZ are published as one JSON file in a zip."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) != 1 or members[0].file_size > MAX_FILE_BYTES:
                return []
            return parse_records(archive.read(members[0]).decode("utf-8-sig"), str(path))
    except (OSError, RuntimeError, UnicodeDecodeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot unpack it: {error}") from error


def _read(reader: Callable[[dict[str, Any]], Sample], record: Any, number: int, name: str) -> Sample:
    try:
        return reader({"id": str(number + 1), **record})
    except _MALFORMED as error:
        raise InputError(f"{name}, conversation {number + 1}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        return ": ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"])))
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def _distinct(samples: list[Sample], name: str) -> list[Sample]:
    if len({sample.id for sample in samples}) < len(samples):
        raise InputError(f"{name}: two conversations have the same id")
    return samples


def _pick(items: Sequence[T], part: Part) -> list[T]:
    half = len(items) // 2
    named = {"first": slice(half), "second": slice(half, None)}
    try:
        if not isinstance(part, slice):
            ends = (int(end) if end else None for end in str("" if part is None else part).split(":"))
            part = named.get(str(part)) or slice(*ends)
        picked = list(items[part])
    except (TypeError, ValueError):
        raise InputError(f"a part is 'first', 'second', a count or a range such as 5:10, not {part!r}") from None
    if not picked:
        raise InputError(f"that part holds none of the {len(items)} conversations")
    return picked
