"""Open-vocabulary models, with their prompts baked in."""

import cv2
import numpy as np
import pytest

import skytile
from benchmarks.untrained import untrained_checkpoint
from skytile_edge.libraries import offline_ultralytics
from skytile_export.models.folders import clip
from skytile_export.models.prompts import parse_prompts
from tests.export import makers
from tests.export.makers import as_rows, assert_agreement
from tests.paths import fetched
from tests.toys import scene


@pytest.mark.parametrize(
    "given",
    [
        "vehicle=car|small truck,boat",
        " vehicle = car | small  truck ; boat ,",
        ["vehicle=car", "boat", "vehicle=small truck"],
    ],
)
def test_prompts_as_they_are_typed(given):
    prompts = parse_prompts(given, "a")
    assert (prompts.classes, prompts.texts) == (["vehicle", "boat"], ["car", "small truck", "boat"])
    assert prompts.class_of == [0, 0, 1]


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.transformers
@pytest.mark.usefixtures("gate_without_boxes", "one_core")
def test_a_trained_owl_vit_on_real_photos(tmp_path, build_engine):
    from transformers import OwlViTForObjectDetection, OwlViTProcessor

    folder, texts = fetched("google/owlvit-base-patch32"), ["a person", "a bus", "a car", "a tie"]
    prompts = "a person,vehicle=a bus|a car,a tie"
    bundle = skytile.export(folder, tmp_path / "b", tiles="1x1", prompts=prompts, precision="fp32,fp16")
    assert (bundle.manifest.classes, len(bundle.model()) < 360e6) == (["a person", "vehicle", "a tie"], True)
    assert (bundle.manifest.conf, bundle.manifest.notes) == (0.1, [])
    network, processor = (
        OwlViTForObjectDetection.from_pretrained(folder),
        OwlViTProcessor.from_pretrained(folder),
    )

    def theirs(frame):
        with makers.quietly():
            outputs = network(**processor(text=[texts], images=makers.rgb(frame), return_tensors="pt"))
        (found,) = processor.post_process_grounded_object_detection(outputs, 0, [frame.shape[:2]])
        return as_rows(frame, found["boxes"].numpy(), found["scores"], np.take([0, 1, 1, 2], found["labels"]))

    with skytile.load(bundle, conf=1e-3) as ours:
        for size, least_iou in (((768, 768), 0.9), ((640, 512), 0.5)):  # its own resizing is bicubic
            frames = [cv2.resize(photo, size, interpolation=cv2.INTER_AREA) for photo in makers.photos()[:2]]
            assert_agreement(
                [(ours(each).rows, theirs(each)) for each in frames], 8, conf=0.1, least=least_iou
            )
    assert len(build_engine(bundle)) > 1.5 * len(build_engine(bundle, "fp16"))


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.transformers
@pytest.mark.parametrize("form", ["onnx", "its own words", "new words"])
@pytest.mark.usefixtures("gate_without_boxes", "one_core")
def test_yolo_world(cli, tmp_path, build_engine, form):
    import torch
    from transformers import AutoTokenizer

    checkpoint = untrained_checkpoint("yolov8n-worldv2.yaml", tmp_path / "a.pt", 3, 256)
    theirs = offline_ultralytics().YOLO(checkpoint)
    theirs.model.names = dict(enumerate(makers.NAMES))
    theirs.save(checkpoint)
    model, options, class_of = checkpoint, {"prompts": "shelter=tent|car,boat"}, [0, 1, 0]
    if form == "onnx":
        model, options, class_of = offline_ultralytics().YOLO(checkpoint).export(format="onnx"), {}, [0, 1, 2]
    elif form == "new words":
        options = {"prompts": "sheep|cow,kayak", "text_encoder": tmp_path / "clip", "precision": "fp32,fp16"}
        assert (
            "no embedding for 'sheep'"
            in cli("export", model, "--out", tmp_path / "b", "--prompts", "sheep").err
        )
        encoder, class_of = makers.small_clip(tmp_path / "clip", 512), [0, 0, 1]
        tokens = AutoTokenizer.from_pretrained(tmp_path / "clip")(
            ["sheep", "cow", "kayak"], padding=True, return_tensors="pt"
        )
        with makers.quietly():
            theirs.model.txt_feats = encoder(**tokens, pixel_values=torch.zeros(1, 3, 128, 128)).text_embeds[
                None
            ]
    bundle = skytile.export(
        model, tmp_path / "b", frame="320x256", tiles="1x1", imgsz=320, candidates=120, **options
    )
    manifest, frame = bundle.manifest, scene(0, (320, 256))
    assert (len(manifest.classes), manifest.head, manifest.batch, manifest.notes) == (
        max(class_of) + 1,
        "sparse",
        None,
        [],
    )
    # With an IoU of 1 nothing is suppressed, so its words can be grouped first.
    found = theirs.predict(frame, imgsz=(256, 320), conf=1e-9, iou=1.0, max_det=2000, verbose=False)[0].boxes
    rows = as_rows(frame, found.xyxy.numpy(), found.conf, np.take(class_of, found.cls.int()))
    (ours,), _ = skytile.load(bundle).backend.infer(frame[None], np.ones(len(manifest.classes), np.float32))
    assert_agreement([(as_rows(frame, ours[:, :4], ours[:, 4], ours[:, 5]), rows)])
    for precision in ("fp32", "fp16") if form == "new words" else ():
        assert len(build_engine(bundle, precision)) > 2e6


