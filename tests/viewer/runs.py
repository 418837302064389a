"""Run logs to look at, and a client."""

import base64
import http.client
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import cv2
import numpy as np

import skytile
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.review.reviews import Change
from skytile_ground.saved.folder import CountFolder
from tests.flights import wait_until

SCRIPT = "<script>alert(1)</script>"
CLASSES = ["person", "car", SCRIPT]
SIZE, FRAMES = (320, 240), 12
# Each stands on the ground, and moves 4 px down the picture in a frame: x, y, score, class, its first frame.
TARGETS = [(60, 40, 0.9, 0, 0), (160, 60, 0.7, 1, 0), (250, 90, 0.5, 2, 4)]


def rows_of(index):
    return [
        [x, y + 4 * index, x + 12, y + 4 * index + 10, score + 0.01 * (index == 5 + kind), kind]
        for x, y, score, kind, first in TARGETS
        if index >= first
    ]


def line_of(index, has_pose=True):
    lens = {"fx": 400, "fy": 400, "cx": 160, "cy": 120}
    pose = {"lat": 47 + index * 0.4 / 111_170, "lon": 8, "height_m": 40, "lens": lens}
    pose |= {"yaw_deg": 0, "pitch_deg": 90, "roll_deg": 0}
    rows = rows_of(index)
    return {
        **{"index": index, "frame": f"clip_f{index:06d}.jpg", "t": index / 10, "status": "ok", "size": SIZE},
        **{"boxes": rows, "track_id": [row[5] + 1 for row in rows], **({"pose": pose} if has_pose else {})},
    }


def write_run(folder, lines=None, **info):
    """Its pictures are in `images`, beside it. Each one's grey is 20 + 10 times its index."""
    (folder / "run").mkdir()
    (folder / "images").mkdir(exist_ok=True)
    for index in range(FRAMES):
        image = np.full((*SIZE[::-1], 3), 20 + 10 * index, np.uint8)
        cv2.imwrite(str(folder / "images" / f"clip_f{index:06d}.jpg"), image)
    settings = {"track": True, "tiles": "2x2"}
    manifest = {"format": 1, "classes": CLASSES, "source": str(folder / "images"), "ended": "complete"}
    (folder / "run" / "run.json").write_text(json.dumps(manifest | {"settings": settings} | info))
    lines = map(line_of, range(FRAMES)) if lines is None else lines
    (folder / "run" / "predictions.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return folder / "run"


def write_labels(folder):
    """The third target has none, so it is false. Frame 8 has one more, which was missed."""
    boxes = [(index, row) for index in range(FRAMES) for row in rows_of(index) if row[5] < 2]
    labels = {
        "images": [{"id": i, "file_name": f"clip_f{i:06d}.jpg"} for i in range(FRAMES)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES)],
        "annotations": [
            {"id": number, "image_id": index, "category_id": row[5], "bbox": [*row[:2], 12, 10]}
            for number, (index, row) in enumerate([*boxes, (8, [100, 200, 0, 0, 0, 0])])
        ],
    }
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder / "labels.json"


def saved_count(run):
    return CountFolder(skytile.RunLog(run)).saved()


def say(reviewer, view, verdict, name=None, review_id=None):
    reviewer.change([view], Change(verdict=verdict, class_name=name), review_id)


def judge(run, *verdicts):
    """Each is an id, a verdict, and perhaps a class."""
    skytile.objects(run)
    reviewer = Reviewer(run, count := saved_count(run))
    for object_id, *said in verdicts:
        say(reviewer, count.views[object_id], *said)


class Client:
    """It only ever connects to loopback, whatever address the server printed."""

    def __init__(self, url):
        self.port = urlsplit(url).port

    def ask(self, path, headers=(), method="GET", body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            return response.status, response.read(), response.headers
        finally:
            connection.close()

    def get(self, route, **query):
        query = {name: json.dumps(each) if isinstance(each, list) else each for name, each in query.items()}
        status, body, headers = self.ask(f"/api/{route}?{urlencode(query)}")
        assert status == 200, body
        return json.loads(body) if headers["Content-Type"] == "application/json" else body

    def objects(self):
        """By id, once they have been counted."""
        wait_until(lambda: self.get("state")["counts"])
        return {each["id"]: each for each in self.get("objects")["objects"]}

    def judge(self, view, verdict, name=None, **headers):
        body = json.dumps({"view": view, "verdict": verdict, "class": name})
        return self.ask("/api/reviews", {"Content-Type": "application/json"} | headers, "POST", body)[:2]


@contextmanager
def served(*arguments):
    """A command in a process of its own, and the address that it printed."""
    command = [sys.executable, "-m", "skytile", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process, next(url[0] for line in process.stdout if (url := re.search(r"http://\S+", line)))
        finally:
            process.kill()


def pixels(url):
    return cv2.imdecode(
        np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8), cv2.IMREAD_UNCHANGED
    )
