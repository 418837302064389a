"""The search: every geometry in exact FP32, and then the cheaper variants of the most promising few."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from skytile_edge.builtin import model_path
from skytile_edge.declaration import StrPath
from skytile_edge.errors import CheckFailedError, InputError
from skytile_edge.formats import bundle as bundles
from skytile_edge.formats.bundle import TUNING, Bundle
from skytile_edge.formats.files import read_manifest, remove, write_atomic
from skytile_edge.formats.manifest import EXACT, Tuned
from skytile_edge.formats.output import Output
from skytile_edge.sensors.device import describe_device
from skytile_edge.sizes import format_size
from skytile_export.build import check_paths, export
from skytile_export.draft import Report
from skytile_export.models.opening import is_segmenter, weights_hash
from skytile_export.options import ModelFacts, TuneOptions
from skytile_export.tune import frames as tuning_frames
from skytile_export.tune.measure import lower_precisions, open_detector, run_trial, usable_backends
from skytile_export.tune.record import FORMAT, Trial, Tuning
from skytile_export.tune.space import Geometry, geometries
from skytile_export.verify.gates import as_usual
from skytile_scoring.boxes.exports import write_coco_labels
from skytile_scoring.boxes.gate import CONFIDENT
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import LabelSet

WORK = ".tuning"
_MAX_GAIN, _ZOOM_GAIN = 3.5, 2.5
"""What the screen and a lower precision may save, and zoom on top. Anything slower by more cannot fit."""
_LOWERED = 2
_HEADROOM = 1.05
_MAX_BOXES = 2.0  # SOCC-Bench's box budget, here for each target found, against the median trial


def tune(
    model: StrPath, frames: StrPath, out: StrPath, *, report: Report = lambda text: None, **options: Any
) -> Tuning:
    """Write at `out` the bundle that finds most small targets with a p90 latency within `budget_ms`.

    `options` are the command's. Called again after an interruption, it goes on from the last measurement.
    """
    path, folder, asked = model_path(model), Path(out), TuneOptions(**options)
    check_paths(path, folder, asked.force)
    bundles.bundle_output(folder).check((TUNING, bundles.TUNING_PLOT), asked.force)
    if is_segmenter(path):
        raise InputError(f"{path} is a segmenter, and tune ranks detectors by their recall of small targets.")
    label_set = None if asked.labels is None else read_labels(asked.labels)
    split = tuning_frames.split_frames(frames, asked.calib, label_set)
    backends, facts = usable_backends(), asked.changed(ModelFacts)
    key = [split.digest, describe_device(), backends, weights_hash(path), facts]
    boxes = label_set.boxes.xyxy.tobytes() + label_set.boxes.class_id.tobytes() if label_set else b""
    inputs = bundles.sha256(json.dumps(key, sort_keys=True, default=str).encode() + boxes)
    work, budget_ms = folder / WORK, asked.limit_ms
    state = Tuning(inputs=inputs, labelled=label_set is not None, budget_ms=budget_ms)
    with Output(folder, "tune"):  # two searches would share their work, and spoil each other's times
        with suppress(InputError, OSError):
            if (earlier := read_manifest(work / TUNING, Tuning, FORMAT)).inputs == inputs:
                state = earlier.model_copy(update={"budget_ms": budget_ms})
        if not state.trials:
            remove(work)
        work.mkdir(exist_ok=True)

        search = _Search(path, facts, work, split, state, backends, report)
        label_set = label_set or search.stand_in_labels()
        search.sweep(label_set)
        search.lower(label_set)
        search.confirm_winner(label_set, folder, asked.force)
        remove(work)
    return state


@dataclass
class _Search:
    model: Path
    facts: dict[str, Any]
    work: Path
    split: tuning_frames.DataSplit
    state: Tuning
    backends: list[str]
    report: Report

    def stand_in_labels(self) -> LabelSet:
        """The confident boxes of the study's configuration, or the nearest to it that the frames allow."""
        path = self.work / "model-labelled.json"
        if not path.exists():
            tiled = [each for each in geometries(self.split.size) if each.tiles == "2x2"]
            bundle = self._export((tiled or geometries(self.split.size))[-1])
            with open_detector(bundle, self.backends[0], "fp32", False, self.report) as detector:
                self.report("Labelling the frames with the model's own confident boxes")
                frames = [*self.split.choosing.frames, *self.split.held_out.frames]
                found = [(frame.name, detector(frame.image)) for frame in frames if frame.image is not None]
            rows = [
                (name, each.rows[as_usual(each.score, detector.conf) >= CONFIDENT].tolist())
                for name, each in found
            ]
            if not any(boxes for _, boxes in rows):
                raise InputError("The model finds nothing in these frames, so there is no recall to tune.")
            write_coco_labels(path, rows, self.split.size, bundle.manifest.classes)
        return replace(read_labels(path), sizes=None)

    def sweep(self, labels: LabelSet) -> None:
        ms_a_pixel = 0.0
        max_gain = _MAX_GAIN if self.split.calibration else 1.2
        for geometry in geometries(self.split.size):
            gain = max_gain * _ZOOM_GAIN if self._may_zoom(geometry) else max_gain
            if geometry.pixels * ms_a_pixel > self.state.budget_ms * gain:
                continue
            if geometry.name not in self.state.done:
                self._measure(self._export(geometry), ["fp32"], labels)
            timed = [trial.p50_ms for trial in self.state.trials if trial.bundle == geometry.name]
            ms_a_pixel = min(timed) / geometry.pixels if timed else ms_a_pixel

    def lower(self, labels: LabelSet) -> None:
        if self.split.calibration is None:
            self._note("There were too few frames to calibrate on, so only FP32 was tried. Give --calib.")
            return
        by_name = {geometry.name: geometry for geometry in geometries(self.split.size)}
        gain, zoom_gain, count = _MAX_GAIN, _ZOOM_GAIN, 0
        for trial in self._ranked([trial for trial in self.state.trials if trial.bundle in by_name]):
            name, fitting = f"{trial.bundle}-lowered", self._fitting()
            if count == _LOWERED or (count and fitting and fitting[0].recall >= trial.recall):
                break
            geometry = by_name.pop(trial.bundle, None)
            if geometry is None:
                continue
            whole_gain = gain * zoom_gain if self._may_zoom(geometry) else gain
            if trial.p90_ms > self.state.budget_ms * whole_gain:
                continue
            if name not in self.state.done:
                bundle = self._lowered(geometry, name, labels)
                precisions = dict.fromkeys(variant.precision for variant in bundle.manifest.variants.values())
                self._measure(bundle, list(precisions), labels)
            lowered = [each for each in self.state.trials if each.bundle == name]
            tiled_ms = min((each.p90_ms for each in lowered if not each.zoom), default=trial.p90_ms)
            gain, count = trial.p90_ms / tiled_ms / _HEADROOM, count + 1
            if self._may_zoom(geometry):
                zoom_gain = tiled_ms / min((each.p90_ms for each in lowered), default=tiled_ms)

    def confirm_winner(self, labels: LabelSet, out: Path, force: bool) -> None:
        """The best that still fits when it is timed again, on the frames that were held out."""
        for trial in self._fitting():
            self.report(f"Confirming {trial.title}")
            bundle = Bundle.open(self.work / trial.bundle)
            with open_detector(bundle, trial.backend, trial.precision, trial.zoom, self.report) as detector:
                again = run_trial(detector, self.split.held_out, labels)
            if again.p90_ms <= self.state.budget_ms:
                self.state.winner, self.state.held_out = trial, again.counts
                self.state.held_out_frames = len(self.split.held_out.frames)
                self.state.held_out_p90_ms = again.p90_ms
                tuned = Tuned(device=describe_device()["name"], backend=trial.backend)
                manifest = bundle.manifest if trial.zoom else bundle.manifest.without_zoom()
                manifest = manifest.model_copy(update={"precision": trial.precision, "tuned": tuned})
                names = {bundles.REFERENCE, *manifest.files}
                files = {name: (bundle.folder / name).read_bytes() for name in names}
                Bundle.write(out, manifest, files | {TUNING: self.state.to_json()}, force)
                return
            trial.p50_ms, trial.p90_ms = again.p50_ms, again.p90_ms
        fastest = min(self.state.trials, key=lambda trial: trial.p90_ms)
        raise CheckFailedError(
            f"Nothing fits in {self.state.budget_ms:g} ms here. The fastest is {fastest.title}, at "
            f"{fastest.p90_ms:.1f} ms. Give a larger budget: the measurements are kept."
        )

    def _may_zoom(self, geometry: Geometry) -> bool:
        return self.split.calibration is not None and geometry.tiles != "1x1"

    def _ranked(self, trials: list[Trial]) -> list[Trial]:
        """Best first. One that needs many boxes for each target that it finds comes last."""

        def waste(trial: Trial) -> float:
            return trial.boxes_per_frame / max(1, trial.counts["all"][0])

        max_waste = _MAX_BOXES * median(map(waste, self.state.trials))
        return sorted(trials, key=lambda t: (waste(t) > max_waste, -t.recall, -t.counts["all"][0], t.p90_ms))

    def _fitting(self) -> list[Trial]:
        return self._ranked([t for t in self.state.trials if t.p90_ms * _HEADROOM <= self.state.budget_ms])

    def _measure(self, bundle: Bundle, precisions: list[str], labels: LabelSet) -> None:
        known: dict[tuple[str, bool], Trial] = {}
        for precision, backend, zoom in product(precisions, self.backends, (False, True)):
            if (name := bundle.variant_for(backend, precision)) is None:
                continue
            is_wanted = bundle.manifest.variants[name].zoom if zoom else not self._is_measured(bundle, name)
            if not is_wanted:
                continue
            kind = f"{precision} zoomed" if zoom else precision
            self.report(f"Measuring {bundle.folder.name}, {kind} on {backend}")
            with open_detector(bundle, backend, precision, zoom, self.report) as detector:
                known[name, zoom] = run_trial(detector, self.split.choosing, labels, known.get((name, zoom)))
            self.state.trials.append(known[name, zoom])
        self.state.done.append(bundle.folder.name)
        write_atomic(self.work / TUNING, self.state.to_json())

    def _is_measured(self, bundle: Bundle, variant: str) -> bool:
        """The exact variant of a lowered bundle, or a size that a model with a fixed input gave before."""
        plan = bundle.manifest.tiling.tiles, max(bundle.manifest.input_size)
        earlier = (trial for trial in self.state.trials if trial.bundle != bundle.folder.name)
        return variant == EXACT and any((trial.tiles, trial.imgsz) == plan for trial in earlier)

    def _lowered(self, geometry: Geometry, name: str, labels: LabelSet) -> Bundle:
        assert self.split.calibration
        wanted = list(lower_precisions(self._export(geometry), self.backends))
        if self._may_zoom(geometry):
            wanted.append("zoom")
        frames = {
            "calib": tuning_frames.save(self.split.calibration, self.work / "calibration"),
            "check": tuning_frames.save(self.split.choosing, self.work / "choosing"),
            "labels": labels.path if self.state.labelled else None,
        }
        while True:
            precision = ",".join(each for each in ("fp32", *wanted) if each != "zoom")
            try:
                return self._export(geometry, name, precision=precision, zoom="zoom" in wanted, **frames)
            except (CheckFailedError, InputError) as error:
                failed = next((each for each in wanted if str(error).lstrip("-").startswith(each)), None)
                if not failed:
                    raise
                wanted.remove(failed)
                why = "cannot pay" if isinstance(error, InputError) else "did not pass the accuracy gate"
                self._note(f"{failed} {why} for {geometry.tiles} at {geometry.imgsz}.")

    def _export(self, geometry: Geometry, name: str = "", **options: Any) -> Bundle:
        name = name or geometry.name
        with suppress(InputError):
            return Bundle.open(self.work / name)
        return export(
            self.model,
            self.work / name,
            frame=format_size(self.split.size),
            tiles=geometry.tiles,
            imgsz=geometry.imgsz,
            target="tensorrt" if "tensorrt" in self.backends else "onnx",
            force=True,
            report=lambda text: self.report(f"{name}: {text}"),
            **self.facts,
            **options,
        )

    def _note(self, text: str) -> None:
        if text not in self.state.notes:
            self.state.notes.append(text)
