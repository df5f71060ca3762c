import re
import subprocess


def faults_in(folder, articles):
    """Compile whole LaTeX articles as one, and list each error and overfull line by article."""
    parts = {
        name: re.split(r"\\(?:begin|end)\{document\}", text) for name, text in articles.items()
    }
    bodies = "".join(rf"\typeout{{PAGE {name}}}{p[1]}\clearpage" for name, p in parts.items())
    preamble = max((p[0] for p in parts.values()), key=len)
    source = rf"{preamble}\begin{{document}}{bodies}\end{{document}}"
    (folder / "all.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "all.tex"]
    log = subprocess.run(command, cwd=folder, capture_output=True).stdout.decode("latin-1")
    pages = log.split("PAGE ")[1:]
    assert len(pages) == len(articles)
    return [
        (name, line)
        for name, page in zip(articles, pages, strict=True)
        for line in re.findall(r"^(?:!|Overfull \\hbox).*", page, re.MULTILINE)
    ]
