from unittest.mock import patch

import symreg
from symreg.proof import prove


def checked_steps(model, **options):
    """Each step of a derivation, substeps too, with its verdict and the scope it was judged in."""
    found = []

    def note(step, scope):
        found.append((step, scope))
        for substep in step.substeps:
            note(substep, scope)
        return step

    with patch(
        "symreg.deriving.context.prove", lambda step, scope: note(prove(step, scope), scope)
    ):
        symreg.derive(model, **options)
    return found
