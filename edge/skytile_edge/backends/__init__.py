"""A back end runs a graph on tiles. To add one, list its class here, and its name in the option."""

from skytile_edge.backends.base import Backend, BackendConfig
from skytile_edge.backends.onnx_cuda import OnnxCuda
from skytile_edge.backends.onnx_runtime import OnnxRuntime
from skytile_edge.backends.open_vino import OpenVino
from skytile_edge.backends.tensor_rt import TensorRt
from skytile_edge.errors import InputError, NotInstalledError, UnavailableError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import ModelOptions
from skytile_edge.sensors.device import describe_device

BACKENDS: dict[str, type[Backend]] = {kind.name: kind for kind in (TensorRt, OnnxCuda, OpenVino, OnnxRuntime)}
"""Fastest first."""


def _best_first(bundle: Bundle, precision: str | None) -> list[type[Backend]]:
    tuned = bundle.manifest.tuned
    if tuned and tuned.device == describe_device()["name"] and precision is None:
        return sorted(BACKENDS.values(), key=lambda kind: kind.name != tuned.backend)
    return list(BACKENDS.values())


def open_backend(bundle: Bundle, options: ModelOptions) -> Backend:
    """A back end or a precision that was named is what runs, or else an error. Defaults may give way."""
    name, precision, batch, screen = options.backend, options.precision, options.batch, options.screen
    wanted, warnings = precision or bundle.manifest.precision, []
    unscreened = "" if screen else " without the screen"
    for kind in _best_first(bundle, precision) if name == "auto" else [BACKENDS[name]]:
        is_last = name != "auto" or kind is OnnxRuntime
        variants = bundle.variants_for(kind.name, wanted, screen)
        # FP32 on a GPU beats any precision on a CPU.
        is_best = is_last or kind.is_gpu or not bundle.variants_for(OnnxRuntime.name, wanted, screen)
        gives_way = not variants and precision is None and is_best
        if gives_way:
            variants = bundle.variants_for(kind.name, "fp32", screen)
        if not variants:
            continue
        try:
            kind.require()
            backend = kind(BackendConfig(bundle, kind.choose(bundle, variants, batch), batch))
        except UnavailableError as error:
            if is_last:
                raise
            if not isinstance(error, NotInstalledError):
                warnings.append(f"Not using {kind.name}: {error}")
            continue
        if gives_way:
            warnings.append(f"The bundle has no {wanted} variant for {kind.name}{unscreened}, so fp32 runs.")
        backend.warnings[:0] = warnings
        return backend
    raise InputError(
        f"--precision is {wanted!r}, and {bundle.folder} holds no such variant for this back end"
        f"{unscreened}. It holds: {', '.join(bundle.manifest.variants)}. "
        f"Export again with that --precision{'' if screen else ' and --no-screen'}."
    )
