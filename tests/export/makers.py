"""Each family's files as its maker writes them, and the maker's own predictions to hold a bundle against."""

import json
import sys
import warnings
from contextlib import contextmanager

import cv2
import numpy as np

import skytile
from benchmarks.agreement import as_rows, twins
from benchmarks.recipe import recipe
from benchmarks.untrained import fit_batch_norms
from skytile_edge.boxes import area, class_iou
from skytile_export.models.pixels import PRESETS
from tests.paths import fetched

NAMES = ["car", "boat", "tent"]


@contextmanager
def quietly():
    import torch

    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        yield


def to_onnx(module, inputs, path, opset, **options):
    import torch

    with quietly():
        torch.onnx.export(module.eval(), inputs, str(path), opset_version=opset, dynamo=False, **options)
    return path


def rgb(frame):
    return np.ascontiguousarray(frame[:, :, ::-1])


def each_box_once(rows):
    return rows[np.sort(np.unique(rows[:, :4], axis=0, return_index=True)[1])]


def assert_agreement(pairs, fewest=100, **how):
    found = np.concatenate([twins(ours, theirs, **how) for ours, theirs in pairs])
    print(f"{found.sum()} of {len(found)} boxes agree")
    assert len(found) >= fewest
    assert found.mean() >= 0.99


def agreed_both_ways(ours, theirs):
    theirs = theirs[area(theirs) > 0]  # Ultralytics keeps boxes that lay wholly in the padding
    same = class_iou(ours, theirs) >= 0.9
    return np.array([same.any(axis=1).sum(), same.any(axis=0).sum()]), np.array([len(ours), len(theirs)])


def assert_like_the_recipe(bundle, model, frames, conf=0.25, **predict):
    detector = skytile.load(bundle, tiles="2x2", merge="nms", conf=conf)
    width, height = bundle.manifest.input_size
    pairs = [
        agreed_both_ways(
            detector(frame).rows,
            recipe(model, frame, imgsz=(height, width), rect=False, conf=conf, **predict),
        )
        for frame in frames
    ]
    agreed, boxes = np.sum(pairs, axis=0)
    assert boxes.min() >= 5
    assert (agreed >= 0.99 * boxes).all(), (agreed, boxes)


def yolox():
    """YOLOX-Nano's widths, and a function from a frame to its own rows."""
    import torch

    sys.path.insert(0, str(fetched("yolox-0.3.0")))
    try:
        from yolox.models import YOLOPAFPN, YOLOX, YOLOXHead
        from yolox.utils import postprocess

        # Its package for data would pull in pycocotools.
        source = (fetched("yolox-0.3.0") / "yolox/data/data_augment.py").read_text()
        exec(compile(source, "data_augment.py", "exec"), augment := {})
    finally:
        sys.path.pop(0)
    torch.manual_seed(0)
    network = YOLOX(YOLOPAFPN(0.33, 0.25, depthwise=True), YOLOXHead(len(NAMES), 0.25, depthwise=True)).eval()
    fit_batch_norms(network, PRESETS["none"].in_colours("bgr"))
    for layer in (*network.head.reg_preds, *network.head.obj_preds):
        layer.weight.data /= 8  # or boxes would be from a hair's width to the frame's, and most would score 1

    def predict(frame, input_hw):
        network.head.decode_in_inference = True
        planes, scale = augment["preproc"](frame, input_hw)
        with quietly():
            found = postprocess(network(torch.from_numpy(planes)[None]), len(NAMES), 0.01, 0.5)[0].numpy()
        return as_rows(frame, found[:, :4] / scale, found[:, 4] * found[:, 5], found[:, 6])

    return network, predict


def rf_detr():
    """RF-DETR Nano. Its last layers start as zeros, which would give every query one score."""
    import torch
    from rfdetr import RFDETRNano

    torch.manual_seed(0)
    model = RFDETRNano(pretrain_weights=None, num_classes=len(NAMES), device="cpu")
    network = model.model.model
    with quietly():
        torch.nn.init.normal_(network.bbox_embed.layers[-1].weight, std=0.02)
        network.class_embed.bias[-1] = -20  # as training leaves the unused slot
    return model


