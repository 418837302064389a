"""A small YAML file of `option: value` lines, such as a camera's."""

import re
from pathlib import Path
from typing import Any

import yaml

from skytile_edge.declaration import Option, Options
from skytile_edge.errors import InputError, gist
from skytile_edge.formats.text import read_text

_MAX_BYTES = 1 << 20


def read_settings(path: Path, group: type[Options]) -> dict[str, Any]:
    """The checked values of the options in `group` that the file sets. A path starts from its folder."""
    known, values = group.declared(), dict[str, Any]()
    expected = f"Give lines of `name: value`, where a name is one of: {', '.join(known)}."
    text = re.sub("[\t\N{NO-BREAK SPACE}]", " ", read_text(path, _MAX_BYTES))
    try:
        top = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as YAML ({gist(error)}). {expected}") from None
    if not isinstance(top, yaml.MappingNode):
        raise InputError(f"{path} sets nothing. {expected}")
    for key, node in top.value:
        name = re.sub(r"[- ]+", "_", str(key.value).lstrip("-").lower())
        try:
            if name not in known or not isinstance(node, yaml.ScalarNode):
                raise InputError(f"this is not understood. {expected}")
            if name in values:
                raise InputError("it is set twice. Keep one.")
            values[name] = _value(known[name], node.value, path.parent) if node.value else None
        except InputError as error:
            raise InputError(f"{path}, line {key.start_mark.line + 1}, {name[:40]}: {error}") from None
    return {name: value for name, value in values.items() if value is not None}


def _value(option: Option, text: str, folder: Path) -> Any:
    if not option.is_path:
        return option.checked(option.read(text))
    # A path may follow a name, as in `XT2=lens.yaml,M3T=wide.yaml`.
    parts = [part.rpartition("=") for part in (text.split(",") if "=" in text else [text])]
    return ",".join(name + sign + str(folder / file.strip().replace("\\", "/")) for name, sign, file in parts)
