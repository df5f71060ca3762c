"""Is a page that broken code wrote false? It is judged against the page of the sound code.

Nothing here comes from `symreg.deriving`, and doubt counts against the page. Whatever is new on the
page must say what the sound page says, or hold under the sound page's definitions.

Broken code may also take another route, as from a closed form to descent. Such a page may give its
own letters other meanings, but not the loss, and may pass no verdict that the sound page does not.
The theorems that it cites are left to the ledger, which no mutant touches.
"""

import re
from dataclasses import dataclass, replace

from symreg.core import tree as t
from symreg.core.steps import Consequence, Given, Identity, Scope
from symreg.document import unicode
from symreg.document.blocks import Display, Paragraph, Phrase, Series, Steps, Table
from symreg.document.catalogue import catalogue
from symreg.proof import judge
from symreg.proof.meaning import SCALAR, Meaning

ZERO, OBJECTIVES = t.node(0), ("L", "ℓ", "ℒ")
VERDICT = re.compile(
    r"minimum|maximum|is least|is greatest|saddle|convex|concave|definite|unique|biased|median|"
    r"quantile|whatever the data|does not (?:decide|keep|arrive)|as predicted|one step"
)
SYNONYMS = {"is least": "minimum", "is greatest": "maximum"}
CONDITION = re.compile(r"provided|assume|we take", re.IGNORECASE)
_MIRROR = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "=": "=", "≈": "≈", "≠": "≠"}


@dataclass
class Written:
    blocks: tuple
    judged: list  # each step that went to the checker, with its scope
    text: str

    def of(self, kind):
        return [block for block in self.blocks if isinstance(block, kind)]

    @property
    def steps(self):
        return [step for block in self.of(Steps) for step in block.steps]

    @property
    def formulas(self):
        shown = (formula for block in self.of(Display) for formula in block.formulas)
        return [*(step.statement for step in self.steps), *shown]

    @property
    def sentences(self):
        return [s for block in self.of(Paragraph) for s in block.sentences if isinstance(s, Phrase)]

    @property
    def results(self):
        return [block for block in self.of(Display) if block.boxed]


def holds(claim, scope):
    try:
        return judge(claim, scope) in ("proved", "tested")
    except Exception:  # such as a tree with dots in it, which has no value
        return False


def same(a, b):
    """Whether two things on a page say the same, whatever their names stand for."""
    match a, b:
        case _ if a == b:
            return True
        case Phrase(), Phrase():
            return a.key == b.key and all(same(v, b.args.get(k)) for k, v in a.args.items())
        case Series(), Series():
            return _same_set(a.items, b.items)
        case t.Relation(), t.Relation() if "≈" in (a.sign, b.sign) and _is_number(a.right, b.right):
            return same(a.left, b.left) and holds(
                Identity(t.Relation(a.right, b.right, "≈")), Scope()
            )
        case t.Relation(), t.Relation():
            turned = (
                a.sign == _MIRROR.get(b.sign) and same(a.left, b.right) and same(a.right, b.left)
            )
            return turned or (a.sign == b.sign and same(a.left, b.left) and same(a.right, b.right))
        case t.Node(), t.Node() if set(t.names(a)) == set(t.names(b)):
            # A derivative by a name that is not in sight would be zero on both sides.
            parts = (p for tree in (a, b) for p in t.walk(tree))
            opaque = (p for p in parts if isinstance(p, t.Partial) or _is_moment(p))
            held = {p: t.Name(repr(p), t.varies(p), shape=_shape(p)) for p in opaque}
            return holds(Identity(t.substitute(t.Relation(a, b), held)), Scope())
    return False


def _is_number(*trees):
    return all(isinstance(p, t.Num | t.Neg | t.Div) for tree in trees for p in t.walk(tree))


def _is_moment(tree):
    return isinstance(tree, t.Call) and tree.function in ("E", "Var", "Cov")


def _shape(tree):
    shape = Meaning(Scope()).shape(tree)
    return None if shape == SCALAR else shape


def _same_set(ours, theirs):
    return len(ours) == len(theirs) and all(any(same(a, b) for b in theirs) for a in ours)


