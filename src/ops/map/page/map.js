// The plot: its state, how it is drawn, and what the pointer and the keys do.
"use strict";

const WHOLE_VIEW = [-0.03, 1.03]; // In places. Cubes with only nulls lie in the low margin.
const NULL_PLACES = [-0.024, -0.01];
const NARROWEST_VIEW = 1e-5;
const SHORTEST_DRAG = 4; // Pixels.

const atlas = new Atlas(byId("atlas").textContent);
const plot = byId("plot");

// One direction of the plot. `view` holds the places at its two ends.
class Axis {
  constructor(name, column) {
    this.name = name;
    this.size = 1;
    byId(`${name}-column`).append(...atlas.columns.map(
      (each) => element("option", each.indexed ? `${each.name} ★` : each.name)));
    byId(`${name}-column`).title = "★ marks an index column";
    byId(`${name}-column`).onchange = ({ target }) => this.show(atlas.columns[target.selectedIndex]);
    byId(`${name}-scale`).onchange = ({ target }) => {
      this.column.byRank = target.value === "rank";
      for (const axis of axes) if (axis.column === this.column) axis.show(this.column);
    };
    this.show(column);
  }

  show(column) {
    this.column = column;
    this.scale = new Scale(column);
    this.view = WHOLE_VIEW;
    byId(`${this.name}-column`).selectedIndex = atlas.columns.indexOf(column);
    byId(`${this.name}-scale`).value = column.byRank ? "rank" : "value";
    byId(`${this.name}-title`).textContent = column.name + (column.byRank ? " (by rank)" : "");
    redraw();
  }

  pixel(place) {
    const share = (place - this.view[0]) / (this.view[1] - this.view[0]);
    return Math.round((this.name === "x" ? share : 1 - share) * this.size);
  }

  place(pixel) {
    const share = this.name === "x" ? pixel / this.size : 1 - pixel / this.size;
    return this.view[0] + share * (this.view[1] - this.view[0]);
  }

  // Sets `starts` and `ends`, the pixels that each cube covers.
  project() {
    const { spans } = this.column, { markPlaces } = this.scale;
    this.starts ??= new Int32Array(atlas.cubeCount);
    this.ends ??= new Int32Array(atlas.cubeCount);
    for (let cube = 0; cube < atlas.cubeCount; cube++) {
      const low = spans[2 * cube], high = spans[2 * cube + 1], isNull = low === ONLY_NULLS;
      const a = this.pixel(isNull ? NULL_PLACES[0] : low === OPEN ? 0 : markPlaces[low]);
      const b = this.pixel(isNull ? NULL_PLACES[1] : high === OPEN ? 1 : markPlaces[high]);
      const padding = low === high ? 1 : 0; // One value alone would be hard to see.
      this.starts[cube] = Math.min(a, b) - padding;
      this.ends[cube] = Math.max(a, b) + padding;
    }
  }

  label() {
    const isAcross = this.name === "x", { kind } = this.column, labels = [];
    const room = !isAcross ? 60 : kind === "number" ? 80 : 110;
    let lastEnd = -Infinity;
    for (const tick of this.scale.ticks(...this.view, Math.ceil(this.size / room))) {
      let text = this.scale.text(tick);
      if (kind === "text") text = shorten(text, isAcross ? 16 : 10);
      if (kind === "time" && !isAcross) text = text.replace(" ", "\n");
      const at = this.pixel(this.scale.place(tick)), along = isAcross ? at : -at;
      const half = isAcross ? text.length * 4 + 4 : 15;
      if (along - half < lastEnd) continue;
      lastEnd = along + half;
      labels.push(element("span", text));
      labels.at(-1).style[isAcross ? "left" : "top"] = `${at}px`;
    }
    byId(`${this.name}-ticks`).replaceChildren(...labels);
  }

  // The two pixels between which a query lies.
  extent(range) {
    const places = range ? range.map((at) => this.scale.place(at)) : [0, 1];
    return places.map((place) => this.pixel(place)).sort((a, b) => a - b);
  }

