const VIEW_ORDER = ["CC", "MLO"];

function loadDrawn({ picture }) {
  return new Promise((resolve) => {
    if (!picture) return resolve(null);
    const script = element("script", { src: `${FILES}/${picture}.js` });
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.drawn ?? null);
    };
    document.head.append(script);
  });
}

// Like views hang back to back, the right breast on the left: CC, then MLO, then any others. A retake gets a further pair.
function pairsOf(panels) {
  const nameOf = (panel) => panel.view.view ?? "";
  const order = (name) => VIEW_ORDER.indexOf(name) + 1 || VIEW_ORDER.length + 1;
  const names = [...new Set(panels.map(nameOf))].sort((a, b) => order(a) - order(b) || a.localeCompare(b));
  return names.flatMap((name) => {
    const [left, right] = [true, false].map((way) => panels.filter((one) => nameOf(one) === name && one.facesLeft === way));
    return Array.from({ length: Math.max(left.length, right.length) }, (_, index) => ({
      name: name || "Pair",
      panels: [left[index], right[index]].filter(Boolean),
    }));
  });
}

// The open exam. `hanging` is 0 for all its views, or the number of one pair.
const viewer = {
  node: byId("views"),
  entry: null,
  pairs: [],
  shown: [],
  hanging: 0,
  alone: null,
  contrast: 1,
  brightness: 1,

  async open(entry) {
    this.entry = entry;
    this.node.setAttribute("aria-busy", true);
    const views = entry ? PAGE.exams[entry.exam] : [];
    const drawn = await Promise.all(views.map(loadDrawn));
    if (entry !== this.entry) return; // The user has paged on meanwhile.
    const panels = views.map((view, index) => new Panel(view, drawn[index]));
    for (const index of entry?.focus ?? []) panels[index].node.classList.add("focus");
    // The name changes together with the pictures, so that it never stands above another woman's.
    byId("name").textContent = byId("name").title = entry?.name ?? "Nothing to show";
    byId("detail").textContent = byId("detail").title = entry?.detail ?? "";
    this.pairs = pairsOf(panels);
    this.hang(0);
    this.node.setAttribute("aria-busy", false);
  },

  hang(hanging, alone = null) {
    this.hanging = (hanging + this.pairs.length + 1) % (this.pairs.length + 1);
    this.alone = alone;
    const pairs = alone ? [{ panels: [alone] }] : this.hanging ? [this.pairs[this.hanging - 1]] : this.pairs;
    this.shown = pairs.flatMap((pair) => pair.panels);
    this.node.style.setProperty("--pairs", pairs.length > 4 ? 3 : Math.min(pairs.length, 2) || 1);
    this.node.replaceChildren(...pairs.map((pair) => element("div", { class: "pair" }, ...pair.panels.map((one) => one.node))));
    const names = this.pairs.length > 1 ? ["All views", ...this.pairs.map((pair) => pair.name)] : [];
    byId("hangings").replaceChildren(
      ...names.map((name, index) => toggleButton(name, null, !alone && index === this.hanging, () => this.hang(index))),
    );
    for (const panel of this.shown) panel.reset();
    this.place();
    this.showTicks();
  },

  single(panel) {
    this.hang(this.hanging, this.alone ? null : panel);
  },

  // All views are shown at one scale, so that sizes can be compared.
  place() {
    const fits = this.shown.flatMap(({ node, sizeMm }) => [node.clientWidth / sizeMm[0], node.clientHeight / sizeMm[1]]);
    for (const panel of this.shown) panel.place(0.97 * Math.min(...fits));
  },

  changeWindow(across, down) {
    this.contrast *= Math.exp(across / 400);
    this.brightness *= Math.exp(-down / 400);
    this.node.style.setProperty("--window", `brightness(${this.brightness}) contrast(${this.contrast})`);
  },

  reset() {
    this.contrast = this.brightness = 1;
    this.node.style.removeProperty("--window");
    this.hang(this.hanging);
  },

  toggleLayer(layer) {
    const button = document.querySelector(`[data-layer="${layer}"]`);
    button?.setAttribute("aria-pressed", this.node.classList.toggle(`show-${layer}`));
  },

  showTicks() {
    for (const { node, box, view } of this.shown) if (box) box.checked = node.classList.toggle("ticked", ticks.has(view));
  },
};
new ResizeObserver(() => viewer.place()).observe(viewer.node);
