import { bytes, count, duration, faint, page, section, table } from "elements.js";
import { sectionsOf } from "sections.js";

export function showCopies() {
  const { copies } = page.model, steps = page.model.steps || 1, kinds = sectionsOf("transfers");
  const columns = [
    ["time", (row) => row.ns / steps, (ns) => duration(ns)],
    ["count", (row) => row.count / steps, (number) => count(Math.round(100 * number) / 100)],
    ["mean size", (row) => row.bytes / row.count, bytes],
    ["rate", (row) => row.bytes / row.ns || 0, (rate) => Number.isFinite(rate) ? `${bytes(1e9 * rate)}/s` : "-"],
    ["line", (row) => row.line || "-"],
    ["operator", (row) => row.operator || "-"],
    ["what", (row) => row.name],
  ];
  if (!copies.length) return kinds.length ? kinds : [section("Copies", "", faint("No copy or memset was recorded."))];
  return [
    section(page.model.steps ? "Copies by line, in a mean step" : "Copies by line", "", table(columns, copies)),
    ...kinds,
  ];
}
