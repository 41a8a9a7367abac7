"use strict";
// Pointing at a unit lights it on every map; choosing a cluster dims the others everywhere.
// Users' text only ever reaches the page through textContent.

const marks = JSON.parse(document.getElementById("marks").textContent);
const tooltip = document.getElementById("tooltip");
const showAll = document.getElementById("show-all");
const all = (selector) => [...document.querySelectorAll(selector)];
const planes = all(".plane");
const TOOLTIP_PLANES = 8;
let chosen = null;

function outline(mark) {
  return `M${marks.points[mark].join(" ")}${marks.shape}`;
}

function markAt(map, event) {
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
  const distances = marks.points.map(([x, y]) => Math.hypot(x - at.x, y - at.y));
  const least = Math.min(...distances);
  return least <= marks.reach ? distances.indexOf(least) : null;
}

function line(...texts) {
  const element = document.createElement("div");
  for (const text of texts) element.appendChild(document.createElement("span")).textContent = text;
  return element;
}

function describe(mark) {
  const cluster = marks.clusters[mark];
  const count = marks.counts[mark];
  const lines = [line(marks.names[cluster] || `Cluster ${cluster}`, `${count.toLocaleString("en")} row${count === 1 ? "" : "s"}`)];
  if (marks.places) lines.push(line("map_x, map_y", marks.places[mark].join(", ")));
  marks.planes.slice(0, TOOLTIP_PLANES).forEach((values, plane) => {
    lines.push(line(planes[plane].querySelector("bdi").textContent, values[mark]));
  });
  return lines;
}

function light(mark, event) {
  tooltip.hidden = mark === null;
  for (const cursor of all(".cursor")) cursor.setAttribute("d", mark === null ? "" : outline(mark));
  marks.planes.forEach((values, plane) => {
    planes[plane].querySelector("output").textContent = mark === null ? "" : values[mark];
  });
  if (mark === null) return;
  tooltip.replaceChildren(...describe(mark));
  const beside = (at, size, room) => `${Math.max(at + size + 24 < room ? at + 18 : at - size - 18, 4)}px`;
  tooltip.style.left = "0";
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, innerWidth);
}

function choose(cluster) {
  chosen = cluster === chosen ? null : cluster;
  const isOther = (other) => chosen !== null && other !== chosen;
  showAll.hidden = chosen === null;
  for (const element of all("[data-cluster]")) element.classList.toggle("dimmed", isOther(Number(element.dataset.cluster)));
  const veil = marks.clusters.map((other, mark) => (isOther(other) ? outline(mark) : "")).join("");
  for (const path of all(".veil")) path.setAttribute("d", veil);
}

for (const map of all(".map")) {
  map.querySelector(".borders").insertAdjacentHTML("beforebegin", '<path class="veil"/>');
  map.insertAdjacentHTML("beforeend", '<path class="cursor"/>');
  const sheet = map.parentElement;
  for (const type of ["pointermove", "pointerdown"]) sheet.addEventListener(type, (event) => light(markAt(map, event), event));
  // A finger leaves as soon as it lifts, so what it touched stays lit until the page scrolls.
  sheet.addEventListener("pointerleave", (event) => event.pointerType === "touch" || light(null));
  map.addEventListener("click", (event) => {
    if (event.pointerType !== "touch") choose(marks.clusters[markAt(map, event)] ?? null);
  });
}
for (const element of all("[data-cluster]")) {
  element.addEventListener("click", () => choose(Number(element.dataset.cluster)));
}
for (const element of all(".lines li")) {
  element.tabIndex = 0;
  element.addEventListener("keydown", (event) => event.key === "Enter" && element.click());
}
showAll.addEventListener("click", () => choose(null));
addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
addEventListener("scroll", () => light(null), { passive: true });
document.body.classList.add("live");