def dense_clip_shares(network, folder, frame, words):
    """The method again, on transformers' own layers, with the last block's attention by hand."""
    import torch
    from transformers import AutoTokenizer, CLIPImageProcessor

    unit, tower = torch.nn.functional.normalize, network.vision_model
    pixels = CLIPImageProcessor(do_resize=False, do_center_crop=False)(makers.rgb(frame), return_tensors="pt")
    sentences = [template.format(word) for word in words for template in clip.TEMPLATES]
    tokens = AutoTokenizer.from_pretrained(folder)(sentences, padding=True, return_tensors="pt")
    with makers.quietly():
        outputs = network(**tokens, **pixels, interpolate_pos_encoding=True, output_hidden_states=True)
        last, before = tower.encoder.layers[-1], outputs.vision_model_output.hidden_states[-2][0]
        attention, normed = last.self_attn, last.layer_norm1(before)
        q, k, v = (
            each(normed).unflatten(1, (4, 16)).transpose(0, 1)
            for each in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        mixed = sum(torch.nn.functional.scaled_dot_product_attention(each, each, v) for each in (q, k, v))
        features = unit(
            network.visual_projection(
                tower.post_layernorm(attention.out_proj(mixed.transpose(0, 1).flatten(1)))
            )
        )
        likeness = features @ unit(outputs.text_embeds.unflatten(0, (len(words), -1)).mean(1)).T
        return (50 * (likeness[1:] - 0.3 * likeness[0])).softmax(1).T.reshape(len(words), 10, 12).numpy()


@pytest.mark.slow
@pytest.mark.transformers
def test_clip_segments_by_its_prompts_and_stability_scores_the_masks(cli, tmp_path, build_engine):
    network, frame = makers.small_clip(tmp_path / "clip"), scene(0, (192, 160))
    options = {"frame": "192x160", "tiles": "1x1", "imgsz": 192, "precision": "fp32,fp16"}
    bundle = skytile.export(tmp_path / "clip", tmp_path / "b", prompts="road,tree|bush,jetty", **options)
    assert bundle.manifest.classes == ["background", "road", "tree", "jetty"]
    shares = dense_clip_shares(
        network, tmp_path / "clip", frame, ["background", "road", "tree", "bush", "jetty"]
    )
    expected = [shares[0].clip(0.1), shares[1], shares[2:4].max(axis=0), shares[4]]
    (ours,) = skytile.load(bundle).backend.infer(frame[None], None)
    np.testing.assert_allclose(np.exp(ours[0]), expected, atol=1e-3)
    assert np.ptp(expected, axis=(1, 2)).max() > 0.02
    for precision in ("fp32", "fp16"):
        assert len(build_engine(bundle, precision)) > 1e5

    for folder in ("frames", "scene"):
        (tmp_path / folder).mkdir()
    np.savetxt(tmp_path / "scene/camera-intrinsics.txt", [[200, 0, 96], [0, 200, 80], [0, 0, 1]])
    for index in range(3):
        cv2.imwrite(str(tmp_path / f"frames/{index}.png"), frame)
        cv2.imwrite(str(tmp_path / f"scene/{index}.depth.png"), np.full((160, 192), 5000, np.uint16))
        np.savetxt(tmp_path / f"scene/{index}.pose.txt", np.eye(4))
    assert cli("run", bundle.folder, tmp_path / "frames", "--out", tmp_path / "run").code == 0
    assert cli("stability", tmp_path / "run", "--scene", tmp_path / "scene", "--json").json["flicker"] == 0
