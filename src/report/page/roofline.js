// Both axes are shares of the device's peaks, so that kernels of any precision and unit stand under one roof.
import { clamp } from "canvas.js";
import { count, duration, element, faint, kernelNumbers, legend, percent, report, section } from "elements.js";
import { sectionsOf } from "sections.js";

const WIDTH = 1000, HEIGHT = 430, LEFT = 64, BOTTOM = 46, TOP = 26;
const BOUNDS = new Map([["memory", "#f2a65a"], ["compute", "#6aa5ee"], ["latency", "#f08080"], [null, "#aab4c2"]]);

function shape(tag, attributes, ...children) {
  const made = globalThis.document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat());
  return made;
}

function pointOf(kernel) {
  const { counters, rates } = kernel;
  const units = ["tensor", "issue", "fp64", "special", "integer"].map((unit) => counters?.[`${unit}_share`]).filter(
    Number.isFinite,
  );
  const isCounted = units.length > 0 && Number.isFinite(counters.dram_share);
  const [compute, memory] = isCounted
    ? [Math.max(...units), counters.dram_share]
    : [rates?.share_of_peak_flops, rates?.share_of_peak_bytes];
  return Number.isFinite(compute) && Number.isFinite(memory)
    ? [{ kernel, compute, memory, bound: counters?.bound ?? null }]
    : [];
}

// Points beyond the axes stand on their edges.
const xOf = (ratio) => LEFT + (clamp(Math.log10(ratio), -2, 2) + 2) / 4 * (WIDTH - LEFT - 30);
const yOf = (share) => TOP - clamp(Math.log10(share), -2, 0) / 2 * (HEIGHT - BOTTOM - TOP);

function axes() {
  const text = (x, y, words, more = {}) => shape("text", { x, y, "text-anchor": "middle", ...more }, words);
  return [
    ...[0.01, 0.1, 1, 10, 100].flatMap((
      it,
    ) => [shape("path", { class: "grid", d: `M${xOf(it)} ${TOP}V${yOf(0)}` }), text(xOf(it), yOf(0) + 18, String(it))]),
    ...[0.01, 0.03, 0.1, 0.3, 1].flatMap((
      it,
    ) => [
      shape("path", { class: "grid", d: `M${LEFT} ${yOf(it)}H${xOf(100)}` }),
      text(LEFT - 22, yOf(it) + 4, `${100 * it}%`),
    ]),
    shape("path", { class: "roof", d: `M${xOf(0.01)} ${yOf(0.01)}L${xOf(1)} ${yOf(1)}H${xOf(100)}` }),
    text(xOf(10), yOf(1) - 8, "the peak of compute"),
    text(0, -8, "the peak of DRAM", {
      transform: `translate(${xOf(0.05)} ${yOf(0.05)}) rotate(${
        Math.atan2(yOf(1) - yOf(0.01), xOf(1) - xOf(0.01)) * 180 / Math.PI
      })`,
    }),
    text((LEFT + WIDTH) / 2, HEIGHT - 6, "Intensity: work for each byte of DRAM, where 1 is the device's balance"),
    text(0, 0, "Share of the busiest compute unit's peak", {
      transform: `translate(12 ${(HEIGHT - BOTTOM + TOP) / 2}) rotate(-90)`,
    }),
  ];
}

export function showRoofline() {
  const points = report.kernels.flatMap(pointOf),
    rest = [...sectionsOf("roofline"), ...sectionsOf("rates"), ...sectionsOf("clocks")];
  if (!points.length) {
    return [
      section(
        "Roofline",
        "",
        faint("No kernel has figures for both its compute and its memory. Record with --mode counters."),
      ),
      ...rest,
    ];
  }
  const timeOf = (kernels) => kernels.reduce((sum, each) => sum + each.total_ns, 0);
  const longest = Math.max(...points.map((each) => each.kernel.total_ns), 1),
    said = element(
      "p",
      { className: "clipped" },
      "A point's area is its kernel's time. Point at one for its figures, and click it for its code.",
    );
  const circle = ({ kernel, compute, memory, bound }) => {
    const words = `${duration(kernel.total_ns)}, ${percent(compute)} of compute, ${
      percent(memory)
    } of DRAM: ${kernel.short_name}`;
    const made = shape(
      "a",
      { href: `#kernel/${kernelNumbers.get(kernel.name)}`, "aria-label": words },
      shape("circle", {
        cx: xOf(compute / memory || 0),
        cy: yOf(compute),
        r: Math.max(3, 20 * Math.sqrt(kernel.total_ns / longest)),
        fill: BOUNDS.get(bound),
      }, shape("title", {}, words)),
    );
    made.onpointerenter = made.onfocus = () => said.textContent = words;
    return made;
  };
  const missing = report.kernels.length - points.length,
    share = 1 - timeOf(points.map((each) => each.kernel)) / timeOf(report.kernels);
  return [
    section(
      "Roofline",
      "",
      said,
      shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "roofline" }, axes(), points.map(circle)),
      legend(
        [...BOUNDS].filter(([bound]) => points.some((it) => it.bound === bound)).map((
          [bound, color],
        ) => [color, bound ? `bound by ${bound}` : "bound not known"]),
      ),
      missing > 0 &&
        faint(
          `${count(missing)} kernels with ${
            percent(share)
          } of the time have too few samples, or could not be told from their neighbours.`,
        ),
    ),
    ...rest,
  ];
}
