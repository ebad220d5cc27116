// Ranks by steps, as a heat map.
import { remember } from "address.js";
import { clamp, drawing } from "canvas.js";
import { count, duration, element, faint, legend, link, page, report, section } from "elements.js";
import { findingList } from "findings.js";
import { sectionsOf } from "sections.js";
import { stretchHref } from "steps.js";

const LEFT = 110, BOTTOM = 22, MOST_HEIGHT = 440;
// Ranks wait for each other, so their steps are equally long. The late one has most time outside that waiting.
const MEASURES = new Map([
  ["time outside communication", (total, waiting) => total - waiting],
  ["time in communication alone", (_, waiting) => waiting],
  ["step time", (total) => total],
]);
const colorAt = (share) => `hsl(${48 - 48 * share} 90% ${88 - 46 * share}%)`;

function heatMap(chosen) {
  const { rows, edges, in_a_column } = page.ranks,
    columns = edges.length - 1,
    height = Math.min(MOST_HEIGHT, 28 * rows.length);
  const measure = element(
    "select",
    { ariaLabel: "Measure" },
    [...MEASURES.keys()].map((text) => element("option", { selected: text === chosen.measure }, text)),
  );
  const scale = element("span"), details = element("p");
  const timesAt = (row, column) => rows[row].cells.slice(2 * column, 2 * column + 2).map((us) => 1000 * us);
  const whole = (text, usual) => Number.isInteger(Number(text)) ? Number(text) : usual;
  let values,
    least,
    most,
    row = whole(chosen.row, Math.max(0, rows.findIndex((each) => each.straggles))),
    column = whole(chosen.column, 0);

  function weigh() {
    const of = MEASURES.get(measure.value);
    values = rows.map(({ cells }) =>
      Float32Array.from(
        { length: columns },
        (_, at) => cells[2 * at] ? 1000 * of(cells[2 * at], cells[2 * at + 1]) : NaN,
      )
    );
    const sorted = Float32Array.from(values.flatMap((each) => [...each]).filter(Number.isFinite)).sort();
    // Equal ranks stay pale, however small their differences are.
    least = sorted[0], most = Math.max(sorted.at(-1), least + (edges.at(-1) - edges[0]) / columns / in_a_column / 10);
    fillCells();
    scale.replaceChildren(
      legend([0, 0.5, 1].map((share) => [colorAt(share), duration(least + share * (most - least))])),
    );
  }
  // Ranks that share a line of pixels show their highest, so that one among a thousand is seen.
  const together = Math.ceil(rows.length / (height / 3)), yOf = (at) => at / rows.length * height;
  const highestFrom = (first, at) =>
    rows.slice(first, first + together).reduce(
      (best, _, more) => values[first + more][at] > values[best][at] ? first + more : best,
      first,
    );
  const cells = element("canvas", { width: columns, height: Math.ceil(rows.length / together) });
  function fillCells() {
    const pen = cells.getContext("2d");
    pen.clearRect(0, 0, cells.width, cells.height);
    for (let first = 0; first < rows.length; first += together) {
      for (let at = 0; at < columns; at++) {
        const value = values[highestFrom(first, at)][at];
        pen.fillStyle = Number.isNaN(value) ? "#8882" : colorAt((value - least) / (most - least));
        pen.fillRect(at, first / together, 1, 1);
      }
    }
  }
  function draw({ pen, ink, paper }, width) {
    const across = (width - LEFT) / columns, down = yOf(together), gap = Number(across > 8 && down > 8);
    pen.imageSmoothingEnabled = false, pen.fillStyle = paper;
    pen.drawImage(cells, LEFT, 0, width - LEFT, down * cells.height);
    for (let at = 1; gap && at < columns; at++) pen.fillRect(LEFT + at * across - 1, 0, 1, height);
    for (let at = 1; gap && at < rows.length; at++) pen.fillRect(LEFT, yOf(at) - 1, width, 1);
    pen.fillStyle = pen.strokeStyle = ink;
    const labelled = [];
    const label = (at, mark) => {
      const y = Math.max(7, yOf(at + 0.5));
      if (labelled.every((other) => Math.abs(other - y) >= 14)) {
        labelled.push(y), pen.fillText(rows[at].label + mark, 0, y, LEFT - 6);
      }
    };
    rows.forEach((each, at) => each.straggles && label(at, " late"));
    for (let at = 0; at < rows.length; at += 2 ** Math.max(0, Math.ceil(Math.log2(24 / yOf(1))))) label(at, "");
    pen.fillText(`steps from ${duration(edges[0], 4)}`, LEFT, height + BOTTOM / 2);
    pen.textAlign = "right", pen.fillText(`to ${duration(edges.at(-1), 4)}`, width, height + BOTTOM / 2);
    pen.lineWidth = 2, pen.strokeRect(LEFT + column * across, yOf(row - row % together), across - gap, down - gap);
  }
  function choose(newRow, newColumn) {
    row = clamp(newRow, 0, rows.length - 1), column = clamp(newColumn, 0, columns - 1);
    const { label, file } = rows[row],
      [total, waiting] = timesAt(row, column),
      isDrawn = page.timeline.files.some((each) => each.file === file);
    const figures = total
      ? `: a step of ${duration(total)}, with ${duration(waiting)} in communication alone. `
      : " has no steady step here. ";
    details.replaceChildren(
      element("b", {}, label),
      figures,
      isDrawn
        ? link(
          stretchHref(Math.round(edges[column]), Math.round(edges[column + 1] - edges[column]), { open: String(file) }),
          "Show it in the timeline",
        )
        : "For its timeline, view its file alone.",
    );
    canvas.redraw();
  }
  const pick = (...cell) => (choose(...cell), remember({ row, column }));
  const canvas = drawing("Ranks by steps", height + BOTTOM, draw, {
    ArrowUp: () => pick(row - 1, column),
    ArrowDown: () => pick(row + 1, column),
    ArrowLeft: () => pick(row, column - 1),
    ArrowRight: () => pick(row, column + 1),
  });
  canvas.onclick = ({ offsetX, offsetY }) => {
    const at = clamp(Math.floor((offsetX - LEFT) / (canvas.clientWidth - LEFT) * columns), 0, columns - 1),
      under = clamp(Math.floor(offsetY / yOf(1)), 0, rows.length - 1);
    pick(highestFrom(under - under % together, at), at);
  };
  measure.onchange = () => (weigh(), canvas.redraw(), remember({ measure: measure.value }));
  weigh(), choose(row, column);
  const notes = [
    in_a_column > 1 && `A column is the mean of ${count(in_a_column)} steps. `,
    together > 1 && `A line is the highest of ${together} ranks. `,
    "Click a cell, or use the arrows.",
  ];
  return [element("div", { className: "tools" }, measure, scale), canvas, details, faint(notes)];
}

export function showRanks(_, chosen) {
  const late = report.findings.filter((each) => ["straggler", "moving_lateness"].includes(each.rule));
  const why = report.files.length > 1
    ? "The map needs two ranks that communicate and have steady steps."
    : "This is one process. Give kernlight view the folder of all ranks.";
  return [
    ...sectionsOf("hangs"),
    late.length > 0 && section("Who is late", "", findingList(late, "ranks")),
    section("Ranks by steps", "", page.ranks.rows ? heatMap(chosen) : faint(why)),
    ...sectionsOf("collectives"),
    ...sectionsOf("ranks"),
  ];
}
