import { Chart } from "chart.js";
import { count, duration, element, faint, kernelLink, page, percent, section, table, warning } from "elements.js";

const lanes = page.timeline.lanes.map((lane) => {
  const events = [];
  for (let at = 0, start = 0; at < lane.events.length; at += 7) {
    const [gap, length, busy, merged, name, launchLane, queued] = lane.events.slice(at, at + 7);
    start += gap;
    events.push({
      start,
      end: start + length,
      busy,
      count: merged,
      name: page.timeline.names[name],
      launchLane,
      queued,
      lane,
    });
  }
  return { ...lane, events };
});
const streams = lanes.filter((lane) => lane.kind === "stream");
for (const target of streams.flatMap((lane) => lane.events)) {
  if (!target.launchLane) continue;
  const start = target.start - target.queued;
  lanes[target.launchLane - 1].events.push(target.launch = { start, end: start, name: target.name, target });
}
for (const lane of lanes) lane.events.sort((a, b) => a.start - b.start);

// The outermost scopes that occur more than once, or else all that are outermost.
export const steps = (() => {
  const atDepth = (depth) =>
    lanes.filter((lane) => lane.kind === "scope" && lane.depth === depth).flatMap((lane) => lane.events);
  const repeats = (events) => new Set(events.map((each) => each.name + each.lane.group)).size < events.length;
  return ([1, 2, 3].map(atDepth).find(repeats) ?? atDepth(1)).filter((each) => each.count === 1);
})();

function rowsOfLanes() {
  const groups = [...new Set(lanes.map((lane) => lane.group))];
  const order = (a, b) =>
    groups.indexOf(a.group) - groups.indexOf(b.group) || (a.kind === "stream") - (b.kind === "stream") ||
    a.name.localeCompare(b.name, "en", { numeric: true }) || a.depth - b.depth;
  return lanes.filter((lane) => lane.events.length).sort(order).map((lane, at, all) => {
    const continues = lane.kind === "scope" && all[at - 1]?.kind === "scope" && all[at - 1].name === lane.name &&
      all[at - 1].group === lane.group;
    const what = { compilation: ": compiling", launch: ": launches" }[lane.kind] ?? "";
    return {
      label: continues ? "" : `${groups.length > 1 ? `${lane.group.split("/").pop()}, ` : ""}${lane.name}${what}`,
      events: lane.events,
    };
  });
}

function workOf(scope) {
  const sums = new Map();
  for (const lane of streams.filter((each) => each.group === scope.lane.group)) {
    for (const each of lane.events) {
      const asked = (each.launch ?? each).start;
      if (asked < scope.start || asked > scope.end) continue;
      const sum = sums.get(each.name) ?? { name: each.name, ns: 0, count: 0, end: 0 };
      sums.set(each.name, {
        name: each.name,
        ns: sum.ns + each.busy,
        count: sum.count + each.count,
        end: Math.max(sum.end, each.end),
      });
    }
  }
  return [...sums.values()];
}

function describeEvent(event) {
  if (!event) return [faint("Click an event. A scope lists the GPU work that was launched during it.")];
  const times = `${duration(event.end - event.start)}, from ${duration(event.start, 12)}`;
  if (event.count > 1) {
    return [
      element("p", {}, `${count(event.count)} merged events over ${times}. The longest is `, kernelLink(event.name)),
      faint(`See them apart with kernlight view --window ${event.start}ns:${event.end}ns`),
    ];
  }
  const queued = event.launch ? `; launched ${duration(event.queued)} before` : "";
  const heading = element(
    "p",
    {},
    element("b", {}, event.lane.kind === "scope" ? event.name : kernelLink(event.name)),
    ` ${times}${queued}`,
  );
  if (event.lane.kind !== "scope") return [heading];
  const work = workOf(event), all = work.reduce((sum, each) => sum + each.ns, 0);
  const columns = [
    ["GPU time", (row) => row.ns, (ns) => duration(ns)],
    ["share", (row) => row.ns / all, percent],
    ["count", (row) => row.count, count],
    ["launched during it", (row) => row.name, kernelLink],
  ];
  const estimate = page.timeline.resolution_ns > 0 &&
    faint("These are estimates, because merged events count for their longest.");
  return [heading, work.length ? table(columns, work, { most: 12 }) : faint("It launched no GPU work."), estimate]
    .filter(Boolean);
}

export function showTimeline(stepNumber) {
  const { events, resolution_ns, files_left_out, events_left_out } = page.timeline;
  const rows = rowsOfLanes();
  if (!rows.length) {
    const why = page.window
      ? "Nothing happened within this --window."
      : "This file has no timeline. Record one with kernlight run.";
    return [section("Timeline", "", faint(why))];
  }
  const details = element("div", { id: "selection" }, describeEvent(null));
  const chart = new Chart(rows, (event) => details.replaceChildren(...describeEvent(event)));
  const step = steps[stepNumber];
  queueMicrotask(() => {
    if (step) {
      chart.around(step.start, workOf(step).reduce((end, each) => Math.max(end, each.end), step.end), 0.05),
        chart.select(step);
    }
    chart.canvas.focus({ preventScroll: true });
  });
  return [
    page.window && warning(`The timeline covers only ${page.window}. All totals are of the whole recording.`),
    resolution_ns > 0 && warning(
      `The timeline is thinned: of ${count(events)} events, neighbours shorter than ${
        duration(resolution_ns)
      } are merged. ` +
        "Totals elsewhere are exact. For full detail, use kernlight view --window START:END.",
    ),
    files_left_out > 0 &&
    warning(`${count(files_left_out)} more files are left out of the timeline. View them on their own.`),
    events_left_out > 0 &&
    warning(`${count(events_left_out)} events are left out, because there are too many threads and streams.`),
    section("Timeline", "", chart.element),
    section("Selection", "", details),
  ];
}
