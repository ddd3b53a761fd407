// Runs before the first paint: sets the theme, and makes the namespace that the other scripts fill.
(() => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");

  function applyTheme() {
    const theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    root.dataset.bsTheme = root.dataset.agThemeMode = theme;
    dispatchEvent(new Event("themechange"));
  }

  function switchTheme() {
    localStorage.setItem("theme", root.dataset.bsTheme === "dark" ? "light" : "dark");
    applyTheme();
  }

  // A button with data-action="name" calls actions.name(its data-detail, the button).
  window.forestlab = { actions: { theme: switchTheme } };
  system.addEventListener("change", applyTheme);
  applyTheme();
})();
