"""Derivations: steps from general rules, each judged by `proof`."""
