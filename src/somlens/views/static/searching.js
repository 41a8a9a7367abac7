// Finding a row by its label, and lighting its place on the map.

if (data.members) {
  const MOST_FOUND = 10;
  const { labels, rows, clusters, marks: places } = data.members;
  const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
  const keys = labels.map(folded);
  const place = (at) => light(places[at] >= 0 ? places[at] : null);

  function result(at) {
    const name = make("span", {}, make("b", {}, make("bdi", {}, labels[at])), make("small", {}, ` row ${rows[at]}`));
    return make("li", {}, make("button", { onclick: () => place(at), onfocus: () => place(at) }, name, tag(clusters[at], views.main.names)));
  }

  one("#search input").oninput = ({ target }) => {
    const wanted = folded(target.value);
    const found = wanted ? [...keys.keys()].filter((at) => keys[at].includes(wanted)) : [];
    found.sort((a, b) => keys[a].length - keys[b].length);
    one("#search [role=status]").textContent = wanted && `${counted(found.length, "row")} found.`;
    one("#search ul").replaceChildren(...found.slice(0, MOST_FOUND).map(result));
    const map = one("#answer .sheet").cloneNode(true);
    for (const names of all(".names", map)) names.remove();
    one("#found-on").replaceChildren(...(found.length ? [map] : []));
    place(found[0]);
  };
}
