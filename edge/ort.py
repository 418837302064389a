"""The one place that imports onnxruntime, so that its telemetry is off before it loads."""

import os
from types import ModuleType

from edge.errors import InputError

_FATAL_ONLY = 4  # its errors also arrive as exceptions, which we explain


def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime as runtime
    except ImportError as error:
        raise InputError(f"onnxruntime did not load ({error}). Install it: pip install onnxruntime") from None
    runtime.disable_telemetry_events()
    runtime.set_default_logger_severity(_FATAL_ONLY)
    return runtime
