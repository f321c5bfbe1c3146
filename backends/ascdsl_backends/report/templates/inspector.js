const ZOOM_STEP = 0.7, PAN_STEP = 0.2, LONGEST_CLICK = 3, MARGIN = 8;

/** Strings among the children become text, and never markup. */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** The mouse and the keyboard on a Timeline: the tooltip, and the selected instruction. */
class Inspector {
  constructor(section) {
    this.timeline = new Timeline(section);
    this.tip = section.querySelector(".tip");
    this.panel = section.querySelector(".selection");
    this.timeline.ondraw = () => this.updateTip();
    addEventListener("scroll", () => this.updateTip());
    addEventListener("keydown", (event) => this.press(event));
    for (const button of section.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.timeline.zoom(Number(button.dataset.zoom));
    }
    this.listenToPointer();
  }

  listenToPointer() {
    const { timeline } = this, { canvas } = timeline;
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const factor = Math.exp(Math.max(-50, Math.min(event.deltaY, 50)) / 120);
      timeline.zoom(factor, timeline.timeAt(event.offsetX));
    };
    canvas.onpointerdown = (event) => {
      [this.pointer, this.dragged] = [event, 0];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const moved = event.clientX - (this.pointer ?? event).clientX;
      this.pointer = event;
      if (!canvas.hasPointerCapture(event.pointerId)) return this.updateTip();
      this.dragged += Math.abs(moved);
      timeline.show(timeline.left - moved / timeline.scale);
    };
    canvas.onpointerleave = () => {
      this.pointer = undefined;
      this.updateTip();
    };
    canvas.onclick = (event) => {
      if (this.dragged <= LONGEST_CLICK) this.select(this.under(event)?.row);
    };
    canvas.ondblclick = () => this.showSource();
  }

  /** Zooming and panning also work while the pointer is over the timeline. */
  press(event) {
    const { timeline } = this, { selected, span, left } = timeline;
    const focused = document.activeElement === timeline.scroller, pointed = this.under(this.pointer);
    if (event.ctrlKey || event.metaKey || event.altKey || !(focused || pointed)) return;
    const middle = selected === undefined ? NaN : timeline.start[selected] + timeline.length[selected] / 2;
    const fixed = middle >= left && middle <= left + span ? middle : pointed?.time;
    const viewing = {
      w: () => timeline.zoom(ZOOM_STEP, fixed),
      s: () => timeline.zoom(1 / ZOOM_STEP, fixed),
      a: () => timeline.show(left - span * PAN_STEP),
      d: () => timeline.show(left + span * PAN_STEP),
    };
    const selecting = {
      arrowleft: () => this.moveAlong(-1),
      arrowright: () => this.moveAlong(1),
      home: () => this.moveAlong(-Infinity),
      end: () => this.moveAlong(Infinity),
      arrowup: () => this.moveAcross(-1),
      arrowdown: () => this.moveAcross(1),
      r: () => this.select(this.releaser(selected) ?? selected),
      enter: () => this.showSource(),
    };
    const key = event.key.toLowerCase(), action = viewing[key] ?? (focused && selecting[key]);
    if (!action) return;
    event.preventDefault();
    action();
    if (selecting[key] && key !== "enter") this.panel.scrollIntoView({ block: "nearest" });
  }

  moveAlong(step) {
    const { tracks, laneOf, selected } = this.timeline;
    if (selected === undefined) return this.moveAcross(1);
    const { first, last } = tracks[laneOf[selected]];
    this.select(Math.max(first, Math.min(selected + step, last - 1)));
  }

  /** To the same time on the next lane that has rows. It begins with the first row in view. */
  moveAcross(step) {
    const { timeline } = this, { tracks, selected } = timeline, begins = selected === undefined;
    const time = begins ? timeline.left : timeline.start[selected] + timeline.length[selected] / 2;
    let lane = begins ? timeline.laneAt(AXIS) : timeline.laneOf[selected] + step;
    while (tracks[lane] && tracks[lane].first === tracks[lane].last) lane += step;
    const track = tracks[lane];
    if (track) this.select(Math.min(timeline.search(track, time), track.last - 1));
  }

  select(row) {
    const { timeline, panel } = this;
    timeline.selected = row;
    panel.hidden = row === undefined;
    if (panel.hidden) return timeline.draw();
    panel.replaceChildren(...this.describe(row));
    timeline.reveal(row);
  }

  showSource() {
    const { places, labels, label, selected } = this.timeline;
    const anchor = selected !== undefined && places[labels[label[selected]].places[0]].anchor;
    if (anchor) go(anchor);
  }

  /** A barrier names no row: it passes when the last work of its core ends. */
  releaser(row) {
    const { timeline } = this, { tracks, laneOf, source, kind, length } = timeline;
    if (source[row] >= 0) return source[row];
    const own = tracks[laneOf[row]], end = timeline.end(row);
    if (kind[row] !== timeline.wait || !length[row] || own.pipe !== "S") return undefined;
    const slack = 0.01 + length[row] * 1e-6;
    return tracks
      .filter((track) => track.core === own.core && track !== own)
      .flatMap((track) => timeline.rowsIn(track, end - slack, end))
      .find((other) => length[other] > 0 && timeline.end(other) <= end + slack);
  }

  describe(row) {
    const { timeline } = this, waits = timeline.kind[row] === timeline.wait;
    const [start, length] = [timeline.start[row], timeline.length[row]].map((n) => timeline.us(n));
    const times = timeline.length[row]
      ? `${waits ? "idle" : "busy"} for ${length} from ${start}`
      : `${waits ? "passes without waiting " : ""}at ${start}`;
    const lines = [element("div", element("b", this.name(row)), `: ${times}`), this.where(row)];
    const releaser = this.releaser(row);
    if (releaser !== undefined) {
      const title = element("b", this.name(releaser));
      lines.push(element("div", waits ? "Released by " : "Follows ", title), this.where(releaser));
    } else if (waits && timeline.length[row] && timeline.tracks.some((t) => t.detailEnds !== null)) {
      lines.push(element("div", "What released it is not in the timeline."));
    }
    return lines;
  }

  name(row) {
    const { tracks, laneOf, labels, label } = this.timeline, { core, pipe } = tracks[laneOf[row]];
    return `${labels[label[row]].name} on ${core}, pipe ${pipe}`;
  }

  /** Its line, and then the lines that called it. */
  where(row) {
    const { places, labels, label } = this.timeline;
    const parts = labels[label[row]].places.flatMap((number, depth) => {
      const { where, text, anchor } = places[number];
      const link = anchor ? Object.assign(element("a", where), { href: `#${anchor}` }) : where;
      return depth ? [depth > 1 ? ", from " : ", called from ", link] : [link, " ", element("code", text)];
    });
    return element("div", ...parts);
  }

  /** What lies at a pointer's position now, after any pan, zoom or scroll. */
  under(pointer) {
    const { timeline } = this, box = timeline.canvas.getBoundingClientRect();
    const x = pointer?.clientX - box.left, y = pointer?.clientY - box.top;
    const track = timeline.tracks[timeline.laneAt(y)], time = timeline.timeAt(x);
    if (!(track && x >= GUTTER && x <= box.width && y >= AXIS && y <= box.height)) return undefined;
    return { track, time, row: timeline.rowAt(track, time) };
  }

  updateTip() {
    const { tip, pointer, timeline } = this, pointed = this.under(pointer);
    tip.hidden = !pointed;
    if (!pointed) return;
    const { track, time, row } = pointed;
    if (row === undefined) {
      const busy = Math.round((track.activity[Math.floor(time / timeline.binCycles)] ?? 0) / 2.55);
      tip.textContent = `${track.core}, pipe ${track.pipe}: ${busy}% busy around ${timeline.us(time)}`;
    } else {
      tip.replaceChildren(...this.describe(row));
    }
    const { clientWidth, clientHeight } = document.documentElement, below = pointer.clientY + 16;
    const fits = below + tip.offsetHeight + MARGIN <= clientHeight;
    const left = Math.min(pointer.clientX + 12, clientWidth - tip.offsetWidth - MARGIN);
    tip.style.left = `${Math.max(left, 0)}px`;
    tip.style.top = `${fits ? below : Math.max(pointer.clientY - tip.offsetHeight - MARGIN, 0)}px`;
  }
}
