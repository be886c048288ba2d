// What a labelling config cannot do. Only the private Label Studio has this script.

// Label Studio keeps a mark selected once a key has changed it, so the key that is meant for the
// next words would change it again. Let go of it, and let Alt+. carry on from it.
let lastMark = null;
const annotation = () => window.Htx.annotationStore.selected;
const isChangingMark = () =>
  document.querySelector(".labeler-work:has(.labeler-if-selected) .htx-highlight.__active");

function letGo() {
  if (!annotation().highlightedNode) return;
  lastMark = annotation().highlightedNode.id;
  annotation().unselectAll();
}

addEventListener("click", (event) => {
  if (isChangingMark() && event.target.closest(".lsf-label")) letGo();
});

let isLettingGo = false;
function finishLettingGo() {
  if (isLettingGo) letGo();
  isLettingGo = false;
}

addEventListener(
  "keydown",
  (event) => {
    if (!document.querySelector(".labeler-work")) return;
    finishLettingGo(); // a quick typist's next key can come before the timer
    const pressed = event.code.replace(/^(Digit|Numpad|Key)/, "").toLowerCase();
    const isLabelKey = [...document.querySelectorAll(".lsf-label__hotkey")].some(
      (key) => key.textContent === pressed,
    );
    if (isLabelKey && isChangingMark() && !(event.ctrlKey || event.metaKey || event.altKey)) {
      isLettingGo = true;
      setTimeout(finishLettingGo);
    }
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

// A selection grows to whole words. In a script without spaces the browser can only guess them.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
const modify = Selection.prototype.modify;
let isUnspaced = false;
addEventListener("mouseup", () => (isUnspaced = UNSPACED.test(getSelection())), true);
Selection.prototype.modify = function (action, direction, unit) {
  modify.call(this, action, direction, unit === "word" && isUnspaced ? "character" : unit);
};
