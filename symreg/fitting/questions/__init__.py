"""What is asked of a fit: derived quantities, profiles, inverse predictions and comparisons."""
