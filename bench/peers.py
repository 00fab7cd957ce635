"""One peer's rewrite of one table, as a process of its own that imports only that peer."""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path

Job = argparse.Namespace


def duckdb_rewrite(job: Job, sort: bool) -> None:
    import duckdb

    order = f"order by {', '.join(job.partition + job.columns)}" if sort else ""
    options = f"format parquet, compression zstd, compression_level 1, row_group_size {job.group}"
    if job.partition:
        options += f", partition_by ({job.partition[0]}), overwrite_or_ignore"
    target = job.target if job.partition else job.target / "all.parquet"
    with duckdb.connect(config={"threads": job.threads}) as connection:
        connection.execute(
            f"copy (from read_parquet($files) {order}) to '{target}' ({options})",
            {"files": f"{job.source}/**/*.parquet"},
        )


def polars_rewrite(job: Job, sort: bool) -> None:
    os.environ["POLARS_MAX_THREADS"] = str(job.threads)
    import polars as pl

    rows = pl.scan_parquet(job.source, hive_partitioning=bool(job.partition))
    rows = rows.sort(job.partition + job.columns) if sort else rows
    rows.sink_parquet(
        pl.PartitionBy(job.target, key=job.partition, include_key=False)
        if job.partition
        else job.target / "all.parquet",
        compression="zstd",
        compression_level=1,
        row_group_size=job.group,
    )


def delta_rs_z_order(job: Job) -> None:
    os.environ["TOKIO_WORKER_THREADS"] = str(job.threads)
    from deltalake import DeltaTable, WriterProperties

    properties = WriterProperties(
        compression="ZSTD", compression_level=1, max_row_group_size=job.group
    )
    DeltaTable(job.target).optimize.z_order(job.columns, writer_properties=properties)


def spark_optimize(job: Job, liquid: bool) -> None:
    """Prints the seconds of the statement alone, since Spark's start is not part of the work."""
    import time

    from spark_session import delta_spark

    spark = delta_spark(f"local[{job.threads}]")
    spark.conf.set("spark.sql.parquet.compression.codec", "zstd")
    spark.conf.set("parquet.compression.codec.zstd.level", "1")
    spark.conf.set("parquet.block.row.count.limit", str(job.group))
    table, columns = f"delta.`{job.target}`", ", ".join(job.columns)
    if liquid:
        spark.sql(f"alter table {table} cluster by ({columns})")
    started = time.perf_counter()
    spark.sql(f"optimize {table} " + ("" if liquid else f"zorder by ({columns})")).collect()
    print(json.dumps({"seconds": time.perf_counter() - started}))


PEERS: dict[str, Callable[[Job], None]] = {
    "DuckDB sort": lambda job: duckdb_rewrite(job, sort=True),
    "Polars sort": lambda job: polars_rewrite(job, sort=True),
    "delta-rs z_order": delta_rs_z_order,
    "Spark ZORDER BY": lambda job: spark_optimize(job, liquid=False),
    "Spark liquid": lambda job: spark_optimize(job, liquid=True),
    "DuckDB copy": lambda job: duckdb_rewrite(job, sort=False),
    "Polars copy": lambda job: polars_rewrite(job, sort=False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path, help="an empty folder, or a Delta table to change")
    parser.add_argument("--columns", nargs="+", required=True)
    parser.add_argument("--partition", nargs="*", default=[])
    parser.add_argument("--group", type=int, required=True, help="rows in a row group")
    parser.add_argument("--threads", type=int, required=True)
    job = parser.parse_args()
    PEERS[job.peer](job)


if __name__ == "__main__":
    main()
