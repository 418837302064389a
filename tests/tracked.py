import json


def write_log(folder, frames, ids=None, fps=2, source="clip.mp4", classes=("person", "car"), step=1):
    """A run log of a 640×512 video, from each frame's rows."""
    folder.mkdir()
    (folder / "run.json").write_text(
        json.dumps({"format": 1, "classes": classes, "source": source, "ended": "complete"})
    )
    with (folder / "predictions.jsonl").open("w") as file:
        for n, rows in enumerate(frames):
            line = {
                "index": n * step,
                "frame": f"clip_f{n * step:06d}.jpg",
                "t": n / fps,
                "status": "ok",
                "size": [640, 512],
                "boxes": rows,
            }
            print(json.dumps(line | ({"track_id": ids[n]} if ids else {})), file=file)
    return folder
