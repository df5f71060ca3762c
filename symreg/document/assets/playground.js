// Gradient descent in the page, on the module that `symreg export --to js` writes.
const BLUE = "#0072B2", RED = "#D55E00";
const JOINED_STEPS = 300; // later ones are too many to keep, and some are shown as dots
const KEY_STEP = 0.04; // of the window
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const LARGEST_KNOWN_RATIO = 1e14; // of two curvatures; rounding hides a larger one

const root = document.querySelector(".playground");
const given = JSON.parse(root.firstElementChild.textContent);
const { words, names } = given;
const model = await import("data:text/javascript," + encodeURIComponent(given.module));
const worded = (key, values = {}) => words[key].replace(/{(\w+)}/g, (_, name) => values[name]);
const rounded = (value) => Number(value.toPrecision(2)).toLocaleString("en");

add(root, "h2", { textContent: words.title });
add(root, "div", { textContent: `${words.help} ${given.sample ? worded("sample", { rows: given.sample }) : ""}` });
const charts = add(root, "div", { className: "charts" });
const controls = add(root, "div");
const switched = given.standardised && add(add(controls, "div"), "label");
const reading = add(add(controls, "label", { htmlFor: "rate" }), "span");
const slider = add(controls, "input", { id: "rate", type: "range", min: 0.02, max: 1, step: "any" });
const marks = add(controls, "div", { className: "marks" });
if (!given.quadratic && given.raw.curvatures) add(controls, "div", { textContent: words.curved });
const status = add(controls, "output");
const lesson = add(controls, "div", { className: "lesson" });
let view, landscape, fitted, start, rate, frame;

const lossAt = (theta) => model.loss(theta, view.columns);
const gradientAt = (theta) => model.gradient(theta, view.columns);
const placed = (theta) => (theta.length === 2 ? theta : [theta[0], lossAt(theta)]);

// Bands between contours, closer together near the minimum.
function contours() {
  const [xs, ys] = view.window, size = given.observed?.length > 500 ? 90 : 200;
  const chart = new Chart(charts, "landscape", xs, ys, names);
  const losses = along(ys, size).reverse().flatMap((y) => along(xs, size).map((x) => lossAt([x, y])));
  const sorted = losses.filter(Number.isFinite).sort((a, b) => a - b);
  const levels = along([0.06, 1], 13).map((q) => sorted[Math.floor(q * q * (sorted.length - 1))]);
  const image = new ImageData(size, size), sheet = new OffscreenCanvas(size, size);
  losses.forEach((loss, k) => {
    const band = levels.findIndex((level) => loss <= level);
    if (band >= 0) image.data.set([0, 114, 178, 165 - 13 * band], 4 * k);
  });
  sheet.getContext("2d").putImageData(image, 0, 0);
  chart.pen.drawImage(sheet, ...chart.box);
  return chart;
}

function lossCurve() {
  const points = along(view.window[0], 300).map((x) => [x, lossAt([x])]);
  const heights = range(points.map((point) => point[1]));
  const chart = new Chart(charts, "landscape", view.window[0], heights, [names[0], words.loss]);
  chart.line(points, BLUE, 2);
  return chart;
}

function scatter() {
  const x = view.columns[given.input], labels = [view.label, given.response];
  const chart = new Chart(charts, "", range(x), range(given.observed, 0.2), labels);
  chart.dots(x.map((value, k) => [value, given.observed[k]]), INK + "a", x.length > 300 ? 1.5 : 3);
  chart.keep();
  return chart;
}

function draw(joined, later) {
  const theta = later.at(-1) ?? joined.at(-1), points = joined.map(placed);
  landscape.clear();
  landscape.line(points, RED, 0.8);
  landscape.dots(points.slice(0, 60), RED, 2);
  landscape.dots(later.map(placed), RED, 1.2);
  landscape.dots(points.slice(0, 1), RED, 7);
  landscape.dots(points.slice(0, 1), "white", 4.5);
  landscape.dots([placed(theta)], RED, 3.5);
  if (!fitted) return;
  const grid = along(range(view.columns[given.input], 0), 200);
  const curve = model.predict(theta, { [given.input]: grid });
  fitted.clear();
  fitted.line(grid.map((x, k) => [x, curve[k]]), BLUE, 2.5);
}

const narrowness = (of) => (of?.curvatures ? of.curvatures[1] / of.curvatures[0] : NaN);

