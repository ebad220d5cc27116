// What the timeline says of an event or a measured range.
import { count, duration, element, faint, kernelLink, page, percent, table } from "elements.js";
import { allLanes } from "events.js";

export const labelOfFile = (file) => page.timeline.files.find((each) => each.file === file).label;

// `shareOf` says how much of an event counts.
function sumsOf(lanes, shareOf) {
  const sums = new Map();
  let isEstimate = false, end = 0;
  for (const each of lanes.flatMap((lane) => lane.events.filter(shareOf))) {
    const name = each.lane.kind === "gap" && each.label || each.name,
      sum = sums.get(name) ?? sums.set(name, { name, ns: 0, count: 0 }).get(name);
    sum.ns += each.busy * shareOf(each), sum.count += each.count;
    isEstimate ||= each.count > 1, end = Math.max(end, each.end);
  }
  const rows = [...sums.values()];
  return { rows, isEstimate, end, ns: rows.reduce((sum, each) => sum + each.ns, 0) };
}

function sumTable({ rows, ns, isEstimate }, time, heading) {
  const columns = [[time, (row) => row.ns, (it) => duration(it)], ["share", (row) => row.ns / ns, percent], [
    "count",
    (row) => row.count,
    count,
  ], [heading, (row) => row.name, kernelLink]];
  return element(
    "div",
    {},
    table(columns, rows, { most: 8 }),
    isEstimate && faint("These are estimates, because merged events count for their longest."),
  );
}

export function workOf(event) {
  const streams = allLanes().filter((lane) => lane.kind === "stream" && lane.file === event.lane.file);
  const isOwn = (it) =>
    event.lane.kind === "scope" || event.lane.kind === "range" || it.launch?.lane.name === event.lane.name;
  return sumsOf(
    streams,
    (it) => Number((it.launch ?? it).start >= event.start && (it.launch ?? it).start <= event.end && isOwn(it)),
  );
}

export function describeRange({ start, end }, files) {
  const shareOf = (it) => Math.max(0, Math.min(end, it.end) - Math.max(start, it.start)) / (it.end - it.start || 1);
  const [work, gaps] = ["stream", "gap"].map((kind) =>
    sumsOf(allLanes().filter((it) => it.kind === kind && files.has(it.file)), shareOf)
  );
  const sums = `, from ${duration(start, 7)}. It holds ${duration(work.ns)} of GPU work and ${
    duration(gaps.ns)
  } of gaps`;
  return [
    element(
      "p",
      {},
      element("b", {}, duration(end - start, 4)),
      sums,
      files.size > 1 ? `, summed over ${files.size} processes.` : ".",
    ),
    element(
      "div",
      { className: "sides" },
      work.ns > 0 && sumTable(work, "GPU time", "work"),
      gaps.ns > 0 && sumTable(gaps, "idle", "cause"),
    ),
  ];
}

function peerTable(peers) {
  const first = Math.min(...peers.map((each) => each.start));
  return table([
    ["begins after the first", (it) => it.start - first, (ns) => duration(ns)],
    ["takes", (it) => it.end - it.start, (ns) => duration(ns)],
    ["member", (it) => labelOfFile(it.lane.file)],
  ], peers);
}

export function describeEvent(event) {
  if (!event) return [faint("Click an event for its details, or drag over a range to sum what is in it.")];
  const times = `${duration(event.end - event.start)}, from ${duration(event.start, 12)}`, { kind } = event.lane;
  if (event.count > 1) {
    return [
      element("p", {}, `${count(event.count)} merged events over ${times}. The longest is `, kernelLink(event.name)),
      faint(`See them apart with kernlight view --window ${event.start}ns:${event.end}ns`),
    ];
  }
  const name = kind === "stream"
    ? kernelLink(event.name)
    : kind === "gap"
    ? `The GPU is idle: ${event.name}`
    : event.name;
  const facts = Object.entries(event.facts ?? {}).map(([heading, text]) =>
    element("div", {}, element("dt", {}, heading), element("dd", {}, text))
  );
  const parts = [
    element("p", { className: "clipped" }, element("b", {}, name)),
    faint(times, event.launch && `; launched ${duration(event.queued)} before`),
    facts.length > 0 && element("dl", {}, facts),
    event.peers?.length > 1 && peerTable(event.peers),
  ];
  if (["scope", "range", "module", "operator"].includes(kind)) {
    const work = workOf(event);
    parts.push(work.rows.length ? sumTable(work, "GPU time", "launched during it") : faint("It launched no GPU work."));
  }
  return parts.filter(Boolean);
}
