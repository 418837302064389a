"""What `bench` prints."""

from typing import Any

from skytile.cli.console import say, show_table, warn

_COLUMNS = ("p50", "p90", "p99", "max")
_LONG_RUN_S = 30
_READINGS = {"watts": "W", "temperature_c": "°C", "gpu_mhz": "GPU MHz", "cpu_mhz": "CPU MHz"}


def show_timing(report: dict[str, Any]) -> None:
    whole, device = report["whole_frame"], report["device"]
    timings = {"whole frame": whole or report}
    if whole:
        timings = {"zoom" if report["zoom"] else f"{report['tiles']} tiles": report} | timings
    rows = []
    for title, timing in timings.items():
        rows.append([title, *_percentiles(timing["latency_ms"]), f"{timing['fps']:.2f}"])
        rows += [[f"  {stage}", *_percentiles(ms), ""] for stage, ms in timing["stages_ms"].items()]
    show_table(["ms", *_COLUMNS, "frames/s"], rows)
    if whole:
        say(
            f"{'Zoom' if report['zoom'] else 'Tiling'} costs "
            f"{report['latency_ms']['p50'] / whole['latency_ms']['p50']:.1f}x the whole frame, "
            f"for a magnification of {report['magnification']:.2f}x against {whole['magnification']:.2f}x."
        )
    if report["zoom"]:
        _show_crowding(report["zoom"], report["tiles"])
    if sweep := report["sweep"]:
        say(
            f"This device sweeps the video at {sweep['times_real_time']:.2f}x real time: its first "
            f"{sweep['video_s']:.1f} s took {sweep['seconds']:.1f} s, with the decoding."
        )
    if report["readings"]:
        _show_rates("", timings)
    if report["over_time"][-1]["until_s"] >= _LONG_RUN_S:
        _show_rates("until", {f"{period['until_s']:.0f} s": period for period in report["over_time"]})
        say(f"Sustained: {report['over_time'][-1]['fps']:.2f} frames/s.")
    if throttled := report["readings"].get("throttled", {}).get("mean"):
        warn(f"The device was throttled for {throttled:.0%} of the run. Check its cooling.")
    frames = "frames" if report["real_frames"] else "frames of a drawn pattern"
    screened = ", screened" if report["screened"] else ""
    precision = f", {report['precision']}" if report["precision"] else ""
    power = f", power mode {device['power_mode']}" if "power_mode" in device else ""
    say(
        f"{report['frames']} {frames}, peak memory {report['peak_memory_mb']} MB. "
        f"{report['backend']} {report['backend_version']}{precision}{screened}, "
        f"on {device.get('gpu', device['name'])} ({device['cores']} cores{power})."
    )


def _show_crowding(zoom: dict[str, Any], grid: str) -> None:
    alone = zoom["tiles_alone_ms"]
    say(
        f"\nThese frames had {zoom['hints_per_frame']:g} hints and {zoom['sheets_per_frame']:g} sheets each, "
        f"and {zoom['tiled_frames']} got the tiles. As a frame gets more crowded:"
    )
    rows = []
    for row in zoom["by_hints"]:
        sheets = "the tiles" if row["sheets"] is None else row["sheets"]
        rows.append([row["hints"], sheets, f"{row['ms']:.1f}", f"{row['ms'] / alone:.2f}x"])
    show_table(["scattered hints", "sheets", "ms", "of the tiles' time"], rows)
    say(f"The worst case is {zoom['worst_case_ms']:.1f} ms. The {grid} tiles alone take {alone:.1f} ms.")


def _percentiles(ms: dict[str, float]) -> list[str]:
    return [f"{ms[key]:.1f}" for key in _COLUMNS]


def _show_rates(title: str, rates: dict[str, dict[str, Any]]) -> None:
    def cells(rate: dict[str, Any]) -> dict[str, str]:
        means = {
            unit: rate["readings"][key]["mean"] for key, unit in _READINGS.items() if key in rate["readings"]
        }
        figures = {"frames/s": rate["fps"], "J a frame": rate["joules_per_frame"]} | means
        return {unit: f"{value:.4g}" for unit, value in figures.items() if value is not None}

    rows = {name: cells(rate) for name, rate in rates.items()}
    units = list(dict.fromkeys(unit for row in rows.values() for unit in row))
    say("")
    show_table(
        [title, *units], ([name, *(row.get(unit, "") for unit in units)] for name, row in rows.items())
    )
