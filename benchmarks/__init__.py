"""Run each benchmark from the repository root: `python -m benchmarks.<name> --help`.

Some peers look for updates or report home as they are imported. So before any is, this turns that off, and
loads the tests' guard, which refuses all traffic but loopback's, here and in every Python child.
"""

import os
import runpy
from pathlib import Path

_GUARD = Path(__file__).parent.parent / "tests" / "loopback"

os.environ.update(
    YOLO_OFFLINE="true",
    YOLO_AUTOINSTALL="false",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    NNCF_CI="1",
)
if "SKYTILE_TEST_TRAFFIC_LOG" not in os.environ:  # or the guard is loaded already
    os.environ["SKYTILE_TEST_TRAFFIC_LOG"] = os.devnull
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_GUARD), os.environ.get("PYTHONPATH")]))
    runpy.run_path(str(_GUARD / "sitecustomize.py"))
