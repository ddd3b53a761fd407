// Starts charts.js on what the report carries inside it.
(() => {
  "use strict";

  const { figures, templates, tables } = JSON.parse(document.getElementById("content").textContent);
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => (document.documentElement.dataset.bsTheme = dark.matches ? "dark" : "light");
  dark.addEventListener("change", follow);
  follow();

  window.forestlab.csvAddress = async (key) => {
    const packed = Uint8Array.from(atob(tables[key]), (character) => character.charCodeAt(0));
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
    return URL.createObjectURL(await new Response(stream, { headers: { "Content-Type": "text/csv" } }).blob());
  };
  window.forestlab.attach(document.body, figures, templates);
})();
