// The legends and download buttons of cards, in the dashboard and in the report.
(() => {
  "use strict";

  const hiddenSeries = new WeakMap(); // Plotly's element → the names that the visitor has switched off

  function showSeries(plot) {
    const hidden = hiddenSeries.get(plot);
    for (const entry of plot.closest(".fl-card").querySelectorAll("[data-series]")) entry.ariaPressed = !hidden.has(entry.dataset.series);
    const visible = plot.data.map((trace) => !hidden.has(trace.legendgroup));
    if (plot.data.some((trace, index) => (trace.visible ?? true) !== visible[index])) Plotly.restyle(plot, { visible });
  }

  function toggleSeries(plot, name) {
    if (!hiddenSeries.has(plot)) {
      hiddenSeries.set(plot, new Set());
      plot.on("plotly_react", () => showSeries(plot));
    }
    if (!hiddenSeries.get(plot).delete(name)) hiddenSeries.get(plot).add(name);
    showSeries(plot);
  }

  document.addEventListener("click", async ({ target }) => {
    const { csv, png, series } = target.closest(".fl-card button")?.dataset ?? {};
    const plot = target.closest(".fl-card")?.querySelector(".js-plotly-plot");
    const save = (href, download) => Object.assign(document.createElement("a"), { href, download }).click();
    if (csv) save(await forestlab.csvAddress(csv), `${csv}.csv`);
    else if (png && plot) save(await forestlab.pictureAddress(plot), `${png}.png`);
    else if (series && plot) toggleSeries(plot, series);
  });

  // Pointing at a legend's entry fades the other series. Styling the drawn lines is instant, where a redraw is not.
  function spotlight({ type, target }) {
    const entry = target.closest?.("[data-series]");
    if (!entry) return;
    const lit = (type === "mouseover" || type === "focusin") && entry.ariaPressed === "true";
    for (const trace of entry.closest(".fl-card").querySelectorAll(".scatterlayer .trace")) {
      trace.classList.toggle("fl-faded", lit && trace.__data__[0].trace.legendgroup !== entry.dataset.series);
    }
  }
  for (const type of ["mouseover", "mouseout", "focusin", "focusout", "click"]) document.addEventListener(type, spotlight);

  // Escape puts a term's help away until the visitor moves on.
  for (const type of ["keydown", "mouseover", "focusin"]) {
    document.addEventListener(type, ({ key }) => document.body.classList.toggle("fl-no-help", key === "Escape"));
  }
})();
