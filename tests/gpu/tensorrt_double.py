"""Stands in for TensorRT, and does an engine's arithmetic with onnxruntime.

Every name and call is held against the signatures that were read from the real bindings, of every version.
"""

import hashlib
import json
import pickle
import re
from functools import cache, cached_property
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import onnx

from skytile_edge.libraries import onnxruntime
from tests.paths import SHARED

VERSIONS = ("10.3.0", "11.4.0.106")
_TYPES = {
    "str": str,
    "bool": bool,
    "int": int,
    "typing.SupportsInt": int,
    "buffer": (bytes, bytearray, memoryview),
    "typing_extensions.Buffer": (bytes, bytearray, memoryview),
    "Dims": (tuple, list),
    "tuple": tuple,
    "list": list,
    "MemoryPoolType": int,
    "ExecutionContextAllocationStrategy": int,
}


@cache
def api(version):
    return json.loads((SHARED / "data" / "tensorrt-api" / f"{version}.json").read_text())


class _Session:
    """Timing runs one frame many times, and each version runs what the other did. So outputs are kept."""

    _known: ClassVar[dict] = {}

    def __init__(self, model):
        self._model, self._digest = model, hashlib.sha1(model).digest()

    @cached_property
    def _runtime(self):
        options = onnxruntime().SessionOptions()
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        return onnxruntime().InferenceSession(self._model, options)

    def tensors(self):
        """The inputs' shapes and the outputs', by name."""
        if self._digest not in self._known:
            ends = self._runtime.get_inputs(), self._runtime.get_outputs()
            self._known[self._digest] = [{entry.name: entry.shape for entry in each} for each in ends]
        return self._known[self._digest]

    def run(self, feed):
        key = self._digest, *((values.shape, hashlib.sha1(values).digest()) for values in feed.values())
        if key not in self._known:
            self._known[key] = self._runtime.run(None, feed)
        return [values.copy() for values in self._known[key]]


def check_name(name):
    for version in VERSIONS:
        assert name in api(version), f"TensorRT {version} has no {name}"


def check_call(name, arguments, keywords):
    for version in VERSIONS:
        assert any(_fits(signature, arguments, keywords) for signature in api(version)[name]), (
            f"TensorRT {version} has no {name} that takes {arguments!r:.200} {keywords}"
        )


def _fits(signature, arguments, keywords):
    inside = re.sub(r"<.*?>|\[.*?\]", "", signature[signature.index("(") + 1 : signature.rindex(") ->")])
    parameters = [re.fullmatch(r"(\w+): ([\w.]+)(.*)", part).groups() for part in inside.split(", ")[1:]]
    given = dict(zip((name for name, *_ in parameters), arguments, strict=False)) | keywords
    return len(given) == len(arguments) + len(keywords) == sum(
        name in given for name, *_ in parameters
    ) and all(_is_a(given[name], kind) if name in given else "=" in rest for name, kind, rest in parameters)


def _is_a(value, kind):
    return isinstance(value, _TYPES[kind]) if kind in _TYPES else type(value).__name__ == kind


class _Checked:
    """A subclass is named as the real class is. Its own state starts with an underscore."""

    def __init__(self, trt, **state):
        self.__dict__.update({f"_{name}": value for name, value in state.items()}, _trt=trt)

    def __getattribute__(self, name):
        if name.startswith("_"):
            return object.__getattribute__(self, name)
        full = f"{type(self).__name__}.{name}"
        check_name(full)
        value = object.__getattribute__(self, name)
        if not callable(value):
            return value

        def call(*arguments, **keywords):
            check_call(full, arguments, keywords)
            self._trt._cuda.need_context(full)
            if full in self._trt._faults:
                result, message = self._trt._faults[full]
                self._trt._logger.log(1, message)
                return result
            return value(*arguments, **keywords)

        return call

    def __setattr__(self, name, value):
        if not name.startswith("_"):
            check_name(f"{type(self).__name__}.{name}")
        object.__setattr__(self, name, value)


class _Enum:
    def __init__(self, name, version):
        self._name, self._version = name, version

    def __getattr__(self, member):
        check_name(f"{self._name}.{member}")
        return api(self._version)[f"{self._name}.{member}"]


