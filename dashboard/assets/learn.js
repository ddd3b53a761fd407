// Every study shares one path, so the frame does not know that moving between them is a new page.
(() => {
  const study = () => new URLSearchParams(location.search).get("study");
  let shown = study();
  addEventListener("pagedrawn", () => {
    if (shown === study()) return;
    shown = study();
    scrollTo(0, 0);
    document.getElementById("main").focus({ preventScroll: true });
  });
})();
