"""The long forms of the fault sweeps and of the kills."""

import subprocess

from killing import Ordeal
from support import BUILD


def test_every_step_of_every_operation_fails_safely():
    subprocess.run([BUILD / "tests" / "test_fault_sweeps", "0"], check=True)


def test_500_kills_beside_delta_rs_lose_and_repeat_no_row(tmp_path):
    ordeal = Ordeal(tmp_path, seed=2)
    ordeal.endure(kills=500)
    assert set(ordeal.kills) == set(Ordeal.PLANS)
