// The explorer's page. It holds the controls' values; every number and figure comes from the server.

import { gallery, make, optionGroups } from "./page.menus.js";
import { Designs, PARTS, atDefaults, origin, readAddress, writeAddress } from "./page.state.js";

const $ = (selector, within = document) => within.querySelector(selector);
const copy = (template) => $(template).content.firstElementChild.cloneNode(true);
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const options = (names) => names.map((name) => new Option(name));
const TYPING = 600; // milliseconds without a keystroke, after which typed text is run
const EMS_PER_INCH = 5.9; // so that a figure's text is a little smaller than the page's

async function ask(path, request = {}, signal = null) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify(request), signal }).catch(() => {
    throw new Error("The explorer has stopped. Run `cuewise explore` again.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer);
  return answer;
}

function download(name, text) {
  const link = make("a", { download: name, href: URL.createObjectURL(new Blob([text])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

const menu = await ask("menu");
const designs = new Designs(menu.designs);
const learners = new Set(); // each has a name, its parameters' values, its folded figures, its controls and its section
let cues = []; // to draw; none means the first `cuesByDefault`
let cuesByDefault = 0;

// Controls

function addLearner({ name, parameters: values, folded }) {
  const learner = { folded: new Set(folded), controls: copy("#learner-controls"), section: copy("#learner-result") };
  const { controls, section } = learner;
  const choice = $("select", controls);
  const reset = (given) => {
    if (learner.name !== choice.value) {
      // One learner's results must never stand under another's name, even dimmed.
      for (const part of [".summary", ".figures", ".downloads", "pre"]) $(part, section).replaceChildren();
      $("h2", section).textContent = choice.value;
      learner.shown = learner.judged = null;
    }
    const { description, parameters, has_model } = menu.learners[choice.value];
    Object.assign(learner, { name: choice.value, parameters: { ...given }, hasModel: has_model });
    $("header .note", section).textContent = description;
    $(".parameters", controls).replaceChildren(...parameters.map((each) => parameterControl(each, learner.parameters)));
    refresh();
  };
  choice.append(...optionGroups(menu.learners));
  choice.value = name;
  choice.onchange = $(".reset", controls).onclick = () => reset({});
  $(".remove", controls).onclick = () => removeLearner(learner);
  learners.add(learner);
  $("#controls").append(controls);
  $("#results").append(section);
  reset(values);
}

function removeLearner(learner) {
  learners.delete(learner);
  learner.controls.remove();
  learner.section.remove();
  refresh();
}

function parameterControl({ name, meaning, search, log, choices, default: first }, values) {
  const control = copy("#parameter");
  const [box, list, slider] = ["[type=text]", "select", "[type=range]"].map((each) => $(each, control));
  const input = choices.length ? list : box;
  $("code", control).textContent = name;
  $(".note", control).textContent = meaning;
  list.append(...options(choices));
  (choices.length ? box : list).remove();
  input.value = values[name] ?? first;

  const [scale, unscale] = log ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = (search ?? [1, 2]).map(scale);
  const place = () => (slider.value = Math.max(0, (scale(input.value) - low) / (high - low)));
  const set = (delay) => {
    values[name] = input.value;
    refresh(delay);
  };
  input.oninput = () => {
    place();
    set(TYPING);
  };
  slider.oninput = () => {
    input.value = Number(unscale(low + slider.value * (high - low)).toPrecision(3));
    set(0);
  };
  slider.ariaLabel = `${name} slider`;
  place();
  if (!search) slider.remove(); // a static parameter sets a shape or a branch, so it would compile again
  return control;
}

function showDesigns(chosen) {
  $("#builtin").replaceChildren(...optionGroups(designs.entries()));
  $("#builtin").value = chosen;
  $("#delete").hidden = !designs.isDraft(chosen);
}

function chooseDesign(name) {
  showDesigns(name);
  $("#design").value = designs.text(name);
  $("#gallery").togglePopover(false);
  cues = [];
  refresh();
}

// The text is kept until the next deletion, so that a slip loses nothing.
function deleteDraft() {
  const draft = $("#builtin").value;
  const text = $("#design").value;
  designs.delete(draft);
  chooseDesign(Object.hasOwn(menu.designs, origin(draft)) ? origin(draft) : menu.design);
  const onclick = () => {
    $("#restore").hidden = true;
    chooseDesign(designs.adopt(draft, text));
  };
  Object.assign($("#restore"), { hidden: false, textContent: `Bring back ${draft}`, onclick });
}

function showCues(all) {
  cues = cues.filter((cue) => all.includes(cue));
  const boxes = $("#cues div");
  if (JSON.stringify(all) !== boxes.dataset.cues) {
    boxes.dataset.cues = JSON.stringify(all);
    boxes.replaceChildren(...all.map((cue) => make("label", { textContent: cue })));
    all.forEach((cue, index) => boxes.children[index].prepend(make("input", { type: "checkbox", value: cue })));
  }
  boxes.querySelectorAll("input").forEach((box, index) => {
    box.checked = cues.length ? cues.includes(box.value) : index < cuesByDefault;
    box.disabled = box.checked && cues.length === 1; // a figure needs one
  });
}

function chooseCues() {
  const boxes = [...document.querySelectorAll("#cues input")];
  const untouched = boxes.every((box, index) => box.checked === index < cuesByDefault);
  cues = untouched ? [] : boxes.filter((box) => box.checked).map((box) => box.value);
  showCues(boxes.map((box) => box.value));
  refresh();
}

function wanted(learner, reference) {
  const shared = { design: $("#design").value, order: $("#order").value, seed: $("#seed").value, cues };
  return { ...shared, learner: learner.name, parameters: { ...learner.parameters }, reference };
}

// Results. A change dims at once whatever it makes untrue, and ends the pass that is under way.

class Outdated extends Error {}
let busy = false;
let outdated = false;
let timer = null;
let averaging = new AbortController(); // to hang up stops the server's runs, so that a slider never waits for them
let tabled = null; // the text of the design that is described

// Whether a learner's results are those of the controls. They may still lack the reference.
function isCurrent(learner) {
  const reference = learner.shown?.reference && $("#reference").checked;
  return same(learner.shown, wanted(learner, reference));
}

function dim() {
  $("#about").classList.toggle("stale", tabled !== $("#design").value);
  for (const learner of learners) {
    const stale = learner.section.classList.toggle("stale", !isCurrent(learner));
    for (const button of learner.section.querySelectorAll("button")) button.disabled = stale;
    $(".no-model", learner.section).hidden = learner.hasModel || !$("#reference").checked;
    $(".summary", learner.section).classList.toggle("pending", !same(learner.judged, learner.shown));
  }
}

function refresh(delay = 0) {
  outdated = true;
  averaging.abort();
  dim();
  $("#status").textContent = "Running…";
  clearTimeout(timer);
  timer = setTimeout(() => {
    timer = null;
    if (!busy) work();
  }, delay);
}

async function work() {
  busy = true;
  while (outdated && timer === null) {
    outdated = false;
    saveState();
    await update().catch((error) => error instanceof Outdated || reportError(error));
  }
  busy = false;
  if (outdated) return;
  const failed = [...document.querySelectorAll(".error")].some((each) => each.textContent);
  $("#status").textContent = failed ? "Stopped by an error" : "Up to date";
}

// The answer, unless the controls have moved since the question.
function askInTime(path, request, signal) {
  return ask(path, request, signal).finally(() => {
    if (outdated) throw new Outdated();
  });
}

// Do a step, and show its error in `place`. The result says whether it succeeded.
async function attempt(place, step) {
  try {
    await step();
    place.textContent = "";
    return true;
  } catch (error) {
    if (error instanceof Outdated) throw error;
    place.textContent = error.message;
    return false;
  }
}

async function update() {
  if (!(await attempt($("#mistake"), readDesign))) return;

  // What is quick comes first: the figures of one run, then the means over runs, and then the references.
  const ran = [];
  for (const learner of learners) {
    const reference = isCurrent(learner) && learner.shown.reference;
    if (await attempt($(".error", learner.section), () => show(learner, reference))) ran.push(learner);
  }
  $("#status").textContent = "Averaging over runs…";
  for (const learner of ran) await attempt($(".error", learner.section), () => judge(learner));
  for (const learner of ran.filter((each) => $("#reference").checked && each.hasModel && !each.shown.reference)) {
    $("#status").textContent = "Drawing the reference…";
    await attempt($(".error", learner.section), () => show(learner, true).then(() => judge(learner)));
  }
}

async function readDesign() {
  const design = $("#design").value;
  $("#doubts").textContent = "";
  const { about, table, cues: all, cues_by_default, warnings } = await askInTime("design", { design });
  const name = $("#builtin").value;
  $("#about h2").textContent = name;
  $("#about summary .note").textContent =
    menu.designs[name]?.text === design ? menu.designs[name].group : "Edited, so no published result applies";
  $("#story").innerHTML = about; // the server has escaped the user's text
  $("#table").innerHTML = table;
  cuesByDefault = cues_by_default;
  $("#doubts").textContent = warnings.join("\n");
  tabled = design;
  showCues(all);
  dim();
}

// The server draws a reference only while it is asked about, so to stop asking is to cancel it.
async function awaitReference(section, settings, question) {
  const line = $(".progress", section);
  try {
    for (let answer; !(answer = await question("reference", settings)).done; ) {
      line.hidden = false;
      $("span", line).textContent = answer.text;
      if (answer.share === null) $("progress", line).removeAttribute("value");
      else $("progress", line).value = answer.share;
    }
  } finally {
    line.hidden = true;
  }
}

async function show(learner, reference) {
  const { section } = learner;
  const settings = wanted(learner, reference);
  if (reference) await awaitReference(section, settings, askInTime);
  const result = await askInTime("run", settings);

  // Everything is fetched before anything is shown, so the page never mixes two sets of parameters.
  const frames = Object.entries(result.figures).map(([name, words]) => figureFrame(learner, name, words));
  const width = figureWidth(section);
  const drawings = new Map();
  for (const frame of frames.filter((each) => each.open)) {
    const request = { ...settings, name: frame.dataset.name, width };
    if (frame.drawn !== JSON.stringify(request)) drawings.set(frame, [request, await askInTime("figure", request)]);
  }
  drawings.forEach(([request, svg], frame) => draw(frame, request, svg, result.file_stem));
  for (const frame of frames.filter((each) => !each.open)) erase(frame);
  $(".figures", section).replaceChildren(...frames);
  $("h2", section).textContent = result.title;
  showDownloads(section, settings, result);
  learner.shown = settings;
  dim();
}

async function judge(learner) {
  const settings = learner.shown;
  if (same(learner.judged, settings)) return;
  averaging = new AbortController();
  $(".summary", learner.section).innerHTML = await askInTime("claims", settings, averaging.signal);
  learner.judged = settings;
  dim();
}

// In inches. It is measured on an empty frame, since there may be no figure yet.
function figureWidth(section) {
  const probe = $(".figures", section).appendChild(make("div"));
  const ems = probe.clientWidth / parseFloat(getComputedStyle(section).fontSize);
  probe.remove();
  return Math.min(20, Math.max(5, ems / EMS_PER_INCH));
}

function figureFrame({ section, folded }, name, { title, caption }) {
  const frame = $(`details[data-name="${CSS.escape(name)}"]`, section) ?? copy("#figure");
  frame.dataset.name = name;
  frame.open = !folded.has(name);
  $("span", frame).textContent = $("img", frame).alt = title;
  $(".note", frame).textContent = caption;
  $("summary", frame).onclick = () => {
    if (frame.open) folded.add(name);
    else folded.delete(name);
    saveState();
    if (!frame.open) refresh();
  };
  return frame;
}

function draw(frame, request, svg, stem) {
  erase(frame);
  frame.drawn = JSON.stringify(request);
  $("img", frame).src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  $("button", frame).onclick = (event) => {
    event.preventDefault();
    event.stopPropagation();
    download(`${stem}_${frame.dataset.name}.svg`, svg);
  };
}

// A folded figure is not kept up to date, so it must not be there when it is unfolded.
function erase(frame) {
  URL.revokeObjectURL($("img", frame).src);
  $("img", frame).removeAttribute("src");
  frame.drawn = $("button", frame).onclick = null;
}

function showDownloads(section, settings, { tables, command, script, design_file, file_stem }) {
  const table = async (name) => {
    if (settings.reference) await awaitReference(section, settings, ask);
    return ask("table", { ...settings, name });
  };
  const offer = (label, text, file = `${file_stem}_${label}`) => {
    const onclick = () => attempt($(".error", section), async () => download(file, await text()));
    return make("button", { textContent: label, onclick });
  };
  const buttons = [...tables.map((name) => offer(`${name}.csv`, () => table(name))), offer("command.sh", () => script)];
  if (design_file) buttons.push(offer(design_file, () => settings.design, design_file));
  $(".downloads", section).replaceChildren("Download", ...buttons);
  $("pre", section).textContent = command;
}

// The address

function saveState() {
  const design = $("#builtin").value;
  writeAddress({
    design,
    text: $("#design").value === menu.designs[design]?.text ? null : $("#design").value,
    order: $("#order").value,
    seed: $("#seed").value,
    reference: $("#reference").checked,
    cues,
    learners: [...learners],
    open: Object.fromEntries(PARTS.map((part) => [part, $(`#${part}`).open])),
  });
}

function restoreState() {
  const state = readAddress(menu);
  const design = state.text === null ? state.design : designs.adopt(state.design, state.text);
  showDesigns(design);
  $("#design").value = designs.text(design);
  for (const part of PARTS) $(`#${part}`).open = state.open[part];
  $("#order").value = state.order;
  $("#seed").value = state.seed;
  $("#reference").checked = state.reference;
  $("#link").textContent = state.doubts.join("\n");
  cues = state.cues;
  learners.forEach(removeLearner);
  state.learners.forEach(addLearner);
}

// Starting up

$("#builtin").onchange = () => chooseDesign($("#builtin").value);
$("#gallery").append(...gallery(menu.designs, chooseDesign));
$("#delete").onclick = deleteDraft;
for (const part of PARTS) $(`#${part}`).ontoggle = saveState;
$("#design").oninput = () => {
  showDesigns(designs.edit($("#builtin").value, $("#design").value));
  refresh(TYPING);
};
$("#add").append(...optionGroups(menu.learners));
$("#add").onchange = () => {
  addLearner(atDefaults($("#add").value));
  $("#add").value = "";
};
$("#order").onchange = $("#reference").onchange = () => refresh();
$("#seed").oninput = () => refresh(TYPING);
$("#cues").onchange = chooseCues;
document.oninput = ({ target }) => target.type === "range" || saveState(); // a slider would do so too often
window.onresize = () => refresh(300);
window.onhashchange = restoreState;
restoreState();
