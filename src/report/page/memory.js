// Live bytes over time, stacked by kind, and what was live at a chosen moment.
import { hrefOf, remember } from "address.js";
import { clamp, drawing, firstNot, ticks } from "canvas.js";
import { bytes, duration, element, faint, legend, link, page, percent, section, table } from "elements.js";
import { proseOf } from "sections.js";

// From the bottom up. The last is what the level has beyond the known blocks.
const KINDS = new Map([
  ["parameters", "#6aa5ee"],
  ["optimizer state", "#b391e8"],
  ["other", "#aab4c2"],
  ["gradients", "#9ccb6e"],
  ["activations", "#f2a65a"],
  ["temporaries", "#f08080"],
  ["from before", "#c2a277"],
]);
const LEFT = 64, HEIGHT = 280, BOTTOM = 22;

// A block from before the recording has only an estimated size, so those are cut to the level.
function holdersOf({ holders, levels }) {
  const rest = Float64Array.from(levels), isEarlier = (it) => Number(it.kind === "from before");
  const all = holders.toSorted((a, b) => isEarlier(a) - isEarlier(b)).map(({ kind, place, changes }) => {
    const live = new Float64Array(levels.length);
    for (let at = 0, next = 0, level = 0; at < live.length; at++) {
      if (changes[next] === at) level += changes[next + 1], next += 2;
      rest[at] -= live[at] = Math.min(level, rest[at]);
    }
    return { kind, place, live };
  });
  return [...all, { kind: "from before", place: "", live: rest }];
}

