// No table is cut unmarked: a wide one stacks each row's cells, and a long one says what is left.

const ROWS_AT_FIRST = 12;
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

function foldTable(table) {
  const rows = [...table.tBodies[0].rows];
  // A button in place of a row or two would save nothing.
  if (rows.length <= ROWS_AT_FIRST + 3) return;
  const toggle = button("more", () => fold(toggle.getAttribute("aria-expanded") === "true"));
  function fold(folded) {
    for (const row of rows.slice(ROWS_AT_FIRST)) row.classList.toggle("folded", folded);
    toggle.textContent = folded ? `Show all ${number(rows.length)} rows` : "Show fewer rows";
    toggle.setAttribute("aria-expanded", !folded);
    fitTables(table.parentElement);
  }
  table.after(toggle);
  fold(true);
}

function listSections(nav) {
  for (const section of nav.closest("article").querySelectorAll("section[id]")) {
    const link = element("a", "", section.querySelector("h2").textContent);
    link.href = `#${section.id}`;
    nav.append(link);
  }
}

document.querySelectorAll("main table").forEach(foldTable);
document.querySelectorAll("nav").forEach(listSections);
for (const type of ["pageshow", "resize"]) addEventListener(type, () => fitTables(document));
