import subprocess
import sys

import pytest

import symreg
from symreg.deriving.topics import TOPICS

# The correlation is called r, so with that topic the residual is e on the whole page.
STATS = {"notation": "stats"}


@pytest.mark.parametrize("model", ["y = b0 + b1*x1 + b2*x2", "y = m*x + b"])
def test_a_topic_makes_the_same_claims_alone_as_after_the_others(model):
    def claims(topic):
        return [step.claim for step in symreg.derive(model, topic=topic, **STATS).steps]

    main = claims(())
    alone = [claim for topic in TOPICS for claim in claims(topic)[len(main) :]]
    together = claims("all")[len(main) :]
    # Only the letters may differ, where two topics would choose the same one.
    assert list(map(type, together)) == list(map(type, alone))
    assert claims(("matrix", "descent"))[-5:] == claims("descent")[-5:]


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
