"""A scene's voxels as a PLY point cloud, and as a picture from above."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from skytile_edge.boxes import Ints
from skytile_scoring.stability.fusion import RECURRENT, Voxels

KINDS = {
    "rarely seen": (200, 200, 200),
    "stable": (0, 158, 115),
    "uncertain": (86, 120, 233),
    "drifting": (213, 94, 0),
}
"""In RGB. From above, a later kind covers an earlier one."""
DRIFTING_SBD, STABLE_VSS = 0.05, 0.8
_SIDE_PX, _LEGEND_PX = 900, 28


def picture_stems(scenes: int) -> list[str]:
    return ["voxels"] if scenes == 1 else [f"voxels-{index + 1}" for index in range(scenes)]


def picture_files(scenes: Sequence[Voxels], voxel_m: float) -> Iterator[tuple[str, bytes]]:
    for stem, voxels in zip(picture_stems(len(scenes)), scenes, strict=True):
        yield f"{stem}.ply", point_cloud(voxels, voxel_m)
        yield f"{stem}.png", top_view(voxels)


def kinds_of(voxels: Voxels) -> Ints:
    """Indices into `KINDS`."""
    return np.select(
        [voxels.op < RECURRENT, voxels.sbd > DRIFTING_SBD, voxels.vss < STABLE_VSS], [0, 3, 2], 1
    )


def point_cloud(voxels: Voxels, voxel_m: float) -> bytes:
    colours = np.array(list(KINDS.values()))[kinds_of(voxels)]
    centres = (voxels.cell + 0.5) * voxel_m
    columns = {
        **{axis: ("double", values) for axis, values in zip("xyz", centres.T, strict=True)},
        **{name: ("uchar", values) for name, values in zip(("red", "green", "blue"), colours.T, strict=True)},
        "label": ("uchar", voxels.label),
        **{name: ("float", np.nan_to_num(getattr(voxels, name))) for name in ("op", "vss", "sbd", "entropy")},
    }
    types = {"double": "<f8", "float": "<f4", "uchar": "u1"}
    table = np.empty(len(voxels.op), [(name, types[kind]) for name, (kind, _) in columns.items()])
    for name, (_, values) in columns.items():
        table[name] = values
    properties = "".join(f"property {kind} {name}\n" for name, (kind, _) in columns.items())
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(table)}\n{properties}end_header\n"
    return header.encode() + table.tobytes()


def top_view(voxels: Voxels) -> bytes:
    """Up is taken to be the axis along which the voxels spread least. The farthest 1% are left out."""
    flat = np.delete(voxels.cell, voxels.cell.std(axis=0).argmin(), axis=1)
    low, high = np.percentile(flat, [0.5, 99.5], axis=0, method="nearest")
    step = -(-int((high - low).max() + 1) // _SIDE_PX)
    inside = ((flat >= low) & (flat <= high)).all(axis=1)
    at, kinds = (flat[inside] - low) // step, kinds_of(voxels)
    grid = np.zeros(((high - low) // step + 1)[::-1], np.uint8)
    np.maximum.at(grid, (at[:, 1], at[:, 0]), kinds[inside].astype(np.uint8) + 1)
    zoom = max(1, _SIDE_PX // max(grid.shape))
    view = np.array([(255, 255, 255), *KINDS.values()], np.uint8)[grid[::-1].repeat(zoom, 0).repeat(zoom, 1)]
    picture = cv2.copyMakeBorder(
        view, _LEGEND_PX, 0, 0, _SIDE_PX - view.shape[1], cv2.BORDER_CONSTANT, value=(255,) * 3
    )
    for index, (name, colour) in enumerate(KINDS.items()):
        left = 8 + index * _SIDE_PX // len(KINDS)
        cv2.rectangle(picture, (left, 7), (left + 14, 21), colour, cv2.FILLED)
        text = f"{name}, {np.mean(kinds == index):.0%}"
        cv2.putText(picture, text, (left + 20, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return cv2.imencode(".png", picture[:, :, ::-1])[1].tobytes()
