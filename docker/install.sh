#!/usr/bin/env bash
# Installs skytile from this checkout into a new environment: install.sh cpu|cuda|jetpack|arm FOLDER
# It is what the images run, and it works on a bare board too. `arm` is `jetpack` with nothing for a GPU.
set -euo pipefail
usage="usage: install.sh cpu|cuda|jetpack|arm FOLDER"
kind=${1:?$usage}
folder=${2:?$usage}
repo=$(cd "$(dirname "$0")/.." && pwd)
python=$folder/bin/python
install() { "$python" -m pip install --quiet --no-cache-dir "$@"; }

# The dependencies that a Jetson gets. The markers read the running kernel, which in an image build is not
# the board's, so pip cannot be left to choose.
tegra_requirements() {
  "$python" - <<'PYTHON'
from importlib.metadata import requires
from importlib.util import find_spec
from packaging.requirements import Requirement

for need in map(Requirement, requires("skytile")):
    if need.name == "onnxruntime" and find_spec("onnxruntime"):
        continue  # JetPack has none, so this is the user's own build for the GPU, which PyPI's would hide
    if not need.marker or need.marker.evaluate({"platform_release": "tegra", "extra": "ground"}):
        print(f"{need.name}{need.specifier}")
PYTHON
}

export PATH=$PATH:/usr/local/cuda/bin
case $kind in
  cpu)
    python3 -m venv "$folder"
    install "${repo}[openvino,ground]"
    "$python" "$repo/scripts/mend_opencv.py"
    ;;
  cuda)
    python3 -m venv --system-site-packages "$folder"
    install "${repo}[ground]" pycuda cuda-bindings
    "$python" "$repo/scripts/mend_opencv.py"
    ;;
  jetpack | arm)
    python3 -m venv --system-site-packages "$folder"
    install --upgrade pip packaging
    install --no-deps "$repo"
    mapfile -t needs < <(tegra_requirements)
    # JetPack's OpenCV is built against numpy 1, and bindings for CUDA 12 also work on a later driver.
    [ "$kind" = arm ] || needs+=(pycuda "cuda-bindings<13")
    install "${needs[@]}" "numpy<2"
    ;;
  *)
    echo "$usage" >&2
    exit 2
    ;;
esac
"$folder/bin/skytile" --version
