"""Spark with Delta Lake and this build's Meander, as tests/services/setup-spark.sh installs it."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyspark
from pyspark.sql import SparkSession

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = Path(os.environ.get("MEANDER_BUILD", ROOT / "build")).resolve() / "python"
JARS = Path(os.environ.get("MEANDER_SERVICES", ROOT / ".services")).resolve() / "spark"


def environment() -> dict[str, str]:
    """The variables with which Spark stays on this machine, and its workers find Meander."""
    paths = [str(PACKAGE), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {
        "PYTHONPATH": os.pathsep.join(paths),
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_SCALA_VERSION": "2.13",  # Or a local cluster looks for a source tree.
    }


def delta_spark(master: str, settings: Mapping[str, str] | None = None) -> Any:
    """A session on `master`, such as "local[2]" or "local-cluster[2,1,4096]"."""
    if not any(JARS.glob("delta-spark*.jar")):
        raise FileNotFoundError(f"{JARS} has no Delta Lake; run tests/services/setup-spark.sh")
    os.environ.update(environment())
    jars = os.pathsep.join([f"{Path(pyspark.__file__).parent}/jars/*", f"{JARS}/*"])
    usual = {
        "spark.driver.extraClassPath": jars,
        "spark.executor.extraClassPath": jars,
        "spark.driver.memory": "8g" if master.startswith("local[") else "2g",
        "spark.executorEnv.PYTHONPATH": os.environ["PYTHONPATH"],
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        "spark.databricks.delta.snapshotPartitions": "2",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.master(master)
    return builder.config(map=usual | dict(settings or {})).getOrCreate()
