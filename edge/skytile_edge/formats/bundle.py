"""The bundle: a folder with a model's graphs, and the manifest that describes them."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.files import read_manifest
from skytile_edge.formats.manifest import EXACT, FORMAT, Manifest, Role
from skytile_edge.formats.output import Output

MANIFEST = "bundle.json"
MODEL = "model.onnx"
REFERENCE = "reference.npz"
TUNING, TUNING_PLOT = "tuning.json", "tuning.png"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Bundle":
        path = Path(folder)
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a bundle's folder, or a .onnx or .pt model.")
        refuse_engine(path)
        if not (path / MANIFEST).is_file():
            raise InputError(f"{path} is not a bundle: it has no {MANIFEST}. Make one with `skytile export`.")
        return cls(path, read_manifest(path / MANIFEST, Manifest, FORMAT))

    @classmethod
    def write(cls, folder: Path, manifest: Manifest, files: dict[str, bytes], force: bool = True) -> "Bundle":
        """A failure leaves no bundle, or the earlier one."""
        files = files | {MANIFEST: manifest.model_dump_json(indent=2).encode() + b"\n"}
        with bundle_output(folder) as output:
            output.replace(files.items(), force)
        return cls(folder.absolute(), manifest)

    @property
    def hash(self) -> str:
        """Covers the settings and, through their own hashes, the models."""
        return sha256(self.manifest.model_dump_json(exclude_unset=False).encode())

    def variant_for(self, backend: str, precision: str, screen: bool = True) -> str | None:
        """The name of the variant that should be fastest on a back end at a precision."""
        return next(iter(self.variants_for(backend, precision, screen)), None)

    def variants_for(self, backend: str, precision: str, screen: bool = True) -> list[str]:
        """One for each kind of head, the likeliest to be fastest first."""
        usable = [
            (name, each)
            for name, each in self.manifest.variants.items()
            if each.precision == precision and each.runs_on(backend) and (screen or not each.screened)
        ]
        usable.sort(key=lambda pair: (not pair[1].screened, pair[1].head == "dense", not pair[1].backends))
        by_head: dict[object, str] = {}
        for name, each in usable:
            if each.zoom or not usable[0][1].zoom:  # or it would not give the same boxes
                by_head.setdefault(each.screened or each.head or self.manifest.head, name)
        return list(by_head.values())

    def model(self, name: str = EXACT, role: Role = "tile") -> bytes:
        """A variant's ONNX file, checked against its hash."""
        graph = self.manifest.graph(name, role)
        content = (self.folder / graph.file).read_bytes()
        if sha256(content) != graph.sha256:
            raise InputError(
                f"{self.folder / graph.file} is damaged or was replaced: its hash is not the one in "
                f"{MANIFEST}. Copy the bundle again, or export it again."
            )
        return content


def refuse_engine(path: Path) -> None:
    if path.suffix.lower() in (".engine", ".plan", ".trt") and path.is_file():
        with path.open("rb") as file:
            is_wrapped = file.read(5)[4:] == b"{"  # a length, and then JSON
        raise InputError(
            f"{path} is {'an Ultralytics' if is_wrapped else 'a TensorRT'} engine. It is tied to the "
            "device that built it, and lacks skytile's tile input. Give the .onnx or .pt that it came from."
        )


def bundle_output(folder: Path) -> Output:
    return Output(folder, "bundle", _listed)


def check_destination(folder: Path, force: bool) -> None:
    """Raise before an export's slow work if its bundle could not be written."""
    bundle_output(folder).check((MANIFEST, MODEL, REFERENCE), force)


def _listed(folder: Path) -> list[str]:
    manifest = Bundle.open(folder).manifest
    models = [
        each.file
        for each in manifest.graphs
        if (folder / each.file).is_file() and sha256((folder / each.file).read_bytes()) == each.sha256
    ]
    tuning = [TUNING, TUNING_PLOT] if manifest.tuned else []
    return [MANIFEST, REFERENCE, *models, *tuning]


def class_ids(
    wanted: str | Iterable[str | int], names: Sequence[str], option: str = "--classes"
) -> list[int]:
    """Read `Person,car`, or a list of names and ids."""
    if isinstance(wanted, str):
        wanted = [wanted] if wanted in names else [part for part in wanted.split(",") if part.strip()]
    by_text = {str(index): index for index in range(len(names))}
    by_text |= {name.casefold(): index for index, name in enumerate(names)}
    by_text |= {name: index for index, name in enumerate(names)}
    found = set()
    for text in (str(item).strip() for item in wanted):
        if text not in by_text and text.casefold() not in by_text:
            raise InputError(f"{option} names {text!r}, and the model has: {', '.join(names)}.")
        found.add(by_text[text if text in by_text else text.casefold()])
    if not found:
        raise InputError(f"{option} names no class. The model has: {', '.join(names)}.")
    return sorted(found)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
