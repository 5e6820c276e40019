// One row per worker, coloured by state. Only the rows in sight are drawn, so their number hardly matters.

const AXIS_HEIGHT = 28;
const MOST_ROWS_HEIGHT = 520;
const FULL_SHARE = 255;
const FEW_WORKERS = 4;

class Timeline {
  constructor(section, view, data) {
    Object.assign(this, { view, data, element: section.querySelector(".lanes") });
    this.rows = this.allRows = withSum(data.timeline);
    this.rowHeight = clamp(Math.floor(MOST_ROWS_HEIGHT / this.rows.length), 16, 36);
    const height = Math.min(this.rows.length * this.rowHeight, MOST_ROWS_HEIGHT) + AXIS_HEIGHT;
    this.element.style.height = `${height}px`;
    this.tooltip = addElement(section, "div", { className: "tooltip", hidden: true });
    this.plot = addTimePlot(this.element, view, {
      height,
      padding: [0, 24, 0, 0],
      legend: { show: false },
      series: [{}, { show: false }],
      scales: { y: { range: [0, 1] } },
      axes: [timeAxis({ side: 0 }), axis(String, { splits: () => [], size: () => gutterOf(this.element) })],
      hooks: { draw: [(plot) => this.draw(plot)] },
    }, [[0, view.wall], [0, 1]]);
    this.filler = addElement(this.element, "div");
    this.filter("");
    this.listen(section);
  }

