"""The quickstart runs outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def wheel(folder):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_quickstart_runs_on_an_installed_copy(source, tmp_path):
    site = tmp_path / "site"
    run(*PIP, "install", *OFFLINE, "--target", site, source(tmp_path))
    shutil.copy(ROOT / "examples/quickstart.py", tmp_path)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "from sessiontree.storage.migrate import MIGRATIONS; print(MIGRATIONS)"
    assert Path(run(sys.executable, "-c", where, **outside).strip()).is_relative_to(site)
    assert (site / "sessiontree/py.typed").exists()

    output = run(sys.executable, "quickstart.py", **outside)
    assert "Before compaction: generation 0" in output
    assert "After compaction: generation 1" in output
    assert "+- assistant: Just delete the test." in output
    assert "Another process reads the same tree" in output
