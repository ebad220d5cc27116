// The address holds the view and what is chosen in it: #VIEW/ARGUMENT?NAME=VALUE&...

export function address() {
  const [place, query = ""] = location.hash.slice(1).split("?");
  const [view, argument] = (place || "overview").split("/");
  return { view, argument, chosen: Object.fromEntries(new URLSearchParams(query)) };
}

export function hrefOf(place, chosen = {}) {
  const query = String(new URLSearchParams(Object.entries(chosen).filter(([, value]) => value || value === 0)));
  return `#${place}${query && "?"}${query}`;
}

let waiting = null;

// Browsers limit how often a page may do this, so the changes of a moment are written together.
export function remember(changes) {
  if (waiting?.hash === location.hash) return void Object.assign(waiting.changes, changes);
  const mine = waiting = { hash: location.hash, changes };
  setTimeout(() => {
    if (waiting === mine) waiting = null;
    if (mine.hash !== location.hash) return;
    const place = location.hash.slice(1).split("?")[0] || "overview";
    globalThis.history.replaceState(
      null,
      "",
      location.href.split("#")[0] + hrefOf(place, { ...address().chosen, ...mine.changes }),
    );
  }, 150);
}

// In a notebook's frame, a link would otherwise count from the notebook's own address.
addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (location.protocol !== "about:" || !href || event.defaultPrevented) return;
  event.preventDefault();
  location.hash = href;
});
