// The review itself: which answer and claim are chosen, the list, and the keys.
const ROWS_A_PAGE = 50;
const CHANGES = ["worse", "better", "same"];
const view = {
  run: null,
  rows: [], // Those that have a verdict, worst first.
  matching: [],
  outcome: null,
  row: null,
  claim: 0,
  touched: false, // Until the reviewer moves, the page follows the worst answer as rows come in.
  undo: [],
};

function worstFirst(a, b) {
  return CHANGES.indexOf(a.change) - CHANGES.indexOf(b.change)
    || OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome) || b.verdict.probability - a.verdict.probability;
}

function listItem(row) {
  const review = reviewOf(row), { question, answer } = row.record ?? {};
  const start = (text) => plainText(text.slice(0, 200));
  const note = review?.complete ? tag(review.mark, `marked ${review.mark}`) : row.change && row.change !== "same" && tag(row.change);
  const head = element("span", "spread", element("span", `line quiet dot ${tone(row.outcome)}`, `${row.outcome} · `, element("bdi", "", row.verdict.id)), note);
  const open = () => {
    moveTo(row);
    if (byId("queue").offsetTop !== byId("detail").offsetTop) bringIntoSight();
  };
  const node = button("", open, head, directed("span", "line", start(question || answer || row.verdict.reason || "")));
  node.ariaCurrent = row === view.row;
  return element("li", "", node);
}

const pageStart = () => ROWS_A_PAGE * Math.floor(view.matching.indexOf(view.row) / ROWS_A_PAGE);

function showList() {
  const from = pageStart(), page = view.matching.slice(from, from + ROWS_A_PAGE), total = view.matching.length;
  redraw(byId("list"), page.map(listItem));
  byId("count").textContent = `${number(from + 1)}–${number(from + page.length)} of ${number(total)}, worst first`;
  byId("earlier-page").disabled = !from;
  byId("later-page").disabled = from + page.length >= total;
}

function showChosen() {
  const { row, matching } = view, claim = claimsOf(row)[view.claim];
  const place = matching.length > 1 && `${number(matching.indexOf(row) + 1)} of ${number(matching.length)}`;
  showList();
  showDetail(row, view.claim, { chooseClaim: (at) => moveTo(row, at), stepAnswer }, place);
  showEvidence(row, claim);
  reveal(byId("list").querySelector("[aria-current=true]"), byId("list"));
  for (const node of byId("actions").children) {
    const { key } = node.dataset;
    node.disabled = key === "u" ? !view.undo.length : "rwa".includes(key) && !row.record;
    if ("rw".includes(key)) node.firstChild.data = `${claim?.whole ? "Answer" : "Claim"} is ${node.className} `;
  }
}

function choose(row, claim = Math.max(claimsOf(row).findIndex(isDoubtful), 0)) {
  const isNew = row !== view.row;
  if (isNew) byId("detail").scrollTop = byId("evidence").scrollTop = 0;
  Object.assign(view, { row, claim });
  showChosen();
  if (isNew) reveal(byId("detail").querySelector(".chosen"), byId("detail"));
}

function moveTo(row, claim) {
  view.touched = true;
  choose(row, claim);
}

