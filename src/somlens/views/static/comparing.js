// Choosing a column shows its distribution, two clusters set them side by side, and a k its solution.

const { names } = views.main;
const distributions = all("#distributions > figure");
const sides = all("#pair select");
const chosenBar = one("main").appendChild(make("div", { id: "chosen", role: "status", hidden: true }));
let chosen = [];

function showColumn(at) {
  one("#column").selectedIndex = at;
  show(one("#distributions"), at);
  const plane = all(":is(#planes, #outcomes) .plane").find((own) => own.dataset.column === distributions[at].dataset.column);
  one("#column-plane").replaceChildren(...(plane ? [plane.cloneNode(true)] : []));
  one("#column-plane table")?.remove();
}

function mixingOf(pair) {
  const [mixing] = data.pairs[pair.toSorted((a, b) => a - b).join(" ")];
  return mixing ? `Overlap: ${mixing} of their rows have their closest match in the other cluster.` : "";
}

function showPair(pair) {
  sides.forEach((side, at) => (side.selectedIndex = pair[at]));
  const [, overlaps] = data.pairs[pair.toSorted((a, b) => a - b).join(" ")];
  one("#pair-title").replaceChildren(tag(pair[0], names), " against ", tag(pair[1], names));
  one("#mixing").textContent = overlaps.length ? `${mixingOf(pair)} These columns part them best.` : mixingOf(pair) || "One of them has too few rows to compare.";
  one("#parting").replaceChildren(...overlaps.map(([at, overlap]) => {
    const chart = distributions[at].cloneNode(true);
    const heading = make("h3", {}, one("bdi", chart), make("small", {}, `${overlap} overlap`));
    one("figcaption", chart).remove();
    for (const body of all("tbody", chart)) body.replaceChildren(...pair.map((cluster) => one(`[data-lane="${cluster}"]`, body)));
    return make("div", {}, heading, ...chart.children);
  }));
}

function choose(clusters) {
  chosen = clusters.slice(-2);
  for (const element of all("[data-cluster]")) {
    const isChosen = chosen.includes(Number(element.dataset.cluster));
    element.classList.toggle("chosen", isChosen);
    one(".choose", element).ariaPressed = isChosen;
  }
  const veil = views.main.leaders.map((leader, mark) => (chosen.length && !chosen.includes(leader) ? outline(mark) : "")).join("");
  for (const path of all('[data-view="main"] .veil')) path.setAttribute("d", veil);
  const isPair = chosen.length === 2 && sides.length > 0;
  if (isPair) showPair(chosen);
  chosenBar.hidden = !chosen.length;
  chosenBar.replaceChildren(
    ...chosen.map((cluster) => tag(cluster, [])),
    ...(isPair ? [mixingOf(chosen), make("a", { href: "#pair" }, "See them side by side")] : ["Choose another cluster to compare them."]),
    make("button", { onclick: () => choose([]) }, "Clear"),
  );
}

function toggle(cluster) {
  if (cluster < names.length) choose(chosen.includes(cluster) ? chosen.filter((other) => other !== cluster) : [...chosen, cluster]);
}

for (const element of all("[data-cluster]")) {
  const name = one(".tag, .badge", element);
  const button = make("button", { className: "choose", ariaPressed: false });
  name.replaceWith(button);
  button.append(name);
  element.style.cursor = "pointer";
  element.onclick = (event) => event.target.closest("a, .tools") || toggle(Number(element.dataset.cluster));
}
addEventListener("pick", (event) => toggle(event.detail));
addEventListener("keydown", (event) => event.key === "Escape" && choose([]));

if (distributions.length) {
  const named = (hash) => distributions.findIndex((figure) => `#${figure.id}` === hash);
  showColumn(Math.max(named(location.hash), 0));
  one("#column").onchange = (event) => showColumn(event.target.selectedIndex);
  for (const link of all('a[href^="#column-"]')) link.onclick = () => showColumn(named(link.hash));
}
const counts = all('[name="k"]');
const showSolution = () => show(one("#solutions"), counts.findIndex((count) => count.checked));
for (const count of counts) count.onchange = showSolution;
for (const link of all("[data-k]")) link.onclick = () => one(`[name="k"][value="${link.dataset.k}"]`).click();
if (counts.length) showSolution();
const showSides = () => showPair(sides.map((side) => side.selectedIndex));
if (sides.length) showSides();
for (const side of sides) {
  side.onchange = () => {
    // Taking the cluster that the other side has would leave no pair, so that side moves on.
    const other = sides.find((own) => own !== side);
    if (other.selectedIndex === side.selectedIndex) other.selectedIndex = side.selectedIndex ? 0 : 1;
    showSides();
  };
}
