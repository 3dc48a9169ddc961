showVerdicts(JSON.parse(byId("rows").textContent));
