// Requests to the service, and their failures in words that say what to do.
const MOST_BYTES = 64_000_000;
const TOO_LARGE = "This is too large for the service: split the file, or use haludet check --report.";

class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Packed, a file of several times the service's limit on a request still fits. */
const gzipped = (blob) => new Response(blob.stream().pipeThrough(new CompressionStream("gzip"))).blob();

function keyRefusal(key) {
  byId("key-box").hidden = false;
  const fault = key ? "That API key is not the right one" : "This service needs its API key";
  return new Refusal(`${fault}: type it in the “API key” box at the top, then press Enter. Whoever started the service set it as HALUDET_SERVE_KEY.`, 401);
}

async function post(path, body, signal) {
  const key = byId("key").value.trim();
  if (/[^ -~]/.test(key)) throw keyRefusal(key); // A header can't carry it.
  const headers = { "Content-Type": typeof body === "string" ? "application/json" : "application/octet-stream" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(`v1/page/${path}`, { method: "POST", headers, body, signal }).catch(() => {
    signal?.throwIfAborted();
    // A service that refuses a large body may hang up before its reply can be read.
    throw new Refusal(`The service did not answer: see that it is running${body.size > 1e6 ? ", or try a smaller file" : ""}.`);
  });
  if (response.ok) return response;
  if (response.status === 401) throw keyRefusal(key);
  const said = (await response.json().catch(() => null))?.error?.message;
  throw new Refusal(response.status === 413 ? TOO_LARGE : said ?? `The service failed with status ${response.status}.`, response.status);
}

async function openFile(file, columns, signal) {
  if (file.size > MOST_BYTES) throw new Refusal(TOO_LARGE, 413);
  const body = await gzipped(file).catch(() => {
    throw new Refusal(`${file.name} can't be read: choose a file, not a folder, and choose it again if it has changed.`, 400);
  });
  const query = new URLSearchParams({ name: file.name, ...columns });
  return (await post(`open?${query}`, body, signal)).json();
}

const BATCH = { first: 4, most: 64, seconds: 2, characters: 500_000 };

function nextBatch(rows, size) {
  let characters = 0;
  return rows.filter((row) => row.waiting).slice(0, size)
    .filter((row, at) => (characters += JSON.stringify(row.record).length) < BATCH.characters || !at);
}

/** Small batches give progress and a way to stop, and leave the service free for others. */
async function checkRows(rows, signal, onProgress) {
  let size = BATCH.first, most = BATCH.most;
  for (let batch; (batch = nextBatch(rows, size)).length;) {
    const start = performance.now();
    try {
      const reply = await (await post("check", JSON.stringify({ records: batch.map((row) => row.record) }), signal)).json();
      batch.forEach((row, at) => Object.assign(row, reply.rows[at], { waiting: false }));
      const fitting = Math.round(batch.length * 1000 * BATCH.seconds / (performance.now() - start));
      size = Math.max(1, Math.min(fitting, 2 * size, most));
    } catch (error) {
      if (error.status === 429) await new Promise((resume) => setTimeout(resume, 1000));
      else if (error.status !== 413) throw error;
      else if (batch.length > 1) size = most = Math.floor(batch.length / 2);
      else Object.assign(batch[0], { waiting: false }).verdict.reason = "This row is too large for the service: use haludet check.";
    }
    onProgress();
  }
}

async function downloadSheet(run, format) {
  const rows = run.rows.map((row) => {
    const review = reviewOf(row);
    return { cells: row.cells, verdict: row.verdict, review: review?.mark, wrong_claims: review?.wrong.map((claim) => claim.text) };
  });
  const response = await post("sheet", await gzipped(new Blob([JSON.stringify({ format, rows })])));
  saveFile(`${fileStem(run.name)}.checked${format}`, await response.blob());
}
