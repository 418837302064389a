"""A data set's classes, with the ids and colours that stand for them, and merges between vocabularies."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from skytile_edge.errors import InputError, first_problem
from skytile_edge.phrases import some
from skytile_scoring.labels.pairing import fold
from skytile_scoring.labels.textfiles import read_list
from skytile_scoring.labels.yolo_dataset import YAML_SUFFIXES, read_yaml

VOID = 255
"""The class of a pixel that is not scored."""
NAMES = "classes.txt"

_Byte = Annotated[int, Field(ge=0, le=255)]
M = TypeVar("M", bound=BaseModel)


class Entry(BaseModel):
    id: _Byte
    colours: list[tuple[_Byte, _Byte, _Byte]] = []
    also: list[str] = []


class Vocabulary(BaseModel):
    name: str = ""
    classes: dict[str, Entry] = Field(min_length=1, max_length=VOID)

    @classmethod
    def of(cls, names: Sequence[str]) -> "Vocabulary":
        """Classes that are numbered in order, and have no colours. A name that recurs gets its number."""
        if not 0 < len(names) <= VOID:
            raise InputError(f"There are {len(names)} classes, and a mask holds from 1 to {VOID}.")
        unique = (f"{name} ({i})" if name in names[:i] else name for i, name in enumerate(names))
        return cls(classes={name: Entry(id=index) for index, name in enumerate(unique)})

    def indices_in(self, index_of: Mapping[str, int]) -> list[int]:
        """For each class: the index of one of its spellings, or VOID."""
        return [next((index_of[s] for s in sorted(each) if s in index_of), VOID) for each in self.spellings]

    @property
    def names(self) -> list[str]:
        return list(self.classes)

    @property
    def spellings(self) -> list[set[str]]:
        return [set(map(plain, (name, *entry.also))) for name, entry in self.classes.items()]

    @property
    def has_names(self) -> bool:
        return not all(re.fullmatch(r"(label|class)? ?\d+", plain(name)) for name in self.classes)


class _MergeFile(BaseModel):
    classes: dict[str, list[str] | str | dict[str, list[str] | str]] = Field(
        min_length=1, max_length=VOID - 1
    )


@dataclass(frozen=True)
class Merge:
    name: str
    columns: dict[str, dict[str, int]]
    """For each vocabulary that it knows: a class's plain name to its index in `names`."""
    names: list[str]

    def table(self, vocabulary: Vocabulary) -> list[int]:
        """Each class's merged one, or VOID. A vocabulary that it does not name takes the best column."""
        own = self.columns.get(vocabulary.name) if vocabulary.name else None
        tables = map(vocabulary.indices_in, [own] if own else self.columns.values())
        table = min(tables, key=lambda table: table.count(VOID))
        if set(table) == {VOID}:
            raise InputError(f"{self.name} merges none of these classes: {some(vocabulary.names, 12)}.")
        return table


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", fold(name)).strip()


def shipped(kind: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / kind).glob("*.yaml"))}


def load_vocabulary(given: str) -> Vocabulary:
    """A shipped one's name, a YAML file like those, or a text file with a name on each line."""
    path = _find(given, "vocabularies", "--vocabulary")
    if path.suffix.lower() not in YAML_SUFFIXES:
        return Vocabulary.of(read_list(path))
    return _validated(Vocabulary, path).model_copy(update={"name": path.stem})


def load_merge(given: str) -> Merge:
    path = _find(given, "merges", "--merge-classes")
    classes = _validated(_MergeFile, path).classes
    keys = dict.fromkeys(key for each in classes.values() if isinstance(each, dict) for key in each) or [""]
    columns: dict[str, dict[str, int]] = {key.lower(): {} for key in keys}
    for index, (name, members) in enumerate(classes.items()):
        for key in keys:
            listed = members.get(key, []) if isinstance(members, dict) else members
            for member in filter(None, map(plain, listed.split(",") if isinstance(listed, str) else listed)):
                if columns[key.lower()].setdefault(member, index) != index:
                    raise InputError(
                        f"{path}: {member} is in two merged classes, one of them {name}. Remove one."
                    )
    merged = {plain(name): index for index, name in enumerate(classes)}  # a model may be trained on these
    return Merge(given, columns | {"": merged | columns.get("", {})}, list(classes))


def _find(given: str, kind: str, option: str) -> Path:
    path = shipped(kind).get(given.lower(), Path(given))
    if not path.is_file():
        raise InputError(f"{option} is {given!r}. Give a file, or one of: {', '.join(shipped(kind))}.")
    return path


def _validated(model: type[M], path: Path) -> M:
    content: dict[str, Any] = read_yaml(path)
    try:
        return model.model_validate(content if "classes" in content else {"classes": content})
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}. docs/segmentation.md shows the form.") from None
