"use strict";

// The form of one column's split. It only gathers what a person has set: the server works out what that would do.

let form = null;
let openings = 0; // how often a form was asked for or closed, by which a late answer is known

const remember = (name, value) => sessionStorage.setItem(location.pathname + name, JSON.stringify(value));
const recalled = (name) => JSON.parse(sessionStorage.getItem(location.pathname + name));
const within = (selector) => [...form.querySelectorAll(selector)];
const chartData = (name) => JSON.parse(form.querySelector(".chart").dataset[name]);

// `draft` has what a person had set before the page was reloaded, or a `proposal` to begin with.
async function openForm(feature, draft = {}) {
  const [opening, asked] = [++openings, { ...at(), feature, proposal: draft.proposal ?? "" }];
  const html = await (await askAbout("form", asked)).text();
  if (opening !== openings) return;
  removeForm();
  const item = panel.querySelector(`li[data-feature="${feature}"]`);
  item.insertAdjacentHTML("beforeend", html);
  item.firstElementChild.setAttribute("aria-expanded", true);
  form = Object.assign(item.lastElementChild, { asked });
  form.missingChoice = String(draft.missing ?? form.elements.missing.dataset.chosen);
  for (const [level, branch] of Object.entries(draft.branches ?? {})) form.elements.namedItem(level).value = branch;
  const cuts = form.querySelector(".cuts");
  if (cuts) (draft.cuts ?? JSON.parse(cuts.dataset.cuts)).forEach(addCut);
  panel.scrollTop += item.getBoundingClientRect().top - panel.getBoundingClientRect().top - 8;
  const first = form.querySelector(".cut input, :checked[type=radio], select");
  first.focus({ preventScroll: true });
  first.select?.();
  await preview();
  if (item.contains(form)) panel.scrollTop += item.getBoundingClientRect().top - panel.getBoundingClientRect().top - 8;
}

function removeForm() {
  form?.previousElementSibling.setAttribute("aria-expanded", false);
  form?.remove();
  form = null;
}

function closeForm() {
  openings++;
  if (!form) return;
  removeForm();
  remember("draft", null);
  showPreview(null);
}

// Says whether there was a form.
function cancelForm() {
  const button = form?.previousElementSibling;
  closeForm();
  button?.focus();
  return Boolean(button);
}

function showPreview(svg) {
  const [card, hadFocus] = [cardOf(state.selected), picture.contains(document.activeElement)];
  if (!svg && byId("previewing").hidden) return;
  byId("previewing").hidden = !svg;
  paint(svg ?? pictureOf(state.view), card && centreOf(card));
  if (!state.zoomed) frameSelected();
  if (hadFocus) cardOf(state.selected).focus({ preventScroll: true });
}

function draftOf() {
  const levels = [...new FormData(form)].filter(([name]) => name !== "missing");
  const missing = form.missingChoice;
  return {
    ...form.asked,
    cuts: within(".cut input").map((input) => input.value.trim()).filter(Boolean),
    branches: Object.fromEntries(levels.map(([level, branch]) => [level, Number(branch)])),
    has_unlisted: "unlisted" in form.dataset,
    missing: missing === "" ? null : missing === "own" ? missing : Number(missing),
  };
}

const preview = coalesced(async () => {
  if (!form) return;
  const [asking, draft] = [form, draftOf()];
  remember("draft", draft);
  const answer = await askAbout("preview", draft).then((response) => response.json(), (error) => error);
  if (form !== asking) return;
  const [mistake, failed] = [form.querySelector(".mistake"), answer instanceof Error];
  mistake.hidden = !failed;
  mistake.textContent = failed ? answer.message : "";
  form.querySelector(".result").innerHTML = failed ? "" : answer.result;
  showPreview(failed ? null : answer.picture);
  if (failed) return;
  const { missing } = form.elements;
  missing.replaceChildren(...[...missing.options].slice(0, 2), ...answer.missing.map(([value, text]) => new Option(text, value)));
  missing.value = form.missingChoice;
  if (missing.selectedIndex < 0) missing.value = form.missingChoice = "";
  if (String(draft.cuts) === String(draftOf().cuts)) placeHandles(answer.cuts);
});

// Cuts. Each has a box to type in, and a handle on the chart that moves from stop to stop.

function addCut(text) {
  const [cut, handle] = form.querySelector("template").content.cloneNode(true).children;
  const input = Object.assign(cut.firstElementChild, { value: text, handle });
  handle.addEventListener("input", () => (input.value = chartData("texts")[handle.value]));
  cut.lastElementChild.addEventListener("click", () => {
    cut.remove();
    handle.remove();
    if (form.missingChoice !== "own") form.missingChoice = "";
    form.querySelector(".add").focus();
    preview();
  });
  form.querySelector(".cuts").append(cut);
  form.querySelector(".handles").append(Object.assign(handle, { hidden: true }));
  return input;
}

// `cuts` are the values that the server read, in the order of the boxes that are filled.
function placeHandles(cuts) {
  const inputs = within(".cut input").filter((input) => input.value.trim());
  inputs.forEach(({ handle }, k) => {
    const last = chartData("stops").findLastIndex((stop) => stop <= cuts[k]);
    Object.assign(handle, { value: Math.max(last, 0), hidden: !chartData("stops").length });
    handle.setAttribute("aria-valuetext", inputs[k].value);
  });
}

// The stop in the middle of the widest stretch without a cut.
function freeStop() {
  const ends = [-1, ...within(".handles input").map((handle) => Number(handle.value)).sort((a, b) => a - b), chartData("stops").length];
  const widths = ends.slice(1).map((end, k) => end - ends[k]);
  const widest = widths.indexOf(Math.max(...widths));
  return widths[widest] > 1 ? chartData("texts")[ends[widest] + (widths[widest] >> 1)] : "";
}

panel.addEventListener("click", ({ target }) => {
  const [column, proposal] = [target.closest("#columns > li > button"), target.closest("[data-proposal]")];
  if (target.closest(".cancel") || column?.ariaExpanded === "true") cancelForm();
  else if (column) openForm(Number(column.parentElement.dataset.feature));
  else if (proposal) openForm(form.asked.feature, { proposal: proposal.dataset.proposal });
  else if (target.closest(".add")) {
    addCut(freeStop()).select();
    preview();
  }
});
panel.addEventListener("input", ({ target }) => {
  if (target.name === "missing") form.missingChoice = target.value;
  preview();
});
panel.addEventListener("submit", (event) => {
  event.preventDefault();
  takeStep("split", draftOf());
});
