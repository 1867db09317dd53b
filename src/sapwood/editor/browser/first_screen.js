"use strict";

// The first screen. The server keeps the choices, and draws the form anew after each.

const form = document.getElementById("choices");
const served = () => JSON.parse(document.getElementById("chosen").dataset.choices);
let choices = served();
let changes = 0;

function fill(html) {
  const [focused, isOpen] = [document.activeElement.id, document.getElementById("more").open];
  form.innerHTML = html;
  document.getElementById("more").open = isOpen;
  document.getElementById(focused)?.focus({ preventScroll: true });
}

const send = coalesced(async () => {
  const sent = changes;
  const html = await (await ask("choose", choices)).text();
  if (sent !== changes) return;
  fill(html);
  choices = served();
});

async function sendModel(file) {
  fill(await (await ask("model", file, { query: { name: file.name } })).text());
  choices = served();
}

form.addEventListener("input", ({ target }) => {
  tell("");
  if (target.type === "file") return target.files.length && sendModel(target.files[0]);
  const { map, column } = target.dataset;
  if (map) choices[map] = { ...choices[map], [column]: target.type === "checkbox" ? target.checked : target.value };
  else choices[target.name] = target.name === "held_out" ? Number(target.value) : target.value;
  if (target.name === "target") choices.task = "";
  if (target.name === "target" || target.name === "task") choices.event = "";
  changes++;
  if (target.type !== "text") send(); // drawing the form anew would disturb the typing
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (waiting.some(({ label }) => label === form.dataset.busy)) return;
  await ask("start", choices, { label: form.dataset.busy });
  sessionStorage.clear();
  location.assign(`./?lang=${document.documentElement.lang}`);
});