function lessonOf(run) {
  const ratio = narrowness(view);
  const crawls = ratio > 100 && (run.state === "stopped" || (run.state === "converged" && run.steps > 1000));
  const sentences = [];
  if (["local", "flat", "oscillates"].includes(run.state)) sentences.push(words[`why_${run.state}`]);
  if (run.state === "converged" && run.zigzags) sentences.push(words.zigzag);
  if (run.state === "stopped" && run.swingsWidely) sentences.push(words.swings);
  if (crawls && ratio > LARGEST_KNOWN_RATIO) sentences.push(words.endless_valley);
  else if (crawls) sentences.push(worded("valley", { ratio: rounded(ratio) }));
  const isPredictable = ratio <= LARGEST_KNOWN_RATIO && (given.quadratic || !run.swingsWidely);
  if (run.state === "stopped" && run.isHopeless && isPredictable) {
    sentences.push(worded("needs", { steps: rounded(run.needed) }));
  }
  if (crawls && narrowness(given.standardised) < ratio / 2) sentences.push(words.try_standardising);
  return sentences.join(" ");
}

// Each frame takes more steps than the last, so that a slow crawl still ends.
function descend() {
  cancelAnimationFrame(frame);
  const run = new Descent({ ...view, lossAt, gradientAt }, start, rate), joined = [start], later = [];
  function advance() {
    const goal = Math.floor(run.steps * 1.1) + 1, began = performance.now();
    while (run.state === "running" && run.steps < goal && (run.steps % 64 || performance.now() - began < 40)) {
      run.step();
      if (run.steps < JOINED_STEPS) joined.push(run.theta);
    }
    if (run.steps >= JOINED_STEPS) later.push(run.theta);
    draw(joined, later);
    const values = names.map((name, k) => `${name} = ${short(run.theta[k])}`);
    const progress = worded(run.state, { steps: run.steps.toLocaleString("en") });
    status.textContent = `${progress}: ${values.join(", ")}, ${words.loss} ${short(lossAt(run.theta))}`;
    status.dataset.state = run.state;
    status.ariaBusy = String(run.state === "running");
    lesson.textContent = lessonOf(run);
    if (run.state === "running") frame = requestAnimationFrame(advance);
  }
  advance();
}

function choose(value) {
  rate = value;
  slider.value = Math.cbrt(rate / view.top);
  reading.textContent = `${words.rate} ${short(rate, 5)}`;
  slider.ariaValueText = short(rate, 5);
  descend();
}

function letStartMove(canvas) {
  Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: words.help });
  for (const kind of ["pointerdown", "pointermove"]) {
    canvas.addEventListener(kind, (event) => {
      if (!event.buttons) return;
      start = landscape.under(event).slice(0, names.length);
      descend();
    });
  }
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const moved = start.map((value, k) => value + KEY_STEP * view.spans[k] * ARROWS[event.key][k]);
    start = moved.map((value, k) => Math.max(view.window[k][0], Math.min(view.window[k][1], value)));
    descend();
  });
}

// The slider is cubic in the rate, so that small rates have room. With no curvature to go by, its
// top is the rate whose first step crosses the window.
function show(chosen) {
  view = chosen;
  start = view.start;
  view.spans = view.window.map(([low, high]) => high - low);
  view.top = 1.3 * (view.rates?.[1] ?? view.spans[0] / (Math.hypot(...gradientAt(start)) || 1));
  charts.replaceChildren();
  marks.replaceChildren();
  landscape = names.length === 2 ? contours() : lossCurve();
  landscape.dots([placed(view.minimum)], INK, 4);
  landscape.keep();
  letStartMove(landscape.canvas);
  fitted = given.input === null ? null : scatter();
  (view.rates ?? []).forEach((value, row) => {
    const mark = add(marks, "button", { textContent: `${[words.best, words.limit][row]} ${short(value, 5)} ▲` });
    mark.style.cssText = `top: ${1.5 * row}em; right: calc(${100 - 100 * Math.cbrt(value / view.top)}% - 0.7em)`;
    mark.addEventListener("click", () => choose(value));
  });
  choose(view.rate ? calmRate({ lossAt, gradientAt }, start, view.rate) : view.top / 100);
}

if (switched) {
  const box = add(switched, "input", { type: "checkbox" });
  switched.append(" ", words[given.standardised.centred ? "standardise" : "scale"]);
  box.addEventListener("change", () => show(box.checked ? given.standardised : given.raw));
}
slider.addEventListener("input", () => choose(view.top * slider.value ** 3));
show(given.raw);
