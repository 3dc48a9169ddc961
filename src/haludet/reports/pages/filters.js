// Search, and a menu for each column that has few enough values.
const MOST_VALUES = 60, MOST_VALUES_IF_ASKED = 2000, LONGEST_VALUE = 80, MENUS_IN_SIGHT = 5;
const EMPTY = "(empty)";
const searchTexts = new WeakMap();
let menus = [];

const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

function searchText(row) {
  if (!searchTexts.has(row)) {
    const { question, answer, lang, group, gold } = row.record ?? {};
    const texts = [row.verdict.id, question, plainText(answer ?? ""), lang, group, gold, ...Object.values(row.columns)];
    searchTexts.set(row, folded(texts.flat().join("\n")));
  }
  return searchTexts.get(row);
}

/** Each has a `name`, a row's `values`, and perhaps `fixed` choices. Those that were asked for lead. */
function possibleMenus(run) {
  const asked = run.by ?? [], names = new Set([...asked, ...run.rows.flatMap((row) => Object.keys(row.columns))]);
  const column = (name) => ({ name, asked: asked.includes(name), values: (row) => (Object.hasOwn(row.columns, name) ? row.columns[name] : [EMPTY]) });
  return [
    { name: "Change", asked: true, values: (row) => [row.change ?? EMPTY] },
    { name: "Your marks", fixed: ["not labelled", "right", "wrong"], values: (row) => [reviewOf(row)?.mark ?? "not labelled"] },
    ...[...names].map(column),
    { name: "Language", asked: true, values: (row) => [row.verdict.lang ?? EMPTY] },
    { name: "Group", values: (row) => [row.record?.group ?? EMPTY] },
  ];
}

function menuChoices(menu, rows) {
  if (menu.fixed) return menu.fixed.map((value) => new Option(value, value));
  const counts = [...countsOf(rows.flatMap(menu.values))];
  const repeats = counts.length < rows.length || rows.length < 10;
  const short = counts.length <= MOST_VALUES && repeats && counts.every(([value]) => value.length <= LONGEST_VALUE);
  if (counts.length < 2 || !(menu.asked ? counts.length <= MOST_VALUES_IF_ASKED : short)) return [];
  counts.sort(([a], [b]) => a.localeCompare(b, undefined, { numeric: true }));
  return counts.map(([value, count]) => new Option(`${value} (${number(count)})`, value));
}

/** Choices that were made stay, as when more rows of a file come in. */
function buildMenus(run, rows) {
  if (byId("choices").contains(document.activeElement)) return;
  const chosen = new Map(menus.map((menu) => [menu.at, menu.select.value]));
  menus = possibleMenus(run).flatMap((menu, at) => {
    const choices = menuChoices(menu, rows);
    const select = element("select", "", new Option(`${menu.name}: all`, ""), choices);
    Object.assign(select, { ariaLabel: menu.name, value: chosen.get(at) ?? "" });
    return choices.length ? [{ ...menu, at, select }] : [];
  });
  byId("choices").replaceChildren(...menus.map((menu) => menu.select));
  byId("more-filters").hidden = menus.length <= MENUS_IN_SIGHT || byId("filters").classList.contains("all");
}

function clearFilters() {
  byId("search").value = "";
  for (const menu of menus) menu.select.value = "";
}

const isFiltered = () => Boolean(byId("search").value) || menus.some((menu) => menu.select.value);

function matchingRows(rows) {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  const chosen = menus.filter((menu) => menu.select.classList.toggle("chosen", menu.select.value !== ""));
  return rows.filter((row) => chosen.every((menu) => menu.values(row).includes(menu.select.value))
    && words.every((word) => searchText(row).includes(word)));
}

byId("more-filters").onclick = (event) => {
  byId("filters").classList.add("all");
  event.target.hidden = true;
};
