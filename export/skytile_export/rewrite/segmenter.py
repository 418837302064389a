"""A segmenter's bundle graph, with its normalisation folded in, and the check against its source."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as tensor

from skytile_edge.boxes import Image
from skytile_edge.detectors.segmenter import blend
from skytile_edge.errors import CheckFailedError
from skytile_edge.formats.manifest import BATCH, SCORES, TILES
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.plan import Window
from skytile_export.graphs.graph import tile_runner
from skytile_export.models.segmenter import SegmenterSource

REQUIRED_AGREEMENT = 0.995
_MIN_SHARE = 1e-12


def bundle_graph(source: SegmenterSource) -> onnx.ModelProto:
    graph = source.graph.copy()
    input_last, output_last = source.channels_last
    pixels = graph.op("Cast", TILES, to=TensorProto.FLOAT)
    pixels = pixels if input_last else graph.op("Transpose", pixels, perm=[0, 3, 1, 2])
    normalised = source.pixels.write(graph, pixels, axis=3 if input_last else 1)
    for node in graph.readers([source.output])[source.input]:  # the source's input may be called `tiles` too
        node.input[:] = [normalised if name == source.input else name for name in node.input]

    scores = graph.detach(source.output)
    if SCORES in graph.producers:
        readers, renamed = graph.readers([scores]).get(SCORES, []), graph.detach(SCORES)
        for node in readers:
            node.input[:] = [renamed if name == SCORES else name for name in node.input]
    scores = graph.op("Transpose", scores, perm=[0, 3, 1, 2]) if output_last else scores
    scores = graph.op("Log", graph.op("Max", scores, _MIN_SHARE)) if source.are_shares else scores
    graph.op("Identity", scores, out=SCORES)
    batch = source.batch or BATCH
    return graph.to_model(
        [tensor(TILES, TensorProto.UINT8, [batch, source.size[1], source.size[0], 3])],
        [tensor(SCORES, TensorProto.FLOAT, [batch, *source.scores(pattern_frame(source.size)).shape])],
    )


def check_pixels(model: onnx.ModelProto, source: SegmenterSource, tiles: Iterable[Image]) -> float:
    """The share of pixels that get the source's class. Raises CheckFailedError where that is too low."""
    run, whole, shares = tile_runner(model), (Window(0, 0, *source.size),), []
    for tile in tiles:
        ours, theirs = run(tile)[0][0], source.scores(tile)
        theirs = np.log(theirs.clip(_MIN_SHARE)) if source.are_shares else theirs
        masks = [blend([np.ascontiguousarray(each)], whole, source.size)[0] for each in (ours, theirs)]
        shares.append(np.mean(masks[0] == masks[1]) if np.isfinite(ours).all() else 0.0)
    if (share := float(np.mean(shares))) < REQUIRED_AGREEMENT:
        raise CheckFailedError(
            f"The export does not agree with {source.name}: {share:.1%} of pixels match, and "
            f"{REQUIRED_AGREEMENT:.1%} must. No bundle was written. Check that the model gives finite scores."
        )
    return share
