# Writes tables/ and reference.toml, which the tests read. Run it in this folder, with the packages
# MASS, nnet and survival. The data ship with R and those packages, whose help pages credit them.
library(MASS); library(nnet); library(survival)

tables <- list(bod = BOD, puromycin = Puromycin, dnase = DNase[DNase$Run == 1, -1])
for (name in names(tables)) write.csv(tables[[name]], paste0("tables/", name, ".csv"), quote = FALSE, row.names = FALSE)
for (name in c("cars", "menarche", "warpbreaks", "quine", "gehan", "mtcars"))
  tables[[name]] <- read.csv(paste0("../likelihood/tables/", name, ".csv"))
invisible(list2env(tables, globalenv()))

sink("reference.toml")
put <- function(name, ...) cat(name, " = [", paste(sprintf("%.10g", c(...)), collapse = ", "), "]\n", sep = "")
tight <- list(tol = 2e-6, maxiter = 500)
estimate <- function(fit, name) coef(summary(fit))[name, 1:2]
# confint interpolates the profile, to about three digits. Fits with the parameter pinned give the rest.
ends <- function(fit) {
  if (!inherits(fit, "nls")) return(t(confint(profile(fit, del = 0.02, maxsteps = 200, alpha = 0.03))))
  data <- as.list(eval(fit$data)); df <- df.residual(fit)
  rough <- tryCatch(suppressMessages(confint(fit)), error = function(e) confint.default(fit))
  data$w <- if (is.null(weights(fit))) rep(1, nobs(fit)) else weights(fit)
  excess <- function(value, name) {
    data[[name]] <- value
    pinned <- suppressWarnings(nls(formula(fit), data, coef(fit)[names(coef(fit)) != name], c(tight, warnOnly = TRUE), weights = w))
    deviance(pinned) / deviance(fit) - 1 - qf(0.95, 1, df) / df
  }
  sapply(rownames(rough), function(name) sapply(rough[name, ], function(end)
    uniroot(excess, end + c(-1, 1) * diff(rough[name, ]) / 200, name, extendInt = "yes", tol = 1e-12)$root))
}
f_test <- function(small, large, table = anova(small, large)) c(table[2, 5], table[2, 6], AIC(large) - 2, AIC(small) - 2)
lr_test <- function(small, large) {
  ratio <- 2 * (logLik(large) - logLik(small))
  c(ratio, pchisq(ratio, attr(logLik(large), "df") - attr(logLik(small), "df"), lower.tail = FALSE), AIC(large), AIC(small))
}

# A derived quantity is made a parameter, so that R gives its error and its profile.
decay <- nls(demand ~ A * (1 - exp(-k * Time)), bod, c(A = 20, k = 0.5), tight)
half <- nls(demand ~ A * (1 - 2^(-Time / h)), bod, c(A = 20, h = 1.3), tight)
put("bod_profile", ends(decay)); put("bod_half_life", estimate(half, "h"), ends(half)[, "h"])
put("bod_correlation", cov2cor(vcov(decay))[1, 2])
held <- nls(demand ~ A * (1 - exp(-0.4 * Time)), bod, c(A = 20), tight)
put("bod_held", estimate(held, "A"))

puromycin$treated <- +(puromycin$state == "treated")
both <- nls(rate ~ V * r^treated * conc / (K + conc), puromycin, c(V = 160, r = 1.2, K = 0.05), tight)
one <- nls(rate ~ V * conc / (K + conc), puromycin, c(V = 200, K = 0.05), tight)
put("puromycin_ratio", estimate(both, "r"), ends(both)[, "r"]); put("puromycin_f", f_test(one, both))
weighted <- nls(rate ~ V * conc / (K + conc), puromycin, c(V = 200, K = 0.05), tight, weights = 1 / conc)
put("puromycin_weighted_profile", ends(weighted))
at <- nls(rate ~ 100 * (K + x) / x * conc / (K + conc), puromycin, c(x = 0.06, K = 0.05), tight)
put("puromycin_inverse", estimate(at, "x"), ends(at)[, "x"])

four <- nls(density ~ b + (a - b) / (1 + (m / conc)^h), dnase, c(a = 2.4, b = 0, m = 4.5, h = 1), tight)
three <- nls(density ~ a / (1 + (m / conc)^h), dnase, c(a = 2.4, m = 4.5, h = 1), tight)
put("dnase_profile", ends(four)[, c("b", "a", "m", "h")]); put("dnase_f", f_test(three, four))

line <- lm(dist ~ speed, cars)
put("cars_f", f_test(line, lm(dist ~ poly(speed, 3), cars)))
band <- function(x, end) predict(line, data.frame(speed = x), interval = "confidence")[, end] - 50
put("cars_fieller", sapply(c("upr", "lwr"), function(end) uniroot(band, c(4, 25), end, tol = 1e-12)$root))

logit <- glm(cbind(Menarche, Total - Menarche) ~ Age, binomial, menarche, epsilon = 1e-12)
dose <- dose.p(logit, p = c(0.5, 0.9))
put("menarche_profile", ends(logit)); put("menarche_doses", dose, attr(dose, "SE"))
manual <- glm(am ~ wt, binomial, mtcars, epsilon = 1e-12)
put("mtcars_profile", ends(manual)); put("mtcars_lr", lr_test(manual, update(manual, . ~ . + mpg)))
put("mtcars_multinomial_lr", lr_test(multinom(gear ~ wt, mtcars, trace = FALSE, reltol = 1e-14, maxit = 1000),
                                     multinom(gear ~ wt + mpg, mtcars, trace = FALSE, reltol = 1e-14, maxit = 1000)))
counts <- glm(breaks ~ wool + tension, poisson, warpbreaks, epsilon = 1e-12)
put("warpbreaks_profile", ends(counts)); put("warpbreaks_lr", lr_test(update(counts, . ~ wool), counts))
put("quine_lr", lr_test(glm(Days ~ Eth, poisson, quine), glm.nb(Days ~ Eth, quine)))
put("gehan_lr", lr_test(survreg(Surv(time, cens) ~ drug, gehan, dist = "exponential"), survreg(Surv(time, cens) ~ drug, gehan)))
sink()
