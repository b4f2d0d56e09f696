// How a machine is drawn, alone or merged with those that are alike.

// Machines are alike when their slots are filled the same, to this many steps.
const ALIKE_STEPS = 8;
// However small they are, these are worth seeing.
const RARE_STATES = ["moved", "evicted"];
const LAYER_ORDER = [...STATES, "vacant"];

const byLayerOrder = (a, b) => LAYER_ORDER.indexOf(a) - LAYER_ORDER.indexOf(b);

// Each slot's shares by paint and a text that alike slots have in common, the fullest first.
function slotLooks(machine, colouring) {
  const looks = machine.slots.map((slot) => {
    const shares = new Map();
    for (const [paint, units] of layersOf(machine, slot, colouring)) shares.set(paint, (shares.get(paint) ?? 0) + units / slot.size);
    const steps = [...shares].map(([paint, share]) => [paint, Math.round(ALIKE_STEPS * share)]);
    const seen = steps.filter(([paint, step]) => step || RARE_STATES.includes(paint)).sort();
    // A mean would put instances where none is, so cut cards are alike only if they are cut alike.
    const layout = slot.parts?.map(({ tenant, span }) => tenant && `${span}${colouring.taken(tenant)}`);
    return { slot, shares, left: Math.round((ALIKE_STEPS * slot.left) / (slot.size || 1)), text: `${seen},${slot.size},${layout}` };
  });
  return looks.sort((a, b) => a.left - b.left || (a.text < b.text) - (a.text > b.text));
}

function alike(machines, colouring) {
  const look = (machine) =>
    [machine.type, machine.cordoned, machine.bought, machine.tenants.length > 0, ...slotLooks(machine, colouring).map(({ text }) => text)].join(" ");
  const groups = [...groupBy(machines, look).values()];
  return groups.sort(([a], [b]) => b.slots.length - a.slots.length || unitsOf([a], "left") - unitsOf([b], "left"));
}

function piece(paint, share, className = "") {
  const node = painted(element("span", className), paint);
  node.style.height = `${100 * share}%`;
  return node;
}

function ownSlots(machine, slots, colouring, search) {
  return slots.map((slot) =>
    layersOf(machine, slot, colouring).map(([paint, units, job]) =>
      piece(job && search.hitsJob(job) ? "hit" : paint, units / slot.size, job ? "job" : ""),
    ),
  );
}

function meanSlots(machines, colouring, search) {
  const looks = machines.map((machine) => slotLooks(machine, colouring));
  if (machines[0].cut) return ownSlots(machines[0], looks[0].map(({ slot }) => slot), colouring, search);
  return looks[0].map((_, at) => {
    const shares = groupBy(looks.flatMap((slots) => [...slots[at].shares]), ([paint]) => paint);
    const mean = (paint) => sum(shares.get(paint).map(([, share]) => share)) / machines.length;
    return [...shares.keys()].sort(byLayerOrder).map((paint) => piece(paint, mean(paint)));
  });
}

// A job without GPU has no slot to be marked in, so the meters show what the search found of those.
function meter(machines, resource, search) {
  const [least, most] = shareRange(machines, resource);
  const found = machines[0].tenants.filter(({ job, slots }) => !slots.length && search.hitsJob(job));
  const share = sum(found.map(({ job }) => job[resource])) / (machines[0][resource] || 1);
  const marks = found.length ? [piece("hit", share)] : [];
  return element("span", "meter", ...marks, piece(resource, least - share), piece(resource, most - least, "range"));
}

function card(machines, colouring, search) {
  const [first] = machines;
  const merged = machines.length > 1;
  const slots = merged ? meanSlots(machines, colouring, search) : ownSlots(first, first.slots, colouring, search);
  const bars = [...slots.map((pieces) => element("span", "slot", ...pieces)), meter(machines, "cpu", search), meter(machines, "memory", search)];
  const name = merged ? `× ${number(machines.length)}` : (first.short ?? first.id);
  const node = element("button", merged ? "card group" : "card", element("span", "bars", ...bars), element("span", "name", name));
  node.classList.toggle("cut", Boolean(first.cut));
  node.classList.toggle("closed", first.cordoned);
  node.classList.toggle("bought", first.bought);
  node.setAttribute("aria-label", (merged ? `${counted(machines.length, "machine")} alike` : first.id) + (first.bought ? ", to buy" : ""));
  return node;
}
