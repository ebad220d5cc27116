// Rows against time, on a canvas: what is in view, and what is selected. painter.js draws it.
// A row is {label, events}, and an event {start, end, name, ...}. A row may instead be a `heading` or have a `curve`.
// One that `folds` takes no room while it has nothing in view. Neighbours with the same label show it once.
import { clamp, firstNot, listenForKeys } from "canvas.js";
import { duration, element, faint } from "elements.js";
import { AXIS, LABELS, paint, ROW } from "painter.js";

export const firstReaching = (events, time) => firstNot(events, (each) => each.reach < time);

export class Chart {
  // `on` has `select`, and may have `measure`, `move`, `find` and `toggle`.
  constructor(rows, on, heightShare = 0.58) {
    Object.assign(this, { on, heightShare, selected: null, range: null, query: "", found: [] });
    this.width = 1; // of the events, as last drawn. Asking the layout each time would be slow
    this.canvas = element("canvas", { tabIndex: 0, ariaLabel: "Timeline", redraw: () => this.redraw() });
    this.spacer = element("div");
    this.scroller = element("div", { className: "chart", onscroll: () => this.redraw() }, this.canvas, this.spacer);
    this.scroller.style.maxHeight = `${100 * heightShare}vh`;
    this.matches = element("span", { className: "faint" });
    this.search = element("input", {
      type: "search",
      placeholder: "Search",
      ariaLabel: "Search",
      oninput: () => this.find(this.search.value),
      onkeydown: (event) => {
        if (event.key === "Enter") this.nextMatch(event.shiftKey ? -1 : 1);
        if (event.key === "Escape") this.canvas.focus();
      },
    });
    this.tools = element(
      "div",
      { className: "tools" },
      this.search,
      element("button", { onclick: () => this.fit() }, "Fit"),
      this.matches,
    );
    const dragging = on.measure ? "Shift and drag, or A and D: pan. Drag or M: measure." : "Drag or A and D: pan.";
    const help =
      `Wheel or W and S: zoom. ${dragging} Arrows: select. F: focus. 0: fit. /: search, then Enter for the next.`;
    this.element = element("div", {}, this.tools, this.scroller, faint(help));
    this.setRows(rows);
    this.fit();
    this.listen();
    new globalThis.ResizeObserver(() => this.redraw()).observe(this.scroller);
  }

  setRows(rows) {
    this.allRows = rows;
    this.first ??= Infinity, this.last ??= -Infinity;
    for (const { events } of rows) {
      let reach = -Infinity;
      for (const each of events) {
        each.reach = reach = Math.max(reach, each.end); // never falls, so it can be searched
        each.among = events;
      }
      if (events.length) this.first = Math.min(this.first, events[0].start), this.last = Math.max(this.last, reach);
    }
    this.arrange(true);
    if (this.query) this.find(this.query);
    this.redraw();
  }

  // Rows fold only when the view jumps, so that none flickers during a zoom or a pan.
  arrange(hasJumped) {
    const isShown = ({ folds, events }) =>
      !folds || (!hasJumped && this.rowOf.has(events)) || events[firstReaching(events, this.start)]?.start <= this.end;
    const rows = this.allRows.filter(isShown);
    this.rows = rows.map((row, at) => rows[at - 1]?.label === row.label ? { ...row, label: "" } : row);
    this.rowOf = new Map(rows.map((row, number) => [row.events, number]));
    this.canvas.ariaDescription = this.rows.map((row) => row.label).filter(Boolean).join("; ");
  }

  x(time) {
    return LABELS + (time - this.start) / (this.end - this.start) * this.width;
  }
  time(x) {
    return this.start + (x - LABELS) / this.width * (this.end - this.start);
  }
  y(row) {
    return AXIS + row * ROW - this.scroller.scrollTop;
  }
  rowAt(y) {
    return y < AXIS ? undefined : this.rows[Math.floor((y - AXIS + this.scroller.scrollTop) / ROW)];
  }

  show(start, end, hasJumped = false) {
    const span = clamp(end - start, 20, 4 * (this.last - this.first) + 100);
    const middle = clamp((start + end) / 2, this.first, this.last);
    this.start = middle - span / 2, this.end = middle + span / 2;
    this.canvas.dataset.view = `${this.start} ${this.end}`;
    this.arrange(hasJumped);
    this.on.move?.(this.start, this.end);
    this.redraw();
  }
  around(start, end, margin) {
    this.show(start - margin * (end - start), end + margin * (end - start), true);
  }
  fit() {
    this.around(this.first, this.last, 0.01);
  }
  zoom(factor, at = (this.start + this.end) / 2) {
    this.show(at - (at - this.start) * factor, at + (this.end - at) * factor);
  }
  pan(ns) {
    this.show(this.start + ns, this.end + ns);
  }

