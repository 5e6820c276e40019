// Brings each run on the page to life.

function addHighlighting(root, view, data, timeline) {
  const buttons = [...root.querySelectorAll("[data-highlight]")];
  const findingOf = (button) => data.findings[button.dataset.highlight];
  for (const button of buttons) {
    button.addEventListener("click", () => {
      view.highlight(view.finding === findingOf(button) ? null : findingOf(button));
      buttons.forEach((each) => each.setAttribute("aria-pressed", findingOf(each) === view.finding));
      if (!view.finding || !timeline) return;
      if (view.finding.workers.length) timeline.scrollToWorker(view.finding.workers[0]);
      timeline.element.closest("section").scrollIntoView({ block: "nearest" });
    });
  }
}

function addStageZoom(root, view) {
  for (const row of root.querySelectorAll("[data-stage]")) {
    row.addEventListener("click", () => {
      view.show(...row.dataset.stage.split(" ").map(Number));
      root.querySelector(".timeline").scrollIntoView({ block: "nearest" });
    });
  }
}

function addCurves(element, curves) {
  // All boxes come first, since each one narrows the others.
  const boxes = curves.map(() => addElement(element, "div"));
  curves.forEach((curve, index) => addCurvePlot(boxes[index], curve));
}

function showRun(root, data, wall) {
  const find = (selector) => root.querySelector(selector);
  const view = new View(wall, 4 * data.timeline.bucket);
  const timeline = find(".lanes") && new Timeline(find(".timeline"), view, data);
  addHighlighting(root, view, data, timeline);
  addStageZoom(root, view);

  const { cpu, memory, cores } = data.usage;
  addUsagePlot(find("[data-plot=cpu]"), view, data, { title: "Cores in use", lines: cpu, format: formatNumber, limit: cores });
  addUsagePlot(find("[data-plot=memory]"), view, data, { title: "Memory", lines: memory, format: formatBytes });
  root.querySelectorAll(".card .curves").forEach((element, index) => addCurves(element, data.findings[index].curves));
  root.querySelectorAll(".loops .curves").forEach((element, index) => addCurves(element, data.loops[index].curves));
  if (find("[data-plot=what-if]")) addWhatIfPlot(find("[data-plot=what-if]"), data.whatIf);
  if (find(".graph")) new FlameGraph(find(".flame"), data);
}

const roots = [...document.querySelectorAll(".run")];
const runs = roots.map((root) => JSON.parse(root.querySelector("script").textContent));
// Runs side by side share one scale of time, so that the faster one looks it.
const longest = Math.max(0.01, ...runs.map((run) => run.wall));
roots.forEach((root, index) => showRun(root, runs[index], longest));