  listen(section) {
    const { view, element, plot } = this;
    const zooms = { in: () => view.zoom(2), out: () => view.zoom(0.5), all: () => view.show(0, view.wall) };
    const keys = { "+": zooms.in, "=": zooms.in, "-": zooms.out, 0: zooms.all, ArrowLeft: () => view.move(-0.2), ArrowRight: () => view.move(0.2) };
    section.querySelectorAll("[data-zoom]").forEach((button) => button.addEventListener("click", zooms[button.dataset.zoom]));
    section.querySelector("[type=search]")?.addEventListener("input", (event) => this.filter(event.target.value));
    element.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    element.addEventListener("scroll", () => plot.redraw(false));
    plot.over.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      view.zoom(event.deltaY < 0 ? 1.25 : 0.8, plot.posToVal(event.offsetX, "x"));
    });
    plot.over.addEventListener("mousemove", (event) => this.showTooltip(event));
    plot.over.addEventListener("mouseleave", () => (this.tooltip.hidden = true));
    const report = () => (section.querySelector("output").textContent = `${formatMoment(view.start)} to ${formatMoment(view.end)}`);
    view.listeners.push(report);
    report();
  }

  filter(query) {
    this.rows = this.allRows.filter((row) => row.name.toLowerCase().includes(query.toLowerCase()));
    this.filler.style.height = `${Math.max(0, this.rows.length * this.rowHeight - MOST_ROWS_HEIGHT)}px`;
    this.plot.redraw(false, true);
  }

  scrollToWorker(worker) {
    this.element.scrollTop = (this.rows.findIndex((row) => row.worker === worker) - 3) * this.rowHeight;
  }

  draw(plot) {
    const { ctx, bbox } = plot;
    const pitch = this.rowHeight * devicePixelRatio;
    const scrolled = this.element.scrollTop * devicePixelRatio;
    const colours = this.data.states.map((state) => themeColour(state.id));
    ctx.save();
    ctx.beginPath();
    ctx.rect(0, bbox.top, bbox.left + bbox.width + 8, bbox.height);
    ctx.clip();
    const end = Math.min(this.rows.length, (scrolled + bbox.height) / pitch);
    for (let index = Math.floor(scrolled / pitch); index < end; index++) {
      const box = { top: Math.round(bbox.top + index * pitch - scrolled + 2), height: Math.round(pitch * 0.82) };
      this.drawStates(plot, this.rows[index], box, colours);
      this.drawTaskEdges(plot, this.rows[index], box);
      this.drawVeil(plot, this.rows[index], box);
      this.drawLabel(plot, this.rows[index], box);
    }
    ctx.restore();
    this.drawSpans(plot);
  }

  drawStates(plot, row, { top, height }, colours) {
    const { bucket } = this.data.timeline;
    const [start, end] = [Math.max(row.start, this.view.start), Math.min(row.end, this.view.end)];
    for (let index = Math.floor(start / bucket); index * bucket < end; index++) {
      const left = xOf(plot, Math.max(start, index * bucket));
      const width = Math.max(1, xOf(plot, Math.min(end, (index + 1) * bucket)) - left);
      let filled = 0;
      for (const [state, share] of sharesAt(row, index)) {
        const [low, high] = [Math.round(filled * height), Math.round(Math.min(1, (filled += share)) * height)];
        plot.ctx.fillStyle = colours[state];
        plot.ctx.fillRect(left, top + height - high, width, high - low);
      }
    }
  }

  drawTaskEdges(plot, row, { top, height }) {
    plot.ctx.fillStyle = themeColour("page");
    for (const [start, end] of row.tasks) {
      if (xOf(plot, end) - xOf(plot, start) > 12) plot.ctx.fillRect(xOf(plot, end), top, 1, height);
    }
  }

  // Fades what the chosen finding does not explain.
  drawVeil(plot, row, { top, height }) {
    const { finding } = this.view;
    if (!finding) return;
    const concerned = row.worker == null || !finding.workers.length || finding.workers.includes(row.worker);
    const spans = concerned ? [...finding.spans].sort((a, b) => a[0] - b[0]) : [];
    plot.ctx.fillStyle = themeColour("page");
    plot.ctx.globalAlpha = 0.75;
    let reached = 0;
    for (const [start, end] of [...spans, [this.view.wall, this.view.wall]]) {
      if (start > reached) plot.ctx.fillRect(xOf(plot, reached), top, xOf(plot, start) - xOf(plot, reached), height);
      reached = Math.max(reached, end);
    }
    plot.ctx.globalAlpha = 1;
  }

  drawSpans(plot) {
    const thickness = 4 * devicePixelRatio;
    plot.ctx.save();
    plot.ctx.fillStyle = themeColour("accent");
    for (const [start, end] of this.view.finding?.spans ?? []) {
      plot.ctx.fillRect(xOf(plot, start), plot.bbox.top - thickness, xOf(plot, end) - xOf(plot, start), thickness);
    }
    plot.ctx.restore();
  }

  drawLabel(plot, row, { top, height }) {
    const { ctx, bbox } = plot;
    ctx.font = `${12 * devicePixelRatio}px system-ui, sans-serif`;
    ctx.fillStyle = themeColour(row.worker == null ? "quiet" : "ink");
    ctx.textAlign = "right";
    ctx.textBaseline = "middle";
    const right = bbox.left - 8 * devicePixelRatio;
    ctx.fillText(shortened(ctx, row.name, right), right, top + height / 2);
    for (const [time] of this.eventsOf(row)) {
      if (this.view.start <= time && time <= this.view.end) drawMarker(ctx, xOf(plot, time), top);
    }
  }

  eventsOf(row) {
    return this.data.events.filter(([, , worker]) => worker != null && worker === row.worker);
  }

  showTooltip(event) {
    const area = this.plot.over.getBoundingClientRect();
    const row = this.rows[Math.floor((event.clientY - area.top + this.element.scrollTop) / this.rowHeight)];
    this.tooltip.hidden = !row;
    if (!row) return;
    this.tooltip.textContent = this.describe(row, this.plot.posToVal(event.clientX - area.left, "x")).join("\n");
    this.tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - 340))}px`;
    this.tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - this.tooltip.offsetHeight)}px`;
  }

  describe(row, time) {
    const { bucket, groups } = this.data.timeline;
    const shares = row.start <= time && time <= row.end ? sharesAt(row, Math.floor(time / bucket)) : [];
    const tasks = row.tasks.filter(([start, end]) => start <= time && time <= end).slice(0, 4);
    const near = (this.view.end - this.view.start) / 100;
    return [
      `${row.name} at ${formatMoment(time)}`,
      ...shares.sort((a, b) => b[1] - a[1]).map(([state, share]) => `${formatPercent(share)} ${this.data.states[state].words}`),
      ...tasks.map(([start, end, group]) => `task ${groups[group]}, ${formatSeconds(end - start)}`),
      ...this.eventsOf(row).filter(([at]) => Math.abs(at - time) < near).slice(0, 4).map(([, name]) => `▼ ${name}`),
    ];
  }
}

function withSum({ rows, everyone }) {
  const first = rows.findIndex((row) => row.worker != null);
  const many = rows.filter((row) => row.worker != null).length > FEW_WORKERS;
  return many ? [...rows.slice(0, first), everyone, ...rows.slice(first)] : rows;
}

function sharesAt(row, bucket) {
  row.decoded ??= row.shares.map(([state, first, packed]) => [state, first, atob(packed)]);
  return row.decoded
    .map(([state, first, bytes]) => [state, bytes.charCodeAt(bucket - first) / FULL_SHARE])
    .filter(([, share]) => share > 0);
}

// Drops the middle, since names tend to differ at their end.
function shortened(context, name, width) {
  let text = name;
  for (let kept = Math.min(name.length, 40); kept > 2 && context.measureText(text).width > width; kept--) {
    text = `${name.slice(0, kept / 2)}…${name.slice(-Math.ceil(kept / 2))}`;
  }
  return text;
}
