// This tab's latest runs. A new one never replaces a file's results, and a reload keeps them.
const KEPT_RUNS = 5;
const columnChoosers = new WeakMap();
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

/** In the tab's own history entry, which goes when the tab does. */
async function keepRuns() {
  try {
    const packed = await gzipped(new Blob([JSON.stringify(runs)]));
    history.replaceState(await packed.arrayBuffer(), "");
  } catch {
    announce("These results are too large to survive a reload. Your marks will: check the file again to see them.");
  }
}

async function restoreRuns() {
  if (!(history.state instanceof ArrayBuffer)) return;
  const unpacked = new Blob([history.state]).stream().pipeThrough(new DecompressionStream("gzip"));
  runs = await new Response(unpacked).json();
}
