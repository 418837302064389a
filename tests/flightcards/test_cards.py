import re

import pytest

from skytile_edge.formats.spreadsheets import read_flight_log
from skytile_flightcards.card import read_card, shipped_cards
from skytile_flightcards.errors import CardError
from skytile_flightcards.occluder import Occluder
from skytile_flightcards.plan import cleared, plan_flight
from skytile_flightcards.sticks import Gains, Sticks, read_stick_log
from tests.paths import SHARED

CLEAN = """steps:
  - takeoff
  - climb: 150
  - hover: 60
  - turn: -90
  - move: {forward_cm: 200}
  - land
"""


def plan(tmp_path, text, **settings):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    return cleared(plan_flight(read_card(tmp_path / "a.yaml", settings), Gains(), read_flight_log), None)


def between(*steps, top=""):
    return top + "steps:\n" + "".join(f"  - {step}\n" for step in ("takeoff", *steps, "land"))


def test_the_studys_cards_are_shipped():
    assert shipped_cards() == [
        "calibrate",
        "far-orbit",
        "hover-pairs",
        "multi-target",
        "negatives",
        "paired-orbit",
        "size-sweep",
    ]


def test_a_plan_has_its_time_battery_ceiling_and_reach(tmp_path):
    flight = plan(tmp_path, CLEAN)
    seconds = 8 + (70 / 35 + 2) + 60 + (90 / 31 + 2) + (200 / 40 + 1) + (150 / 50 + 3)
    assert (flight.seconds, flight.battery_pct, flight.ceiling_cm) == (pytest.approx(seconds), 50, 250)
    assert (flight.path[-1].x_cm, flight.path[-1].y_cm, flight.reach_cm) == pytest.approx(
        (0, -200, 200), abs=1e-6
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace(" ", "\u00a0"),
        "---\n# my card\n\n" + CLEAN.replace("land", "land:"),
        CLEAN.replace("150", "1,5 m").replace("60", "1 min").replace("-90", "−90°").replace("200", "0200cm"),
        CLEAN.replace("climb: 150", "climb:\n      height-cm: '150'"),
    ],
)
def test_a_card_as_people_type_it(tmp_path, text):
    assert plan(tmp_path, text).steps == plan(tmp_path, CLEAN).steps


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_card_in_one_of_notepads_other_encodings_is_refused_with_the_cause(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text(CLEAN.replace("-90", "-90°"), encoding)
    with pytest.raises(CardError, match="is not UTF-8 text"):
        read_card(tmp_path / "a.yaml")


def test_parameters_and_loops():
    flight = plan_flight(
        read_card("Size_Sweep", {"heights-cm": "100, 300", "hold_s": 2}), Gains(), read_flight_log
    )
    assert [str(step) for step in flight.steps] == [
        "takeoff",
        "climb height_cm 100",
        "mark 100 cm",
        "hover seconds 2",
        "climb height_cm 300",
        "move forward_cm -500",
        "mark 300 cm",
        "hover seconds 2",
        "land",
    ]


def test_an_orbit_keeps_its_distance_and_comes_back(tmp_path):
    path = plan(tmp_path, between("orbit: {radius_cm: 200, direction: Left}")).path
    assert [((pose.x_cm - 200) ** 2 + pose.y_cm**2) ** 0.5 for pose in path] == pytest.approx(
        [200] * len(path)
    )
    assert (path[10].y_cm, path[-1].reach_cm, path[-1].heading_deg) == pytest.approx((-200, 0, 360), abs=1e-6)


def test_the_studys_standoff():
    assert Occluder(percent=75).min_standoff_cm(200) == pytest.approx(230, abs=5)
    assert [Occluder(percent=share).width_mm for share in (25, 50, 75)] == [54, 108, 162]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (between("hovver: 3"), "line 3, step 2 (hovver): there is no such step. Did you mean hover?"),
        (
            between("climb: 2"),
            "line 3, step 2 (climb): height_cm is '2'; it should be greater than or equal to 50",
        ),
        (between("climb: 5 ft"), "expected a number in cm or m or mm"),
        (between("climb: 1,500"), "decimals or thousands"),
        (between("climb: .nan"), "expected a number"),
        (between("climb"), "height_cm is missing"),
        (between("climb: {heigth_cm: 100}"), "Did you mean height_cm?"),
        (between("hover: 600"), "less than or equal to 120"),
        (between("move: 100"), "say which way"),
        (between("move: {right_cm: 900}"), "less than or equal to 500"),
        (
            between(*["move: {right_cm: 400}"] * 4),
            "line 6, step 5 (move): it goes over 1500 cm from takeoff",
        ),
        (between(*["hover: 100"] * 3), "a battery gives 240"),
        (between("climb: 300", top="ceiling_cm: 320\n"), "set ceiling_cm at least 50 cm above"),
        (between("climb: 300", "orbit: 200", top="occluder: 50%\n"), "Make the radius at least 353 cm"),
        (
            between("climb: $hight", top="parameters: {height: 1}\n"),
            "$hight is not a parameter. Did you mean height?",
        ),
        (between("land", "takeoff"), "only the first step may be takeoff"),
        (between("replay: gone.csv"), "gone.csv does not exist"),
        (between("climb:\n    height_cm: 100"), "indent its settings further"),
        (
            between("{repeat: 99, steps: [{repeat: 99, steps: [{repeat: 99, steps: [mark]}]}]}"),
            "over 500 steps",
        ),
        (between("wait: a: b"), "line 3: this is not YAML"),
        ("steps: [{hover: 1}, land]", "the first step must be takeoff"),
        ("steps: [takeoff, {hover: 1}]", "the last step must be land"),
        (CLEAN + CLEAN, "line 8: steps is given twice"),
        ("ceiling: 300\n" + CLEAN, "Did you mean ceiling_cm?"),
        ("about: nothing", "expected `steps:`"),
        ("", "should hold lines of"),
        ("steps: &a [*a]", "nested over 20 deep"),
        pytest.param("#" * 70_000, "over 64 kB", id="too long"),
    ],
)
def test_a_wrong_card_is_refused_with_the_file_the_step_and_the_fix(tmp_path, text, message):
    with pytest.raises(CardError, match=re.escape(message)) as refusal:
        plan(tmp_path, text)
    assert str(refusal.value).startswith(str(tmp_path / "a.yaml"))


