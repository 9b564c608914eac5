"""The command lines under deploy/ are ones that the CLI accepts. deploy/check.sh runs them for real."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from roomears.cli.app import app

DEPLOY = Path(__file__).parents[2] / "deploy"
ODD = 'Zoë\'s "desk" 100% $HOME `id` \\n * #1'


def parsed(command, *arguments):
    return get_command(app).commands[command].make_context(command, list(arguments)).params


def found(pattern, file):
    matches = re.findall(pattern, (DEPLOY / file).read_text(), re.MULTILINE)
    assert matches
    return matches


@pytest.fixture
def launch(tmp_path):
    """Runs service.sh in an install whose `roomears` prints its cache and its arguments."""
    folder = tmp_path / "an install"
    (folder / "share/roomears-kernels").mkdir(parents=True)
    (folder / "share/roomears-kernels/a.nbi").touch()
    (folder / "bin").mkdir()
    (folder / "bin/roomears").write_text('#!/bin/sh\nprintf "%s\\n" "$NUMBA_CACHE_DIR" "$@"\n')
    (folder / "bin/roomears").chmod(0o755)
    script = shutil.copy(DEPLOY / "service.sh", folder / "bin/roomears-service")

    def launch(settings, *arguments):
        if settings is not None:
            (tmp_path / "settings").write_bytes(settings.encode())
        command, env = [script, tmp_path / "settings", *arguments], os.environ | {"TMPDIR": str(tmp_path)}
        return subprocess.run(command, env=env, capture_output=True, encoding="utf-8")

    return launch


def test_settings_reach_the_node_as_text(launch):
    (line,) = found(r"^ExecStart=\S+ \S+ (.*)", "systemd/roomears-node@.service")
    settings = f"# a note\n\n  --name={ODD}\r\n--device\n{ODD} "
    _, *arguments = launch(settings, *line.split()).stdout.splitlines()
    options = parsed(*arguments)
    assert (options["name"], options["device"], str(options["key"])) == (ODD, ODD, "%d/network.key")


def test_empty_settings_add_no_argument_and_the_kernels_are_a_copy(launch):
    (line,) = found(r"^ExecStart=\S+ \S+ (.*)", "systemd/roomears-coordinator.service")
    cache, *arguments = launch("", *line.split()).stdout.splitlines()
    assert parsed(*arguments)["rig"] is None
    assert (Path(cache) / "a.nbi").exists() and "an install" not in cache


@pytest.mark.parametrize("token", ["", "a-long-enough-token"])
def test_a_service_has_a_console_only_with_a_token_of_the_users(launch, monkeypatch, token):
    monkeypatch.setenv("ROOMEARS_CONSOLE_TOKEN", token)
    _, *arguments = launch("", "coordinator", "--out=out").stdout.splitlines()
    assert parsed(*arguments)["no_console"] == (not token)


def test_missing_settings_are_the_users_mistake(launch):
    run = launch(None, "node")
    assert run.returncode == 2 and "/settings must be a file" in run.stderr


def test_the_compose_commands_are_accepted():
    lines = found(r"command: \[(?:roomears-service, \S+|roomears), (.*)\]", "compose.yaml")
    coordinator, node, key = (line.split(", ") for line in lines)
    assert str(parsed(*coordinator)["out"]).startswith(*found(r"- results:(.*)", "compose.yaml"))
    assert parsed(*node, "--name=desk")["name"] == "desk"
    assert not parsed(*key)["replace"]


@pytest.mark.parametrize(
    ("file", "pattern", "command"),
    [
        ("ansible/inventory.example.yml", r"roomears_options: \[(.*)\]", ["coordinator", "--out=out"]),
        ("ansible/inventory.example.yml", r" options: \[(.*)\]", ["node", "--name=desk"]),
        ("ansible/templates/settings.conf.j2", r'"(--\w+=)"', ["node"]),
        ("ansible/tasks/configure.yml", r"'(--\w+=?)'", ["key"]),
    ],
)
def test_the_playbooks_options_are_accepted(file, pattern, command):
    options = [option for match in found(pattern, file) for option in match.split(", ")]
    options = [f"{option}text" if option.endswith("=") else option for option in options]
    assert {option[2:].split("=")[0].replace("-", "_") for option in options} <= parsed(*command, *options).keys()


@pytest.mark.parametrize("roles", [["nod"], ["node", "--all"]])
def test_an_unknown_role_installs_nothing(tmp_path, roles):
    run = subprocess.run([DEPLOY / "install.sh", tmp_path / "new", *roles], capture_output=True, text=True)
    assert run.returncode == 2 and "usage" in run.stderr and not (tmp_path / "new").exists()
