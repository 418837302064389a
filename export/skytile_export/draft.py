"""A bundle that is not written yet. Each change gives a new draft, so a trial that fails leaves no trace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import onnx

from skytile_edge.formats.bundle import Bundle, sha256
from skytile_edge.formats.manifest import EXACT, GraphFile, Role, Variant

Report = Callable[[str], None]
"""Is told of each slow step."""


@dataclass(frozen=True)
class Draft(Bundle):
    """A back end opens it as any bundle. Its `folder` is what messages call it."""

    files: Mapping[str, bytes]

    def model(self, name: str = EXACT, role: Role = "tile") -> bytes:
        return self.files[self.manifest.graph(name, role).file]

    def changed(self, **fields: Any) -> "Draft":
        return replace(self, manifest=self.manifest.model_copy(update=fields))

    def with_note(self, note: str) -> "Draft":
        return self.changed(notes=[*self.manifest.notes, note])

    def with_variant(self, name: str, variant: Variant, **fields: Any) -> "Draft":
        """`fields` are changed in the variant."""
        return self.changed(variants=self.manifest.variants | {name: variant.model_copy(update=fields)})

    def with_graph(self, name: str, model: onnx.ModelProto) -> tuple["Draft", GraphFile]:
        """A graph that it holds already is not stored twice."""
        content = model.SerializeToString()
        file = next((file for file, held in self.files.items() if held == content), f"model.{name}.onnx")
        draft = replace(self, files={**self.files, file: content})
        return draft, GraphFile(file=file, sha256=sha256(content))
