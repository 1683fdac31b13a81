"""`spancost demo` runs outside the checkout, from each way of installing."""

import os
import subprocess
import sys
from pathlib import Path

from e2e.environments import PROJECT

# Worked out in tests/cli/test_demo.py.
TOTALS = ("$0.0116016  4 calls", "$0.001844  2 calls")


def uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def demo_from(requirement: str, folder: Path) -> subprocess.CompletedProcess[str]:
    venv = folder / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, requirement)
    ours = ("OTEL_", "SPANCOST_", "PYTHON")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return subprocess.run(
        [venv / ("Scripts" if os.name == "nt" else "bin") / "spancost", "demo"],
        cwd=folder,
        env=variables | {"PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )


def test_a_wheel_with_the_demo_extra_runs_the_real_client(tmp_path: Path) -> None:
    uv("build", "--wheel", "--out-dir", tmp_path, PROJECT)
    (wheel,) = tmp_path.glob("*.whl")
    done = demo_from(f"spancost[demo] @ {wheel.as_uri()}", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(total in done.stdout for total in TOTALS)


def test_a_plain_install_from_git_runs_the_demo(tmp_path: Path) -> None:
    done = demo_from(f"git+{PROJECT.as_uri()}", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "spancost[demo]" in done.stderr
    assert all(total in done.stdout for total in TOTALS)
