// Rows of events against time, on a canvas. A row is {label, events}, and an event {start, end, name, ...}.
import { colorOf, duration, element, faint } from "elements.js";

const ROW = 20, AXIS = 22, LABELS = 210;

export class Chart {
  constructor(rows, onSelect) {
    this.onSelect = onSelect;
    this.selected = null;
    this.query = "";
    this.width = 1; // of the events, as last drawn. Asking the layout each time would be slow
    this.colors = new Map();
    this.canvas = element("canvas", { tabIndex: 0, ariaLabel: "Timeline" });
    this.spacer = element("div");
    this.scroller = element("div", { className: "chart", onscroll: () => this.redraw() }, this.canvas, this.spacer);
    this.matches = element("span", { className: "faint" });
    this.search = element("input", {
      type: "search",
      placeholder: "Search",
      ariaLabel: "Search",
      oninput: () => this.find(this.search.value),
      onkeydown: (event) => {
        if (event.key === "Enter") this.nextMatch(event.shiftKey ? -1 : 1);
      },
    });
    this.tools = element(
      "div",
      { className: "tools" },
      this.search,
      element("button", { onclick: () => this.fit() }, "Fit"),
      this.matches,
    );
    const help =
      "Wheel or W and S: zoom. Drag or A and D: pan. Arrows: select. F: focus. 0: fit. /: search, then Enter for the next.";
    this.element = element("div", {}, this.tools, this.scroller, faint(help));
    this.setRows(rows);
    this.listen();
    new globalThis.ResizeObserver(() => this.redraw()).observe(this.scroller);
  }

