import { colorOf, duration, element } from "elements.js";

// A node has `label` and `children`. A click makes it the whole width, and one on the top goes back out.
export function flameGraph(root, sizeOf, onPick = () => {}) {
  const graph = element("div", { className: "flame" });
  graph.draw = (top = root) => {
    const boxes = [], whole = sizeOf(top);
    let deepest = 0;
    (function place(node, left, depth) {
      const width = sizeOf(node) / whole;
      if (!(width > 0.002)) return;
      deepest = Math.max(deepest, depth);
      const title = `${node.label} ${duration(sizeOf(node))}`;
      const style = `left: ${100 * left}%; width: ${100 * width}%; top: ${21 * depth}px; background: ${
        colorOf(node.label)
      }`;
      function onclick() {
        const next = node === top ? node.parent ?? node : node;
        graph.draw(next), onPick(next), graph.firstChild?.focus();
      }
      boxes.push(element("button", { style, title, ariaLabel: title, onclick }, width > 0.025 && title));
      for (const child of node.children) place(child, left, depth + 1), left += sizeOf(child) / whole;
    })(top, 0, 0);
    graph.style.height = `${21 * (deepest + 1)}px`;
    graph.replaceChildren(...boxes);
  };
  graph.draw();
  return graph;
}
