import pytest

import skytile
from skytile.demo import MODEL

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def orbit(tmp_path_factory):
    """Three vehicles that hide one another in turn, from take-off to landing."""
    card = tmp_path_factory.mktemp("orbit") / "card.yaml"
    steps = "takeoff, {climb: 140}, {orbit: {radius_cm: 300, laps: 1}}, land"
    card.write_text(f"target_cm: 300\ntargets: 3\nsteps: [{steps}]")
    flight = skytile.fly(card, card.parent, sim=True, yes=True, time_scale=8, quiet=True)
    return skytile.export(MODEL, card.parent / "bundle"), flight.recording


@pytest.mark.parametrize("track", [True, False])
def test_the_targets_of_a_simulated_orbit_are_counted_exactly(orbit, tmp_path, track):
    found = skytile.objects(skytile.run(*orbit, tmp_path / "run", track=track), min_sightings=3)
    assert found.counts == {"rc_car": 1, "atv_sherp": 1, "truck_peterbilt": 1}
    assert all(each.crop.is_file() for each in found)