  setRows(rows) {
    this.rows = rows;
    this.first = Infinity, this.last = -Infinity;
    for (const [number, row] of rows.entries()) {
      let reach = -Infinity;
      for (const each of row.events) {
        each.reach = reach = Math.max(reach, each.end); // never falls, so it can be searched
        each.row ??= number;
      }
      if (row.events.length) {
        this.first = Math.min(this.first, row.events[0].start), this.last = Math.max(this.last, reach);
      }
    }
    this.fit();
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

  show(start, end) {
    const span = Math.min(Math.max(end - start, 20), 4 * (this.last - this.first) + 100);
    const middle = Math.min(Math.max((start + end) / 2, this.first), this.last);
    this.start = middle - span / 2, this.end = middle + span / 2;
    this.canvas.dataset.view = `${this.start} ${this.end}`;
    this.redraw();
  }
  around(start, end, margin) {
    this.show(start - margin * (end - start), end + margin * (end - start));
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

  select(event) {
    this.selected = event;
    if (event && (event.end < this.start || event.start > this.end)) {
      this.pan(event.start - (this.start + this.end) / 2);
    }
    const y = event ? this.y(event.row) : AXIS;
    if (y < AXIS || y > this.scroller.clientHeight - ROW) this.scroller.scrollTop = event.row * ROW;
    this.onSelect(event);
    this.redraw();
  }

  firstReaching(events, time) {
    let low = 0, high = events.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      events[middle].reach < time ? low = middle + 1 : high = middle;
    }
    return low;
  }

  // A mark that stands for an event elsewhere gives that event.
  eventAt(x, y) {
    const events = this.rows[Math.floor((y - AXIS + this.scroller.scrollTop) / ROW)]?.events ?? [];
    const near = (slack) =>
      events.slice(this.firstReaching(events, this.time(x - slack))).find((each) => each.start <= this.time(x + slack));
    const found = x < LABELS || y < AXIS ? null : near(0) ?? near(3);
    return found?.target ?? found ?? null;
  }

  find(query) {
    this.query = query.toLowerCase();
    this.found = !query
      ? []
      : this.rows.flatMap((row) => row.events.filter((each) => !each.target && this.isMatch(each.name)));
    this.found.sort((a, b) => a.start - b.start);
    this.matches.textContent = query && `${this.found.length} found`;
    this.redraw();
  }
  isMatch(name) {
    return name.toLowerCase().includes(this.query);
  }
  nextMatch(step) {
    const at = this.found?.indexOf(this.selected);
    const next = this.found?.at((at < 0 && step < 0 ? -1 : at + step) % this.found.length);
    if (next) this.around(next.start, next.end, 3), this.select(next);
  }

  moveSelection(along, across) {
    const from = this.selected;
    if (from && along) {
      const events = this.rows[from.row].events;
      return this.select(events[events.indexOf(from) + along] ?? from);
    }
    for (let row = from ? from.row + across : 0; this.rows[row]; row += across || 1) {
      const events = this.rows[row].events;
      if (!events.length || events[0].target) continue;
      return this.select(events[this.firstReaching(events, from?.start ?? this.start)] ?? events.at(-1));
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
    canvas.onpointerdown = (
      event,
    ) => (drag = { x: event.offsetX, moved: 0 }, canvas.setPointerCapture(event.pointerId));
    canvas.onpointermove = (event) => {
      if (!drag) {
        const under = this.eventAt(event.offsetX, event.offsetY);
        canvas.title = under ? `${under.name.slice(0, 200)}\n${duration(under.end - under.start)}` : "";
        return;
      }
      this.pan(this.time(drag.x) - this.time(event.offsetX));
      drag = { x: event.offsetX, moved: drag.moved + Math.abs(event.offsetX - drag.x) };
    };
    canvas.onpointerup = (event) => {
      if (drag?.moved < 4) this.select(this.eventAt(event.offsetX, event.offsetY));
      drag = null;
    };
    const keys = new Map(Object.entries({
      w: () => this.zoom(0.7),
      s: () => this.zoom(1 / 0.7),
      a: () => this.pan((this.start - this.end) / 6),
      d: () => this.pan((this.end - this.start) / 6),
      f: () => this.selected && this.around(this.selected.start, this.selected.end, 0.1),
      0: () => this.fit(),
      "/": () => this.search.focus(),
      ArrowLeft: () => this.moveSelection(-1, 0),
      ArrowRight: () => this.moveSelection(1, 0),
      ArrowUp: () => this.moveSelection(0, -1),
      ArrowDown: () => this.moveSelection(0, 1),
    }));
    canvas.onkeydown = (event) => {
      if (!keys.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys.get(event.key)();
    };
  }

  redraw() {
    this.frame ??= globalThis.requestAnimationFrame(() => (this.frame = null, this.canvas.isConnected && this.draw()));
  }

  draw() {
    this.width = Math.max(1, this.scroller.clientWidth - LABELS);
    const full = AXIS + this.rows.length * ROW, height = Math.min(full, Math.floor(0.58 * globalThis.innerHeight) - 2);
    this.canvas.style.height = `${height}px`;
    this.spacer.style.height = `${full - height}px`;
    this.canvas.width = (LABELS + this.width) * globalThis.devicePixelRatio,
      this.canvas.height = height * globalThis.devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    const ink = globalThis.getComputedStyle(this.canvas).color,
      paper = globalThis.getComputedStyle(this.element.closest("section")).backgroundColor;
    pen.scale(globalThis.devicePixelRatio, globalThis.devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const shown = this.rows.map((row, number) => [row, this.y(number)]).filter(([, y]) => y > 0 && y < height);
    for (const [row, y] of shown) this.drawEvents(pen, row.events, y);
    this.drawSelection(pen, ink);
    pen.fillStyle = paper;
    pen.fillRect(0, 0, LABELS, height);
    for (const [row, y] of shown) {
      pen.fillStyle = ink;
      pen.fillText(row.label, 4, y + ROW / 2, LABELS - 8);
      pen.fillStyle = "#8884";
      if (row.label) pen.fillRect(0, y - 1, LABELS + this.width, 1);
    }
    pen.fillStyle = paper;
    pen.fillRect(0, 0, LABELS + this.width, AXIS - 1);
    this.drawAxis(pen, ink, height);
  }

  // At most one event is drawn in each pixel.
  drawEvents(pen, events, y) {
    let drawnUntil = -Infinity;
    for (let at = this.firstReaching(events, this.start); at < events.length && events[at].start <= this.end; at++) {
      const each = events[at],
        left = Math.max(LABELS, this.x(each.start)),
        right = Math.min(LABELS + this.width, this.x(each.end));
      if (Math.max(right, left + 1) < drawnUntil + 1 && right - left < 1) continue;
      const matches = !this.query || this.isMatch(each.name);
      if (matches) drawnUntil = Math.max(right, left + 1);
      if (!this.colors.has(each.name)) this.colors.set(each.name, colorOf(each.name));
      pen.globalAlpha = !matches
        ? 0.12
        : each.count > 1
        ? 0.4 + 0.6 * Math.min(1, each.busy / (each.end - each.start))
        : 1;
      pen.fillStyle = this.colors.get(each.name);
      pen.fillRect(left, y + 1, Math.max(1, right - left - (right - left > 4 ? 1 : 0)), ROW - 3);
      if (right - left < 28) continue;
      pen.fillStyle = "#14161a";
      pen.fillText(
        (each.count > 1 ? `${each.count} merged` : each.name).slice(0, (right - left - 6) / 7),
        left + 3,
        y + ROW / 2,
        right - left - 6,
      );
    }
    pen.globalAlpha = 1;
  }

  drawSelection(pen, ink) {
    const each = this.selected;
    if (!each) return;
    const inView = (time) => Math.min(Math.max(this.x(time), -1e5), 1e5);
    pen.strokeStyle = ink;
    pen.lineWidth = 1.5;
    pen.strokeRect(
      inView(each.start),
      this.y(each.row) + 1,
      Math.max(2, inView(each.end) - inView(each.start)),
      ROW - 3,
    );
    if (!each.launch) return;
    pen.moveTo(inView(each.launch.start), this.y(each.launch.row) + ROW / 2);
    pen.lineTo(inView(each.start), this.y(each.row) + ROW / 2);
    pen.stroke();
  }

  drawAxis(pen, ink, height) {
    const rough = (this.end - this.start) / this.width * 130, power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
    for (let tick = Math.ceil(Math.max(0, this.start) / step); tick * step < this.end; tick++) {
      pen.fillStyle = "#8883";
      pen.fillRect(this.x(tick * step), 0, 1, height);
      pen.fillStyle = ink;
      pen.fillText(duration(tick * step, 14), this.x(tick * step) + 4, AXIS / 2);
    }
  }
}
