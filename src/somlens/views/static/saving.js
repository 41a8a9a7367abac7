// Each figure saves as SVG or PNG, and each table copies into a spreadsheet.

const SVG = "http://www.w3.org/2000/svg";
const MARGIN = 20;
const PAINT = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-linecap", "opacity"];
const FONT = ["font-family", "font-size", "font-weight", "letter-spacing"];
const NOT_SAVED = ".tools, .cursor, .veil, .reading";

function shape(name, attributes) {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}
const styles = (style, names) => Object.fromEntries(names.map((name) => [name, style.getPropertyValue(name).replace(/^calc\((.*)\)$/, "$1")]));

// Slide and drawing programs take a colour's transparency only as an attribute of its own.
function fill(colour, opacity = 1) {
  const [red, green, blue, alpha = 1] = colour.match(/[\d.]+/g);
  return { fill: `rgb(${red},${green},${blue})`, "fill-opacity": alpha * opacity };
}

// The lines of a text node, as the browser has wrapped them.
function* textShapes(node, style) {
  const lines = [];
  const range = new Range();
  for (const { segment, index } of new Intl.Segmenter().segment(node.data)) {
    range.setStart(node, index);
    range.setEnd(node, index + segment.length);
    const box = [...range.getClientRects()].at(-1);
    const line = lines.at(-1);
    if (line && (!segment.trim() || Math.abs(box?.y - line.y) < 2)) Object.assign(line, { text: line.text + segment, x: segment.trim() ? Math.min(line.x, box.x) : line.x });
    else if (segment.trim() && box) lines.push({ text: segment, x: box.x, y: box.y, height: box.height });
  }
  for (const { text, x, y, height } of lines) {
    const element = shape("text", { x, y: y + height * 0.8, ...styles(style, FONT), ...fill(style.color) });
    element.textContent = style.textTransform === "uppercase" ? text.trim().toUpperCase() : text.trim();
    yield element;
  }
}

// An element as plain shapes and text, which any program can open: there is no HTML in it.
function* shapes(element) {
  const style = getComputedStyle(element);
  if (element.matches(NOT_SAVED) || style.display === "none" || style.clipPath !== "none") return;
  const { x, y, width, height } = element.getBoundingClientRect();
  if (element instanceof SVGSVGElement) {
    const { a, d, e, f } = element.getScreenCTM();
    for (const path of all(`path:not(${NOT_SAVED})`, element)) {
      yield shape("path", { d: path.getAttribute("d"), transform: `matrix(${a} 0 0 ${d} ${e} ${f})`, ...styles(getComputedStyle(path), PAINT) });
    }
    return;
  }
  const background = fill(style.backgroundColor, style.opacity);
  const rx = Math.min(parseFloat(style.borderTopLeftRadius), height / 2);
  if (background["fill-opacity"]) yield shape("rect", { x, y, width, height, rx, ...background });
  const rule = parseFloat(style.borderTopWidth);
  if (rule && !element.matches(".panel")) yield shape("rect", { x, y, width, height: rule, ...fill(style.borderTopColor) });
  for (const child of element.childNodes) {
    if (child instanceof Element) yield* shapes(child);
    else if (child instanceof Text) yield* textShapes(child, style);
  }
}

function drawingOf(figure) {
  for (const box of all(".scroll", figure)) box.scrollLeft = 0;
  const frame = figure.getBoundingClientRect();
  const hidden = Math.max(0, ...all(".scroll", figure).map((box) => box.scrollWidth - box.clientWidth));
  const [x, y] = [frame.x - MARGIN, frame.y - MARGIN];
  const [width, height] = [frame.width + hidden, frame.height].map((side) => Math.ceil(side) + 2 * MARGIN);
  const svg = shape("svg", { width, height, viewBox: `${x} ${y} ${width} ${height}` });
  svg.append(shape("rect", { x, y, width, height, ...fill(getComputedStyle(figure.closest(".panel")).backgroundColor) }), ...shapes(figure));
  return svg;
}

async function save(figure, format) {
  const svg = drawingOf(figure);
  let blob = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  if (format === "png") {
    const image = make("img", { src: `data:image/svg+xml,${encodeURIComponent(await blob.text())}` });
    await image.decode();
    // Three pixels to the point suit a slide, but a canvas has a greatest size.
    const scale = Math.min(3, 16000 / Math.max(image.width, image.height));
    const canvas = make("canvas", { width: image.width * scale, height: image.height * scale });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    blob = await new Promise((done) => canvas.toBlob(done));
  }
  const name = titleOf(figure).replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 60) || "figure";
  make("a", { href: URL.createObjectURL(blob), download: `${name}.${format}` }).click();
}

// A number loses its commas, which some countries read as decimal marks. Text never runs as a formula.
function cellText(cell) {
  const copy = cell.cloneNode(true);
  for (const aside of all(".aside", copy)) aside.remove();
  const text = copy.textContent.replace(/\s+/g, " ").trim();
  if (/^-?[\d,]+(\.\d+)?(e[-+]\d+)?%?$/.test(text)) return text.replace(/,(?=\d{3}\b)/g, "");
  const guarded = /^[-+=@]/.test(text) ? `'${text}` : text;
  return guarded.includes('"') ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

function copy(figure) {
  const lines = (table) => [...table.rows].map((row) => all(":scope > :not(.aside)", row).map(cellText).join("\t"));
  const heading = (table) => all("#parting > * > h3 bdi").filter((name) => name.closest("div").contains(table)).map(cellText);
  const text = all("table", figure).map((table) => [...heading(table), ...lines(table)].join("\n")).join("\n\n");
  // Unlike navigator.clipboard, this works on a page that is served without HTTPS too.
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, { once: true });
  one("#toast").textContent = document.execCommand("copy") ? "Copied. Paste it into a spreadsheet." : "The browser refused to copy.";
  setTimeout(() => (one("#toast").textContent = ""), 2500);
}

const titleOf = (figure) => [...one("figcaption", figure).childNodes].filter((node) => !node.matches?.(NOT_SAVED)).map((node) => node.textContent).join("").trim();

for (const figure of all("figure")) {
  const tools = [...(one("table", figure) ? ["Copy"] : []), "PNG", "SVG"];
  const buttons = tools.map((tool) => make("button", { value: tool.toLowerCase(), title: tool === "Copy" ? "Copy the table" : `Save as ${tool}` }, tool));
  one("figcaption", figure).append(make("span", { className: "tools" }, ...buttons));
}
addEventListener("click", ({ target }) => {
  if (!target.matches(".tools button")) return;
  if (target.value === "copy") copy(target.closest("figure"));
  else save(target.closest("figure"), target.value);
});
