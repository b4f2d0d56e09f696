// What a card says of itself: briefly in a tooltip, and in full in a dialog.

const MAX_TIP_JOBS = 6;
const MAX_TIP_MACHINES = 4;
const MARGIN = 8;

const tip = document.getElementById("tip");
const dialog = document.querySelector("dialog");
let tipAnchor = null;

function showTip(anchor, details) {
  tipAnchor = anchor;
  tip.replaceChildren(...details);
  placeTip();
}

function hideTip() {
  tipAnchor = null;
  tip.hidden = true;
}

// It follows its card, as the browser scrolls to a card that takes the focus.
function placeTip() {
  const box = tipAnchor?.getBoundingClientRect();
  tip.hidden = !box || box.bottom < 0 || box.top > innerHeight;
  if (tip.hidden) return;
  tip.style.left = "0";
  const fitsBelow = box.bottom + MARGIN + tip.offsetHeight < innerHeight;
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - MARGIN;
  tip.style.top = `${fitsBelow ? box.bottom + MARGIN : Math.max(MARGIN, box.top - MARGIN - tip.offsetHeight)}px`;
  tip.style.left = `${Math.max(MARGIN, Math.min(box.left, rightmost))}px`;
}

function addTip(node, details) {
  node.addEventListener("pointerenter", (event) => event.pointerType === "mouse" && showTip(node, details()));
  node.addEventListener("focus", () => node.matches(":focus-visible") && showTip(node, details()));
  for (const type of ["pointerleave", "blur", "click"]) node.addEventListener(type, () => tipAnchor === node && hideTip());
}

function showDialog([title, ...details]) {
  dialog.querySelector("h2").replaceChildren(title);
  dialog.querySelector(".body").replaceChildren(...details);
  dialog.showModal();
  dialog.scrollTop = 0;
  fitTables(dialog);
}

function slotsText(slots) {
  const isRun = slots.length > 2 && slots.every((slot, at) => slot === slots[0] + at);
  return isRun ? `${slots[0]}–${slots.at(-1)}` : slots.join(", ") || "-";
}

const startsText = (starts) => ` at slice${starts.length > 1 ? "s" : ""}\u00a0${starts.join(", ")}`;

// Such as "Free: slices 0, 2–7 of slot 0; slice 7 of slot 3".
function freeSlicesLine({ slots }) {
  const cards = slots.flatMap(({ parts = [] }, slot) => {
    const free = parts.filter(({ tenant }) => !tenant).map(({ start }) => start);
    const runs = groupBy(free, (start) => start - free.indexOf(start));
    const numbers = [...runs.values()].map(slotsText).join(", ");
    return free.length ? `slice${free.length > 1 ? "s" : ""} ${numbers} of slot\u00a0${slot}` : [];
  });
  return cards.length ? element("div", "", `Free: ${cards.join("; ")}`) : "";
}

function jobTable(tenants, { view, colouring, search, amounts }) {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, at) => element(tag, at ? "" : "words", cell)));
  const rows = tenants.map((tenant) => {
    const { job, state, slots, starts, units } = tenant;
    const tags = [...job.tags].filter(([, value]) => value !== undefined).map((tag) => tag.join("\u00a0"));
    const swatch = painted(element("i"), search.hitsJob(job) ? "hit" : colouring.taken(tenant));
    const name = element("span", "", swatch, job.id, element("small", "", [view.stateNames[state] + (starts ? startsText(starts) : ""), ...job.notes, ...tags].join(" · ")));
    const gpu = slots.length ? amounts.text("gpu", units * slots.length) : "-";
    return line("td", [name, slotsText(slots), gpu, amounts.text("cpu", job.cpu), amounts.text("memory", job.memory)]);
  });
  const header = element("thead", "", line("th", ["Job", "Slots", "GPU", "CPU", "Memory"]));
  return element("table", "", header, element("tbody", "", ...rows));
}

// The jobs that the search found come first, so that no limit hides them.
function machineDetails(machine, look, limit = Infinity) {
  const found = ({ job }) => look.search.hitsJob(job);
  const tenants = [...machine.tenants].sort((a, b) => found(b) - found(a)).slice(0, limit);
  const usage = (resource) => look.amounts.partOf(resource, machine.used[resource], machine[resource]);
  const labels = [...machine.labels].filter(([name, value]) => value !== undefined && (limit === Infinity || name === look.label));
  const more = machine.tenants.length - tenants.length;
  return [
    element("b", "", [machine.id, machine.type, machine.cards, machine.cut, machine.cordoned && "cordoned", machine.bought && "to buy"].filter(Boolean).join(" · ")),
    element("div", "", `CPU ${usage("cpu")}, memory ${usage("memory")}`),
    freeLine([machine], look.amounts),
    freeSlicesLine(machine),
    tenants.length ? jobTable(tenants, look) : element("div", "hint", "No jobs"),
    element("div", "hint", labels.map((label) => label.join(": ")).join(" · ")),
    more ? element("div", "", `and ${counted(more, "more job")}: click or press Enter for all`) : "",
  ];
}

function groupDetails(machines, { amounts }) {
  const range = (resource) => [...new Set(shareRange(machines, resource).map(percent))].join(" to ");
  const names = machines.slice(0, MAX_TIP_MACHINES).map((machine) => machine.id).join(", ");
  return [
    element("b", "", `${counted(machines.length, "machine")} alike · ${machines[0].type}${machines[0].bought ? " · to buy" : ""}`),
    element("div", "", names + (machines.length > MAX_TIP_MACHINES ? ", …" : "")),
    element("div", "", `CPU ${range("cpu")}, memory ${range("memory")}`),
    freeLine(machines, amounts),
    element("div", "hint", `${machines[0].cut ? "Their cards are cut alike, in any order" : "The slots show their mean"}. Click or press Enter to open or close the group.`),
  ];
}

function freeLine(machines, amounts) {
  if (!machines[0].slots.length) return "";
  const left = unitsOf(machines, "left");
  const worth = machines[0].cordoned ? "but no job may take them" : `${amounts.lostGpu(unitsOf(machines, "lost"))} of them lost`;
  return element("div", "", `${amounts.text("gpu", left)}${amounts.knows("gpu") ? "" : " of GPU"} free${left ? `, ${worth}` : ""}`);
}

addEventListener("scroll", placeTip);
addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
// A click on the backdrop has the dialog itself as its target.
dialog.addEventListener("click", ({ target }) => (target === dialog || target.matches(".close")) && dialog.close());
