"""Labels in XML: Pascal VOC, with a file for each frame, and CVAT, with one for a task."""

import re
from array import array
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from math import degrees, radians
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from skytile_edge.errors import InputError
from skytile_scoring.labels.labelset import LabelSet, Xywh, checked, checked_size, from_rows, hull, turned
from skytile_scoring.labels.textfiles import MAX_FILES, files_under, label_files, sample_lines

MAX_XML_BYTES = 256 << 20


@dataclass
class _Frame:
    name: str
    size: tuple[int, int] = (0, 0)
    boxes: list[tuple[str, Xywh, bool]] = field(default_factory=list)
    """Each one's class, place, and whether it is ignored."""
    tracks: list[Hashable] = field(default_factory=list)


def recognise(path: Path) -> bool:
    """A data set that also has its labels as text is read from those."""
    if not path.is_dir():
        return path.suffix.lower() == ".xml"
    return bool(_xml_files(path)) and not any(sample_lines(*label_files(path)))


def read(path: Path) -> LabelSet:
    root, files = (path, _xml_files(path)) if path.is_dir() else (path.parent, [path.name])
    frames: list[_Frame] = []
    faults, classes = {}, dict[str, None]()
    for name in files:
        is_task = len(files) == 1 or name.lower().endswith("annotations.xml")
        try:
            top = _parse(root / name)
            if is_task := top.tag == "annotations":
                classes |= dict.fromkeys(_text(label, "name") for label in top.iterfind("meta//labels/label"))
                frames += _cvat_frames(top, name[: name.rfind("/") + 1])
            elif top.tag == "annotation":
                boxes = list(map(_voc_box, top.iterfind("object")))
                frames.append(_Frame(name, _size(top.find("size")), boxes))
        except ValueError as error:
            fault = f"{root / name}: {error}. Correct it, or export it again."
            if is_task:  # no frame bears its name, so it would pass for a stray file
                raise InputError(fault) from None
            faults[len(frames)] = fault
            frames.append(_Frame(name))
    if not frames:
        raise InputError(
            f"{path} has no Pascal VOC <annotation>, and no CVAT <annotations> with a frame in it."
        )
    classes |= dict.fromkeys(sorted({label for frame in frames for label, _, _ in frame.boxes}))
    ids, rows = {label: class_id for class_id, label in enumerate(classes)}, array("d")
    for index, frame in enumerate(frames):
        for label, box, is_ignored in frame.boxes:
            rows.extend((index, *box, ids[label], is_ignored))
    tracks = [track for frame in frames for track in frame.tracks or [None] * len(frame.boxes)]
    return LabelSet(
        path,
        [frame.name for frame in frames],
        *from_rows(np.array(rows), tracks),
        dict(enumerate(classes)),
        str(root.absolute()),
        sizes=np.array([frame.size for frame in frames]),
        faults=faults,
    )


def _xml_files(root: Path) -> list[str]:
    names = [name for name in files_under(root) if name.lower().endswith(".xml")]
    return [name for name in names if not name.lower().endswith(".aux.xml")]


def _parse(path: Path) -> Element:
    """With tags and attributes in lower case."""
    if path.stat().st_size > MAX_XML_BYTES:
        raise ValueError(f"it is over {MAX_XML_BYTES >> 20} MiB, the most that is read")
    content = path.read_bytes()
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise ValueError("it declares entities, which labels have no need of")
    try:
        top = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not valid XML ({error})") from None
    for element in top.iter():
        element.tag, element.attrib = element.tag.lower(), {k.lower(): v for k, v in element.items()}
    return top


def _text(element: Element, name: str) -> str:
    """VOC puts in a child what CVAT puts in an attribute."""
    return (element.get(name) or element.findtext(name) or "").strip()


def _numbers(element: Element, names: str, default: str = "") -> list[float]:
    values = []
    for name in names.split():
        text = _text(element, name) or default
        if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", text, re.IGNORECASE):
            raise ValueError(f"{name} of a <{element.tag}> is {text[:40]!r}; expected a number")
        values.append(float(text.replace(",", ".")))
    return values


