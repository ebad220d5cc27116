// Modules and operators as a tree and a flame graph, and the scopes as another.
import { remember } from "address.js";
import { duration, element, faint, page, percent, report, section } from "elements.js";
import { flameGraph } from "flame.js";
import { sectionsOf } from "sections.js";

// Each by its GPU time among those of its name.
function sharesOfPeak() {
  const sums = new Map();
  function add(key, share, ns) {
    const [weighted, all] = sums.get(key) ?? [0, 0];
    if (share !== null) sums.set(key, [weighted + share * ns, all + ns]);
  }
  for (const row of report.operators) add(`${row.name} ${row.shown.details}`, row.share_of_peak, row.gpu_ns);
  for (const row of report.modules) {
    add(
      `${row.path.replace(/(?<=^|\.)\d+(?=\.|$)/g, "*")} ${row.class}`,
      row.share_of_peak,
      row.forward_gpu_ns + row.backward_gpu_ns,
    );
  }
  return new Map([...sums].map(([key, [weighted, all]]) => [key, weighted / all]));
}

// A node's parent comes before it.
function modelTree() {
  const steps = page.model.steps || 1, shares = sharesOfPeak();
  const nodes = page.model.nodes.map((each, number) => ({
    ...each,
    number,
    forward: each.forward / steps,
    backward: each.backward / steps,
    label: number ? each.name || each.detail : "all",
    share: shares.get(`${each.name} ${each.detail}`),
    children: [],
  }));
  for (const node of nodes.slice(1).reverse()) {
    node.parent = nodes[node.parent];
    node.parent.children.push(node), node.parent.forward += node.forward, node.parent.backward += node.backward;
  }
  for (const node of nodes) node.children.sort((a, b) => b.forward + b.backward - a.forward - a.backward);
  return nodes;
}

function treeTable(nodes, find) {
  const whole = nodes[0].forward + nodes[0].backward, body = element("tbody");
  const open = new Set(
    nodes.filter((it) => !it.parent || it.kind === "module" && it.children.some((each) => each.kind === "module")),
  );
  let passing = null;
  const cell = (text) => element("td", {}, text);
  function rowsOf(node, depth) {
    if (passing && !passing.has(node)) return [];
    const isOpen = Boolean(passing) || open.has(node), time = node.forward + node.backward;
    function onclick() {
      open.delete(node) || open.add(node);
      fill(), body.querySelector(`#node-${node.number}`).focus();
    }
    const label = node.children.length && !passing
      ? element("button", { id: `node-${node.number}`, className: "twig", ariaExpanded: isOpen, onclick }, node.label)
      : element("span", { className: "leaf" }, node.label);
    const detail = node.name ? node.detail : "";
    const name = element(
      "td",
      { className: "name", title: `${node.label} ${detail}`, style: `padding-left: ${8 + 16 * depth}px` },
      label,
      element("span", { className: "faint" }, ` ${detail}`),
    );
    const share = element(
      "td",
      { className: "meter", style: `--share: ${100 * time / whole}%` },
      percent(time / whole),
    );
    const times = [time, node.forward || null, node.backward || null].map((ns) => cell(duration(ns)));
    return [
      element("tr", {}, name, cell(node.line), share, times, cell(percent(node.share))),
      ...(isOpen ? node.children : []).flatMap((each) => rowsOf(each, depth + 1)),
    ];
  }
  function fill() {
    const rows = nodes[0].children.flatMap((each) => rowsOf(each, 0));
    body.replaceChildren(
      ...rows.length ? rows : [element("tr", {}, element("td", { className: "name" }, "Nothing matches."))],
    );
  }
  function filter() {
    const text = search.value.toLowerCase();
    passing = text ? new Set() : null;
    for (const node of text ? nodes : []) {
      const matches = node.line?.toLowerCase() === text || `${node.label} ${node.detail}`.toLowerCase().includes(text);
      for (let above = matches && node; above; above = above.parent) passing.add(above);
    }
    fill();
  }
  const search = element("input", {
    type: "search",
    placeholder: "Name, or file:line",
    ariaLabel: "Filter",
    value: find ?? "",
    oninput: () => (filter(), remember({ find: search.value })),
  });
  filter();
  const headings = ["module or operator", "line", "share", "time", "forward", "backward", "of peak"].map((text, at) =>
    element("th", { className: at ? "" : "name" }, text)
  );
  return [
    element("div", { className: "tools" }, search),
    element("table", { id: "tree" }, element("thead", {}, element("tr", {}, headings)), body),
  ];
}

function scopeGraph() {
  if (!report.scopes.length) return faint("There are no scopes. Add kernlight.scope, or record with --context python.");
  const root = { label: "all", gpu_ns: page.gpu_ns, children: [], named: new Map() };
  for (const row of report.scopes) {
    let node = root;
    for (const name of row.path) {
      const label = name.replace(/^(?:.*\/)?([^/]+:\d+)@(.*)$/, "$1 $2"); // a Python frame
      if (!node.named.has(name)) {
        node.named.set(name, { label, parent: node, children: [], named: new Map() }),
          node.children.push(node.named.get(name));
      }
      node = node.named.get(name);
    }
    Object.assign(node, row);
  }
  const measure = element(
    "select",
    { ariaLabel: "Width", onchange: () => graph.draw() },
    element("option", { value: "gpu_ns" }, "by GPU time"),
    element("option", { value: "host_ns", selected: page.gpu_ns === 0 }, "by host time"),
  );
  const size = (node) => Math.max(node[measure.value] ?? 0, node.children.reduce((sum, each) => sum + size(each), 0));
  const graph = flameGraph(root, size);
  return [element("div", { className: "tools" }, measure), graph];
}

export function showModel(_, chosen) {
  const nodes = modelTree(), scopes = section("Scopes", "", scopeGraph());
  if (nodes.length === 1) {
    return [
      section("Model", "", faint("Operators and modules are recorded for PyTorch, unless --no-operators is given.")),
      scopes,
    ];
  }
  const basis = `${page.model.has_gpu ? "GPU" : "Host"} time ${
    page.model.steps ? "of a mean steady step" : "of the whole run"
  }. Layers that differ only in their number are summed.`;
  const pass = element("select", {
    ariaLabel: "Pass",
    onchange: () => (graph.draw(), remember({ pass: pass.value, top: null })),
  }, ["both passes", "forward", "backward"].map((text) => element("option", { selected: text === chosen.pass }, text)));
  const graph = flameGraph(
    nodes[0],
    (node) => node[pass.value] ?? node.forward + node.backward,
    (node) => remember({ top: node.number }),
  );
  graph.draw(nodes[Number(chosen.top)]);
  return [
    section("Model", "", element("div", { className: "tools" }, pass, faint(basis)), graph),
    section("Modules and operators", "", treeTable(nodes, chosen.find)),
    scopes,
    ...sectionsOf("operators"),
  ];
}
