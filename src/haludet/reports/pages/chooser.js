// Asking which column holds what.
const CHOOSABLE = { answer: "Answer", context: "Evidence", question: "Question" };

function columnField(field, opened) {
  const select = element("select", "", new Option(field === "answer" ? "Choose a column" : "Not chosen", ""));
  for (const name of Object.keys(opened.samples)) select.append(new Option(name, name));
  const found = opened.fields[field] ?? "", sample = element("span", "quiet line");
  Object.assign(select, { name: field, ariaLabel: `${CHOOSABLE[field]} column`, required: field === "answer" && !opened.rows.length });
  select.value = Object.hasOwn(opened.samples, found) ? found : "";
  select.onchange = () => sample.replaceChildren(directed("span", "line", opened.samples[select.value] ?? "\u00a0"));
  select.onchange();
  return element("label", "", CHOOSABLE[field], select, sample);
}

function askForColumns(name, opened, onChosen) {
  const form = byId("chooser"), what = { answer: "the answers", context: "the evidence" }[opened.doubt] ?? "what";
  byId("chooser-title").textContent = `Which column of ${name} holds ${what}?`;
  byId("chooser-fields").replaceChildren(...Object.keys(CHOOSABLE).map((field) => columnField(field, opened)));
  form.hidden = false;
  form.elements[opened.doubt ?? "answer"].focus();
  form.onsubmit = (event) => {
    event.preventDefault();
    form.hidden = true;
    onChosen(Object.fromEntries([...new FormData(form)].filter(([, column]) => column)));
  };
}

byId("chooser-cancel").onclick = () => { byId("chooser").hidden = true; };