def _is_set(element: Element, name: str) -> bool:
    return _text(element, name).lower() in ("1", "true")


def _size(element: Element | None) -> tuple[int, int]:
    return (0, 0) if element is None else checked_size(*_numbers(element, "width height", "0"))


def _label(element: Element, name: str) -> str:
    if not (label := _text(element, name)):
        raise ValueError(f"a <{element.tag}> has no {name}")
    return label


def _voc_box(element: Element) -> tuple[str, Xywh, bool]:
    """Aerial data sets also use roLabelImg's turned box, and four corners."""
    if (shape := element.find("bndbox")) is not None:
        x1, y1, x2, y2 = _numbers(shape, "xmin ymin xmax ymax")
        box = x1, y1, x2 - x1, y2 - y1
    elif (shape := element.find("robndbox")) is not None:
        cx, cy, w, h, angle = _numbers(shape, "cx cy w h angle")
        box = turned(checked((cx - w / 2, cy - h / 2, w, h)), degrees(angle))
    elif (shape := element.find("polygon")) is not None:
        box = hull(_numbers(shape, "x1 x2 x3 x4"), _numbers(shape, "y1 y2 y3 y4"))
    else:
        raise ValueError("an <object> has no <bndbox>")
    return _label(element, "name"), checked(box), _is_set(element, "difficult")


def _cvat_frames(top: Element, prefix: str) -> Iterator[_Frame]:
    for image in top.iterfind("image"):
        boxes = [(_label(shape, "label"), box, False) for shape in image if (box := _cvat_box(shape))]
        yield _Frame(prefix + _label(image, "name").replace("\\", "/"), _size(image), boxes)
    if top.find("image") is None:
        yield from _cvat_video(top, prefix)


def _cvat_video(top: Element, prefix: str) -> Iterator[_Frame]:
    """Every frame of the task is labelled, those with no box too."""
    if len(top.findall("meta/project/tasks/task")) > 1:
        raise ValueError("it holds the tracks of several tasks, and each must be exported by itself")
    size, numbers = _size(top.find("meta//original_size")), range(0)
    if (task := top.find("meta//stop_frame/..")) is not None:
        first, last = map(int, _numbers(task, "start_frame stop_frame", "0"))
        step = re.search(r"step=([1-9]\d*)", _text(task, "frame_filter"))
        if not 0 <= first <= last < MAX_FILES:
            raise ValueError(f"its frames run from {first} to {last}, and the limit is {MAX_FILES:,}")
        numbers = range(first, last + 1, int(step[1]) if step else 1)
    frames = {number: _Frame(f"{prefix}frame_{number:06d}", size) for number in numbers}
    for position, track in enumerate(top.iterfind("track")):
        for shape in track:
            if not _is_set(shape, "outside") and (box := _cvat_box(shape)):
                number = int(_numbers(shape, "frame")[0])
                frame = frames.setdefault(number, _Frame(f"{prefix}frame_{number:06d}", size))
                frame.boxes.append((_label(track, "label"), box, False))
                frame.tracks.append((prefix, position))
    return (frames[number] for number in sorted(frames))


def _cvat_box(shape: Element) -> Xywh | None:
    """None for a tag, a point or a line, which has no extent."""
    if shape.tag == "box":
        x1, y1, x2, y2 = _numbers(shape, "xtl ytl xbr ybr")
        return turned(checked((x1, y1, x2 - x1, y2 - y1)), *_numbers(shape, "rotation", "0"))
    if shape.tag == "ellipse":
        cx, cy, rx, ry = _numbers(shape, "cx cy rx ry")
        angle = radians(_numbers(shape, "rotation", "0")[0])
        w, h = 2 * np.hypot(np.array([rx, ry]) * np.cos(angle), np.array([ry, rx]) * np.sin(angle))
        return checked((cx - w / 2, cy - h / 2, w, h))
    if shape.tag == "mask":
        x, y, w, h = _numbers(shape, "left top width height")
        return checked((x, y, w, h))
    if shape.tag == "polygon":
        points = [float(value) for value in re.split("[,;]", _text(shape, "points"))]
        return checked(hull(points[::2], points[1::2]))
    return None
