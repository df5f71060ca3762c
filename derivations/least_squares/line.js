/*
 * A loss and its derivatives, derived by symreg.
 *
 * Model: y = m*x + b
 * Loss: sum(residual**2)
 * Parameters: m, b
 *
 * theta holds the parameters in the order of PARAMETERS. The second argument holds
 * each column, as an array, under its name in the table.
 */

export const PARAMETERS = ["m", "b"];

/** The model's value on each row. */
export function predict(theta, {x}) {
    checkLength(theta);
    const n = rowCount(x);
    const out = Array.from({ length: n }, () => 0);
    const m = theta[0];
    const b = theta[1];
    for (let i = 0; i < n; i++) {
        out[i] = b + m * x[i];
    }
    return out;
}

/** The loss. */
export function loss(theta, {x, y}) {
    checkLength(theta);
    const n = rowCount(x, y);
    const m = theta[0];
    const b = theta[1];
    let sum1 = 0.0;
    for (let i = 0; i < n; i++) {
        const t1 = b + m * x[i] - y[i];
        sum1 += t1 * t1;
    }
    return sum1;
}

/** The loss's derivative in each parameter. */
export function gradient(theta, {x, y}) {
    checkLength(theta);
    const n = rowCount(x, y);
    const out = Array.from({ length: 2 }, () => 0);
    const m = theta[0];
    const b = theta[1];
    let sum1 = 0.0;
    let sum2 = 0.0;
    for (let i = 0; i < n; i++) {
        const t1 = b + m * x[i] - y[i];
        sum1 += t1 * x[i];
        sum2 += t1;
    }
    out[0] = 2.0 * sum1;
    out[1] = 2.0 * sum2;
    return out;
}

/** The loss and its gradient, which share their work. */
export function value_and_grad(theta, {x, y}) {
    checkLength(theta);
    const n = rowCount(x, y);
    const out = Array.from({ length: 2 }, () => 0);
    const m = theta[0];
    const b = theta[1];
    let sum1 = 0.0;
    let sum2 = 0.0;
    let sum3 = 0.0;
    for (let i = 0; i < n; i++) {
        const t1 = b + m * x[i] - y[i];
        sum1 += t1 * t1;
        sum2 += t1 * x[i];
        sum3 += t1;
    }
    out[0] = 2.0 * sum2;
    out[1] = 2.0 * sum3;
    return [sum1, out];
}

/** The loss's second derivatives. */
export function hessian(theta, {x, y}) {
    checkLength(theta);
    const n = rowCount(x, y);
    const out = Array.from({ length: 2 }, () => Array(2).fill(0));
    let sum1 = 0.0;
    let sum2 = 0.0;
    for (let i = 0; i < n; i++) {
        sum1 += x[i] * x[i];
        sum2 += x[i];
    }
    out[0][0] = 2.0 * sum1;
    out[0][1] = out[1][0] = 2.0 * sum2;
    out[1][1] = 2.0 * n;
    return out;
}

/** A vector whose squared norm is proportional to the loss. */
export function residuals(theta, {x, y}) {
    checkLength(theta);
    const n = rowCount(x, y);
    const out = Array.from({ length: n }, () => 0);
    const m = theta[0];
    const b = theta[1];
    for (let i = 0; i < n; i++) {
        out[i] = y[i] - (b + m * x[i]);
    }
    return out;
}

/** The residuals' derivatives, with a column for each parameter. */
export function jacobian(theta, {x, y}) {
    checkLength(theta);
    const n = rowCount(x, y);
    const out = Array.from({ length: n }, () => Array(2).fill(0));
    for (let i = 0; i < n; i++) {
        out[i][0] = -x[i];
        out[i][1] = -1.0;
    }
    return out;
}

function checkLength(theta) {
    if (theta.length !== PARAMETERS.length) {
        throw new RangeError(`theta must have ${PARAMETERS.length} values`);
    }
}

function rowCount(...columns) {
    if (columns.some((column) => !column || column.length !== columns[0].length)) {
        throw new RangeError("each column must be given, and all of one length");
    }
    return columns[0].length;
}
