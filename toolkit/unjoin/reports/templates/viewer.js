// Diagrams: zoom, pan, fit, and one table with its neighbours.
const NARROW = matchMedia("(max-width: 700px)");
const READABLE = 0.8; // the scale below which a diagram opens cropped, and not smaller
const FEW_TABLES = 12;

class Viewer {
  constructor(root) {
    this.root = root;
    [this.stage, this.sheets, this.near, this.select] = [".stage", ".sheets", ".near", "select"].map((part) => one(part, root));
    this.svg = one("svg", root);
    this.arrows = JSON.parse(root.dataset.arrows);
    this.cards = new Map(all(".sheet", this.sheets).map((card) => [card.dataset.table, card]));
    this.asCards = !this.svg || NARROW.matches;
    this.isAutomatic = true;
    one(".tools", root).hidden = false;
    this.listen();
    this.focus(this.asCards && this.cards.size > FEW_TABLES ? this.busiest() : "");
    // Also once it is first shown, since a hidden one has no size.
    new ResizeObserver(() => this.refresh()).observe(root);
  }

  listen() {
    const actions = {
      in: () => this.zoom(this.scale * 1.25),
      out: () => this.zoom(this.scale / 1.25),
      fit: () => this.zoom(this.fitting()),
      swap: () => {
        this.asCards = !this.asCards && !this.select.value;
        this.focus("");
      },
      expand: () => this.expand(!this.root.classList.contains("expanded")),
    };
    this.select.addEventListener("change", () => this.focus(this.select.value));
    this.root.addEventListener("click", ({target}) => {
      const table = target.closest("[data-table]");
      if (target.dataset.do) actions[target.dataset.do]();
      else if (table && !this.wasDragged && getSelection().isCollapsed) this.focus(table.dataset.table);
    });
    this.root.addEventListener("keydown", ({key, target}) => {
      if (key === "Escape") this.select.value ? this.focus("") : this.expand(false);
      else if (target === this.stage) actions[{"+": "in", "=": "in", "-": "out", 0: "fit"}[key]]?.();
    });
    this.root.addEventListener("pointerover", ({target}) => this.light(target.closest("[data-table]")?.dataset.table));
    this.root.addEventListener("pointerleave", () => this.light());
    if (this.stage) this.listenToGestures();
  }