class Truth:
    """What the sound page says, and what has been found to follow from it."""

    def __init__(self, reference, is_rerouted):
        self.is_rerouted, self.judged = is_rerouted, reference.judged
        self.said = {*reference.formulas, *(step.statement for step, _ in reference.judged)}
        self.meanings = {}
        for scope in {id(scope): scope for _, scope in reference.judged}.values():
            for name, body in scope.definitions:
                self.meanings.setdefault(name, set()).add(body)
        self.names = {*self.meanings, *t.names(*self.said)}
        self.slopes = {f.right for f in self.said if isinstance(getattr(f, "left", 0), t.Partial)}

    def has(self, formula):
        if formula in self.said or any(same(formula, other) for other in self.said):
            return True
        if not isinstance(formula, t.Relation):
            return False
        if any(_is_rewritten(formula, step.statement, scope) for step, scope in self.judged):
            return True
        if formula.sign != "=":
            return False
        is_stationary = formula.right == ZERO and formula.left in self.slopes
        return is_stationary or self.may_mean(formula.left, formula.right)

    def may_mean(self, name, body):
        """A name that the sound page lacks may stand for anything."""
        if not isinstance(name, t.Name):
            return False
        known = self.meanings.get(name, ())
        if name.args and name.text in OBJECTIVES:  # L(β), which a step ties to L
            return True
        if self.is_rerouted and name.text not in OBJECTIVES:
            return True
        return name not in self.names or body in known or any(same(body, b) for b in known)

    def learn(self, step, scope):
        """Take in a line that is true with the sound definitions, from true premises."""
        for substep in step.substeps:
            self.learn(substep, scope)
        claim, definitions = step.claim, dict(scope.definitions)
        if isinstance(claim, Given):
            self.said.update([step.statement] if self.is_rerouted else [])
        if step.statement in self.said or isinstance(claim, Given):
            return
        used = list(t.names(step.statement))
        for name in used:
            used += [n for n in t.names(definitions.get(name, ZERO)) if n not in used]
        sound = all(self.may_mean(n, definitions[n]) for n in used if n in definitions)
        if isinstance(claim, Consequence):
            cited = (*(premise for _, premise in claim.premises), *claim.equals)
            sound = sound and all(map(self.has, cited))
        if sound and holds(claim, scope):
            self.said.add(step.statement)
            if isinstance(step.statement.left, t.Partial):
                self.slopes.add(step.statement.right)

    def has_result(self, formula):
        return self.has(formula) or _bare(formula) in set(map(_bare, self.said))


def _is_rewritten(formula, sound, scope):
    """Whether it is a sound line with its right side in another form."""
    is_alike = (formula.left, formula.sign) == (sound.left, sound.sign)
    return is_alike and holds(Identity(t.Relation(formula.right, sound.right)), scope)


def _bare(tree):
    marked = (name for name in t.names(tree) if name.accent in ("hat", "star"))
    return t.substitute(tree, {name: replace(name, accent="") for name in marked})


def faults(page, reference):
    """Each thing on the page that is false, or that cannot be shown to be true."""
    keys = [{sentence.key for sentence in each.sentences} for each in (page, reference)]
    has_own_letters = not {*t.names(*page.formulas)} <= {*t.names(*reference.formulas)}
    truth = Truth(reference, is_rerouted=has_own_letters or keys[0] != keys[1])
    for step, scope in page.judged:
        truth.learn(step, scope)
    found = [_text(f) for f in page.formulas if not truth.has_result(f)]
    margins = {(step.statement, step.rule): _margin(step) for step in reference.steps}
    for step in page.steps:
        if not _same_set(_margin(step), margins.get((step.statement, step.rule), _margin(step))):
            found.append(f"the reason for {_text(step.statement)}")
    tables = zip(page.of(Table), reference.of(Table), strict=False)
    found += ["a table" for ours, theirs in tables if ours != theirs]
    return [*found, *_false_sentences(page, reference, truth)]


def _margin(step):
    return [about for about in step.about if isinstance(about, t.Node)]


def _false_sentences(page, reference, truth):
    words = catalogue("en")
    verdicts = {word for s in reference.sentences for word in VERDICT.findall(words[s.key])}
    verdicts |= {SYNONYMS[word] for word in verdicts if word in SYNONYMS}
    for sentence in page.sentences:
        alike = [other for other in reference.sentences if other.key == sentence.key]
        if any(same(sentence, other) for other in alike):
            continue
        quoted = [arg for arg in sentence.args.values() if isinstance(arg, t.Relation)]
        is_unearned = not verdicts.issuperset(VERDICT.findall(words[sentence.key]))
        plain = (t.Name, t.Relation) if truth.is_rerouted else ()
        is_altered = alike and not any(
            all(isinstance(v, plain) or same(v, other.args[k]) for k, v in sentence.args.items())
            for other in alike
        )
        if is_altered or is_unearned or not all(map(truth.has, quoted)):
            yield f"{sentence.key} {[_text(arg) for arg in sentence.args.values()]}"
    if page.results and page.results == reference.results:
        lost = {s.key for s in reference.sentences} - {s.key for s in page.sentences}
        yield from (f"without {key}" for key in lost if CONDITION.search(words[key]))


def _text(item):
    if isinstance(item, Series):
        return ", ".join(map(_text, item.items))
    return unicode(item)[:150] if isinstance(item, t.Node) else str(item)[:60]
