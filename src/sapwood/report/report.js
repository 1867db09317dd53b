// The report as a file: the slider chooses among views that are written into the page.

const { views, panels, parts } = JSON.parse(byId("data").textContent);
const viewAt = (step) => ({ ...views[step], panel: (node) => panels[views[step].panels[node]] });

views[0].parts = Object.fromEntries(parts.map((id) => [id, byId(id).innerHTML])); // the page came filled with it
byId("step")?.addEventListener("input", (event) => show(viewAt(event.target.value)));
show(viewAt(0));
