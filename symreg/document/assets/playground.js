// Gradient descent in the page, on the module that `symreg export --to js` writes.
const BLUE = "#0072B2", RED = "#D55E00", INK = "#333";
const WIDTH = 400, HEIGHT = 320, LEFT = 62, BOTTOM = 42, EDGE = 10;

const root = document.querySelector(".playground");
const given = JSON.parse(root.firstElementChild.textContent);
const { columns, words, names, minimum } = given;
const MOST_STEPS = given.rates ? 5e6 : 5e3; // across a kink, descent never comes to rest
const model = await import("data:text/javascript," + encodeURIComponent(given.module));
const lossAt = (theta) => model.loss(theta, columns);
const short = (value, digits = 6) => String(Number(value.toPrecision(digits)));
const along = ([low, high], count) =>
  Array.from({ length: count }, (_, k) => low + ((high - low) * k) / (count - 1));

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function range(values, margin = 0.06) {
  const finite = values.filter(Number.isFinite);
  const low = Math.min(...finite), high = Math.max(...finite), pad = margin * (high - low || 10);
  return [low - pad, high + pad];
}

function ticks([low, high]) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((k) => (high - low) / (k * power) <= 6);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
}

class Chart {
  constructor(className, xs, ys, labels) {
    this.canvas = add(root, "canvas", { className, width: 2 * WIDTH, height: 2 * HEIGHT });
    Object.assign(this, { xs, ys, pen: this.canvas.getContext("2d") });
    const pen = this.pen;
    pen.scale(2, 2);
    Object.assign(pen, { font: "12px sans-serif", fillStyle: INK, textAlign: "center" });
    for (const x of ticks(xs)) pen.fillText(short(x), this.at(x, 0)[0], HEIGHT - BOTTOM + 15);
    pen.fillText(labels[0], (LEFT + WIDTH) / 2, HEIGHT - 6);
    pen.rotate(-Math.PI / 2);
    pen.fillText(labels[1], (BOTTOM - HEIGHT) / 2, 12);
    pen.rotate(Math.PI / 2);
    pen.textAlign = "right";
    for (const y of ticks(ys)) pen.fillText(short(y), LEFT - 4, this.at(0, y)[1] + 4, LEFT - 20);
    this.box = [LEFT, EDGE, WIDTH - LEFT - EDGE, HEIGHT - BOTTOM - EDGE];
    pen.strokeRect(...this.box);
    pen.rect(...this.box);
    pen.clip();
  }

  at(x, y) {
    const share = (value, [low, high]) => Math.max(-50, Math.min(50, (value - low) / (high - low)));
    const across = share(x, this.xs) * (WIDTH - LEFT - EDGE);
    return [LEFT + across, HEIGHT - BOTTOM - share(y, this.ys) * (HEIGHT - BOTTOM - EDGE)];
  }

  under(event) {
    const scale = WIDTH / this.canvas.clientWidth, [left, top, wide, tall] = this.box;
    const value = (share, [low, high]) => low + Math.max(0, Math.min(1, share)) * (high - low);
    const across = (event.offsetX * scale - left) / wide, down = (event.offsetY * scale - top) / tall;
    return [value(across, this.xs), value(1 - down, this.ys)];
  }

  line(points, colour, lineWidth) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth }).beginPath();
    for (const point of points) this.pen.lineTo(...this.at(...point));
    this.pen.stroke();
  }

  dots(points, colour, radius) {
    this.pen.fillStyle = colour;
    for (const point of points) {
      this.pen.beginPath();
      this.pen.arc(...this.at(...point), radius, 0, 2 * Math.PI);
      this.pen.fill();
    }
  }

  keep() {
    this.background = this.pen.getImageData(0, 0, 2 * WIDTH, 2 * HEIGHT);
  }

  clear() {
    this.pen.putImageData(this.background, 0, 0);
  }
}

// Bands between contours, closer together near the minimum.
function contours() {
  const [xs, ys] = given.window, size = given.observed?.length > 500 ? 90 : 200;
  const chart = new Chart("landscape", xs, ys, names);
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
  const points = along(given.window[0], 300).map((x) => [x, lossAt([x])]);
  const heights = range(points.map((point) => point[1]));
  const chart = new Chart("landscape", given.window[0], heights, [names[0], words.loss]);
  chart.line(points, BLUE, 2);
  return chart;
}

function scatter() {
  const x = columns[given.input], labels = [given.input, given.response];
  const chart = new Chart("", range(x), range(given.observed, 0.2), labels);
  chart.dots(x.map((value, k) => [value, given.observed[k]]), INK + "a", x.length > 300 ? 1.5 : 3);
  chart.keep();
  return chart;
}

