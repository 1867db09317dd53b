"use strict";

const LARGEST_FIT = 1.3; // a small tree is not blown up to fill the view
const SMALLEST_ZOOM = 0.01;
const LARGEST_ZOOM = 6;
const DRAG = 4; // pixels that a pointer may slip during a click

const byId = (id) => document.getElementById(id);
const { steps, nodes } = JSON.parse(byId("data").textContent);
const view = byId("view");
const picture = byId("picture");
const camera = { x: 0, y: 0, scale: 1 };
let selected = "0";

function look(x, y, scale) {
  Object.assign(camera, { x, y, scale });
  picture.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
}

function fitView() {
  const { offsetWidth: width, offsetHeight: height } = picture;
  const scale = Math.min(view.clientWidth / width, view.clientHeight / height, LARGEST_FIT);
  look((view.clientWidth - width * scale) / 2, (view.clientHeight - height * scale) / 2, scale);
}

// The point x, y of the view stays where it is.
function zoom(factor, x = view.clientWidth / 2, y = view.clientHeight / 2) {
  const scale = Math.min(Math.max(camera.scale * factor, SMALLEST_ZOOM), LARGEST_ZOOM);
  const change = scale / camera.scale;
  look(x - (x - camera.x) * change, y - (y - camera.y) * change, scale);
}

function select(node) {
  if (!(node in nodes)) return;
  selected = node;
  byId("panel").innerHTML = nodes[node];
  for (const element of document.querySelectorAll("[data-node]")) {
    element.classList.toggle("selected", element.dataset.node === node);
  }
}

function showStep() {
  for (const [id, html] of Object.entries(steps[byId("step").value])) byId(id).innerHTML = html;
  for (const card of picture.querySelectorAll(".node[data-node]")) card.tabIndex = 0;
  select(picture.querySelector(`.node[data-node="${selected}"]`) ? selected : "0");
  fitView();
}

function selectFrom(event) {
  const element = event.target.closest("[data-node]");
  if (!element) return;
  select(element.dataset.node);
  byId("panel").scrollIntoView({ block: "nearest" });
}

let dragged = false;
view.addEventListener("pointerdown", (start) => {
  const from = { ...camera };
  const gesture = new AbortController();
  dragged = false;
  const move = (event) => {
    const [right, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
    dragged ||= Math.hypot(right, down) > DRAG;
    if (dragged) look(from.x + right, from.y + down, from.scale);
  };
  addEventListener("pointermove", move, { signal: gesture.signal });
  for (const end of ["pointerup", "pointercancel"]) {
    addEventListener(end, () => gesture.abort(), { signal: gesture.signal });
  }
});
view.addEventListener("wheel", (event) => {
  event.preventDefault();
  const box = view.getBoundingClientRect();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  zoom(Math.exp(-pixels / 500), event.clientX - box.left, event.clientY - box.top);
});
view.addEventListener("click", (event) => dragged || selectFrom(event));
byId("rules").addEventListener("click", selectFrom);
addEventListener("keydown", (event) => event.key === "Enter" && selectFrom(event));
byId("zoom-in").addEventListener("click", () => zoom(1.4));
byId("zoom-out").addEventListener("click", () => zoom(1 / 1.4));
byId("zoom-fit").addEventListener("click", fitView);
byId("step").addEventListener("input", showStep);
addEventListener("resize", fitView);

byId("step").disabled = steps.length === 1;
showStep();
