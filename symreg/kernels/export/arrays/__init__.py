"""The functions of models with arrays, and of long linear predictors: as matrix code or loops."""
