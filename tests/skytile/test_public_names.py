import ast
from pathlib import Path

import skytile


def test_type_checkers_take_every_public_name_for_an_export():
    """In a stub, only `import X as X` is one."""
    stub = ast.parse(Path(skytile.__file__).with_suffix(".pyi").read_bytes())
    names = [node for node in ast.walk(stub) if isinstance(node, ast.alias)]
    assert [each.name for each in names if each.name == each.asname] == skytile.__all__
