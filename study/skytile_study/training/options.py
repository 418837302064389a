"""The options of `train`. Their defaults are SOCC-Bench's."""

from dataclasses import dataclass

from skytile_edge.declaration import Options, option
from skytile_edge.sizes import MAX_INPUT_PX


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    HEADING = "Training"

    preset: str = option(
        "baseline", "How the images are augmented.", choices=("baseline", "augmented"), canonical=str.lower
    )
    imgsz: int = option(1280, "The long side of the network's input.", "PX", ge=32, le=MAX_INPUT_PX)
    batch: int = option(24, "Images in a step.", "N", ge=1)
    epochs: int = option(100, "Passes over the training split, at most.", "N", ge=1)
    patience: int = option(30, "Stop after this many epochs with no gain.", "N", ge=1)
    workers: int = option(8, "Processes that load images.", "N", ge=0)
    device: str | None = option(None, "cpu, or a GPU's number. Default: the best.", "NAME")
    trust: bool = option(False, "Let the weights' file run whatever code it holds as it loads.")
