"use strict";
// What every page shares. The scripts only show findings, and compute none.
// Users' text reaches the page only as text nodes, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function make(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function tag(cluster, names) {
  const badge = make("span", { className: `badge c${cluster}` }, cluster);
  return make("span", { className: "tag" }, badge, " ", make("bdi", {}, names[cluster] ?? ""));
}

// Shows one of the children of a `.switch`. Paper, and a page without script, show them all.
function show(container, at) {
  [...container.children].forEach((child, place) => child.classList.toggle("on", place === at));
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  one("#theme").textContent = isDark ? "Light" : "Dark";
}
const darkness = matchMedia("(prefers-color-scheme: dark)");
setTheme(darkness.matches);
darkness.onchange = () => setTheme(darkness.matches);
one("#theme").onclick = () => setTheme(document.documentElement.dataset.theme === "light");

one("#print").onclick = () => print();
addEventListener("beforeprint", () => {
  const folded = all("details:not([open])");
  for (const part of folded) part.open = true;
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});

// The contents bar marks the section that crosses a line a third of the way down the window.
const reading = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    one(`nav [href="#${target.id}"]`).ariaCurrent = isIntersecting ? "true" : null;
  }
}, { rootMargin: "-33% 0px -67%" });
for (const link of all("nav a")) reading.observe(one(link.hash));

// The keyboard can scroll whatever is too wide for its place.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) target.tabIndex = target.scrollWidth > target.clientWidth ? 0 : -1;
});
for (const box of all(".scroll")) widths.observe(box);

document.body.classList.add("live");
