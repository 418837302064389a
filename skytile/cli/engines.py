"""Builds a bundle's TensorRT engines at the terminal."""

import shlex

from skytile.cli.console import say, status, warn
from skytile_edge.backends.tensor_rt import TensorRt
from skytile_edge.errors import UnavailableError
from skytile_edge.formats.bundle import Bundle
from skytile_export.engine_race import engine_variants, ensure_engines


def build_engines(
    bundle: Bundle, precisions: str | None, batch: int | None, screen: bool, force: bool
) -> None:
    for variants in engine_variants(bundle, precisions, batch, screen):
        with status("Building the engines") as report:
            race = ensure_engines(bundle, variants, batch, force, report)
        if race.ms:
            times = ", ".join(f"{ms:.2f} ms as {name}" for name, ms in race.ms.items())
            say(f"On this GPU, a frame takes {times}")
        if race.agreement is None:
            say(f"The {race.winner} engine is up to date: {race.folder}")
        else:
            say(f"Built the {race.winner} engine; {race.agreement:.1%} of its outputs agree: {race.folder}")


def build_engines_if_possible(bundle: Bundle, precisions: str | None, batch: int | None) -> None:
    try:
        TensorRt.require()
    except UnavailableError as error:
        command = shlex.join(["skytile", "export", bundle.folder.name, "--target", "tensorrt"])
        say(f"Copy the bundle to the board, and there: {command}")
        warn(f"No engine was built here, which matters only if this machine is to run it: {error}")
        return
    wanted = [name for name in (precisions or "").split(",") if bundle.variant_for("tensorrt", name)]
    build_engines(bundle, ",".join(wanted) or None, batch, screen=True, force=False)
