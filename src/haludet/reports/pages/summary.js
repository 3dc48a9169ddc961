// The summary on top. It follows the filters, so it also breaks a run down by any column.
const OUTCOMES = ["hallucinated", "unsure", "unchecked", "no claims", "faithful"];
const TIER_NAMES = JSON.parse(byId("review").dataset.tiers);

function headline(rows, counts, everything) {
  const wrong = counts.get("hallucinated") ?? 0, checked = rows.length - (counts.get("unchecked") ?? 0);
  const kind = `${rows.length < everything ? "matching " : ""}${checked < rows.length ? "checked " : ""}answer`;
  if (!checked) return rows.length ? "No answer could be checked" : "No answers";
  return `${number(wrong)} of ${counted(checked, kind)} ${wrong === 1 ? "is" : "are"} hallucinated (${percent(wrong / checked)})`;
}

function claimFacts(rows) {
  const claims = rows.flatMap((row) => row.verdict.claims), tiers = countsOf(claims.map((claim) => claim.tier));
  const bare = rows.filter((row) => row.record && !row.record.context?.length && !row.verdict.claims.length).length;
  return [
    claims.length && `${counted(claims.length, "claim")}, ${number(claims.filter(isDoubtful).length)} doubtful`,
    ...Object.entries(TIER_NAMES).map(([tier, name]) => tiers.has(tier) && `${name} decided ${percent(tiers.get(tier) / claims.length)}`),
    bare && `${counted(bare, "answer")} had no evidence`,
  ].filter(Boolean).join(" · ");
}

function showSummary(rows, everything, chosen, choose) {
  const counts = countsOf(rows.map((row) => row.outcome));
  const present = OUTCOMES.filter((outcome) => counts.has(outcome) || outcome === chosen);
  byId("headline").textContent = headline(rows, counts, everything);
  byId("facts").textContent = claimFacts(rows);
  byId("shares").replaceChildren(...present.map((outcome) => {
    const part = element("span", tone(outcome));
    part.style.flexGrow = counts.get(outcome) ?? 0;
    return part;
  }));
  redraw(byId("outcomes"), present.map((outcome) => {
    const count = element("b", "", number(counts.get(outcome) ?? 0));
    const node = button(`dot ${tone(outcome)}`, () => choose(outcome === chosen ? null : outcome), count, ` ${outcome}`);
    node.ariaPressed = outcome === chosen;
    return node;
  }));
}

function showMarkCounts(rows) {
  let doubtful = 0, marked = 0;
  for (const row of rows) {
    for (const claim of row.record ? claimsOf(row).filter(isDoubtful) : []) {
      doubtful += 1;
      if (markOf(row, claim)) marked += 1;
    }
  }
  const [bar, text] = byId("marked").children, labelled = rows.filter(reviewOf).length;
  Object.assign(bar, { max: doubtful || 1, value: marked });
  text.textContent = `${number(marked)} of ${counted(doubtful, "doubtful claim")} marked`;
  byId("marked").hidden = !doubtful;
  Object.assign(byId("export"), { textContent: `Export labels (${number(labelled)})`, disabled: !labelled });
}
