"use strict";
// Small helpers for the other scripts. Users' text enters the page only as text nodes.
const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const tone = (outcome) => outcome.replace(" ", "-");

/** Never rounds to a certainty that the number lacks. */
function percent(share) {
  if (share > 0 && share < 0.005) return "under 1%";
  return share < 1 && share >= 0.995 ? "over 99%" : `${Math.round(100 * share)}%`;
}

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

const tag = (outcome, text = outcome) => element("span", `tag ${tone(outcome)}`, text);

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;

/** By its words, since Arabic often opens with a Latin name, which misleads dir="auto". */
function direction(text) {
  const words = text.slice(0, 2000).match(/[\p{L}\p{M}]+/gu) ?? [];
  return 3 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length > words.length ? "rtl" : "ltr";
}

const directed = (name, className, text) => Object.assign(element(name, className, text), { dir: direction(text) });

function countsOf(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}

/** Scrolls `pane` alone, and only if `node` is out of its sight. */
function reveal(node, pane) {
  if (!node) return;
  const inner = node.getBoundingClientRect(), outer = pane.getBoundingClientRect();
  // The pane may run on below the window, or under the buttons at its foot.
  const room = Math.max(Math.min(outer.height, innerHeight - 80 - outer.top), outer.height / 2);
  if (inner.top < outer.top || inner.bottom > outer.top + room) pane.scrollTop += inner.top - outer.top - room / 3;
}

/** Redraws `parent`, leaving the keyboard's focus on the button in the same place. */
function redraw(parent, children) {
  const focused = [...parent.querySelectorAll("button")].indexOf(document.activeElement);
  parent.replaceChildren(...children.filter(Boolean));
  parent.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}

function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const jsonLines = (rows) => new Blob(rows.map((row) => `${JSON.stringify(row)}\n`));
const fileStem = (name) => name.replace(/\.\w+(\.gz)?$/, "").replace(/[^\p{L}\p{M}\p{N}_.-]+/gu, "-");

function announce(text) {
  byId("status").textContent = text;
}
