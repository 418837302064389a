"""`search`: from a card to the map."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from skytile.handover import FILES, files_output, hand_over
from skytile.recounting import count_run
from skytile.searching.detectors import detectors_of, lasting_models
from skytile.searching.plan import Plan
from skytile.searching.runs import Detected, Progress, detect_files, finish
from skytile.viewing import reserve, view
from skytile_edge.declaration import StrPath, flag
from skytile_edge.errors import BusyError, InputError, SkytileError
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import MANIFEST as RUN_MANIFEST
from skytile_edge.libraries import one_blas_thread
from skytile_edge.phrases import some
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.objects.area_files import area_wkt
from skytile_ground.objects.options import without_replaced
from skytile_ground.objects.poses import Poses
from skytile_ground.objects.results import objects_of
from skytile_ground.objects.summary import Objects
from skytile_ground.options import ObjectsOptions, SearchOptions
from skytile_ground.pose_options import PoseOptions
from skytile_ground.saved.folder import CountFolder
from skytile_ground.search.card import read_card
from skytile_ground.search.folder import MANIFEST, RUNS, SearchFolder, is_search
from skytile_scoring.options import StrPaths, as_paths

_HAND_OVER_EVERY_S = 60.0
_NO_CARD = "Give a card, or a folder of photos and videos, to begin a search."


def search(cards: StrPaths, out: StrPath, **options: Any) -> Objects:
    """Search the photos and videos of these cards, and add them to the search in the folder `out`.

    It returns the objects of the whole search, the likeliest first. `options` are the command's. With
    `serve`, the page is served until it returns.
    """
    with Search(Path(out), as_paths(cards), SearchOptions(**options)) as opened:
        opened.plan()
        with opened.served():
            return opened.run()


@contextmanager
def _unshown(title: str, total: int | None, done: int) -> Iterator[Callable[[], None]]:
    yield lambda: None


class Search(AbstractContextManager["Search"]):
    """Claims its folder in a `with` block. Nothing is written there until there is a plan."""

    def __init__(self, out: Path, cards: Sequence[Path], options: SearchOptions) -> None:
        if inside := [path for path in cards if out.resolve().is_relative_to(path.resolve())]:
            raise InputError(
                f"--out is in {inside[0]}, and a search only reads its card. Give another folder."
            )
        self._cards = list(dict.fromkeys(path.absolute() for path in cards))
        self._options, self._output = options, Output(out, "search")
        self._handed_at = time.monotonic()
        self.failures: list[str] = []
        """Of files that could not be read to their end."""

    def __enter__(self) -> "Search":
        out = self._output.folder
        if (out / RUN_MANIFEST).exists():
            raise InputError(f"{out} is a run log. Give --out a folder of its own.")
        with ExitStack() as stack:
            try:
                stack.enter_context(self._output)
            except BusyError:
                raise BusyError(f"A search is still going in {out}. Give this once it has ended.") from None
            self.folder = SearchFolder(out)
            if not is_search(out):
                files_output(out).check(FILES, force=True)
            self._take_options()
            stack.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._output.__exit__()

    def plan(self) -> Plan:
        info, paths = self.folder.info, self._cards
        choices = detectors_of(info)
        self._plan = plan = Plan(self.folder, list(map(read_card, paths)), choices)
        if not info.runs:
            lost = "".join(f" {text}" for card in plan.cards for text in card.warnings)
            raise InputError(
                f"There is no photo or video to search in {some(paths)}.{lost}" if paths else _NO_CARD
            )
        _check_terrain(info.pose)
        self._save(*plan.files.items())
        return plan

    @contextmanager
    def served(self) -> Iterator[list[str]]:
        """The page's addresses, if one was asked for."""
        if self._address is None:
            yield []
            return
        with view(self.folder.path, serve=self._address, basemap=self._options.basemap) as viewer:
            yield viewer.urls

    def run(self, progress: Progress = _unshown) -> Objects:
        """However it ends, the files hold what has been found, and say which runs are not done."""
        try:
            self.recount(but=[job.run.name for job in self._plan.jobs])
            # A count uses one core, so the next run's detection goes on beside it.
            with one_blas_thread(), ThreadPoolExecutor(1, "count") as counter:
                counting = None
                for job in self._plan.jobs:
                    detected = detect_files(self.folder, job, progress)
                    if counting:
                        counting.result()
                    counting = counter.submit(self._finish, detected)
                if counting:
                    counting.result()
            self._plan.list_cards()
            self._save(*((name, self._plan.files[name]) for name in self._plan.listings))
        finally:
            try:
                with suppress(SkytileError, OSError):  # the first failure is the one to tell of
                    self.recount()
            finally:
                handed = hand_over(self.folder.path)
        return objects_of(handed.findings, handed.written, handed.warnings)

    def _finish(self, detected: Detected) -> None:
        if problem := finish(self.folder, detected):
            self.failures.append(problem)
        self._save()
        if (
            detected.job is not self._plan.jobs[-1]
            and time.monotonic() - self._handed_at > _HAND_OVER_EVERY_S
        ):
            hand_over(self.folder.path)
            self._handed_at = time.monotonic()

    def recount(self, given: ObjectsOptions | None = None, but: Sequence[str] = ()) -> None:
        """Each run that has no count under the search's options, even one that is unfinished."""
        is_asked = bool(given and (given.min_sightings or given.reset or given.source))
        for run in (each for each in self.folder.info.runs if each.name not in but):
            log = self.folder.log_of(run)
            if log and (is_asked or run.pose != self.folder.info.pose or not CountFolder(log).is_saved):
                count_run(self.folder, run, log, given)
                self._save()

    def keep(self, given: ObjectsOptions) -> None:
        """The options of `objects`, for all of its runs and for those to come."""
        info, pose = self.folder.info, given.lasting_settings
        if named := pose.keys() & {"pose", "pose_offset_s"}:
            raise InputError(
                f"{flag(min(named))} is for one flight. Give it to `objects` with that run's folder, in "
                f"{self.folder.path / RUNS}."
            )
        info.pose = {} if given.reset else without_replaced(info.pose, pose)
        info.pose |= pose
        if given.area:
            info.area = area_wkt(given.area)
        _check_terrain(pose)
        self._save()

    def _take_options(self) -> None:
        """Whatever is wrong with them is told before any slow work."""
        given, info = self._options, self.folder.info
        self._address = None if given.serve is None else reserve(given.serve)
        info.models = lasting_models(given.model) if given.model else info.models
        info.colour = given.colour or info.colour
        info.area = area_wkt(given.area) if given.area else info.area
        info.pose |= PoseOptions(terrain=given.terrain).lasting_settings

    def _save(self, *files: tuple[str, bytes]) -> None:
        for name, content in files:
            if not self._output.is_foreign(name):
                self._output.append(name, content)
        write_atomic(self.folder.path / MANIFEST, self.folder.info.to_bytes())


def _check_terrain(pose: dict[str, Any]) -> None:
    if path := Poses([], PoseOptions(terrain=pose.get("terrain"))).terrain:
        Terrain(path)
