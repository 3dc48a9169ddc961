// A report holds its one run.
showRun(JSON.parse(byId("run").textContent));
byId("download").onclick = () => downloadJsonLines(view.run);
