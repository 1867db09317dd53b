"use strict";

// The page knows nothing of trees. `show` takes a view, which Python has worded and laid out:
//   parts     the HTML of each element, by its id. Whatever stands for a node has a data-node attribute
//   unfolded  a larger picture, if the one among the parts is folded
//   panel     a function that gives a node's HTML, or a promise of it

const LARGEST_FIT = 1.25; // a small tree is not blown up to fill the frame
const READABLE = 0.7; // the picture is made smaller than this only on request
const [SMALLEST_SCALE, LARGEST_SCALE] = [0.005, 4];
const ZOOM_STEP = 1.4;
const SLIP = 4; // pixels that a mouse may move during a click
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const byId = (id) => document.getElementById(id);
const [frame, picture, panel, unfold] = ["view", "picture", "panel", "unfold"].map(byId);
const cards = () => [...picture.querySelectorAll(".node[data-node]")];
const cardOf = (node) => picture.querySelector(`.node[data-node="${node}"]`);
const state = { view: null, selected: "0", selections: 0, scale: 1, zoomed: false, unfolded: false, sort: null };

function show(view) {
  const before = state.view && cardOf(state.selected) && centreOf(cardOf(state.selected));
  state.view = view;
  for (const [id, html] of Object.entries(view.parts)) if (id !== "picture") byId(id).innerHTML = html;
  draw(before);
  if (!state.zoomed) frameSelected();
  sortRules();
}

// The picture

// The selected node is put where it was `before`.
function draw(before = centreOf(cardOf(state.selected))) {
  paint(pictureOf(state.view), before);
  unfold.hidden = !state.view.unfolded;
  unfold.setAttribute("aria-pressed", state.unfolded);
  select(state.selected);
}

const pictureOf = (view) => (state.unfolded && view.unfolded) || view.parts.picture;

function paint(svg, before) {
  picture.innerHTML = svg;
  picture.firstElementChild.setAttribute("role", "group");
  for (const card of cards()) {
    card.setAttribute("tabindex", 0);
    card.setAttribute("role", "button");
  }
  rescale(state.scale);
  if (!cardOf(state.selected)) state.selected = "0";
  markSelected();
  const after = centreOf(cardOf(state.selected));
  if (before) frame.scrollBy(after.x - before.x, after.y - before.y);
}

function setUnfolded(unfolded) {
  state.unfolded = unfolded;
  draw();
}

