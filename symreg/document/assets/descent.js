// One run of gradient descent, and what can truly be said of it.
const MOST_STEPS = 5e6;
const FEW_STEPS = 1e5; // for a run that cannot arrive, or that has no curvature to go by
const ARRIVED = 1e-8; // of the window
const AT_REST = 1e-12;
const RUNAWAY = 1e6;
const NEARBY = 1e-3;
const FIRST_STRETCH = 1024; // steps; each later stretch is as long as all before it

const TRIAL_STEPS = 50;
const MOST_HALVINGS = 30;

// A rate that suits the minimum may overshoot where the loss curves more, so halve it until it does not.
function calmRate({ lossAt, gradientAt }, start, rate) {
  const slack = ARRIVED * Math.abs(lossAt(start));
  function falls() {
    let theta = start;
    for (let k = 0; k < TRIAL_STEPS; k++) {
      const before = lossAt(theta), slopes = gradientAt(theta);
      theta = theta.map((value, j) => value - rate * slopes[j]);
      if (!(lossAt(theta) <= before + slack)) return false;
    }
    return true;
  }
  for (let k = 0; k < MOST_HALVINGS && !falls(); k++) rate /= 2;
  return rate;
}

class Descent {
  // `problem` has lossAt, gradientAt, minimum, spans, curvatures and the top rate.
  constructor(problem, start, rate) {
    Object.assign(this, { problem, start, rate, theta: start, steps: 0, state: "running" });
    Object.assign(this, { moves: start.map(() => 0), reversals: 0, longest: [0, 0] });
    this.limit = problem.curvatures && !this.isHopeless ? MOST_STEPS : FEW_STEPS;
  }

  // Each step keeps 1 - rate·curvature of the distance along the flattest direction.
  get needed() {
    return -Math.log(ARRIVED) / (this.rate * this.problem.curvatures[0]);
  }

  get isHopeless() {
    return this.problem.curvatures !== null && this.needed > MOST_STEPS;
  }

  get zigzags() {
    return this.steps > 4 && this.reversals > this.steps / 4;
  }

  // Whether the last move still crosses a part of the window that the eye can see.
  get swingsWidely() {
    return this.zigzags && this.moves.some((move, k) => Math.abs(move) > NEARBY * this.problem.spans[k]);
  }

  step() {
    const { spans, minimum, top } = this.problem;
    const moves = this.problem.gradientAt(this.theta).map((slope) => this.rate * slope);
    const within = (share, gaps) => gaps.every((gap, k) => Math.abs(gap) <= share * spans[k]);
    const from = (point) => this.theta.map((value, k) => value - point[k]);
    this.theta = from(moves);
    this.steps += 1;
    this.reversals += moves.reduce((sum, move, k) => sum + move * this.moves[k], 0) < 0;
    this.moves = moves;
    if (!within(RUNAWAY, from(this.start))) this.state = "diverged";
    else if (within(ARRIVED, from(minimum)) && within(ARRIVED, moves)) this.state = "converged";
    else if (within((AT_REST * this.rate) / top, moves)) this.state = this.atRest();
    else if (this.keepsSwinging()) this.state = "oscillates";
    else if (this.steps >= this.limit) this.state = "stopped";
  }

  // Whether the longest move of this stretch is that of the last, neither dying out nor growing.
  keepsSwinging() {
    this.longest[1] = Math.max(this.longest[1], Math.hypot(...this.moves));
    if (this.steps < FIRST_STRETCH || this.steps & (this.steps - 1)) return false;
    const growth = this.longest[1] / this.longest[0];
    this.longest = [this.longest[1], 0];
    return this.zigzags && growth > 1 - AT_REST && growth < 1 + NEARBY;
  }

  // Steps also vanish on a plateau, at a saddle and in a very narrow valley.
  atRest() {
    const { lossAt, minimum, spans } = this.problem, loss = lossAt(this.theta);
    if (this.theta.every((value, k) => Math.abs(value - minimum[k]) < NEARBY ** 2 * spans[k])) return "converged";
    const around = along([0, 2 * Math.PI], 25).map((angle) => [Math.cos(angle), Math.sin(angle)]);
    const neighbours = (spans.length === 1 ? [[1], [-1]] : around).map((way) =>
      this.theta.map((value, k) => value + NEARBY * spans[k] * way[k]),
    );
    neighbours.push(this.theta.map((value, k) => value + NEARBY * (minimum[k] - value)));
    if (!neighbours.every((point) => lossAt(point) > loss)) return this.isHopeless ? "stopped" : "flat";
    return loss - lossAt(minimum) > ARRIVED * Math.abs(loss) ? "local" : "converged";
  }
}
