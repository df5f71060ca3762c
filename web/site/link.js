// The page's state as the fragment of a link. People keep links, so each version stays readable.
export const VERSION = 1;

export const DEFAULTS = {
  model: "y = m*x + b",
  loss: "",
  inputs: "",
  params: "",
  set: "",
  shape: "",
  topic: "",
  view: "derive",
  kind: "plain",
  work: "",
  to: "numpy",
  lang: "en",
};

export function toFragment(state) {
  const changed = Object.entries(state).filter(([key, value]) => value !== DEFAULTS[key]);
  return `#${new URLSearchParams([["v", VERSION], ...changed])}`;
}

/** The state in a fragment, or null if a later version of the page wrote it. */
export function fromFragment(fragment) {
  const given = new URLSearchParams(fragment.slice(1));
  if (Number(given.get("v")) > VERSION) return null;
  return Object.fromEntries(Object.entries(DEFAULTS).map(([key, value]) => [key, given.get(key) ?? value]));
}
