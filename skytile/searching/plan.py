"""What a search will do with its cards: the runs that it goes on with, and those that it adds."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import PurePosixPath
from typing import NamedTuple

from skytile.searching.detectors import Choice
from skytile_edge.formats.files import natural
from skytile_edge.formats.spreadsheets import to_csv
from skytile_edge.phrases import counted
from skytile_ground.pose.subtitles import beside
from skytile_ground.search.card import Card, in_runs
from skytile_ground.search.flight_logs import log_for
from skytile_ground.search.folder import FILES, RUNS, SearchCard, SearchFolder, SearchRun
from skytile_ground.search.media import Media


class Job(NamedTuple):
    run: SearchRun
    files: list[Media]


@dataclass
class Plan:
    """Making it changes the search's manifest in memory alone."""

    search: SearchFolder
    cards: Sequence[Card]
    choices: Sequence[Choice]
    jobs: list[Job] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    """To be written below the search's folder, before the manifest."""
    listings: list[str] = field(default_factory=list)
    """Each card's table."""
    _runs: dict[tuple[str, str], SearchRun] = field(default_factory=dict)
    """By a file's digest, and a detector's key."""

    def __post_init__(self) -> None:
        self._firsts = {each.digest: each for card in reversed(self.cards) for each in reversed(card.media)}
        self._last = max((run.number for run in self.search.info.runs), default=0)
        self._flight_logs: dict[str, str | None] = {}
        for run in list(self.search.info.runs):
            if run.is_done:
                self._claim(run, digests := self.search.files_of(run))
                self._take_late_poses(run, digests)
            else:
                self._go_on_with(run)
        # The first finds should come soon: photos before video, and the user's own models last.
        new = [
            (choice, card, files)
            for choice in self.choices
            for card in self.cards
            for files in self._due(card, choice)
        ]
        new.sort(key=lambda each: (not each[0].detector.is_built_in, each[2][0].kind != "photos"))
        for choice, card, files in new:
            self._add(choice, card, files)
        self.list_cards()

    def list_cards(self) -> None:
        """Again after the runs, since only those tell which files cannot be read."""
        self.listings = list(map(self._listed, self.cards))

    @property
    def searched_before(self) -> int:
        due = {each.digest for job in self.jobs for each in job.files}
        return len(self._firsts.keys() - due)

    def _claim(self, run: SearchRun, files: dict[str, str]) -> None:
        self._runs |= {(digest, run.detector.key): run for digest in files.values()}

    def _take_late_poses(self, run: SearchRun, digests: dict[str, str]) -> None:
        """From subtitles or a flight log that were copied after its pictures. It is then counted again."""
        if run.flight_log or not self._firsts.keys() >= set(digests.values()):
            return
        files = [self._firsts[each] for each in digests.values()]
        first, card = files[0], next(each for each in self.cards if each.root == files[0].root)
        if run.kind == "photos" and any(each.root != card.root or each.name not in digests for each in files):
            return
        has_subtitles = run.kind == "video" and bool(beside(first.path))
        flight_log = self._log_for(run.pictures, card, files)
        if flight_log or has_subtitles > run.has_subtitles:
            run.card, run.pose = str(card.root), None
            run.flight_log, run.has_subtitles = flight_log, has_subtitles
            if run.kind == "video":
                run.file, run.began = first.name, first.taken

    def _go_on_with(self, run: SearchRun) -> None:
        """Where its files now have other names, it ends with what it has, and a new run takes the rest."""
        files, log = self.search.files_of(run), self.search.log_of(run)
        choice = next((each for each in self.choices if each.detector.key == run.detector.key), None)
        for card in self.cards if choice else ():
            found = {each.name: each for each in card.media if files.get(each.name) == each.digest}
            if choice and len(found) == len(files) and (not run.flight_log or run.card == str(card.root)):
                run.card, run.detector = str(card.root), choice.detector
                self.jobs.append(Job(run, [found[name] for name in files]))
                return self._claim(run, files)
        searched = {line.frame for line in log or () if line.status == "ok"}
        left = {digest for name, digest in files.items() if name not in searched}
        if choice and left.isdisjoint(self._firsts):  # its card is not here
            return self._claim(run, files)
        if not log:
            return self.search.info.runs.remove(run)
        files = {name: digest for name, digest in files.items() if name in searched}
        self.files[f"{RUNS}/{run.name}/{FILES}"], run.is_done = json.dumps(files, indent=0).encode(), True
        return self._claim(run, files)

    def _due(self, card: Card, choice: Choice) -> Iterator[list[Media]]:
        suited = (each for each in card.media if each.camera in choice.cameras)
        new = (each for each in suited if (each.digest, choice.detector.key) not in self._runs)
        return in_runs(each for each in new if self._firsts[each.digest] is each)

    def _add(self, choice: Choice, card: Card, files: list[Media]) -> None:
        first, detector, digests = files[0], choice.detector, {each.name: each.digest for each in files}
        if all(
            (digest, detector.key) in self._runs for digest in digests.values()
        ):  # a model that was given twice
            return
        pictures, self._last = _digest(list(digests.values())), self._last + 1
        short = re.sub(r"[^a-z0-9]+", "-", detector.name.lower().removeprefix("builtin:"))[:30].strip("-")
        run = SearchRun(
            number=self._last,
            name=f"{self._last:03d}-{first.camera}-{first.kind}-{short}",
            title=_title(files),
            kind=first.kind,
            camera=first.camera,
            detector=detector,
            card=str(card.root),
            file="" if first.kind == "photos" else first.name,
            pictures=pictures,
            began=first.taken if first.kind == "video" else None,
            has_subtitles=first.kind == "video" and bool(beside(first.path)),
            flight_log=self._log_for(pictures, card, files),
        )
        self.search.info.runs.append(run)
        self.jobs.append(Job(run, files))
        self.files[f"{RUNS}/{run.name}/{FILES}"] = json.dumps(digests, indent=0).encode()
        self._claim(run, digests)

    def _log_for(self, pictures: str, card: Card, files: list[Media]) -> str | None:
        if pictures not in self._flight_logs:
            self._flight_logs[pictures] = log_for(card, files)
        return self._flight_logs[pictures]

    def _unread(self, run: SearchRun) -> dict[str, str]:
        """Why not, by the digest of each file that a finished run could not search."""
        if not run.is_done:
            return {}
        files, log = self.search.files_of(run), self.search.log_of(run)
        if not log:
            return dict.fromkeys(files.values(), " ".join(run.warnings))
        lines = (line for line in log if line.status == "unreadable") if run.kind == "photos" else ()
        return {files[line.frame]: f"unreadable: {line.error}" for line in lines if line.frame in files}

    def _listed(self, card: Card) -> str:
        """Every file, with its runs or its reason."""
        rows = {name: {"file": name, "why_not": why} for name, why in card.reasons.items()}
        unread = dict[str, dict[str, str]]()
        for each in card.media:
            first, rows[each.name] = self._firsts[each.digest], {"file": each.name, "camera": each.camera}
            if first is not each and first.root == each.root:
                rows[each.name]["why_not"] = f"a copy of {first.name}"
                continue
            runs = [
                run for choice in self.choices if (run := self._runs.get((each.digest, choice.detector.key)))
            ]
            unread |= {run.name: self._unread(run) for run in runs if run.name not in unread}
            whys = {run.name: unread[run.name].get(each.digest) for run in runs}
            rows[each.name]["runs"] = " ".join(name for name, why in whys.items() if not why)
            rows[each.name]["why_not"] = next(filter(None, whys.values()), "")
            for name in (run.flight_log for run in runs if run.flight_log in rows):
                rows[name or ""]["why_not"] = "read as a flight log"
        digest, cards = (
            _digest([*sorted(rows), *sorted(each.digest for each in card.media)]),
            self.search.info.cards,
        )
        if not (own := next((each for each in cards if each.digest == digest), None)):
            cards.append(own := SearchCard(listing=f"cards/{len(cards) + 1}.csv", digest=digest))
        own.warnings = card.warnings
        table = [rows[name] for name in sorted(rows, key=natural)]
        self.files[own.listing] = to_csv(("file", "camera", "runs", "why_not"), table)
        return own.listing


def _digest(texts: list[str]) -> str:
    return sha256(json.dumps(texts).encode()).hexdigest()[:24]


def _title(files: list[Media]) -> str:
    first, name = files[0], PurePosixPath(files[0].name).name.encode(errors="replace").decode()
    if first.kind != "photos":
        return f"{first.camera} {first.kind} {name}"
    return (
        f"{counted(len(files), f'{first.camera} photo')} from {name}"
        if len(files) > 1
        else f"{first.camera} photo {name}"
    )
