"""Stands in for `pycuda.driver`, and runs the kernels as compiled for the host.

It is strict where a GPU is unforgiving. Work on a stream waits until something synchronises with it. Every
call needs a current context. New memory holds junk, and a write past its ends is caught.
"""

import ctypes
import subprocess
import threading
import time
from collections import Counter, deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from skytile_edge.gpu import kernels

_FENCE, _JUNK = 256, 0x7B


def compile_for_host(folder):
    library, source = folder / "kernels.so", Path(__file__).with_name("host_launch.cpp")
    options = ["-std=c++17", "-O2", "-ffp-contract=off", "-shared", "-fPIC", f"-I{kernels.SOURCE.parent}"]
    options.append("-fno-semantic-interposition")  # so that a kernel is inlined in its threads' loop
    subprocess.run(["g++", *options, *kernels.DEFINES, source, "-o", library], check=True)
    return ctypes.CDLL(str(library))


class Error(Exception):
    pass


class OutOfMemory(Error):
    pass


class _Pinned:
    def __init__(self, driver, size, is_mapped):
        self._driver, self._is_mapped = driver, is_mapped
        self._address = driver.fenced(size)
        self.bytes = driver.view(self._address, np.uint8, (size,))
        driver.pinned += 1

    def get_device_pointer(self):
        assert self._is_mapped
        return self._address

    def free(self):
        self._driver.release(self._address)
        self._driver.pinned -= 1


class _PinnedArray(np.ndarray):
    """As in pycuda, the array's base frees it."""

    base = property(lambda self: self.memory)


def _based_on(array, memory):
    array = array.view(_PinnedArray)
    array.memory = memory
    return array


class Driver:
    Error, MemoryError = Error, OutOfMemory
    host_alloc_flags = SimpleNamespace(DEVICEMAP=2)

    def __init__(self, library):
        self.library, self.streams, self.allocations = library, {}, {}
        self.pinned = self.retained = 0
        self.registered, self.can_register = {}, True
        self.free_bytes, self.gpu_name, self.has_gpu = 1 << 30, "Double", True
        self.calls = Counter()
        self.uploads = []
        """The size of each, and the thread that started it."""
        self.Context = SimpleNamespace(pop=lambda: self._push(-1))
        self._thread, self._lock = threading.local(), threading.RLock()

    def init(self):
        if not self.has_gpu:
            raise Error("cuInit failed: no CUDA-capable device is detected")

    def Device(self, index):
        return SimpleNamespace(
            name=lambda: self.gpu_name,
            compute_capability=lambda: (8, 7),
            total_memory=lambda: 8 << 30,
            retain_primary_context=self._retain,
        )

    def Stream(self):
        self.need_context()
        stream = _Stream(self)
        self.streams[stream.handle] = stream
        return stream

    def Event(self):
        self.need_context()
        return _Event(self)

    def mem_alloc(self, size):
        self.need_context("mem_alloc")
        if size > self.free_bytes:
            raise OutOfMemory("cuMemAlloc failed: out of memory")
        return _Allocation(self, size)

    def pagelocked_empty(self, size, dtype, mem_flags=0):
        self.need_context("pagelocked_empty")
        memory = _Pinned(self, size, mem_flags == self.host_alloc_flags.DEVICEMAP)
        return _based_on(memory.bytes.view(dtype), memory)

    def register_host_memory(self, array):
        self.need_context("register_host_memory")
        start, size = array.ctypes.data, array.nbytes
        if not self.can_register or any(
            start < a + n and a < start + size for a, n in self.registered.items()
        ):
            raise Error("cuMemHostRegister failed")
        self.registered[start] = size

        def unregister():
            self.need_context()
            del self.registered[start]

        return _based_on(array, SimpleNamespace(unregister=unregister))

    def memcpy_htod_async(self, address, array, stream):
        assert array.flags.c_contiguous
        self.calls["upload in place"] += self.registered.get(array.ctypes.data) == array.nbytes
        self.uploads.append((array.nbytes, threading.current_thread().name))
        stream.put(lambda: np.copyto(self.view(address, array.dtype, array.shape), array))

    def memcpy_dtoh_async(self, array, address, stream):
        assert array.flags.c_contiguous and isinstance(array, _PinnedArray)
        self.calls["download"] += 1
        stream.put(lambda: np.copyto(array, self.view(address, array.dtype, array.shape)))

    def memcpy_dtoh(self, array, address):
        self.need_context()
        np.copyto(array, self.view(address, array.dtype, array.shape))

    def memset_d32_async(self, address, value, count, stream):
        stream.put(lambda: self.view(address, np.uint32, (count,)).fill(value))

    def module_from_buffer(self, cubin):
        self.need_context()
        assert isinstance(cubin, bytes) and cubin
        return SimpleNamespace(get_function=self._function)

    def view(self, address, dtype, shape):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        for start, memory in list(self.allocations.items()):
            if start <= address and address + size <= start + len(memory) - 2 * _FENCE:
                return memory[_FENCE + address - start :][:size].view(dtype).reshape(shape)
        raise AssertionError(f"{size} bytes at {address:#x} are not within an allocation")

    def fenced(self, size):
        memory = np.full(size + 2 * _FENCE, _JUNK, np.uint8)
        self.allocations[memory.ctypes.data + _FENCE] = memory
        return memory.ctypes.data + _FENCE

    def release(self, address):
        self.need_context()
        for stream in list(self.streams.values()):
            stream.synchronize()
        del self.allocations[address]

    def need_context(self, call=None):
        self.calls[call] += 1
        if not getattr(self._thread, "depth", 0):
            raise Error("invalid device context")

    def _function(self, name):
        kinds = getattr(self.library, f"kinds_{name}")
        kinds.restype = ctypes.c_char_p

        def launch(*arguments, grid, block, stream):
            assert "".join(value.dtype.kind for value in arguments) == kinds().decode()
            assert all(value.itemsize == (8 if value.dtype.kind == "u" else 4) for value in arguments)
            assert all(type(n) is int and n > 0 for n in (*grid, *block))
            assert np.prod(block) <= 1024 and max(grid[1:]) < 65536
            self.calls[name] += 1
            values = [np.array(value) for value in arguments]

            def run():
                pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
                getattr(self.library, f"launch_{name}")((ctypes.c_uint * 6)(*grid, *block), pointers)
                for memory in list(self.allocations.values()):
                    assert (memory[:_FENCE] == _JUNK).all() and (memory[-_FENCE:] == _JUNK).all(), name

            stream.put(run)

        return launch

    def _retain(self):
        self.retained += 1
        return SimpleNamespace(
            push=lambda: self._push(1), detach=lambda: setattr(self, "retained", self.retained - 1)
        )

    def _push(self, change):
        self._thread.depth = getattr(self._thread, "depth", 0) + change
        assert self._thread.depth >= 0


