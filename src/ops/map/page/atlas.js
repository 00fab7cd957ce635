// The data that ../page.c wrote, and the questions that the page asks of it. Cubes are numbered
// through all files. A column's `spans` hold two mark numbers for each cube.
"use strict";

const OPEN = -1, ONLY_NULLS = -2; // In place of a mark number.
const RANK_UNITS = 1e9;

class Atlas {
  constructor(json) {
    Object.assign(this, JSON.parse(json));
    this.cubeCount = 0;
    for (const file of this.files) {
      file.first = this.cubeCount;
      file.end = this.cubeCount += file.cubes.length / 3;
    }
    for (const column of this.columns) {
      let rank = 0;
      column.ranks = Float64Array.from(column.rankSteps, (step) => (rank += step) / RANK_UNITS);
      column.coordinates = Float64Array.from(column.coordinates);
      column.spans = Int32Array.from(column.spans);
    }
  }

  // A version's age is its position in `versions`.
  filesAt(age) {
    return this.files.filter((file) => file.newest <= age && age <= file.oldest);
  }

  cube(file, number) {
    const at = 3 * (number - file.first);
    return { rows: file.cubes[at], bytes: file.cubes[at + 1] };
  }

  // A query has its SQL, a range of coordinates for some columns, and a flag for each cube it reads.
  givenQuery() {
    if (this.where === null) return null;
    const reads = new Uint8Array(this.cubeCount);
    for (const { first, end, cubes } of this.files)
      for (let cube = first; cube < end; cube++) reads[cube] = cubes[3 * (cube - first) + 2];
    const narrowed = this.columns.filter((column) => column.window);
    return { sql: this.where, ranges: new Map(narrowed.map((each) => [each, each.window])), reads };
  }

  queryOf(ranges) {
    const reads = new Uint8Array(this.cubeCount).fill(1), conditions = [];
    for (const [column, [low, high]] of ranges) {
      const { spans, coordinates, labels, kind } = column, scale = new Scale(column);
      // Infinite marks are drawn at finite coordinates.
      const exact = kind === "number" ? labels : coordinates;
      const first = countWhile(exact, (at) => Number(at) < low);
      const end = countWhile(exact, (at) => Number(at) <= high);
      for (let cube = 0; cube < reads.length; cube++) {
        const min = spans[2 * cube], max = spans[2 * cube + 1];
        if (min === ONLY_NULLS || min >= end || (max !== OPEN && max < first)) reads[cube] = 0;
      }
      conditions.push(`${column.sql} BETWEEN ${scale.literal(low)} AND ${scale.literal(high)}`);
    }
    return { sql: conditions.join("\nAND "), ranges, reads };
  }

  // The totals of every version, by age. `query` may be null.
  totals(query) {
    const totals = this.versions.map(() => (
      { files: 0, cubes: 0, rows: 0, stagedRows: 0, filesRead: 0, cubesRead: 0, rowsRead: 0 }));
    for (const file of this.files) {
      let rows = 0, rowsRead = 0, cubesRead = 0;
      for (let cube = file.first; cube < file.end; cube++) {
        const count = file.cubes[3 * (cube - file.first)], isRead = query ? query.reads[cube] : 0;
        rows += count;
        rowsRead += isRead * count;
        cubesRead += isRead;
      }
      for (let age = file.newest; age <= file.oldest; age++) {
        const total = totals[age];
        total.files++;
        total.cubes += file.end - file.first;
        total.rows += rows;
        total.stagedRows += file.revision ? 0 : rows;
        total.filesRead += cubesRead > 0;
        total.cubesRead += cubesRead;
        total.rowsRead += rowsRead;
      }
    }
    return totals;
  }
}
