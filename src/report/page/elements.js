// Whatever comes from a recording enters the page here, as a text node.

const read = (name) => JSON.parse(globalThis.document.getElementById(`${name}-data`).textContent);
export const report = read("report");
export const layout = read("layout");
export const page = read("page");
export const kernelNumbers = new Map((page.compared ? [] : report.kernels).map((row, number) => [row.name, number]));

export function element(tag, properties, ...children) {
  const made = Object.assign(globalThis.document.createElement(tag), properties);
  made.append(...children.flat().filter((each) => each || each === 0));
  return made;
}

export const section = (title, className, ...children) =>
  element("section", { className }, element("h2", {}, title), ...children);
export const faint = (...children) => element("p", { className: "faint" }, ...children);
export const warning = (text) => element("p", { className: "warning" }, text);
export const link = (href, text) => element("a", { href, title: text }, text);
export const kernelLink = (name) => kernelNumbers.has(name) ? link(`#kernel/${kernelNumbers.get(name)}`, name) : name;
export const ownMember = (object, name) => Object.hasOwn(object, name) ? object[name] : undefined;

export const figures = (pairs) =>
  element(
    "section",
    { className: "figures" },
    pairs.map(([label, value]) =>
      element("div", { className: "faint" }, element("b", { style: "color: var(--text)" }, value), label)
    ),
  );

export const count = (number) => number.toLocaleString("en-US");
export const percent = (share) => Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "-";

export function duration(ns, digits = 3) {
  if (ns === null || ns === undefined) return "-";
  const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([least]) => Math.abs(ns) >= least) ?? [1, "ns"];
  return `${Number((ns / scale).toPrecision(digits))} ${unit}`;
}

export function colorOf(name) {
  let hash = 7;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 3607;
  return `hsl(${(hash * 47) % 360} 58% 72%)`;
}

// A column is [heading, its value in a row, how to show that]. The last one is the wide one.
export function table(columns, rows, { most = 50, sortedBy = 0 } = {}) {
  const body = element("tbody");
  const rest = faint();
  let descending = true, shownRows = rows;
  const cell = (tag, at, ...children) =>
    element(tag, { className: at === columns.length - 1 ? "name" : "" }, ...children);
  const headings = columns.map(([heading], at) =>
    cell(
      "th",
      at,
      element("button", {
        onclick() {
          descending = at === sortedBy ? !descending : at < columns.length - 1;
          sortedBy = at;
          fill();
        },
      }, heading),
    )
  );
  function fill() {
    const value = columns[sortedBy][1];
    const sorted = shownRows.toSorted((a, b) =>
      (value(a) < value(b) ? -1 : value(a) > value(b) ? 1 : 0) * (descending ? -1 : 1)
    );
    headings.forEach((each, at) => each.ariaSort = at !== sortedBy ? null : descending ? "descending" : "ascending");
    body.replaceChildren(
      ...sorted.slice(0, most).map((row) =>
        element("tr", {}, columns.map(([, get, show = String], at) => cell("td", at, show(get(row), row))))
      ),
    );
    const showMore = element("button", { onclick: () => (most *= 10, fill()) }, `Show more of ${count(sorted.length)}`);
    rest.replaceChildren(sorted.length > most ? showMore : sorted.length === 0 ? "Nothing matches." : "");
  }
  fill();
  const whole = element("div", {}, element("table", {}, element("thead", {}, element("tr", {}, headings)), body), rest);
  whole.filter = (passes) => (shownRows = rows.filter(passes), fill());
  return whole;
}

export function bytes(amount) {
  const [scale, unit] = [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"]].find(([least]) => amount >= least) ?? [1, "B"];
  return `${Number((amount / scale).toPrecision(3))} ${unit}`;
}

export const legend = (pairs) =>
  element(
    "div",
    { className: "legend" },
    pairs.map(([color, text]) => element("span", {}, element("i", { style: `background: ${color}` }), text)),
  );
