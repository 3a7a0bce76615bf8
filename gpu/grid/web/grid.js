// Runs a grid, and shows it.

const CENSUS_MILLISECONDS = 500; // between two counts of a running grid, which each read it back

class Grid {
  static async open(gl, build) {
    return new Grid(await Gpu.open(gl, build));
  }

  constructor(gpu) {
    Object.assign(this, { gpu, cells: new Cells(gpu) });
    this.viewport = new Viewport(byId("view"), this);
    const { name, width, signed } = design.registers.find((each) => each.name === design.shown);
    this.brush = new Control(byId("brush"), { name: "Draw with", width, signed, start: 2n ** BigInt(width) - 1n }, () => {});
    byId("brush").hidden = width === 1;
    this.controls = design.inputs.map((port) => new Control(byId("inputs"), port, () => {}));
    this.readouts = design.registers.map((register) => {
      const readout = element("span");
      byId("cell").append(element("p", { className: "control" }, element("span", {}, register.name), readout));
      return { register, readout };
    });
    byId("size").textContent = `${design.width} x ${design.height}, ${design.boundary}`;
    for (const [id, draw] of [["clear", () => 0], ["scatter", () => Math.random() * 2 ** 32]]) {
      byId(id).onclick = () => {
        this.cells.fill(name, draw);
        this.isCounted = false;
        this.show();
      };
    }
    this.reset();
  }

  reset() {
    this.gpu.reset();
    for (const control of this.controls) control.reset();
    [this.count, this.isCounted] = [design.steps, false];
  }

  advance(count) {
    const { inputs, passes } = this.gpu.build;
    for (const { signal, bits } of this.controls) this.gpu.put(inputs[`input/${signal.name}`], 0, bits);
    for (let step = 0; step < count; step++) {
      for (const draws of passes) {
        this.gpu.run(draws);
        this.gpu.swap();
      }
    }
    [this.count, this.isCounted] = [this.count + count, false];
  }

  wait() {
    const gl = this.gpu.gl;
    // Only a readback waits for the GPU, and one pixel of the screen is the least.
    this.gpu.aim([]);
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
  }

  paint(x, y, erases) {
    this.cells.set(design.shown, x, y, erases ? 0n : this.brush.bits);
    this.isCounted = false;
  }

  toggle(x, y) {
    this.paint(x, y, this.cells.get(design.shown, x, y) === this.brush.bits);
  }

  // A register, [y][x].
  read(name) {
    const register = design.registers.find((each) => each.name === name);
    return register && Array.from({ length: design.height }, (_, y) =>
      Array.from({ length: design.width }, (_, x) => numberOf(register, this.cells.get(name, x, y))));
  }

  census() {
    byId("population").textContent = this.cells.population(design.shown).toLocaleString("en");
    const broken = design.checks.filter(({ register }) => this.cells.population(register));
    notify("verdict", broken.map(({ name }) => `Check failed: ${name}`).join(". "));
    [this.isCounted, this.countedAt] = [true, performance.now()];
  }

  show(isRunning = this.isRunning) {
    this.isRunning = isRunning;
    this.gpu.run(this.gpu.build.view, this.viewport.uniforms());
    if (isRunning && performance.now() - this.countedAt < CENSUS_MILLISECONDS) return;
    if (!this.isCounted) this.census();
    const [x, y] = this.viewport.cursor;
    notify("cursor", `x ${x}, y ${y}`);
    for (const { register, readout } of this.readouts) readout.textContent = numberOf(register, this.cells.get(register.name, x, y));
  }
}

startPage(byId("view"), "step", Grid.open);
