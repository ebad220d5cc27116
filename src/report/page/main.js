import { address } from "address.js";
import { showCopies } from "copies.js";
import { showDiff } from "diff.js";
import { element, link, page, report } from "elements.js";
import { showKernel } from "kernel.js";
import { showMemory } from "memory.js";
import { showModel } from "model.js";
import { showOverview } from "overview.js";
import { showRanks } from "ranks.js";
import { showRoofline } from "roofline.js";
import { showTimeline } from "timeline.js";

const named = page.compared ? { Overview: showDiff } : {
  Overview: showOverview,
  Model: showModel,
  Timeline: showTimeline,
  Memory: showMemory,
  Roofline: showRoofline,
  Ranks: showRanks,
  Copies: showCopies,
};
const views = new Map(Object.entries(named).map(([title, show]) => [title.toLowerCase(), show]));
const tabs = page.compared ? [] : Object.keys(named).map((title) => link(`#${title.toLowerCase()}`, title));
if (!page.compared) views.set("kernel", showKernel);
const content = element("main");

function route() {
  const { view, argument, chosen } = address();
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  content.replaceChildren(...(views.get(view) ?? named.Overview)(Number(argument), chosen).filter(Boolean));
  globalThis.scrollTo(0, 0);
}

function redraw() {
  for (const each of globalThis.document.querySelectorAll("canvas")) each.redraw();
}

const darkSystem = globalThis.matchMedia("(prefers-color-scheme: dark)");
darkSystem.onchange = redraw;

function switchTheme() {
  const root = globalThis.document.documentElement.dataset;
  root.theme = (root.theme ? root.theme === "dark" : darkSystem.matches) ? "light" : "dark";
  redraw();
}

const subject = page.compared?.join(" → ") ??
  (report.files.length > 1 ? `${report.files.length} files` : `${report.files[0].path}: ${report.files[0].command}`);
globalThis.document.title = `${subject} - kernlight`;
globalThis.document.body.append(
  element(
    "header",
    {},
    element("b", {}, "kernlight"),
    tabs,
    element("span", { className: "subject" }, subject),
    element("button", { onclick: switchTheme }, "Theme"),
  ),
  content,
);
addEventListener("hashchange", route);
route();
