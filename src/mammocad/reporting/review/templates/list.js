const ROW_PIXELS = 52;
const TICKED = "Ticked";

const viewsOf = (entry) => PAGE.exams[entry.exam];
const focusOf = (entry) => entry.focus.map((index) => viewsOf(entry)[index]);
const hasTag = (entry, tag) => (tag === TICKED ? viewsOf(entry).some(ticks.has) : entry.tags.includes(tag));

// The filtered entries. Only the rows in sight exist, so the length of the list costs nothing.
const list = {
  node: byId("list"),
  listing: 0,
  chosenTags: new Set(),
  entries: [],
  current: 0,

  // The address holds the list and the rank, so that reloading keeps the place.
  start() {
    for (const { entries } of PAGE.listings) entries.forEach((entry, index) => (entry.rank = index + 1));
    const [listing, rank] = location.hash.slice(1).split("-").map(Number);
    const firstFilled = Math.max(0, PAGE.listings.findIndex(({ entries }) => entries.length));
    this.choose(PAGE.listings[listing - 1] ? listing - 1 : firstFilled, rank);
  },

  choose(listing, rank = 1) {
    this.listing = listing % PAGE.listings.length;
    byId("note").textContent = PAGE.listings[this.listing].note;
    byId("listings").hidden = PAGE.listings.length === 1;
    byId("listings").replaceChildren(
      ...PAGE.listings.map(({ name, entries }, index) =>
        toggleButton(name, entries.length, index === this.listing, () => this.choose(index)),
      ),
    );
    this.filter(rank);
  },

  filter(rank = this.entries[this.current]?.rank) {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const lowest = byId("lowest").valueAsNumber;
    const textOf = (entry) =>
      (entry.text ??= [entry.name, entry.detail.split(" · ")[0], ...viewsOf(entry).map((view) => view.file)].join("\n").toLowerCase());
    this.entries = PAGE.listings[this.listing].entries.filter(
      (entry) =>
        (!lowest || entry.score >= lowest) &&
        [...this.chosenTags].every((tag) => hasTag(entry, tag)) &&
        words.every((word) => textOf(entry).includes(word)),
    );
    byId("rows").style.height = `${this.entries.length * ROW_PIXELS}px`;
    this.showTags();
    this.select(this.entries.findIndex((entry) => entry.rank === rank));
  },

  showTags() {
    const toggle = (tag) => {
      if (!this.chosenTags.delete(tag)) this.chosenTags.add(tag);
      this.filter();
    };
    const buttons = [...PAGE.tags, TICKED].map((tag) => {
      const count = PAGE.listings[this.listing].entries.filter((entry) => hasTag(entry, tag)).length;
      return (count || this.chosenTags.has(tag)) && toggleButton(tag, count, this.chosenTags.has(tag), () => toggle(tag));
    });
    byId("tags").replaceChildren(...buttons.filter(Boolean));
  },

  select(position) {
    const count = this.entries.length;
    this.current = Math.max(0, Math.min(count - 1, position));
    const [entry, top] = [this.entries[this.current], this.current * ROW_PIXELS];
    this.node.scrollTop = Math.min(top, Math.max(this.node.scrollTop, top + ROW_PIXELS - this.node.clientHeight));
    byId("position").textContent = count ? `${(this.current + 1).toLocaleString("en")} of ${count.toLocaleString("en")}` : "";
    byId("previous").disabled = this.current === 0;
    byId("next").disabled = this.current >= count - 1;
    this.draw();
    if (entry !== viewer.entry) viewer.open(entry);
    // Browsers limit how often the address may change, and a held key would pass that.
    clearTimeout(this.addressTimer);
    if (entry) this.addressTimer = setTimeout(() => history.replaceState(null, "", `#${this.listing + 1}-${entry.rank}`), 150);
  },

  step(rows) {
    this.select(this.current + rows);
  },

  draw() {
    const first = Math.max(0, Math.floor(this.node.scrollTop / ROW_PIXELS) - 5);
    const inSight = this.entries.slice(first, first + Math.ceil(this.node.clientHeight / ROW_PIXELS) + 10);
    byId("rows").replaceChildren(...inSight.map((entry, index) => this.row(entry, first + index)));
  },

  row(entry, position) {
    const attributes = {
      class: `row ${entry.flagged ? "flagged" : ""} ${focusOf(entry).some(ticks.has) ? "ticked" : ""}`,
      role: "option",
      "aria-selected": position === this.current,
      style: `top: ${position * ROW_PIXELS}px`,
      title: entry.name,
      onclick: () => this.select(position),
    };
    return element(
      "div",
      attributes,
      element("span", { class: "rank faint" }, entry.score === undefined ? "!" : String(entry.rank)),
      element("b", {}, entry.name),
      element("span", { class: "score" }, formatted(entry.score)),
      element("small", { class: "faint" }, entry.detail),
      element("span", { class: "meter", style: `--share: ${100 * (entry.score ?? 0)}%` }),
    );
  },

  showTicks() {
    this.showTags();
    this.draw();
  },
};
list.node.onscroll = () => list.draw();
new ResizeObserver(() => list.draw()).observe(list.node);