LOG = """t_rel,lr,fb,ud,yaw
0.0,0,0,0,0
0.5,40,0,0,0
0.75,40,0,0,0
1.0,0,0,0,-40
5.0,0,20,0,0
5.5,0,0,0,0
5.6,0,0,0,0
"""
RUNS = ((0.5, Sticks(lr=40)), (4.0, Sticks()), (0.5, Sticks(fb=20)))


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        "\ufeffMy flight\r\n\r\n"
        + LOG.replace(",", ";").replace(".", ",").replace("\n", ";;\r\n;;;;\r\n").upper(),
        LOG.replace(",", "\t").rstrip(),
        LOG.replace(",", ", ").replace("-", "−"),
        LOG + "5.7,0,",
    ],
)
def test_a_stick_log_as_people_save_it_and_a_hole_in_it_is_a_hover(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_stick_log(tmp_path / "a.csv", 0, None, read_flight_log) == RUNS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOG.replace("20", "100"), "a stick is at 100 at t_rel 5"),
        (LOG.replace("0.75", "0,75"), "line 4: got 6 cells under 5 columns"),
        (LOG.replace("0.75", "#N/A"), "line 4: t_rel is '#N/A'"),
        (LOG.replace("0.75", "0.25"), "goes back from 0.5 to 0.25"),
        (LOG.replace("yaw", "turn"), "no header with t_rel,lr"),
        ("t_rel,lr,fb,ud,yaw\n" + "".join(f"{t / 4},0,0,-40,0\n" for t in range(20)), "sinks below 50 cm"),
        ("t_rel,lr,fb,ud,yaw\n" + "".join(f"{t / 4},0,60,0,0\n" for t in range(200)), "over 1500 cm"),
    ],
)
def test_an_unsafe_replay_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(CardError, match=f"step 2 .replay.*{re.escape(message)}"):
        plan(tmp_path, between("replay: a.csv"))


@pytest.mark.shared
def test_a_published_stick_log_replays_its_turn(tmp_path):
    log = SHARED / "data" / "socc" / "S4_park_paircleanH_20260818_182230.replay.excerpt.csv"
    assert plan(tmp_path, between(f"replay: {log}")).path[-1].heading_deg == pytest.approx(27, abs=2)


def test_the_command_lists_checks_and_draws(cli, tmp_path):
    assert all(name in cli("cards").out for name in shipped_cards())
    shown = cli("cards", "paired-orbit", "--set", "occlusion_pct=75", "--set", "height_cm=200").out
    assert all(
        text in shown for text in ("162 mm wide", "standoff at 200 cm up: 233 cm", "reach 600 cm", "*S*")
    )
    (tmp_path / "mine.yaml").write_text(cli("cards", "negatives", "--yaml").out)
    assert cli("cards", tmp_path / "mine.yaml", "--json").json["cards"][0]["ceiling_cm"] == 350
    wrong = cli("cards", "size-swep")
    assert (wrong.code, wrong.err) == (
        2,
        "error: size-swep is neither a file nor a shipped card. Did you mean size-sweep?\n",
    )


ALIASES = ", ".join(["&a0 [x]", *(f"&a{n} [{f'*a{n - 1},' * 10}]" for n in range(1, 12))])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"? [{ALIASES}]\n: 1", "a name is a list"),
        (f"about: [{ALIASES}]", "over 20000 values"),
        (f"about: [&a {'x' * 9000}{', *a' * 9000}]", "through its aliases"),
        (
            "steps: [{each: [xxxxx], steps: "
            + f'[{{each: ["{"$each" * 99}"], steps: ' * 6
            + "[land]"
            + "}]" * 7,
            "letters",
        ),
        (
            "steps: [{each: [xxxxx], steps: "
            + f"[{{each: [[{'$each,' * 99}]], steps: " * 6
            + "[land]"
            + "}]" * 7,
            "letters",
        ),
    ],
    ids=["key", "values", "text", "each", "lists"],
)
def test_a_card_that_unfolds_without_end_is_refused(tmp_path, text, message):
    with pytest.raises(CardError, match=message):
        plan(tmp_path, text)
