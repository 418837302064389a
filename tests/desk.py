"""The files that the manual supposes a reader has."""

import shutil

import cv2
import shapely

import skytile
from benchmarks.photos import write_photo
from skytile_capture.sim import scene, survey
from skytile_flightcards.camera import FRAME_SIZE
from skytile_flightcards.sticks import LocalPose
from skytile_scoring.boxes.exports import write_coco_labels
from tests.paths import TINY_YOLO
from tests.toys import toy_segmenter
from tests.videos import write_video


def write_desk(folder):
    (folder / "frames").mkdir()
    labels = []
    for index in range(3):
        image, boxes = scene.render(LocalPose(height_cm=100 + 40 * index), scene.line_up(3, 600))
        cv2.imwrite(str(folder / "frames" / f"{index}.jpg"), image)
        write_photo(folder / "card" / f"{index}.JPG", place=(47 + index / 1e4, 8), pixels=image[..., ::-1])
        labels.append((f"{index}.jpg", [[*box[:4], 1, box.class_id] for box in boxes]))
    write_coco_labels(folder / "labels.json", labels, FRAME_SIZE, scene.CLASSES)
    shutil.copy(folder / "frames" / "0.jpg", folder / "frame.jpg")
    skytile.export(shutil.copy(TINY_YOLO, folder / "best.onnx"), folder / "bundle")
    (folder / "area.geojson").write_text(shapely.to_geojson(shapely.box(7.999, 46.999, 8.001, 47.001)))
    (folder / "thermal").mkdir()
    cv2.imwrite(str(folder / "thermal" / "0.jpg"), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    toy_segmenter(folder / "segmenter.onnx", names=survey.CLASSES)
    write_video(folder / "flight.mp4", 5)
    return folder
