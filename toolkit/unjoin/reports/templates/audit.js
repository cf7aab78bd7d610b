// The page reads fully without this script, which adds filtering, copying and highlighting.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

const SHOWN_PER_RULE = 3;
for (const run of new Set(all(".finding.note").map((finding) => finding.dataset.run))) {
  const rest = all(`[data-run="${run}"]`).slice(SHOWN_PER_RULE);
  if (rest.length < 2) continue;
  const button = Object.assign(document.createElement("button"), {className: "unfold", textContent: `${rest.length} more like this`});
  rest[0].before(button);
  rest.forEach((finding) => (finding.hidden = true));
  button.addEventListener("click", () => {
    rest.forEach((finding) => (finding.hidden = false));
    button.remove();
  });
}
const unfold = () => all(".unfold").forEach((button) => button.click());

const filter = document.getElementById("filter");
if (filter) {
  filter.hidden = false;
  filter.addEventListener("input", () => {
    unfold();
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const finding of all(".finding")) {
      finding.hidden = !words.every((word) => finding.dataset.words.toLowerCase().includes(word));
    }
    document.getElementById("unmatched").hidden = all(".finding").some((finding) => !finding.hidden);
  });
}

for (const button of navigator.clipboard ? all(".copy") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1200);
  });
}

for (const box of all(".box")) {
  const light = (on) => {
    for (const arrow of all(".arrow", box.ownerSVGElement)) {
      arrow.classList.toggle("lit", on && [arrow.dataset.child, arrow.dataset.parent].includes(box.dataset.name));
    }
  };
  box.addEventListener("mouseenter", () => light(true));
  box.addEventListener("mouseleave", () => light(false));
}

const openTarget = () => document.querySelector("details:target")?.setAttribute("open", "");
addEventListener("hashchange", openTarget);
addEventListener("beforeprint", () => {
  unfold();
  all(".finding, .design").forEach((details) => (details.open = true));
});
openTarget();
