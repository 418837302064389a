from unittest import mock

import pytest


@pytest.fixture(scope="module")
def one_core():
    """A back end then loads a large network once, and not again for tiles side by side."""
    with (
        mock.patch("skytile_edge.backends.onnx_runtime.usable_cores", return_value=1),
        mock.patch("skytile_edge.backends.open_vino.usable_cores", return_value=1),
    ):
        yield
