"""Meander's jobs on a Spark cluster, and a Spark data source.

Each job plans on the driver, runs the library's tasks on executors, and commits once. Executors
need this package, in the driver's release, and the table's storage.
"""

try:
    import pyspark  # noqa: F401
except ImportError as error:
    raise ImportError("meander.spark needs PySpark; install Meander's `spark` extra") from error

from ._jobs import create_index, merge, optimize, refresh_index
from ._source import MeanderDataSource, register

__all__ = ["MeanderDataSource", "create_index", "merge", "optimize", "refresh_index", "register"]
