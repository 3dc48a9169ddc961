"""The manual's `bash` and `python` examples, run against a built wheel outside the checkout.

`sh` blocks need the reader's own files or models, so they are not run.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        code
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
    ]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("newcomer")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--target",
            folder / "site",
            ROOT,
        ],
        check=True,
    )
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = os.environ | {
        "PYTHONPATH": str(folder / "site"),
        "PATH": f"{folder / 'site/bin'}:{os.environ['PATH']}",
    }
    return lambda *command: (
        subprocess.run(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    )


def test_the_shell_examples_run(installed):
    assert '"verdict": "hallucinated"' in installed("bash", "-ec", "\n".join(blocks("bash")))


def test_the_python_examples_run(installed):
    output = installed(
        sys.executable,
        "-c",
        "\n".join([*blocks("python"), "import haludet; print(haludet.__file__)"]),
    )
    assert "hallucinated" in output and "newcomer" in output.splitlines()[-1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
