import pytest
from typer.testing import CliRunner
from wire_parts import until

from roomears.cli.app import app
from roomears.common.errors import InputError
from roomears.common.rig import load_rig


def test_init_lists_the_nodes_of_a_running_network(network, tmp_path):
    coordinator = network.coordinator()
    line = ["init", "--coordinator", str(network.address), "--key", str(network.key.path), "--array", "ps3-eye"]
    line += ["--out", str(tmp_path / "rig.toml")]
    with pytest.raises(InputError, match="No node has joined"):
        CliRunner().invoke(app, line, catch_exceptions=False)
    network.node("küche")
    until(lambda: coordinator.told("küche"))
    assert "roomears coordinator" in CliRunner().invoke(app, line, catch_exceptions=False).output
    assert [(node.name, node.array) for node in load_rig(tmp_path / "rig.toml").nodes] == [("küche", "ps3-eye")]
