"""What a new user starts from: a copy of the repository, and an empty Python environment."""

import os
import shutil
import subprocess
import venv

from support import ROOT

# For installs that test the packaging and not the code, which then compiles several times faster.
UNOPTIMIZED = {"SKBUILD_CMAKE_BUILD_TYPE": "Debug"}


def copy_checkout(folder):
    """Make `folder` a repository of the working tree, uncommitted changes included."""
    ask = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(ask, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--no-gpg-sign", "-m", "Copy"]):
        subprocess.run([*git, *command], cwd=folder, check=True)
    return folder


def new_environment(folder):
    """The variables under which `pip`, `python` and `meander` are a new environment's."""
    venv.create(folder, with_pip=True)
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
