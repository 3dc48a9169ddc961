// One answer, with its claims.
const chanceOfError = (probability, what) => `${percent(probability)} chance that ${what} is wrong`;

function markedAnswer(row, chosen) {
  const claims = row.verdict.claims.map((claim, at) => {
    const mark = row.key && chosen !== undefined && markOf(row, claim);
    const classes = [isDoubtful(claim) || mark ? `doubtful ${mark || claim.verdict}` : "", at === chosen ? "chosen" : ""];
    return { start: claim.start, end: claim.end, classes: classes.join(" "), claim: chosen === undefined ? undefined : at };
  });
  const spans = row.verdict.spans.map(({ start, end }) => ({ start, end, mark: true }));
  return markedText(`answer ${tone(row.outcome)}`, row.record.answer, [...claims, ...spans]);
}

function verdictLine(row) {
  const { probability } = row.verdict, scored = probability !== null && row.outcome !== "no claims";
  return element("div", "bar", tag(row.outcome), scored && element("span", "quiet", chanceOfError(probability, "the answer")));
}

function claimCard(row, claim, isChosen, choose) {
  const mark = markOf(row, claim), tier = TIER_NAMES[claim.tier];
  const about = claim.whole ? [element("span", "", "The answer as a whole")] : [
    tag(claim.verdict),
    element("span", "quiet", chanceOfError(claim.probability, "it"), tier && ` · decided by ${tier}`),
  ];
  const head = element("span", "spread", element("span", "bar", about), mark && tag(mark, `marked ${mark}`));
  const text = !claim.whole && directed("span", "claim-text", plainText(claim.text));
  // Supported claims take one line each, so that the doubtful ones stand out.
  const isBrief = !isChosen && !mark && !isDoubtful(claim);
  const node = isBrief ? button("brief", choose, tag(claim.verdict), text) : button("", choose, head, text);
  node.ariaCurrent = isChosen;
  // A phone has no room for the evidence beside the answer, so the first quote is repeated here.
  const [quote] = isChosen ? claim.evidence : [];
  const nearest = claim.verdict === "unsupported" ? " (only the nearest text)" : "";
  return element("li", "", node, quote && element("blockquote", "", directed("p", "quiet", quotePlace(quote) + nearest), markedText("", quote.text)));
}

function foldedList(title, pairs) {
  const items = pairs.flatMap(([name, text]) => [element("dt", "", name), directed("dd", "", text)]);
  return pairs.length > 0 && element("details", "", element("summary", "", title), element("dl", "", items));
}

function earlierAnswer({ before, change }) {
  const verdict = element("div", "spread", verdictLine(before), change !== "same" && tag(change, `now ${change}`));
  const reason = before.verdict.reason && element("p", "quiet", before.verdict.reason);
  return [element("h3", "", "Before"), element("div", "before", verdict, before.record && markedAnswer(before), reason)];
}

function showDetail(row, chosen, { chooseClaim, stepAnswer }, place) {
  const { verdict, record } = row, claims = claimsOf(row), pane = byId("detail");
  const step = (by, text, label) => Object.assign(button("plain", () => stepAnswer(by), text), { ariaLabel: label, title: label });
  const pager = place && element("div", "bar quiet", step(-1, "‹", "Previous answer"), place, step(1, "›", "Next answer"));
  const columns = Object.entries(row.columns).map(([name, texts]) => [name, texts.join(", ")]);
  const facts = Object.entries({ id: verdict.id, language: verdict.lang, detector: verdict.detector }).filter(([, text]) => text);
  const opened = new Set([...pane.querySelectorAll("details[open] summary")].map((node) => node.textContent));
  const list = element("ol", "", claims.map((claim, at) => claimCard(row, claim, at === chosen, () => chooseClaim(at))));
  list.id = "claims";
  redraw(pane, [
    element("header", "spread", verdictLine(row), pager),
    verdict.reason && element("p", "reason", verdict.reason),
    foldedList("Earlier turns", (record?.history ?? []).map((turn) => [turn.role, turn.content])),
    ...(record?.question ? [element("h3", "", "Question"), markedText("question", record.question)] : []),
    ...(row.before ? earlierAnswer(row) : []),
    ...(record ? [element("h3", "", row.before ? "After" : "Answer"), markedAnswer(row, chosen)] : []),
    ...(claims.length ? [element("h3", "", claims[0].whole ? "Your mark" : "Claims"), list] : []),
    foldedList("Columns", [...columns, ...facts]),
  ]);
  for (const node of pane.querySelectorAll("details")) node.open = !record || opened.has(node.firstChild.textContent);
  pane.onclick = (event) => {
    const { claim } = event.target.dataset;
    if (claim && getSelection().isCollapsed) chooseClaim(Number(claim));
  };
}
