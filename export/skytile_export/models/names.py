"""Class names, from `--names` or from a file's own metadata."""

from collections.abc import Sequence
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_scoring.labels.yolo_dataset import YAML_SUFFIXES, describe, read_yaml
from skytile_scoring.masks.vocabulary import load_vocabulary, shipped

COCO_SLOTS = 91
_COCO_BY_ID = (
    ",person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,backpack,umbrella,,,"
    "handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,"
    "surfboard,tennis racket,bottle,,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,"
    "broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,"
    "mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,"
    "teddy bear,hair drier,toothbrush"
)
COCO = [name for name in _COCO_BY_ID.split(",") if name]


def given_names(given: str | Sequence[str] | None) -> list[str]:
    if not isinstance(given, str):
        return list(given or ())
    if given.strip().lower() == "coco":
        return COCO
    path = Path(given)
    if path.suffix.lower() in YAML_SUFFIXES and path.is_file() and "names" in read_yaml(path):
        return stated_names(describe(path, Path(), [])["names"])
    if given.lower() in shipped("vocabularies") or ("," not in given and path.is_file()):
        return load_vocabulary(given).names
    if "," not in given and path.suffix.lower() in (".txt", ".yaml", ".yml", ".names"):
        raise InputError(f"--names is {given}, and there is no such file.")
    names = [name.strip() for name in given.strip(", ").split(",")]
    if len(set(names) - {""}) < len(names):
        raise InputError(f"--names is {given!r}. Give each class one name of its own.")
    return names


def stated_names(names: object) -> list[str]:
    """From a list, or a table by id. An id that it leaves out is its own name."""
    if isinstance(names, dict):
        by_id = {int(key): value for key, value in names.items() if str(key).isdecimal() and int(key) < 1e5}
        names = [by_id.get(index, index) for index in range(max(by_id, default=-1) + 1)]
    return [str(name) for name in names] if isinstance(names, list) else []


def for_slots(names: list[str], slots: int) -> list[str]:
    """COCO's 80 names go to their category ids, for a model that scores by those."""
    if names == COCO and slots in (COCO_SLOTS, COCO_SLOTS + 1):
        return [name or str(index) for index, name in enumerate(_COCO_BY_ID.split(","))]
    return names
