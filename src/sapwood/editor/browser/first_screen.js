"use strict";

// The first screen. The server keeps the choices, and gives the form anew after each.

const form = document.getElementById("choices");
const served = () => JSON.parse(document.getElementById("chosen").dataset.choices);
const boxes = () => [...form.querySelectorAll("[data-map=used]")];
let choices = served();
let changes = 0;

// Only what differs is replaced, so that a click, an open list or typing is not disturbed.
function patch(old, fresh) {
  const isAlike = old.nodeName === fresh.nodeName && old.id === fresh.id && old.childNodes.length === fresh.childNodes.length;
  if (!isAlike || (old instanceof Text && old.data !== fresh.data)) return old.replaceWith(fresh);
  if (!(old instanceof Element)) return;
  for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const state of ["checked", "selected"]) if (state in old) old[state] = fresh.hasAttribute(state);
  [...fresh.childNodes].forEach((child, k) => patch(old.childNodes[k], child));
}

function fill(html) {
  const fresh = Object.assign(document.createElement("div"), { innerHTML: html });
  [...fresh.children].forEach((child, k) => patch(form.children[k], child));
  form.removeAttribute("aria-busy");
  choices = served();
}

const send = coalesced(async () => {
  const sent = changes;
  form.setAttribute("aria-busy", true);
  const html = await (await ask("choose", choices)).text();
  if (sent === changes) fill(html);
});

async function sendModel(file) {
  fill(await (await ask("model", file, { query: { name: file.name } })).text());
}

form.addEventListener("input", ({ target }) => {
  tell("");
  if (target.type === "file") return target.files.length && sendModel(target.files[0]);
  const { map, column } = target.dataset;
  if (target.id === "use-all") choices.used = target.checked ? {} : Object.fromEntries(boxes().map((box) => [box.dataset.column, false]));
  else if (map) choices[map] = { ...choices[map], [column]: target.type === "checkbox" ? target.checked : target.value };
  else choices[target.name] = target.name === "held_out" ? Number(target.value) : target.value;
  if (target.name === "target") choices.task = "";
  if (target.name === "target" || target.name === "task") choices.event = "";
  changes++;
  send();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (waiting.some(({ label }) => label === form.dataset.busy)) return;
  await ask("start", choices, { label: form.dataset.busy });
  sessionStorage.clear();
  location.assign(`./?lang=${document.documentElement.lang}`);
});
