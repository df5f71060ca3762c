/*
 * A loss and its derivatives, derived by symreg.
 *
 * Model: y = m*x + b
 * Loss: sum(residual**2)
 * Parameters: m, b
 *
 * theta holds the parameters in the order of PARAMETERS. Each column has n values.
 * Results that are arrays go to out. Link with -lm, and do not use -ffast-math.
 */

#include <math.h>
#include <stddef.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const char *const PARAMETERS[2];
const char *const PARAMETERS[2] = {"m", "b"};

/* The model's value on each row. out has n rows. */
void predict(const double theta[2], size_t n, const double x[], double out[])
{
    const double m = theta[0];
    const double b = theta[1];
    for (size_t i = 0; i < n; i++) {
        out[i] = b + m * x[i];
    }
}

/* The loss. */
double loss(const double theta[2], size_t n, const double x[], const double y[])
{
    const double m = theta[0];
    const double b = theta[1];
    double sum1 = 0.0;
    for (size_t i = 0; i < n; i++) {
        const double t1 = b + m * x[i] - y[i];
        sum1 += t1 * t1;
    }
    return sum1;
}

/* The loss's derivative in each parameter. */
void gradient(
    const double theta[2], size_t n, const double x[], const double y[], double out[2]
)
{
    const double m = theta[0];
    const double b = theta[1];
    double sum1 = 0.0;
    double sum2 = 0.0;
    for (size_t i = 0; i < n; i++) {
        const double t1 = b + m * x[i] - y[i];
        sum1 += t1 * x[i];
        sum2 += t1;
    }
    out[0] = 2.0 * sum1;
    out[1] = 2.0 * sum2;
}

/* The loss and its gradient, which share their work. */
double value_and_grad(
    const double theta[2], size_t n, const double x[], const double y[], double out[2]
)
{
    const double m = theta[0];
    const double b = theta[1];
    double sum1 = 0.0;
    double sum2 = 0.0;
    double sum3 = 0.0;
    for (size_t i = 0; i < n; i++) {
        const double t1 = b + m * x[i] - y[i];
        sum1 += t1 * t1;
        sum2 += t1 * x[i];
        sum3 += t1;
    }
    out[0] = 2.0 * sum2;
    out[1] = 2.0 * sum3;
    return sum1;
}

/* The loss's second derivatives. */
void hessian(
    const double theta[2], size_t n, const double x[], const double y[],
    double out[2][2]
)
{
    (void)theta;
    (void)y;
    memset(out, 0, 2 * sizeof out[0]);
    double sum1 = 0.0;
    double sum2 = 0.0;
    for (size_t i = 0; i < n; i++) {
        sum1 += x[i] * x[i];
        sum2 += x[i];
    }
    out[0][0] = 2.0 * sum1;
    out[0][1] = out[1][0] = 2.0 * sum2;
    out[1][1] = 2.0 * (double)n;
}

/* A vector whose squared norm is proportional to the loss. out has n rows. */
void residuals(
    const double theta[2], size_t n, const double x[], const double y[], double out[]
)
{
    const double m = theta[0];
    const double b = theta[1];
    for (size_t i = 0; i < n; i++) {
        out[i] = y[i] - (b + m * x[i]);
    }
}

/* The residuals' derivatives, with a column for each parameter. out has n rows. */
void jacobian(
    const double theta[2], size_t n, const double x[], const double y[],
    double out[][2]
)
{
    (void)theta;
    (void)y;
    memset(out, 0, n * sizeof out[0]);
    for (size_t i = 0; i < n; i++) {
        out[i][0] = -x[i];
        out[i][1] = -1.0;
    }
}

#ifdef __cplusplus
}
#endif
