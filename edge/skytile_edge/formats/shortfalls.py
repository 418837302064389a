"""What a run left unsearched. Every result that rests on the run says so."""

from collections.abc import Iterator, Sequence

from skytile_edge.formats.runlog import PREDICTIONS, Caveat, RunInfo, RunLog
from skytile_edge.phrases import counted, some


def is_cut_short(info: RunInfo) -> bool:
    """A camera's run has no other way to end than to be stopped."""
    return info.ended != "complete" and (info.ended, info.source_kind) != ("stopped", "live")


def caveats_of(log: RunLog, statuses: Sequence[str], saturated: Sequence[str] = ()) -> Iterator[Caveat]:
    """Of a log whose frames have been read: its ending, its lost frames, and what it warned of as it ran."""
    info, held = log.info, counted(len(statuses), "frame")
    if info.ended is None:
        yield Caveat(
            "ending",
            f"The run did not end: it was killed, lost power or is still going. Its log holds {held}.",
        )
    elif info.ended not in ("complete", "stopped"):
        yield Caveat("ending", f"The run ended early, after {held}: {info.ended}")
    if damaged := log.damaged_lines:
        lines, path = counted(len(damaged), "damaged line"), log.folder / PREDICTIONS
        yield Caveat("log", f"Passed over {lines} of {path} (line {some(damaged)}).")
    if saturated:
        frames = f"{counted(len(saturated), 'frame')} ({some(saturated)})"
        yield Caveat("model", f"The run saturated on {frames}, so boxes may be missing.")
    if info.ended == "stopped" and is_cut_short(info):
        source = info.source or "its source"
        yield Caveat("ending", f"The run was stopped after {held}, so the rest of {source} was not searched.")
    if unreadable := statuses.count("unreadable"):
        yield Caveat("source", f"Unreadable, and not searched: {unreadable} of {held}.")
    yield from info.caveats
