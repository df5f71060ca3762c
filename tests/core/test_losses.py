import pytest

import symreg
from symreg.cli.fit import fit
from symreg.core.losses import NAMED


@pytest.mark.parametrize("name", NAMED)
def test_every_named_loss_has_a_title_in_each_language_and_a_place_in_the_help(name):
    loss = "huber(1)" if name == "huber" else name
    model = "y = softmax(a*x)" if name == "cross_entropy" else "y = a*x"
    for lang in ("en", "ko"):
        assert "a" in str(symreg.derive(model, loss=loss, lang=lang)).splitlines()[0]
    assert name in next(option.help for option in fit.params if option.name == "loss")
