"""`--prompts`: the words for each class of an open-vocabulary model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from skytile_edge.errors import InputError

MAX_PROMPTS = 1000
_EXAMPLE = '--prompts "car,boat", or "vehicle=car|truck,boat" for several words to a class'


@dataclass(frozen=True)
class Prompts:
    words: dict[str, list[str]]
    """By class name."""

    @property
    def classes(self) -> list[str]:
        return list(self.words)

    @property
    def texts(self) -> list[str]:
        return [text for texts in self.words.values() for text in texts]

    @property
    def class_of(self) -> list[int]:
        """For each of `texts`."""
        return [index for index, texts in enumerate(self.words.values()) for _ in texts]


def parse_prompts(given: str | Sequence[str] | None, model: str) -> Prompts:
    """Commas part the classes, and bars a class's words. Its name is before a `=`, or is its first word."""
    if given is None:
        raise InputError(f"{model} finds what words describe, so it needs some. Give {_EXAMPLE}.")
    entries = re.split("[,;\n]", given) if isinstance(given, str) else given
    words: dict[str, list[str]] = {}
    for entry in filter(str.strip, entries):
        name, _, listed = entry.rpartition("=")
        texts = [" ".join(text.split()) for text in listed.split("|") if text.strip()]
        if not texts:
            raise InputError(f"--prompts has no word in {entry.strip()!r}. Give {_EXAMPLE}.")
        words.setdefault(name.strip() or texts[0], []).extend(texts)
    prompts = Prompts(words)
    if not 0 < len(prompts.texts) <= MAX_PROMPTS:
        raise InputError(
            f"--prompts has {len(prompts.texts)} words. Give from 1 to {MAX_PROMPTS}: {_EXAMPLE}."
        )
    folded = [text.casefold() for text in prompts.texts]
    if twice := next((text for text in folded if folded.count(text) > 1), None):
        raise InputError(f"--prompts has {twice!r} twice. A word can name only one class.")
    return prompts


def refuse_prompts(given: object, model: str) -> None:
    if given is not None:
        raise InputError(
            f"--prompts does not apply: the classes of {model} are fixed. It takes a YOLO-World .pt, or an "
            "OWL-ViT or CLIP folder. --classes keeps some of a model's own."
        )
