"""Run the fuzz targets, and report what each did. `make fuzz` builds them and calls this."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "python"))

from seeds import MAX_BYTES, write_seeds  # noqa: E402

TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c"))


def fuzz(target, options):
    """Run one target until its time is up or an input fails. Return whether none did."""
    log = options.build / f"{target}.log"
    command = [options.build / "tests" / f"fuzz_{target}", options.build / "corpus" / target]
    command += [folder for folder in [HERE / "findings" / target] if folder.is_dir()]
    command += [f"-max_total_time={options.seconds}", f"-seed={options.seed}", "-timeout=60"]
    command += [f"-max_len={MAX_BYTES}", "-print_final_stats=1"]
    command += [f"-artifact_prefix={options.build}/{target}-"]
    started = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    text = log.read_text(errors="replace")
    runs = re.search(r"number_of_executed_units: (\d+)", text)
    count = int(runs[1]) if runs else 0
    print(
        f"{target:16} {'FAILED' if status else 'passed'} {time.monotonic() - started:6.0f} s"
        f" {usage.ru_utime + usage.ru_stime:6.0f} s of CPU {count:12,} inputs",
        *(text.splitlines()[-70:] if status else []),
        sep="\n",
        flush=True,
    )
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder made with MEANDER_FUZZ")
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)}; default: all")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--seed", type=int, default=0, help="start afresh from this random seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target named {unknown.pop()}")
    if options.seed:
        shutil.rmtree(options.build / "corpus", ignore_errors=True)
    write_seeds(options.build / "corpus")
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda target: fuzz(target, options), options.targets or TARGETS))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
