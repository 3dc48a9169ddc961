// This tab's latest runs. A new one never replaces a file's results, and a reload keeps them.
const KEPT_RUNS = 5;
const MOST_KEPT_BYTES = 15_000_000; // Firefox allows a history entry 16 MiB.
const columnChoosers = new WeakMap(), packedRuns = new WeakMap();
let runs = [];

function openRun(run) {
  if (run !== view.run) {
    byId("format").value = run.format;
    byId("notes").textContent = run.notes.join(" ");
    byId("change-columns").hidden = !columnChoosers.has(run);
    byId("runs").replaceChildren(...runs.map((each, at) => new Option(each.typed ? "Typed answer" : `${each.name}, ${each.time}`, at, false, each === run)));
    byId("runs").hidden = runs.length === 1 && run.typed;
    byId("drop-hint").hidden = true;
  }
  showRun(run);
}

function addRun(run) {
  run.time = new Date().toLocaleTimeString([], { timeStyle: "short" });
  runs = [run, ...runs.filter((each) => !(each.typed && run.typed))].slice(0, KEPT_RUNS);
}

/** In the tab's own history entry, which goes when the tab does. The newest that fit are kept. */
async function keepRuns(changed) {
  packedRuns.set(changed, await (await gzipped(new Blob([JSON.stringify(changed)]))).arrayBuffer());
  let size = 0;
  const kept = runs.filter((run) => packedRuns.has(run) && (size += packedRuns.get(run).byteLength) < MOST_KEPT_BYTES);
  history.replaceState(kept.map((run) => packedRuns.get(run)), "");
  if (!kept.includes(changed)) announce("These results are too large to survive a reload. Your marks will: check the file again to see them.");
}

async function restoreRuns() {
  for (const packed of history.state ?? []) {
    const run = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
    packedRuns.set(run, packed);
    runs.push(run);
  }
}
