// Every step's time as a chart, and a mean step's budget as a bar.
import { hrefOf } from "address.js";
import { ticks } from "canvas.js";
import {
  count,
  duration,
  element,
  faint,
  layout,
  legend,
  link,
  page,
  percent,
  report,
  section,
  table,
} from "elements.js";
import { tableOf } from "sections.js";

// In the order of `part` in src/topics/steps/parts.hpp.
const COLORS = [
  "#6aa5ee",
  "#b391e8",
  "#5cc4c0",
  "#ccc",
  "#f08080",
  "#e693c8",
  "#f2a65a",
  "#c2a277",
  "#eccf55",
  "#9ccb6e",
  "#aab4c2",
  "#cfd4dc",
  "#8f99a8",
];
export const colorOfPart = (part) => COLORS[part];

const sumOf = (numbers) => numbers.reduce((sum, each) => sum + each, 0);

export function stretchHref(start, ns, chosen = {}) {
  return hrefOf("timeline", {
    view: `${Math.round(start - 0.03 * ns)},${Math.round(start + 1.03 * ns)}`,
    range: `${start},${start + ns}`,
    ...chosen,
  });
}

function stacked({ parts, ns }) {
  let below = 0;
  const whole = Math.max(ns, sumOf(parts));
  const stops = parts.flatMap((part, at) =>
    part ? [`${COLORS[at]} ${100 * below / whole}% ${100 * (below += part) / whole}%`] : []
  );
  return `linear-gradient(to top, ${[...stops, "#8885 0"]})`;
}

function stepChart() {
  const { bars, in_a_bar, of, recording } = page.steps;
  const slow = new Map(
    report.steps.slow.filter((each) => each.recording === recording).map((each) => [each.index, each]),
  );
  const steady = bars.filter((each) => !each.is_warm_up).map((each) => each.ns).sort((a, b) => a - b);
  const highest = Math.max(...(steady.length ? steady : bars.map((each) => each.ns)), 1);
  const top = 1.12 * Math.min(highest, 6 * (steady[steady.length >> 1] || highest));
  const barOf = (bar) => {
    const cause = slow.get(bar.index)?.shown.details,
      remark = bar.is_warm_up ? "warm-up" : cause ?? (bar.parts ? "" : "not traced");
    const title = `Step ${bar.index}: ${bar.ns ? duration(bar.ns) : "its start is not known"}${
      remark && `, ${remark}`
    }`;
    const fill = bar.is_warm_up ? "" : `background: ${bar.parts ? stacked(bar) : "#8885"}`;
    return element("a", {
      href: bar.ns ? stretchHref(bar.start, bar.ns) : "#timeline",
      title,
      ariaLabel: title,
      tabIndex: cause ? 0 : -1,
      className: bar.is_warm_up ? "warm-up" : cause ? "slow" : "",
      style: `height: ${bar.ns ? Math.min(100, 100 * bar.ns / top) : 100}%; ${fill}`,
    });
  };
  const grid = ticks(0, top, 4).map((ns) =>
    element("span", { style: `bottom: ${100 * ns / top}%` }, ns ? duration(ns) : "0")
  );
  const notes = [
    bars.some((each) => each.is_warm_up) && "Hatched: warm-up.",
    slow.size > 0 && "▼: slow.",
    highest > top && "The longest are cut off.",
    in_a_bar > 1 && `A bar is the slowest of ${count(in_a_bar)} steps.`,
    report.files.length > 1 && `These are of ${of}.`,
    "Click one to open it.",
  ];
  const ends = [`step ${bars[0].index}`, notes.filter(Boolean).join(" "), `step ${count(bars.at(-1).index)}`];
  return element(
    "div",
    { className: "step-chart" },
    element("div", { className: `bars ${bars.length > 120 ? "" : "apart"}` }, grid, bars.map(barOf)),
    element("div", { className: "ends" }, ends.map((text) => element("span", {}, text))),
  );
}

function slowSteps() {
  const { slow } = report.steps, bars = new Map(page.steps.bars.map((each) => [each.index, each]));
  const open = (text, row) => {
    const bar = row.recording === page.steps.recording && bars.get(row.index);
    return link(bar ? stretchHref(bar.start, bar.ns) : stretchHref(row.start_ns, row.duration_ns), text);
  };
  const columns = [["time", (row) => row.duration_ns, (ns) => duration(ns)], ["step", (row) => row.index], [
    "slow, against the median",
    (row) => row.shown.details,
    open,
  ]];
  return slow.length > 0 && table(columns, slow, { most: 3 });
}

export function stepSections() {
  const sentence = layout.steps.find((block) => block.line)?.line,
    budget = layout.steps.find((block) => block.rows?.length);
  const whole = sumOf(page.budget),
    parts = page.budget.map((ns, at) => ({ ns, at })).filter(({ ns }) => ns > whole / 2000);
  const segment = ({ ns, at }) =>
    element("div", {
      style: `flex: ${ns / whole} 0 0; background: ${COLORS[at]}`,
      title: `${page.parts[at]}: ${percent(ns / whole)}`,
    }, ns > whole / 20 && percent(ns / whole));
  return [
    page.steps.bars.length > 0 && section("Steps", "", sentence && faint(sentence), stepChart(), slowSteps()),
    budget &&
    section(
      budget.title,
      "",
      element("div", { className: "budget" }, parts.map(segment)),
      legend(parts.map(({ ns, at }) => [COLORS[at], `${page.parts[at]} ${percent(ns / whole)}`])),
      element("details", {}, element("summary", {}, "Times and places"), tableOf(budget, budget.rows)),
    ),
  ];
}