class TensorRt:
    """The module. `_faults` gives a call's result, and what is logged, in place of its work."""

    class ILogger:
        ERROR = 1

    class IProgressMonitor:
        pass

    def __init__(self, cuda, version):
        self.__version__, self._cuda, self._faults, self._logger = version, cuda, {}, None
        self._timings_given, self._corrupt = [], lambda candidates: candidates
        self.MemoryPoolType = _Enum("MemoryPoolType", version)
        self.ExecutionContextAllocationStrategy = _Enum("ExecutionContextAllocationStrategy", version)
        self.NetworkDefinitionCreationFlag = _Enum("NetworkDefinitionCreationFlag", version)

    def __getattribute__(self, name):
        if not name.startswith("_"):
            check_name(name)
        return object.__getattribute__(self, name)

    def Builder(self, logger):
        return self._with(logger, Builder(self))

    def OnnxParser(self, network, logger):
        return self._with(logger, OnnxParser(self, network=network))

    def Runtime(self, logger):
        return self._with(logger, Runtime(self))

    def _with(self, logger, made):
        assert isinstance(logger, self.ILogger) and self._logger in (None, logger)
        self._logger = logger
        return made


class INetworkDefinition(_Checked):
    pass


class Builder(_Checked):
    def create_network(self, flags):
        assert flags == 1 << api(self._trt.__version__)["NetworkDefinitionCreationFlag.STRONGLY_TYPED"]
        return INetworkDefinition(self._trt)

    def create_builder_config(self):
        return IBuilderConfig(self._trt, profile=None)

    def create_optimization_profile(self):
        return IOptimizationProfile(self._trt)

    def build_serialized_network(self, network, config):
        monitor = config.progress_monitor
        for name in ("phase_start", "step_complete", "phase_finish"):
            check_name(f"IProgressMonitor.{name}")
        monitor.phase_start("Computing costs", None, 2)
        if not all(monitor.step_complete("Computing costs", step) for step in range(2)):
            return None
        monitor.phase_finish("Computing costs")
        fixed = onnx.load_from_string(network._model).graph.input[0].type.tensor_type.shape.dim[0].dim_value
        largest = fixed or config._profile._max[0]
        return memoryview(pickle.dumps((self._trt.__version__, network._model, fixed, largest)))


class ParserError(_Checked):
    def desc(self):
        return "No importer registered for op: Mystery"


class OnnxParser(_Checked):
    num_errors = 1

    def parse(self, model):
        self._network._model = model
        return True

    def get_error(self, index):
        return ParserError(self._trt)


class IOptimizationProfile(_Checked):
    def set_shape(self, name, least, best, largest):
        assert name == "tiles" and least <= best <= largest
        self._max = largest


class ITimingCache(_Checked):
    def serialize(self):
        return memoryview(b"timings")


class IBuilderConfig(_Checked):
    def set_memory_pool_limit(self, pool, size):
        assert size > 0

    def add_optimization_profile(self, profile):
        self._profile = profile
        return 0

    def create_timing_cache(self, content):
        self._trt._timings_given.append(content)
        return ITimingCache(self._trt, content=content)

    def set_timing_cache(self, cache, ignore_mismatch):
        return cache._content in (b"", b"timings")


class Runtime(_Checked):
    def deserialize_cuda_engine(self, plan):
        version, model, fixed, largest = pickle.loads(plan)
        assert version == self._trt.__version__
        session = _Session(model)
        inputs, outputs = session.tensors()
        graph = SimpleNamespace(
            session=session, tensors=inputs | outputs, outputs=outputs, fixed=fixed, largest=largest
        )
        return ICudaEngine(self._trt, graph=graph)


class ICudaEngine(_Checked):
    num_io_tensors = property(lambda self: len(self._graph.tensors))
    device_memory_size_v2 = 1000

    def get_tensor_name(self, index):
        return list(self._graph.tensors)[index]

    def get_tensor_shape(self, name):
        return [side if isinstance(side, int) else -1 for side in self._graph.tensors[name]]

    def create_execution_context(self, strategy):
        assert strategy == self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
        return IExecutionContext(
            self._trt, graph=self._graph, addresses={}, count=self._graph.fixed, scratch=0
        )


class IExecutionContext(_Checked):
    def set_device_memory(self, address, size):
        self._scratch = self._trt._cuda.view(address, np.uint8, (size,)).size

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return name in self._graph.tensors

    def set_input_shape(self, name, shape):
        self._count = shape[0]
        return list(shape[1:]) == self._graph.tensors[name][1:] and 1 <= shape[0] <= self._graph.largest

    def execute_async_v3(self, handle):
        cuda, graph, at, count = self._trt._cuda, self._graph, dict(self._addresses), self._count

        def run():
            feed = {"tiles": cuda.view(at["tiles"], np.uint8, (count, *graph.tensors["tiles"][1:]))}
            if "class_mask" in at:
                feed["class_mask"] = cuda.view(at["class_mask"], np.float32, graph.tensors["class_mask"])
            first, *others = graph.session.run(feed)
            for name, values in zip(graph.outputs, (self._trt._corrupt(first), *others), strict=True):
                cuda.view(at[name], np.float32, values.shape)[:] = values

        if is_ready := self._scratch >= 1000 and bool(count) and at.keys() == graph.tensors.keys():
            cuda.streams[handle].put(run)
        return is_ready
