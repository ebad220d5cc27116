// Draws a chart of chart.js.
import { clamp, firstNot, penOf, ticks } from "canvas.js";
import { colorOf, duration } from "elements.js";

export const ROW = 18, AXIS = 22, LABELS = 190;

const colors = new Map();

function cut(pen, text, room) {
  const share = room / pen.measureText(text).width;
  return share >= 1 ? text : `${text.slice(0, Math.max(0, text.length * share - 2))}…`;
}

// At most one event is drawn in two pixels.
function drawEvents(chart, pen, events, y) {
  const pixel = (chart.end - chart.start) / chart.width;
  let drawnUntil = -Infinity, color;
  for (let at = firstNot(events, (it) => it.reach < chart.start); at < events.length; at++) {
    const each = events[at];
    if (each.start > chart.end) break;
    if (each.end < drawnUntil + pixel && each.start < drawnUntil) continue;
    const isCrowded = events[at + 1]?.start < each.start + 2 * pixel;
    const left = Math.max(LABELS, chart.x(each.start)),
      right = Math.max(left + (isCrowded ? 2 : 1), Math.min(LABELS + chart.width, chart.x(each.end)));
    const matches = !chart.query || chart.isMatch(each);
    if (matches) drawnUntil = chart.time(right);
    if (!colors.has(each.name)) colors.set(each.name, colorOf(each.name));
    pen.globalAlpha = !matches
      ? 0.15
      : each.count > 1
      ? 0.4 + 0.6 * Math.min(1, each.busy / (each.end - each.start))
      : 1;
    if (color !== (color = each.color ?? colors.get(each.name))) pen.fillStyle = color;
    pen.fillRect(left, y + 1, right - left - (right - left > 4 ? 1 : 0), ROW - 2);
    if (right - left < 28) continue;
    pen.fillStyle = color = "#14161a";
    const text = each.count > 1 ? `${each.count} merged` : each.label ?? each.name;
    pen.fillText(text.slice(0, (right - left - 6) / 6.5), left + 3, y + ROW / 2, right - left - 6);
  }
  pen.globalAlpha = 1;
}

// It takes its own row and the next.
function drawCurve(chart, pen, { points, holds, highest }, y) {
  const bar = (start, end, value) => {
    const left = Math.max(LABELS, chart.x(start)), height = value / (highest || 1) * (2 * ROW - 4);
    pen.fillRect(
      left,
      y + 2 * ROW - 2 - height,
      Math.max(1, Math.min(LABELS + chart.width, chart.x(end)) - left),
      height,
    );
  };
  pen.fillStyle = "#5b93e0";
  for (
    let at = Math.max(0, firstNot(points, (it) => it.start < chart.start) - 1);
    points[at]?.start <= chart.end;
    at++
  ) {
    const each = points[at];
    if (each.end >= chart.start) bar(each.start, each.end, each.high);
    if (holds && points[at + 1]) bar(each.end, points[at + 1].start, each.last);
  }
}

function drawArrow(pen, [fromX, fromY], [toX, toY]) {
  const angle = Math.atan2(toY - fromY, toX - fromX);
  pen.beginPath();
  pen.moveTo(fromX, fromY), pen.lineTo(toX, toY);
  for (const turn of [-0.45, 0.45]) {
    pen.moveTo(toX, toY), pen.lineTo(toX - 8 * Math.cos(angle + turn), toY - 8 * Math.sin(angle + turn));
  }
  pen.stroke();
}

function drawSelection(chart, pen, ink, height) {
  const inView = (time) => clamp(chart.x(time), -1e5, 1e5), { selected, range } = chart;
  pen.strokeStyle = ink, pen.lineWidth = 2;
  if (range) {
    pen.fillStyle = "#4d90fe33";
    pen.fillRect(inView(range.start), 0, inView(range.end) - inView(range.start), height);
  }
  const isShown = (event) => chart.rowOf.has(event?.among), top = (event) => chart.y(chart.rowOf.get(event.among));
  if (!isShown(selected)) return;
  const head = (event) => [inView(event.start), top(event) + ROW / 2];
  for (const each of [selected, ...selected.peers ?? []].filter(isShown)) {
    pen.strokeRect(inView(each.start), top(each) + 1, Math.max(2, inView(each.end) - inView(each.start)), ROW - 2);
    if (each !== selected) drawArrow(pen, head(selected), head(each));
  }
  if (isShown(selected.launch)) drawArrow(pen, head(selected.launch), head(selected));
}

function drawLabel(chart, pen, ink, row, y) {
  pen.fillStyle = row.heading ? "#8882" : "#8883";
  if (row.label && !row.isRemark) pen.fillRect(0, y, LABELS + chart.width, row.heading ? ROW : 1);
  pen.fillStyle = ink, pen.globalAlpha = row.isRemark ? 0.6 : 1;
  pen.font = `${row.heading ? "600 " : ""}12px system-ui, sans-serif`;
  const indent = row.indent ?? 4;
  pen.fillText(cut(pen, row.label, (row.heading ? chart.width : LABELS) - indent - 4), indent, y + ROW / 2 + 1);
  pen.font = "12px system-ui, sans-serif", pen.globalAlpha = 1;
}

function drawAxis(chart, pen, ink, height) {
  for (const time of ticks(chart.start, chart.end, chart.width / 130)) {
    pen.fillStyle = "#8882";
    pen.fillRect(chart.x(time), 0, 1, height);
    pen.fillStyle = ink;
    pen.fillText(duration(time, 14), chart.x(time) + 4, AXIS / 2);
  }
  if (chart.range) pen.fillText(`Measured: ${duration(chart.range.end - chart.range.start, 4)}`, 4, AXIS / 2);
}

export function paint(chart) {
  chart.width = Math.max(1, chart.scroller.clientWidth - LABELS);
  const full = AXIS + chart.rows.length * ROW,
    height = Math.min(full, Math.floor(chart.heightShare * globalThis.innerHeight) - 2);
  chart.spacer.style.height = `${full - height}px`;
  const { pen, ink, paper } = penOf(chart.canvas, LABELS + chart.width, height);
  const shown = chart.rows.map((row, number) => [row, chart.y(number)]).filter(([, y]) => y > -ROW && y < height);
  for (const [row, y] of shown) row.curve ? drawCurve(chart, pen, row.curve, y) : drawEvents(chart, pen, row.events, y);
  drawSelection(chart, pen, ink, height);
  pen.fillStyle = paper;
  pen.fillRect(0, 0, LABELS, height);
  for (const [row, y] of shown) drawLabel(chart, pen, ink, row, y);
  pen.fillStyle = paper;
  pen.fillRect(0, 0, LABELS + chart.width, AXIS - 1);
  drawAxis(chart, pen, ink, height);
}
