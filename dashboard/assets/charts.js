// Brings rendered sections to life, in the dashboard and in the report: draws each chart as it nears the screen,
// follows the theme, and serves legends, downloads and help.
(() => {
  "use strict";

  const CONFIG = {
    displaylogo: false,
    showSendToCloud: false,
    showTips: false,
    modeBarButtons: [["resetScale2d", "toImage"]],
    toImageButtonOptions: { scale: 2 },
  };
  const plots = new Map(); // key → { element, source, width, near, stale, hidden }
  let templates, drawing;

  const theme = () => (document.documentElement.dataset.bsTheme === "dark" ? "dark" : "light");
  const afterPaint = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

  async function draw(plot) {
    plot.stale = false;
    plot.width = plot.element.clientWidth;
    const { data, layout } = JSON.parse(plot.source);
    for (const trace of data) if (plot.hidden.has(trace.legendgroup)) trace.visible = false;
    // On a touch screen, a drag must scroll the page rather than zoom the chart.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    await Plotly.react(plot.element, data, { ...layout, width: plot.width, template: templates[theme()] }, CONFIG);
    plot.element.dataset.drawn = plot.stale ? "false" : "true";
  }

  // While an answer is on its way, the charts on the page are about to be replaced, and drawing them would delay it.
  const isBusy = () => document.querySelector("main").ariaBusy === "true";
  new MutationObserver(drawPending).observe(document.querySelector("main"), { attributeFilter: ["aria-busy"] });

  // One chart per frame, from the top, so that the page answers input in between.
  async function drawPending() {
    if (drawing) return;
    drawing = true;
    try {
      for (let plot; !isBusy() && (plot = [...plots.values()].find((each) => each.stale && each.near && each.element.isConnected)); ) {
        if (window.Plotly) await draw(plot).catch(console.error); // One bad chart must not hold up the rest.
        else await window.forestlab.loadPlotly();
        await afterPaint();
      }
    } finally {
      drawing = false;
    }
  }

  function invalidate(plot) {
    plot.stale = true;
    plot.element.dataset.drawn = "false";
  }

  function watching(update) {
    return (entries) => {
      for (const entry of entries) {
        const plot = plots.get(entry.target.dataset.plot);
        if (plot?.element === entry.target) update(plot, entry);
      }
      drawPending();
    };
  }

  const nearScreen = new IntersectionObserver(watching((plot, entry) => (plot.near = entry.isIntersecting)), { rootMargin: "120px" });
  const resized = new ResizeObserver(watching((plot) => plot.width !== plot.element.clientWidth && invalidate(plot)));
  new MutationObserver(() => {
    plots.forEach(invalidate);
    drawPending();
  }).observe(document.documentElement, { attributeFilter: ["data-bs-theme"] });
  window.addEventListener("beforeprint", () => window.Plotly && plots.forEach((plot) => plot.stale && draw(plot)));

  function forgetDetached() {
    for (const [key, { element }] of plots) {
      if (element.isConnected) continue;
      nearScreen.unobserve(element);
      resized.unobserve(element);
      window.Plotly?.purge(element);
      plots.delete(key);
    }
  }

  // A chart that was already on the page keeps its element, so it never blinks and is redrawn only if it changed.
  function attach(root, figures, newTemplates) {
    templates = newTemplates;
    for (const slot of root.querySelectorAll("[data-plot]")) {
      const key = slot.dataset.plot;
      if (!plots.has(key)) {
        plots.set(key, { element: slot, hidden: new Set() });
        nearScreen.observe(slot);
        resized.observe(slot);
      }
      const plot = plots.get(key);
      if (plot.element !== slot) {
        plot.element.style.minHeight = slot.style.minHeight;
        plot.element.ariaLabel = slot.ariaLabel;
        slot.replaceWith(plot.element);
      }
      for (const entry of plot.element.parentNode.querySelectorAll("[data-series]")) {
        entry.ariaPressed = !plot.hidden.has(entry.dataset.series);
      }
      if (figures[key] !== plot.source) invalidate(Object.assign(plot, { source: figures[key] }));
    }
    // Another section of the same update may still claim a detached chart.
    setTimeout(forgetDetached, 1000);
    drawPending();
  }

  function Sections({ html, figures, templates }) {
    const root = React.useRef();
    React.useLayoutEffect(() => {
      root.current.innerHTML = html;
      attach(root.current, figures, templates);
    }, [html, figures]);
    return React.createElement("div", { ref: root, className: "fl-sections" });
  }

  function csvAddress(key) {
    const query = new URLSearchParams(location.search);
    query.set("page", location.pathname);
    query.set("chart", key);
    return `/csv?${query}`;
  }

  function toggleSeries(button) {
    const plot = plots.get(button.closest("[data-card]").dataset.card);
    const shown = plot.hidden.delete(button.dataset.series);
    if (!shown) plot.hidden.add(button.dataset.series);
    button.ariaPressed = shown;
    invalidate(plot);
    drawPending();
  }

  document.addEventListener("click", async ({ target }) => {
    const button = target.closest(".fl-sections button");
    if (!button) return;
    const { csv, series } = button.dataset;
    if (csv) Object.assign(document.createElement("a"), { href: await window.forestlab.csvAddress(csv), download: `${csv}.csv` }).click();
    else if (series) toggleSeries(button);
  });

  // Pointing at a legend's entry fades the other series. Styling the drawn lines is instant, where a redraw is not.
  function spotlight({ type, target }) {
    const entry = target.closest?.("[data-series]");
    if (!entry) return;
    const lit = (type === "mouseover" || type === "focusin") && entry.ariaPressed === "true";
    for (const trace of entry.closest("[data-card]").querySelectorAll(".scatterlayer .trace")) {
      trace.classList.toggle("fl-faded", lit && trace.__data__[0].trace.legendgroup !== entry.dataset.series);
    }
  }
  for (const type of ["mouseover", "mouseout", "focusin", "focusout", "click"]) document.addEventListener(type, spotlight);

  // One tooltip for all terms, placed on the page so that no scrolling table clips it.
  const tip = Object.assign(document.createElement("div"), { className: "fl-tip", ariaHidden: "true" });
  function showHelp({ target }) {
    const term = target.closest?.(".term");
    if (!term) return tip.remove();
    tip.textContent = term.getAttribute("aria-description");
    document.body.append(tip);
    const box = term.getBoundingClientRect();
    const below = box.bottom + tip.offsetHeight + 12 < innerHeight;
    tip.style.left = `${scrollX + Math.max(8, Math.min(box.left, document.documentElement.clientWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${scrollY + (below ? box.bottom + 6 : box.top - tip.offsetHeight - 6)}px`;
  }
  document.addEventListener("mouseover", showHelp);
  document.addEventListener("focusin", showHelp);
  document.addEventListener("keydown", ({ key }) => key === "Escape" && tip.remove());

  window.forestlab = Object.assign(window.forestlab ?? {}, { Sections, attach, csvAddress });
})();
