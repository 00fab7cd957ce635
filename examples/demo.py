"""Cluster a year of generated taxi trips, and watch one query read less at each step."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

TABLE = "trips"
WEEKS = 52
CUBES = 256
BAR_WIDTH = 40
MAP_WIDTH, MAP_HEIGHT = 720, 640
SVG = "http://www.w3.org/2000/svg"
# Every pickup at one station, all year. Arrival order is of no help to this query.
QUERY = "longitude BETWEEN -73.997 AND -73.989 AND latitude BETWEEN 40.748 AND 40.753"

# Name, longitude, latitude, spread in degrees, share of pickups, usual distance in kilometres.
AREAS = [
    ("Midtown", -73.982, 40.756, 0.010, 0.32, 2.5),
    ("Downtown", -74.003, 40.722, 0.009, 0.20, 3.0),
    ("Upper East Side", -73.958, 40.774, 0.008, 0.16, 2.5),
    ("Upper West Side", -73.974, 40.788, 0.008, 0.11, 2.8),
    ("Brooklyn", -73.960, 40.685, 0.022, 0.09, 4.5),
    ("Queens", -73.900, 40.745, 0.025, 0.05, 5.0),
    ("LaGuardia", -73.872, 40.774, 0.002, 0.03, 14.0),
    ("JFK", -73.784, 40.645, 0.003, 0.04, 25.0),
]
TRIPS_BY_HOUR = np.array([4, 3, 2, 1, 1, 1, 3, 5, 6, 6, 6, 6, 7, 7, 7, 7, 7, 8, 9, 9, 8, 8, 7, 5])


def week_of_trips(random: np.random.Generator, week: int, first_id: int, count: int) -> pa.Table:
    """Trips in order of time, with rush hours, busy districts and a long tail of fares."""
    names, longitude, latitude, spread, share, usual_km = map(np.array, zip(*AREAS, strict=True))
    area = random.choice(len(AREAS), count, p=share)
    day = week * 7 + random.integers(7, size=count)
    hour = random.choice(24, count, p=TRIPS_BY_HOUR / TRIPS_BY_HOUR.sum())
    seconds = np.sort((day * 24 + hour) * 3600 + random.integers(3600, size=count))
    distance_km = usual_km[area] * random.lognormal(0, 0.5, count)
    fare = np.round((3 + 2.2 * distance_km) * 2) / 2
    pays_cash = random.random(count) < 0.25
    tip = np.round(fare * random.choice([0, 0.15, 0.2, 0.25], count), 2)
    pickup_time = np.datetime64("2024-01-01", "us") + seconds.astype("timedelta64[s]")
    return pa.table(
        {
            "trip_id": np.arange(first_id, first_id + count),
            "pickup_time": pa.array(pickup_time, pa.timestamp("us", "UTC")),
            "longitude": np.round(random.normal(longitude[area], spread[area]), 5),
            "latitude": np.round(random.normal(latitude[area], spread[area]), 5),
            "area": pa.array(names.tolist()).take(area),
            "distance_km": np.round(distance_km, 1),
            "fare": fare,
            "tip": pa.array(tip, mask=pays_cash),
            "payment": pa.array(["card", "cash"]).take(pays_cash.astype(np.int8)),
        }
    )


def write_trips(folder: Path, rows: int) -> None:
    """One Parquet file a week, as an ingest job would leave them."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(2024)
    for week in range(WEEKS):
        first, end = rows * week // WEEKS, rows * (week + 1) // WEEKS
        trips = week_of_trips(random, week, first, end - first)
        pq.write_table(trips, folder / f"week-{week + 1:02}.parquet")


@dataclass
class Meander:
    """The command line, run in the folder that holds the table."""

    program: Path
    folder: Path

    def output(self, *arguments: str) -> str:
        command = [str(self.program), *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def show(self, *arguments: str) -> None:
        print(f"\n$ meander {shlex.join(arguments)}", flush=True)
        start = time.perf_counter()
        print(self.output(*arguments), end="")
        print(f"({time.perf_counter() - start:.2f} s)")

    def measure(self) -> tuple[int, int]:
        """The rows that the query reads, and those that it finds."""
        plan = json.loads(self.output("explain", TABLE, "--where", QUERY, "--json"))
        return plan["rows_read"], int(self.output("scan", TABLE, "--where", QUERY, "--count"))


def draw_before_and_after(meander: Meander, path: Path) -> None:
    """The maps of the first version and the last, side by side."""
    arguments = [
        "map",
        TABLE,
        "--where",
        QUERY,
        "--scale",
        "value",
        "--format",
        "svg",
        "--output=-",
    ]
    maps = {
        "As written": meander.output(*arguments, "--version", "0"),
        "Optimized": meander.output(*arguments),
    }
    size = f"width='{2 * MAP_WIDTH}' height='{MAP_HEIGHT}'"
    parts = [f"<svg xmlns='{SVG}' {size} viewBox='0 0 {2 * MAP_WIDTH} {MAP_HEIGHT}'>"]
    for number, (title, picture) in enumerate(maps.items()):
        titled = re.sub(rf"{TABLE}, version \d+", title, picture)
        parts.append(f"<g transform='translate({number * MAP_WIDTH})'>{titled}</g>")
    path.write_text("\n".join([*parts, "</svg>\n"]), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meander", type=Path, default=Path("build/meander"), help="the program")
    parser.add_argument("--folder", type=Path, default=Path("build/demo"), help="for the table")
    parser.add_argument("--rows", type=int, default=4_000_000)
    options = parser.parse_args()
    table, rows = options.folder / TABLE, options.rows
    if rows < CUBES:
        parser.error(f"--rows must be at least {CUBES}")
    if table.exists():
        parser.error(f"{table} exists; remove it, or choose another --folder")
    meander = Meander(options.meander.resolve(), options.folder)

    print(f"Writing {rows:,} taxi trips to {table}, one Parquet file a week.", flush=True)
    write_trips(table, rows)
    layout = ["--columns", "longitude,latitude,pickup_time", "--cube-size", str(rows // CUBES)]
    meander.show("convert", TABLE, *layout)
    meander.show("explain", TABLE, "--where", QUERY)
    steps = {"As written": meander.measure()}
    meander.show("optimize", TABLE, "--fraction", "0.5")
    steps["Half optimized"] = meander.measure()
    meander.show("optimize", TABLE)
    steps["Optimized"] = meander.measure()
    meander.show("explain", TABLE, "--where", QUERY)

    print(f"\nPickups at one station: {QUERY}\n")
    print(f"{'':16}{'Rows found':>10}  {'Rows read':>10}")
    for name, (read, found) in steps.items():
        bar = "#" * round(BAR_WIDTH * read / rows)
        print(f"{name:16}{found:10,}  {read:10,} {read / rows:7.1%}  {bar}")
    if len({found for _, found in steps.values()}) != 1:
        sys.exit("The query's answer changed between the steps.")
    page, picture = options.folder / "map.html", options.folder / "before-after.svg"
    meander.output("map", TABLE, "--where", QUERY, "--output", page.name)
    draw_before_and_after(meander, picture)
    print(f"\nSee the change in {picture}, and open {page} to drag a query of your own.")
    print(f"{table} is an ordinary Delta table: Spark, DuckDB and Polars can read it.")


if __name__ == "__main__":
    main()