  look(from, width) {
    const [first, last] = WHOLE_VIEW, start = clamp(from, first, last - width);
    this.view = width >= last - first ? WHOLE_VIEW : [start, start + width];
    redraw();
  }

  zoom(pixel, factor) {
    const [from, to] = this.view, fixed = this.place(pixel);
    const width = Math.max((to - from) * factor, NARROWEST_VIEW);
    this.look(fixed - ((fixed - from) * width) / (to - from), width);
  }
}

let age = 0, query = atlas.givenQuery(), raster = null, drag = null, isDrawDue = false;
const axes = [new Axis("x", atlas.columns[0]), new Axis("y", atlas.columns[1] ?? atlas.columns[0])];
const [across, up] = axes;

function colour(name) {
  const hex = getComputedStyle(plot).getPropertyValue(`--${name}`).trim();
  return parseInt(hex.slice(5, 7) + hex.slice(3, 5) + hex.slice(1, 3), 16);
}

// From the back to the front. Outlines fade as cubes get smaller, lest they hide the shading.
function layers(cubeCount) {
  const line = clamp(25 / Math.sqrt(cubeCount), 0.1, 0.5);
  const staged = { isStaged: true, fills: opacities(0.07, 0.16), edges: opacities(line, 0.7), hatch: 100 };
  return [
    { ...staged, isRead: 0, fill: colour("staged"), edge: colour("staged") },
    { ...staged, isRead: 1, fill: colour("read"), edge: colour("read-edge") },
    { isStaged: false, isRead: 0, fill: colour("indexed"), edge: colour("indexed-edge"),
      fills: opacities(0.13, 0.7), edges: opacities(line, 0.8), hatch: 0 },
    { isStaged: false, isRead: 1, fill: colour("read"), edge: colour("read-edge"),
      fills: opacities(0.55, 0.9), edges: opacities(1.5 * line, 0.9), hatch: 0 },
  ];
}

function paintCubes() {
  const files = atlas.filesAt(age);
  raster.clear(colour("plot"));
  for (const layer of layers(files.reduce((count, file) => count + file.end - file.first, 0))) {
    for (const file of files) {
      if ((file.revision === 0) !== layer.isStaged) continue;
      for (let cube = file.first; cube < file.end; cube++)
        if ((query ? query.reads[cube] : 0) === layer.isRead)
          raster.add(across.starts[cube], up.starts[cube], across.ends[cube], up.ends[cube]);
    }
    raster.paint(layer);
  }
  raster.show();
}

function placeBox(box, [left, right], [top, bottom]) {
  const inView = (at, axis) => clamp(at, -8, axis.size + 8);
  [left, right, top, bottom] = [inView(left, across), inView(right, across), inView(top, up), inView(bottom, up)];
  box.style.cssText = `left:${left}px; top:${top}px; width:${right - left + 1}px; height:${bottom - top + 1}px`;
  box.hidden = false;
}

function draw() {
  isDrawDue = false;
  across.size = Math.max(plot.clientWidth, 1);
  up.size = Math.max(plot.clientHeight, 1);
  if (raster?.width !== across.size || raster.height !== up.size)
    raster = new Raster(byId("cubes"), across.size, up.size);
  for (const axis of axes) {
    axis.project();
    axis.label();
  }
  paintCubes();
  const ranges = axes.map((axis) => query?.ranges.get(axis.column));
  if (ranges.some(Boolean)) placeBox(byId("box"), across.extent(ranges[0]), up.extent(ranges[1]));
  else byId("box").hidden = true;
  byId("unzoom").hidden = axes.every((axis) => axis.view === WHOLE_VIEW);
  showFigures(atlas, age, query);
}

function redraw() {
  hideTip();
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
}

function hideTip() {
  byId("tip").hidden = byId("outline").hidden = true;
}

function pointOf(event) {
  const frame = plot.getBoundingClientRect();
  return [event.clientX - frame.left, event.clientY - frame.top];
}

