"""The exact FP32 graph of a bundle: the fastest rewrite that agrees with the source model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import CheckFailedError, InputError
from skytile_edge.sizes import Size, format_size
from skytile_edge.sources.pattern import pattern_frame
from skytile_export.graphs.graph import Graph
from skytile_export.graphs.heads import FreeLevel, Screen
from skytile_export.models.source import Source
from skytile_export.rewrite import parity
from skytile_export.rewrite.assemble import (
    BodyStyle,
    Rewritten,
    TopK,
    screened_keep,
    with_new_head,
    with_own_head,
)
from skytile_export.rewrite.resize import resized_body
from skytile_export.rewrite.screen import fit_screens

Inputs = Callable[[Size], Iterator[Image]]
"""The check frames' tiles, as network inputs of a given size."""


@dataclass(frozen=True)
class ExactGraph:
    graph: Rewritten
    check: parity.ParityCount
    notes: list[str]
    source: Source
    body: Graph | None
    """None where the source's own head was kept."""
    keep: TopK
    is_busy: bool = False
    own_rows: int = 0
    """How many boxes the source's own head gives."""

    def rebuild(self, style: BodyStyle, screens: Mapping[int, Screen], is_dense: bool) -> onnx.ModelProto:
        """The same model with another form of body, and with these levels screened where that pays."""
        size, batch, keep = self.graph.size, self.graph.batch, "all" if is_dense else self.keep
        if self.body is None:
            return with_own_head(self.source, size, self.own_rows, keep, style).model
        paying = {each.stride: screens[each.stride] for each in self._screenable() if each.stride in screens}
        return with_new_head(self.source, self.body, size, batch, keep, style, paying, self.is_busy).model

    def unlimited(self, inputs: Iterable[Image]) -> onnx.ModelProto | None:
        """With every cell as a candidate. None where this graph has that, or the model sets its own limit."""
        size, batch = self.graph.size, self.graph.batch
        if self.body is None:
            graph = with_own_head(self.source, size, self.own_rows, "all", "tuned")
        else:
            graph = with_new_head(self.source, self.body, size, batch, "all", "tuned")
        if graph.candidates == self.graph.candidates:
            return None
        check = parity.compare(parity.rewritten_model(graph), parity.rewritten_model(self.graph), inputs)
        return _checked(replace(self, graph=graph, check=check)).graph.model

    def screens(self, tiles: Iterable[Image]) -> dict[int, Screen]:
        """For the levels that can have a screen, and would gain by it."""
        if self.body is None or self.keep == "all" or not (levels := self._screenable()):
            return {}
        return fit_screens(self.body, self.source, levels, self.graph.batch or 1, tiles)

    def for_zoom(self, size: Size, levels: int | None, inputs: Iterable[Image]) -> "ExactGraph | None":
        """At another size, with only the finest `levels` of its head. None for a graph of a fixed size."""
        source = replace(self.source, head=self.source.head[:levels])
        if self.body is None or (body := resized_body(source, size)) is None:
            return None
        graph = with_new_head(source, body, size, self.graph.batch, self.keep, "tuned")
        yardstick = with_new_head(source, body, size, self.graph.batch, "all", "untouched")
        check = parity.compare(parity.rewritten_model(graph), parity.rewritten_model(yardstick), inputs)
        return _checked(ExactGraph(graph, check, [], source, body, self.keep, is_busy=True))

    def _screenable(self) -> list[FreeLevel]:
        size = self.graph.size
        return [
            level
            for index, level in enumerate(self.source.head)
            if isinstance(level, FreeLevel)
            and level.features
            and level.is_worth_screening(size, screened_keep(self.keep, size, index, self.is_busy))
        ]


def exact_graph(source: Source, size: Size, keep: TopK, inputs: Inputs) -> ExactGraph:
    return _checked(_rebuild(source, size, keep, inputs) or _wrap(source, size, keep, inputs))


def _checked(exact: ExactGraph) -> ExactGraph:
    if not exact.check.passed:
        raise CheckFailedError(
            f"The export does not agree with {exact.source.name}: {exact.check.agreed} of "
            f"{exact.check.boxes} boxes match, and {parity.REQUIRED_AGREEMENT:.0%} must. No bundle was "
            "written. Check that the model gives finite outputs; if it does, try --candidates all."
        )
    return exact


def _rebuild(source: Source, size: Size, keep: TopK, inputs: Inputs) -> ExactGraph | None:
    """The fast path; None unless our decoding of the head reproduces the source's own."""
    if not source.head:
        return None
    theirs = parity.source_model(source)
    plain = parity.rewritten_model(
        with_new_head(source, source.graph, source.size, source.batch, "all", "untouched")
    )
    probe = parity.compare(plain, theirs, [pattern_frame(source.size)])
    if not probe.passed or not probe.boxes:
        return None

    notes = ["The graph's own NMS was left out: skytile suppresses when it merges."] * (
        source.adapter.has_own_nms
    )
    body, batch = resized_body(source, size), None
    if body is None:
        notes += _kept_size(source, size)
        body, batch, size = source.graph, source.batch, source.size
    checks = []
    if source.is_static and size != source.size:
        # The source cannot run at the new size, so its untouched body stands in: checked here at the
        # source's size, and then run at the new one as the yardstick.
        checks.append(parity.compare(plain, theirs, islice(inputs(source.size), 0, None, 3)))
        theirs = parity.rewritten_model(with_new_head(source, body, size, batch, "all", "untouched"))
    graph = with_new_head(source, body, size, batch, keep, "tuned")
    checks.append(parity.compare(parity.rewritten_model(graph), theirs, inputs(size)))
    return ExactGraph(graph, parity.worst(checks), notes, source, body, keep)


def _wrap(source: Source, size: Size, keep: TopK, inputs: Inputs) -> ExactGraph:
    """The path that any known layout can take: the source's whole graph, dense."""
    if not source.adapter.is_declared:
        raise InputError(source.refusal)
    notes = ["The graph has no YOLO head that skytile recognises, so it stays dense."]
    notes *= source.adapter.head is not None
    if source.is_static or not (rows := _rows_at(source, size)):
        notes += _kept_size(source, size)
        size, rows = source.size, _rows_at(source, source.size)
    graph = with_own_head(source, size, rows, keep, "tuned")
    check = parity.compare(parity.rewritten_model(graph), parity.source_model(source), inputs(size))
    return ExactGraph(graph, check, notes, source, None, keep, own_rows=rows)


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
