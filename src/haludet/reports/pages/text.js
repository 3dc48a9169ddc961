// An answer or a passage with ranges marked in it. Of Markdown, it shows bold, headings and tables.
const BOLD = /(?<![\w*])\*\*(?=\S)([^*\n]+)(?<=\S)\*\*(?![\w*])/g;
const TABLE_ROW = /^\s*\|.*\|\s*$/, TABLE_RULE = /^[\s|:-]+$/, HEADING = /^#{1,6} /;

/** Our offsets count code points, and JavaScript's strings count UTF-16 units. */
function inUnits(text, ranges) {
  if (!/[\ud800-\udbff]/.test(text)) return ranges;
  const places = [0];
  for (const character of text) places.push(places.at(-1) + character.length);
  return ranges.map((range) => ({ ...range, start: places[range.start], end: places[range.end] }));
}

/** A claim may begin or end inside bold text, and so hold only one of its markers. */
const plainText = (text) => text.replace(/(?<!\w)\*\*|\*\*(?!\w)/g, "");

/** The nodes of text[from:to]. A range has `classes`, and may be a `mark` or a `claim`'s number. */
function pieces(text, from, to, ranges) {
  const own = ranges.filter((range) => range.start < to && range.end > from);
  for (const found of text.slice(from, to).matchAll(BOLD)) {
    const start = from + found.index, end = start + found[0].length;
    own.push({ start, end, classes: "bold" }, { start, end: start + 2, skip: true }, { start: end - 2, end, skip: true });
  }
  const edges = own.flatMap((range) => [range.start, range.end]).filter((at) => at > from && at < to);
  const cuts = [...new Set([from, to, ...edges])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, at) => {
    const over = own.filter((range) => range.start < end && range.end > cuts[at]);
    const piece = text.slice(cuts[at], end);
    if (!over.length) return piece;
    if (over.some((range) => range.skip)) return null;
    const classes = over.map((range) => range.classes ?? "").join(" ");
    const node = element(over.some((range) => range.mark) ? "mark" : "span", classes, piece);
    const claim = over.findLast((range) => range.claim !== undefined)?.claim;
    if (claim !== undefined) node.dataset.claim = claim;
    return node;
  });
}

function tableRow(text, line, from, ranges, name) {
  const bars = [...line.matchAll(/(?<!\\)\|/g)].map((bar) => from + bar.index);
  return element("tr", "", bars.slice(1).map((end, at) => element(name, "", pieces(text, bars[at] + 1, end, ranges))));
}

function markedText(className, text, given = []) {
  const ranges = inUnits(text, given), node = element("div", `text ${className}`);
  node.dir = direction(text);
  let from = 0, table = null;
  for (const line of text.split("\n")) {
    if (!TABLE_ROW.test(line)) {
      const hashes = line.match(HEADING)?.[0].length ?? 0;
      node.append(element("p", hashes ? "heading" : "", pieces(text, from + hashes, from + line.length, ranges)));
      table = null;
    } else if (!table) {
      table = element("table", "", tableRow(text, line, from, ranges, "th"));
      node.append(element("div", "sideways", table));
    } else if (table.children.length > 1 || !TABLE_RULE.test(line)) {
      table.append(tableRow(text, line, from, ranges, "td"));
    }
    from += line.length + 1;
  }
  return node;
}
