import {
  count,
  duration,
  element,
  faint,
  figures,
  layout,
  link,
  page,
  percent,
  report,
  section,
  table,
  warning,
} from "elements.js";
import { repeatedScopes } from "events.js";
import { findingList } from "findings.js";
import { proseOf, sectionsOf, tableIn } from "sections.js";
import { stepSections } from "steps.js";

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

function scopeTable() {
  const steps = repeatedScopes();
  if (!steps.length) return faint("No steps were found. Call kernlight.step() at the end of each.");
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
  "operators",
  "modules",
  "transfers",
  "roofline",
  "rates",
  "clocks",
  "collectives",
  "ranks",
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
    ...stepSections(),
    section(
      report.steps.steady ? "Findings, by the time at stake in a step" : "Findings",
      "",
      report.findings.length ? findingList(report.findings.slice(0, 12)) : faint("Nothing stands out."),
    ),
    !page.steps.bars.length && section("Slowest steps", "", scopeTable()),
    figures([
      ["recorded", duration(longest || null)],
      ["GPU time", duration(page.gpu_ns)],
      ["GPU busy, first work to last", percent(busy / (busy + idle))],
      ["launches", count(page.launches)],
      ["device", devices[0]?.name || "-"],
    ]),
    section("Kernels", "", kernelTable()),
    ...Object.keys(layout).filter((name) => !DRAWN.includes(name)).flatMap(sectionsOf),
  ];
}
