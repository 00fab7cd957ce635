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

BRIEF_RUNS = {"tasks": 400}  # Each of its inputs is a whole operation.
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c"))


def fuzz(target, options):
    """Run one target until its time is up or an input fails. Return whether none did."""
    log = options.build / f"{target}.log"
    command = [options.build / "tests" / f"fuzz_{target}", options.corpus / target]
    command += [folder for folder in [HERE / "findings" / target] if folder.is_dir()]
    # Comparisons would feed addresses, which differ from run to run, into the mutations.
    brief = [f"-runs={BRIEF_RUNS.get(target, 2000)}", "-seed=1", "-reload=0", "-use_cmp=0"]
    command += brief if options.brief else [f"-max_total_time={options.seconds}"]
    command += [f"-max_len={MAX_BYTES}", "-timeout=60", "-print_final_stats=1"]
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
    parser.add_argument("--brief", action="store_true", help="a short search from a fixed seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target named {unknown.pop()}")
    options.corpus = options.build / ("brief-corpus" if options.brief else "corpus")
    if options.brief:
        shutil.rmtree(options.corpus, ignore_errors=True)
    write_seeds(options.corpus)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda target: fuzz(target, options), options.targets or TARGETS))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
