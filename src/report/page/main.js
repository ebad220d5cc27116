import { element, link, report } from "elements.js";
import { showKernel } from "kernel.js";
import { showOverview } from "overview.js";
import { showTimeline } from "timeline.js";

const views = new Map([["overview", showOverview], ["timeline", showTimeline], ["kernel", showKernel]]);
const tabs = [link("#overview", "Overview"), link("#timeline", "Timeline")];
const content = element("main");

function route() {
  const [name, argument] = (location.hash.slice(1) || "overview").split("/");
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  content.replaceChildren(...(views.get(name) ?? showOverview)(Number(argument)).filter(Boolean));
  globalThis.scrollTo(0, 0);
}

function switchTheme() {
  const root = globalThis.document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : globalThis.matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
  // This has them drawn again.
  for (const each of globalThis.document.querySelectorAll(".chart")) each.dispatchEvent(new Event("scroll"));
}

const subject = report.files.length > 1
  ? `${report.files.length} files`
  : `${report.files[0].path}: ${report.files[0].command}`;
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