  // A finger pans by the browser's own scrolling. A pinch on a touchpad arrives as the wheel with Ctrl.
  listenToGestures() {
    const {stage} = this;
    stage.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(this.scale * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150), event);
    }, {passive: false});
    stage.addEventListener("pointerdown", (down) => {
      if (down.pointerType !== "mouse" || down.button) return;
      const [left, top, drag] = [stage.scrollLeft + down.clientX, stage.scrollTop + down.clientY, new AbortController()];
      addEventListener("pointermove", (move) => {
        this.wasDragged ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > 4;
        stage.scrollTo(left - move.clientX, top - move.clientY);
      }, {signal: drag.signal});
      addEventListener("pointerup", () => {
        drag.abort();
        setTimeout(() => (this.wasDragged = false));
      }, {signal: drag.signal});
    });
    const spread = ([a, b]) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    let scalePerPixel;
    stage.addEventListener("touchstart", ({touches}) => touches[1] && (scalePerPixel = this.scale / spread(touches)), {passive: true});
    stage.addEventListener("touchmove", ({touches}) => touches[1] && this.zoom(scalePerPixel * spread(touches), touches[0]), {passive: true});
  }

  busiest() {
    const counts = new Map([...this.cards.keys()].map((name) => [name, 0]));
    this.arrows.flatMap(([child, parent]) => [child, parent]).forEach((name) => counts.set(name, counts.get(name) + 1));
    return [...counts].reduce((best, each) => (each[1] > best[1] ? each : best))[0];
  }

  expand(isOn) {
    this.root.classList.toggle("expanded", isOn);
    one("[data-do=expand]", this.root).textContent = isOn ? "Close" : "Expand";
    this.isAutomatic = true;
    this.refresh();
  }

  fitting() {
    const {width, height} = this.svg.viewBox.baseVal;
    const across = this.stage.offsetWidth / width;
    return this.root.classList.contains("expanded") ? Math.min(1.5, across, this.stage.offsetHeight / height) : Math.min(1, across);
  }

  zoom(scale, around) {
    const {stage, svg} = this;
    const frame = stage.getBoundingClientRect(), before = svg.getBoundingClientRect();
    const [x, y] = around ? [around.clientX, around.clientY] : [frame.left + frame.width / 2, frame.top + frame.height / 2];
    this.isAutomatic = false;
    this.resize(Math.max(Math.min(0.25, this.fitting()), Math.min(3, scale)));
    const after = svg.getBoundingClientRect(), growth = after.width / before.width;
    stage.scrollBy(after.left + (x - before.left) * growth - x, after.top + (y - before.top) * growth - y);
  }

  resize(scale) {
    this.scale = scale;
    this.svg.style.width = `${Math.floor(this.svg.viewBox.baseVal.width * scale)}px`;
    this.stage.classList.add("sized");
    one("output", this.root).textContent = `${Math.round(100 * scale)}%`;
  }

  refresh() {
    if (!this.near.hidden) this.connect();
    if (!this.stage?.offsetWidth || !this.isAutomatic) return;
    this.resize(Math.max(READABLE, this.fitting()));
    this.stage.style.setProperty("--height", `${Math.ceil(this.svg.viewBox.baseVal.height * Math.min(1, this.scale)) + 2}px`);
  }

  focus(name) {
    const isDrawn = !name && !this.asCards;
    this.select.value = name;
    this.near.hidden = !name;
    this.sheets.hidden = Boolean(name) || isDrawn;
    if (this.stage) {
      this.stage.hidden = one(".zoom", this.root).hidden = !isDrawn;
      one("[data-do=swap]", this.root).textContent = isDrawn ? "List" : "Diagram";
    }
    if (name) {
      const children = this.arrows.filter(([, parent]) => parent === name).map(([child]) => child);
      const parents = this.arrows.filter(([child]) => child === name).map(([, parent]) => parent);
      this.near.replaceChildren(
        this.lane("children", "Referred to by", children.filter((each) => each !== name)),
        this.lane("chosen", "", [name]),
        this.lane("parents", "Refers to", parents.filter((each) => each !== name)),
      );
    }
    this.refresh();
    if (this.root.getBoundingClientRect().top < 0) this.root.scrollIntoView();
  }

  lane(className, title, names) {
    const lane = make("div", {className});
    if (title && names.length) lane.append(make("h4", {textContent: title}));
    for (const name of new Set(names)) {
      const card = lane.appendChild(this.cards.get(name).cloneNode(true));
      const others = title ? all("li:not(.key, .refers)", card) : [];
      if (title) card.classList.remove("many");
      others.forEach((item) => item.remove());
      if (others.length) one("ul", card).append(make("li", {className: "rest", textContent: `+ ${others.length} more`}));
    }
    return lane;
  }

  // The cards are where the browser has put them, so the arrows are measured.
  connect() {
    one("svg", this.near)?.remove();
    if (NARROW.matches || !this.near.offsetWidth) return;
    const drawn = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
    const svg = this.near.appendChild(drawn("svg"));
    const frame = svg.getBoundingClientRect(), chosen = one(".chosen .sheet", this.near);
    const point = (card, side) => [card.getBoundingClientRect()[side] - frame.left, card.getBoundingClientRect().top - frame.top + 14];
    for (const card of all(".children .sheet, .parents .sheet", this.near)) {
      const [child, parent] = card.closest(".children") ? [card, chosen] : [chosen, card];
      const [[x1, y1], [x2, y2]] = [point(child, "right"), point(parent, "left")];
      const own = this.arrows.filter((arrow) => arrow[0] === child.dataset.table && arrow[1] === parent.dataset.table);
      const [arrow, line, tip] = [svg.appendChild(drawn("g")), drawn("path"), drawn("path")];
      arrow.setAttribute("class", own.some(([, , isDeclared]) => isDeclared) ? "arrow" : "arrow likely");
      line.setAttribute("d", `M${x1},${y1}C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2 - 7},${y2}`);
      tip.setAttribute("d", `M${x2},${y2}l-8,-3.5v7z`);
      tip.setAttribute("class", "tip");
      arrow.append(line, tip);
    }
  }

  light(name) {
    for (const arrow of all(".arrow[data-child]", this.root)) {
      arrow.classList.toggle("lit", [arrow.dataset.child, arrow.dataset.parent].includes(name));
    }
    for (const column of all("[data-goes]", this.root.closest(".change") ?? this.root)) {
      column.classList.toggle("lit", column.dataset.goes === name);
    }
  }
}

all(".viewer").forEach((root) => new Viewer(root));
