"""How far the estimates can be trusted, and how well the model fits."""
