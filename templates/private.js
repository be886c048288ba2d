// What a labelling config cannot do. Only the private Label Studio has this script.

document.body.classList.add("labeler-script");

// "Label All Tasks" stores this. Without it, a colleague's link to the screen goes by the list's order.
localStorage["dm:labelstream:mode"] ??= "all";

const NO_KEY = "∅";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const annotation = () => window.Htx.annotationStore.selected;
const tag = (name) => annotation().names.get(name);
const options = (name) => tag(name)?.tiedChildren ?? [];
const marks = () => annotation().regionStore.regions;
const picked = (mark, name) =>
  mark.results.find((result) => result.from_name.name === name)?.selectedLabels[0];
const hasLabels = () => options("aspect").some((option) => option.hotkey !== NO_KEY);

function lackOf(mark) {
  if (!tag("category")) return null;
  if (!picked(mark, "category")) return "category";
  return hasLabels() && !picked(mark, "aspect") ? "label" : null;
}

// Label Studio shows only one tag's label on a mark. Show its category too, and what it lacks.
function nameMarks() {
  if (!document.querySelector(".labeler-categories")) return;
  for (const mark of marks()) {
    const last = mark._spans?.at(-1);
    if (!last) continue;
    const names = hasLabels() ? ["aspect", "category"] : ["category"];
    last.dataset.names = names.map((name) => picked(mark, name)?.value ?? "?").join(" · ");
    if (lackOf(mark)) last.dataset.lacks = lackOf(mark);
    else delete last.dataset.lacks;
    const isTwin = (x) => x !== mark && x.startOffset === mark.startOffset && x.endOffset === mark.endOffset;
    for (const span of mark._spans) span.toggleAttribute("data-twin", marks().some(isTwin));
  }
}
new MutationObserver(nameMarks).observe(document.body, {
  subtree: true,
  attributeFilter: ["data-label"],
});

// Label Studio keeps a mark selected once a key has changed it, so the key that is meant for the
// next words would change it again. Let go of it, and let Alt+. carry on from it.
let lastMark = null;
let isLettingGo = false;
function finishLettingGo() {
  const mark = isLettingGo && annotation().highlightedNode;
  isLettingGo = false;
  if (!mark || lackOf(mark)) return;
  lastMark = mark.id;
  annotation().unselectAll();
}

// The newest that was drawn, or else the first that was given.
function markWithoutCategory() {
  const lacking = marks().filter((mark) => lackOf(mark) === "category");
  return lacking.findLast((mark) => mark.origin === "manual") ?? lacking[0];
}

// Just before Label Studio acts on the key of a label or category, or on a click on it.
function beforePicking(option, event) {
  const canDraw = Boolean(document.querySelector(".labeler-if-selected"));
  const isForNextWords = canDraw && (tag("aspect").isSelected || !hasLabels());
  let mark = annotation().highlightedNode;
  let isDone = canDraw;
  if (!mark && option.parent.name === "category" && !isForNextWords && markWithoutCategory()) {
    annotation().selectArea((mark = markWithoutCategory()));
    isDone = true;
  }
  if (!mark) return;
  // Label Studio would take it off a mark that has it already.
  if (picked(mark, option.parent.name) === option) event.stopPropagation();
  // It learns what a selected mark has a moment late, which is too late for a quick typist.
  else option.parent.unselectAll();
  isLettingGo = isDone;
  setTimeout(finishLettingGo);
}

addEventListener(
  "click",
  (event) => {
    const button = event.target.closest?.(".labeler-work .lsf-label");
    if (!button) return;
    const name = button.closest(".labeler-categories") ? "category" : "aspect";
    beforePicking(options(name)[all(".lsf-label", button.closest(".lsf-labels")).indexOf(button)], event);
  },
  true,
);

// An aspect that no words name: its label and category are picked as for a mark, then Enter.
function tickPicked() {
  const [label, category] = ["aspect", "category"].map((x) => options(x).findIndex((y) => y.selected));
  if (category < 0 || (label < 0 && hasLabels()) || annotation().highlightedNode) return;
  tick(all(".labeler-topic")[category], Math.max(label, 0));
  annotation().unselectAll();
}

// A sentence project has no marks: a category's key opens it, and a label's key answers.
function answerByKey(pressed) {
  const open = document.querySelector(".labeler-open");
  const label = "12345678qwer".indexOf(pressed);
  const keyed = all(".labeler-topic-key").find((key) => key.textContent === pressed);
  open?.classList.remove("labeler-open");
  if (keyed) keyed.closest(".labeler-topic").classList.add("labeler-open");
  else if (open && label >= 0) tick(open, label);
}

function tick(topic, label) {
  if (topic?.checkVisibility()) all("input:not(.labeler-former *)", topic)[label]?.click();
}

addEventListener(
  "keydown",
  (event) => {
    if (!document.querySelector(".labeler-work") || event.target.matches?.("input, textarea")) return;
    finishLettingGo(); // a quick typist's next key can come before the timer
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
    // By its code, as Label Studio goes, which also sends a digit again for one of the number pad.
    const isCharacter = event.keyCode >= 48 && event.keyCode <= 90;
    const pressed = (event.shiftKey ? "⇧+" : "") + String.fromCharCode(event.keyCode).toLowerCase();
    if (isPlain && isCharacter) {
      const option = [...options("aspect"), ...options("category")].find((x) => x.hotkey === pressed);
      if (option) beforePicking(option, event);
      answerByKey(pressed);
    }
    if (isPlain && event.key === "Enter") tickPicked();
    if (event.altKey && event.code === "Period" && !annotation().highlightedNode) {
      const mark = annotation().areas.get(lastMark);
      if (mark) annotation().selectArea(mark);
    }
    // While the config greys Submit out, its key waits too.
    const submit = document.querySelector("[aria-label^=Submit], [aria-label=submit]");
    const isWaiting = submit && getComputedStyle(submit).pointerEvents === "none";
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && isWaiting) {
      event.stopPropagation();
    }
  },
  true,
);

// An open page never reads the config again, and so would miss a change of the scheme. Look
// whenever a post opens, which is when a reload costs the annotator nothing.
const configs = new Map();
let lastTask = null;
setInterval(async () => {
  const project = location.pathname.match(/\/projects\/(\d+)\/data/)?.[1];
  const task = document.querySelector(".labeler-work") && window.Htx.task?.id;
  if (!project || !task || task === lastTask) return;
  lastTask = task;
  const reply = await fetch(`/api/projects/${project}/?include=id,label_config`);
  const config = reply.ok && (await reply.json()).label_config;
  if (config && !configs.has(project)) configs.set(project, config);
  if (config && config !== configs.get(project)) location.reload();
}, 200);

// A selection grows to whole words. In a script without spaces the browser can only guess them.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
const modify = Selection.prototype.modify;
let isUnspaced = false;
addEventListener("mouseup", () => (isUnspaced = UNSPACED.test(getSelection())), true);
Selection.prototype.modify = function (action, direction, unit) {
  modify.call(this, action, direction, unit === "word" && isUnspaced ? "character" : unit);
};
