"""Fast tiled detection of small targets from a UAV. `__init__.pyi` lists the public names.

detector = skytile.load("bundle")
found = detector(cv2.imread("frame.jpg"))
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

# Each is imported on first use, so that `skytile --help` loads neither numpy nor OpenCV.
_PUBLIC = {
    name.asname: (line.module, name.name)
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for name in line.names
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("skytile")
    if name not in _PUBLIC:
        raise AttributeError(f"module 'skytile' has no attribute {name!r}")
    module, attribute = _PUBLIC[name]
    return getattr(import_module(module), attribute)


def __dir__() -> list[str]:
    return __all__
