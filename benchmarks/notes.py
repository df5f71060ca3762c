"""How many lines of other authors' notes are judged, and how many planted slips are caught.

    python -m benchmarks.notes PATH ... [--slips PER_PAGE] [--seed SEED] [--page NAME ...]

A path is a folder of pages of The Book of Statistical Proofs, or a file of labelled pages. In such
a file each page follows a line of this form, in which 7? marks a line that is only sloppy:

    @@@ NAME | MODEL [--params NAMES] | LOSS | THE NUMBERS OF THE WRONG LINES | SOURCE

One slip at a time is planted in a line that was right. It is caught if that line is called wrong,
and passed if it is still called right. Some changes leave a line true, as one to a factor of what
is zero does. `notes_oracle` finds those in the Book. In other pages they count as passed, so each
line that is not caught is printed, for a reader to decide.
"""

import argparse
import random
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from benchmarks.notes_oracle import is_harmless
from benchmarks.notes_slips import Slip, slips
from symreg.api.prepare import prepare
from symreg.checking.notes.lines import check_text
from symreg.checking.report import Finding
from symreg.core.errors import SymregError
from symreg.core.problem import Problem

MODELS = {"slr": "y = beta_0 + beta_1*x", "mlr": "y = X @ beta", "poiss": "y ~ Poisson(lambda)"}
CLAIMS = ("proved", "tested", "stationary", "model")
UNJUDGED = ("unread", "unchecked")


@lru_cache
def _problem(model: str, loss: str) -> Problem:
    text, _, params = model.partition(" --params ")
    return prepare(text, None, loss=loss or None, params=params or None)[0]


@dataclass(frozen=True)
class Page:
    name: str
    text: str
    model: str
    loss: str = ""
    labels: tuple[str, ...] = ()
    has_oracle: bool = False

    def findings(self) -> dict[int, Finding]:
        found = check_text(_problem(self.model, self.loss), None, self.text, True)
        return {finding.line or 0: finding for finding in found}

    def line(self, number: int) -> str:
        return self.text.split("\n")[number - 1]


def pages(path: Path) -> Iterator[Page]:
    if path.is_dir():
        for file in sorted(path.glob("*.md")):
            model = MODELS[file.name.partition("-")[0]]
            yield Page(file.name, file.read_text("utf-8"), model, has_oracle=True)
        return
    for part in f"\n{path.read_text('utf-8')}".split("\n@@@ ")[1:]:
        header, _, text = part.partition("\n")
        name, model, loss, labels, *_ = map(str.strip, header.split("|"))
        yield Page(name, text, model, loss, tuple(labels.replace(",", " ").split()))


def as_written(page: Page, finding: Finding) -> str:
    """What a verdict comes to, beside the line's label."""
    if finding.kind in UNJUDGED:
        return "not judged, and wrong" if str(finding.line) in page.labels else "not judged"
    if f"{finding.line}?" in page.labels or page.has_oracle:
        return "judged" if finding.ok else "called wrong, with no sure label"
    if str(finding.line) in page.labels:
        return "judged" if finding.kind in ("wrong", "carried") else "WRONG BUT PASSED"
    return "RIGHT BUT CALLED WRONG" if finding.kind == "wrong" else "judged"


def chosen_slips(page: Page, found: dict[int, Finding], count: int, seed: int) -> list[Slip]:
    """Of those in right lines, with each kind of slip as likely as any other."""
    doubtful = {int(label.rstrip("?")) for label in page.labels}
    right = {line for line, finding in found.items() if finding.kind in CLAIMS} - doubtful
    every = [slip for slip in slips(page.text) if slip.line in right]
    chance, kinds = random.Random(f"{seed} {page.name}"), Counter(slip.kind for slip in every)
    return sorted(every, key=lambda slip: chance.expovariate(1 / kinds[slip.kind]))[:count]


def as_planted(page: Page, slip: Slip) -> tuple[str, str]:
    """What becomes of a slip, and the line with its verdict."""
    damaged = replace(page, text=slip.planted(page.text))
    finding, line = damaged.findings().get(slip.line), damaged.line(slip.line)
    kind = finding.kind if finding else "unread"
    if page.has_oracle and is_harmless(page.name, page.line(slip.line), line):
        outcome = "TRUE BUT CALLED WRONG" if kind == "wrong" else "still true"
    else:
        outcome = "caught" if kind == "wrong" else "not judged" if kind in UNJUDGED else "PASSED"
    place = slip.start - page.text.rfind("\n", 0, slip.start) - 1
    shown = f"{line[:place]}‹{page.text[slip.start : slip.end]}→›{line[place:]}".strip()
    return outcome, f"{shown}\n    {kind}: {finding.message if finding else ''}"


def _summary(title: str, counts: Counter[str]) -> str:
    parts = (f"{key} {count} ({count / counts.total():.1%})" for key, count in counts.most_common())
    return f"{title}: {counts.total()}; {', '.join(parts)}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--slips", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--page", nargs="*")
    options = parser.parse_args()
    written, planted = Counter[str](), Counter[str]()
    for page in (page for path in options.paths for page in pages(path)):
        if options.page and page.name not in options.page:
            continue
        try:
            found = page.findings()
        except SymregError as error:
            print(f"{page.name} REFUSED: {error}")
            continue
        except Exception:
            written["pages with a TRACEBACK"] += 1
            print(f"{page.name} TRACEBACK: {traceback.format_exc(-4)}")
            continue
        for line, finding in found.items():
            written[outcome := as_written(page, finding)] += 1
            if outcome != "judged":
                print(f"{page.name}:{line} {outcome}: {page.line(line).strip()}")
                print(f"    {finding.kind}: {finding.message}", flush=True)
        for slip in chosen_slips(page, found, options.slips, options.seed):
            try:
                outcome, shown = as_planted(page, slip)
            except Exception:  # which is counted, so that one fault does not end a long run
                outcome, shown = "TRACEBACK", f"{slip}\n{traceback.format_exc(-4)}"
            planted[outcome] += 1
            if outcome not in ("caught", "still true"):
                print(f"{page.name}:{slip.line} slip of {slip.kind} {outcome}: {shown}", flush=True)
    print(_summary("Lines as written", written), _summary("Planted slips", planted), sep="\n")


if __name__ == "__main__":
    main()
