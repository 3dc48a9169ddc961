// A reviewer's marks: where they are kept, and the labels that follow from them.
const MARKS_PREFIX = "haludet.marks.";
const knownMarks = new Map();

/** What can be marked: the claims, or the whole of an answer that has none. */
function claimsOf(row) {
  const { claims, probability } = row.verdict;
  if (claims.length || !row.record) return claims;
  const verdict = { hallucinated: "unsupported", unsure: "unsure" }[row.outcome] ?? "supported";
  return [{ whole: true, text: row.record.answer, verdict, probability, evidence: [] }];
}

const isDoubtful = (claim) => claim.verdict !== "supported";
const placeOf = (claim) => (claim.whole ? "whole" : `${claim.start}-${claim.end}`);

function marksOf(row) {
  if (!knownMarks.has(row.key)) {
    let marks = null;
    try {
      marks = JSON.parse(localStorage.getItem(MARKS_PREFIX + row.key));
    } catch { /* Storage is blocked, which `setMarks` reports. */ }
    knownMarks.set(row.key, marks ?? {});
  }
  return knownMarks.get(row.key);
}

const markOf = (row, claim) => marksOf(row)[placeOf(claim)];

function setMarks(row, marks) {
  knownMarks.set(row.key, marks);
  try {
    if (Object.values(marks).some(Boolean)) localStorage.setItem(MARKS_PREFIX + row.key, JSON.stringify(marks));
    else localStorage.removeItem(MARKS_PREFIX + row.key);
  } catch {
    announce("This browser won't keep your marks: export them before you leave the page.");
  }
}

/** Null until the marks settle whether the answer is wrong. Unmarked supported claims count as right. */
function reviewOf(row) {
  const claims = claimsOf(row), marked = claims.filter((claim) => markOf(row, claim));
  const wrong = marked.filter((claim) => markOf(row, claim) === "wrong");
  const complete = claims.every((claim) => !isDoubtful(claim) || markOf(row, claim));
  if (!wrong.length && !(complete && marked.length)) return null;
  return { mark: wrong.length ? "wrong" : "right", wrong: wrong.filter((claim) => !claim.whole), complete };
}

function labelledRow(row) {
  const { mark, wrong, complete } = reviewOf(row);
  // Training takes all text outside the spans for right, so half-reviewed answers get none.
  const located = mark === "right" || (complete && wrong.length);
  const spans = located ? wrong.map((claim) => [claim.start, claim.end]) : undefined;
  // The user's own columns stay apart, where an old `label` among them can't be taken for ours.
  return { ...row.record, label: mark === "wrong" ? 1 : 0, spans, columns: plainColumns(row) };
}

function plainColumns(row) {
  return Object.fromEntries(Object.entries(row.columns).map(([name, texts]) => [name, texts.length === 1 ? texts[0] : texts]));
}

function exportLabels(run, rows) {
  const reviewed = rows.filter(reviewOf), name = `${fileStem(run.name)}.labelled.jsonl`;
  saveFile(name, jsonLines(reviewed.map(labelledRow)));
  const left = rows.length - reviewed.length;
  const advice = ` To calibrate, review the other ${number(left)} too: doubtful answers alone would bend the thresholds.`;
  announce(`Saved ${counted(reviewed.length, "labelled answer")} as ${name}.${left ? advice : ""}`);
}

/** What a page without a service can write. A column that ours would replace becomes input_NAME. */
function downloadJsonLines(run) {
  const lines = run.rows.map((row) => {
    const review = reviewOf(row), ours = { ...row.record, ...row.verdict };
    if (review) Object.assign(ours, { review: review.mark, wrong_claims: review.wrong.map((claim) => claim.text).join("\n") });
    const theirs = Object.entries(plainColumns(row)).map(([name, value]) => [Object.hasOwn(ours, name) && ours[name] !== value ? `input_${name}` : name, value]);
    return { ...Object.fromEntries(theirs), ...ours };
  });
  saveFile(`${fileStem(run.name)}.checked.jsonl`, jsonLines(lines));
}