class _Allocation:
    def __init__(self, driver, size):
        self._driver, self._size, self._address = driver, size, driver.fenced(size)
        driver.free_bytes -= size

    def __int__(self):
        return self._address

    def free(self):
        self._driver.release(self._address)
        self._driver.free_bytes += self._size


class _Stream:
    def __init__(self, driver):
        self._driver, self._work, self.handle = driver, deque(), id(self)
        self.captured = None

    def put(self, work):
        self._driver.need_context()
        (self._work if self.captured is None else self.captured).append(work)

    def wait_for_event(self, event):
        self.put(event.waiter())

    def synchronize(self, until=lambda: False):
        self._driver.need_context()
        assert self.captured is None, "a stream cannot be waited for while it is captured"
        with self._driver._lock:
            while self._work and not until():
                self._work.popleft()()


class _Event:
    def __init__(self, driver):
        self._stream, self._reached = None, []

    def record(self, stream):
        assert stream.captured is None, "an event in a graph cannot be timed"
        self._stream, self._reached = stream, (reached := [])
        stream.put(lambda: reached.append(time.perf_counter()))

    def waiter(self):
        stream, reached = self._stream, self._reached
        return lambda: stream and stream.synchronize(until=lambda: reached)

    def synchronize(self):
        self.waiter()()

    def time_since(self, earlier):
        if not (self._reached and earlier._reached):
            raise Error("cuEventElapsedTime failed: device not ready")
        return (self._reached[0] - earlier._reached[0]) * 1000


class Bindings:
    """Stands in for `cuda.bindings.driver`. Each call gives its error code first."""

    CUstreamCaptureMode = SimpleNamespace(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL=1)

    def __init__(self, driver):
        self._driver, self.graphs, self.failing = driver, 0, None

    def cuStreamBeginCapture(self, handle, mode):
        if self.failing != "begin":
            self._driver.streams[handle].captured = []
        return (int(self.failing == "begin"),)

    def cuStreamEndCapture(self, handle):
        stream = self._driver.streams[handle]
        work, stream.captured = stream.captured, None
        self.graphs += self.failing != "end"
        return int(self.failing == "end"), work

    def cuGraphInstantiate(self, graph, flags):
        self.graphs += self.failing != "instantiate"
        return int(self.failing == "instantiate"), graph

    def cuGraphLaunch(self, graph, handle):
        self._driver.calls["graph"] += 1
        for work in graph:
            self._driver.streams[handle].put(work)
        return (0,)

    def cuGraphDestroy(self, graph):
        self.graphs -= 1
        return (0,)

    cuGraphExecDestroy = cuGraphDestroy