const note = given.sample ? " " + words.sample.replace("{rows}", given.sample) : "";
add(root, "h2", { textContent: words.title });
add(root, "div", { textContent: words.help + note });
const landscape = names.length === 2 ? contours() : lossCurve();
const placed = (theta) => (theta.length === 2 ? theta : [theta[0], lossAt(theta)]);
landscape.dots([placed(minimum)], INK, 4);
landscape.keep();
const fitted = given.input === null ? null : scatter();

// The slider is cubic in the rate, so that small rates have room. With no curvature to go by, its
// top is the rate whose first step crosses the window.
const [best, limit] = given.rates ?? [];
const slope = Math.hypot(...model.gradient(given.start, columns));
const top = 1.3 * (limit ?? (given.window[0][1] - given.window[0][0]) / (slope || 1));
const controls = add(root, "div");
const reading = add(add(controls, "label", { htmlFor: "rate" }), "span");
const slider = add(controls, "input", { id: "rate", type: "range", min: 0.02, max: 1, step: "any" });
const marks = add(controls, "div", { className: "marks" });
const status = add(controls, "output");
let start = given.start, rate, frame;

function draw(path) {
  const theta = path.at(-1), points = path.map(placed);
  landscape.clear();
  landscape.line(points, RED, 0.8);
  landscape.dots(points.slice(0, 60), RED, 2);
  landscape.dots(points.slice(0, 1), RED, 7);
  landscape.dots(points.slice(0, 1), "white", 4.5);
  landscape.dots(points.slice(-1), RED, 3.5);
  if (!fitted) return;
  const grid = along(range(columns[given.input], 0), 200), curve = model.predict(theta, { [given.input]: grid });
  fitted.clear();
  fitted.line(grid.map((x, k) => [x, curve[k]]), BLUE, 2.5);
}

// In a very narrow valley the steps vanish long before the bottom.
function atRest(theta, spans) {
  const far = theta.some((value, k) => Math.abs(value - minimum[k]) > 1e-4 * spans[k]);
  const nearer = theta.map((value, k) => value + 1e-3 * (minimum[k] - value));
  return far && lossAt(nearer) < lossAt(theta) ? "stopped" : "converged";
}

// Each frame takes more steps than the last, so that a slow crawl still ends.
function descend() {
  cancelAnimationFrame(frame);
  const spans = given.window.map(([low, high]) => high - low), path = [start];
  let theta = start, steps = 0, state = "running";
  function advance() {
    const goal = Math.floor(steps * 1.1) + 1, began = performance.now();
    while (state === "running" && steps < goal && (steps % 64 || performance.now() - began < 40)) {
      const moves = model.gradient(theta, columns).map((g) => rate * g);
      theta = theta.map((value, k) => value - moves[k]);
      steps += 1;
      if (!theta.every((value, k) => Math.abs(value - start[k]) < 1e6 * spans[k])) state = "diverged";
      else if (moves.every((move, k) => Math.abs(move) <= 1e-12 * (rate / top) * spans[k])) state = atRest(theta, spans);
      else if (steps >= MOST_STEPS) state = "stopped";
      if (steps < 300 || steps >= goal || state !== "running") path.push(theta);
    }
    draw(path);
    const values = names.map((name, k) => `${name} = ${short(theta[k])}`);
    const progress = words[state].replace("{steps}", steps.toLocaleString("en"));
    status.textContent = `${progress}: ${values.join(", ")}, ${words.loss} ${short(lossAt(theta))}`;
    status.dataset.state = state;
    if (state === "running") frame = requestAnimationFrame(advance);
  }
  advance();
}

function choose(value) {
  rate = value;
  slider.value = Math.cbrt(rate / top);
  reading.textContent = `${words.rate} ${short(rate, 5)}`;
  descend();
}

for (const [row, value, word] of given.rates ? [[0, best, words.best], [1, limit, words.limit]] : []) {
  const mark = add(marks, "button", { textContent: `${word} ${short(value, 5)} ▲` });
  mark.style.cssText = `top: ${1.5 * row}em; right: calc(${100 - 100 * Math.cbrt(value / top)}% - 0.7em)`;
  mark.addEventListener("click", () => choose(value));
}
slider.addEventListener("input", () => choose(top * slider.value ** 3));
for (const kind of ["pointerdown", "pointermove"]) {
  landscape.canvas.addEventListener(kind, (event) => {
    if (!event.buttons) return;
    start = landscape.under(event).slice(0, names.length);
    descend();
  });
}
choose(given.rate ?? top / 100);
