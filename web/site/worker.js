// Runs symreg under Pyodide, off the page's thread. It answers each request with one message.
import { loadPyodide } from "./pyodide/pyodide.mjs";

const STAGES = 4;
let done = 0;

function advanced(result) {
  postMessage({ progress: ++done / STAGES });
  return result;
}

async function download(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name}: ${response.status}`);
  return response.arrayBuffer();
}

function install(pyodide, archive) {
  pyodide.unpackArchive(archive, "zip", { extractDir: pyodide.runPython("import site; site.getsitepackages()[0]") });
  pyodide.runPython("import importlib; importlib.invalidate_caches()");
}

async function start() {
  const [pyodide, algebra] = await Promise.all([
    loadPyodide().then(advanced),
    download("algebra.zip").then(advanced),
  ]);
  advanced(install(pyodide, algebra));
  return advanced({ pyodide, bridge: pyodide.pyimport("bridge") });
}

const started = start();
let numpy; // only some requests need it, so the first derivation does not wait for it

async function answer(state) {
  const { pyodide, bridge } = await started;
  try {
    return JSON.parse(bridge.answer(JSON.stringify(state)));
  } catch (error) {
    if (numpy || !error.message.includes("No module named 'numpy'")) throw error;
    install(pyodide, (numpy = await download("numpy.zip")));
    return answer(state);
  }
}

onmessage = async ({ data: state }) => {
  try {
    postMessage({ answer: await answer(state) });
  } catch (error) {
    console.error(error);
    postMessage({ answer: { failure: error.message.trim().split("\n").pop() } });
  }
};
