import { colorOf, count, duration, element, faint, figures, findingList, layout, link, page } from "elements.js";
import { percent, report, section, table, warning } from "elements.js";
import { proseOf, sectionsOf, tableIn } from "sections.js";
import { steps } from "timeline.js";

function scopeTree() {
  const root = { name: "all", gpu_ns: page.gpu_ns, children: new Map() };
  for (const row of report.scopes) {
    let node = root;
    for (const name of row.path) {
      if (!node.children.has(name)) node.children.set(name, { name, parent: node, children: new Map() });
      node = node.children.get(name);
    }
    Object.assign(node, row);
  }
  return root;
}

// A click on a scope makes it the whole width, and one on the top goes back out.
function flameGraph() {
  if (!report.scopes.length) return faint("There are no scopes. Add kernlight.scope, or record with --context python.");
  const graph = element("div", { className: "flame" });
  const measure = element(
    "select",
    { ariaLabel: "Width", onchange: () => draw(root) },
    element("option", { value: "gpu_ns" }, "by GPU time"),
    element("option", { value: "host_ns", selected: page.gpu_ns === 0 }, "by host time"),
  );
  const root = scopeTree();
  const size = (node) =>
    Math.max(node[measure.value] ?? 0, [...node.children.values()].reduce((sum, each) => sum + size(each), 0));
  function draw(top) {
    const boxes = [], whole = size(top);
    let deepest = 0;
    (function place(node, left, depth) {
      const width = size(node) / whole;
      if (!(width > 0.002)) return;
      deepest = Math.max(deepest, depth);
      const label = `${node.name} ${duration(size(node))}`;
      const style = `left: ${100 * left}%; width: ${100 * width}%; top: ${21 * depth}px; background: ${
        colorOf(node.name)
      }`;
      boxes.push(
        element(
          "button",
          { style, title: label, onclick: () => draw(node === top ? node.parent ?? node : node) },
          label,
        ),
      );
      for (const child of node.children.values()) place(child, left, depth + 1), left += size(child) / whole;
    })(top, 0, 0);
    graph.style.height = `${21 * (deepest + 1)}px`;
    graph.replaceChildren(...boxes);
  }
  draw(root);
  return [element("div", { className: "tools" }, measure), graph];
}

function kernelTable() {
  if (!report.kernels.length) {
    return faint("No kernels were recorded. kernlight doctor says whether this machine can trace a GPU.");
  }
  const [rows, cut] = tableIn("kernels");
  rows.id = "kernels";
  const filter = element("input", {
    type: "search",
    placeholder: "Filter",
    ariaLabel: "Filter",
    oninput: () => rows.filter((row) => row.name.toLowerCase().includes(filter.value.toLowerCase())),
  });
  return [element("div", { className: "tools" }, filter), rows, cut];
}

function stepTable() {
  if (!steps.length) return faint("Put kernlight.scope around each step to open the slowest in the timeline.");
  return table(
    [
      ["host time", (row) => row.step.end - row.step.start, (ns) => duration(ns)],
      ["at", (row) => row.step.start, (ns) => duration(ns, 5)],
      ["scope", (row) => row.step.name, (name, row) => link(`#timeline/${row.number}`, name)],
    ],
    steps.map((step, number) => ({ step, number })),
    { most: 5 },
  );
}

function notices() {
  const most = 20, rest = report.notices.length - most;
  const sentence = (each) => each.file ? `${each.file}: ${each.text}` : each.text;
  const isGrave = (each) => ["warning", "unfinished"].includes(each.kind);
  return [
    ...report.notices.slice(0, most).map((each) => (isGrave(each) ? warning : faint)(sentence(each))),
    rest > 0 && faint(`And ${count(rest)} more. See kernlight report.`),
  ];
}

// These have places of their own, or are all among the notices.
const DRAWN = [
  "files",
  "unfinished",
  "missing",
  "steps",
  "findings",
  "kernels",
  "scopes",
  "out_of_memory",
  "hangs",
  "memory",
];

export function showOverview() {
  const devices = report.files.flatMap((file) => file.devices);
  const busy = devices.reduce((sum, each) => sum + each.busy_ns, 0),
    idle = devices.reduce((sum, each) => sum + each.idle_ns, 0);
  const longest = report.files.reduce((most, file) => Math.max(most, file.duration_ns), 0);
  return [
    proseOf("out_of_memory", "Out of memory"),
    ...sectionsOf("hangs"),
    ...notices(),
    ...sectionsOf("unfinished"),
    figures([
      ["recorded", duration(longest || null)],
      ["GPU time", duration(page.gpu_ns)],
      ["GPU busy, first work to last", percent(busy / (busy + idle))],
      ["launches", count(page.launches)],
      ["device", devices[0]?.name || "-"],
    ]),
    section(
      "Findings",
      "half",
      report.findings.length ? findingList(report.findings.slice(0, 5)) : faint("Nothing stands out."),
    ),
    section("Slowest steps", "half", stepTable()),
    ...sectionsOf("steps"),
    proseOf("memory", "Memory"),
    section("Kernels", "", kernelTable()),
    section("Scopes", "", flameGraph()),
    ...Object.keys(layout).filter((name) => !DRAWN.includes(name)).flatMap(sectionsOf),
  ];
}
