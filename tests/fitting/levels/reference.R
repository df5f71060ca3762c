# Writes tables/ and reference.toml, which the tests read. Run it in this folder, with the package
# nlme. The data ship with R, whose help pages credit them.
CO2 <- CO2[c("Type", "Treatment", "conc", "uptake")]
DNase <- transform(DNase, Run = factor(as.integer(as.character(Run))))
write.csv(CO2, "tables/co2.csv", quote = FALSE, row.names = FALSE)
write.csv(DNase, "tables/dnase.csv", quote = FALSE, row.names = FALSE)

sink("reference.toml")
put <- function(name, ...) cat(name, " = [", paste(sprintf("%.8g", c(...)), collapse = ", "), "]\n", sep = "")
fitted <- function(name, curve, data, ...) {
  fit <- nls(curve, data, start = list(...), control = nls.control(tol = 1e-6, maxiter = 500))
  put(name, summary(fit)$coef[, 1:2], deviance(fit))
  invisible(fit)
}
fitted("puromycin", rate ~ Vm[state]*conc/(K[state] + conc), Puromycin, Vm = c(200, 160), K = c(.05, .05))
for (level in levels(Puromycin$state))
  fitted(level, rate ~ Vm*conc/(K + conc), subset(Puromycin, state == level), Vm = 200, K = .05)
fitted("co2", uptake ~ A[factor(as.character(Type))]*(1 - exp(-k[factor(as.character(Treatment))]*(conc - c0))),
  CO2, A = c(25, 40), k = c(.01, .01), c0 = 40)
each <- function(value) rep(value, 11)
small <- fitted("dnase_shared", density ~ A + (B[Run] - A)/(1 + exp((m - log(conc))/s)), DNase,
  B = each(2.3), A = 0, m = 1.5, s = 1)
large <- fitted("dnase", density ~ A[Run] + (B[Run] - A[Run])/(1 + exp((m[Run] - log(conc))/s[Run])), DNase,
  A = each(0), B = each(2.3), m = each(1.5), s = each(1))
put("dnase_f", anova(small, large)[2, "F value"])
put("spreads", coef(nlme::gnls(rate ~ Vm*conc/(K + conc), Puromycin, params = list(Vm ~ state - 1, K ~ 1),
  start = c(200, 160, .05), weights = nlme::varIdent(form = ~ 1 | state),
  control = nlme::gnlsControl(tolerance = 1e-10, nlsTol = 1e-4))))
put("relevel", coef(lm(breaks ~ relevel(tension, ref = "M"), warpbreaks)))
