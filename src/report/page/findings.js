// Each finding, with a link to the view that shows it.
import { hrefOf } from "address.js";
import { bytes, duration, element, faint, kernelNumbers, link, page } from "elements.js";

const VIEW_OF_RULE = new Map(
  Object.entries({
    memory: "out_of_memory memory_growth fragmentation allocator_retries",
    ranks: "straggler moving_lateness small_collectives slow_link exposed_communication",
    copies: "slow_copies",
    timeline: "slow_data synchronization garbage_collection idle_gpu steady_allocation",
  }).flatMap(([view, rules]) => rules.split(" ").map((rule) => [rule, view])),
);

function stakeOf(finding) {
  if (finding.stake_bytes && !finding.stake_ns) return bytes(finding.stake_bytes);
  return duration(finding.step_stake_ns ?? finding.stake_ns);
}

function evidenceOf({ rule, kernel }, line) {
  const view = VIEW_OF_RULE.get(rule);
  if (view === "timeline") return link(hrefOf(view, { find: line }), "Show it in the timeline");
  if (view) return link(`#${view}`, `Open the ${view}`);
  if (page.model.nodes.some((node) => node.line === line && line)) {
    return link(hrefOf("model", { find: line }), "Show it in the model");
  }
  return kernelNumbers.has(kernel) ? null : link("#model", "Open the model");
}

export function findingList(findings, view = "") {
  return findings.map((each) => {
    const line = each.file ? `${each.file.split("/").pop()}:${each.line}` : "";
    const parts = [
      line && element("code", { title: each.file }, line),
      each.scope.length > 0 && `in ${each.scope.join("/")}`,
      VIEW_OF_RULE.get(each.rule) !== view && evidenceOf(each, line),
      view !== "kernel" && kernelNumbers.has(each.kernel) &&
      link(`#kernel/${kernelNumbers.get(each.kernel)}`, "Open the kernel"),
    ];
    const where = faint(parts.filter(Boolean).flatMap((part, at) => at ? [" · ", part] : [part]));
    return element(
      "div",
      { className: "finding" },
      element("b", {}, stakeOf(each)),
      element("div", {}, `${each.evidence}. `, element("em", {}, `${each.next_step}.`), where),
    );
  });
}
