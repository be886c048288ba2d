"""The tutorial's commands, run from the wheel, outside the checkout."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import wait_for

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def installed(tmp_path):
    """The scripts of an environment that has the wheel. Its dependencies are borrowed from ours."""
    source, environment = tmp_path / "source", tmp_path / "environment"
    for folder in ("labeler", "backends", "migrations", "templates"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source)
    shutil.rmtree(source)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin" / "python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        *tmp_path.glob("*.whl"),
    )
    # A folder named in a .pth file has its own .pth files ignored, and so our editable install.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    found = run(python, "-c", "import labeler.templates as x; print(x.__file__)", cwd=tmp_path)
    assert found.startswith(str(packages))
    return python.parent


@pytest.mark.usefixtures("brief_training")
def test_the_tutorial_runs_from_the_wheel(installed, tiny_variables, unused_studio, tmp_path):
    start, *steps = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    home = tmp_path / "home"
    shutil.copytree(unused_studio, home / "labeler-project" / "studio")  # spares its first start
    shell = {"PATH": f"{installed}:{os.defpath}", "BROWSER": "true"}
    options = {"cwd": home, "env": os.environ | shell}
    with (log := tmp_path / "up.log").open("w") as file:
        up = subprocess.Popen(["bash", "-c", f"exec {start}"], stdout=file, stderr=file, **options)
    try:
        wait_for(lambda: "Password" in log.read_text() or up.poll() is not None, 300)
        assert up.poll() is None, log.read_text()
        output = "".join(run("bash", "-ec", step, **options) for step in steps)
    finally:
        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0

    predictions = [json.loads(line) for line in output.splitlines() if line.startswith('{"')]
    assert [each["model"][:4] for each in predictions] == ["gmp-"] * 2 + ["teac"] * 2
    assert len((home / "labels.jsonl").read_text().splitlines()) == 48
    assert "<h1" in (home / "report.html").read_text()
    assert "Added 2 posts" in output
