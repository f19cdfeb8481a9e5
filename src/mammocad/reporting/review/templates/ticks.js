// The images that the user has ticked for exclusion. The browser keeps them from one visit to the next.
const ticks = {
  storageKey: `mammocad ticks ${location.pathname}`,
  keys: new Set(),

  has: (view) => Boolean(view.exclusion) && ticks.keys.has(view.exclusion.join("/")),

  toggle(views) {
    const tickable = views.filter((view) => view?.exclusion);
    const change = tickable.every(this.has) ? "delete" : "add";
    for (const view of tickable) this.keys[change](view.exclusion.join("/"));
    this.store();
    this.showCount();
    viewer.showTicks();
    list.showTicks();
  },

  restore() {
    try {
      this.keys = new Set(JSON.parse(localStorage.getItem(this.storageKey)));
    } catch {} // A browser may deny storage to files. The ticks then last until the page is closed.
    this.showCount();
  },

  store() {
    try {
      localStorage.setItem(this.storageKey, JSON.stringify([...this.keys]));
    } catch {}
  },

  views: () => PAGE.exams.flat().filter(ticks.has),

  showCount() {
    const count = this.views().length;
    byId("save").textContent = `Save ${count} ticked image${count === 1 ? "" : "s"}`;
    byId("save").disabled = !count;
  },

  save() {
    const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
    const rows = this.views().map((view) => `${view.exclusion.map(quoted).join(",")},1\n`);
    const href = URL.createObjectURL(new Blob(["dataset,path,exclude\n", ...rows], { type: "text/csv" }));
    element("a", { href, download: "exclusions.csv" }).click();
    byId("saved").showModal();
  },
};
