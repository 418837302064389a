"""Where one tile's time goes on onnxruntime, and how near that is to this CPU's own multiply-add rate."""

import argparse
import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import skytile
from skytile_edge.formats.manifest import BATCH, TILES
from skytile_edge.libraries import onnxruntime
from skytile_edge.sensors.device import describe_device, usable_cores
from skytile_edge.sources.pattern import pattern_frame

_RUNS = 5
_SIDE = 512


def session(model: bytes, profile: str | None = None) -> Any:
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    options.add_free_dimension_override_by_name(BATCH, 1)
    options.enable_profiling, options.profile_file_prefix = profile is not None, profile or ""
    return onnxruntime().InferenceSession(model, options)


def peak_gmac_s() -> float:
    """An FP32 matrix product that fits the cache, on every core at once."""
    square = np.ones((_SIDE, _SIDE), np.float32)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, square.shape) for name in "xy")
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "peak", [x], [y], [numpy_helper.from_array(square, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    sessions, times = [session(model.SerializeToString()) for _ in range(usable_cores())], []
    with ThreadPoolExecutor(len(sessions)) as pool:
        for _ in range(_RUNS):
            start = time.perf_counter()
            list(pool.map(lambda each: [each.run(None, {"x": square})[0].size for _ in range(50)], sessions))
            times.append(time.perf_counter() - start)
    return 50 * len(sessions) * _SIDE**3 / float(np.median(times)) / 1e9


def gmac(content: bytes) -> float:
    """Of one tile's convolutions and matrix products."""
    model = onnx.load_from_string(content)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {each.name: [d.dim_value for d in each.type.tensor_type.shape.dim] for each in graph.value_info}
    weights = {each.name: list(each.dims) for each in graph.initializer}
    return (
        sum(
            np.prod(np.maximum(shapes[node.output[0]], 1))
            * np.prod(weights[node.input[1]][1:] if node.op_type == "Conv" else weights[node.input[1]][0])
            for node in graph.node
            if node.op_type in ("Conv", "MatMul") and node.input[1] in weights
        )
        / 1e9
    )


def shares(content: bytes, tile: np.ndarray) -> str:
    with tempfile.TemporaryDirectory() as folder:
        profiled = session(content, str(Path(folder) / "profile"))
        for _ in range(_RUNS):
            profiled.run(None, {TILES: tile[None]})
        events = json.loads(Path(profiled.end_profiling()).read_text())
    took: Counter[str] = Counter()
    for event in events:
        if event["cat"] == "Node":
            took[event["args"]["op_name"]] += event["dur"]
    return ", ".join(f"{kind} {us / took.total():.0%}" for kind, us in took.most_common(7))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    bundle = skytile.Bundle.open(parser.parse_args().bundle)
    manifest, peak = bundle.manifest, peak_gmac_s()
    print(describe_device(), f"\nThis CPU's FP32 rate: {peak:.0f} GMAC/s")
    frame = pattern_frame(manifest.tiling.frame)
    for name, screen in (("fp32", False), ("fp32-screened", True)):
        if name not in manifest.variants:
            continue
        detector = skytile.Detector(bundle, backend="onnxruntime", precision="fp32", screen=screen)
        timed = [detector(frame).ms for _ in range(2 * _RUNS)]
        ms = {stage: round(float(np.median([each[stage] for each in timed])), 1) for stage in timed[0]}
        work = gmac(bundle.model(name)) * len(manifest.plan.windows)
        rate = work / ms["infer"] * 1000
        print(
            f"\n{name}: {ms}\n{work:.1f} GMAC a frame, at {rate:.0f} GMAC/s: {rate / peak:.0%} of that rate"
        )
        print(shares(bundle.model(name), pattern_frame(manifest.input_size)))


if __name__ == "__main__":
    main()
