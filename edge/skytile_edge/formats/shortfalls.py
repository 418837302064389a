"""What a run left unsearched. Every result that rests on the run says so."""

from collections.abc import Sequence

from skytile_edge.formats.runlog import RunInfo
from skytile_edge.phrases import counted


def is_cut_short(info: RunInfo) -> bool:
    """A camera's run has no other way to end than to be stopped."""
    return info.ended != "complete" and (info.ended, info.source_kind) != ("stopped", "live")


def failure(info: RunInfo, frames: int) -> list[str]:
    """How it ended, unless that was at the source's end or by the user's wish."""
    held = counted(frames, "frame")
    if info.ended is None:
        return [f"The run did not end: it was killed, lost power or is still going. Its log holds {held}."]
    if info.ended in ("complete", "stopped"):
        return []
    return [f"The run ended early, after {held}: {info.ended}"]


def shortfalls(info: RunInfo, statuses: Sequence[str]) -> list[str]:
    """Its ending, its unreadable frames, and what it warned of while it ran."""
    warnings = failure(info, len(statuses))
    if info.ended == "stopped" and is_cut_short(info):
        warnings.append(
            f"The run was stopped after {counted(len(statuses), 'frame')}, so the rest of "
            f"{info.source or 'its source'} was not searched."
        )
    if unreadable := statuses.count("unreadable"):
        warnings.append(f"Unreadable, and not searched: {unreadable} of {counted(len(statuses), 'frame')}.")
    return [*warnings, *info.warnings]
