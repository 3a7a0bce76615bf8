// Reads and writes the cells of a grid in its buffers. A column is one cell, or `span` of them.

function countBits(word) {
  let count = 0;
  for (; word; word &= word - 1) count++;
  return count;
}

class Cells {
  constructor(gpu) {
    this.gpu = gpu;
    ({ span: this.span, columns: this.columns } = gpu.build);
  }

  // The fields of a register's one part; or, where cells are sliced, of each of its bits.
  parts(name) {
    return this.gpu.build.registers[`cell/${name}`];
  }

  // The fields and the item of one cell.
  place(name, x, y) {
    const parts = this.parts(name), within = x % this.span;
    const fields = this.span === 1 ? parts[0] : parts.map((plane) => ({ ...plane[within >> 5], shift: x & 31, width: 1 }));
    return [fields, y * this.columns + Math.floor(x / this.span)];
  }

  get(name, x, y) {
    return this.gpu.get(...this.place(name, x, y));
  }

  set(name, x, y, bits) {
    this.gpu.put(...this.place(name, x, y), bits);
  }

  // Gives every bit of a register a value from the words that `draw` makes.
  fill(name, draw) {
    for (const part of this.parts(name)) {
      part.forEach(({ buffer, row, shift, width }, index) => {
        const words = this.gpu.buffers[buffer].edit(), { stride } = this.gpu.buffers[buffer];
        for (let item = 0; item < this.columns * design.height; item++) {
          // Past the end of a row, the bits of a column stay 0.
          const cells = design.width - (item % this.columns) * this.span - 32 * index;
          const mask = (2 ** (this.span === 1 ? width : Math.max(0, Math.min(32, cells))) - 1) << shift;
          words[item * stride + row] = (words[item * stride + row] & ~mask) | (draw() & mask);
        }
      });
    }
  }

  // The number of cells in which a register is not 0.
  population(name) {
    const parts = this.parts(name), items = this.columns * design.height;
    const groups = this.span === 1 ? parts : parts[0].map((_, index) => parts.map((plane) => plane[index]));
    let count = 0;
    for (const fields of groups) {
      const occupied = new Int32Array(items);
      for (const { buffer, row, shift, width } of fields) {
        const words = this.gpu.buffers[buffer].image(), { stride } = this.gpu.buffers[buffer], mask = (2 ** width - 1) << shift;
        for (let item = 0; item < items; item++) occupied[item] |= words[item * stride + row] & mask;
      }
      for (const word of occupied) count += this.span === 1 ? word !== 0 : countBits(word);
    }
    return count;
  }
}
