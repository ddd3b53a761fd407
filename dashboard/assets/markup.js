// The React side of frame/markup.py.
forestlab.Rendered = function Rendered({ html }) {
  const root = React.useRef();
  React.useLayoutEffect(() => {
    // Whoever is working through a form keeps their place in it.
    const focused = root.current.contains(document.activeElement) && document.activeElement.id;
    const scrolled = root.current.querySelector(".fl-scroll")?.scrollTop;
    root.current.innerHTML = html;
    if (scrolled) root.current.querySelector(".fl-scroll")?.scrollTo(0, scrolled);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }, [html]);
  return React.createElement("div", { ref: root, className: "rendered" });
};

document.addEventListener("change", ({ target }) => {
  if (target.dataset.param) forestlab.set({ [target.dataset.param]: target.value || null });
});
