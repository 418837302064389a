import os

import pytest

from skytile_edge.child import Child, ChildDiedError
from skytile_edge.errors import InputError


def two_and_a_mistake():
    print("noise on standard output")
    yield from (1, 2)
    raise InputError("The user's mistake.")


def test_results_come_in_order_and_then_the_error(tmp_path):
    got = []
    with pytest.raises(InputError, match="The user's mistake"):
        got.extend(Child(two_and_a_mistake, log=tmp_path / "log.txt"))
    assert (got, (tmp_path / "log.txt").read_text().strip()) == ([1, 2], "noise on standard output")


@pytest.mark.parametrize(
    ("call", "error", "told"),
    [
        ((os.abort,), ChildDiedError, "ended with code"),
        ((divmod, 1, 0), ChildDiedError, "code 1: ZeroDivisionError"),
        ((os.stat, "no such file"), InputError, "no such file"),
    ],
)
def test_a_childs_end_is_explained(call, error, told):
    with pytest.raises(error, match=told):
        Child(*call).result()


def test_a_users_module_in_its_folder_is_not_imported(tmp_path):
    for name in ("select", "pickle", "psutil"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)")
    assert Child(os.getcwd, cwd=tmp_path).result() == str(tmp_path)
