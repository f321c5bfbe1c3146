const GUTTER = 104, AXIS = 20, LANE = 16, TALLEST = 340, MOST_ARROWS = 600, NARROWEST = 16;

function unpack(text, Type) {
  return new Type(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);
}

/** One lane per core and pipe. Times are in cycles, and only the lanes in view are drawn. */
class Timeline {
  constructor(section) {
    const data = JSON.parse(section.querySelector("script").textContent);
    Object.assign(this, data, {
      section,
      start: unpack(data.start, Float64Array),
      length: unpack(data.length, Float32Array),
      label: unpack(data.label, Int32Array),
      source: unpack(data.source, Int32Array),
      kind: unpack(data.kind, Uint8Array),
      scroller: section.querySelector(".lanes"),
      canvas: section.querySelector("canvas"),
      left: 0,
      span: data.cycles || 1,
    });
    this.laneOf = new Int32Array(this.start.length);
    this.tracks.forEach((track, lane) => {
      track.activity = unpack(track.activity, Uint8Array);
      this.laneOf.fill(lane, track.first, track.last);
    });
    const whole = AXIS + this.tracks.length * LANE;
    this.height = Math.min(whole, TALLEST);
    this.scroller.style.height = this.canvas.style.height = `${this.height}px`;
    this.canvas.nextElementSibling.style.height = `${whole - this.height}px`;
    this.scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    this.draw();
  }

  get scale() { return (this.canvas.clientWidth - GUTTER) / this.span; }
  x(time) { return GUTTER + (time - this.left) * this.scale; }
  y(lane) { return AXIS + lane * LANE - this.scroller.scrollTop; }
  end(row) { return this.start[row] + this.length[row]; }
  us(cycles) { return `${(cycles / this.mhz).toFixed(3)} us`; }
  timeAt(x) { return this.left + Math.max(x - GUTTER, 0) / this.scale; }
  laneAt(y) { return Math.floor((y - this.y(0)) / LANE); }

  zoom(factor, fixed = this.left + this.span / 2) {
    const span = Math.min(Math.max(this.span * factor, NARROWEST), this.cycles || 1);
    this.show(fixed - ((fixed - this.left) * span) / this.span, span);
  }

  show(left, span = this.span) {
    this.span = span;
    this.left = Math.max(0, Math.min(left, this.cycles - span));
    this.draw();
  }

