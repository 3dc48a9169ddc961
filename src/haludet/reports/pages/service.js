const FIELDS = ["question", "answer", "context"];
const EXAMPLES = {
  English: ["How long do I have to return shoes?", "You can return unworn shoes within 90 days.", "Unworn shoes may be returned within 30 days of delivery. Refunds go to the original card."],
  Français: ["Où se tient le festival ?", "Le festival a lieu à Nantes, en juillet.", "Le festival se tient chaque année à Avignon, au mois de juillet."],
  العربية: ["متى افتتح المتحف؟", "افتتح المتحف عام 1975.", "افتتح المتحف الوطني في دمشق عام 1919، ويضم آلاف القطع الأثرية."],
  বাংলা: ["সেতুটি কবে চালু হয়?", "সেতুটি ২০১০ সালে চালু হয়।", "পদ্মা সেতু ২০২২ সালের জুন মাসে চালু হয়।"],
  中文: ["图书馆几点开门？", "图书馆早上八点开门。", "图书馆每天早上八点开门，晚上十点闭馆。"],
};
let latest = 0;

async function check(body, name) {
  const mine = ++latest;
  const headers = { "Content-Type": "application/octet-stream" };
  if (byId("key").value) headers.Authorization = `Bearer ${byId("key").value}`;
  byId("message").textContent = "Checking…";
  byId("results").hidden = true;
  let message = "";
  try {
    const response = await fetch(`v1/check-file?name=${encodeURIComponent(name)}`, { method: "POST", headers, body });
    const reply = await response.json();
    if (!response.ok) message = reply.error.message;
    else if (mine === latest) showVerdicts(reply.rows);
  } catch {
    message = "The service did not answer.";
  }
  if (mine === latest) byId("message").textContent = message;
}

byId("form").onsubmit = (event) => {
  event.preventDefault();
  check(JSON.stringify(Object.fromEntries(FIELDS.map((id) => [id, byId(id).value]))), "form.jsonl");
};
byId("form").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
};
const checkFile = (file) => file && check(file, file.name);
byId("file").onchange = (event) => checkFile(event.target.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  checkFile(event.dataTransfer.files[0]);
};
for (const [name, texts] of Object.entries(EXAMPLES)) {
  const button = Object.assign(element("button", "", name), { type: "button" });
  button.onclick = () => {
    FIELDS.forEach((id, index) => { byId(id).value = texts[index]; });
    byId("form").requestSubmit();
  };
  byId("examples").append(button);
}
