// The service's page: an answer is typed or a file is dropped, and then checked.
const TYPED_FIELDS = ["question", "answer", "context"];
const EXAMPLES = {
  English: ["How long do I have to return shoes?", "You can return unworn shoes within 90 days. The money goes back to your card.", "Unworn shoes may be returned within 30 days of delivery. Refunds go to the original card."],
  Français: ["Où se tient le festival ?", "Le festival a lieu à Nantes, en juillet.", "Le festival se tient chaque année à Avignon, au mois de juillet."],
  العربية: ["متى افتتح المتحف؟", "افتتح المتحف عام 1975.", "افتتح المتحف الوطني في دمشق عام 1919، ويضم آلاف القطع الأثرية."],
  বাংলা: ["সেতুটি কবে চালু হয়?", "সেতুটি ২০১০ সালে চালু হয়।", "পদ্মা সেতু ২০২২ সালের জুন মাসে চালু হয়।"],
  中文: ["图书馆几点开门？", "图书馆早上八点开门。", "图书馆每天早上八点开门，晚上十点闭馆。"],
};
const MILLISECONDS_BETWEEN_DRAWS = 500;
let job = null; // The one check in hand.

function showProblem(message, remedy, onRemedy) {
  byId("problem").hidden = !message;
  byId("message").textContent = message;
  Object.assign(byId("remedy"), { hidden: !remedy, textContent: remedy, onclick: onRemedy });
  if (message) byId("problem").scrollIntoView({ block: "nearest" });
}

function showFailure(error, retry) {
  const isFinal = [400, 413].includes(error.status);
  showProblem(error instanceof Refusal ? error.message : "The service's reply broke off.", !isFinal && "Try again", retry);
  if (error.status === 401) byId("key").focus();
}

function showProgress() {
  const run = job ? job.run : view.run, total = run?.rows.length ?? 0;
  const done = run?.rows.filter((row) => !row.waiting).length ?? 0;
  byId("work").hidden = !job && done === total;
  byId("stop").hidden = !job;
  byId("continue").hidden = Boolean(job);
  if (total > 1) Object.assign(byId("progress"), { max: total, value: done });
  else byId("progress").removeAttribute("value");
  const counts = `${job ? "Checked" : "Stopped after"} ${number(done)} of ${number(total)}`;
  byId("progress-text").textContent = total > 1 ? counts : run ? "Checking…" : "Reading…";
}

function showForm(open) {
  byId("form").hidden = !open;
  byId("type").ariaExpanded = open;
}

/** Stops the job in hand, whose rows stay and can be continued, and does `work` in its place. */
async function startJob(work, retry) {
  job?.controller.abort();
  const mine = job = { controller: new AbortController(), run: null };
  showProblem("");
  showProgress();
  try {
    await work(mine);
  } catch (error) {
    if (!mine.controller.signal.aborted) showFailure(error, runs.includes(mine.run) ? () => continueRun(mine.run) : retry);
  }
  if (runs.includes(mine.run)) {
    if (view.run === mine.run) openRun(mine.run);
    await keepRuns(mine.run).catch(() => announce("This browser won't keep these results over a reload."));
  }
  if (job === mine) job = null;
  showProgress();
}

/** The results in sight stay until the new run has some of its own. */
async function checkRun(mine, run) {
  let drawn = 0;
  mine.run = run;
  showProgress();
  await checkRows(run.rows, mine.controller.signal, () => {
    const isNew = !runs.includes(run) && run.rows.some((row) => row.record && !row.waiting);
    if (isNew) {
      addRun(run);
      showForm(run.typed);
    }
    if (isNew || (view.run === run && performance.now() - drawn > MILLISECONDS_BETWEEN_DRAWS)) {
      openRun(run);
      drawn = performance.now();
    }
    showProgress();
  });
}

const continueRun = (run) => startJob((mine) => checkRun(mine, run));

function checkFile(file, { columns, typed = false } = {}) {
  byId("chooser").hidden = true;
  startJob(async (mine) => {
    const opened = await openFile(file, columns, mine.controller.signal);
    const ask = (doubt) => askForColumns(file.name, { ...opened, doubt }, (chosen) => checkFile(file, { columns: chosen }));
    if (opened.doubt === "answer" || (opened.doubt && !columns)) return ask(opened.doubt);
    const run = { name: file.name, typed, format: opened.format, notes: opened.notes, rows: opened.rows };
    if (!typed) columnChoosers.set(run, ask);
    await checkRun(mine, run);
    if (typed) byId("review").scrollIntoView({ block: "nearest" });
  }, () => checkFile(file, { columns, typed }));
}

function download() {
  const run = view.run;
  showProblem("");
  downloadSheet(run, byId("format").value).catch((error) => {
    if ([400, 413].includes(error.status)) showProblem("These rows are too large for that format or for the service.", "Download JSONL", () => downloadJsonLines(run));
    else showFailure(error, download);
  });
}

byId("form").onsubmit = (event) => {
  event.preventDefault();
  const row = Object.fromEntries(TYPED_FIELDS.map((id) => [id, byId(id).value]));
  document.activeElement.blur(); // So that the review's keys don't type into the form.
  checkFile(new File([JSON.stringify([row])], "answer.json"), { typed: true });
};
byId("form").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
};
byId("form").oninput = ({ target }) => { target.dir = direction(target.value); };
for (const [name, texts] of Object.entries(EXAMPLES)) {
  byId("examples").append(button("", () => {
    TYPED_FIELDS.forEach((id, at) => Object.assign(byId(id), { value: texts[at], dir: direction(texts[at]) }));
    byId("form").requestSubmit();
  }, name));
}
byId("type").onclick = () => {
  showForm(byId("form").hidden);
  byId("answer").focus();
};
byId("choose-file").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) checkFile(target.files[0]);
  target.value = ""; // Or choosing the same file again would do nothing.
};
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  const { files } = event.dataTransfer;
  document.ondragleave();
  if (files.length) event.preventDefault();
  if (files.length > 1) showProblem("Drop one file at a time.");
  else if (files.length) checkFile(files[0]);
};
byId("key").onkeydown = (event) => {
  if (event.key !== "Enter" || byId("problem").hidden) return;
  event.target.blur();
  byId("remedy").click();
};
byId("stop").onclick = () => job.controller.abort();
byId("continue").onclick = () => continueRun(view.run);
byId("change-columns").onclick = () => columnChoosers.get(view.run)();
byId("runs").onchange = ({ target }) => {
  openRun(runs[target.value]);
  showProgress();
};
byId("format").hidden = false;
byId("download").onclick = download;
addEventListener("beforeunload", (event) => {
  if (job?.run && !job.run.typed) event.preventDefault();
});
restoreRuns().then(() => {
  if (!runs.length) return;
  showForm(runs[0].typed);
  openRun(runs[0]);
  showProgress();
});
