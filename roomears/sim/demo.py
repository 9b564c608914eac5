"""The scene that `roomears demo` separates."""

from pathlib import Path

from roomears.sim.loudspeakers import SimLoudspeaker
from roomears.sim.rendering import render
from roomears.sim.scenario import load_scenario

DEMO_SCENARIO = Path(__file__).with_name("demo.toml")
TELEVISION = SimLoudspeaker(
    name="television",
    sound=["planets"],
    positions=[(0.3, 3.9, 1.0)],
    delay_s=0.08,
    offset_s=-2,
    drift_ppm=22,
    rate_hz=48000,
)


def render_demo(folder: Path, television: bool = False) -> Path:
    """Renders the demo into a new or empty folder, and returns the path of its rig."""
    scenario = load_scenario(DEMO_SCENARIO)
    return render(scenario.model_copy(update={"loudspeakers": [TELEVISION] * television}), folder).rig
