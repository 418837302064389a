"""`dataset_frames`: joins the sampling of flights to a detector that proposes labels."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from skytile.loading import load_detector
from skytile_edge.declaration import StrPath
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import ModelOptions
from skytile_scoring.labels.metadata import StrPaths, as_paths
from skytile_study.dataset.frames import Extraction, extract_frames
from skytile_study.dataset.markers import DICTIONARY, SIDE_MM
from skytile_study.dataset.sampling import FPS, expand


def dataset_frames(
    sources: StrPaths,
    out: StrPath,
    *,
    fps: float = FPS,
    propose: StrPath | Bundle | None = None,
    conf: float | None = ModelOptions.conf,
    aruco: str = DICTIONARY,
    marker_mm: float = SIDE_MM,
    force: bool = False,
    on_frame: Callable[[], None] = lambda: None,
) -> Extraction:
    """Add recordings, onboard runs or videos to the data set at `out`, as `skytile dataset frames` does."""
    with load_detector(propose, ModelOptions(conf=conf)) if propose else nullcontext() as detector:
        return extract_frames(
            expand(as_paths(sources)),
            Path(out),
            fps=fps,
            detector=detector,
            aruco=aruco,
            marker_mm=marker_mm,
            force=force,
            on_frame=on_frame,
        )
