import { remember } from "address.js";
import { Chart } from "chart.js";
import { count, duration, element, faint, figures, link, ownMember, page, percent } from "elements.js";
import { report, section, table } from "elements.js";
import { findingList } from "findings.js";
import { tableOf } from "sections.js";

function histogram(bins, row) {
  if (!bins.length) return faint("This file has no times of single launches. Record with kernlight run.");
  const most = Math.max(...bins.map(([, launches]) => launches));
  const bar = ([ns, launches]) =>
    element("div", {
      style: `height: ${launches && Math.max(2, 100 * launches / most)}%`,
      title: `${count(launches)} from ${duration(ns)}`,
    });
  return [
    element("div", { className: "histogram" }, bins.map(bar)),
    element(
      "div",
      { className: "ends" },
      [duration(row.min_ns), "logarithmic", duration(row.max_ns)].map((text) => element("span", {}, text)),
    ),
  ];
}

function signatureTable(signatures) {
  if (!signatures.length) return faint("No launch was recorded on its own.");
  const columns = [["total", "total_ns", "ns"], ["count", "count"], ["p50", "p50_ns", "ns"], ["signature", "text"]];
  const hint = "Arguments are recorded for Triton's kernels, unless --no-arguments is given.";
  return [tableOf({ columns }, signatures), !signatures[0].arguments && faint(hint)];
}

function listing(stage, code) {
  const isSource = stage === "python" || stage === "source";
  const shareOf = ([, , line, share]) => (isSource ? code.lines[line]?.share : share) ?? 0;
  const most = code.stages[stage].reduce((largest, row) => Math.max(largest, shareOf(row)), 0);
  return element(
    "div",
    { className: "listing", ariaLabel: stage },
    code.stages[stage].map((row) => {
      const [number, text, line] = row, share = shareOf(row);
      const place = stage === "sass" ? number.toString(16).padStart(4, "0") : String(number).padStart(4);
      const made = element(
        "div",
        {},
        element("span", {}, `${most ? (share >= 0.0005 ? percent(share) : "").padStart(6) : ""} ${place} `),
        text,
      );
      if (line >= 0) made.dataset.line = line;
      if (share) made.style.backgroundImage = `linear-gradient(rgb(255 110 30 / ${0.5 * share / most}) 0 0)`;
      if (share && isSource) made.title = code.lines[line].reason;
      return made;
    }),
  );
}

function codePanes(code) {
  const stages = Object.keys(code.stages), irs = ["ttgir", "ttir", "llir"].filter((each) => stages.includes(each));
  const panes = element("div", { className: "panes" });
  let marked = -1;
  panes.mark = (line, clicked) => {
    remember({ line: marked = line });
    for (const each of panes.querySelectorAll(".marked")) each.classList.remove("marked");
    for (const pane of panes.querySelectorAll(".listing")) {
      const rows = [...pane.querySelectorAll(`[data-line="${line}"]`)];
      for (const each of rows) each.classList.add("marked");
      const heat = (row) => parseFloat(row.textContent.match(/^\s*([\d.]+)%/)?.[1] ?? 0);
      if (rows.length && pane !== clicked) {
        pane.scrollTop = rows.reduce((a, b) => heat(b) > heat(a) ? b : a).offsetTop - 120;
      }
    }
  };
  panes.onclick = ({ target }) => {
    const row = target.closest("[data-line]");
    if (row) panes.mark(row.dataset.line, row.parentElement);
  };
  for (
    const stage of stages.filter((each) => !irs.includes(each) || each === stages.find((first) => irs.includes(first)))
  ) {
    const choices = irs.includes(stage) ? irs : [stage];
    const title = element(
      "select",
      { ariaLabel: "Stage", disabled: choices.length === 1 },
      choices.map((each) => element("option", {}, each)),
    );
    title.onchange = () => (title.nextSibling.replaceWith(listing(title.value, code)), panes.mark(marked));
    panes.append(element("div", {}, title, listing(choices[0], code)));
  }
  return panes;
}

function codeSections(code, markedLine) {
  if (!code) {
    return [
      section("Code", "", faint("The page has the code of the top kernels only. See kernlight report --kernel.")),
    ];
  }
  const panes = Object.keys(code.stages).length > 0 && codePanes(code);
  const hot = code.lines.map((line, number) => ({ ...line, number })).filter((line) => line.share);
  const mark = (number) => panes && (panes.mark(number), panes.scrollIntoView({ block: "nearest" }));
  if (markedLine >= 0) globalThis.requestAnimationFrame(() => mark(markedLine));
  const open = (text, row) =>
    Object.assign(link(location.hash, text), { onclick: (event) => (event.preventDefault(), mark(row.number)) });
  const columns = [
    ["samples", (row) => row.share, percent],
    ["mostly", (row) => row.reason],
    ["line", (row) => `${row.place}  ${row.text.trim()}`, open],
  ];
  const noLines = code.samples === 0
    ? "There are no PC samples of this kernel. Record with --mode pcsampling:interval=65536."
    : code.samples < 100
    ? "There are too few samples for percentages. Run it for longer."
    : "It has no line table, so only its instructions have samples. If it is your own, build it with -lineinfo.";
  return [
    section("Hot lines", "", hot.length ? table(columns, hot, { most: 5 }) : faint(noLines)),
    section(
      "Code",
      "",
      code.missing.map((text) => faint(text)),
      panes ||
        faint(
          "Code is recorded for Triton's kernels unless --no-source is given, and for others with --mode pcsampling.",
        ),
    ),
  ];
}

