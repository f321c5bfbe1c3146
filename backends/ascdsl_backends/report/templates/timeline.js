"use strict";

const GUTTER = 104, AXIS = 20, LANE = 16, TALLEST = 340, MOST_ARROWS = 600, NARROWEST = 16;

function unpack(text, Type) {
  return new Type(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);
}

function showSource(article, place) {
  for (const row of article.querySelectorAll("[data-line]")) {
    if (row.classList.toggle("marked", row.dataset.line === place)) {
      row.scrollIntoView({ block: "center" });
    }
  }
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
      tip: section.querySelector(".tip"),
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
    this.listen();
    this.draw();
  }

  listen() {
    const { canvas, scroller } = this;
    for (const button of this.section.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.zoom(Number(button.dataset.zoom));
    }
    scroller.onscroll = () => this.draw();
    scroller.onkeydown = ({ key }) => {
      if (key === "w" || key === "s") this.zoom(key === "w" ? 0.7 : 1 / 0.7, this.pointed);
      if (key === "a" || key === "d") this.show(this.left + this.span / (key === "a" ? -5 : 5));
    };
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(Math.max(-50, Math.min(event.deltaY, 50)) / 120), this.timeAt(event));
    };
    canvas.onpointerdown = () => (this.dragged = 0);
    canvas.onpointermove = (event) => {
      this.pointed = this.timeAt(event);
      this.describe(event);
      if (!event.buttons) return;
      this.dragged += Math.abs(event.movementX);
      this.show(this.left - event.movementX / this.scale);
    };
    canvas.onpointerenter = () => scroller.focus({ preventScroll: true });
    canvas.onpointerleave = () => (this.tip.hidden = true);
    canvas.onclick = (event) => {
      const row = this.rowAt(event);
      if (row === undefined || this.dragged > 3) return;
      const [, file, line] = this.labels[this.label[row]];
      showSource(this.section.closest("article"), `${file}:${line}`);
    };
    new ResizeObserver(() => this.draw()).observe(scroller);
  }

  get scale() { return (this.canvas.clientWidth - GUTTER) / this.span; }
  x(time) { return GUTTER + (time - this.left) * this.scale; }
  y(lane) { return AXIS + lane * LANE - this.scroller.scrollTop; }
  end(row) { return this.start[row] + this.length[row]; }
  us(cycles) { return `${(cycles / this.mhz).toFixed(3)} us`; }
  timeAt(event) { return this.left + Math.max(event.offsetX - GUTTER, 0) / this.scale; }
  trackAt(event) { return this.tracks[Math.floor((event.offsetY - this.y(0)) / LANE)]; }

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

  rowAt(event) {
    const track = this.trackAt(event), time = this.timeAt(event), reach = 2 / this.scale;
    const near = track ? this.rowsIn(track, time - reach, time + reach) : [];
    return near.find((row) => this.start[row] <= time && time <= this.end(row)) ?? near[0];
  }

  describe(event) {
    const track = this.trackAt(event), row = this.rowAt(event), { tip } = this;
    tip.hidden = !track || event.offsetX < GUTTER || event.offsetY < AXIS;
    if (tip.hidden) return;
    if (row === undefined) {
      const busy = track.activity[Math.floor(this.timeAt(event) / this.binCycles)] ?? 0;
      tip.textContent = `${track.core} ${track.pipe}: ${Math.round(busy / 2.55)}% busy around here`;
    } else {
      const [name, file, line, text] = this.labels[this.label[row]];
      const times = `${this.us(this.length[row])} from ${this.us(this.start[row])}`;
      tip.textContent = `${name}: ${times}\n${file.split(/[\\/]/).pop()}:${line}  ${text}`;
    }
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 16}px`;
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
    this.fill("card", 0, 0, GUTTER, this.height);
    lanes.forEach((lane) => this.drawName(lane, width));
    this.drawAxis(width);
    this.section.querySelector("output").textContent =
      `${this.us(this.left)} to ${this.us(this.left + this.span)}`;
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
      const [name] = this.labels[this.label[row]];
      if (width > 24 && this.pen.measureText(name).width + 8 < width) {
        this.write("white", name, left + 4, y + LANE / 2 + 1);
      }
    }
  }

  /** Only a row that was held up gets an arrow. */
  drawArrow(row) {
    const { pen } = this, source = this.source[row];
    if (this.kind[row] !== this.wait || this.length[row] * this.scale < 3) return;
    const [x0, y0] = [this.x(this.end(source)), this.y(this.laneOf[source]) + LANE / 2];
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
      this.write("faint", `${Number((n * step).toPrecision(10))} us`, x + 4, AXIS / 2);
    }
  }
}

function showLaunch(chosen) {
  document.querySelectorAll(".launch").forEach((article, index) => {
    article.hidden = index !== chosen;
    const section = article.querySelector(".timeline");
    if (section && !article.hidden) section.timeline ??= new Timeline(section);
  });
}

const picker = document.querySelector("nav select");
picker?.addEventListener("change", () => showLaunch(picker.selectedIndex));
for (const link of document.querySelectorAll("[data-place]")) {
  link.onclick = (event) => {
    event.preventDefault();
    showSource(link.closest("article"), link.dataset.place);
  };
}
showLaunch(picker?.selectedIndex ?? 0);
