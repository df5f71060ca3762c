// Keeps the form, the link and the result in step. All the mathematics is in the worker.
import { DEFAULTS, fromFragment, toFragment } from "./link.js";
import { WORDS } from "./words.js";

const EXAMPLES = {
  line: { model: "y = m*x + b" },
  decay: { model: "y = a*exp(-k*t)" },
  features: { model: "y = X @ beta + ε" },
  ridge: { model: "y = w @ x + b", loss: "sse + lambda*norm(w)^2" },
  logistic: { model: "y = sigmoid(w @ x + b)", loss: "bce" },
  softmax: { model: "y = softmax(W @ x + b)", loss: "cross_entropy" },
  network: { model: "h = relu(W1 @ x + b1)\ny = softmax(W2 @ h + b2)", loss: "cross_entropy" },
  normal: { model: "x ~ Normal(mu, sigma)" },
};
const MODEL_FIELDS = ["model", "loss", "inputs", "params", "set", "shape"];
const PAUSE = 150; // ms without a key, after which the model is taken as typed
const PATIENCE = 4000; // ms that outdated work may go on: about what a fresh start takes

const form = document.querySelector("form");
const [result, status, progress, copy] = ["#result", "#status", "progress", "#copy"].map((id) =>
  document.querySelector(id),
);
const field = (name) => form.elements.namedItem(name);
const state = () => Object.fromEntries(Object.keys(DEFAULTS).map((key) => [key, field(key).value]));
const say = (key) => WORDS[field("lang").value][key];

let worker;
let running = null; // the fragment of the request that the worker has
let copyable = "";
let pause, patience;

function startWorker() {
  worker?.terminate();
  running = null;
  progress.value = 0;
  progress.hidden = false;
  worker = new Worker("worker.js", { type: "module" });
  worker.onerror = () => show({ failure: "" });
  worker.onmessage = ({ data }) => {
    if (data.progress) {
      progress.value = data.progress;
      progress.hidden = data.progress === 1;
      if (progress.hidden && running !== null) ask(); // the form may have changed meanwhile
      return;
    }
    const current = running === toFragment(state());
    running = null;
    stopWaiting();
    current ? show(data.answer) : ask();
  };
}

function stopWaiting() {
  clearTimeout(patience);
  patience = null;
}

function ask() {
  result.ariaBusy = "true";
  status.textContent = say(progress.hidden ? "working" : "loading");
  if (running === null) {
    running = toFragment(state());
    worker.postMessage(state());
  } else if (running === toFragment(state())) {
    stopWaiting();
  } else if (progress.hidden) {
    patience ??= setTimeout(() => (stopWaiting(), startWorker(), ask()), PATIENCE);
  }
}

// An error names the options of the command line. Here they are fields, which must be in sight.
function inTermsOfFields(error) {
  return error.replace(/--(\w+)/g, (option, name) => {
    if (name === "gradient") return say("your_gradient");
    if (!MODEL_FIELDS.includes(name)) return option;
    if (field(name).closest("details")) document.querySelector("details").open = true;
    return `“${say(name)}”`;
  });
}

function show(answer) {
  const failure = "failure" in answer && `${say("failure")} ${answer.failure}`;
  const isEmpty = !field("model").value.trim();
  status.textContent = isEmpty ? say("empty") : inTermsOfFields(answer.error ?? "") || failure || "";
  status.className = status.textContent && !isEmpty ? "error" : "";
  result.ariaBusy = "false";
  copyable = answer.copy ?? "";
  copy.disabled = !copyable;
  // symreg escapes all text in the HTML that it writes, and the page's policy runs no inline script.
  result.innerHTML = answer.html ?? "";
  if (answer.text) result.append(Object.assign(document.createElement("pre"), { textContent: answer.text }));
}

function arrange() {
  const { view, lang } = state();
  document.documentElement.lang = lang;
  for (const element of document.querySelectorAll("[data-word]")) element.textContent = say(element.dataset.word);
  for (const element of document.querySelectorAll("[data-view]")) element.hidden = !element.dataset.view.includes(view);
  copy.textContent = say(`copy_${view}`) ?? "";
}

function changed() {
  history.replaceState(null, "", toFragment(state()));
  status.className = "";
  result.ariaBusy = "true";
  copy.disabled = true;
  arrange();
  clearTimeout(pause);
  pause = setTimeout(ask, PAUSE);
}

function fill(values) {
  for (const [key, value] of Object.entries(values)) {
    field(key).value = DEFAULTS[key];
    field(key).value = value;
    if (field(key).selectedIndex < 0) field(key).value = DEFAULTS[key]; // no such choice
  }
}

function open() {
  const linked = fromFragment(location.hash);
  fill(linked ?? DEFAULTS);
  document.querySelector("details").open ||= MODEL_FIELDS.slice(2).some((key) => field(key).value);
  arrange();
  linked ? ask() : show({ error: say("newer") });
}

for (const name of Object.keys(EXAMPLES)) field("example").add(new Option("", name));
for (const option of field("example").options) option.dataset.word = option.value || "choose";
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  const example = target === field("example") && EXAMPLES[target.value];
  if (example) fill({ ...Object.fromEntries(MODEL_FIELDS.map((key) => [key, ""])), ...example });
  else if (MODEL_FIELDS.includes(target.name)) field("example").value = "";
  changed();
});
// A page that is served to a classroom over plain HTTP has no navigator.clipboard.
copy.addEventListener("click", () => {
  const source = Object.assign(document.createElement("textarea"), { value: copyable, readOnly: true });
  copy.after(source);
  source.select();
  document.execCommand("copy");
  source.remove();
  copy.focus();
  copy.textContent = say("copied");
  setTimeout(arrange, 1000);
});
addEventListener("hashchange", open);
startWorker();
open();
