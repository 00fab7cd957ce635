// The words and figures around the plot. The table's own text only ever becomes a text node.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const countText = (count) => count.toLocaleString("en-US");
const plural = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function shareText(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return `${percent.toFixed(part === 0 || part === whole ? 0 : 1)}%`;
}

function sizeText(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 4);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function fillBar(bar, part, whole) {
  bar.style.width = `${whole ? (100 * part) / whole : 0}%`;
}

function listVersions(atlas, choose) {
  byId("history").hidden = atlas.versions[0].number < 0;
  byId("versions").append(...atlas.versions.map(({ number, operation, time }, age) => {
    const name = element("span", element("b", number), ` ${operation?.toLowerCase() ?? ""}`);
    const bar = element("div", element("div"));
    bar.className = "bar";
    const button = element("button", name, bar, element("span"));
    if (time) button.title = new Date(time).toLocaleString();
    button.onclick = () => choose(age);
    return button;
  }));
}

function showFigures(atlas, shownAge, query) {
  const totals = atlas.totals(query), total = totals[shownAge];
  const { number } = atlas.versions[shownAge];
  byId("summary").textContent = [
    ...(number < 0 ? [] : [`Version ${number}`]),
    `${plural(total.rows, "row")} in ${plural(total.cubes, "cube")}`,
    `${shareText(total.stagedRows, total.rows)} staged`,
  ].join(" · ");

  byId("bar-meaning").textContent = query ? "rows read" : "rows staged";
  byId("versions").classList.toggle("staging", !query);
  totals.forEach(({ rows, rowsRead, stagedRows }, age) => {
    const button = byId("versions").children[age], part = query ? rowsRead : stagedRows;
    button.setAttribute("aria-current", age === shownAge);
    fillBar(button.children[1].firstChild, part, rows);
    button.lastChild.textContent = shareText(part, rows);
  });

  byId("invitation").hidden = Boolean(query);
  byId("answer").hidden = !query;
  if (!query) return;
  byId("share-read").textContent = shareText(total.rowsRead, total.rows);
  fillBar(byId("share-bar"), total.rowsRead, total.rows);
  for (const name of ["rows", "cubes", "files"])
    byId(`${name}-read`).textContent = `${countText(total[`${name}Read`])} of ${countText(total[name])}`;
  byId("filter").textContent = query.sql;
  byId("copy").textContent = "Copy filter";
}

function spanText({ spans, labels }, cube) {
  const low = spans[2 * cube], high = spans[2 * cube + 1];
  const label = (mark) => (mark === OPEN ? "unknown" : shorten(labels[mark], 32));
  if (low === ONLY_NULLS) return "only nulls";
  return low === high ? label(low) : `${label(low)} to ${label(high)}`;
}

// `depth` counts the cubes under the pointer.
function showTip(atlas, { file, cube, depth }, columns, pointer) {
  const tip = byId("tip"), { rows, bytes } = atlas.cube(file, cube);
  const lines = columns.flatMap((column) => [
    element("dt", shorten(column.name, 24)),
    element("dd", spanText(column, cube)),
  ]);
  tip.replaceChildren(
    element("b", `${plural(rows, "row")} · ${sizeText(bytes)} · `,
            file.revision ? `revision ${file.revision}` : "staged"),
    element("dl", ...lines),
    element("p", `Cube ${countText(cube - file.first + 1)} of ${countText(file.end - file.first)} in ${file.path}`),
    element("p", depth > 1 ? `The smallest of ${countText(depth)} cubes at this point` : ""),
  );
  tip.hidden = false;
  const beside = (at, size, room) => Math.max(at + size + 24 < room ? at + 16 : at - size - 16, 4);
  tip.style.left = `${beside(pointer.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(pointer.clientY, tip.offsetHeight, innerHeight)}px`;
}

// Where the clipboard is out of reach, the selection is left for the user to copy.
async function copyFilter() {
  getSelection().selectAllChildren(byId("filter"));
  const copied = await navigator.clipboard?.writeText(byId("filter").textContent).then(() => true, () => false);
  if (copied) byId("copy").textContent = "Copied";
}
