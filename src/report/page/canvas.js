// What the drawings on a canvas have in common.
import { element } from "elements.js";

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// The first index for which `isBefore` is false.
export function firstNot(items, isBefore) {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    isBefore(items[middle]) ? low = middle + 1 : high = middle;
  }
  return low;
}

// Round values between two, about `count` of them.
export function ticks(start, end, count) {
  const rough = (end - start) / Math.max(count, 1), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough),
    first = Math.ceil(Math.max(0, start) / step);
  return Array.from({ length: clamp(Math.floor(end / step) - first + 1, 0, 100) || 0 }, (_, at) => (first + at) * step);
}

export function penOf(canvas, width, height) {
  const scale = globalThis.devicePixelRatio;
  canvas.style.height = `${height}px`;
  canvas.width = width * scale, canvas.height = height * scale;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const ink = globalThis.getComputedStyle(canvas).color;
  return { pen, ink, paper: globalThis.getComputedStyle(canvas.closest("section")).backgroundColor };
}

// As wide as its section. `draw(tools, width)` runs again whenever that or the theme changes.
export function drawing(label, height, draw, keys = {}) {
  const canvas = element("canvas", { className: "drawing", tabIndex: 0, ariaLabel: label });
  canvas.redraw = () => canvas.isConnected && draw(penOf(canvas, canvas.clientWidth, height), canvas.clientWidth);
  canvas.style.height = `${height}px`;
  new globalThis.ResizeObserver(canvas.redraw).observe(canvas);
  listenForKeys(canvas, keys);
  return canvas;
}

export function listenForKeys(target, keys) {
  target.onkeydown = (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](event);
  };
}
