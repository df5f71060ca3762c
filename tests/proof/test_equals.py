import pytest

from symreg.core import tree as t
from symreg.core.steps import Consequence, Identity, Scope
from symreg.proof import judge

a, b, v, f = map(t.Name, "abvf")
ZERO = t.node(0)


def by_putting(statement, *equals, premises=(), scope=None):
    return judge(Consequence(statement, premises, equals=equals), scope or Scope())


def test_a_function_is_inverted_by_putting_equals_for_equals():
    known = t.Relation(v, t.call("exp", a))
    assert by_putting(t.Relation(a, t.call("log", v)), known) == "proved"
    assert by_putting(t.Relation(a, -t.call("log", v)), known) == "false"
    assert by_putting(t.Relation(a, t.call("log", v))) == "false"


def test_a_square_root_undoes_a_square_only_of_a_positive_number():
    root, known = t.Relation(a, t.call("sqrt", v)), t.Relation(v, a**2)
    assert by_putting(root, known, scope=Scope(positive=(a,))) == "proved"
    assert by_putting(root, known) == "false"


def test_a_solution_is_put_into_a_premise_and_the_definitions_behind_it():
    scope, premises = Scope(((f, t.call("log", a)),)), ((t.node(1), t.Relation(f, v)),)
    known = t.Relation(a, b + 1)
    for inner, verdict in [(b + 1, "proved"), (b, "false")]:
        statement = t.Relation(t.call("log", inner), v)
        assert by_putting(statement, known, premises=premises, scope=scope) == verdict


def test_nothing_is_put_inside_a_derivative():
    slope, known = t.Partial(a**2, (a,)), t.Relation(a, t.node(3))
    assert by_putting(t.Relation(slope, ZERO), known) == "false"


def test_an_inequality_is_not_put_in():
    assert by_putting(t.Relation(a, b), t.Relation(a, b, "<")) == "false"


@pytest.mark.parametrize(("size", "verdict"), [(-a, "proved"), (a, "false")])
def test_a_name_may_be_assumed_negative(size, verdict):
    assert judge(Identity(t.Relation(t.call("abs", a), size)), Scope(positive=(-a,))) == verdict
