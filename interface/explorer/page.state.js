// What outlives the page: its controls, in the address, and the user's own designs, in the browser's storage.

// As in #design=value&learner=kalman&set=drift_variance:0.1&reference=on, where a `set` is of the learner before it.
export function writeAddress({ design, text, order, seed, reference, cues, learners }) {
  const pairs = [["design", design]];
  for (const { name, parameters } of learners) {
    pairs.push(["learner", name], ...Object.entries(parameters).map((each) => ["set", each.join(":")]));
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

// The controls that the address asks for, with `doubts` about whatever in it had to be left out.
export function readAddress(menu) {
  const pairs = new URLSearchParams(location.hash.slice(1));
  const state = { design: menu.design, text: pairs.get("text"), order: "shuffled", seed: "0", reference: false };
  Object.assign(state, { cues: [], learners: [], doubts: [] });
  let learner = null;
  for (const [key, value] of pairs) {
    const [parameter, setting] = value.split(/:(.*)/);
    if (key === "learner") learner = Object.hasOwn(menu.learners, value) ? { name: value, parameters: {} } : null;

    if (key === "learner" && learner) state.learners.push(learner);
    else if (key === "set" && learner && setting !== undefined) learner.parameters[parameter] = setting;
    else if (key === "design" && (state.text !== null || Object.hasOwn(menu.designs, value))) state.design = value;
    else if (key === "order" && ["shuffled", "listed"].includes(value)) state.order = value;
    else if (key === "seed") state.seed = value;
    else if (key === "reference") state.reference = value === "on";
    else if (key === "cue") state.cues.push(value);
    else if (key !== "text") state.doubts.push(`“${key}=${value}” in the address was not understood, and is left out.`);
  }
  if (!state.learners.length) state.learners.push({ name: menu.learner, parameters: {} });
  return state;
}

const STORED = "cuewise design: ";

// The designs on the menu, by name. A page changes only the drafts that it began, so no text is ever written over.
export class Designs {
  #texts;
  #begun = new Set();

  constructor(builtin) {
    this.#texts = new Map(Object.entries(builtin));
    this.#readStored();
  }

  names = () => [...this.#texts.keys()];
  text = (name) => this.#texts.get(name);

  // Keep what was typed into this design, and return the name under which it is kept.
  edit(name, text) {
    const draft = this.#begun.has(name) ? name : this.#freeName(name);
    this.#begun.add(draft);
    this.#texts.set(draft, text);
    try {
      localStorage.setItem(STORED + draft, text);
    } catch {
      // Storage is off or full. The text is still on the menu, and in the address.
    }
    return draft;
  }

  // The name of a design that came in the address.
  adopt(name, text) {
    return this.names().find((each) => this.text(each) === text) ?? this.edit(this.#freeName(name), text);
  }

  #freeName(name) {
    this.#readStored(); // another tab may have taken one
    const base = name.replace(/ \(edit \d+\)$/, "");
    let number = 1;
    while (this.#texts.has(`${base} (edit ${number})`)) number += 1;
    return `${base} (edit ${number})`;
  }

  #readStored() {
    try {
      for (const key of Object.keys(localStorage).sort()) {
        if (key.startsWith(STORED)) this.#texts.set(key.slice(STORED.length), localStorage.getItem(key));
      }
    } catch {
      // Storage is off.
    }
  }
}
