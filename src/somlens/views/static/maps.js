// Pointing at a cell, or moving to it with the arrow keys, lights it on every map and reads it out.

const { marks, views } = data;
const tooltip = one("#tooltip");
const TOOLTIP_LINES = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
let lit = null;

const outline = (mark) => `M${marks.points[mark].join(" ")}${marks.shape}`;
const leastOf = (costs) => costs.indexOf(Math.min(...costs));

function markAt(sheet, { clientX, clientY }) {
  const at = new DOMPoint(clientX, clientY).matrixTransform(one("svg", sheet).getScreenCTM().inverse());
  const distances = marks.points.map(([x, y]) => Math.hypot(x - at.x, y - at.y));
  const mark = leastOf(distances);
  return distances[mark] <= marks.reach ? mark : null;
}

// The nearest mark that lies more ahead than aside, or else the same one.
function markBeyond(mark, [across, down]) {
  const [fromX, fromY] = marks.points[mark];
  const costs = marks.points.map(([x, y]) => {
    const ahead = (x - fromX) * across + (y - fromY) * down;
    const aside = Math.abs((x - fromX) * down + (y - fromY) * across);
    return ahead > 0 && ahead >= aside ? ahead + aside : Infinity;
  });
  return Math.min(...costs) < Infinity ? leastOf(costs) : mark;
}

function describe(mark, sheet) {
  const line = (...cells) => make("div", {}, ...cells.map((cell) => make("span", {}, cell)));
  const { parts, names } = views[sheet.dataset.view];
  const lines = parts[mark].slice(0, TOOLTIP_LINES).map(([cluster, rows]) => line(...(cluster < 0 ? [] : [tag(cluster, names)]), counted(rows, "row")));
  if (parts[mark].length > TOOLTIP_LINES) lines.push(line(`and ${counted(parts[mark].length - TOOLTIP_LINES, "more cluster")}`));
  if (!lines.length) lines.push(line("No rows"));
  const labels = data.members?.labels.filter((_, at) => data.members.marks[at] === mark) ?? [];
  if (labels.length) lines.push(line(labels.slice(0, 12).join(", ") + (labels.length > 12 ? "…" : "")));
  const own = sheet.closest(".plane");
  const figures = marks.planes.length ? (own ? [own] : all("#planes .plane").slice(0, TOOLTIP_LINES)) : [];
  const values = figures.map((figure) => line(one("bdi", figure).textContent, marks.planes[figure.dataset.plane][mark]));
  if (marks.places) values.push(line("map_x, map_y", marks.places[mark].join(", ")));
  return values.length ? [...lines, make("hr"), ...values] : lines;
}

function light(mark, sheet) {
  lit = mark;
  tooltip.hidden = mark === null || !sheet;
  for (const cursor of all(".cursor")) cursor.setAttribute("d", mark === null ? "" : outline(mark));
  for (const figure of all(".plane")) one(".reading", figure).textContent = marks.planes[figure.dataset.plane]?.[mark] ?? "";
  if (tooltip.hidden) return;
  tooltip.replaceChildren(...describe(mark, sheet));
  const at = new DOMPoint(...marks.points[mark]).matrixTransform(one("svg", sheet).getScreenCTM());
  const beside = (place, size, room) => `${Math.max(place + size + 28 < room ? place + 22 : place - size - 22, 4)}px`;
  tooltip.style.left = "0";
  tooltip.style.top = beside(at.y, tooltip.offsetHeight, innerHeight);
  tooltip.style.left = beside(at.x, tooltip.offsetWidth, innerWidth);
}

function pick(mark, sheet) {
  if (mark !== null && sheet.dataset.view === "main") dispatchEvent(new CustomEvent("pick", { detail: views.main.leaders[mark] }));
}

for (const sheet of all(".sheet")) {
  one(".borders", sheet).insertAdjacentHTML("beforebegin", '<path class="veil"/>');
  one("svg", sheet).insertAdjacentHTML("beforeend", '<path class="cursor"/>');
  Object.assign(sheet, { tabIndex: 0, role: "application", ariaLabel: `${one("svg", sheet).ariaLabel}. The arrow keys move between cells.` });
}

// These listen on the whole page, so that they serve a map that is copied elsewhere too.
const sheetOf = (event) => event.target.closest?.(".sheet");
for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, (event) => {
    const sheet = sheetOf(event);
    if (sheet || !tooltip.hidden) light(sheet ? markAt(sheet, event) : null, sheet);
  });
}
addEventListener("click", (event) => sheetOf(event) && event.pointerType !== "touch" && pick(lit, sheetOf(event)));
addEventListener("keydown", (event) => {
  const sheet = sheetOf(event);
  if (event.key === "Escape") light(null);
  if (!sheet || !(event.key in ARROWS || ["Enter", " "].includes(event.key))) return;
  event.preventDefault();
  if (event.key in ARROWS) light(lit === null ? 0 : markBeyond(lit, ARROWS[event.key]), sheet);
  else pick(lit, sheet);
});
addEventListener("scroll", () => tooltip.hidden || light(null), true);
addEventListener("keyup", (event) => event.key === "Tab" && light(null));
