"""What `learn` prints."""

import shlex

from skytile.cli.console import say, show_table
from skytile.learning import Learnt


def show_learnt(learnt: Learnt) -> None:
    say(f"Learnt {', '.join(learnt.classes)} from {learnt.frames} frames, in {learnt.steps} steps.")
    say(f"Held out: {learnt.held_out}\n")
    is_taught = learnt.teacher_ms is not None
    rows: list[list[object]] = [
        [f"recall, {band} px", count, f"{found / count:.2f}"]
        for band, (count, found) in learnt.by_size.items()
        if count
    ]
    rows.append(["recall", sum(count for count, _ in learnt.by_size.values()), f"{learnt.recall:.2f}"])
    rows.append(["precision", "", f"{learnt.precision:.2f}"])
    rows.append(["ms a frame, here", f"{learnt.teacher_ms:.1f}" if is_taught else "", f"{learnt.ms:.1f}"])
    show_table(["", "the teacher" if is_taught else "targets", "this model"], rows)
    truth = "The teacher's boxes stand in for the truth. " if is_taught else ""
    say(f"\n{truth}Its threshold was chosen on these frames, so expect a little less on others.")
    say(f"Licence: {learnt.licence}")
    say(f"To use it: skytile run {shlex.quote(str(learnt.path))} SOURCE --out RUN")
