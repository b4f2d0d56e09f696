// No table is cut unmarked: a wide one stacks each row's cells, and a long one has pages and a search.

const PAGE_ROWS = PHONE.matches ? 10 : 20;
// A second page for so few would save nothing.
const SPARE_ROWS = 4;
const LONG_CELL = 24;

function fitTables(root) {
  for (const table of root.querySelectorAll("table")) {
    const cells = table.querySelectorAll("td");
    for (const cell of cells) cell.classList.toggle("long", cell.textContent.length > LONG_CELL);
    table.classList.remove("stacked");
    if (table.offsetWidth <= table.parentElement.clientWidth) continue;
    table.classList.add("stacked");
    const titles = [...table.querySelectorAll("th")].map((title) => title.textContent);
    for (const cell of cells) cell.dataset.title = titles[cell.cellIndex];
  }
}

class PagedTable {
  constructor(table) {
    [this.table, this.rows] = [table, [...table.tBodies[0].rows]];
    this.query = element("input");
    Object.assign(this.query, { type: "search", placeholder: "Find in this table", ariaLabel: "Find in this table" });
    this.query.addEventListener("input", () => this.search());
    this.count = element("span", "count");
    this.count.ariaLive = "polite";
    // They are never disabled, which would drop the focus.
    this.turners = [
      ["«", "First page", () => 0],
      ["‹", "Previous page", () => this.page - 1],
      ["›", "Next page", () => this.page + 1],
      ["»", "Last page", () => Infinity],
    ].map(([sign, name, page]) => Object.assign(button("", () => this.turnTo(page()), sign), { ariaLabel: name, title: name }));
    table.before(element("div", "pager", this.query, this.count, element("span", "turners", ...this.turners)));
    table.classList.add("paged");
    this.found = this.rows;
    this.show(0);
    addEventListener("beforeprint", () => this.fill(this.found, 0));
    addEventListener("afterprint", () => this.show(this.page));
  }

  // A row that has the very name comes before those that only mention it, or have a longer one.
  search() {
    const query = searchable(this.query.value).trim();
    this.texts ??= this.rows.map(textsOf);
    const found = this.texts.filter(({ all }) => all.includes(query));
    const isNamed = ({ names }) => names.includes(` ${query} `);
    this.found = found.sort((a, b) => isNamed(b) - isNamed(a)).map(({ row }) => row);
    this.turnTo(0);
  }

  turnTo(page) {
    holdScroll();
    this.show(page);
    const box = this.table.parentElement;
    if (box.getBoundingClientRect().top < 0) box.scrollIntoView();
  }

  show(page) {
    const last = Math.max(0, Math.ceil(this.found.length / PAGE_ROWS) - 1);
    this.page = Math.max(0, Math.min(page, last));
    const first = this.page * PAGE_ROWS;
    this.fill(this.found.slice(first, first + PAGE_ROWS), first);
    this.turners.forEach((turner, at) => (turner.ariaDisabled = this.page === (at < 2 ? 0 : last)));
  }

  fill(rows, first) {
    const body = element("tbody");
    for (const row of rows) body.append(row);
    this.table.tBodies[0].replaceWith(body);
    const range = `${number(first + 1)}–${number(first + rows.length)} of ${number(this.found.length)}`;
    this.count.textContent = rows.length ? range + (this.query.value.trim() && " found") : `None of ${counted(this.rows.length, "row")} has that`;
    fitTables(this.table.parentElement);
  }
}

// Words between single spaces.
const searchable = (...texts) => ` ${texts.join(" ")} `.toLowerCase().replace(/,?\s+/g, " ");

function textsOf(row) {
  const [first, ...others] = [...row.cells].map((cell) => cell.textContent);
  return { row, names: searchable(first, row.dataset.names), all: searchable(first, row.dataset.names, ...others) };
}

for (const table of document.querySelectorAll("main table")) if (table.tBodies[0].rows.length > PAGE_ROWS + SPARE_ROWS) new PagedTable(table);
for (const type of ["pageshow", "resize"]) addEventListener(type, () => fitTables(document));
