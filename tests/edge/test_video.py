import re
import struct
from contextlib import closing, suppress

import av
import cv2
import numpy as np
import pytest

from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.sources import open_source, sample_frames
from skytile_edge.sources.clocks import Timeline
from skytile_edge.sources.seeking import VideoSeeker
from skytile_edge.sources.video import open_container
from tests.toys import scene
from tests.videos import cut, write_video

FORMS = [
    ("a.mp4", {"movflags": "faststart"}),
    ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
    ("a.mkv", {}),
    ("a.avi", {"codec": "mjpeg"}),
    ("a.avi", {"codec": "mpeg4"}),
    ("a.ts", {}),
    ("a.h264", {}),
]


@pytest.mark.parametrize(("name", "options"), [*FORMS, ("Flug 12:30 ü.MP4", {})])
def test_a_whole_video_gives_every_frame_at_its_time(tmp_path, name, options):
    frames = list(open_source(write_video(tmp_path / name, fps=25, **options)).frames)
    assert [frame.name for frame in frames] == [
        f"{name.rpartition('.')[0]}_f{index:06d}.jpg" for index in range(20)
    ]
    np.testing.assert_allclose([frame.t for frame in frames], np.arange(20) / 25, atol=1e-3)
    assert np.abs(frames[5].image.astype(int) - scene(5)).mean() < 15


@pytest.mark.parametrize("share", [0.47, 0.87])
@pytest.mark.parametrize(("name", "options"), FORMS)
def test_a_cut_video_gives_its_frames_and_then_says_so(tmp_path, name, options, share):
    path = write_video(tmp_path / name, **options)
    whole = list(open_source(path).frames)
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    intact = sum(start <= path.stat().st_size * share for start in starts[1:])
    kept = []
    with pytest.raises(DamagedSourceError, match="cut short"):
        kept.extend(open_source(cut(path, share)).frames)
    assert 0 < intact <= len(kept)
    for before, after in zip(whole[:intact], kept, strict=False):
        np.testing.assert_array_equal(before.image, after.image)


@pytest.mark.parametrize(
    ("firsts_s", "size"),
    [
        ((0, 0, 0), (192, 144)),
        ((0, 0, 0), (96, 80)),
        ((900, 1, 1.6), (192, 144)),
        ((0, 0.6, 9000), (192, 144)),
    ],
)
def test_time_goes_on_where_the_encoder_started_again(tmp_path, firsts_s, size):
    parts = [
        write_video(
            tmp_path / "part.ts",
            size=size if number else (192, 144),
            fps=25,
            draw=lambda index, size, number=number: scene(20 * number + index, size),
            first_s=first_s,
        ).read_bytes()
        for number, first_s in enumerate(firsts_s)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    frames = []
    with suppress(DamagedSourceError):  # the packets' counters start again too
        frames.extend(each.copy() for each in open_source(tmp_path / "a.ts").frames)
    np.testing.assert_allclose([frame.t for frame in frames], np.arange(60) / 25, atol=1e-3)
    with closing(VideoSeeker(tmp_path / "a.ts")) as seeker:
        for index in (59, 3, 45, 21, 19, 20, 40, 0):
            np.testing.assert_array_equal(seeker.pixels(index, frames[index].t), frames[index].image)


def test_a_gap_in_a_video_is_kept_and_one_wild_timestamp_moves_no_other():
    timeline = Timeline(10)
    stamps = [0, 0.1, 30, 30.1, 500, 30.3, 30.4]
    assert [timeline(stamp, is_key=False) for stamp in stamps] == stamps


def test_raw_h264_that_states_no_rate_has_no_known_times(tmp_path):
    stated = write_video(tmp_path / "a.h264").read_bytes()
    bare_header = bytes.fromhex("000000016764000cacb20609c8")  # the same, with no video usability information
    (tmp_path / "b.h264").write_bytes(re.sub(b"\0\0\0\1\x67.+?(?=\0\0\0\1)", bare_header, stated, flags=re.S))
    assert [each.time_unknown for each in open_source(tmp_path / "a.h264").frames] == [False] * 20
    assert [each.time_unknown for each in open_source(tmp_path / "b.h264").frames] == [True] * 20


def test_an_avi_with_b_frames_is_in_order(tmp_path):
    with av.open(tmp_path / "a.avi", "w") as container:
        stream = container.add_stream("libx264", 25, {"bf": "2", "b_strategy": "0"})
        for picture in (*(av.VideoFrame.from_ndarray(scene(), format="bgr24") for _ in range(12)), None):
            container.mux(stream.encode(picture))
    times = [frame.t for frame in open_source(tmp_path / "a.avi").frames]
    np.testing.assert_allclose(times, np.arange(12) / 25, atol=1e-3)


def test_an_mp4_that_lost_its_index_is_explained(tmp_path):
    with pytest.raises(DamagedSourceError, match="before its index was written"):
        open_source(cut(write_video(tmp_path / "a.mp4"), 0.5))


def test_a_trailer_after_a_whole_mp4_is_no_damage(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes() + b"maker's notes, not a box")
    assert len(list(open_source(path).frames)) == 20


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_tags_that_are_not_utf_8_do_no_harm(tmp_path, name):
    content = write_video(tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content.replace(b"Lavf", b"L\xe4\xff\xfe"))
    assert len(list(open_source(tmp_path / name).frames)) == 20
    with open_container(tmp_path / name) as container:
        assert any(tag.startswith("L") and not tag.isascii() for tag in container.metadata.values())


def test_a_phone_video_is_turned_upright(tmp_path):
    content = bytearray(write_video(tmp_path / "a.mp4").read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 0x10000, 0, -0x10000, 0)  # a quarter turn clockwise
    (tmp_path / "a.mp4").write_bytes(content)
    first = next(open_source(tmp_path / "a.mp4").frames)
    assert np.abs(first.image.astype(int) - np.rot90(scene(), -1)).mean() < 12


@pytest.mark.parametrize(
    ("name", "content"), [("notes.txt", b"some text\n" * 200), ("a.mp4", b""), ("a.bin", b"\1" * 999)]
)
def test_other_files_are_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="not an image or a video"):
        open_source(tmp_path / name)


def test_a_sample_is_spread_over_the_video(tmp_path):
    sample = sample_frames(write_video(tmp_path / "a.mp4"), 4)
    nearest = [
        min(range(20), key=lambda index: np.abs(image.astype(int) - scene(index)).mean()) for image in sample
    ]
    assert nearest == [0, 5, 10, 15]


def test_a_cover_picture_that_comes_first_is_passed_over(tmp_path):
    def atom(kind, *parts):
        return (8 + sum(map(len, parts))).to_bytes(4, "big") + kind + b"".join(parts)

    picture = atom(
        b"data", (13).to_bytes(4, "big"), bytes(4), cv2.imencode(".jpg", scene()[:64, :80])[1].tobytes()
    )
    handler = atom(b"hdlr", bytes(8), b"mdirappl", bytes(9))
    cover = atom(b"udta", atom(b"meta", bytes(4), handler, atom(b"ilst", atom(b"covr", picture))))
    media, _, index = write_video(tmp_path / "a.mp4", 12).read_bytes().rpartition(b"moov")
    (tmp_path / "a.mp4").write_bytes(media[:-4] + atom(b"moov", cover, index))
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert container.streams.video[0].codec_context.width == 80
    assert [frame.size for frame in open_source(tmp_path / "a.mp4").frames] == [(192, 144)] * 12
