"""Saves a run's frames with their boxes drawn, as images or as one video."""

from fractions import Fraction

import av
import cv2
from av.container import OutputContainer
from av.video.stream import VideoStream

from skytile_edge.boxes import Image
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sinks.drawing import draw_record
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_edge.sinks.trails import Trails

IMAGES = "annotated"
VIDEO = "annotated.mp4"
_BACKLOG = 4  # each is a whole frame in memory


def image_names(index: int, frame: str) -> tuple[str, str]:
    """And the name to take if that one is in use. a.png and a.jpg may both exist, so the suffix is added."""
    return (
        f"{IMAGES}/{frame}{'' if frame.lower().endswith('.jpg') else '.jpg'}",
        f"{IMAGES}/{frame}~{index}.jpg",
    )


class _Annotator(BaseSink[Finished]):
    backlog = _BACKLOG

    def __init__(self, output: Output) -> None:
        self._output, self._trails = output, Trails()

    def _draw(self, image: Image, record: FrameRecord) -> Image:
        return draw_record(image, record, self._trails.follow(record))

    def select(self, finished: Finished) -> Finished | None:
        return None if finished.frame.picture is None else finished

    def report(self, info: RunInfo) -> list[str]:
        slow = f"--annotate was too slow for {self.dropped} frames, and left them out. The run log has them."
        return [slow] * bool(self.dropped)


class AnnotatedImages(_Annotator):
    """Writes `annotated/<frame>` as JPEG."""

    def consume(self, item: Finished) -> None:
        frame = item.frame
        assert frame.image is not None
        picture = cv2.imencode(".jpg", self._draw(frame.image, item.record))[1].tobytes()
        self._output.add(image_names(frame.index, frame.name), picture)


class AnnotatedVideo(_Annotator):
    """Writes `annotated.mp4` at the frames' own times, in fragments that outlive a kill."""

    def __init__(self, output: Output, fps: float) -> None:
        output.check([VIDEO], force=True)
        super().__init__(output)
        self._fps = fps
        self._video: tuple[OutputContainer, VideoStream] | None = None
        self._last_ms = -1

    def consume(self, item: Finished) -> None:
        frame = item.frame
        assert frame.image is not None
        container, stream = self._video = self._video or self._open(frame.image)
        picture = av.VideoFrame.from_ndarray(self._draw(frame.image, item.record), format="bgr24")
        self._last_ms = picture.pts = max(self._last_ms + 1, round(frame.t * 1000))
        picture.time_base = Fraction(1, 1000)
        container.mux(stream.encode(picture))

    def close(self) -> None:
        if self._video:
            container, stream = self._video
            with container:
                container.mux(stream.encode(None))
            self._output.seal([VIDEO])

    def _open(self, image: Image) -> tuple[OutputContainer, VideoStream]:
        container = av.open(
            f"file:{self._output.begin(VIDEO).absolute()}",
            "w",
            options={"movflags": "frag_keyframe+empty_moov"},
        )
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "20", "g": "30"}
        stream = container.add_stream("libx264", Fraction(self._fps).limit_denominator(1001), options)
        stream.height, stream.width = (side + side % 2 for side in image.shape[:2])  # 4:2:0 needs even sides
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = Fraction(1, 1000)
        return container, stream
