// Draws any section of the report from its layout, as the text does.
import {
  bytes,
  count,
  duration,
  element,
  faint,
  kernelLink,
  layout,
  percent,
  report,
  section,
  table,
} from "elements.js";

const cellOf = (row, key) => Object.hasOwn(row.shown ?? {}, key) ? row.shown[key] : row[key] ?? null;

function spelled(content, unit) {
  if (typeof content !== "number") return String(content ?? "-");
  const shown = { ns: duration, share: percent, bytes }[unit];
  if (shown) return shown(content);
  return Number.isInteger(content) ? count(content) : String(Number(content.toPrecision(4)));
}

export const rowsOf = (name, block) =>
  block.rows ?? (Array.isArray(report[name]?.[block.key]) ? report[name] : report)[block.key];

// A column of numbers sorts by them, also where it shows words.
export function tableOf(block, rows, leading = []) {
  const columns = block.columns.map(([heading, key, unit], at) => [
    heading,
    (row) => typeof row[key] === "number" && typeof cellOf(row, key) === "string" ? row[key] : cellOf(row, key),
    (_, row) =>
      at < block.columns.length - 1 ? spelled(cellOf(row, key), unit) : element(
        "span",
        { title: cellOf(row, key) },
        kernelLink(spelled(cellOf(row, key), unit)),
        cellOf(row, "remark"),
      ),
  ]);
  return table([...leading, ...columns], rows, { most: 15 });
}

// The table with that key, for a view that adds to it.
export function tableIn(name, key = name) {
  const block = layout[name].find((each) => each.key === key);
  return [tableOf(block, rowsOf(name, block)), block.beyond_top > 0 && faint(`And ${count(block.beyond_top)} more.`)];
}

export function sectionsOf(name) {
  const made = [];
  for (const block of layout[name]) {
    const rows = block.title ? rowsOf(name, block) : [];
    if (block.line) made.at(-1)?.append(faint(block.line));
    if (!rows.length) continue;
    const lines = rows.flatMap((row) => row.shown.lines ?? []).join("\n");
    made.push(section(block.title, "", block.columns.length ? tableOf(block, rows) : element("pre", {}, lines)));
  }
  return made;
}

// One section of all the lines and tables, for a topic that mostly speaks in sentences.
export function proseOf(name, title) {
  const parts = layout[name].flatMap((block) => {
    const rows = block.title ? rowsOf(name, block) : [];
    return rows.length ? [faint(block.title), tableOf(block, rows)] : block.line ? [element("p", {}, block.line)] : [];
  });
  return parts.length > 0 && section(title, "", ...parts);
}
