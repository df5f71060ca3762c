"""The numerical test is a second opinion on what algebra proved."""

from unittest.mock import patch

import pytest

from symreg.proof import judge
from symreg.proof.verdicts import Checker
from tests.proof.recording import checked_steps

WEIGHTED = {"loss": "sum(w*residual^2)", "inputs": "x,w"}


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y = m*x + b", {"topic": "all"}),
        ("y = m*x", {"topic": ["uncertainty", "correlation", "likelihood"], **WEIGHTED}),
        ("y = a*x + b*x^2", {"topic": ["matrix", "uncertainty"]}),
        ("y = m*x + b", {"loss": "sse + lambda*m^2", "topic": "uncertainty"}),
        ("y = V*x^h/(K^h + x^h)", {"detail": "full"}),
        ("y = sigmoid(w*x + b)", {"loss": "bce", "topic": ["matrix", "likelihood"]}),
        ("y = exp(w*x + b)", {"loss": "poisson", "topic": "likelihood"}),
        ("y = m*x + b", {"loss": "huber(2)"}),
    ],
)
def test_every_proved_step_passes_the_numerical_test(model, options):
    proved = [pair for pair in checked_steps(model, **options) if pair[0].verdict == "proved"]
    assert len(proved) >= 5
    with (
        patch.object(Checker, "_cancels", return_value=False),
        patch("symreg.proof.trials.MOST_VALUES", 0),
    ):
        for step, scope in proved:
            assert judge(step.claim, scope) == "tested", step.rule
