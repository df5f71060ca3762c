// A small chart on a canvas.
const INK = "#333";
const WIDTH = 400, HEIGHT = 320, LEFT = 62, BOTTOM = 42, EDGE = 10;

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

// The part of a segment that is on the canvas, which draws far points in the wrong direction.
function visiblePart(from, to) {
  let enters = 0, leaves = 1;
  [WIDTH, HEIGHT].forEach((size, axis) => {
    const crossings = [0, size].map((edge) => (edge - from[axis]) / (to[axis] - from[axis]));
    enters = Math.max(enters, Math.min(...crossings));
    leaves = Math.min(leaves, Math.max(...crossings));
  });
  const point = (share) => from.map((value, axis) => value + share * (to[axis] - value));
  return enters <= leaves ? [point(enters), point(leaves)] : null;
}

class Chart {
  constructor(parent, className, xs, ys, labels) {
    this.canvas = add(parent, "canvas", { className, width: 2 * WIDTH, height: 2 * HEIGHT });
    Object.assign(this, { xs, ys, pen: this.canvas.getContext("2d") });
    const pen = this.pen;
    pen.scale(2, 2);
    pen.lineCap = "round";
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
    const share = (value, [low, high]) => (value - low) / (high - low);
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
    const pixels = points.map((point) => this.at(...point));
    for (let k = 1; k < pixels.length; k++) {
      const ends = visiblePart(pixels[k - 1], pixels[k]);
      if (!ends) continue;
      this.pen.moveTo(...ends[0]);
      this.pen.lineTo(...ends[1]);
    }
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
