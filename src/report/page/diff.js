// The page of `kernlight diff`.
import { count, duration, element, faint, figures, layout, report, section, warning } from "elements.js";
import { rowsOf, tableOf } from "sections.js";

const TITLES = {
  budget: "A mean step",
  memory: "Memory",
  operators: "Operators",
  modules: "Modules",
  kernels: "Kernels",
  transfers: "Copies and memsets",
  scopes: "Scopes",
};

const signed = (number) => number === null ? "new" : `${number > 0 ? "+" : ""}${number.toFixed(1)}%`;

function changes(name, block) {
  const rows = rowsOf(name, block), size = (row) => row.change_ns ?? row.change_bytes ?? 0;
  if (!rows.length) return null;
  const largest = rows.reduce((most, row) => Math.max(most, Math.abs(size(row))), 1);
  for (const row of rows) {
    row.shown.remark = row.changes?.length > 0 &&
      element("div", { className: "faint changed" }, `changed: ${row.changes.join("; ")}`);
  }
  const bar = (_, row) =>
    element("div", {
      className: `change ${row.noise ? "" : size(row) > 0 ? "grew" : "shrank"}`,
      style: `--share: ${50 * Math.abs(size(row)) / largest}%`,
    });
  return section(
    TITLES[block.key],
    "",
    tableOf(block, rows, [["less or more", (row) => row.noise ? 0 : Math.abs(size(row)), bar]]),
    block.beyond_top > 0 && faint(`And ${count(block.beyond_top)} more.`),
  );
}

export function showDiff() {
  const { steps } = report, pair = (it) => `${duration(it.base_ns)} → ${duration(it.new_ns)}`;
  return [
    report.failed && warning("The change is more than its gate allows."),
    ...report.notices.slice(0, 20).map((each) =>
      (each.kind === "warning" ? warning : faint)(each.file ? `${each.file}: ${each.text}` : each.text)
    ),
    figures([
      ...steps.base_count ? [["a mean step", pair(steps)], ["change of a step", signed(steps.change_percent)]] : [],
      ["GPU time", pair(report)],
      ["change of GPU time", signed(report.change_percent)],
    ]),
    ...Object.entries(layout).flatMap(([name, blocks]) =>
      blocks.filter((it) => it.columns.length).map((it) => changes(name, it))
    ),
  ];
}
