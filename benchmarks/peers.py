"""The peers of `skyleaf trees`, each as a whole process: python -m benchmarks.peers NAME MOSAIC FOLDER.

Their networks are untrained, so they find nothing, which is their fastest case; unless FOLDER/model holds
a Skyleaf yolov8s-seg model, whose weights and threshold SAHI then takes.
"""

import json
import os
import sys
from pathlib import Path

os.environ["YOLO_OFFLINE"] = "true"
os.environ["YOLO_AUTOINSTALL"] = "false"


def prepare(_: str, folder: str) -> None:
    """Save YOLOv8s-seg with one class, for PyTorch and for OpenVINO."""
    from skyleaf.quiet import block_telemetry

    block_telemetry()
    from safetensors.torch import load_file
    from ultralytics import YOLO
    from ultralytics.nn.tasks import SegmentationModel

    yolo = YOLO("yolov8s-seg.yaml")
    yolo.model = SegmentationModel("yolov8s-seg.yaml", nc=1)
    yolo.model.task = "segment"
    if (trained := Path(folder, "model/trainable.safetensors")).exists():
        yolo.model.load_state_dict({k.removeprefix("net."): v for k, v in load_file(trained).items()})
    yolo.save(Path(folder, "yolo.pt"))
    YOLO(Path(folder, "yolo.pt")).export(format="openvino", imgsz=640)


def sahi(mosaic: str, weights: Path) -> None:
    from skyleaf.quiet import block_telemetry

    block_telemetry()
    import torch
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    from skyleaf.inference.runtime import cores

    card = weights.parent / "model/card.json"
    threshold = json.loads(card.read_text())["threshold"] if card.exists() else 0.3
    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=str(weights), device="cpu", confidence_threshold=threshold
    )
    # Ultralytics would keep one core idle.
    model.model.add_callback("on_predict_start", lambda _: torch.set_num_threads(cores()))
    slices = {
        "slice_height": 640,
        "slice_width": 640,
        "overlap_height_ratio": 0.2,
        "overlap_width_ratio": 0.2,
    }
    result = get_sliced_prediction(mosaic, model, perform_standard_pred=False, verbose=0, **slices)
    finds = [[*find.bbox.to_xyxy(), find.score.value] for find in result.object_prediction_list]
    (weights.parent / "finds.json").write_text(json.dumps(finds, default=float))


def deepforest(mosaic: str, _: str) -> None:
    from deepforest.main import deepforest
    from torchvision.models.detection import retinanet_resnet50_fpn

    network = retinanet_resnet50_fpn(weights=None, weights_backbone=None, num_classes=1, score_thresh=1.0)
    model = deepforest(
        model=network, config_args={"model": {"name": None}, "num_classes": 1, "label_dict": {"Tree": 0}}
    )
    model.predict_tile(path=mosaic)


PEERS = {
    "prepare": prepare,
    "sahi-pytorch": lambda mosaic, folder: sahi(mosaic, Path(folder, "yolo.pt")),
    "sahi-openvino": lambda mosaic, folder: sahi(mosaic, Path(folder, "yolo_openvino_model")),
    "deepforest": deepforest,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
