"use strict";

// Asking the server, and showing that it is at work or what went wrong.

const PATIENCE = 400; // milliseconds before a request shows progress
const LONG_WAIT = 8000;
const [busy, message] = ["busy", "message"].map((id) => document.getElementById(id));
const waiting = []; // the requests under way, oldest first

// Gives the response, or throws an error with the server's words and its `status`.
async function ask(path, body, { label = busy.dataset.label, query = {} } = {}) {
  const request = { label, since: performance.now() };
  const address = `${path}?${new URLSearchParams({ lang: document.documentElement.lang, ...query })}`;
  const options = body ? { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) } : {};
  const timer = setInterval(showProgress, 100);
  waiting.push(request);
  try {
    const response = await fetch(address, options).catch(() => new Response(message.dataset.offline, { status: 503 }));
    if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
    return response;
  } finally {
    waiting.splice(waiting.indexOf(request), 1);
    clearInterval(timer);
    showProgress();
  }
}

function showProgress() {
  const elapsed = waiting.length ? performance.now() - waiting[0].since : 0;
  busy.hidden = elapsed < PATIENCE;
  if (busy.hidden) return;
  const text = `${waiting[0].label}… ${Math.floor(elapsed / 1000)} ${busy.dataset.unit}`;
  const [, label, reason] = busy.children;
  if (label.textContent !== text) label.textContent = text;
  reason.hidden = elapsed < LONG_WAIT;
}

function tell(text) {
  message.firstElementChild.textContent = text;
  message.hidden = !text;
}

// A function that runs `work` once at a time. Calls that come meanwhile are answered by one more run.
function coalesced(work) {
  let [running, again] = [false, false];
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}

message.querySelector("button").addEventListener("click", () => tell(""));
addEventListener("unhandledrejection", (event) => {
  tell(event.reason.message);
  if (event.reason.status) event.preventDefault(); // a refusal is no fault of the page's
});
