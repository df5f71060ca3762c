"""Derivations, as checked steps and the prose between them.

`outline` puts the sections in order: `setting`, `gradient`, `minimum`, `on_data` and `topics`.
Each is given a `Context`, yields what is shown, and returns what it established.
The rules of differentiation, the chain rule among them, are in `gradient/rules.py`.
"""
