"""The text of YOLO labels, and of the YAML that names their classes."""

from collections.abc import Mapping, Sequence

import yaml

from skytile_edge.boxes import Floats


def label_text(fractions: Floats, class_ids: Sequence[int]) -> str:
    """From `xyxy` in fractions of the frame."""
    return "".join(
        f"{class_id} {(x1 + x2) / 2:.6f} {(y1 + y2) / 2:.6f} {x2 - x1:.6f} {y2 - y1:.6f}\n"
        for (x1, y1, x2, y2), class_id in zip(fractions.clip(0, 1).tolist(), class_ids, strict=True)
    )


def data_yaml(splits: Mapping[str, str], names: Sequence[str], comment: str = "") -> bytes:
    """With no `path`, Ultralytics reads from the file's own folder, so the data set can be moved."""
    content = {**splits, "nc": len(names), "names": dict(enumerate(names))}
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    return (f"# {comment}\n{text}" if comment else text).encode()
