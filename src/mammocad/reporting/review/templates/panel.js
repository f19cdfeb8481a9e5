// One image with its captions. `drawn` is what reporting/review/pictures.py wrote for it, or null.
class Panel {
  constructor(view, drawn) {
    Object.assign(this, { view, drawn, labels: [] });
    const wallIsRight = Boolean(drawn) && drawn.box[0] > drawn.box[2];
    // A right breast hangs on the left of the screen and faces left, whichever way its file has it.
    this.facesLeft = view.side ? view.side === "R" : wallIsRight;
    this.mirrored = Boolean(drawn) && this.facesLeft !== wallIsRight;
    this.node = element("div", { class: `panel ${this.facesLeft ? "faces-left" : ""}` }, drawn && this.picture(), ...this.captions());
    this.reset();
  }

  get sizeMm() {
    const [wall, top, front, bottom] = this.drawn?.box ?? [0, 0, 0, 0];
    return [Math.abs(front - wall), bottom - top].map((length) => length * (this.drawn?.pixel_mm ?? 0));
  }

  picture() {
    const { size, heat, findings, lesions } = this.drawn;
    const whole = { x: -0.5, y: -0.5, width: size[0], height: size[1], preserveAspectRatio: "none" };
    const described = ({ kind, score, malignancy }) =>
      `${kind} ${formatted(score)}${malignancy == null ? "" : ` · cancer ${formatted(malignancy)}`}`;
    const outlines = [
      ...lesions.map((one) => this.outline(one.outline, "truth", one.label)),
      ...findings.filter((one) => one.marked).map((one) => this.outline(one.outline, "marked", described(one))),
      ...findings.filter((one) => !one.marked).map((one) => this.outline(one.outline, "unmarked", described(one), formatted(one.score))),
    ].reverse();
    this.layers = shape(
      "g",
      {},
      shape("image", { ...whole, class: "tissue", href: `${FILES}/${this.view.picture}.jpg` }),
      heat && shape("image", { ...whole, class: "heat", href: heat }),
      ...outlines,
    );
    const canvas = shape("svg", {}, this.layers, ...this.labels.map((label) => label.node));
    canvas.addEventListener("wheel", (event) => this.zoomAt(event), { passive: false });
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => event.buttons === 1 && this.drag(event);
    canvas.ondblclick = () => viewer.single(this);
    return canvas;
  }

  outline(points, layer, description, text = description) {
    if (text) this.labels.push({ node: shape("text", { class: layer }, text), points, below: layer === "truth" });
    return shape("polygon", { class: `${layer} ${points.length < 3 ? "point" : ""}`, points: points.join(" ") }, shape("title", {}, description));
  }

  captions() {
    const { view, drawn } = this;
    const name = [view.side, view.view].filter(Boolean).join(" ");
    const notes = [!view.side && "side unknown", ...view.notes, this.mirrored && "mirrored", drawn?.upside_down && "turned over"];
    const problem = view.error ?? (!drawn && `Its picture is missing. Keep the folder ${FILES} beside this page.`);
    const file = { class: "file faint", title: view.file, ...(view.link && { href: view.link, target: "_blank" }) };
    this.box = view.exclusion && element("input", { type: "checkbox", onchange: () => ticks.toggle([view]) });
    const top = element(
      "div",
      { class: `caption top ${view.flagged ? "flagged" : ""}` },
      element("strong", {}, name),
      view.score !== undefined && element("span", { class: "score" }, `breast ${formatted(view.breast_score)}`),
      view.score !== undefined && element("span", { class: "faint" }, `this view ${formatted(view.score)}`),
      "cancer" in view && element("span", { class: `label ${view.cancer ? "cancer" : ""}` }, `labelled ${view.cancer ? "cancer" : "negative"}`),
    );
    const bottom = element(
      "div",
      { class: "caption bottom" },
      element("span", { class: "faint" }, notes.filter(Boolean).join(" · ")),
      this.box && element("label", {}, this.box, "Exclude"),
      element(view.link ? "a" : "span", file, element("bdi", { dir: "ltr" }, view.file)),
    );
    return [problem && element("p", { class: "message error" }, problem), top, bottom];
  }

  reset() {
    Object.assign(this, { zoom: 1, shiftX: 0, shiftY: 0 });
  }

  zoomAt(event) {
    event.preventDefault();
    const zoom = Math.min(16, Math.max(1, this.zoom * 1.25 ** -Math.max(-1, Math.min(1, event.deltaY / 60))));
    const { left, top } = this.node.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    this.shiftX = x - ((x - this.shiftX) * zoom) / this.zoom;
    this.shiftY = y - ((y - this.shiftY) * zoom) / this.zoom;
    this.zoom = zoom;
    if (zoom === 1) this.reset();
    this.place();
  }

  drag({ shiftKey, movementX, movementY }) {
    if (shiftKey) return viewer.changeWindow(movementX, movementY);
    this.shiftX += movementX;
    this.shiftY += movementY;
    this.place();
  }

  // The chest wall lies at the panel's inner edge. `pixelsPerMm` is shared by the panels that hang together.
  place(pixelsPerMm = this.pixelsPerMm) {
    if (!this.drawn) return;
    this.pixelsPerMm = pixelsPerMm;
    const { clientWidth: width, clientHeight: height } = this.node;
    const [wall, top, , bottom] = this.drawn.box;
    const scale = pixelsPerMm * this.drawn.pixel_mm;
    const margin = this.node.parentNode.children.length > 1 ? 0 : (width - this.sizeMm[0] * pixelsPerMm) / 2;
    const matrix = new DOMMatrix()
      .translate(this.shiftX, this.shiftY)
      .scale(this.zoom)
      .translate(this.facesLeft ? width - margin : margin, height / 2)
      .scale(this.mirrored ? -scale : scale, this.drawn.upside_down ? -scale : scale)
      .translate(-wall, -(top + bottom) / 2);
    this.layers.setAttribute("transform", matrix);
    this.placeLabels(matrix, width);
  }

  // A label that would cover a more important one waits until zooming makes room.
  placeLabels(matrix, width) {
    const placed = [];
    for (const { node, points, below } of this.labels) {
      const shown = points.map(([x, y]) => matrix.transformPoint({ x, y }));
      const [xs, ys] = [shown.map((point) => point.x), shown.map((point) => point.y)];
      const [centre, half] = [(Math.min(...xs) + Math.max(...xs)) / 2, 3.7 * node.textContent.length];
      const x = centre < 0 || centre > width ? centre : Math.max(half, Math.min(width - half, centre));
      const y = below ? Math.max(...ys) + 15 : Math.min(...ys) - 6;
      const covers = placed.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 13);
      if (!covers) placed.push({ x, y, half });
      filled(node, { x, y, visibility: covers ? "hidden" : "visible" }, []);
    }
  }
}
