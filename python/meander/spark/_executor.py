"""What runs in an executor's Python processes."""

import importlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyspark import TaskContext

from .._tasks import Worker
from ..errors import CorruptError, Error, InvalidError, UnsupportedError

_RESOURCES = ("threads", "memory", "temp_dir")
_workers: dict[tuple[Any, ...], Worker] = {}


@dataclass
class Report:
    """What a task sends back."""

    outcome: bytes = b""
    warnings: list[str] = field(default_factory=list)
    error: Error | None = None
    """One that another attempt would meet too. Others are raised, so that Spark tries again."""


class Executor:
    """The settings for tasks, on their way from the driver."""

    def __init__(self, settings: Mapping[str, Any], imports: Iterable[str]) -> None:
        self._resources = {name: settings.get(name) for name in _RESOURCES}
        self._imports = list(imports)

    def import_modules(self) -> None:
        for name in self._imports:
            importlib.import_module(name)

    def worker(self) -> Worker:
        """This process's worker."""
        self.import_modules()
        context = TaskContext.get()
        folders = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")
        defaults = {
            "threads": context.cpus() if context else None,
            "temp_dir": folders[os.getpid() % len(folders)] or None,
        }
        settings = defaults | {k: v for k, v in self._resources.items() if v is not None}
        key = tuple(settings.items())
        if key not in _workers:
            _workers.clear()
            _workers[key] = Worker(settings)
        return _workers[key]

    def run(self, task: bytes, **keywords: Any) -> Report:
        worker = self.worker()
        try:
            return Report(worker.run(task, **keywords), worker.take_warnings())
        except (InvalidError, UnsupportedError, CorruptError) as error:
            return Report(warnings=worker.take_warnings(), error=error)

    def run_on_partition(self, task: bytes, schema: Any, batches: Iterator[Any]) -> Report:
        """Run a task that takes rows, on those of the Spark task at hand."""
        context = TaskContext.get()
        first = list(itertools.islice(batches, 1))
        raised: list[BaseException] = []
        rows = pa.RecordBatchReader.from_batches(
            first[0].schema if first else schema,
            _noting_failure(itertools.chain(first, batches), raised.append),
        )
        try:
            return self.run(task, rows=rows, part=context.partitionId() if context else 0)
        finally:
            if raised:
                raise raised[0]


def _noting_failure(items: Iterator[Any], note: Callable[[BaseException], None]) -> Iterator[Any]:
    """Arrow would keep only an exception's text."""
    try:
        yield from items
    except Exception as error:
        note(error)
        raise
