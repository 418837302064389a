"""`dataset_frames`: joins the sampling of flights to a detector that proposes labels."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from skytile.loading import load_detector
from skytile_edge.declaration import StrPath
from skytile_edge.options import ModelOptions
from skytile_scoring.options import StrPaths, as_paths
from skytile_study.dataset.frames import Extraction, extract_frames
from skytile_study.options import FramesOptions


def dataset_frames(
    sources: StrPaths, out: StrPath, *, on_frame: Callable[[], None] = lambda: None, **options: Any
) -> Extraction:
    """Add recordings, onboard runs or videos to the data set at `out`, as `skytile dataset frames` does."""
    model = ModelOptions(conf=options.pop("conf", None))
    asked = FramesOptions(**options)
    with load_detector(asked.propose, model) if asked.propose else nullcontext() as detector:
        return extract_frames(as_paths(sources), Path(out), asked, detector, on_frame)