function warpRows({ sites, tracks }, bySm) {
  const depthOf = (site) => sites[site]?.[1] === null || !sites[site] ? 0 : 1 + depthOf(sites[site][1]);
  const order = (a, b) => (bySm ? a.sm - b.sm : 0) || a.cta - b.cta || a.warp - b.warp;
  return tracks.toSorted(order).flatMap((track) => {
    const label = bySm
      ? `SM ${track.sm}, CTA ${track.cta}, warp ${track.warp}`
      : `CTA ${track.cta}, warp ${track.warp}, SM ${track.sm}`;
    const span = (name, first, cycles) => ({
      name,
      cycles,
      start: track.start + first / track.cycles_per_ns,
      end: track.start + (first + cycles) / track.cycles_per_ns,
    });
    const levels = track.spans.length ? [] : [[span("warp", 0, track.cycles)]];
    for (let at = 0; at < track.spans.length; at += 3) {
      const [site, first, cycles] = track.spans.slice(at, at + 3);
      (levels[depthOf(site)] ??= []).push(span(sites[site]?.[0] ?? "", first, cycles));
    }
    return levels.filter(Boolean).map((events, depth) => ({
      label: depth ? "" : label,
      events: events.sort((a, b) => a.start - b.start),
    }));
  });
}

function warpSection(name) {
  const launch = ownMember(page.warps, name), probes = report.probes.find((each) => each.kernel === name);
  if (!probes) {
    return section(
      "Warps",
      "",
      faint("This kernel ran without probes. Record with --mode auto:buffer_strategy=flush."),
    );
  }
  const sites = table(
    [
      ["share", (row) => row.cycles / probes.cycles, percent],
      ["count", (row) => row.count, count],
      ["cycles each", (row) => Math.round(row.cycles / row.count) || 0, count],
      ["site", (row) => row.path.join(" / ")],
    ],
    probes.sites,
    { most: 10 },
  );
  if (!launch) {
    return section(
      "Warps",
      "",
      sites,
      faint("The page has no room for this kernel's warps. See kernlight export --to perfetto."),
    );
  }
  const selected = faint();
  const chart = new Chart(
    warpRows(launch, false),
    { select: (event) => selected.textContent = event ? `${event.name}: ${count(event.cycles)} cycles` : "" },
  );
  const grouping = element(
    "select",
    { ariaLabel: "Order" },
    element("option", {}, "by CTA"),
    element("option", {}, "by SM"),
  );
  grouping.onchange = () => (chart.select(null), chart.setRows(warpRows(launch, grouping.selectedIndex === 1)));
  chart.tools.prepend(grouping);
  return section(
    "Warps",
    "",
    sites,
    faint(
      `One launch, with ${count(launch.tracks.length)} of its ${count(launch.all_tracks)} tracks. `,
      launch.tracks.every((track) => !track.spans.length) &&
        "Its probes kept only sums. For each event, add buffer_strategy=flush to the mode.",
    ),
    chart.element,
    selected,
  );
}

export function showKernel(number, chosen) {
  const row = report.kernels[number];
  if (!row) return [section("Kernel", "", faint("There is no such kernel."))];
  const detail = ownMember(page.kernels, row.name),
    findings = report.findings.filter((each) => each.kernel === row.name);
  return [
    element("h1", {}, row.name),
    figures([
      ["total", duration(row.total_ns)],
      ["launches", count(row.count)],
      ["median", duration(row.p50_ns)],
      ["registers", String(row.slowest?.registers || "-")],
      ["of peak flops", percent(row.rates?.share_of_peak_flops)],
      ["of peak bandwidth", percent(row.rates?.share_of_peak_bytes)],
    ].filter(([label, value]) => value !== "-" || label === "total")),
    findings.length > 0 && section("Findings", "", findingList(findings, "kernel")),
    detail && section("Times", "half", histogram(detail.histogram, row)),
    detail && section("By signature", "half", signatureTable(detail.signatures)),
    ...codeSections(detail?.code, Number(chosen.line)),
    warpSection(row.name),
  ];
}
