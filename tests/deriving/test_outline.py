import subprocess
import sys

import pytest

import symreg
from symreg.deriving.topics import TOPICS

# The correlation is called r, so with that topic the residual is e on the whole page.
STATS = {"notation": "stats"}


@pytest.mark.parametrize("model", ["y = b0 + b1*x1 + b2*x2", "y = m*x + b"])
def test_topics_together_make_the_claims_of_each_and_repeat_no_numbered_line(model):
    def steps(topic):
        return symreg.derive(model, topic=topic, **STATS).steps

    together = steps("all")
    # Only the letters may differ, where two topics would choose the same one.
    alone = {(step.rule, type(step.claim)) for topic in TOPICS for step in steps(topic)}
    both = {(step.rule, type(step.claim)) for step in together}
    # After the matrix topic, no other needs to stack the derivatives.
    assert both <= alone
    assert {rule for rule, _ in alone - both} <= {"stack"}
    labels = [step.label for step in together if step.label]
    assert len(set(labels)) == len(labels)
    assert steps(("matrix", "descent"))[-5:] == steps("descent")[-5:]


def test_a_topic_leaves_no_definition_behind():
    plain, full = (symreg.derive("y = m*x + b", topic=topic, **STATS) for topic in ((), "all"))
    assert full.context.scope == plain.context.scope


def test_without_data_nothing_numerical_is_imported():
    program = (
        "import sys, symreg; str(symreg.derive('y = m*x + b', topic='all'));"
        "print(*{'numpy', 'scipy', 'symreg.fitting', 'symreg.kernels'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert result.stdout.strip() == b""
