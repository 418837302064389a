"""The audit events are raised by hand, so no socket exists even if the guard were broken."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("event", "refused"),
    [
        ("'socket.sendto', None, ('127.0.0.1', 9)", ""),
        ("'socket.connect', None, ('::1', 9, 0, 0)", ""),
        ("'socket.connect', None, '/a/unix/socket'", ""),
        ("'socket.sendto', None, ('192.0.2.1', 9)", "socket.sendto 192.0.2.1\n"),
        ("'socket.getaddrinfo', 'host.invalid', 80, 0, 0, 0", "socket.getaddrinfo host.invalid\n"),
    ],
)
def test_a_subprocess_is_guarded(tmp_path, event, refused):
    log = tmp_path / "traffic.log"
    log.touch()
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.audit({event})"],
        env=os.environ | {"SKYTILE_TEST_TRAFFIC_LOG": str(log)},
        capture_output=True,
    )
    assert log.read_text() == refused
    assert done.returncode == bool(refused)


def test_this_process_is_guarded(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYTILE_TEST_TRAFFIC_LOG", str(tmp_path / "traffic.log"))
    with pytest.raises(PermissionError, match="loopback"):
        sys.audit("socket.sendto", None, ("192.0.2.1", 9))
