// An answer's evidence, with the chosen claim's quotes marked.
const HINTS = {
  supported: "The marked text supports the chosen claim.",
  contradicted: "The marked text contradicts the chosen claim.",
  unsupported: "Nothing supports the chosen claim. The marked text is only the nearest.",
  unsure: "The marked text bears most on the chosen claim.",
};

function quotePlace({ passage, source }) {
  return [passage === null ? "" : `Passage ${passage + 1}`, source].filter(Boolean).join(" · ") || "Retrieved text";
}

function passageCard(place, text, ranges) {
  const className = ranges.some((range) => range.classes) ? "passage quoted" : "passage";
  return element("section", className, directed("h4", "", quotePlace(place)), markedText("", text, ranges));
}

function showEvidence(row, claim) {
  const passages = (row.record?.context ?? []).map((passage) => (typeof passage === "string" ? { text: passage } : passage));
  const quotes = (claim?.evidence ?? []).map((quote, at) => ({ ...quote, mark: true, classes: at ? "" : "deciding" }));
  const isInPassage = (quote) => {
    const text = passages[quote.passage]?.text ?? "", [{ start, end }] = inUnits(text, [quote]);
    return text.slice(start, end) === quote.text;
  };
  const inside = quotes.filter(isInPassage);
  // Text that was retrieved from documents is in no passage of the row, and stands alone.
  const cards = [
    ...quotes.filter((quote) => !inside.includes(quote)).map((quote) => passageCard(quote, quote.text, [{ ...quote, start: 0, end: [...quote.text].length }])),
    ...passages.map(({ text, source }, passage) => text.trim() && passageCard({ passage, source }, text, inside.filter((quote) => quote.passage === passage))),
  ].filter(Boolean);
  let hint = quotes.length ? HINTS[claim.verdict] : "";
  if (claim && !claim.whole && !quotes.length) hint = "No text was found for the chosen claim.";
  else if (!cards.length) hint = row.record ? "This answer came with no evidence." : "This row's text is not available.";
  const pane = byId("evidence");
  pane.replaceChildren(element("h3", "", "Evidence"), Object.assign(element("p", "quiet", hint), { id: "hint" }), ...cards);
  reveal(pane.querySelector("mark.deciding"), pane);
}
