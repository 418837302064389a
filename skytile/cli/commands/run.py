from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options, pose_options
from skytile_edge.options import RunOptions
from skytile_edge.pose_options import AUTO_POSE


def run(
    context: typer.Context,
    bundle: options.BundlePath,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="An image, a folder, a video, a recording, a camera index, rtsp://... or a GStreamer line.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the run log.")],
    conf: options.Conf = RunOptions.conf,
    tiles: options.Tiles = None,
    overlap: options.Overlap = None,
    merge: options.Merge = RunOptions.merge,
    classes: options.Classes = None,
    backend: options.Backend = RunOptions.backend,
    precision: options.Precision = None,
    batch: options.Batch = None,
    screen: options.Screen = RunOptions.screen,
    zoom: options.Zoom = RunOptions.zoom,
    imgsz: options.BareImgsz = None,
    track: options.Track = False,
    deadline_ms: options.DeadlineMs = None,
    revisit: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Under a deadline, look everywhere within N frames. Default: 2 x tiles."
        ),
    ] = None,
    target_cm: options.TargetCm = None,
    pose: pose_options.Pose = AUTO_POSE,
    pose_offset_s: pose_options.PoseOffsetS = None,
    camera_delay_ms: pose_options.CameraDelayMs = None,
    fov_deg: pose_options.FovDeg = None,
    calibration: pose_options.Calibration = None,
    pitch_deg: pose_options.PitchDeg = None,
    stabilised: pose_options.Stabilised = False,
    heading_deg: pose_options.HeadingDeg = None,
    follow_course: pose_options.FollowCourse = False,
    yaw_offset_deg: pose_options.YawOffsetDeg = None,
    height_m: pose_options.HeightM = None,
    height_offset_m: pose_options.HeightOffsetM = None,
    gps_error_m: pose_options.GpsErrorM = None,
    terrain: pose_options.Terrain = None,
    altitude_offset_m: pose_options.AltitudeOffsetM = None,
    takeoff_altitude_m: pose_options.TakeoffAltitudeM = None,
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
    ] = RunOptions.reconnect_s,
    stretch: Annotated[
        str | None,
        typer.Option(metavar="LOW,HIGH", help="The 16-bit counts of black and white. Default: each frame's."),
    ] = None,
    numbered: Annotated[
        bool, typer.Option("--numbered", help="Write to the next free number inside --out, such as 0007.")
    ] = False,
    emit: Annotated[
        str | None, typer.Option(metavar="-", help="Also stream each frame's line to standard output.")
    ] = None,
    notify: Annotated[
        bool, typer.Option("--notify", help="Send each new object to the ground station, as status text.")
    ] = False,
    send: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="udp:// or tcp:// for JSON lines; cot:// for TAK. Repeatable."),
    ] = None,
    force: options.Force = False,
    serve: options.Serve = None,
    basemap: options.Basemap = None,
) -> None:
    """Detect in every frame of a source, and write a run log."""
    from skytile.cli.running import run_at_terminal

    # Each option is a field of RunOptions, by the same name.
    given = {name: value for name, value in context.params.items() if name not in ("bundle", "source")}
    run_at_terminal(bundle, source, RunOptions(**given))