function history(device, chosen) {
  const { times, levels } = device, holders = holdersOf(device), details = element("div");
  const layers = [...KINDS].map(([kind, color]) => {
    const own = holders.filter((each) => each.kind === kind);
    return { kind, color, live: levels.map((_, at) => own.reduce((sum, each) => sum + each.live[at], 0)) };
  }).filter(({ live }) => live.some(Boolean));
  const highest = Math.max(...levels), peak = levels.indexOf(highest), top = 1.05 * highest || 1;
  const firstSteady = page.steps.bars.find((bar) => !bar.is_warm_up && bar.ns)?.start, typical = page.timeline.kept[0];
  const lastStep = page.steps.bars.at(-1);
  const stretches = new Map([
    ["the whole run", [times[0], times.at(-1)]],
    firstSteady > times[0] && firstSteady < times.at(-1) &&
    ["the steady steps", [firstSteady, lastStep.start + lastStep.ns]],
    typical && typical.start < times.at(-1) && ["a typical step", [typical.start, typical.end]],
  ].filter(Boolean));
  const steady = stretches.get("the steady steps");
  const usual = times[peak] >= steady?.[0] && times[peak] <= steady[1] ? "the steady steps" : "the whole run";
  const stretch = element(
    "select",
    { ariaLabel: "Stretch" },
    [...stretches.keys()].map((text) => element("option", { selected: text === (chosen.stretch ?? usual) }, text)),
  );
  const ends = () => ((start, end) => [start, end + Math.max(1, (end - start) / 100)])(...stretches.get(stretch.value));
  const xOf = (time, width) => LEFT + (time - ends()[0]) / (ends()[1] - ends()[0]) * (width - LEFT);
  const yOf = (amount) => (HEIGHT - BOTTOM) * (1 - amount / top);
  let moment = peak;

  function draw({ pen, ink, paper }, width) {
    const xs = [...times, ends()[1]].map((time) => clamp(xOf(time, width), LEFT, width)), below = levels.slice();
    for (const { color, live } of layers.toReversed()) {
      pen.beginPath(), pen.moveTo(xs[0], yOf(0));
      below.forEach((
        amount,
        at,
      ) => (pen.lineTo(xs[at], yOf(amount)), pen.lineTo(xs[at + 1], yOf(amount)), below[at] -= live[at]));
      pen.lineTo(xs.at(-1), yOf(0)), pen.fillStyle = color, pen.fill();
    }
    pen.fillStyle = paper, pen.fillRect(0, 0, LEFT, HEIGHT);
    for (const amount of ticks(0, top, 5)) {
      pen.fillStyle = "#8883", pen.fillRect(LEFT, yOf(amount), width, 1);
      pen.fillStyle = ink, pen.textAlign = "right", pen.fillText(bytes(amount), LEFT - 6, Math.max(7, yOf(amount)));
    }
    pen.textAlign = "center";
    for (const time of ticks(...ends(), width / 130)) {
      pen.fillText(duration(time, 9), clamp(xOf(time, width), LEFT, width - 24), HEIGHT - BOTTOM / 2);
    }
    if (times[moment] < ends()[0] || times[moment] > ends()[1]) return;
    pen.fillRect(xs[moment] - 0.75, 0, 1.5, HEIGHT - BOTTOM);
  }
  function choose(at) {
    moment = clamp(at, 0, times.length - 1);
    const rows = holders.filter((each) => each.live[moment] > 0), level = levels[moment], time = times[moment];
    const columns = [["bytes", (it) => it.live[moment], bytes], ["share", (it) => it.live[moment] / level, percent], [
      "kind",
      (it) => it.kind,
    ], ["made by", (it) => it.place || "other places"]];
    details.replaceChildren(
      element(
        "p",
        {},
        element("b", {}, bytes(level)),
        ` at ${duration(time, 7)}${moment === peak ? ", the peak" : ""}. `,
        link(
          hrefOf("timeline", { view: `${time - 1e6},${time + 1e6}`, open: String(device.file) }),
          "Show it in the timeline",
        ),
      ),
      legend(layers.map(({ kind, color, live }) => [color, `${kind} ${bytes(live[moment])}`])),
      table(columns, rows, { most: 10 }),
    );
    canvas.redraw();
  }
  const pick = (at) => (choose(at), remember({ at: moment }));
  const canvas = drawing("Live bytes", HEIGHT, draw, {
    ArrowLeft: () => pick(moment - 1),
    ArrowRight: () => pick(moment + 1),
    p: () => pick(peak),
  });
  canvas.onpointerdown = canvas.onpointermove = (event) =>
    event.buttons && pick(firstNot(times, (time) => xOf(time, canvas.clientWidth) <= event.offsetX) - 1);
  stretch.onchange = () => {
    const within = levels.map((level, at) => times[at] >= ends()[0] && times[at] <= ends()[1] ? level : -1);
    pick(within.indexOf(Math.max(...within))), remember({ stretch: stretch.value });
  };
  choose(Number.isInteger(Number(chosen.at)) ? Number(chosen.at) : peak);
  const help = `Click or use the arrows to choose a moment. P: the peak.${
    device.is_thinned ? " Each short stretch shows its highest moment." : ""
  }`;
  return { tools: [stretch, faint(help)], canvas, details };
}

export function showMemory(_, chosen) {
  const devices = page.memory.filter((each) => each.times.length),
    device = devices[Number(chosen.device)] ?? devices[0];
  const words = [proseOf("out_of_memory", "Out of memory"), proseOf("memory", "Summary")];
  if (!device) {
    return [
      section(
        "Memory",
        "",
        faint("This file has no allocations. kernlight run records them, unless --no-memory is given."),
      ),
      ...words,
    ];
  }
  const { tools, canvas, details } = history(device, chosen);
  const picker = element("select", {
    ariaLabel: "Device",
    onchange: () => location.hash = hrefOf("memory", { device: picker.selectedIndex }),
  }, devices.map((each) => element("option", { selected: each === device }, each.label)));
  return [
    section(
      `Live bytes on ${device.label}`,
      "",
      element("div", { className: "tools" }, devices.length > 1 && picker, tools),
      canvas,
    ),
    section("Live at that moment", "", details),
    ...words,
  ];
}
