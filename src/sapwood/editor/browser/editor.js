"use strict";

// The live page: the server gives each view, and each button is one step of its editor.

const KEYS = { s: "split", g: "grow", c: "collapse", Delete: "collapse" };
let stepping = false;

const at = (node = state.selected) => ({ version: state.view.version, node: Number(node) });

// Like `ask`. If another window has changed the tree, this one catches up.
async function askAbout(path, body, options) {
  try {
    return await ask(path, body, options);
  } catch (error) {
    if (error.status === 409 && body.version === state.view.version && !stepping) await load();
    throw error;
  }
}

async function panelOf(node) {
  closeForm();
  panel.setAttribute("aria-busy", true);
  return (await askAbout("panel", at(node))).text();
}

function present(view) {
  closeForm();
  panel.replaceChildren(); // it speaks of the tree that was
  state.selected = String(view.node);
  show({ ...view, panel: panelOf });
  for (const [action, can] of Object.entries(view.can)) byId(action).disabled = !can;
}

async function load() {
  const query = { node: recalled("node") ?? 0 };
  present(await (await ask("view", null, { query })).json());
}

async function takeStep(path, body, label) {
  if (stepping) return;
  stepping = true;
  tell("");
  try {
    present(await (await ask(path, body, { label })).json());
    cardOf(state.selected).focus({ preventScroll: true });
  } catch (error) {
    wanted = null;
    if (error.status === 409) await load();
    throw error;
  } finally {
    stepping = false;
  }
}

// Small charts are fetched one at a time, once they are in sight, so that a click never waits behind many.

const inSight = new Set();
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inSight[isIntersecting ? "add" : "delete"](target);
  drawSparklines();
}, { root: panel, rootMargin: "120px" });

const drawSparklines = coalesced(async () => {
  for (const chart of inSight) {
    inSight.delete(chart);
    watcher.unobserve(chart);
    if (!chart.isConnected || stepping || panel.ariaBusy) continue;
    const feature = Number(chart.closest("li").dataset.feature);
    await ask("sparkline", { ...at(), feature }).then(async (response) => (chart.innerHTML = await response.text()), () => {});
  }
});

function watchSparklines() {
  watcher.disconnect();
  for (const chart of panel.querySelectorAll(".sparkline:empty")) watcher.observe(chart);
}

let wanted = null; // what a key asked for while the panel was on its way
let unfinished = recalled("draft"); // the form that was open before the page was reloaded

panel.addEventListener("filled", () => {
  panel.removeAttribute("aria-busy");
  remember("node", state.selected);
  watchSparklines();
  if (unfinished?.version === state.view.version && unfinished.node === at().node) openForm(unfinished.feature, unfinished);
  wanted?.();
  unfinished = wanted = null;
});

function whenFilled(act) {
  if (panel.ariaBusy || stepping) wanted = act;
  else act();
}

async function save(link) {
  const response = await ask(link.getAttribute("href"));
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

addEventListener("click", (event) => {
  const [button, link] = [event.target.closest("[data-action]"), event.target.closest("#downloads a")];
  if (button) takeStep("step", { ...at(), action: button.dataset.action }, button.dataset.busy).finally(watchSparklines);
  if (link) {
    event.preventDefault();
    save(link);
    byId("downloads").firstElementChild.focus();
  }
  if (link || !event.target.closest("#downloads")) byId("downloads").open = false;
});

byId("finish").addEventListener("click", async () => {
  byId("finished").lastElementChild.textContent = await (await ask("finish", {})).text();
  byId("finished").hidden = false;
});

const listed = () => [...panel.querySelectorAll("#columns > li:not([hidden]) > button")];

panel.addEventListener("input", ({ target }) => {
  if (target.id !== "search") return;
  closeForm();
  for (const item of byId("columns").children) item.hidden = !item.dataset.name.toLowerCase().includes(target.value.trim().toLowerCase());
});

addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key === "Escape") {
    tell("");
    if (byId("downloads").open) byId("downloads").open = false;
    else if (!cancelForm()) cardOf(state.selected).focus();
  }
  if (event.altKey || event.isComposing) return;
  if (event.target.id === "search" && (key === "Enter" || key === "ArrowDown")) {
    event.preventDefault();
    listed()[0]?.[key === "Enter" ? "click" : "focus"]();
  }
  if (event.target.matches("select, input:not([type]), #search")) return;
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z" && key !== "y") return;
    event.preventDefault();
    byId(key === "z" && !event.shiftKey ? "undo" : "redo").click();
  } else if (key in KEYS && !event.target.closest("form")) {
    whenFilled(() => panel.querySelector(`[data-action="${KEYS[key]}"]`).click());
  } else if (key === "Enter" && picture.contains(event.target)) {
    event.preventDefault();
    whenFilled(() => listed()[0]?.focus());
  } else if (key === "/") {
    event.preventDefault();
    whenFilled(() => byId("search")?.select());
  } else if (key in ARROWS && event.target.matches("#columns > li > button")) {
    event.preventDefault();
    listed()[listed().indexOf(event.target) + ARROWS[key][0] + ARROWS[key][1]]?.focus();
  }
});

load().then(() => cardOf(state.selected).focus({ preventScroll: true }));
