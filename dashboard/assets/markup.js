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
    root.current.dispatchEvent(new Event("rendered", { bubbles: true }));
  }, [html]);
  return React.createElement("div", { ref: root, className: "rendered" });
};

forestlab.WhenSeen = function WhenSeen({ children, label, height }) {
  const root = React.useRef();
  const [seen, setSeen] = React.useState(false);
  React.useEffect(() => {
    const show = () => ReactDOM.flushSync(() => setSeen(true));
    const watcher = new IntersectionObserver((found) => found.some((each) => each.isIntersecting) && show(), { rootMargin: "120px" });
    watcher.observe(root.current);
    addEventListener("beforeprint", show);
    return () => (watcher.disconnect(), removeEventListener("beforeprint", show));
  }, []);
  return React.createElement("div", { ref: root, className: "fl-plot", role: "figure", "aria-label": label, style: { height } }, seen && children);
};

document.addEventListener("change", ({ target }) => {
  if (target.dataset.param) forestlab.set({ [target.dataset.param]: target.value || null });
});
