"""What surrounds YOLO label files: `data.yaml`, `classes.txt` and `obj.names`."""

import os
from pathlib import Path
from typing import Any

import yaml

from skytile_edge.errors import InputError
from skytile_edge.formats.text import read_text
from skytile_scoring.labels.textfiles import read_list

YAML_SUFFIXES = (".yaml", ".yml")
_MAX_YAML_BYTES = 1 << 20
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        # BaseLoader keeps every value as text: a class may be called `no` or `007`.
        content = yaml.load(read_text(path, _MAX_YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", error)
        raise InputError(f"{where}: not valid YAML ({problem}). Correct it, indenting with spaces.") from None
    left, waiting = 4 * _MAX_YAML_BYTES, [content]
    while waiting:  # aliases can make a short file endless
        part = waiting.pop() or ""
        left -= 4 + (len(part) if isinstance(part, str) else 4 * len(part))
        if left < 0:
            raise InputError(f"{path} comes to over 4 MiB once its aliases are written out. Remove them.")
        if not isinstance(part, str):
            waiting += part.values() if isinstance(part, dict) else part
    return {key.lower(): value for key, value in content.items()} if isinstance(content, dict) else {}


def read_splits(path: Path) -> tuple[Path, dict[str, list[Path]]]:
    """A `data.yaml`'s root; and for each split that it has, the folders or lists of its images."""
    content = read_yaml(path)
    root, splits = path.parent.absolute(), {}
    # `path` is often another machine's, and then the file's own folder is the data set.
    if isinstance(named := content.get("path"), str) and (root / named).is_dir():
        root = root / named
    for split in filter(content.get, ("train", "val", "test")):
        entries = content[split] if isinstance(content[split], list) else [content[split]]
        names = [str(entry).replace("\\", "/") for entry in entries]
        splits[split] = [_place(root, name) for name in names]
    return root, splits


def read_names(path: Path) -> list[str]:
    """A `data.yaml`'s classes."""
    return [name for _, name in sorted(_with_names(path, read_yaml(path))["names"].items())]


def _place(root: Path, name: str) -> Path:
    """Roboflow writes ../train/images for a folder beside the file. Labels may come without their images."""
    is_there = any(each and each.exists() for each in (root / name, labels_beside(root / name)))
    return root / (name if is_there else name.removeprefix("../"))


def labels_beside(images: Path) -> Path | None:
    if "images" not in (parts := images.parts):
        return None
    at = len(parts) - 1 - parts[::-1].index("images")
    return Path(*parts[:at], "labels", *parts[at + 1 :])


def dataset_root(path: Path) -> Path:
    """The folder that holds the labels which a `data.yaml` describes."""
    root, splits = read_splits(path)
    folders = [beside for places in splits.values() for place in places if (beside := labels_beside(place))]
    present = [Path(os.path.normpath(folder)) for folder in folders if folder.is_dir()]
    root = Path(os.path.normpath(root))
    is_within = all(folder.is_relative_to(root) for folder in present)
    return root if is_within else Path(os.path.commonpath(present))


def describe(given: Path, root: Path, files: list[str]) -> dict[str, Any]:
    """The content of the `data.yaml` that applies, or the same made from a list of names; else nothing."""
    if given.suffix.lower() in YAML_SUFFIXES:
        return _with_names(given, read_yaml(given))
    root = root.absolute()
    # Names lie with the labels, or at the root above `labels/val`, `val/labels` or `obj_train_data`.
    steps = 2 if "labels" in (root.name.lower(), root.parent.name.lower()) else 1
    if root.name.lower() == "labels" and root.parent.name.lower() not in ("train", "val", "valid", "test"):
        steps = 1
    prefixes = {name.rpartition("/")[0] for name in files}
    below = {root / folder for prefix in prefixes for folder in (Path(prefix), *Path(prefix).parents)}
    for folders in ([root], sorted(below - {root}), *([parent] for parent in list(root.parents)[:steps])):
        described = [found for folder in folders for found in _descriptions(folder)]
        for path, content in described[1:]:
            if content["names"] != described[0][1]["names"]:
                raise InputError(
                    f"{described[0][0]} and {path} name the classes differently. Give the right .yaml as "
                    "--labels, or remove the list that is out of date."
                )
        if described:
            return described[0][1]
    return {"names": {}}


def _descriptions(folder: Path) -> list[tuple[Path, dict[str, Any]]]:
    wanted = (*YAML_SUFFIXES, *_NAME_LISTS)
    with os.scandir(folder) as entries:
        paths = sorted(Path(e) for e in entries if e.name.lower().endswith(wanted) and e.name[0] != ".")
    for path in paths:
        if path.stem.lower() in ("data", "dataset") and "names" in (content := read_yaml(path)):
            return [(path, _with_names(path, content))]
    found = []
    for path in paths:
        if path.name.lower() in _NAME_LISTS:
            content = {"names": read_list(path)}
        else:
            try:
                content = read_yaml(path)
            except InputError:
                continue  # some other program's file
        if content.get("names"):
            found.append((path, _with_names(path, content)))
    return found


def _with_names(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    names = content.get("names")
    try:
        if not isinstance(names, list | dict):
            raise ValueError
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return content | {"names": {int(key): name.strip() or str(key) for key, name in pairs}}
    except (ValueError, AttributeError):
        raise InputError(
            f"{path}: `names` is missing or is no list of classes. Write it as `names: [person, car]`."
        ) from None
