"""The exact FP32 graph of a bundle: the fastest rewrite that agrees with the source model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import CheckFailedError, InputError
from skytile_edge.sizes import Size, format_size
from skytile_edge.sources.pattern import pattern_frame
from skytile_export.graphs.heads import Screen
from skytile_export.models.source import Source
from skytile_export.rewrite import parity
from skytile_export.rewrite.assemble import Assembler, BodyStyle, TopK
from skytile_export.rewrite.parity import rewritten_model, source_model
from skytile_export.rewrite.resize import resized_body

Inputs = Callable[[Size], Iterator[Image]]
"""The check frames' tiles, as network inputs of a given size."""


@dataclass(frozen=True)
class ExactGraph:
    assembler: Assembler
    model: onnx.ModelProto
    check: parity.ParityCount
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.check.passed:
            raise CheckFailedError(
                f"The export does not agree with {self.assembler.source.name}: {self.check.agreed} of "
                f"{self.check.boxes} boxes match, and {parity.REQUIRED_AGREEMENT:.0%} must. No bundle was "
                "written. Check that the model gives finite outputs; if it does, try --candidates all."
            )

    def rebuild(self, style: BodyStyle, screens: Mapping[int, Screen], is_dense: bool) -> onnx.ModelProto:
        """The same model with another form of body, and with these levels screened where that pays."""
        assembler = self.assembler.dense if is_dense else self.assembler
        return assembler.assemble(style, screens)

    def unlimited(self, inputs: Iterable[Image]) -> onnx.ModelProto | None:
        """With every cell as a candidate. None where this graph has that, or the model sets its own limit."""
        dense = self.assembler.dense
        if dense.candidates == self.assembler.candidates:
            return None
        return _checked(dense, rewritten_model(self.model), inputs).model

    def for_zoom(self, size: Size, levels: int | None, inputs: Iterable[Image]) -> "ExactGraph":
        """For a graph whose size is free: at another, with only the finest `levels` of its head."""
        source = replace(self.assembler.source, head=self.assembler.source.head[:levels])
        body = resized_body(source, size)
        assert body
        assembler = replace(self.assembler, source=source, size=size, body=body, is_busy=True)
        return _checked(assembler, _yardstick(assembler), inputs)


def exact_graph(source: Source, size: Size, keep: TopK, inputs: Inputs) -> ExactGraph:
    """Raises CheckFailedError where it does not agree with the source."""
    return _with_our_head(source, size, keep, inputs) or _with_own_head(source, size, keep, inputs)


def _checked(
    assembler: Assembler, theirs: parity.Model, inputs: Iterable[Image], notes: Sequence[str] = ()
) -> ExactGraph:
    model = assembler.assemble("tuned")
    return ExactGraph(assembler, model, parity.compare(rewritten_model(model), theirs, inputs), notes)


def _yardstick(assembler: Assembler) -> parity.Model:
    """The source's untouched layers, followed by our decoding of every cell."""
    return rewritten_model(assembler.dense.assemble("untouched"))


def _with_our_head(source: Source, size: Size, keep: TopK, inputs: Inputs) -> ExactGraph | None:
    """The fast path; None unless our decoding of the head reproduces the source's own."""
    if not source.head:
        return None
    assembler = Assembler(source, source.size, source.batch, keep, source.graph)
    plain, theirs = _yardstick(assembler), source_model(source)
    probe = parity.compare(plain, theirs, [pattern_frame(source.size)])
    if not probe.passed or not probe.boxes:
        return None

    notes, checks = [], []
    if source.adapter.has_own_nms:
        notes.append("The graph's own NMS was left out: skytile suppresses when it merges.")
    if body := resized_body(source, size):
        assembler = Assembler(source, size, None, keep, body)
    else:
        notes += _kept_size(source, size)
    if source.is_static and assembler.size != source.size:
        # The source cannot run at the new size, so its untouched body stands in: checked here at the
        # source's size, and then run at the new one as the yardstick.
        checks.append(parity.compare(plain, theirs, islice(inputs(source.size), 0, None, 3)))
        theirs = _yardstick(assembler)
    model = assembler.assemble("tuned")
    checks.append(parity.compare(rewritten_model(model), theirs, inputs(assembler.size)))
    return ExactGraph(assembler, model, parity.worst(checks), notes)


def _with_own_head(source: Source, size: Size, keep: TopK, inputs: Inputs) -> ExactGraph:
    """The path that any known layout can take: the source's whole graph, dense."""
    if not source.adapter.is_declared:
        raise InputError(source.refusal)
    notes = []
    if source.adapter.head is not None:
        notes.append("The graph has no YOLO head that skytile recognises, so it stays dense.")
    rows = 0 if source.is_static else _rows_at(source, size)
    if not rows:
        notes += _kept_size(source, size)
        size, rows = source.size, _rows_at(source, source.size)
    assembler = Assembler(source, size, source.batch, keep, own_rows=rows)
    return _checked(assembler, source_model(source), inputs(size), notes)


def _rows_at(source: Source, size: Size) -> int:
    """0 where a graph that declares a free size has one baked in after all."""
    try:
        return len(source.rows(pattern_frame(size)))
    except Exception:  # onnxruntime's errors share no base class
        if size == source.size:
            raise
        return 0


def _kept_size(source: Source, wanted: Size) -> list[str]:
    if wanted == source.size:
        return []
    return [
        f"The graph's input cannot be resized, so it stays {format_size(source.size)} instead of "
        f"{format_size(wanted)}. For another size, export the file again from its checkpoint."
    ]