  /** The track's first row that ends at or after this time. */
  search(track, time) {
    let low = track.first, high = track.last;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.end(middle) < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  rowsIn(track, from, to) {
    const rows = [];
    for (let row = this.search(track, from); row < track.last && this.start[row] <= to; row++) {
      rows.push(row);
    }
    return rows;
  }

  /** The row at this time, or else one within two pixels. A set takes no time, so it comes last. */
  rowAt(track, time) {
    const near = this.rowsIn(track, time - 2 / this.scale, time + 2 / this.scale);
    return (
      near.find((row) => this.start[row] <= time && time <= this.end(row)) ??
      near.find((row) => this.length[row] > 0) ??
      near[0]
    );
  }

  /** Pans and scrolls no further than is needed to show a row. */
  reveal(row) {
    const { scroller } = this, top = this.laneOf[row] * LANE;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + LANE + AXIS - this.height));
    const outside = this.end(row) <= this.left || this.start[row] >= this.left + this.span;
    this.show(outside ? this.start[row] - this.span / 4 : this.left);
  }

  draw() {
    const { canvas } = this, width = canvas.clientWidth, ratio = devicePixelRatio;
    if (width <= GUTTER) return;
    [canvas.width, canvas.height] = [width * ratio, this.height * ratio];
    const pen = (this.pen = canvas.getContext("2d")), styles = getComputedStyle(canvas);
    this.colour = (name) => styles.getPropertyValue(`--${name}`);
    pen.scale(ratio, ratio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const lanes = [...this.tracks.keys()].filter((n) => this.y(n) > 0 && this.y(n) < this.height);
    const waits = lanes.flatMap((lane) => this.drawLane(lane)).filter((r) => this.source[r] >= 0);
    if (waits.length <= MOST_ARROWS) waits.forEach((row) => this.drawArrow(row));
    if (this.selected !== undefined) this.drawSelection(this.selected);
    this.fill("card", 0, 0, GUTTER, this.height);
    lanes.forEach((lane) => this.drawName(lane, width));
    this.drawAxis(width);
    this.section.querySelector("output").textContent =
      `${this.us(this.left)} to ${this.us(this.left + this.span)}`;
    this.ondraw?.();
  }

  fill(colour, x, y, width, height, alpha = 1) {
    Object.assign(this.pen, { fillStyle: this.colour(colour), globalAlpha: alpha });
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  write(colour, text, x, y) {
    this.pen.fillStyle = this.colour(colour) || colour;
    this.pen.fillText(text, x, y);
  }

  /** Returns the rows in view. The scalar unit has no rows for the time that it spends issuing. */
  drawLane(lane) {
    const track = this.tracks[lane], y = this.y(lane);
    const rows = this.rowsIn(track, this.left, this.left + this.span);
    const crowded = rows.length > this.canvas.clientWidth / 2;
    const coarse = crowded && this.binCycles * this.scale < 12;
    this.drawActivity(track, y, coarse || track.pipe === "S" ? 0 : track.detailEnds ?? Infinity);
    if (!coarse) rows.forEach((row) => this.drawRow(row, track.pipe, y, crowded));
    return rows;
  }

  drawActivity(track, y, from) {
    track.activity.forEach((busy, bin) => {
      const left = Math.round(this.x(Math.max(bin * this.binCycles, from, this.left)));
      const right = Math.round(this.x(Math.min((bin + 1) * this.binCycles, this.left + this.span)));
      const height = ((LANE - 3) * busy) / 255;
      if (left < right) this.fill(track.pipe, left, y + LANE - 1 - height, right - left, height, 0.8);
    });
  }

  drawRow(row, pipe, y, crowded) {
    const left = Math.max(this.x(this.start[row]), GUTTER);
    const width = this.x(Math.min(this.end(row), this.left + this.span)) - left;
    if (this.kind[row] === this.wait) {
      this.fill(pipe, left, y + LANE / 2, width, 1, 0.5);
    } else if (this.kind[row] !== this.set) {
      this.fill(pipe, left, y + 2, width > 4 ? width - 1 : Math.max(width, crowded ? 0 : 1), LANE - 3);
      const { name } = this.labels[this.label[row]];
      if (width > 24 && this.pen.measureText(name).width + 8 < width) {
        this.write("white", name, left + 4, y + LANE / 2 + 1);
      }
    }
  }

  drawSelection(row) {
    const left = Math.max(this.x(this.start[row]), 0), y = this.y(this.laneOf[row]);
    const right = Math.min(this.x(this.end(row)), 2 * this.canvas.clientWidth);
    Object.assign(this.pen, { strokeStyle: this.colour("text"), lineWidth: 2 });
    this.pen.strokeRect(left - 1, y + 1, right - left + 2, LANE - 1);
    this.pen.lineWidth = 1;
  }

  /** Only a row that was held up gets an arrow. A unit flag is set before its work has ended. */
  drawArrow(row) {
    const { pen } = this, source = this.source[row];
    if (this.kind[row] !== this.wait || this.length[row] * this.scale < 3) return;
    const setAt = Math.min(this.end(source), this.end(row));
    const [x0, y0] = [this.x(setAt), this.y(this.laneOf[source]) + LANE / 2];
    const [x1, y1] = [this.x(this.end(row)), this.y(this.laneOf[row]) + LANE / 2];
    const angle = Math.atan2(y1 - y0, x1 - x0);
    Object.assign(pen, { strokeStyle: this.colour("text"), globalAlpha: 0.75 });
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    for (const barb of [angle - 0.5, angle + 0.5]) {
      pen.moveTo(x1, y1);
      pen.lineTo(x1 - 5 * Math.cos(barb), y1 - 5 * Math.sin(barb));
    }
    pen.stroke();
    pen.globalAlpha = 1;
  }

  drawName(lane, width) {
    const { core, pipe } = this.tracks[lane], y = this.y(lane);
    if (core !== this.tracks[lane - 1]?.core) {
      this.fill("rule", 0, y, width, 1);
      this.write("text", core, 0, y + LANE / 2 + 1);
    }
    this.write(pipe, pipe, 58, y + LANE / 2 + 1);
  }

  drawAxis(width) {
    this.fill("card", 0, 0, width, AXIS);
    const least = 90 / this.scale / this.mhz, power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((n) => n * power).find((each) => each >= least);
    for (let n = Math.ceil(this.left / this.mhz / step); this.x(n * step * this.mhz) < width; n++) {
      const x = Math.round(this.x(n * step * this.mhz));
      this.fill("faint", x, 4, 1, AXIS - 4, 0.5);
      const text = `${Number((n * step).toPrecision(10))} us`;
      if (x + 4 + this.pen.measureText(text).width < width) this.write("faint", text, x + 4, AXIS / 2);
    }
  }
}
