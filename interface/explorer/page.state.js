// What outlives the page: its controls, in the address, and the user's own designs, in the browser's storage.

// Whether each part of the page is open, unless the address says otherwise.
const usualFolds = (text) => ({ about: true, editor: text !== null, reading: false });
export const PARTS = Object.keys(usualFolds(null));

// As in #design=value&learner=kalman&set=drift_variance:0.1&fold=weight&reference=on, where a `set` or a `fold` is of
// the learner before it.
export function writeAddress({ design, text, order, seed, reference, cues, learners, open }) {
  const pairs = [["design", design]];
  for (const { name, parameters, folded } of learners) {
    pairs.push(["learner", name], ...Object.entries(parameters).map((each) => ["set", each.join(":")]));
    pairs.push(...[...folded].map((figure) => ["fold", figure]));
  }
  for (const part of PARTS.filter((each) => open[each] !== usualFolds(text)[each])) {
    pairs.push([part, open[part] ? "open" : "closed"]);
  }
  pairs.push(["order", order], ["seed", seed], ...cues.map((cue) => ["cue", cue]));
  if (reference) pairs.push(["reference", "on"]);
  if (text !== null) pairs.push(["text", text]);
  try {
    history.replaceState(null, "", `#${new URLSearchParams(pairs)}`.replaceAll("%3A", ":"));
  } catch {
    // Some browsers limit how often the address may change. The next change will bring it up to date.
  }
}

export const atDefaults = (name) => ({ name, parameters: {}, folded: [] });

// The controls that the address asks for, with `doubts` about whatever in it had to be left out.
export function readAddress(menu) {
  const pairs = new URLSearchParams(location.hash.slice(1));
  const state = { design: menu.design, text: pairs.get("text"), order: "shuffled", seed: "0", reference: false };
  Object.assign(state, { cues: [], learners: [], doubts: [], open: usualFolds(state.text) });
  let learner = null;
  for (const [key, value] of pairs) {
    const [parameter, setting] = value.split(/:(.*)/);
    if (key === "learner") learner = Object.hasOwn(menu.learners, value) ? atDefaults(value) : null;

    if (key === "learner" && learner) state.learners.push(learner);
    else if (key === "set" && learner && setting !== undefined) learner.parameters[parameter] = setting;
    else if (key === "fold" && learner) learner.folded.push(value);
    else if (PARTS.includes(key) && ["open", "closed"].includes(value)) state.open[key] = value === "open";
    else if (key === "design" && (state.text !== null || Object.hasOwn(menu.designs, value))) state.design = value;
    else if (key === "order" && ["shuffled", "listed"].includes(value)) state.order = value;
    else if (key === "seed") state.seed = value;
    else if (key === "reference") state.reference = value === "on";
    else if (key === "cue") state.cues.push(value);
    else if (key !== "text") state.doubts.push(`“${key}=${value}” in the address was not understood, and is left out.`);
  }
  if (!state.learners.length) state.learners.push(atDefaults(menu.learner));
  return state;
}

const STORED = "cuewise design: ";

// The designs on the menu, by name. A page changes only the drafts that it began, so no text is ever written over.
export class Designs {
  #builtin;
  #drafts = new Map();
  #begun = new Map(); // the text that this page last gave each of its own drafts

  constructor(builtin) {
    this.#builtin = builtin;
    this.#readStored();
  }

  isDraft = (name) => this.#drafts.has(name);
  text = (name) => this.#drafts.get(name) ?? this.#builtin[name].text;

  // The entries of the menu.
  entries() {
    const drafts = [...this.#drafts.keys()].map((name) => [name, { group: "Your drafts", description: "" }]);
    return { ...this.#builtin, ...Object.fromEntries(drafts) };
  }

  // Keep what was typed into this design, and return the name under which it is kept.
  edit(name, text) {
    this.#readStored(); // another tab may have taken a name, even that of a draft which it deleted
    const isOwn = this.#begun.has(name) && this.#begun.get(name) === this.#drafts.get(name);
    const draft = isOwn ? name : this.#freeName(name);
    this.#begun.set(draft, text);
    this.#drafts.set(draft, text);
    withStorage(() => localStorage.setItem(STORED + draft, text));
    return draft;
  }

  // The name of a design that came in the address, or that is brought back.
  adopt(name, text) {
    const same = Object.keys(this.entries()).find((each) => this.text(each) === text);
    return same ?? this.edit(origin(name), text);
  }

  delete(draft) {
    this.#drafts.delete(draft);
    withStorage(() => localStorage.removeItem(STORED + draft));
  }

  #freeName(name) {
    let number = 1;
    while (this.#drafts.has(`${origin(name)} (edit ${number})`)) number += 1;
    return `${origin(name)} (edit ${number})`;
  }

  #readStored() {
    withStorage(() => {
      for (const key of Object.keys(localStorage).sort()) {
        if (key.startsWith(STORED)) this.#drafts.set(key.slice(STORED.length), localStorage.getItem(key));
      }
    });
  }
}

// The name of the design from which a draft was made.
export const origin = (name) => name.replace(/ \(edit \d+\)$/, "");

function withStorage(step) {
  try {
    step();
  } catch {
    // Storage is off or full. A draft is still on the menu, and in the address.
  }
}
