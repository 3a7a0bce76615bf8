// Which part of a grid the canvas shows, and the pointers and keys that move it or draw on it.

const MOST_SCALE = 96; // pixels to a cell's side
const ZOOM = 1.5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Viewport {
  pointers = new Map(); // the last place of each that is down, in pixels from the middle
  isFitted = true;

  // `grid` has paint(x, y, erases), toggle(x, y) and show().
  constructor(canvas, grid) {
    Object.assign(this, { canvas, grid, sides: [design.width, design.height] });
    this.cursor = this.sides.map((side) => side >> 1);
    const on = (target, type, handle) => target.addEventListener(type, (event) => {
      handle(event);
      grid.show();
    }, { passive: false });
    on(canvas, "pointerdown", (event) => this.press(event));
    on(canvas, "pointermove", (event) => this.drag(event));
    on(canvas, "lostpointercapture", (event) => this.release(event));
    on(canvas, "contextmenu", (event) => event.preventDefault());
    on(canvas, "keydown", (event) => this.key(event));
    on(canvas, "wheel", (event) => {
      event.preventDefault();
      this.zoom(ZOOM ** clamp(-event.deltaY / (event.deltaMode ? 3 : 100), -1, 1), this.pixelOf(event));
    });
    on(byId("in"), "click", () => this.zoom(ZOOM));
    on(byId("out"), "click", () => this.zoom(1 / ZOOM));
    on(byId("fit"), "click", () => (this.isFitted = true));
    on(window, "resize", () => {});
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get fittingScale() {
    return Math.min(...this.size.map((pixels, axis) => pixels / this.sides[axis]), MOST_SCALE);
  }

  // Sizes the canvas for the next draw, and gives that draw's uniforms.
  uniforms() {
    if (this.isFitted) [this.scale, this.centre] = [this.fittingScale, this.sides.map((side) => side / 2)];
    const [width, height] = this.size.map((pixels) => Math.round(pixels * devicePixelRatio));
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    return { screen: [width, height], centre: this.centre, scale: this.scale * devicePixelRatio, cursor: this.cursor };
  }

  pixelOf(event) {
    const box = this.canvas.getBoundingClientRect();
    return [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
  }

  pointOf(pixel) {
    return pixel.map((offset, axis) => this.centre[axis] + offset / this.scale);
  }

  // Moves the grid until one of its points lies under a pixel.
  pin(point, pixel) {
    this.centre = point.map((at, axis) => clamp(at - pixel[axis] / this.scale, 0, this.sides[axis]));
    this.isFitted = false;
  }

  zoom(factor, from = [0, 0], to = from) {
    const point = this.pointOf(from);
    this.scale = clamp(this.scale * factor, this.fittingScale / 2, MOST_SCALE);
    this.pin(point, to);
  }

  // Puts the cursor under a pixel, and says whether there is a cell.
  aim(pixel) {
    const cell = this.pointOf(pixel).map(Math.floor);
    const isInside = cell.every((at, axis) => at >= 0 && at < this.sides[axis]);
    if (isInside) this.cursor = cell;
    return isInside;
  }

  stroke(from, to) {
    const parts = Math.ceil((2 * Math.hypot(to[0] - from[0], to[1] - from[1])) / this.scale) || 1;
    for (let part = 0; part <= parts; part++) {
      const pixel = from.map((start, axis) => start + ((to[axis] - start) * part) / parts);
      if (this.aim(pixel)) this.grid.paint(...this.cursor, this.tool === "erase");
    }
  }

  press(event) {
    const pixel = this.pixelOf(event), chosen = document.querySelector("[name=tool]:checked").value;
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, pixel);
    this.tool = this.pointers.size > 1 || event.button === 1 ? "move" : event.button === 2 ? "erase" : chosen;
    // A finger may be the first of a pinch, so it draws only once it moves or lifts.
    if (this.tool !== "move" && event.pointerType !== "touch") this.stroke(pixel, pixel);
  }

  release(event) {
    const pixel = this.pointers.get(event.pointerId);
    if (pixel && this.tool !== "move" && event.pointerType === "touch") this.stroke(pixel, pixel);
    this.pointers.delete(event.pointerId);
  }

  drag(event) {
    const from = this.pointers.get(event.pointerId), to = this.pixelOf(event);
    if (!from) {
      this.aim(to);
      return;
    }
    const [, other] = [...this.pointers].find(([id]) => id !== event.pointerId) ?? [];
    const apart = (pixel) => Math.hypot(pixel[0] - other[0], pixel[1] - other[1]) || 1;
    const between = (pixel) => pixel.map((at, axis) => (at + other[axis]) / 2);
    this.pointers.set(event.pointerId, to);
    if (other) this.zoom(apart(to) / apart(from), between(from), between(to));
    else if (this.tool === "move") this.zoom(1, from, to);
    else this.stroke(from, to);
  }

  key(event) {
    const arrow = ARROWS[event.key], factor = { "+": ZOOM, "=": ZOOM, "-": 1 / ZOOM }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(arrow || factor || event.key === "Enter")) return;
    event.preventDefault();
    if (arrow) {
      const cells = event.shiftKey ? 10 : 1;
      this.cursor = this.cursor.map((at, axis) => clamp(at + cells * arrow[axis], 0, this.sides[axis] - 1));
    }
    const point = this.cursor.map((at) => at + 0.5), pixel = point.map((at, axis) => (at - this.centre[axis]) * this.scale);
    if (pixel.some((offset, axis) => Math.abs(offset) > this.size[axis] / 2)) this.pin(point, [0, 0]);
    else if (factor) this.zoom(factor, pixel);
    if (event.key === "Enter") this.grid.toggle(...this.cursor);
  }
}
