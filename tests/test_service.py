"""The systemd unit's two commands, run as systemd would run them."""

import re
import shlex
import subprocess

from tests.paths import ROOT

UNIT = dict(re.findall(r"^(\w+)=(.*)$", (ROOT / "docker" / "skytile.service").read_text(), re.MULTILINE))


def test_its_command_is_one_that_skytile_takes(cli, toy_bundle, scenes, tmp_path):
    line = UNIT["ExecStart"].replace("/var/lib/skytile", str(tmp_path)).replace("tensorrt", "onnxruntime")
    values = {"${BUNDLE}": toy_bundle, "${SOURCE}": scenes, "$OPTIONS": "--record"}
    assert cli(*(values.get(word, word) for word in line.split()[1:])).code == 0
    assert (tmp_path / "runs" / "0001" / "frames").is_dir()


def test_each_failure_doubles_the_pause(tmp_path):
    script = shlex.split(UNIT["ExecStopPost"].replace("$$", "$").replace("/run/skytile", str(tmp_path)))[-1]

    def pause(result):
        command = ["sh", "-c", f"SERVICE_RESULT={result}; sleep() {{ echo $1; }}; {script}"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    assert [int(pause("exit-code")) for _ in range(8)] == [1, 2, 4, 8, 16, 32, 64, 64]
    assert pause("success") == ""
