"""Following a derivation from the top: what each chain claims, link by link."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from symreg.checking.notes.judging import distributions, expressions
from symreg.checking.notes.judging.definitions import Definitions
from symreg.checking.notes.judging.links import Judge
from symreg.checking.notes.judging.refusals import Outcome
from symreg.checking.notes.judging.statements import Link, Statement, sides_of
from symreg.checking.notes.judging.suppositions import Suppositions
from symreg.checking.notes.judging.trials import case_of, holds, is_fixed, is_met
from symreg.checking.notes.judging.updates import stable_rates, update
from symreg.checking.notes.judging.verdicts import (
    is_provisional,
    reason,
    unchecked,
    verdict,
    wrong,
)
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.conventions import COUNTS, RATES
from symreg.checking.notes.naming.lookup import Meaning
from symreg.checking.notes.naming.page import Head, head_of
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import canonical
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import (
    ARGMAX,
    ARGMIN,
    Chain,
    Guessed,
    Malformed,
    Ranged,
    Unread,
    ungrouped,
    written_names,
    written_parts,
)
from symreg.checking.notes.worlds.drawing import Case
from symreg.checking.notes.worlds.nodes import ZERO
from symreg.checking.notes.worlds.values import Misfit, OutOfRange, Undecided
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.document.blocks import say

_COMPARISONS = {"<": "<", ">": ">", "≤": "<=", "≥": ">="}
NEARBY = 2  # lines, over which a condition such as "if y = 1" reaches


def _is_sum(part: t.Node) -> bool:
    is_called = getattr(part, "text", "") in ("sum", "mean")
    return is_called or isinstance(part, t.Sum) or (isinstance(part, Ranged) and part.index in "in")


class Argument:
    """Decides what each link does (define, suppose, update or claim), and has it judged."""

    def __init__(self, context: Context, chains: Sequence[Chain]) -> None:
        self.context, self.known, self.chains = context, context.known, chains
        self.judge, self.definitions = Judge(context), Definitions(context)
        self.suppositions = Suppositions(context)

    def findings(self) -> Iterator[Finding]:
        cases = [c for c in self.chains if self.is_range(c) and self.compares_indices(c)]
        for before, chain in pairwise([None, *self.chains]):
            assert chain
            self.context.passed.add(id(chain))
            self.context.is_of_one_example |= cues.is_of_one_example(chain)
            self.context.has_met_sum |= any(map(_is_sum, written_parts(*chain.trees)))
            self.context.is_centred |= cues.supposes_centred(chain)
            beside = [c for c in cases if c.line == chain.line]
            beside += (c for c in cases if c is before and c.inline and not chain.inline)
            beside += (c for c in cases if c.line == chain.line + 1 and c.sides[1].sign == "≠")
            beside += (c for c in cases if c is before and cues.is_alternative(c))
            sign = beside[0].sides[1].sign if beside else ""
            self.context.is_off_diagonal, self.context.is_on_diagonal = sign == "≠", sign == "="
            for found in self.judge.stated.sifted(chain, self.follow(chain)):
                self.context.is_understood &= found.kind not in ("unread", "unchecked")
                yield found
        yield from self.definitions.verdicts()
        yield from self.judge.stated.verdicts()
        yield from self.judge.constraints.verdicts()

    def follow(self, chain: Chain) -> Iterator[Finding]:
        """Each side is compared with the head, so a line after a mistake may be right again."""
        if self.is_range(chain) or cues.is_a_constraint(chain):
            return
        head = previous = last = None
        slip, is_adrift = 0, False  # a side is adrift if it has not been tied to the head
        for k, side in enumerate(chain.sides):
            self.context.worlds.begin()
            self.context.splits.clear()
            if isinstance(side.tree, Unread):
                if isinstance(side.tree, Malformed):
                    yield wrong(side.line, say("check.line.orders"))
                elif k or not any(isinstance(after.tree, Unread) for after in chain.sides[1:2]):
                    yield verdict("unread", side.line, why=str(side.tree))
                self.miss(chain, k)
                previous = last = None
                continue
            found = None
            if head is not None:
                is_right = bool(last and last.ok and last.kind not in ("carried", "given"))
                is_after_doubt = bool(last and (last.kind == "unchecked" or is_provisional(last)))
                is_adrift |= is_after_doubt
                is_right &= not is_adrift
                sign = "=" if side.sign == "←" and k > 1 else side.sign
                link = Link(
                    *(chain, head, previous or head, side.tree, side.line, sign),
                    is_after_right=is_right,
                    is_after_example=bool(last and reason(last) == "example"),
                    slip=slip,
                    is_adrift=is_after_doubt,
                )
                yield from self.slips_in_definitions(link)
                found = self.guarded(link, is_first=k == 1)
                if found and found.kind in ("unread", "unchecked"):
                    self.miss(chain, k, found.kind == "unread")
                    self.context.doubted |= self.context.page.keys(link.previous, link.right)
            elif k:
                found = unchecked(side.line, "after_unread")
            elif len(chain.sides) == 1:
                found = self.guarded(
                    Link(chain, side.tree, side.tree, side.tree, side.line, ""), False
                )
            if found:
                yield found
            slip = (
                side.line
                if found and found.kind == "wrong"
                else slip
                if found and found.kind == "carried"
                else 0
            )
            previous, last = side.tree, found if found or not k else verdict("defines", 0, "model")
            if getattr(ungrouped(side.tree), "function", "") in (ARGMIN, ARGMAX):
                previous = head
            is_update = found and reason(found) in ("update", "newton")
            if (
                head is None
                or is_update
                or side.sign not in "=≈←"
                or ZERO in (ungrouped(head), ungrouped(side.tree))
            ) or (k == 1 and side.sign == "←" and found):
                head = side.tree

    def slips_in_definitions(self, link: Link) -> Iterator[Finding]:
        """Those of names that this link needs in their usual meaning."""
        keys = self.context.untried(link.left, link.right) & self.definitions.contested.keys()
        keys = {key for key in keys if self.definitions.contested[key][0].chain is not link.chain}
        tried = self.judge.tried
        with suppress(Misfit, OutOfRange, Undecided, RecursionError):
            if keys and tried(link, set_aside=keys).true and not tried(link).true:
                yield from filter(None, map(self.definitions.refuted, sorted(keys)))

    def miss(self, chain: Chain, k: int, is_unread: bool = True) -> None:
        """Remember what a chain may have laid down, of which one side was not understood."""
        context, head = self.context, head_of(chain.sides[0].tree)
        if k < 2 and chain.sides[1:] and chain.sides[1].sign in "=←":
            context.missed_supposition |= is_unread and cues.supposes(chain) and not head
            is_own = head and canonical(head.name.text) in (*self.known.own, *self.known.columns)
            if head and not is_own:
                context.missed |= {context.page.slot(head.name)[0]} - context.confirmed

    def is_range(self, chain: Chain) -> bool:
        """i = 1, ..., n, and j ≠ k. A formula of the data, as in k = Sxy/Sxx, is no range."""
        names = (ungrouped(tree) for tree in chain.trees[:2])
        letters = self.context.page.letters - {*self.known.own}
        sizes = {*letters, *COUNTS, *self.context.page.counts, *"pdKD"}
        return (
            any(isinstance(u, t.Name) and u.text in letters and not u.shape for u in names)
            and all(len(list(t.walk(tree))) < 4 for tree in chain.trees)
            and all(name.text in sizes for name in written_names(*chain.trees))
        )

    def compares_indices(self, chain: Chain) -> bool:
        """i ≠ j, or i = j."""
        letters = [getattr(ungrouped(tree), "text", "") for tree in chain.trees]
        return len(letters) == 2 and {*letters} <= self.context.page.letters

    def guarded(self, link: Link, is_first: bool) -> Finding | None:
        try:
            found = self.claim(link, is_first)
        except Undecided as error:
            return unchecked(link.line, str(error))
        except Unread as error:
            return verdict("unread", link.line, why=str(error))
        except (Misfit, OutOfRange):
            return unchecked(link.line, "shapes_unsure")
        except RecursionError:
            return unchecked(link.line, "too_long")
        if found and found.kind == "wrong":
            for part in written_parts(link.left, link.right):
                if isinstance(part, Guessed):
                    return unchecked(link.line, part.doubt)
            if self.judge.doubts.is_unsettled(link):
                return unchecked(link.line, "unsettled")
            self.judge.mistakes.slips.add(link.line)
        return found

    def claim(self, link: Link, is_first: bool) -> Finding | None:
        context, right = self.context, ungrouped(link.right)
        if isinstance(right, t.Call) and right.function in (ARGMIN, ARGMAX):
            return expressions.optimised(context, link, right.args[0], right.function == ARGMIN)
        if link.sign == "" and (lone := head_of(right)) and not lone.squared:
            return None  # a name alone claims nothing, and nor does h(x)
        if link.sign == "":
            is_interval = isinstance(right, t.Relation) and right.sign == "±"
            return (
                distributions.interval(context, link)
                if is_interval
                else expressions.alone(context, link)
            )
        if link.sign == "∼":
            return distributions.distributed(context, link)
        if link.sign == "∝":
            return expressions.proportional(context, link)
        if is_first and link.sign in "=←":
            if found := update(context, link, self.judge.mistakes):
                return found
            link = replace(link, sign="=")
            for name, body in ((link.left, link.right), (link.right, link.left)):
                if name is link.right and name in written_names(body):
                    continue  # ∇(aᵀβ) = a
                if (head := head_of(name)) and (
                    meaning := self.definitions.meaning(link.chain, head)
                ) is not False:
                    if meaning is None and self.is_definition(link, head, name):
                        is_rate = canonical(head.name.text) in RATES
                        if is_rate and (link.chain.inline or not written_names(body)):
                            return None  # the rate is chosen, and nothing is claimed of it
                        return self.definitions.define(link.chain, head, body, link.line)
                    if (
                        isinstance(meaning, Meaning)
                        and meaning.source != "model"
                        and name is link.left
                    ):
                        return self.restated(replace(link, defines=True), head, meaning)
        outcome = self.judge.tried(link)
        if not outcome.true and (short := self.definitions.abbreviated(link)):
            return self.definitions.define(link.chain, *short, link.line)
        return self.judged(link, outcome)

    def is_definition(self, link: Link, head: Head, name: t.Node) -> bool:
        """Not if the name is that of a known function."""
        with suppress(Unread, Misfit, OutOfRange):
            reading = Reading(self.context, link.chain)
            reading.newly = self.context.page.slot(head.name)[0]
            (tree,) = sides_of(reading, name)
            return bool(self.context.unknown(tree)) and not (
                head.formals and not isinstance(tree, t.Mul)
            )
        return True

    def restated(self, link: Link, head: Head, meaning: Meaning) -> Finding | None:
        """A name that has a meaning, alone on the left: a claim, or else a new definition."""
        context, chain = self.context, link.chain
        outcome = self.judge.tried(link)
        key = context.page.slot(head.name)[0]
        is_open = not outcome.true and key in context.untried(link.left)
        if is_open and (usual := self.judge.tried(link, set_aside={key})).true:
            context.forget(key)  # the definition before was about something else
            outcome = usual
        olds = outcome.false[:1] if key in context.confirmed and not outcome.true else []
        if any(is_met(context, t.call("log", u.left), u.right, u.case) for u in olds):
            return unchecked(link.line, "changed")  # it may have lost its log
        may_change = not outcome.true and meaning.role == "loss"  # L may become the likelihood
        if may_change and (other := self.judge.tried(link, is_lenient=True).true):
            for choice in other.reading.lasting:
                context.settled.pop(choice, None)
            outcome = self.judge.tried(link)
        lists_y = any(name.text == "y" for name in written_names(*head.formals))  # L(ŷ, y)
        notes = outcome.true.reading.notes if outcome.true else set()
        if "unusual" in notes or ("example" in notes and lists_y):
            return self.definitions.define(chain, head, link.right, link.line, "confirmed")
        first = next(iter(outcome.false), None)
        if outcome.true or (first and self.suppositions.is_condition(first, link)):
            return self.judged(link, outcome)
        if (
            outcome.misfit
            and not outcome.false
            and self.judge.doubts.evidence.lacks_transposition(link)
        ):
            return wrong(link.line, say("check.line.shapes"))
        if standing := self.definitions.replacing(link, head, meaning, outcome):
            if outcome.false and standing != "confirmed" and meaning.source != "writer":
                self.definitions.contested[key] = link, outcome.false
                context.doubted.add(key)
            return self.definitions.define(chain, head, link.right, link.line, standing)
        return self.judged(link, outcome)

    def judged(self, link: Link, outcome: Outcome) -> Finding | None:
        context = self.context
        if outcome.true or not outcome.false:
            return self.judge(link, outcome)
        if found := self.judge.stated.refused(link, outcome.false):
            return found
        context.worlds.rest()
        novel = (u for u in outcome.false if cues.supposes(link.chain) and context.unknown(u.gap))
        first = next(novel, outcome.false[0])
        if distributions.supposed_variance(context, first):
            return verdict("model", link.line, "errors")
        if found := stable_rates(context, first, link):
            return found
        shapes = {tuple(context.unknown(statement.gap)) for statement in outcome.false}
        if len(shapes - {()}) < 2 and self.suppositions.may_be_supposed(first, link):
            for statement in t.unique([first, *outcome.false[:3]]):
                if self.suppositions.suppose(statement, link):
                    is_cued = cues.supposes(link.chain) or not link.has_values
                    return verdict("given", link.line, "supposed" if is_cued else "given")
            if not context.unknown(first.gap):  # a search that fails shows nothing
                is_plain = not (context.page.has_words and written_names(link.left, link.right))
                is_plain |= context.is_understood and link.has_values and not link.chain.inline
                if is_plain and is_fixed(context, first.gap, case_of(context)):
                    return wrong(link.line, say("check.line.impossible"))
                return unchecked(link.line, "no_table")
        if self.suppositions.is_condition(first, link):
            return None
        if self.suppositions.chooses_weights(first):
            return verdict("given", link.line, "supposed")
        if (narrowed := self.with_conditions(link)) != link:
            link = narrowed
            outcome = self.judge.tried(link)
        found = self.judge(link, outcome)
        if self.judge.constraints.holds_back(link, outcome.false, found):
            return None
        is_value = (
            link.is_named and not self.known.definitions.leaves(first.right) and context.supposed
        )
        if (
            is_value
            and found == unchecked(link.line, "needs_data")
            and "loss" in first.reading.notes
        ):
            return verdict("given", link.line)
        return found

    def with_conditions(self, link: Link) -> Link:
        """With the cases that are named on its line, or just before it."""
        equations, is_other, test = [], False, None
        for chain in self.chains:
            is_near = link.chain.line - NEARBY <= chain.line <= link.line
            is_near = is_near and not self.is_range(chain)
            if chain is link.chain or not (
                is_near and chain.inline and len(chain.trees) == 2 == len(chain.sides)
            ):
                continue
            left, right = chain.trees
            other = Link(chain, left, left, right, chain.line, chain.sides[1].sign)
            with suppress(Unread, Misfit, OutOfRange, Undecided):
                reading = Reading(self.context, chain)
                sides = sides_of(reading, left, right)
                statement = Statement(reading, sides[0], sides[1], sides[0])
                if other.sign in "=<>≤≥" and self.suppositions.is_condition(statement, other):
                    if other.sign != "=" and chain.line == link.line:
                        test = t.call(_COMPARISONS[other.sign], *sides)
                        continue
                    equation = self.suppositions.equation(statement) if other.sign == "=" else None
                    equations += [equation] if equation else []
                    is_other |= not equation and not holds(
                        self.context, sides[0], sides[1], Case(), other.sign
                    )
        return replace(link, conditions=tuple(equations[-1:]), test=test, is_conditional=is_other)
