// The timeline's events, from the numbers that src/viewer/lanes.cpp writes. They are made when first asked for.
import { firstNot } from "canvas.js";
import { kernelNumbers, page, report } from "elements.js";
import { colorOfPart } from "steps.js";

const COPIES = 2; // among the parts of a step
const byStart = (a, b) => a.start - b.start;

function decode(lane, number, shortNames) {
  const { names, facts } = page.timeline, numbers = lane.events, made = { ...lane, number, events: [] };
  const isStream = lane.kind === "stream";
  for (let at = 0, start = 0; at < numbers.length; at += isStream ? 7 : 5) {
    const length = numbers[at + 1], count = numbers[at + 3];
    start += numbers[at];
    made.events.push({
      start,
      end: start + length,
      name: names[numbers[at + 2]],
      count,
      busy: count > 1 ? numbers[at + 4] : length,
      facts: count > 1 ? undefined : facts[numbers[at + 4] - 1],
      lane: made,
      launchLane: isStream ? numbers[at + 5] : 0,
      queued: isStream ? numbers[at + 6] : 0,
      reach: 0,
      label: isStream ? shortNames[numbers[at + 2]] : undefined,
      among: null,
    });
  }
  for (const each of lane.kind === "gap" ? made.events : []) {
    each.color = colorOfPart(page.parts.indexOf(each.name));
    if (each.name === page.parts[COPIES]) each.name = "the host prepares a copy";
    if (each.facts?.line) each.label = `${each.name} at ${each.facts.line}`;
  }
  for (const each of lane.kind === "step" ? made.events : []) each.label = `${each.name} ${each.facts?.step ?? ""}`;
  return made;
}

function addLaunches(lanes, stream) {
  for (const target of stream.events) {
    if (!target.launchLane) continue;
    const start = target.start - target.queued, lane = lanes[target.launchLane - 1];
    lane.events.push(target.launch = { start, end: start, name: target.name, lane, target, reach: 0, among: null });
  }
}

// Each occurrence of a scope, from the first work that was launched within it to the last. Another thread's work, as in
// a backward pass, counts if its own path has that scope.
function overWork(scopes, stream) {
  const spans = new Map();
  let scope = null;
  for (const { launch, facts, start, end } of stream.events) {
    if (!launch) continue;
    if (!(scope?.start <= launch.start && scope.end >= launch.start)) {
      scope = scopes.events[firstNot(scopes.events, (it) => it.start <= launch.start) - 1];
    }
    if (!scope || scope.end < launch.start) continue;
    if (launch.lane.name !== scopes.name && !facts?.scope?.includes(scope.name)) continue;
    const span = spans.get(scope) ?? spans.set(scope, { ...scope, start, end, target: scope }).get(scope);
    span.end = Math.max(span.end, end);
  }
  return [...spans.values()];
}

function addScopesOver(lanes, stream) {
  const launchers = new Set(stream.events.map((each) => each.launch?.lane.name));
  const levels = lanes.filter((it) =>
    it.kind === "scope" && it.file === stream.file && it.depth <= 4 && launchers.has(it.name)
  );
  // Those of several threads share a row.
  const atDepth = (depth) =>
    levels.filter((it) => it.depth === depth).flatMap((it) => overWork(it, stream)).sort(byStart);
  stream.scopes = [1, 2, 3, 4].map(atDepth).filter((it) => it.length);
}

function joinPeers(lanes) {
  const parts = new Map();
  for (const lane of lanes.filter((it) => it.kind === "collective")) {
    for (const each of lane.events) parts.set(`${lane.file} ${each.start}`, each);
  }
  for (const match of page.timeline.peers) {
    const peers = match.map((file, at) => at % 2 === 0 && parts.get(`${file} ${match[at + 1]}`)).filter((it) =>
      it?.count === 1
    );
    for (const each of peers) each.peers = peers;
  }
}

let made;

export function allLanes() {
  if (made) return made;
  const shortNames = page.timeline.names.map((name) => report.kernels[kernelNumbers.get(name)]?.short_name);
  made = page.timeline.lanes.map((lane, number) => decode(lane, number, shortNames));
  const streams = made.filter((lane) => lane.kind === "stream");
  for (const stream of streams) addLaunches(made, stream);
  for (const lane of made.filter((it) => it.kind === "launch")) lane.events.sort(byStart);
  for (const stream of streams) addScopesOver(made, stream);
  joinPeers(made);
  return made;
}

export function pointsOf({ points: numbers }) {
  const points = [];
  for (let at = 0, start = 0; at < numbers.length; at += 4) {
    points.push({
      start: start += numbers[at],
      end: start + numbers[at + 1],
      high: numbers[at + 2],
      last: numbers[at + 3],
    });
  }
  return points;
}

// For a run whose steps are not known: the outermost scopes that occur more than once, or else all that are outermost.
export function repeatedScopes() {
  const atDepth = (depth) =>
    allLanes().filter((it) => it.kind === "scope" && it.depth === depth).flatMap((it) => it.events);
  const repeats = (events) => new Set(events.map((each) => each.name + each.lane.file)).size < events.length;
  return ([1, 2, 3].map(atDepth).find(repeats) ?? atDepth(1)).filter((each) => each.count === 1);
}
