from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
HIT_UAV = SHARED / "data" / "hit-uav"
SHARED_ONNX = SHARED / "models" / "hit-uav-yolov8n-p2.onnx"
SHARED_PT = SHARED_ONNX.with_suffix(".pt")
