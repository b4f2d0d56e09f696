// Links within the page. Following a name redraws the map, which moves all that is below it, so
// the browser's own Back would return to the wrong place.

const places = new Map();

// Ties the present entry of the history to a node, where it is on the screen, and the maps' searches.
function rememberPlace(node) {
  const key = Math.random();
  const queries = [...maps.values()].map((map) => [map, map.query]);
  places.set(key, { node, top: node.getBoundingClientRect().top, section: node.closest("section, article"), queries });
  history.replaceState(key, "");
}

function returnTo({ node, top, section, queries }) {
  for (const [map, query] of queries) if (map.query !== query) map.lookFor(query);
  // Its table may show another page by now.
  if (!node.isConnected) return section.scrollIntoView();
  node.focus({ preventScroll: true });
  scrollBy(0, node.getBoundingClientRect().top - top);
}

function follow(link) {
  const target = document.getElementById(link.hash.slice(1));
  rememberPlace(link);
  history.scrollRestoration = "manual";
  history.pushState(null, "", link.hash);
  history.scrollRestoration = "auto";
  if (link.matches(".find")) maps.get(target).lookFor(link.textContent);
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
  rememberPlace(target);
}

function listSections(nav) {
  for (const section of nav.closest("article").querySelectorAll("section[id]")) {
    const link = element("a", "", section.querySelector("h2").textContent);
    link.href = `#${section.id}`;
    nav.append(link);
  }
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!link || opensElsewhere || !document.getElementById(link.hash.slice(1))) return;
  event.preventDefault();
  follow(link);
});
addEventListener("popstate", ({ state }) => {
  // After the browser's own scrolling and focusing, which follow this event.
  setTimeout(() => {
    if (places.has(state)) returnTo(places.get(state));
    history.scrollRestoration = "auto";
  });
});
document.querySelectorAll("nav").forEach(listSections);
