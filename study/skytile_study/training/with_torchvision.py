"""Trains the Faster R-CNN arm: ResNet50-FPN, with horizontal flips alone, as the study did."""

import io
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d

from skytile_edge.boxes import area
from skytile_edge.declaration import StrPath
from skytile_edge.errors import LOG, InputError, gist
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.spreadsheets import write_sheet
from skytile_edge.run_boxes import Boxes
from skytile_edge.sources.image_files import read_image
from skytile_scoring.boxes.matching import Matcher
from skytile_scoring.boxes.mean_ap import mean_ap
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import LabelSet
from skytile_scoring.labels.pairing import pair_frames
from skytile_study.training.images import training_images
from skytile_study.training.recipe import EPOCH_COLUMNS, Recipe, best_epoch

_RATE_AN_IMAGE, _WARM_UP_STEPS = 0.02 / 16, 500  # torchvision's own reference rate


def build(classes: int, imgsz: int, weights: StrPath | None) -> Any:
    """Pretrained batch norms are frozen; new ones must learn."""
    backbone = resnet_fpn_backbone(
        backbone_name="resnet50",
        weights=None,
        norm_layer=FrozenBatchNorm2d if weights else torch.nn.BatchNorm2d,
        trainable_layers=3 if weights else 5,
    )
    model = FasterRCNN(backbone, classes + 1, min_size=imgsz, max_size=imgsz, box_score_thresh=0.001)
    if weights:
        try:
            given = torch.load(weights, map_location="cpu", weights_only=True)
            fresh = {name: value.clone() for name, value in model.state_dict().items()}
            for name in [name for name in given if name in fresh and given[name].shape != fresh[name].shape]:
                del given[name]
            missing = model.load_state_dict(given, strict=False).missing_keys
        except Exception as error:  # unpickling can raise anything
            raise InputError(
                f"{weights} is not torchvision's Faster R-CNN weights ({gist(error)})."
            ) from None
        if len(missing) > len(fresh) / 2:
            raise InputError(f"{weights} is not for fasterrcnn_resnet50_fpn: few of its names match.")
    return model


class _Frames(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, data: Path, split: str, labels: LabelSet) -> None:
        self._paths = training_images(data, split)
        folder = Path(os.path.commonpath([path.parent for path in self._paths]))
        names = [path.relative_to(folder).as_posix() for path in self._paths]
        pairs = pair_frames(names, folder.as_posix(), labels.frames, labels.folder)
        self._index_of = {image: index for index, image in pairs.items()}
        self._boxes, self._flips = labels.boxes, split == "train"

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> tuple[Any, dict[str, Any]]:
        image = read_image(self._paths[index])[:, :, ::-1]
        boxes = self._boxes[self._boxes.frame == self._index_of.get(index, -1)]
        boxes = boxes[area(boxes.xyxy) > 0]
        xyxy = boxes.xyxy
        if self._flips and torch.rand(1) < 0.5:
            image, xyxy = image[:, ::-1], xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
        return torch.from_numpy(image.transpose(2, 0, 1).copy()) / 255, {
            "boxes": torch.from_numpy(xyxy * (image.shape[1::-1] * 2)).float(),
            "labels": torch.from_numpy(boxes.class_id + 1),
        }


def train(recipe: Recipe, folder: Path) -> None:
    """Goes on from `weights/last.pt` where there is one."""
    labels = read_labels(recipe.data)
    last = folder / "weights" / "last.pt"
    names = [labels.names[index] for index in sorted(labels.names)]
    device = recipe.device or ("cuda" if torch.cuda.is_available() else "cpu")
    device = f"cuda:{device}" if device.isdigit() else device
    torch.manual_seed(recipe.seed)
    model = build(len(names), recipe.imgsz, recipe.weights).to(device)
    learning = [each for each in model.parameters() if each.requires_grad]
    optimiser = torch.optim.SGD(learning, 1.0, momentum=0.9, weight_decay=1e-4)
    history = []
    if last.exists():
        saved = torch.load(last, map_location=device, weights_only=False)
        model.load_state_dict(saved["model"].state_dict())
        optimiser.load_state_dict(saved["optimiser"])
        history = saved["history"]
    training, validation = (
        torch.utils.data.DataLoader(
            _Frames(recipe.data, split, labels),
            recipe.batch,
            split == "train",
            num_workers=recipe.workers,
            collate_fn=list,
        )
        for split in ("train", "val")
    )
    last.parent.mkdir(exist_ok=True)
    while len(history) < recipe.epochs and len(history) - best_epoch(history) < recipe.patience:
        torch.manual_seed(recipe.seed + len(history))
        loss = _run_epoch(model, optimiser, training, recipe, len(history), device)
        history.append((len(history) + 1, loss, *_validate(model, validation, device)))
        checkpoint = {"model": model, "names": names, "imgsz": recipe.imgsz}
        if best_epoch(history) == len(history):
            _save(checkpoint, last.with_name("best.pt"))
        _save(checkpoint | {"optimiser": optimiser.state_dict(), "history": history}, last)
        rows = (dict(zip(EPOCH_COLUMNS, row, strict=True)) for row in history)
        write_sheet(folder / "results.csv", EPOCH_COLUMNS, rows)
        LOG.info("Epoch %d: loss %.4f, mAP50 %.4f, mAP50-95 %.4f", *history[-1])


def _run_epoch(model: Any, optimiser: Any, batches: Any, recipe: Recipe, epoch: int, device: str) -> float:
    model.train()
    total = 0.0
    for step, batch in enumerate(batches, start=epoch * len(batches)):
        decay = (1 + math.cos(math.pi * step / (recipe.epochs * len(batches)))) / 2
        warm_up = min(1, (step + 1) / _WARM_UP_STEPS)
        optimiser.param_groups[0]["lr"] = _RATE_AN_IMAGE * recipe.batch * warm_up * decay
        targets = [{name: value.to(device) for name, value in target.items()} for _, target in batch]
        loss: Any = sum(model([image.to(device) for image, _ in batch], targets).values())
        if not torch.isfinite(loss):
            raise FloatingPointError("the loss is not finite")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        total += loss.item()
    return total / len(batches)


def _validate(model: Any, batches: Any, device: str) -> tuple[float, float]:
    model.eval()
    found, truth = [], []
    with torch.no_grad():
        for batch in batches:
            found += model([image.to(device) for image, _ in batch])
            truth += [target | {"scores": torch.ones(len(target["labels"]))} for _, target in batch]
    map50, map50_95 = mean_ap(Matcher(_boxes(found), _boxes(truth)))
    return map50 or 0.0, map50_95 or 0.0


def _boxes(frames: list[dict[str, Any]]) -> Boxes:
    xyxy, score, label = (
        torch.cat([each[key] for each in frames]).cpu().numpy() for key in ("boxes", "scores", "labels")
    )
    frame = np.repeat(range(len(frames)), [len(each["labels"]) for each in frames])
    return Boxes(frame, xyxy.astype(float), score.astype(float), label - 1)


def _save(checkpoint: dict[str, Any], path: Path) -> None:
    content = io.BytesIO()
    torch.save(checkpoint, content)
    write_atomic(path, content.getvalue())
