"""A runner whose workers are in this process, for testing tasks without a cluster."""

import functools

from package import meander

from meander._tasks import Worker, run_with  # isort: skip


class Cluster:
    """Runs operations by tasks. Override `attempts` to play with how each task is run."""

    def __init__(self, task_size="20KB", workers=3, parts=3):
        self.settings = {"task_size": task_size, "workers": workers}
        self.part_count = parts
        self.worker = Worker({"threads": 2})
        self.stages = []
        self.rows = self.combine = None

    def attempts(self, stage, number, attempt):
        """The outcomes to hand in for one task, which `attempt()` runs."""
        return [attempt()]

    def calls(self, stage):
        if not stage.takes_rows:
            return [{"task": stage.prefix + own, "combine": self.combine} for own in stage.tasks]
        stage.expect_parts(self.part_count)
        size = self.rows.num_rows // self.part_count + 1
        task = stage.prefix + stage.tasks[0]
        return [
            {
                "task": task,
                "rows": self.rows.slice(min(part * size, len(self.rows)), size),
                "part": part,
            }
            for part in range(self.part_count)
        ]

    def __call__(self, stage):
        calls = self.calls(stage)
        self.stages.append((stage.name, len(calls)))
        for number, call in reversed(list(enumerate(calls))):
            for outcome in self.attempts(stage, number, functools.partial(self.worker.run, **call)):
                stage.accept(outcome)

    def run(self, operation, *arguments, **keywords):
        operation = functools.partial(operation, *arguments)
        return run_with(self, operation, **self.settings, **keywords)

    def merge(self, table, rows, on, **keywords):
        self.rows = rows
        self.combine = keywords["combine"] if callable(keywords.get("combine")) else None
        return self.run(table.merge, rows.slice(0, 0), on, **keywords)

    def append(self, location, rows, **keywords):
        self.rows = rows
        return self.run(meander.Table(location).append, rows.slice(0, 0), **keywords)

    def scan(self, table, **keywords):
        """A scan for each task."""
        tasks = []
        operation = functools.partial(table._run, "divide_scan", **keywords, **self.settings)
        run_with(lambda stage: tasks.extend(stage.prefix + own for own in stage.tasks), operation)
        return [self.worker.scan(task) for task in tasks]