  select(event, reveals = true) {
    this.selected = event, this.range = null;
    if (event && reveals && (event.end < this.start || event.start > this.end)) {
      this.pan(event.start - (this.start + this.end) / 2);
    }
    const row = this.rowOf.get(event?.among);
    globalThis.requestAnimationFrame(() => {
      if (this.y(row) < AXIS || this.y(row) > this.scroller.clientHeight - ROW) {
        this.scroller.scrollTop = (row - 4) * ROW;
      }
    });
    this.on.select(event);
    this.redraw();
  }

  measure(start, end) {
    this.selected = null, this.range = { start: Math.min(start, end), end: Math.max(start, end) };
    this.on.measure(this.range);
    this.redraw();
  }

  // A mark that stands for an event elsewhere gives that event.
  eventAt(x, y) {
    const events = this.rowAt(y)?.events ?? [];
    const near = (slack) => {
      const found = events[firstReaching(events, this.time(x - slack))];
      return found?.start <= this.time(x + slack) ? found : null;
    };
    const found = x < LABELS ? null : near(0) ?? near(3);
    return found?.target ?? found;
  }

  find(query) {
    this.on.find?.(query);
    this.search.value = query, this.query = query.toLowerCase();
    this.found = query
      ? this.allRows.flatMap((row) => row.events.filter((each) => !each.target && this.isMatch(each)))
      : [];
    this.found.sort((a, b) => a.start - b.start);
    this.matches.textContent = query && `${this.found.length} found`;
    this.redraw();
  }
  isMatch(event) {
    return event.name.toLowerCase().includes(this.query) || event.facts?.line?.toLowerCase() === this.query;
  }
  nextMatch(step) {
    const at = this.found.indexOf(this.selected);
    const next = this.found.at((at < 0 && step < 0 ? -1 : at + step) % this.found.length);
    if (next) this.around(next.start, next.end, 3), this.select(next);
  }

  moveSelection(along, across) {
    const from = this.rowOf.has(this.selected?.among) ? this.selected : null;
    if (from && along) return this.select(from.among[from.among.indexOf(from) + along] ?? from);
    for (let row = from ? this.rowOf.get(from.among) + across : 0; this.rows[row]; row += from ? across : 1) {
      const events = this.rows[row].events;
      if (!events.length || events[0].target) continue;
      return this.select(events[firstReaching(events, from?.start ?? this.start)] ?? events.at(-1));
    }
  }

  listen() {
    const canvas = this.canvas;
    let drag = null;
    canvas.addEventListener("wheel", (event) => {
      if (event.offsetX < LABELS) return;
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 400), this.time(event.offsetX));
      this.pan(event.deltaX / this.width * (this.end - this.start));
    }, { passive: false });
    canvas.onpointerdown = (event) => {
      const measures = this.on.measure && !event.shiftKey && event.button === 0 && event.offsetX >= LABELS;
      drag = { x: event.offsetX, from: this.time(event.offsetX), moved: 0, measures };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
      if (!drag) {
        const under = this.eventAt(x, y), row = this.rowAt(y);
        canvas.title = under
          ? `${under.name.slice(0, 200)}\n${duration(under.end - under.start)}`
          : x < LABELS
          ? row?.label ?? ""
          : row?.curve?.describe(this.time(x)) ?? "";
        return;
      }
      drag.moved += Math.abs(x - drag.x);
      if (!drag.measures) this.pan(this.time(drag.x) - this.time(x));
      if (drag.measures && drag.moved >= 4) {
        this.range = { start: Math.min(drag.from, this.time(x)), end: Math.max(drag.from, this.time(x)) },
          this.redraw();
      }
      drag.x = x;
    };
    canvas.onpointerup = ({ offsetX: x, offsetY: y }) => {
      const row = this.rowAt(y);
      if (drag?.moved < 4) row?.heading ? this.on.toggle?.(row) : this.select(this.eventAt(x, y));
      if (drag?.moved >= 4 && drag.measures) this.measure(drag.from, this.time(x));
      drag = null;
    };
    const chosen = () => this.selected ?? this.range;
    listenForKeys(canvas, {
      w: () => this.zoom(0.7),
      s: () => this.zoom(1 / 0.7),
      a: () => this.pan((this.start - this.end) / 6),
      d: () => this.pan((this.end - this.start) / 6),
      f: () => chosen() && this.around(chosen().start, chosen().end, 0.1),
      m: () => this.on.measure && this.measure((this.selected ?? this).start, (this.selected ?? this).end),
      0: () => this.fit(),
      "/": () => this.search.focus(),
      Escape: () => this.select(null),
      ArrowLeft: () => this.moveSelection(-1, 0),
      ArrowRight: () => this.moveSelection(1, 0),
      ArrowUp: () => this.moveSelection(0, -1),
      ArrowDown: () => this.moveSelection(0, 1),
    });
  }

  redraw() {
    this.frame ??= globalThis.requestAnimationFrame(() => (this.frame = null, this.canvas.isConnected && paint(this)));
  }
}
