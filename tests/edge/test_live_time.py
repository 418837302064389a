"""A live frame's time, through holds, steps and drift."""

import numpy as np
import pytest

from skytile_edge.sources.clocks import ArrivalClock, PipelineClock, StreamClock

FPS, DELAY_S = 10, 0.05
TAKEN = 1000 + np.arange(3000) / FPS
SINCE = TAKEN - TAKEN[0]


def arrivals(from_s=0, held_s=0, drains=50):
    """Over a link with jitter, which holds the frames, and then sends `drains` times as fast as they come."""
    times = TAKEN + DELAY_S + np.random.default_rng(0).exponential(0.01, len(TAKEN))
    for index in range(round(from_s * FPS), len(times)):
        times[index] = max(times[index], TAKEN[0] + from_s + held_s + (SINCE[index] - from_s) / drains)
    return np.maximum.accumulate(times)


def follow(clock, stamps, times):
    """Each frame's `t`, and whether its time is known. Those that are must be right."""
    t, tied, is_known = np.array([clock(stamp, now) for stamp, now in zip(stamps, times, strict=True)]).T
    assert np.abs(tied - TAKEN - DELAY_S)[is_known > 0].max() < 0.15
    assert (np.diff(t) >= 0).all()
    return t, is_known > 0


@pytest.mark.parametrize("drains", [50, 3, 1.2])
def test_frames_that_were_held_keep_their_own_times(drains):
    t, is_known = follow(StreamClock(FPS), SINCE + 77, arrivals(20, 4, drains))
    assert t == pytest.approx(SINCE)
    assert is_known[12:].all()


@pytest.mark.parametrize("drains", [50, 3, 1.2])
@pytest.mark.parametrize("from_s", [0, 0.5])
def test_a_backlog_at_the_start_has_no_time_until_it_has_drained(from_s, drains):
    t, is_known = follow(StreamClock(FPS), SINCE, arrivals(from_s, 4, drains))
    assert t == pytest.approx(SINCE)
    assert (is_known[:40].any(), is_known[270:].all()) == (False, True)


@pytest.mark.parametrize("drains", [50, 3, 1.2])
@pytest.mark.parametrize("busy_s", [0.5, 1, 1.5, 3])
@pytest.mark.parametrize("read", [1, 3, 8])
def test_a_reader_that_is_kept_from_its_first_backlog_does_not_take_that_delay_for_the_least(
    read, busy_s, drains
):
    """As when the model loads. The frames then catch up, and pass the first one's delay on their way."""
    pause_s = np.where(np.arange(len(TAKEN)) >= read, busy_s, 0)
    times = np.maximum(arrivals(), TAKEN[0] + 1.5 + pause_s + SINCE / drains)
    assert follow(StreamClock(FPS), SINCE, times)[1][300:].all()


def test_a_link_that_sends_a_second_at_a_time_gets_its_time():
    times = TAKEN[0] + DELAY_S + np.ceil(SINCE)
    assert follow(StreamClock(FPS), SINCE, times)[1][70:].all()


@pytest.mark.parametrize("step_s", [-95_443.7, -100, -1.5, -0.3, 0.5, 1.5, 95_443.7])
@pytest.mark.parametrize("held_s", [0, 4])
def test_a_clock_is_followed_through_a_step_or_a_wrap(step_s, held_s):
    stamps = SINCE + np.where(SINCE >= 100, step_s, 0)
    t, is_known = follow(StreamClock(FPS), stamps, arrivals(100 if step_s < 0 else 90, held_s))
    assert (~is_known).sum() < 75
    assert t[-1] == pytest.approx(SINCE[-1], abs=held_s + 0.7)


@pytest.mark.parametrize("rate", [0.99, 0.999, 1.001, 1.01])
def test_a_clock_that_drifts_is_followed(rate):
    assert follow(StreamClock(FPS), SINCE * rate, arrivals(200, 4))[1].mean() > 0.99


def test_a_stream_that_never_catches_up_loses_its_time():
    times = arrivals() + np.where(SINCE >= 100, 4, 0)
    is_known = follow(StreamClock(FPS), SINCE, times)[1]
    assert (is_known[12:1500].all(), is_known[1600:].any()) == (True, False)


@pytest.mark.parametrize("drains", [50, 3, 1.5])
@pytest.mark.parametrize(("from_s", "stated_fps"), [(0, FPS), (20, FPS), (20, None), (200, 30)])
def test_with_no_timestamps_a_late_frame_has_no_time(from_s, stated_fps, drains):
    is_known = follow(ArrivalClock(stated_fps), [None] * len(TAKEN), arrivals(from_s, 4, drains))[1]
    assert is_known.mean() > 0.94


def test_a_pipelines_frames_are_counted_but_for_a_gap():
    clock, taken = PipelineClock(FPS), np.delete(np.arange(80), np.s_[30:60]) / FPS
    ahead = np.random.default_rng(0).integers(0, 3, len(taken)) / FPS
    times = [clock(position, 0).t for position in 5 + taken + ahead]
    assert times[:30] == pytest.approx(taken[:30])
    assert times[30:] == pytest.approx(taken[30:], abs=0.21)
