// The timeline's rows, and where it opens.
import { remember } from "address.js";
import { firstNot } from "canvas.js";
import { Chart } from "chart.js";
import { bytes, count, duration, element, faint, page, percent, section, warning } from "elements.js";
import { allLanes, pointsOf, repeatedScopes } from "events.js";
import { describeEvent, describeRange, workOf } from "selection.js";

const ON_HOST = {
  scope: "scopes",
  mark: "marks",
  range: "ranges",
  module: "modules",
  operator: "operators",
  wait: "blocking calls",
  collection: "garbage collection",
  compilation: "compiling",
  launch: "launches",
};
const byName = (a, b) => a.localeCompare(b, "en", { numeric: true });

function curveRows(given) {
  const points = pointsOf(given), highest = points.reduce((most, each) => Math.max(most, each.high), 0);
  const spell = { bytes, share: percent }[given.unit] ?? ((value) => `${count(Math.round(value))} ${given.unit}`);
  function describe(time) {
    const at = points[firstNot(points, (it) => it.start <= time) - 1];
    return !at ? "" : time <= at.end ? spell(at.high) : given.holds ? spell(at.last) : "not sampled";
  }
  return [
    { label: given.name, events: [], curve: { points, highest, holds: given.holds, describe } },
    { label: `up to ${spell(highest)}`, events: [], isRemark: true },
  ];
}

function rowsOfFile(file, isOpen) {
  const lanes = allLanes().filter((lane) => lane.file === file && lane.events.length);
  const of = (kind) =>
    lanes.filter((lane) => lane.kind === kind).sort((a, b) => byName(a.name, b.name) || a.depth - b.depth);
  const plain = (kind, label) => of(kind).map((lane) => ({ label: label + lane.name, events: lane.events }));
  const collectives = plain("collective", "collectives, ");
  const gaps = plain("gap", "GPU idle, by cause");
  if (!isOpen) return collectives.length ? [...collectives, ...gaps] : [...plain("step", "steps"), ...gaps];
  const most = Math.max(...of("stream").map((lane) => lane.events.length));
  const streams = of("stream").flatMap((lane) =>
    [...lane.scopes, lane.events].map((events) => ({ label: lane.name, events, folds: lane.events.length < most }))
  );
  const onHost = lanes.filter((lane) => Object.hasOwn(ON_HOST, lane.kind));
  const threads = [...new Set(onHost.map((lane) => lane.name))].sort((a, b) =>
    parseInt(a.split(" ").pop()) - parseInt(b.split(" ").pop())
  );
  const threadRows = (name) => [
    { label: name, events: [] },
    ...Object.entries(ON_HOST).flatMap(([kind, label]) =>
      of(kind).filter((lane) => lane.name === name).map(({ events }) => ({
        label,
        folds: kind !== "launch", // the arrow to a kernel may start out of view
        indent: 16,
        events,
      }))
    ),
  ];
  const curves = (isMemory) =>
    page.timeline.curves.filter((it) => it.file === file && (it.unit === "bytes") === isMemory).flatMap(curveRows);
  return [
    ...plain("step", "steps"),
    ...streams,
    ...gaps,
    ...collectives,
    ...curves(true),
    ...threads.flatMap(threadRows),
    ...curves(false),
  ];
}

function rowsOf(open) {
  const { files } = page.timeline;
  if (files.length === 1) return rowsOfFile(files[0].file, true);
  return files.flatMap(({ file, label }) => [
    { label: `${open.has(file) ? "▾" : "▸"} ${label}`, events: [], heading: true, file },
    ...rowsOfFile(file, open.has(file)),
  ]);
}

// The longest in a step that has all its events, and of those a gap if there is one.
function bestMatch(found) {
  const isKept = (it) => page.timeline.kept.some((step) => it.start >= step.start && it.start <= step.end);
  const weight = (it) => [Number(isKept(it)), Number(it.lane.kind === "gap"), it.end - it.start];
  const beats = (a, b) => (weight(a).map((value, at) => value - weight(b)[at]).find(Boolean) ?? 0) > 0;
  return found.reduce((best, each) => beats(each, best) ? each : best, found[0]);
}

