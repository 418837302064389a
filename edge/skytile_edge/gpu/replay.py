"""Replays a pass's launches as one CUDA graph. pycuda cannot capture one, so this needs cuda-bindings."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from skytile_edge.errors import GpuError, UnavailableError
from skytile_edge.libraries import library

_MAX_GRAPHS = 128


class Replays:
    """Call every method with the GPU's context current. Where capturing fails once, it is not tried again."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._driver = stream.handle, None
        self._graphs: dict[Hashable, Any] = {}
        self._seen: set[Hashable] = set()
        with suppress(UnavailableError):
            self._driver = library("cuda.bindings.driver")

    def replay(self, key: Hashable, launch: Callable[[], None]) -> bool:
        """False where the caller must launch by itself, as it must the first time: TensorRT prepares then.

        `key` holds all that `launch` depends on.
        """
        if key not in self._graphs:
            if self._driver is None or len(self._graphs) == _MAX_GRAPHS:
                return False
            if key not in self._seen:
                self._seen.add(key)
                return False
            if (graph := self._capture(self._driver, launch)) is None:
                self.close()
                return False
            self._graphs[key] = graph
        assert self._driver
        if error := int(self._driver.cuGraphLaunch(self._graphs[key], self._stream)[0]):
            raise GpuError(f"CUDA did not replay a graph (error {error}). Run `skytile doctor --self-test`.")
        return True

    @property
    def is_replaying(self) -> bool:
        return bool(self._graphs)

    def close(self) -> None:
        """A graph that is running is freed when it ends."""
        for graph in self._graphs.values():
            assert self._driver
            self._driver.cuGraphExecDestroy(graph)
        self._driver, self._graphs = None, {}

    def _capture(self, driver: Any, launch: Callable[[], None]) -> Any:
        # The decoding thread goes on uploading meanwhile, which the default mode would forbid.
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        try:
            if int(driver.cuStreamBeginCapture(self._stream, mode)[0]):
                return None
        except RuntimeError:  # these bindings are newer than the driver
            return None
        is_whole = False
        try:
            with suppress(Exception):  # the plain launch that follows meets it again, if it was no capture's
                launch()
                is_whole = True
        finally:
            error, graph = driver.cuStreamEndCapture(self._stream)
        if int(error):
            return None
        error, executable = driver.cuGraphInstantiate(graph, 0) if is_whole else (1, None)
        driver.cuGraphDestroy(graph)
        return None if int(error) else executable