// The smallest cube at a point, or null.
function cubeAt([x, y]) {
  let found = null, least = Infinity, depth = 0;
  for (const file of atlas.filesAt(age)) {
    for (let cube = file.first; cube < file.end; cube++) {
      const left = across.starts[cube], right = across.ends[cube] + 1;
      const top = up.starts[cube], bottom = up.ends[cube] + 1;
      if (x < left || x > right || y < top || y > bottom) continue;
      depth++;
      const area = (right - left) * (bottom - top);
      if (area < least) [found, least] = [{ file, cube }, area];
    }
  }
  return found && { ...found, depth };
}

function hover(event) {
  const found = isDrawDue ? null : cubeAt(pointOf(event));
  if (!found) return hideTip();
  placeBox(byId("outline"), ...axes.map((axis) => [axis.starts[found.cube], axis.ends[found.cube]]));
  const columns = new Set([across.column, up.column, ...atlas.columns.filter((each) => each.indexed)]);
  showTip(atlas, found, [...columns], event);
}

// A box that spans a whole axis puts no condition on its column.
function queryBetween(start, end) {
  const ranges = new Map();
  axes.forEach((axis, i) => {
    const from = axis.place(start[i]), to = axis.place(end[i]);
    const [low, high] = from < to ? [from, to] : [to, from];
    const slack = (axis.view[1] - axis.view[0]) / axis.size;
    if (axis.column.labels.length && (low > 0 || high < 1))
      ranges.set(axis.column, axis.scale.range(clamp(low, 0, 1), clamp(high, 0, 1), slack));
  });
  return ranges.size ? atlas.queryOf(ranges) : null;
}

function setQuery(next) {
  query = next;
  redraw();
}

function setAge(next) {
  age = clamp(next, 0, atlas.versions.length - 1);
  byId("versions").children[age].scrollIntoView({ block: "nearest" });
  redraw();
}

plot.onpointerdown = (event) => {
  if (event.target === byId("unzoom") || event.button > 1) return;
  plot.setPointerCapture(event.pointerId);
  drag = { start: pointOf(event), pans: event.shiftKey || event.button === 1, hasMoved: false };
};

plot.onpointermove = (event) => {
  if (!drag) return hover(event);
  const point = pointOf(event), { start } = drag;
  drag.hasMoved ||= Math.hypot(point[0] - start[0], point[1] - start[1]) >= SHORTEST_DRAG;
  if (!drag.hasMoved) return;
  if (!drag.pans) return setQuery(queryBetween(start, point));
  axes.forEach((axis, i) => {
    const [from, to] = axis.view;
    axis.look(from + axis.place(start[i]) - axis.place(point[i]), to - from);
  });
  drag.start = point;
};

plot.onpointerup = (event) => {
  if (drag && !drag.hasMoved) hover(event); // A tap, where there is no hovering.
  drag = null;
};
plot.onpointercancel = () => (drag = null);
plot.onpointerleave = ({ pointerType }) => pointerType === "mouse" && hideTip();

plot.addEventListener("wheel", (event) => {
  event.preventDefault();
  const point = pointOf(event), pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  axes.forEach((axis, i) => axis.zoom(point[i], Math.exp(pixels / 400)));
}, { passive: false });

plot.ondblclick = byId("unzoom").onclick = () => axes.forEach((axis) => axis.show(axis.column));
byId("clear").onclick = () => setQuery(null);
byId("copy").onclick = copyFilter;
byId("swap").onclick = () => {
  const { column } = across;
  across.show(up.column);
  up.show(column);
};

document.onkeydown = ({ key, target, altKey, metaKey }) => {
  if (target.tagName === "SELECT" || altKey || metaKey) return;
  if (key === "ArrowLeft") setAge(age + 1);
  if (key === "ArrowRight") setAge(age - 1);
  if (key === "Escape") setQuery(null);
};

document.title = `${atlas.table} · Meander map`;
byId("table").textContent = atlas.table;
listVersions(atlas, setAge);
new ResizeObserver(redraw).observe(plot);
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
