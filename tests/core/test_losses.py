import pytest

import symreg
from symreg.cli.fit import fit
from symreg.core.losses import NAMED


@pytest.mark.parametrize("name", NAMED)
def test_every_named_loss_has_a_title_in_each_language_and_a_place_in_the_help(name):
    loss = "huber(1)" if name == "huber" else name
    for lang in ("en", "ko"):
        assert "a" in str(symreg.derive("y = a*x", loss=loss, lang=lang)).splitlines()[0]
    assert name in next(option.help for option in fit.params if option.name == "loss")
