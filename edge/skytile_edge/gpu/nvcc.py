"""Finds NVIDIA's compiler."""

import os
import shutil
from pathlib import Path

from skytile_edge.errors import NotInstalledError


def find_nvcc() -> str:
    """JetPack does not put it on the PATH."""
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    for path in (*(str(Path(home) / "bin") for home in homes if home), None):
        if found := shutil.which("nvcc", path=path):
            return found
    raise NotInstalledError(
        "nvcc is not installed, and the tile kernels need it. Install the CUDA toolkit (on a Jetson: "
        "sudo apt install nvidia-jetpack), or set CUDA_HOME."
    )
