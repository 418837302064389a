"""What `export` prints about the bundle that it made."""

from skytile.cli.console import say, show_table, warn
from skytile.cli.show.plan import show_plan
from skytile_edge.detectors.zoom import ZoomPlan
from skytile_edge.formats.manifest import EXACT, Gate, Manifest, Parity, Variant
from skytile_edge.phrases import counted
from skytile_edge.sizes import format_size
from skytile_edge.tiling.plan import SHRINKS

_ZOOMED = ", zoomed"


def show_bundle(manifest: Manifest) -> None:
    head = "masks"
    if manifest.candidates:
        head = f"{manifest.head} head, {sum(manifest.candidates)} candidates a tile"
    say(f"{manifest.source.name}: {len(manifest.classes)} classes, {head}")
    show_plan(manifest.tiling.frame, manifest.plan, manifest.input_size)
    if manifest.plan.shrinks:
        warn(SHRINKS)
    warn(*manifest.notes)
    if parity := manifest.variants[EXACT].parity:
        _show_parity(parity)
    gates = {}
    for name, variant in manifest.variants.items():
        if variant.gate:
            gates[name] = variant.gate
        if variant.zoom and variant.zoom.gate:
            gates[name + _ZOOMED] = variant.zoom.gate
    if manifest.zoom:
        _show_zoom(ZoomPlan.of(manifest, manifest.plan))
    if any(name.endswith(_ZOOMED) and not gate.labelled for name, gate in gates.items()):
        warn("Zoom was judged without labels, so a loss of a few points would not show. Give --labels.")
    if (share := manifest.variants[EXACT].pixel_agreement) is not None:
        say(f"Agreement with the source model: {share:.2%} of pixels")
        for name, gate in gates.items():
            pixels = gate.slices["all"]
            say(f"{name} keeps the class of {pixels.found / pixels.n:.2%} of FP32's pixels")
    elif gates:
        _show_gates(gates, manifest.variants)


def _show_zoom(plan: ZoomPlan) -> None:
    zoom = plan.zoom
    say(
        f"Zoom: a scout of {format_size(plan.scout.grid)} x {format_size(zoom.scout_size)} at magnification "
        f"{plan.scout.magnification:.2f}x, hints above {zoom.hint_conf:g}, a margin of {zoom.margin_px} px, "
        f"sheets of {format_size(zoom.sheet_size)}"
    )


def _show_parity(parity: Parity) -> None:
    frames = "a drawn pattern (give --check for real frames)"
    if parity.real_frames:
        frames = f"{parity.frames} frames"
    if parity.boxes:
        say(
            f"Agreement with the source model on {frames}: {parity.agreement:.1%} of {parity.boxes} boxes, "
            f"within {parity.max_box_error_px:.3f} px and {parity.max_score_error:.5f} of score"
        )
    else:
        warn(f"No agreement could be measured on {frames}: the model gives every box the same score.")


def _show_gates(gates: dict[str, Gate], variants: dict[str, Variant]) -> None:
    first = next(iter(gates.values()))
    if first.saw_nothing:  # only zoom goes in so, and the notes tell of it
        return
    measure = "recall of the labels" if first.labelled else "the share of FP32's confident boxes that survive"
    frames, parity = f"{counted(first.frames, 'frame')} that no calibration saw", variants[EXACT].parity
    if parity and not parity.real_frames:
        frames = "a drawn pattern"
    say(f"\nAccuracy gate, on {frames}: {measure}")
    shown = {name: row for name, row in first.slices.items() if row.n and not name.startswith("class:")}
    rows: list[list[object]] = [
        ["of", *(f"{row.n}*" if row.verdict == "thin" else row.n for row in shown.values()), "", ""],
        [EXACT, *(f"{row.reference / row.n:.3f}" for row in shown.values()), "", first.reference_boxes],
    ]
    for name, gate in gates.items():
        classes = (row for key, row in gate.slices.items() if key.startswith("class:"))
        worst = min((row.found - row.reference) / row.n for row in classes)
        shares = (f"{gate.slices[key].found / row.n:.3f}" for key, row in shown.items())
        rows.append(["  zoomed" if name.endswith(_ZOOMED) else name, *shares, f"{worst:+.3f}", gate.boxes])
    show_table(["", *(name.removeprefix("size:") for name in shown), "worst class", "boxes"], rows)
    if any(row.verdict == "thin" for row in shown.values()):
        say("* Too few boxes to show a small loss. More --check frames would settle it.")
    if screened := [name for name, variant in variants.items() if variant.screened]:
        say(f"With the screened head: {', '.join(screened)}.")
    if not first.labelled and any(name.endswith(_ZOOMED) for name in gates):
        say(
            "Zoom is meant to drop the tiles' false boxes, so it may lose more of these. --labels would tell."
        )
    for name, variant in variants.items():
        if variant.float_layers:
            say(f"To pass, {name} keeps {variant.float_layers} layers in float.")
