// Filters and links. The address holds the state: #findings?severity=error, or the id of one item.
const form = one(".filters");
const items = all("[data-facets]").map((element) => ({
  element,
  facets: JSON.parse(element.dataset.facets),
  words: `${one("summary", element).textContent} ${element.dataset.words}`.toLowerCase(),
}));
const wanted = () => [...new FormData(form)].filter(([, value]) => value.trim());
const passes = (item, [facet, value]) =>
  facet === "text" ? value.toLowerCase().split(/\s+/).every((word) => item.words.includes(word)) : item.facets[facet].includes(value);

function filter() {
  const tests = wanted();
  for (const item of items) item.element.hidden = !tests.every((test) => passes(item, test));
  for (const select of all("select", form)) {
    const others = items.filter((item) => tests.every((test) => test[0] === select.name || passes(item, test)));
    const counts = new Map();
    others.flatMap((item) => item.facets[select.name]).forEach((value) => counts.set(value, (counts.get(value) ?? 0) + 1));
    for (const option of [...select.options].slice(1)) option.textContent = `${option.value} (${counts.get(option.value) ?? 0})`;
  }
  for (const group of all(".group")) {
    group.hidden = !one("[data-facets]:not([hidden])", group);
    if (tests.length) group.open = true;
  }
  document.body.classList.toggle("is-filtered", tests.length > 0);
  const shown = items.filter((item) => !item.element.hidden).length;
  const by = tests.map(([facet, value]) => (facet === "text" ? `“${value}”` : `${facet} ${value}`)).join(", ");
  one("#filtered").hidden = !tests.length;
  one("#filtered span").textContent = `Filtered by ${by}: ${shown} of ${items.length} ${form.dataset.noun} are shown.`;
}

function setFilters(query) {
  for (const control of form.elements) {
    const value = query.get(control.name) ?? "";
    // A link from an earlier report may ask for what this one lacks, and must then show nothing.
    if (control.options && ![...control.options].some((option) => option.value === value)) control.add(new Option(value, value));
    control.value = value;
  }
  filter();
}

function remember() {
  const query = new URLSearchParams(wanted()).toString();
  history.replaceState(null, "", `#${form.dataset.section}${query && "?"}${query}`);
}

// A finding that has gained or lost a column since, or has been merged with others, answers to its rule and table.
function find(id) {
  const known = (wish) => all("[data-aliases]").find((element) => element.dataset.aliases.split(" ").includes(wish));
  return document.getElementById(id) ?? known(id) ?? known(id.split(".").slice(0, 2).join("."));
}

function follow() {
  const [id, query] = location.hash.slice(1).split("?");
  const target = id && find(id);
  one("#gone").hidden = !id || Boolean(target);
  all(".linked").forEach((element) => element.classList.remove("linked"));
  if (!target) return;
  if (form && (query || id === form.dataset.section || target.closest("[hidden]"))) setFilters(new URLSearchParams(query));
  for (let details = target.closest("details"); details; details = details.parentElement.closest("details")) details.open = true;
  if (target.matches("details")) target.classList.add("linked");
  target.scrollIntoView();
}

if (form) {
  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    filter();
    remember();
  });
  one("#filtered button").addEventListener("click", () => {
    setFilters(new URLSearchParams());
    remember();
  });
  filter();
}
addEventListener("hashchange", follow);
addEventListener("click", (event) => event.target.closest("a[href]")?.hash === location.hash && follow());
follow();
