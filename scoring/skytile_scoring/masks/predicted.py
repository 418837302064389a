"""A model's masks: those of a run log, or a folder from any other tool."""

from dataclasses import dataclass, field
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.files import natural
from skytile_edge.formats.runlog import MANIFEST, RunLog
from skytile_edge.formats.shortfalls import caveats_of
from skytile_scoring.masks.layouts import MaskFile, find_masks
from skytile_scoring.masks.vocabulary import NAMES, Vocabulary, load_vocabulary


@dataclass(frozen=True)
class PredictedMasks:
    masks: list[MaskFile]
    """In the order of their frames."""
    missed: list[MaskFile]
    """Frames that the run dropped or could not read. They have no file."""
    vocabulary: Vocabulary | None
    height_m: dict[str, float]
    """By `where`, from a run's telemetry."""
    warnings: list[str] = field(default_factory=list)


def gives_masks(path: Path) -> bool:
    if (path / MANIFEST).is_file():
        return RunLog(path).info.task == "segment"
    return path.is_dir() and any(path.rglob("*.[pP][nN][gG]"))


def read_predicted(folder: Path, vocabulary: str | None = None) -> PredictedMasks:
    if not (folder / MANIFEST).is_file():
        masks, implied = find_masks(folder)
        masks.sort(key=lambda mask: natural(mask.where))
        return PredictedMasks(masks, [], vocabulary_of(folder, vocabulary, implied), {})
    given = load_vocabulary(vocabulary) if vocabulary else None
    log = RunLog(folder)
    if log.info.task != "segment":
        raise InputError(f"{folder} is a detector's run, and holds no masks.")
    if given and len(given.names) != len(log.info.classes):
        raise InputError(f"{vocabulary} has {len(given.names)} classes, and the run {len(log.info.classes)}.")
    result = PredictedMasks([], [], Vocabulary.of(given.names if given else log.info.classes), {})
    source = Path(log.info.source).as_posix().strip("/")
    statuses = []
    for line in log:
        statuses.append(line.status)
        located = MaskFile(folder / str(line.mask_file or ""), f"/{source}/{line.frame}")
        (result.masks if line.mask_file else result.missed).append(located)
        if (height_cm := line.height_cm) is not None:
            result.height_m[located.where] = height_cm / 100
    result.warnings.extend(each.text for each in caveats_of(log, statuses))
    return result


def vocabulary_of(folder: Path, given: str | None, implied: str = "") -> Vocabulary | None:
    """The one that the user named, or the list beside the masks, or the one that their layout implies."""
    name = given or (str(folder / NAMES) if (folder / NAMES).is_file() else implied)
    return load_vocabulary(name) if name else None
