"""Lines that give a name a meaning. One that no right line rests on may be a final answer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from symreg.checking.notes.judging import explanations
from symreg.checking.notes.judging.refusals import Outcome
from symreg.checking.notes.judging.repairs import flipped, is_near_miss, usual_changes
from symreg.checking.notes.judging.standard import MOST_MIXED, recognised
from symreg.checking.notes.judging.statements import Link, Statement, has_hats
from symreg.checking.notes.judging.trials import (
    TIED,
    changes,
    is_met,
    is_scaled,
    ratio,
)
from symreg.checking.notes.judging.verdicts import unchecked, verdict, wrong
from symreg.checking.notes.naming.abbreviations import abbreviation
from symreg.checking.notes.naming.context import Context, Definition
from symreg.checking.notes.naming.lookup import Meaning, definition, looked_up
from symreg.checking.notes.naming.page import Head, head_of
from symreg.checking.notes.naming.quantities import column
from symreg.checking.notes.naming.reading import Reading, readings
from symreg.checking.notes.naming.runs import split_product
from symreg.checking.notes.naming.spelling import Key, canonical
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import Chain, Unread, ungrouped, written_names
from symreg.checking.notes.worlds.drawing import Case
from symreg.checking.notes.worlds.nodes import indices
from symreg.checking.notes.worlds.values import Misfit, OutOfRange, Undecided, close
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.document.blocks import say

# A definition is of a free name, or displaces a likely meaning, or is one that books give.
Standing = Literal["new", "contested", "confirmed"]

MOST_MEANINGS, MOST_READINGS = 5, 30  # of one definition: those that are kept, and those tried


@dataclass(frozen=True)
class Pending:
    """A definition, whose verdict waits for the end of the notes."""

    names: tuple[t.Name, ...]  # one for each reading
    written: t.Name
    line: int
    is_helper: bool  # it has a value for each row or entry
    is_estimate: bool
    is_sure: bool  # books give it this meaning, or it is a function of a variable of its own


class Definitions:
    def __init__(self, context: Context) -> None:
        self.context, self.known = context, context.known
        self.pending: list[Pending] = []
        self.contested: dict[Key, tuple[Link, list[Statement]]] = {}  # false of the usual meaning

    def meaning(self, chain: Chain, head: Head) -> Meaning | bool | None:
        """What a name means already: None if nothing, and False if it is no single name."""
        reading = Reading(self.context, chain)
        reading.is_applied, reading.is_defining = bool(head.formals), True
        reading.newly = self.context.page.slot(head.name)[0]
        with suppress(Unread, Misfit, OutOfRange, Undecided):
            if head.name.text.endswith("'") or split_product(reading, head.name)[1:]:
                return False
            return looked_up(reading, head.name)
        return False

    def define(
        self, chain: Chain, head: Head, body: t.Node, line: int, standing: Standing = "new"
    ) -> Finding | None:
        """None if all went well."""
        context = self.context
        slot = context.page.slot(head.name)

        def read(reading: Reading) -> Definition:
            reading.newly, reading.defining = slot[0], (slot[0],)
            reading.hats = has_hats(chain)
            found = definition(reading, head, body)
            reading.values(found.tree)
            return found

        listed = [self.known.own.get(canonical(u.text)) for u in written_names(*head.formals)]
        if any(listed.count(name) > 1 for name in self.known.theta):
            return wrong(line, say("check.line.listed_twice"))
        errors: list[Exception] = []
        has_blocks = any(isinstance(part, t.Matrix) for part in t.walk(body))
        is_misshapen = self.known.problem.has_arrays and not has_blocks and context.is_understood
        is_misshapen &= not context.page.has_words
        options: dict[t.Node, Definition] = {}
        with suppress(Undecided):
            for count, (reading, found) in enumerate(readings(context, chain, read)):
                if isinstance(found, Exception):
                    errors.append(found)
                    is_misshapen &= isinstance(found, Misfit) and "free" not in reading.notes
                elif not (options and reading.declined):
                    options.setdefault(found.tree, replace(found, picks=reading.picks))
                    chosen = {key for key in reading.keys if (key, False) in reading.trail}
                    context.guessed.setdefault(found.tree, frozenset(reading.guesses | chosen))
                if len(options) == MOST_MEANINGS or (options and count > MOST_READINGS):
                    break
        if options:
            first, *others = options.values()
            context.defined[slot] = replace(first, others=tuple(others))
            context.lost.discard(slot[0])
            name, *_ = names = t.names(*options)
            is_helper = bool(indices(name)) and standing == "new"
            is_function = bool(context.declared & set(first.formals)) and standing == "new"
            is_sure = is_function or standing == "confirmed" or self.lists_data(body, name)
            is_sure |= any(side.sign == "∼" for side in chain.sides)  # which is then judged
            is_sure |= chain.inline and slot[0] in context.page.in_rules  # "with A = XᵀX"
            is_estimate = bool(name.accent == "hat" and not indices(name))
            self.pending.append(Pending(names, head.name, line, is_helper, is_estimate, is_sure))
            return None
        context.lost.add(slot[0])
        if errors and is_misshapen:
            return wrong(line, say("check.line.shapes"))
        if errors and isinstance(errors[0], Unread):
            return verdict("unread", line, why=str(errors[0]))
        return unchecked(
            line, str(errors[0]) if errors and isinstance(errors[0], Undecided) else "shapes_unsure"
        )

    def refuted(self, key: Key) -> Finding | None:
        """Wrong, if it is one slip from the usual meaning, which a later line has needed."""
        context, (link, false) = self.context, self.contested.pop(key)
        head = head_of(link.left)
        if not head or self.is_another(false[0].right, head) or not is_near_miss(context, false):
            return None
        self.pending = [u for u in self.pending if context.page.slot(u.written)[0] != key]
        context.forget(key)
        return wrong(link.line, *explanations.why(context, false[0], link))

    def abbreviated(self, link: Link) -> tuple[Head, t.Node] | None:
        """What a step defines, if all it does is to put a name with no sure meaning for a part."""
        context, reading = self.context, Reading(self.context, link.chain)
        with suppress(Unread, Misfit, OutOfRange, Undecided):
            is_step = link.is_after_right or (link.slip and head_of(link.right))
            found = is_step and abbreviation(reading, link.previous, link.right)
            if found and link.sign == "=":
                slot, meaning = context.page.slot(found[0].name), looked_up(reading, found[0].name)
                is_new = meaning is None or bool(reading.guesses - context.confirmed)
                is_new &= found[0].name not in written_names(link.left, link.previous)
                return found if is_new and slot not in context.page.equations else None
        return None

    def lists_data(self, body: t.Node, name: t.Name) -> bool:
        """Whether it only gives the table a name, as D = {(x_i, y_i)} does."""
        parts = [ungrouped(part) for part in t.walk(body)]
        lists = [u for u in parts if getattr(u, "function", "") in ("tuple", "family")]
        is_plain = all(isinstance(u, t.Name | t.Dots) or u in lists for u in parts)
        is_of_data = self.known.definitions.leaves(name) <= {*self.known.columns.values()}
        return (
            bool(lists) and is_plain and is_of_data and not self.known.definitions.estimates(name)
        )

    def replacing(
        self, link: Link, head: Head, meaning: Meaning, outcome: Outcome
    ) -> Standing | None:
        """Whether a line that is false of a name's old meaning gives it a new one instead."""
        context, definitions = self.context, self.known.definitions
        false = next(iter(outcome.false), None)
        is_known = (
            meaning.source == "writer" or context.page.slot(head.name)[0] in context.confirmed
        )
        if is_known and not cues.defines(link.chain) and (false is None or head.squared):
            return None
        if meaning.tree == t.COUNT and meaning.source == "firm" and head.name.text in "nN":
            return None
        if false is None:  # not even the shapes agree
            moving = {*self.known.theta, self.known.problem.response}
            if meaning.role == "loss" and any(
                moving.isdisjoint(definitions.leaves(u.right)) for u in outcome.misshapen[:1]
            ):
                return "new"
            if head.name.text == "H" and any(self.is_gradient(u.right) for u in outcome.misshapen):
                return None
            return (
                None
                if meaning.source == "firm" and head.name.text not in ("H", "S", "J")
                else "new"
            )
        mine, theirs = (
            definitions.leaves(side) | set(self.known.theta * definitions.estimates(side))
            for side in (false.left, false.right)
        )
        if false.states == "model" and not theirs.isdisjoint(self.known.theta):
            return None
        if not theirs and (meaning.source != "writer" or mine):
            return None  # it states a value
        if meaning.role == "loss" and self.may_be_the_loss(false.right):
            return "confirmed"
        may_differ = meaning.source == "loose" or (
            meaning.role == "loss" and self.known.has_free_scale
        )
        if may_differ and context.page.has_words and not is_known and self.is_multiple(false):
            return "contested"  # books differ in signs and factors, so a later line must tell
        is_function = head.formals and not (meaning.role or is_known)
        if is_function and is_scaled(context, false.right, self.known.loss):
            return "new"  # S_w(c) is a function of the parameters, whatever S_w may be
        is_open = meaning.source == "loose" or head.name.text == "E"
        if is_open and not is_known and self.is_another(false.right, head):
            return "new"
        if meaning.role == "loss" and meaning.source == "loose" and not head.squared:
            if self.misses_the_loss(link, head, outcome.false):
                return None
            if context.page.slot(head.name) not in context.page.differentiated:
                return "new"
        if "density" in false.reading.notes and is_near_miss(context, outcome.false):
            return None
        is_alike = mine == theirs and indices(false.left) == indices(false.right)
        if head.name.text == "H" and meaning.source == "firm":
            return None if theirs <= mine and not head.formals else "new"
        if meaning.source == "firm":
            known = {
                *self.known.theta,
                *self.known.inputs,
                self.known.problem.response,
                self.known.sigma,
            }
            is_other = theirs - mine - known and not definitions.estimates(false.left)
            return "contested" if is_other else None
        if is_known:
            has_more = meaning.tree in definitions and not theirs <= mine
            has_more |= any(side.sign == "∼" for side in link.chain.sides)  # another Z, or T
            is_slip = meaning.source != "writer" and is_near_miss(context, [false])
            is_cued = cues.defines(link.chain) and not (is_slip or self.is_flipped(false))
            return "contested" if is_alike and is_cued else "new" if is_cued or has_more else None
        if not is_alike:
            return None if head.squared and definitions.estimates(false.left) else "new"
        if meaning.role == "loss":
            return "new" if self.is_multiple(false) else None
        return None if head.squared or self.is_flipped(false) else "contested"

    def is_multiple(self, statement: Statement) -> bool:
        if statement.states != "loss":
            return bool(ratio(self.context, statement.right, statement.left))
        trees = (statement.right, -statement.right)
        return any(is_scaled(self.context, tree, statement.left) for tree in trees)

    def is_gradient(self, tree: t.Node) -> bool:
        vector: Any = column(*self.known.orders[0])
        return is_met(self.context, tree, t.Partial(self.known.loss, (vector,)), Case())

    def is_another(self, tree: t.Node, head: Head) -> bool:
        """Whether a letter is given to some other quantity that books name, which is no slip."""
        known = self.known
        residuals = [known.residual, -known.residual] if known.residual else []
        others = [known.loss] if head.squared else residuals
        return any(is_met(self.context, tree, u, TIED) for u in others)

    def may_be_the_loss(self, tree: t.Node) -> bool:
        """A loss that is only named has no fixed scale, and a likelihood no fixed constant."""
        known = self.known
        if not known.problem.likelihood:
            return known.has_free_scale and is_scaled(self.context, tree, known.loss)
        pairs = ([t.Partial(u, (name,)) for u in (tree, known.loss)] for name in known.theta)
        factors = [ratio(self.context, slope, own) for slope, own in pairs]
        return all(factor and factor > 0 and close(factor, factors[0]) for factor in factors)

    def misses_the_loss(self, link: Link, head: Head, false: list[Statement]) -> bool:
        """Whether a new name that the notes treat as their loss is one slip away from it."""
        context, known, tree = self.context, self.known, false[0].right
        has_more = not known.definitions.leaves(tree) <= known.definitions.leaves(known.loss)
        if has_more or indices(tree) or ratio(context, tree, known.loss):
            return False
        is_sure = context.page.slot(head.name) in context.page.differentiated
        slopes = (t.Partial(known.loss, (name,)) for name in known.theta[:MOST_MIXED])
        is_slope = any(ratio(context, tree, slope) for slope in slopes)
        if is_slope and not (is_sure or cues.minimises(link.chain)):
            return False
        usual = usual_changes(context, false[0])

        def miscopied(part: t.Node) -> Iterator[t.Node]:
            """A sign, a square, a name or a number. Another factor may be a weight."""
            yield from (-part, part**2)
            if isinstance(part, t.Name | t.Num):
                yield from (u for u in usual(part) if isinstance(u, t.Name | t.Num))

        losses = [statement for statement in false if statement.states == "loss"]
        return is_near_miss(context, losses, "=", None if is_sure else miscopied)

    def is_flipped(self, statement: Statement) -> bool:
        """Whether one other sign would make a definition the conventional one."""
        return is_near_miss(self.context, [replace(statement, case=TIED)], "=", flipped)

    def is_needed(self, item: Pending, name: t.Name) -> bool:
        """Whether a right line would say something else if the name had another value."""
        context, definitions = self.context, self.known.definitions
        other = (name, definitions[name] * t.node(9) / 8 + t.node(1) / 7)
        for use in context.uses:
            if name not in definitions.uses(use.tree):
                continue
            if not (use.is_of_model or item.is_helper):
                continue
            context.worlds.rest()
            with suppress(Misfit, Undecided):
                if changes(context, use.tree, use.case, replace(use.case, believed=(other,))):
                    return True
        return False

    def verdicts(self) -> Iterator[Finding]:
        for item in self.pending:
            self.context.worlds.begin()
            left = self.context.settled.get(("defined", item.names[0]), range(len(item.names)))
            names = [item.names[k] for k in left if k < len(item.names)]
            is_needed = (self.is_needed(item, name) for name in names)
            if item.is_sure or (not item.is_estimate and any(is_needed)):
                yield verdict("defines", item.line, name=item.written)
            else:
                unused = unchecked(item.line, "unused", name=item.written)
                yield recognised(self.context, names, item.line) or unused
