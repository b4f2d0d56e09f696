// The cluster map: its controls, its search and its tooltip.

const FEW_MACHINES = 24;
const GROUP_ABOVE = 150;
const CARDS_AT_ONCE = 600;
// The first letters of a search match nearly everything, and typing must not wait for them.
const CARDS_WHILE_SEARCHING = 30;
const MAX_UNPLACED_NAMED = 5;

const tip = document.getElementById("tip");

function showTip(node, details) {
  tip.replaceChildren(...details);
  tip.hidden = false;
  const box = node.getBoundingClientRect();
  const below = box.bottom + 8;
  const fits = below + tip.offsetHeight < innerHeight;
  tip.style.top = `${fits ? below : Math.max(4, box.top - 8 - tip.offsetHeight)}px`;
  tip.style.left = "0";
  tip.style.left = `${Math.max(4, Math.min(box.left, innerWidth - tip.offsetWidth - 24))}px`;
}

function hideTip() {
  tip.hidden = true;
}

class ClusterMap {
  constructor(root) {
    this.find = (selector) => root.querySelector(selector);
    this.data = JSON.parse(this.find("script").textContent);
    this.search = this.find("[type=search]");
    this.grouping = this.find("[type=checkbox]");
    this.filter = this.find("select");
    this.grouping.checked = this.data.machines.length > GROUP_ABOVE;
    this.grouping.parentElement.hidden = this.data.machines.length <= FEW_MACHINES;
    this.addTypes();
    this.addViews();
    for (const control of [this.search, this.grouping, this.filter]) control.oninput = () => this.draw();
    this.show(this.data.shown);
  }

  addTypes() {
    const types = [...new Set(this.data.machines.map((machine) => machine.type))].sort();
    for (const type of types) this.filter.append(new Option(type, type));
    this.filter.hidden = types.length < 2;
  }

  addViews() {
    this.buttons = this.data.views.map((view, at) => {
      const button = element("button", "", view.name);
      button.onclick = () => this.show(at);
      return button;
    });
    if (this.buttons.length > 1) this.find(".views").append(...this.buttons);
  }

  show(shown) {
    this.view = this.data.views[shown];
    this.machines = readMachines(this.data, this.view);
    this.buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === shown));
    for (const state of STATES) this.find(`[data-state=${state}]`).hidden = !unitsIn(this.machines, state);
    this.find("[data-state=moved]").lastChild.data = this.view.before ? "to be moved" : STATE_NAMES.moved;
    this.draw();
  }

  // A whole name finds only itself, so that "j1" is not buried under "j10" to "j1999".
  matcher(query) {
    const exact = (id) => id.toLowerCase() === query;
    if (!query) return () => false;
    if (this.data.jobs.some(([id]) => exact(id)) || this.machines.some(({ id }) => exact(id))) return exact;
    return (id) => id.toLowerCase().includes(query);
  }

  draw() {
    const query = this.search.value.trim().toLowerCase();
    this.isHit = this.matcher(query);
    const machines = this.machines.filter(
      ({ id, type, jobs }) =>
        (!this.filter.value || type === this.filter.value) &&
        (!query || this.isHit(id) || jobs.some((job) => this.isHit(job.id))),
    );
    const grouped = this.grouping.checked && !query;
    const byType = [...groupBy(machines, (machine) => machine.type)].sort((a, b) => b[1].length - a[1].length);
    const area = this.find(".machines");
    area.classList.toggle("few", machines.length <= FEW_MACHINES);
    area.classList.toggle("grouped", grouped);
    area.classList.toggle("searching", Boolean(query));
    area.replaceChildren(...byType.map(([type, members]) => this.typeBlock(type, members, grouped)));
    this.find(".found").textContent = query ? this.findings(machines) : "";
    hideTip();
  }

  findings(machines) {
    const hits = machines.flatMap((machine) =>
      machine.jobs.filter((job) => this.isHit(job.id)).map((job) => ({ job, machine })),
    );
    const unplaced = this.view.unplaced
      .map(([index, reason]) => ({ id: this.data.jobs[index][0], reason }))
      .filter(({ id }) => this.isHit(id));
    const sentences = [];
    if (hits.length === 1) sentences.push(`${hits[0].job.id} is on ${hits[0].machine.id}.`);
    else if (hits.length) sentences.push(`${counted(hits.length, "job")} on ${counted(machines.length, "machine")}.`);
    else if (machines.length) sentences.push(`${counted(machines.length, "machine")}.`);
    if (unplaced.length) {
      const names = unplaced.slice(0, MAX_UNPLACED_NAMED).map(({ id, reason }) => `${id} (${reason})`);
      const more = unplaced.length - names.length;
      sentences.push(`Unplaced: ${names.join(", ")}${more ? ` and ${number(more)} more` : ""}.`);
    }
    return sentences.join(" ") || "Nothing found.";
  }

  typeBlock(type, machines, grouped) {
    const capacity = sum(machines.map((machine) => sum(machine.sizes)));
    const facts = [counted(machines.length, "machine")];
    if (capacity) facts.push(`${percent(unitsIn(machines, "running", "moved", "placed") / capacity)} allocated`);
    const groups = grouped ? alike(machines) : machines.map((machine) => [machine]);
    const heading = element("h3", "", type, element("span", "", facts.join(", ")));
    const limit = this.search.value.trim() ? CARDS_WHILE_SEARCHING : CARDS_AT_ONCE;
    return element("div", "", heading, element("div", "cards", ...this.cards(groups, limit)));
  }

  cards(groups, limit = CARDS_AT_ONCE) {
    const nodes = groups.slice(0, limit).map((machines) => this.liveCard(machines));
    const rest = groups.slice(limit);
    if (!rest.length) return nodes;
    const more = element("button", "", `Show more (${number(rest.length)} left)`);
    more.onclick = () => more.replaceWith(...this.cards(rest));
    return [...nodes, more];
  }

  liveCard(machines) {
    const node = card(machines, this.isHit);
    const grouped = machines.length > 1;
    node.onmouseenter = node.onfocus = () => showTip(node, grouped ? groupDetails(machines) : machineDetails(machines[0]));
    node.onmouseleave = node.onblur = hideTip;
    if (grouped) {
      node.onclick = () => {
        hideTip();
        node.replaceWith(...this.cards(machines.map((machine) => [machine])));
      };
      node.onkeydown = (event) => event.key === "Enter" && node.click();
    }
    return node;
  }
}

for (const root of document.querySelectorAll(".map")) new ClusterMap(root);
addEventListener("scroll", hideTip);
