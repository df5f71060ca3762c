// node compile.mjs PYODIDE FOLDER ARCHIVE
// Only Pyodide's own Python writes bytecode that it can load, so the folder is compiled under it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [runtime, folder, archive] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(join(runtime, "pyodide.mjs")));
const pyodide = await loadPyodide();
pyodide.mountNodeFS("/source", folder);
pyodide.runPython(`
import py_compile, warnings, zipfile
from pathlib import Path

warnings.simplefilter("ignore", SyntaxWarning)
with zipfile.ZipFile("/tmp/library.zip", "w", zipfile.ZIP_DEFLATED) as library:
    for path in sorted(path for path in Path("/source").rglob("*") if path.is_file()):
        name = path.relative_to("/source").as_posix()
        if path.suffix == ".py":
            library.write(py_compile.compile(str(path), "/tmp/one.pyc", name, True), name + "c")
        else:
            library.write(path, name)
`);
writeFileSync(archive, pyodide.FS.readFile("/tmp/library.zip"));
