from fractions import Fraction

import av

from tests.toys import scene

QUICK_TO_LOAD = "--backend", "onnxruntime"
"""For a test of a source. OpenVINO takes longer to compile a toy than to run it."""


def write_video(path, frames=20, codec="libx264", size=(192, 144), fps=30, draw=scene, first_s=0, **options):
    with av.open(f"file:{path}", "w", options=options) as container:
        stream = container.add_stream(codec, fps, {"g": "1"} if codec != "libx264" else {"g": "2", "bf": "0"})
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index in range(frames):
            picture = av.VideoFrame.from_ndarray(draw(index, size), format="bgr24")
            picture.pts, picture.time_base = round(first_s * fps) + index, 1 / Fraction(fps)
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return path


def cut(path, share):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    return path
