// Draws the charts that the report carries inside it, each as it nears the screen, and hands out their numbers.
(() => {
  "use strict";

  const { figures, templates, config, tables } = JSON.parse(document.getElementById("content").textContent);
  const plots = [...document.querySelectorAll("[data-plot]")];
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;

  function draw(plot) {
    const { data, layout } = JSON.parse(figures[plot.dataset.plot]);
    // On a touch screen, a drag must scroll the page rather than zoom the chart.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    Plotly.react(plot, data, { ...layout, template: templates[root.dataset.bsTheme] }, config);
    watcher.unobserve(plot);
  }
  const watcher = new IntersectionObserver((seen) => seen.forEach((each) => each.isIntersecting && draw(each.target)), { rootMargin: "120px" });

  function followTheme() {
    root.dataset.bsTheme = dark.matches ? "dark" : "light";
    plots.forEach((plot) => watcher.observe(plot));
  }
  followTheme();
  dark.addEventListener("change", followTheme);
  addEventListener("beforeprint", () => plots.forEach(draw));

  window.forestlab = {
    async csvAddress(key) {
      const packed = Uint8Array.from(atob(tables[key]), (character) => character.charCodeAt(0));
      const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
      return URL.createObjectURL(await new Response(stream, { headers: { "Content-Type": "text/csv" } }).blob());
    },
  };
})();
