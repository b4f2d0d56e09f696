// Machines, and how they are drawn. Names reach the page only as text nodes.

const STATES = Object.keys(STATE_NAMES);
const MAX_TIP_JOBS = 16;
// Machines are alike when their slots are filled the same, to this many steps.
const ALIKE_STEPS = 8;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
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

function readMachines(data, view) {
  const toMove = new Set(view.before ? data.moving : []);
  return data.machines.map((machine, at) => {
    const jobs = view.machines[at].jobs.map(([index, state, units, slots]) => {
      const [id, cpu, memory] = data.jobs[index];
      return { id, cpu, memory, state: toMove.has(index) ? "moved" : state, units, slots };
    });
    jobs.sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
    const slots = machine.sizes.map((size, slot) =>
      readSlot(size, jobs.filter((job) => job.slots.includes(slot)), view.machines[at].lost[slot]),
    );
    const used = (resource) => sum(jobs.map((job) => job[resource]));
    return { ...machine, jobs, slots, used: { cpu: used("cpu"), memory: used("memory") } };
  });
}

function readSlot(size, jobs, expectedLoss) {
  const fill = { running: 0, moved: 0, placed: 0, free: 0, lost: 0 };
  for (const job of jobs) fill[job.state] += job.units;
  const left = size - fill.running - fill.moved - fill.placed;
  fill.lost = Math.min(expectedLoss, left);
  fill.free = left - fill.lost;
  const steps = STATES.map((state) => Math.round((ALIKE_STEPS * fill[state]) / (size || 1)));
  // However small it is, a move is worth seeing.
  return { size, jobs, fill, look: `${steps},${size},${fill.moved > 0}` };
}

function unitsIn(machines, ...states) {
  let units = 0;
  for (const { slots } of machines) for (const { fill } of slots) for (const state of states) units += fill[state];
  return units;
}

const shareOf = (machine, resource) => machine.used[resource] / (machine[resource] || 1);
const fullestFirst = (machine) => [...machine.slots].sort((a, b) => (a.look < b.look) - (a.look > b.look));

function alike(machines) {
  const look = (machine) =>
    [machine.cordoned, machine.jobs.length > 0, ...fullestFirst(machine).map((slot) => slot.look)].join(" ");
  const groups = [...groupBy(machines, look).values()];
  const left = ([machine]) => unitsIn([machine], "free", "lost");
  return groups.sort((a, b) => b[0].slots.length - a[0].slots.length || left(a) - left(b));
}

function piece(className, share) {
  const node = element("div", className);
  node.style.height = `${100 * share}%`;
  return node;
}

function ownSlots(machine, isHit) {
  return machine.slots.map(({ size, jobs, fill }) => [
    ...jobs.map((job) => piece(isHit(job.id) ? `${job.state} hit` : job.state, job.units / size)),
    ...["free", "lost"].filter((state) => fill[state]).map((state) => piece(state, fill[state] / size)),
  ]);
}

function meanSlots(machines) {
  const sorted = machines.map(fullestFirst);
  return sorted[0].map(({ size }, at) =>
    STATES.map((state) => piece(state, sum(sorted.map((slots) => slots[at].fill[state])) / (size || 1) / machines.length)),
  );
}

function shareRange(machines, resource) {
  const shares = machines.map((machine) => shareOf(machine, resource)).sort((a, b) => a - b);
  return [shares[0], shares.at(-1)];
}

function meter(machines, resource) {
  const [least, most] = shareRange(machines, resource);
  return element("div", "meter", piece(resource, least), piece(`${resource} range`, most - least));
}

// One machine, or the mean of several that are alike.
function card(machines, isHit) {
  const [first] = machines;
  const grouped = machines.length > 1;
  const slots = (grouped ? meanSlots(machines) : ownSlots(first, isHit)).map((pieces) => element("div", "slot", ...pieces));
  const bars = element("div", "bars", ...slots, meter(machines, "cpu"), meter(machines, "memory"));
  const node = element("div", "card", bars, element("div", "name", grouped ? `× ${number(machines.length)}` : first.id));
  node.classList.toggle("group", grouped);
  node.classList.toggle("cordoned", first.cordoned);
  node.tabIndex = 0;
  return node;
}

function machineDetails(machine) {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const rows = machine.jobs.slice(0, MAX_TIP_JOBS).map((job) =>
    line("td", [
      element("span", "", element("i", job.state), job.id),
      job.slots.join(", ") || "-",
      ...[job.units, job.cpu, job.memory].map(number),
    ]),
  );
  const header = line("th", ["Job", "Slots", "GPU units", "CPU", "Memory"]);
  const usage = (resource) => `${number(machine.used[resource])} of ${number(machine[resource])}`;
  const more = machine.jobs.length - rows.length;
  return [
    element("b", "", `${machine.id} · ${machine.type}${machine.cordoned ? " · cordoned" : ""}`),
    element("div", "", `CPU ${usage("cpu")}, memory ${usage("memory")}`),
    freeLine([machine]),
    rows.length ? element("table", "", header, ...rows) : element("div", "hint", "No jobs"),
    more ? element("div", "hint", `and ${counted(more, "more job")}`) : "",
  ];
}

function groupDetails(machines) {
  const range = (resource) => [...new Set(shareRange(machines, resource).map(percent))].join(" to ");
  const names = machines.slice(0, 4).map((machine) => machine.id).join(", ");
  return [
    element("b", "", `${counted(machines.length, "machine")} alike · ${machines[0].type}`),
    element("div", "", names + (machines.length > 4 ? ", …" : "")),
    element("div", "", `CPU ${range("cpu")}, memory ${range("memory")}`),
    freeLine(machines),
    element("div", "hint", "The slots show their mean. Click to see each machine."),
  ];
}

function freeLine(machines) {
  if (!machines[0].slots.length) return "";
  const [left, lost] = [unitsIn(machines, "free", "lost"), unitsIn(machines, "lost")];
  return element("div", "", `${number(left)} GPU units free${left ? `, ${number(lost)} of them lost` : ""}`);
}