/** Beside the evidence, the claim's place in the answer matters most. On a phone, its card does. */
function bringIntoSight() {
  const detail = byId("detail"), stacked = detail.offsetTop !== byId("evidence").offsetTop;
  (stacked ? detail : byId("workspace")).scrollIntoView({ block: "start" });
  detail.querySelector("li:has([aria-current=true])")?.scrollIntoView({ block: "nearest" });
  if (!stacked) detail.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

function stepAnswer(by) {
  const row = view.matching[view.matching.indexOf(view.row) + by];
  if (row) moveTo(row);
  return Boolean(row);
}

function stepClaim(by, wanted = isDoubtful) {
  for (let at = view.matching.indexOf(view.row); view.matching[at]; at += by) {
    const row = view.matching[at], claims = claimsOf(row);
    const first = row === view.row ? view.claim + by : by > 0 ? 0 : claims.length - 1;
    for (let claim = first; claims[claim]; claim += by) {
      if (wanted(claims[claim], row)) {
        moveTo(row, claim);
        return true;
      }
    }
  }
  return false;
}

/** `advance` returns whether it moved on. */
function mark(claims, value, advance = () => false) {
  const { row } = view;
  if (!row.record) return;
  view.undo.push({ row, claim: view.claim, marks: marksOf(row) });
  setMarks(row, { ...marksOf(row), ...Object.fromEntries(claims.map((claim) => [placeOf(claim), value])) });
  showMarkCounts(view.rows);
  if (!advance()) moveTo(row, view.claim);
}

function markChosen(value) {
  const claim = claimsOf(view.row)[view.claim];
  const isOpen = (each, row) => row.record && isDoubtful(each) && !markOf(row, each);
  // Someone who marks a claim that was not in doubt is reading this answer, and stays with it.
  mark([claim], value, () => value && isDoubtful(claim) && (stepClaim(1, isOpen) || sayDone()));
}

function sayDone() {
  if (!byId("status").textContent) announce("No doubtful claim follows. “Export labels” saves your marks as a file.");
}

function undo() {
  const last = view.undo.pop();
  if (!last) return;
  setMarks(last.row, last.marks);
  showMarkCounts(view.rows);
  if (view.matching.includes(last.row)) moveTo(last.row, last.claim);
  else showChosen();
}

const STEPS = {
  j: () => stepClaim(1) || sayDone(),
  k: () => stepClaim(-1),
  n: () => stepAnswer(1),
  p: () => stepAnswer(-1),
  r: () => markChosen("right"),
  w: () => markChosen("wrong"),
  x: () => markChosen(undefined),
  a: () => mark(claimsOf(view.row).filter((claim) => !markOf(view.row, claim)), "right", () => stepAnswer(1)),
  u: undo,
};

/** Returns whether the key is one of ours. */
function press(key) {
  if (key === "/") byId("search").focus();
  else if (key === "?") byId("help").showModal();
  else if (!Object.hasOwn(STEPS, key) || !view.row) return false;
  else {
    announce("");
    STEPS[key]();
    bringIntoSight();
  }
  return true;
}

function applyFilters() {
  const found = matchingRows(view.rows);
  showSummary(found, view.rows.length, view.outcome, (outcome) => refilter({ outcome }));
  view.matching = found.filter((row) => !view.outcome || row.outcome === view.outcome);
  const any = view.matching.length > 0;
  byId("workspace").hidden = byId("controls").hidden = !any;
  byId("nothing").hidden = any;
  byId("no-filters").hidden = !view.outcome && !isFiltered();
  if (!any) view.row = null;
  else if (view.touched && view.matching.includes(view.row)) showList();
  else choose(view.matching[0]);
}

function refilter(changes = {}) {
  Object.assign(view, changes, { touched: false });
  applyFilters();
}

/** Shows a run, or what has been added to the one in sight. */
function showRun(run) {
  if (run !== view.run) {
    Object.assign(view, { run, outcome: null, row: null, touched: false, undo: [] });
    document.activeElement.closest("#choices select")?.blur();
    clearFilters();
    announce("");
  }
  view.rows = run.rows.filter((row) => !row.waiting).sort(worstFirst);
  const single = run.rows.length === 1;
  byId("workspace").classList.toggle("single", single);
  byId("summary").hidden = byId("filters").hidden = byId("queue").hidden = single;
  // One answer needs no summary, but its verdict and marks can still be saved.
  (single ? byId("controls") : byId("headline")).after(byId("downloads"));
  byId("review").hidden = false;
  buildMenus(run, view.rows);
  showMarkCounts(view.rows);
  applyFilters();
}

function showMarksAgain() {
  showMarkCounts(view.rows);
  if (view.row) showChosen();
}

document.addEventListener("keydown", (event) => {
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || byId("help").open || !view.run;
  if (event.target === byId("search") && event.key === "Enter") event.target.blur();
  if (isTaken || event.target.matches("input, textarea, select")) return;
  // On an Arabic or Russian keyboard, the keys are those in the same places.
  const key = /^[ -~]/.test(event.key) ? event.key : event.code.replace(/^Key/, "");
  if (event.repeat && /^[rwa]$/i.test(key)) return; // A key held down must not label a whole file.
  if (press(key.toLowerCase())) event.preventDefault();
});
// Another tab may be marking the same answers.
addEventListener("storage", () => {
  knownMarks.clear();
  showMarksAgain();
});
for (const node of byId("actions").children) node.onclick = () => press(node.dataset.key);
byId("filters").oninput = () => refilter();
byId("no-filters").onclick = () => {
  clearFilters();
  refilter({ outcome: null });
};
byId("earlier-page").onclick = () => moveTo(view.matching[pageStart() - ROWS_A_PAGE]);
byId("later-page").onclick = () => moveTo(view.matching[pageStart() + ROWS_A_PAGE]);
byId("export").onclick = () => exportLabels(view.run, view.rows.filter((row) => row.record));
byId("forget").onclick = () => {
  if (!confirm("Remove your marks from all of these answers? This can't be undone.")) return;
  for (const row of view.rows) setMarks(row, {});
  view.undo = [];
  showMarksAgain();
};
