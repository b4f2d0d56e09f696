// What the colours mean. A paint is the name of a state, which is a class, or else a CSS colour.

// Paul Tol's colours, which most colour-blind readers can tell apart.
const PALETTE = [
  "#0077bb", "#ee7733", "#117733", "#cc3311", "#33bbee", "#aa4499",
  "#ddcc77", "#332288", "#44aa99", "#ee99aa", "#999933", "#882255",
];
const GOLDEN_ANGLE = 137.508;

function painted(node, paint) {
  if (/^[a-z]+$/.test(paint)) node.classList.add(paint);
  else node.style.backgroundColor = paint;
  return node;
}

// A colouring has `taken(tenant)`, a paint; `left(machine, slot)`, paints and units; and
// `key(view)`, the legend's paints and names.
const BY_STATE = {
  taken: ({ state }) => state,
  left: ({ cordoned }, { left, lost }) => [[cordoned ? "cordoned" : "free", left - lost], ["lost", lost]],
  key: (view) => Object.entries(view.stateNames),
  hint: "Lost, or stranded, is free but not expected to suit the next job.",
};

// `values` of a tag come in the legend's order: the highest rank, or the most GPU, first.
function byTag({ name, values }) {
  const shade = (at) => `hsl(${235 - 45 * at} 65% ${26 + 48 * at}%)`;
  const colour = (at) =>
    name === "rank"
      ? shade(at / Math.max(1, values.length - 1))
      : (PALETTE[at] ?? `hsl(${(at * GOLDEN_ANGLE) % 360} 60% ${38 + 12 * (at % 3)}%)`);
  const paints = new Map(values.map((value, at) => [value, colour(at)]));
  const named = [...paints].slice(0, PALETTE.length).map(([value, paint]) => [paint, name === "rank" ? `rank ${value}` : value]);
  const others = values.length - named.length;
  return {
    taken: ({ job }) => paints.get(job.tags.get(name)) ?? "running",
    left: ({ cordoned }, { left }) => [[cordoned ? "cordoned" : "vacant", left]],
    key: (view) => [...named, ["running", `no ${name}`], ["vacant", "free"], ["cordoned", view.stateNames.cordoned]],
    hint: others ? `Other colours are ${counted(others, `more ${name}`)}; a machine's list of jobs names them.` : "",
  };
}

// From the bottom up: the paint, the units and, unless they are free, the job.
function layersOf(machine, slot, colouring) {
  if (slot.parts) return slot.parts.flatMap((part) => layersOfPart(machine, part, part.share * slot.size, colouring));
  const taken = slot.tenants.map((tenant) => [colouring.taken(tenant), tenant.units, tenant.job]);
  return [...taken, ...colouring.left(machine, slot)].filter(([, units]) => units > 0);
}

function layersOfPart(machine, { tenant, lost }, units, colouring) {
  if (tenant) return [[colouring.taken(tenant), units, tenant.job]];
  return colouring.left(machine, { left: units, lost: lost * units }).filter(([, units]) => units > 0);
}

function legendItems(view, colouring, hasHits) {
  const used = new Set();
  for (const machine of view.machines)
    for (const slot of machine.slots) for (const [paint] of layersOf(machine, slot, colouring)) used.add(paint);
  const items = colouring.key(view).filter(([paint]) => used.has(paint));
  if (hasHits) items.push(["hit", "found by the search"]);
  items.push(["cpu", "CPU"], ["memory", "memory"]);
  const cuts = view.machines.some(({ cut }) => cut) ? " A cut card has its first slice at the bottom." : "";
  return [
    ...items.map(([paint, name]) => element("li", "", painted(element("i"), paint), name)),
    element("li", "hint", `One bar is one GPU.${cuts} ${colouring.hint}`),
  ];
}
