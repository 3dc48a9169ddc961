"use strict";
const byId = (id) => document.getElementById(id);
const KINDS = ["hallucinated", "unsure", "unchecked", "faithful"];
const PAGE = 100;
const percent = (value) => `${Math.round(100 * value)}%`;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  if (tag === "p") node.dir = "auto";
  node.append(...children);
  return node;
}

function highlighted(row) {
  // Offsets count code points, and JavaScript's strings count UTF-16 units.
  const characters = Array.from(row.answer);
  const paragraph = element("p", "answer");
  let position = 0;
  for (const span of row.spans) {
    const mark = element("mark", "", characters.slice(span.start, span.end).join(""));
    mark.style.setProperty("--p", span.probability);
    mark.title = percent(span.probability);
    paragraph.append(characters.slice(position, span.start).join(""), mark);
    position = span.end;
  }
  paragraph.append(characters.slice(position).join(""));
  return paragraph;
}

function claimItem(claim) {
  const item = element("li", claim.verdict, element("b", "", claim.verdict), element("p", "", claim.text.replaceAll("**", "")));
  for (const quote of claim.evidence) {
    const place = [quote.passage === null ? "" : `passage ${quote.passage + 1}`, quote.source].filter(Boolean).join(", ");
    item.append(element("blockquote", "quiet", element("p", "", quote.text), element("bdi", "", place)));
  }
  return item;
}

function claimList(claims) {
  const supported = claims.filter((claim) => claim.verdict === "supported");
  const node = element("div", "claims", element("ul", "", ...claims.filter((claim) => !supported.includes(claim)).map(claimItem)));
  if (supported.length) {
    node.append(element("details", "", element("summary", "", `Supported claims (${supported.length})`), element("ul", "", ...supported.map(claimItem))));
  }
  return node;
}

function card(row) {
  const chance = row.probability === null ? "" : ` ${percent(row.probability)}`;
  const about = [row.id, row.lang, row.detector].filter(Boolean).join(" · ");
  const node = element("article", row.verdict, element("header", "", element("b", "", row.verdict + chance), element("bdi", "quiet", about)));
  if (row.question) node.append(element("p", "question", row.question));
  node.append(highlighted(row));
  if (row.reason) node.append(element("p", "quiet", row.reason));
  if (row.claims.length) node.append(claimList(row.claims));
  if (row.context) node.append(element("details", "", element("summary", "", "Context"), element("p", "quiet", row.context)));
  return node;
}

function fillFilter(select, everything, values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) || 0) + 1);
  select.replaceChildren(new Option(everything, ""), ...[...counts].map(([value, count]) => new Option(`${value} (${count})`, value)));
}

function showVerdicts(rows) {
  const worstFirst = [...rows].sort((a, b) => KINDS.indexOf(a.verdict) - KINDS.indexOf(b.verdict) || b.probability - a.probability);
  const language = (row) => row.lang || "unknown";
  let matching = [];

  function showMore() {
    const list = byId("list");
    list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(card));
    byId("more").hidden = list.children.length >= matching.length;
    byId("count").textContent = `Showing ${list.children.length} of ${matching.length}, worst first`;
  }

  function filter() {
    const [kind, lang, search] = ["kind", "language", "search"].map((id) => byId(id).value);
    matching = worstFirst.filter((row) => (!kind || row.verdict === kind) && (!lang || language(row) === lang)
      && `${row.id} ${row.question} ${row.answer}`.toLowerCase().includes(search.toLowerCase()));
    byId("list").replaceChildren();
    showMore();
  }

  fillFilter(byId("kind"), "All verdicts", worstFirst.map((row) => row.verdict));
  fillFilter(byId("language"), "All languages", rows.map(language).sort());
  byId("search").value = "";
  byId("filters").oninput = filter;
  byId("filters").hidden = byId("count").hidden = rows.length === 1;
  byId("more").onclick = showMore;
  byId("download").onclick = () => {
    // The context is left out, because a page holds only the start of a long one.
    const file = new Blob(rows.map(({ context, ...row }) => JSON.stringify(row) + "\n"));
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "verdicts.jsonl" }).click();
  };
  byId("results").hidden = false;
  filter();
}
