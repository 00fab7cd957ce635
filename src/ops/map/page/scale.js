// A column's axis. A coordinate is a number, milliseconds since 1970, or a mark's position for
// text. A place runs from 0 to 1 along the whole axis. ../scale.c is this file's twin.
"use strict";

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const MONTH = 30.436875 * DAY;
const TIME_STEPS = [
  SECOND, 5 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE,
  HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY,
];
const LAST_TIME = 8.64e15; // What a Date can hold.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// How many of the first items pass a test that only the first ones pass.
function countWhile(items, test) {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Follows the line through the points (from[i], to[i]), and stays at its ends.
function interpolate(from, to, at) {
  const high = countWhile(from, (each) => each <= at), low = high - 1;
  if (high === 0) return to[0];
  if (high === from.length) return to[low];
  return to[low] + (to[high] - to[low]) * ((at - from[low]) / (from[high] - from[low]));
}

// The least of 1, 2, 5, 10, 20 and so on, fractions too, that is at least `width`.
function roundStep(width) {
  const power = 10 ** Math.floor(Math.log10(width));
  return power * ([1, 2, 5].find((digit) => width / power <= digit) ?? 10);
}

function nextMonth(time, width) {
  const months = width / MONTH;
  const step = [1, 3, 6, 12].find((each) => months <= each) ?? 12 * roundStep(months / 12);
  const date = new Date(Math.ceil(time / DAY) * DAY);
  const number = date.getUTCFullYear() * 12 + date.getUTCMonth() + (date.getUTCDate() > 1);
  return new Date(0).setUTCFullYear(0, Math.ceil(number / step) * step, 1);
}

class Scale {
  constructor(column) {
    this.column = column;
    this.first = column.coordinates[0] ?? 0;
    this.last = column.coordinates.at(-1) ?? 0;
    this.markPlaces = column.byRank ? column.ranks : column.coordinates.map((at) => this.place(at));
  }

  place(coordinate) {
    const { column, first, last } = this;
    if (first === last) return 0.5;
    if (column.byRank) return interpolate(column.coordinates, column.ranks, coordinate);
    return (coordinate - first) / (last - first);
  }

  coordinate(place) {
    const { column, first, last } = this;
    if (column.byRank && first < last) return interpolate(column.ranks, column.coordinates, place);
    return first + clamp(place, 0, 1) * (last - first);
  }

  // A round coordinate near `from`, of a roundness that suits steps of `width`. `round` is
  // Math.ceil or Math.floor.
  rounded(from, width, round) {
    const { kind, decimals } = this.column;
    if (kind === "text") return round(from);
    if (kind === "number") {
      const finest = decimals < 0 ? Math.max(Math.abs(from) * 1e-12, 1e-300) : 10 ** -decimals;
      const step = roundStep(Math.max(width, finest));
      return Number((round(from / step) * step).toPrecision(15));
    }
    const step = TIME_STEPS.find((each) => each >= Math.max(width, kind === "date" ? DAY : 0));
    if (step) return round(from / step) * step;
    return (round === Math.ceil && nextMonth(from, width)) || round(from / DAY) * DAY;
  }

  text(coordinate) {
    const { kind, labels } = this.column;
    if (kind === "text") return labels[coordinate];
    if (kind === "number") return String(coordinate);
    const time = new Date(clamp(coordinate, -LAST_TIME, LAST_TIME)).toISOString();
    return time.replace(/(T00:00:00|:00)?\.\d+Z$/, "").replace("T", " ");
  }

  literal(coordinate) {
    const text = this.text(coordinate), { kind, type } = this.column;
    return kind === "number" || type === "boolean" ? text : `'${text.replaceAll("'", "''")}'`;
  }

  // At most `count` ascending coordinates to label between two places.
  ticks(from, to, count) {
    const ticks = new Set(), step = (Math.min(to, 1) - Math.max(from, 0)) / count;
    for (let slot = 0; slot < count && this.column.labels.length; slot++) {
      const start = Math.max(from, 0) + slot * step, low = this.coordinate(start);
      // Uneven steps would leave wide gaps without the halving.
      const width = (this.coordinate(start + step) - low) / (this.column.byRank ? 2 : 1);
      const tick = this.rounded(low, width, Math.ceil);
      if (tick <= this.last && this.place(tick) <= to) ticks.add(tick);
    }
    return [...ticks].sort((a, b) => a - b);
  }

  // Round coordinates that take in two places, and about `slack` more on each side.
  range(from, to, slack) {
    const edge = (place, round) => {
      const width = (this.coordinate(place + slack) - this.coordinate(place - slack)) / 4;
      return this.rounded(this.coordinate(place), width, round);
    };
    return [edge(from, Math.floor), edge(to, Math.ceil)];
  }
}
