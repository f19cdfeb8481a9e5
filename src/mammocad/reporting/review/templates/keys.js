const KEYS = {
  arrowdown: () => list.step(1),
  arrowup: () => list.step(-1),
  j: () => list.step(1),
  k: () => list.step(-1),
  pagedown: () => list.step(10),
  pageup: () => list.step(-10),
  home: () => list.select(0),
  end: () => list.select(Infinity),
  arrowright: () => viewer.hang(viewer.hanging + 1),
  arrowleft: () => viewer.hang(viewer.hanging - 1),
  f: () => viewer.toggleLayer("marked"),
  a: () => viewer.toggleLayer("unmarked"),
  h: () => viewer.toggleLayer("heat"),
  t: () => viewer.toggleLayer("truth"),
  0: () => viewer.reset(),
  "/": () => byId("search").select(),
  "?": () => byId("help").showModal(),
};

if (PAGE.exclude_command) {
  // Keys tick what is on the screen, which lags the list for a moment.
  const framed = () => viewer.shown.filter((panel) => panel.node.classList.contains("focus"));
  KEYS.x = () => ticks.toggle(framed().map((panel) => panel.view));
  KEYS.l = () => list.choose(list.listing + 1);
  KEYS.s = () => byId("save").click();
  for (let number = 1; number <= 9; number++) KEYS[number] = () => ticks.toggle([viewer.shown[number - 1]?.view]);
  byId("save").onclick = () => ticks.save();
  ticks.restore();
}

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("aside input")) {
    if (["Enter", "Escape"].includes(event.key)) event.target.blur();
    return;
  }
  const action = KEYS[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
};

for (const button of document.querySelectorAll("[data-layer]")) {
  button.setAttribute("aria-pressed", false);
  button.onclick = () => viewer.toggleLayer(button.dataset.layer);
}
byId("search").oninput = byId("lowest").oninput = () => list.filter();
byId("previous").onclick = KEYS.k;
byId("next").onclick = KEYS.j;
byId("help-button").onclick = KEYS["?"];
viewer.toggleLayer("marked");
viewer.toggleLayer("truth");
list.start();
