"""Reads the examples of a manual, today's or a release's, and does as they say."""

import re
import shlex
import shutil
from functools import cache

import pytest
import typer

from skytile.cli import app
from tests.paths import ROOT

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def blocks(text):
    """Each fenced block's language and content."""
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(block):
    lines = [line for line in block.splitlines() if line.startswith("skytile ")]
    return [shlex.split(line, comments=True)[1:] for line in lines]


def examples(text):
    """Those that can be run, in order: the words of each command in an `sh` block, and each program."""
    found = []
    for language, block in blocks(text):
        if language == "sh":
            found += commands(block)
        elif language == "python":
            found.append(block)
    return found


def as_case(name, steps):
    """A page's examples as a test's parameter. A flight among them keeps real deadlines."""
    flies = any(step[0] == "fly" or "skytile.fly(" in step for step in steps)
    return pytest.param(steps, id=name, marks=[pytest.mark.realtime] if flies else [])


@cache
def _root_command():
    return typer.main.get_command(app)


def find_command(words):
    """The command that the first words name, and the words that are left."""
    command, rest = _root_command(), list(words)
    while hasattr(command, "commands"):
        command = command.commands[rest.pop(0)]
    return command, rest


def assert_commands_parse(text):
    for _, block in blocks(text):
        for words in commands(block):
            command, rest = find_command(words)
            assert command.make_context("skytile", rest).args == [], words


def run_examples(cli, steps):
    for step in steps:
        if isinstance(step, str):
            exec(step, {})
            continue
        assert step[0] != "fly" or "--sim" in step
        if step[0] == "export":
            shutil.rmtree(step[step.index("--out") + 1], ignore_errors=True)
        done = cli(*step)
        assert done.code == 0, (step, done.err)
