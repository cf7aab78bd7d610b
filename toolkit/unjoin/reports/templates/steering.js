// The reader's decisions. Python has written every line that unjoin.toml may need, and this chooses among them.
const steering = JSON.parse(one("#steering").dataset.steering);
const changes = new Map(Object.entries(steering.changes));
const names = new Map(Object.entries(steering.names));
const radios = (change) => all("input[type=radio]", document.getElementById(change));
const verdictOf = (change) => radios(change).find((radio) => radio.checked)?.value ?? "";
const isMoot = (change) => Boolean(changes.get(change).within) && isOff(changes.get(change).within);
const isOff = (change) => verdictOf(change) === "reject" || isMoot(change);
const inputsOf = (key) => all("[data-names]").filter((input) => input.dataset.names === key);
const quoted = (name) => (/^[\w-]+$/.test(name) ? name : JSON.stringify(name.toWellFormed()).replaceAll("\x7f", "\\u007f"));

function problemWith(key, wanted) {
  const name = wanted.get(key), folded = name.toLowerCase();
  if (name === names.get(key).name) return "";
  if (new TextEncoder().encode(name).length > 63) return "A name has at most 63 bytes.";
  if (folded.startsWith("sqlite_") || ["old", "new"].includes(folded)) return "That name is reserved.";
  const isTaken = steering.taken.includes(folded) || [...wanted].some(([other, own]) => other !== key && own.toLowerCase() === folded);
  return isTaken ? "That name is taken." : "";
}

function fileText(wanted, gone) {
  const chosen = steering.lines.flatMap(({text, change, verdict, named}) => {
    if (change) return !isMoot(change) && verdictOf(change) === verdict ? [text] : [];
    if (!named) return [text];
    const isGiven = names.get(named).isChosen || wanted.get(named) !== names.get(named).name;
    return isGiven && !gone.has(named) ? [quoted(wanted.get(named)) + text] : [];
  });
  const tidied = `${chosen.join("\n")}\n`.replace(/^(assume|reject|together) = \[\s*\]\n/gm, "").replace(/^\[tables\..*\]\n+(?=\[|$(?![^]))/gm, "");
  return `${tidied.replace(/\n+(?=\[)/g, (gap, at) => (/(^|\n)#.*$/.test(tidied.slice(0, at)) ? gap : "\n\n")).trim()}\n`;
}

function update() {
  const wanted = new Map([...names].map(([key, {name}]) => {
    const input = inputsOf(key)[0];
    return [key, input.value === input.defaultValue ? name : input.value.trim() || name];
  }));
  const gone = new Set([...changes].filter(([change]) => isOff(change)).flatMap(([, {makes}]) => makes));
  for (const [table, own] of Object.entries(steering.exceptions)) if (own.length && own.every(isOff)) gone.add(table);
  const tally = {accept: 0, reject: 0, "": 0};
  for (const change of changes.keys()) {
    const element = document.getElementById(change), verdict = isMoot(change) ? "moot" : verdictOf(change);
    for (const state of ["accept", "reject", "moot"]) element.classList.toggle(state, state === verdict);
    one(".verdict", element).textContent = {accept: "Accepted", reject: "Rejected", moot: "Rests on a rejected change"}[verdict] ?? "";
    if (verdict !== "moot" && radios(change).length) tally[verdict] += 1;
  }
  let renamed = 0, problems = 0;
  for (const [key, {name}] of names) {
    const problem = gone.has(key) ? "" : problemWith(key, wanted);
    for (const input of inputsOf(key)) {
      input.disabled = gone.has(key);
      input.setAttribute("aria-invalid", Boolean(problem));
      input.nextElementSibling.textContent = problem;
    }
    problems += Boolean(problem);
    renamed += !problem && !gone.has(key) && wanted.get(key) !== name;
  }
  for (const label of all("[data-renamed]").filter((each) => names.has(each.dataset.renamed))) {
    const key = label.dataset.renamed, isRenamed = !gone.has(key) && wanted.get(key) !== names.get(key).name;
    label.dataset.first ??= label.textContent;
    label.textContent = isRenamed ? wanted.get(key) : label.dataset.first;
    // The box was sized for the old name, so a longer one takes the place of the row count and is squeezed.
    if (label.dataset.room) {
      const isLong = isRenamed && label.textContent.length > label.dataset.room;
      label.nextElementSibling.style.display = isLong ? "none" : "";
      label.style.fontSize = isLong ? `${Math.min(12, (one(".body", label.parentNode).width.baseVal.value - 20) / label.textContent.length / 0.61)}px` : "";
    }
  }
  for (const each of all(".change [data-table], .planned [data-table], [data-goes]")) {
    const table = each.dataset.table ?? each.dataset.goes;
    each.classList.toggle("rejected", gone.has(table));
  }
  one("#steering pre").textContent = fileText(wanted, gone);
  one("#steering .download").disabled = problems > 0;
  one("#accept-rest").hidden = !tally[""];
  one("#progress").textContent = ` ${tally.accept + tally.reject}/${tally.accept + tally.reject + tally[""]}`;
  one("#tally").textContent = `${tally.accept} accepted, ${tally.reject} rejected, ${tally[""]} left for later, ${renamed} renamed.` + (problems ? " A new name cannot be used: correct it to download the file." : "");
  one("#replan").hidden = !tally.reject;
  one("#outdated").hidden = !(tally.reject || renamed) || !one(".script");
}

all(".decide").forEach((controls) => (controls.hidden = false));
one("#changes").addEventListener("input", ({target}) => {
  if (target.dataset.names) inputsOf(target.dataset.names).forEach((input) => input === target || (input.value = target.value));
  // The roles of one table are decided together: with only some of them, it would be another table.
  for (const [change, {makes}] of target.type === "radio" && changes.has(target.name) ? changes : []) {
    const isAlike = makes.some((table) => changes.get(target.name).makes.includes(table));
    if (isAlike) radios(change).forEach((radio) => (radio.checked = radio.value === target.value));
  }
  if (target.closest(".decide")) update();
});
one("#accept-rest").addEventListener("click", () => {
  for (const change of changes.keys()) if (!verdictOf(change) && radios(change).length) radios(change)[0].checked = true;
  update();
});
addEventListener("pageshow", update); // by when the browser has restored the controls after a reload
update();
