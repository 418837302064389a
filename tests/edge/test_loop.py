"""The loop takes any model and any planner."""

from contextlib import ExitStack

import cv2
import numpy as np

import skytile
from skytile_edge.detectors.inference import Done
from skytile_edge.detectors.model import Model
from skytile_edge.formats.predictions import read_predictions
from skytile_edge.formats.runlog import Caveat, RunSettings
from skytile_edge.options import PipelineOptions
from skytile_edge.pipeline import Pipeline
from skytile_edge.planning.planner import Planner
from skytile_edge.sources.arrays import open_arrays
from skytile_edge.tracking.tracking import Tracking

GROUND = cv2.resize(np.random.default_rng(0).integers(0, 200, (60, 100, 3), np.uint8), (1000, 600))
GROUND[200:210, 300:310] = 255
FRAMES = [GROUND[100:400, x : x + 400] for x in range(0, 120, 10)]


class Brightest(Model):
    """It has no network, no bundle and no back end."""

    class_names, settings, warnings = ("bright",), RunSettings(), ("It is only a threshold.",)

    def submit(self, image, tiles=None):
        x, y, width, height = cv2.boundingRect((image.bgr()[..., 0] == 255).astype(np.uint8))
        rows = np.array([[x, y, x + width, y + height, 0.9, 0]])
        return Done(skytile.Detections.from_rows(rows, self.class_names, False, {"total": 1.0}))


def test_a_detector_with_no_network_is_run_tracked_and_counted(tmp_path):
    log = skytile.run(Brightest(), FRAMES, tmp_path / "run", track=True)
    assert [line.boxes[0, 0] for line in log] == list(range(300, 180, -10))
    assert [each.sightings for each in skytile.objects(log)] == [len(FRAMES)]


def test_a_warning_keeps_its_topic_through_the_log(tmp_path):
    log = skytile.run(Brightest(), FRAMES, tmp_path / "run", frames=2)
    assert log.info.warnings == ["It is only a threshold."]
    ending, model = read_predictions(log.folder).caveats
    assert (ending.topic, model) == ("ending", Caveat("model", "It is only a threshold."))


def test_a_planner_may_pass_frames_over():
    class EveryThird(Planner):
        def look(self, frame, source):
            return None if frame.index % 3 else super().look(frame, source)

    planner = EveryThird(Brightest(), Tracking(1, 0.25))
    pipeline = Pipeline(open_arrays(FRAMES, None), planner, PipelineOptions(), None, ExitStack())
    assert [(frame.index, *found.track_id) for frame, found in pipeline] == [(0, 1), (3, 1), (6, 1), (9, 1)]
    assert pipeline.totals.frames.total() == len(FRAMES)
