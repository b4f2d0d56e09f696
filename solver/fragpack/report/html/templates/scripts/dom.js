// Small helpers. Names reach the page only as text nodes.

const PHONE = matchMedia("(max-width: 600px)");

const sum = (values) => values.reduce((total, value) => total + value, 0);
const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function button(className, onClick, ...children) {
  const node = element("button", className, ...children);
  node.addEventListener("click", onClick);
  return node;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Call this before something shrinks. A page that got too short would slide under the reader.
function holdScroll() {
  document.body.style.minHeight = `${scrollY + innerHeight}px`;
}

// Draws as many items as `howMany` says, and a button that draws the next ones.
function paged(items, howMany, draw, machinesIn) {
  const nodes = items.slice(0, howMany(items)).map(draw);
  const rest = items.slice(nodes.length);
  if (!rest.length) return nodes;
  const showMore = () => {
    const next = paged(rest, howMany, draw, machinesIn);
    more.replaceWith(...next);
    (next[0].querySelector("button") ?? next[0]).focus();
  };
  const more = button("more", showMore, `Show more (${counted(machinesIn(rest), "machine")} left)`);
  return [...nodes, more];
}
