from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options


def run(
    bundle: options.BundlePath,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="An image, a folder, a video, a recording, a camera index, rtsp://... or a GStreamer line.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the run log.")],
    conf: options.Conf = 0.25,
    tiles: options.Tiles = None,
    overlap: options.Overlap = None,
    merge: options.Merge = "seam",
    classes: options.Classes = None,
    backend: options.Backend = "auto",
    precision: options.Precision = None,
    batch: options.Batch = None,
    screen: options.Screen = True,
    imgsz: options.BareImgsz = None,
    deadline_ms: options.DeadlineMs = None,
    revisit: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Under a deadline, look everywhere within N frames. Default: 2 x tiles."
        ),
    ] = None,
    target_cm: options.TargetCm = None,
    fov_deg: Annotated[float, typer.Option(help="For --target-cm: the camera's horizontal view.")] = 54.6,
    pitch_deg: Annotated[float, typer.Option(help="For --target-cm: how far down it looks.")] = 11.0,
    frames: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after this many frames.")
    ] = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Replay at the frames' own times, dropping as live.")
    ] = False,
    annotate: Annotated[
        bool, typer.Option("--annotate", help="Also save the frames with their boxes: a video, or images.")
    ] = False,
    soft: Annotated[
        bool, typer.Option("--soft", help="For a segmenter: also save each class's scores.")
    ] = False,
    record: Annotated[
        bool, typer.Option("--record", help="Also save the clean frames, to label later.")
    ] = False,
    reconnect_s: Annotated[
        float,
        typer.Option(metavar="S", min=0, help="How long to keep trying a live source that went silent."),
    ] = 30.0,
    numbered: Annotated[
        bool, typer.Option("--numbered", help="Write to the next free number inside --out, such as 0007.")
    ] = False,
    emit: Annotated[
        str | None, typer.Option(metavar="-", help="Also stream each frame's line to standard output.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Detect in every frame of a source, and write a run log."""
    from skytile.loading import is_bare_model, load
    from skytile.running import check_destination, next_numbered, run_with_progress
    from skytile.sources import open_frames
    from skytile_capture.recording.reader import recording_of
    from skytile_edge.errors import InputError
    from skytile_edge.sources import sample_frames
    from skytile_edge.tiling.detector import Detector
    from skytile_edge.tiling.plan import format_size
    from skytile_edge.tracking.altitude import Optics
    from skytile_edge.tracking.scheduler import Scheduler

    if emit not in (None, "-"):
        raise InputError(f"--emit is {emit!r}. Give `-` for standard output, and pipe or redirect that.")
    if revisit is not None and deadline_ms is None:
        raise InputError("--revisit is for a run with a deadline. Add --deadline-ms.")
    optics = None if target_cm is None else Optics(target_cm, fov_deg, pitch_deg)
    if optics and not recording_of(source):
        raise InputError("--target-cm needs the aircraft's height, and only a flight's recording has it.")
    out = next_numbered(out) if numbered else out
    check_destination(out, source, force)
    frame = (
        format_size(sample_frames(open_frames(source), 1)[0].shape[1::-1]) if is_bare_model(bundle) else None
    )
    detector = load(
        bundle,
        conf=conf,
        tiles=tiles,
        overlap=overlap,
        merge=merge,
        classes=classes,
        backend=backend,
        precision=precision,
        batch=batch,
        frame=frame,
        imgsz=imgsz,
        screen=screen,
        soft=soft,
    )
    with detector:
        scheduler = None
        if deadline_ms is not None or optics:
            if not isinstance(detector, Detector):
                raise InputError("--deadline-ms and --target-cm follow boxes, and this is a segmenter.")
            scheduler = Scheduler(detector, deadline_ms, revisit=revisit, optics=optics)
        opened = open_frames(source, realtime, reconnect_s=reconnect_s)
        run_with_progress(
            detector, opened, out, frames, annotate, record, emit=emit is not None, scheduler=scheduler
        )