def small_detr(kind, folder, side=320):
    """transformers' D-FINE or RT-DETRv2 with a small backbone, saved with its processor."""
    import torch
    import transformers as tf

    torch.manual_seed(0)
    common = {"id2label": dict(enumerate(NAMES)), "decoder_layers": 2, "num_queries": 100}
    if kind == "d_fine":
        stages = {
            "stem_channels": [3, 16, 16],
            "stage_in_channels": [16, 32, 64, 128],
            "stage_mid_channels": [16, 16, 32, 64],
            "stage_out_channels": [32, 64, 128, 256],
            "stage_num_blocks": [1] * 4,
            "stage_numb_of_layers": [2] * 4,
        }
        backbone = tf.HGNetV2Config(hidden_sizes=[32, 64, 128, 256], out_indices=[2, 3, 4], **stages)
        config = tf.DFineConfig(backbone_config=backbone, encoder_in_channels=[64, 128, 256], **common)
    else:
        backbone = tf.RTDetrResNetConfig(
            hidden_sizes=[32, 64, 128, 256],
            embedding_size=32,
            depths=[1] * 4,
            layer_type="basic",
            out_indices=[2, 3, 4],
        )
        config = tf.RTDetrV2Config(backbone_config=backbone, encoder_in_channels=[64, 128, 256], **common)
    network = tf.AutoModelForObjectDetection.from_config(config, attn_implementation="eager").eval()
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    fit_batch_norms(network)
    processor = tf.RTDetrImageProcessor(size={"height": side, "width": side})
    for part in (network, processor):
        part.save_pretrained(folder)
    return network, processor


def transformers_rows(network, processor, frame):
    with quietly():
        outputs = network(**processor(images=rgb(frame), return_tensors="pt"))
    (found,) = processor.post_process_object_detection(outputs, threshold=0, target_sizes=[frame.shape[:2]])
    return as_rows(frame, *(found[key].numpy() for key in ("boxes", "scores", "labels")))


def as_d_fine_exports(network, path, side=320):
    """With the second input, the three outputs and the opset of its makers' script."""
    import torch
    from torchvision.ops import box_convert

    class Deployed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, images, sizes):
            outputs = self.network(images)
            boxes = box_convert(outputs.pred_boxes, "cxcywh", "xyxy") * sizes.repeat(1, 2)[:, None]
            scores, pairs = outputs.logits.sigmoid().flatten(1).topk(200)
            queries = pairs // len(NAMES)
            return pairs - queries * len(NAMES), boxes.gather(1, queries[..., None].repeat(1, 1, 4)), scores

    inputs = ["images", "orig_target_sizes"]
    return to_onnx(
        Deployed(),
        (torch.rand(1, 3, side, side), torch.tensor([[side, side]])),
        path,
        16,
        input_names=inputs,
        output_names=["labels", "boxes", "scores"],
        dynamic_axes={name: {0: "N"} for name in inputs},
    )


def small_clip(folder, embedding=32):
    """Random weights, and a tokeniser that spells each word out."""
    import torch
    import transformers as tf

    letters = list("abcdefghijklmnopqrstuvwxyz.'")
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    torch.manual_seed(0)
    tower = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    ends = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1, "pad_token_id": len(tokens) - 1}
    config = tf.CLIPConfig(
        text_config=tower | ends | {"vocab_size": len(tokens)},
        vision_config=tower | {"image_size": 128, "patch_size": 16},
        projection_dim=embedding,
    )
    network = tf.CLIPModel(config).eval()
    network.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    return network


def photos():
    """Colour photos of people and a bus, each also mirrored."""
    from skytile_edge.libraries import offline_ultralytics

    images = [cv2.imread(str(path)) for path in sorted(offline_ultralytics().ASSETS.glob("*.jpg"))]
    return images + [cv2.flip(image, 1) for image in images]
