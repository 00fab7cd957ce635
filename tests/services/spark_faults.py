"""Imported by executors, it spoils the tasks of a stage as the local property `fault` says."""

import os
import signal
import threading
import time
from pathlib import Path

from meander._tasks import Worker
from pyspark import TaskContext

run_soundly = Worker.run


def parent_of(process):
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


def kill_executor_at_first_file(table, known):
    """This process is a child of PySpark's daemon, whose parent is the test's own executor."""
    executor = parent_of(os.getppid())
    assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
    while set(table.glob("*.parquet")) == known:
        time.sleep(0.001)
    (table.parent / "killed").touch()
    os.kill(executor, signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


def run(worker, task, **keywords):
    context = TaskContext.get()
    fault, _, table = (context.getLocalProperty("fault") or "").partition(" ")
    is_writing = context.getLocalProperty("spark.job.description").endswith(("writing", "patching"))
    if fault == "kill" and is_writing and context.partitionId() == context.attemptNumber() == 0:
        arguments = Path(table), set(Path(table).glob("*.parquet"))
        killer = threading.Thread(target=kill_executor_at_first_file, args=arguments)
        killer.start()
        run_soundly(worker, task, **keywords)
        killer.join()
    outcome = run_soundly(worker, task, **keywords)
    if fault == "twice" and context.attemptNumber() == 0:
        raise OSError("the outcome was lost")
    if fault == "fail" and is_writing and context.partitionId() == 1:
        raise OSError("this task never reports")
    return outcome


Worker.run = run
