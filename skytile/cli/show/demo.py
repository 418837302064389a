"""What `demo` prints."""

import shlex
import shutil
import sys
from pathlib import Path

from skytile.cli.console import say, show_table
from skytile.demo import Survey, Way
from skytile_edge.phrases import counted


def show_ways(ways: list[Way], picture: Path) -> None:
    sizes, totals = [way.by_size() for way in ways], [way.score.slices["all"] for way in ways]
    rows: list[list[object]] = [
        [f"recall at {px} px", count, *(f"{each[px][1] / count:.2f}" for each in sizes)]
        for px, (count, _) in sizes[0].items()
    ]
    rows.append(["recall", totals[0].n, *(f"{each.recall:.2f}" for each in totals)])
    rows.append(["precision", "", *(f"{way.score.precision or 0:.2f}" for way in ways)])
    rows.append(["ms a frame, here", "", *(f"{way.mean_ms:.1f}" for way in ways)])
    say("")
    show_table(["simulated", "targets", *(way.title for way in ways)], rows)
    say(f"\n{verdict(totals[0].found, totals[2].found, ways[2].mean_ms / ways[1].mean_ms)}")
    say("These figures are simulated, and say nothing of recall in real scenes.")
    say(f"The three side by side: {picture}\n")


def verdict(by_whole: int, by_zoom: int, share_of_time: float) -> str:
    text = f"Zoom found {by_zoom} targets and the whole frame {by_whole}"
    if by_whole:
        text += f": {by_zoom / by_whole:.2f} times as many"
    saving = ", so it saved none" if share_of_time >= 1 else ""
    return f"{text}. It took {share_of_time:.2f} of the tiles' time{saving}."


def show_survey(survey: Survey) -> None:
    found, errors_m = survey.found, survey.errors_m
    say(f"\nSimulated: {counted(len(found), 'find')}, in {survey.search / 'finds.gpx'}.")
    if errors_m:
        count = len(errors_m)
        say(f"Each true vehicle has one of the {count} likeliest within {max(errors_m):.1f} m.")
        say("builtin:colour also gives the ground's blotches, with low scores.")
    command = ["skytile"] if shutil.which("skytile") else [sys.executable, "-m", "skytile"]
    say(f"To open the map:\n{shlex.join([*command, 'view', str(survey.search)])}")
