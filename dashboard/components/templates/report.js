// Draws the charts that the report carries inside it, each as it nears the screen, and hands out their numbers.
(() => {
  "use strict";

  const { figures, templates, config, tables } = JSON.parse(document.getElementById("content").textContent);
  const plots = [...document.querySelectorAll("[data-plot]")];
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;

  const onPaper = () => root.classList.contains("paper");

  function draw(plot, printing = false) {
    const { data, layout } = JSON.parse(figures[plot.dataset.plot]);
    // On a touch screen, a drag must scroll the page rather than zoom the chart.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    const size = printing ? { width: plot.clientWidth, height: plot.clientHeight } : {};
    const own = printing ? { ...config, responsive: false, staticPlot: true } : config;
    Plotly.react(plot, data, { ...layout, ...size, template: templates[root.dataset.bsTheme] }, own);
    watcher.unobserve(plot);
  }
  const watcher = new IntersectionObserver((seen) => seen.forEach((each) => each.isIntersecting && !onPaper() && draw(each.target)), { rootMargin: "120px" });

  function followTheme() {
    if (onPaper()) return;
    root.dataset.bsTheme = dark.matches ? "dark" : "light";
    plots.forEach((plot) => watcher.observe(plot));
  }
  followTheme();
  dark.addEventListener("change", followTheme);

  // No script runs once the pages are laid out, so the report takes the paper's width and colours first.
  addEventListener("beforeprint", () => {
    root.classList.add("paper");
    root.dataset.bsTheme = "light";
    plots.forEach((plot) => draw(plot, true));
  });
  addEventListener("afterprint", () => {
    root.classList.remove("paper");
    plots.forEach((plot) => Plotly.purge(plot));
    followTheme();
  });

  window.forestlab = {
    async csvAddress(key) {
      const packed = Uint8Array.from(atob(tables[key]), (character) => character.charCodeAt(0));
      const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
      return URL.createObjectURL(await new Response(stream, { headers: { "Content-Type": "text/csv" } }).blob());
    },
  };
})();
