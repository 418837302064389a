"""Simulated flights that are recorded with time stepped by hand, so that a busy machine changes nothing."""

from skytile_capture.control.mission import LABELS, load_plan, new_stem
from skytile_capture.control.pilot import Pilot
from skytile_capture.recording.writer import RecordingWriter, part, write_manifest
from skytile_capture.sim import scene
from skytile_capture.sim.camera import Encoder
from skytile_capture.tello.state import parse_state
from skytile_flightcards.camera import FRAME_SIZE
from skytile_scoring.boxes.exports import write_coco_labels
from tests.flights import Bench

FPS = 5


class RecordedFlight(Bench):
    """The real pilot flies the card. `truth` has each frame's true boxes, by its name."""

    def __init__(self, folder, card):
        super().__init__(folder, "{hover: 1}")
        plan = load_plan(card)
        self.card, self.pilot = plan.card, Pilot(plan, self.note, unattended=True)
        self.stem = new_stem(folder / "flights", "", plan)
        self.writer, self.encoder = RecordingWriter(self.stem), Encoder()
        self.solids = scene.line_up(plan.card.setup.targets, plan.card.setup.target_cm)
        self.first_baro_cm = parse_state(0, self.aircraft.state_packet()).baro_cm
        self.truth = {}
        self.fly()
        self.write_the_rest()

    def note(self, kind, **fields):
        self.writer.journal({"kind": kind, "t": self.t, **fields})
        if kind == "confirmed":
            self.solids += (scene.strip(self.card.occluder, self.card.setup.target_cm),)

    def tick(self, seconds, keys):
        self.writer.state(parse_state(self.t, self.aircraft.state_packet()), self.first_baro_cm)
        if self.t >= len(self.truth) / FPS - 1e-6:
            image, boxes = scene.render(self.aircraft.camera_pose(), self.solids)
            self.writer.frame(self.t, b"".join(self.encoder.datagrams(image)), "none")
            self.truth[f"{self.stem.name}_f{len(self.truth):06d}.jpg"] = boxes
        super().tick(seconds, keys)

    def write_the_rest(self):
        occluder = self.card.occluder.model_dump() if self.card.occluder else None
        facts = {"card": {"occluder": occluder}, "aircraft": {"simulated": True}, "fps": FPS}
        write_manifest(self.stem, facts)
        frames = ((name, [[*b[:4], 1.0, b.class_id] for b in boxes]) for name, boxes in self.truth.items())
        write_coco_labels(part(self.stem, LABELS), frames, FRAME_SIZE, scene.CLASSES)
        for file in self.writer._files.values():
            file.close()
