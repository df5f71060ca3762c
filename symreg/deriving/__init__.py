"""Derivations, as checked steps and the prose between them.

`outline` puts the sections in order: `setting`, `gradient`, `minimum`, `on_data` and `topics`.
A model that is written as a distribution has `likelihood` in place of the first three.
Each is given a `Context`, yields what is shown, and returns what it established.
The rules of differentiation, the chain rule among them, are in `gradient/rules.py`.
"""