function goTo(chart, scopeNumber, chosen) {
  const pair = (text) => text?.split(",").map(Number).filter(Number.isFinite) ?? [];
  const [view, range, at] = [chosen.view, chosen.range, chosen.at].map(pair);
  const scope = Number.isInteger(scopeNumber) && repeatedScopes()[scopeNumber], typical = page.timeline.kept[0];
  if (chosen.find) chart.find(chosen.find);
  const match = !view.length && bestMatch(chart.found);
  if (view.length === 2) chart.show(...view, true);
  else if (scope) chart.around(scope.start, Math.max(scope.end, workOf(scope).end), 0.05), chart.select(scope);
  else if (match) chart.around(match.start, match.end, 1), chart.select(match);
  else if (typical && !page.window) chart.around(typical.start, typical.end, 0.03);
  if (range.length === 2) chart.measure(...range);
  if (at.length === 2) chart.select(allLanes()[at[0]]?.events[at[1]] ?? null, false);
}

function remarks() {
  const { events, resolution_ns, files_left_out, events_left_out, kept } = page.timeline;
  const whole = kept.filter((step) => step.is_whole).map((step) => step.index).sort((a, b) => a - b);
  return [
    page.window && warning(`The timeline covers only ${page.window}. All totals are of the whole recording.`),
    resolution_ns > 0 && warning(
      `The timeline is thinned: of ${count(events)} events, neighbours shorter than ${
        duration(resolution_ns)
      } are merged` +
        `${
          whole.length ? `, except in step${whole.length > 1 ? "s" : ""} ${whole.join(", ")}` : ""
        }. For another stretch, use kernlight view --window START:END.`,
    ),
    files_left_out > 0 &&
    warning(`${count(files_left_out)} more files are left out of the timeline. View them on their own.`),
    events_left_out > 0 &&
    warning(`${count(events_left_out)} events are left out, because there are too many threads and streams.`),
  ];
}

export function showTimeline(scopeNumber, chosen) {
  const { files, kept } = page.timeline;
  if (!allLanes().some((lane) => lane.events.length)) {
    const why = page.window
      ? "Nothing happened within this --window."
      : "This file has no timeline. Record one with kernlight run.";
    return [section("Timeline", "", faint(why))];
  }
  // Ranks that communicate begin collapsed, so that all their collectives are in view.
  const usual = files.length > 1 && page.timeline.peers.length ? [] : [files[0].file];
  const open = new Set(chosen.open ? chosen.open.split(",").map(Number).filter(Number.isInteger) : usual);
  const details = element("div", { id: "selection" }, describeEvent(null));
  function setOpen(change) {
    change();
    chart.setRows(rowsOf(open));
    remember({ open: [...open].join(",") || "none" });
    for (const each of picker.options) {
      each.textContent = each.value
        ? `${open.has(Number(each.value)) ? "Collapse" : "Expand"} ${each.dataset.label}`
        : each.textContent;
    }
  }
  const toggle = (file) => setOpen(() => open.delete(file) || open.add(file));
  const chart = new Chart(rowsOf(new Set(files.map((each) => each.file))), {
    select(event) {
      details.replaceChildren(...describeEvent(event));
      remember({ at: event && `${event.lane.number},${event.lane.events.indexOf(event)}`, range: null });
    },
    measure(range) {
      details.replaceChildren(
        ...describeRange(
          range,
          new Set(
            files.map((it) => it.file).filter((it) => open.has(it) || !files.some((each) => open.has(each.file))),
          ),
        ),
      );
      remember({ at: null, range: `${Math.round(range.start)},${Math.round(range.end)}` });
    },
    move: (start, end) => remember({ view: `${Math.round(start)},${Math.round(end)}` }),
    find(find) {
      if (find && !chart.query && open.size < files.length) setOpen(() => files.forEach((each) => open.add(each.file)));
      remember({ find });
    },
    toggle: (row) => toggle(row.file),
  }, 0.62);
  const picker = element("select", { ariaLabel: "Processes" }, element("option", { value: "" }, "Expand or collapse"));
  for (const { file, label } of files) picker.appendChild(element("option", { value: file })).dataset.label = label;
  picker.onchange = () => (toggle(Number(picker.value)), picker.value = "");
  if (files.length > 1) chart.matches.before(picker), setOpen(() => {});
  for (const step of page.window ? [] : kept.slice(0, 4)) {
    const text = `${step.is_typical ? "Typical step" : "Step"} ${step.index}`;
    chart.matches.before(
      element("button", {
        title: step.is_typical ? "" : "One of the slowest",
        onclick: () => chart.around(step.start, step.end, 0.03),
      }, text),
    );
  }
  goTo(chart, scopeNumber, chosen);
  queueMicrotask(() => chart.canvas.focus({ preventScroll: true }));
  return [...remarks(), section("Timeline", "untitled", chart.element), section("Selection", "untitled", details)];
}
