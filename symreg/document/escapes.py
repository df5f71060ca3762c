"""Escaping, so that a user's text is never read as LaTeX or Markdown."""

import re
import unicodedata

from rich.cells import cell_len

from symreg.core.errors import printable
from symreg.core.lexicon import GREEK

SCRIPT_LETTERS = {"ℓ": "ell", "ℐ": "mathcal{I}", "ℒ": "mathcal{L}", "𝒩": "mathcal{N}"}
_COMMANDS = {letter: name for name, letter in GREEK.items()} | {
    **SCRIPT_LETTERS,
    **{"ε": "varepsilon", "ϵ": "epsilon", "φ": "varphi", "ϕ": "phi", "ς": "varsigma", "µ": "mu"},
    **{"≠": "neq", "≤": "leq", "≥": "geq", "≈": "approx", "∼": "sim", "±": "pm", "×": "times"},
    "∝": "propto",
    **{"←": "leftarrow", "→": "rightarrow", "·": "cdot", "⋯": "cdots", "⋮": "vdots", "⋱": "ddots"},
    **{"⊙": "odot", "⊘": "oslash", "∘": "circ"},
    **{"∂": "partial", "⊤": "top", "∞": "infty", "√": "surd", "✓": "checkmark"},
    **{"\\": "backslash", "~": "sim", "^": "wedge", "|": "vert", "∇": "nabla", "✗": "times"},
}
_LOOKALIKES = dict(zip("−ΑΒΕΖΗΙΚΜΝΟΡΤΥΧο", "-ABEZHIKMNOPTYXo", strict=True))
KOREAN = re.compile("[\u3131-\u318e\u4e00-\u9fff\uac00-\ud7a3]")
_TEXT = (
    rf"(?:[A-Za-z0-9 .,:;!?'\"()\[\]/=+*@\-À-ÖØ-öø-ÿĀ-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-žȘ-ț°–—‘’“”…"
    rf"„‚«»‹›¿¡€£¥₩¢‰§¶©®™†‡•¼½¾÷]|{KOREAN.pattern})+"
)


def latex_symbol(char: str) -> str:
    """One character, in maths mode."""
    if char in _COMMANDS:
        return f"\\{_COMMANDS[char]} "
    if char in "_&%#${}":
        return "\\" + char
    if char.isascii() or char in _LOOKALIKES:
        return "'" if char == "`" else _LOOKALIKES.get(char, char)
    kind, *codes = unicodedata.decomposition(char).split() or [""]
    if kind in ("<super>", "<sub>"):
        inner = "".join(latex_symbol(chr(int(code, 16))) for code in codes)
        return f"{{}}{'^' if kind == '<super>' else '_'}{{{inner}}}"
    return rf"\text{{[U+{ord(char):04X}]}}"  # pdfLaTeX would stop at it, or drop it


def _split_symbols(text: str) -> list[str]:
    """Runs of symbols and of ordinary text in turn, symbols first."""

    def in_font(match: re.Match[str]) -> str:
        """ko.TeX has the Chinese characters that Korean uses, and silently drops the others."""
        return match[0] if match[0].encode("euc-kr", "ignore") else f"[U+{ord(match[0]):04X}]"

    return re.split(f"({_TEXT})", re.sub("[\u4e00-\u9fff]", in_font, printable(text)))


def latex_words(text: str) -> str:
    """A name of several letters, in maths mode. Symbols go between the runs of `\\text`, where
    TeX and MathJax read them alike."""
    if re.fullmatch("[A-Za-z][A-Za-z0-9]*", text):
        return rf"\mathrm{{{text}}}"
    parts = [
        rf"\text{{{run}}}" if k % 2 else "".join(f"{{{latex_symbol(c).strip()}}}" for c in run)
        for k, run in enumerate(_split_symbols(text))
    ]
    return parts[1] if len(parts) == 3 and not parts[0] + parts[2] else f"{{{''.join(parts)}}}"


def latex_text(text: str) -> str:
    def symbol(char: str) -> str:
        return "\\" + char if char in "_&%#${}" else rf"\ensuremath{{{latex_symbol(char).strip()}}}"

    runs = _split_symbols(text)
    joined = "".join(run if k % 2 else "".join(map(symbol, run)) for k, run in enumerate(runs))
    # Two hyphens are a dash, and a bracket or a star after \\ would be its argument.
    return re.sub(r"-(?=-)|^[\[*]", lambda m: f"{{{m[0]}}}", joined)


def markdown_text(text: str) -> str:
    # GitHub finds maths between dollar signs even when they are escaped, unless one is in a span.
    escaped = re.sub(r"[\\`*_\[\]<>|#&~]", r"\\\g<0>", printable(text))
    return escaped.replace("$", "<span>$</span>")


def text_width(text: str) -> float:
    """About how many ems upright text takes, rounded up."""
    return 0.54 * cell_len(text) + 0.26 * sum(c.isupper() or c in "mw%&" for c in text)
