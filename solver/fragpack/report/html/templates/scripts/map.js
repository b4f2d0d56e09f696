// The cluster map. It keeps no settings of its own: each drawing reads them from the controls.

const FEW_MACHINES = 24;
const FEW_BLOCKS = 8;
const CARDS_AT_ONCE = 500;
// The first letters of a search match nearly everything, and typing must not wait for them.
// On a phone, a whole cluster would push the rest of the page out of reach.
const FEW_CARDS = 30;

class ClusterMap {
  constructor(root) {
    this.find = (selector) => root.querySelector(selector);
    const data = JSON.parse(this.find("script").textContent);
    this.cluster = readCluster(data);
    this.amounts = new Amounts(data.scales);
    this.labels = data.labels.map(({ name }) => name);
    this.colourings = new Map(data.tags.map((tag) => [tag.name, byTag(tag)]));
    const form = this.find("form");
    this.controls = form.elements;
    for (const control of this.controls) control.addEventListener(control.type === "search" ? "input" : "change", () => this.draw());
    form.addEventListener("submit", (event) => event.preventDefault());
    // Going back restores the controls after the scripts have run.
    addEventListener("pageshow", () => this.draw());
  }

  get query() {
    return this.controls.query.value;
  }

  lookFor(name) {
    this.controls.query.value = name;
    this.draw();
  }

  draw() {
    holdScroll();
    const { view, colour, label, type, query, merge } = this.controls;
    const look = (this.look = {
      view: view ? this.cluster.views[view.value] : this.cluster.plan,
      colouring: this.colourings.get(colour?.value) ?? BY_STATE,
      label: this.labels[label?.value],
      amounts: this.amounts,
      search: new Search(query.value, this.cluster),
    });
    const searching = look.search.query !== "";
    const passesFilter = (machine) => !type?.selectedIndex || machine.type === type.value;
    const machines = look.view.machines.filter((machine) => passesFilter(machine) && look.search.keeps(machine));
    this.merged = Boolean(merge?.checked) && !searching;
    this.limit = searching || PHONE.matches ? FEW_CARDS : CARDS_AT_ONCE;
    const area = this.find(".machines");
    area.classList.toggle("few", machines.length <= FEW_MACHINES);
    const blocks = this.blocksOf(machines);
    area.classList.toggle("tiled", look.label !== undefined && blocks.length > FEW_BLOCKS && machines.length > FEW_MACHINES);
    const machinesIn = (rest) => sum(rest.map(({ members }) => members.length));
    area.replaceChildren(...paged(blocks, (rest) => this.blocksAtOnce(rest), (block) => this.drawBlock(block), machinesIn));
    this.find(".legend").replaceChildren(...(machines.length ? legendItems(look.view, look.colouring, area.querySelector(".hit")) : []));
    this.find(".found").textContent = look.search.findings(look.view, passesFilter);
    hideTip();
  }

  blocksOf(machines) {
    const { label, colouring, view } = this.look;
    const valueOf = (machine) => (label === undefined ? machine.type : machine.labels.get(label));
    const [byValue, unfiltered] = [[...groupBy(machines, valueOf)], groupBy(view.machines, valueOf)];
    if (label === undefined) byValue.sort(([, a], [, b]) => b.length - a.length);
    else byValue.sort(([a], [b]) => (a === undefined) - (b === undefined) || naturally(a, b));
    return byValue.map(([value, members]) => ({
      title: label === undefined ? value : value === undefined ? `no ${label}` : `${label} ${value}`,
      members,
      all: unfiltered.get(value),
      cards: this.merged ? alike(members, colouring) : members.map((machine) => [machine]),
    }));
  }

  blocksAtOnce(blocks) {
    let room = 2 * this.limit;
    const last = blocks.findIndex(({ cards }) => (room -= Math.min(cards.length, this.limit)) <= 0);
    return last < 0 ? blocks.length : last + 1;
  }

  // The figures are of the whole rack, also where a search or the filter leaves only part of it.
  drawBlock({ title, members, all, cards }) {
    const facts = [counted(all.length, "machine")];
    const [bought, capacity] = [all.filter((machine) => machine.bought).length, unitsOf(all, "size")];
    if (bought) facts.push(`${number(bought)} to buy`);
    if (capacity) facts.push(`${percent(1 - unitsOf(all, "left") / capacity)} allocated`);
    if (members.length < all.length) facts.push(`${number(members.length)} shown`);
    const heading = element("h3", "", title, " ", element("span", "", facts.join(", ")));
    return element("div", "", heading, element("div", "cards", ...this.drawCards(cards)));
  }

  drawCards(cards) {
    const howMany = (rest) => (rest === cards || PHONE.matches ? this.limit : CARDS_AT_ONCE);
    const draw = (machines) => (machines.length > 1 ? this.groupCard(machines) : this.machineCard(machines[0]));
    return paged(cards, howMany, draw, (rest) => rest.flat().length);
  }

  machineCard(machine) {
    const node = card([machine], this.look.colouring, this.look.search);
    node.setAttribute("aria-haspopup", "dialog");
    addTip(node, () => machineDetails(machine, this.look, MAX_TIP_JOBS));
    node.addEventListener("click", () => showDialog(machineDetails(machine, this.look)));
    return node;
  }

  // The card stays while its machines are shown after it, and closes them again.
  groupCard(machines) {
    const node = card(machines, this.look.colouring, this.look.search);
    node.setAttribute("aria-expanded", false);
    addTip(node, () => groupDetails(machines, this.look));
    node.addEventListener("click", () => {
      const wasOpen = node.getAttribute("aria-expanded") === "true";
      node.setAttribute("aria-expanded", !wasOpen);
      if (wasOpen) node.nextSibling.remove();
      else node.after(element("div", "cards opened", ...this.drawCards(machines.map((machine) => [machine]))));
    });
    return node;
  }
}

const maps = new Map([...document.querySelectorAll(".map")].map((root) => [root, new ClusterMap(root)]));
