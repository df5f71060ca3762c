"""Machine-checked derivations, fits and fast gradient code for regression models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symreg.api.bind import bind as bind
    from symreg.api.check import check as check
    from symreg.api.demo import demo as demo
    from symreg.api.derive import derive as derive
    from symreg.api.export import export as export
    from symreg.api.fit import NotConverged as NotConverged
    from symreg.api.fit import fit as fit
    from symreg.api.model import Model as Model
    from symreg.api.plot import plot as plot
    from symreg.core.errors import DataError as DataError
    from symreg.core.errors import MathError as MathError
    from symreg.core.errors import ModelError as ModelError
    from symreg.core.errors import OptionError as OptionError
    from symreg.core.errors import SymregError as SymregError

# Each name loads its module on first use, so that `symreg --help` imports no mathematics.
_HOMES = {
    "Model": "api.model",
    "NotConverged": "api.fit",
    **{
        name: f"api.{name}" for name in ("bind", "check", "demo", "derive", "export", "fit", "plot")
    },
    **{f"{kind}Error": "core.errors" for kind in ("Symreg", "Model", "Data", "Option", "Math")},
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'symreg' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"symreg.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