function centreOf(element) {
  const box = element.getBoundingClientRect();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

function rescale(scale) {
  state.scale = Math.min(Math.max(scale, SMALLEST_SCALE), LARGEST_SCALE);
  picture.style.width = `${picture.firstElementChild.viewBox.baseVal.width * state.scale}px`;
}

function fittingScale() {
  const { width, height } = picture.firstElementChild.viewBox.baseVal;
  return Math.min((frame.offsetWidth - 2) / width, (frame.offsetHeight - 2) / height, LARGEST_FIT);
}

function centre(card) {
  const [from, to] = [centreOf(card), centreOf(frame)];
  frame.scrollBy(from.x - to.x, from.y - to.y);
}

function frameSelected() {
  rescale(Math.max(fittingScale(), READABLE));
  centre(cardOf(state.selected));
}

// What is at `point` of the window stays there.
function zoom(factor, point = centreOf(frame)) {
  const before = picture.getBoundingClientRect();
  state.zoomed = true;
  rescale(state.scale * factor);
  const after = picture.getBoundingClientRect();
  const shift = (axis) => after[axis] + ((point[axis] - before[axis]) * after.width) / before.width - point[axis];
  frame.scrollBy(shift("x"), shift("y"));
}

// The nearest card in a direction. Straying to the side counts double.
function neighbour(card, [right, down]) {
  const from = centreOf(card);
  const distances = cards().map((other) => {
    const to = centreOf(other);
    const [x, y] = [to.x - from.x, to.y - from.y];
    const ahead = x * right + y * down;
    return ahead > 20 * state.scale ? ahead + 2 * Math.abs(x * down + y * right) : Infinity;
  });
  const least = Math.min(...distances);
  return least < Infinity ? cards()[distances.indexOf(least)] : card;
}

// Selecting a node

function markSelected() {
  for (const element of document.querySelectorAll("[data-node]")) {
    element.classList.toggle("selected", element.dataset.node === state.selected);
  }
}

async function select(node) {
  const selection = ++state.selections;
  state.selected = node;
  markSelected();
  const html = await state.view.panel(node);
  if (selection !== state.selections) return; // a later one has overtaken this one
  panel.innerHTML = html;
  panel.scrollTop = 0;
  panel.dispatchEvent(new Event("filled"));
}

// Bring a node that is named outside the picture into sight.
function goTo(node) {
  if (!cardOf(node)) setUnfolded(true);
  if (!cardOf(node)) return;
  if (state.scale < READABLE) rescale(READABLE);
  frame.scrollIntoView({ block: "nearest" });
  centre(cardOf(node));
  cardOf(node).focus({ preventScroll: true });
  select(node);
}

function activate(event) {
  const node = event.target.closest("[data-node]")?.dataset.node;
  if (node !== undefined) (picture.contains(event.target) ? select : goTo)(node);
}

// The table of rules

function sortRules() {
  const head = state.sort && byId("rules").querySelector(`th[data-column="${state.sort.column}"]`);
  if (!head) return;
  for (const other of byId("rules").querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", state.sort.sign > 0 ? "ascending" : "descending");
  const body = head.closest("table").tBodies[0];
  const key = (row) => parseFloat(row.cells[head.cellIndex].dataset.value) * state.sort.sign;
  body.append(...[...body.rows].sort((a, b) => isNaN(key(a)) - isNaN(key(b)) || key(a) - key(b) || 0));
}

byId("rules").addEventListener("click", (event) => {
  const head = event.target.closest("th[data-column]");
  if (!head) return;
  const rising = head.getAttribute("aria-sort") === "descending" || (!head.ariaSort && head.cellIndex === 0);
  state.sort = { column: head.dataset.column, sign: rising ? 1 : -1 };
  sortRules();
});

// Pointers and keys. Scrolling, and pinching with fingers, are the browser's own.

let dragged = false;
frame.addEventListener("pointerdown", (start) => {
  dragged = false;
  if (start.pointerType !== "mouse" || start.button || !picture.contains(start.target)) return;
  const [left, top, gesture] = [frame.scrollLeft, frame.scrollTop, new AbortController()];
  const move = (event) => {
    const [right, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
    dragged ||= Math.hypot(right, down) > SLIP;
    if (dragged) frame.scrollTo(left - right, top - down);
  };
  addEventListener("pointermove", move, { signal: gesture.signal });
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => gesture.abort(), { signal: gesture.signal });
});
frame.addEventListener("click", (event) => dragged && event.stopPropagation());
frame.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // a pinch on a touchpad comes with Ctrl too
  event.preventDefault();
  zoom(Math.exp(-Math.min(Math.max(event.deltaY, -25), 25) / 100), { x: event.clientX, y: event.clientY });
}, { passive: false });
picture.addEventListener("focusin", ({ target }) => {
  if (!target.matches(".node:focus-visible")) return;
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (target.dataset.node !== state.selected) select(target.dataset.node);
});
picture.addEventListener("keydown", (event) => {
  if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const next = neighbour(event.target, ARROWS[event.key]);
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (next.dataset.node !== state.selected) select(next.dataset.node);
});
addEventListener("click", activate);
unfold.addEventListener("click", () => setUnfolded(!state.unfolded));
byId("zoom-in").addEventListener("click", () => zoom(ZOOM_STEP));
byId("zoom-out").addEventListener("click", () => zoom(1 / ZOOM_STEP));
byId("zoom-fit").addEventListener("click", () => zoom(fittingScale() / state.scale));
