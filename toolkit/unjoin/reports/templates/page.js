// The page reads whole without its scripts. This one copies, downloads and prints.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector, root = document) => root.querySelector(selector);
const make = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);
const textOf = (pre) => (pre.dataset.exact ? JSON.parse(pre.dataset.exact) : pre.textContent);

for (const button of navigator.clipboard ? all(".copy") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(textOf(button.previousElementSibling));
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1200);
  });
}

for (const button of all(".download")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const pre = one("pre", document.getElementById(button.dataset.from) ?? button.closest("details"));
    const href = URL.createObjectURL(new Blob([textOf(pre)], {type: "application/octet-stream"}));
    make("a", {href, download: button.dataset.file}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
}

let openedToPrint = [];
addEventListener("beforeprint", () => {
  openedToPrint = all("details:not([open])");
  openedToPrint.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => openedToPrint.forEach((details) => (details.open = false)));
