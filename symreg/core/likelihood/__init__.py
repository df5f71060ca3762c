"""Models that give the response a distribution: y ~ Poisson(mu), or a formula with a family."""
