// The run picker. Every tick goes to the address at once, so the page behind it follows.
(() => {
  const within = (selector) => [...document.querySelectorAll(`#picker-list ${selector}`)];
  const close = () => dash_clientside.set_props("picker", { is_open: false });
  const runBoxes = (sweep) => [...sweep.querySelectorAll(".pick-runs input")];
  let changed = false;
  let asked = 0;

  function summarise(sweep) {
    const boxes = runBoxes(sweep);
    const ticked = boxes.filter((box) => box.checked).length;
    if (!boxes.length) return;
    sweep.firstElementChild.checked = ticked === boxes.length;
    sweep.firstElementChild.indeterminate = ticked > 0 && ticked < boxes.length;
  }

  function selection() {
    const parts = within(".pick-sweep").flatMap((sweep) => {
      if (sweep.firstElementChild.checked) return [sweep.dataset.sweep];
      const runs = runBoxes(sweep).filter((box) => box.checked);
      return runs.length ? [[sweep.dataset.sweep, ...runs.map((box) => box.value)].join(".")] : [];
    });
    return parts.join(",");
  }

  // A label says what sets a sweep apart from the other ticked ones, so any tick can change them all.
  async function relabel() {
    const turn = ++asked;
    const labels = await fetch(`/api/picker?runs=${selection()}`).then((answer) => answer.json()).catch(() => ({}));
    if (turn !== asked) return;
    for (const name of within("[data-labelled]")) {
      const { text = name.dataset.plain, colour = "" } = labels[name.dataset.labelled] ?? {};
      name.textContent = text;
      name.style.setProperty("--colour", colour);
    }
  }

  function apply() {
    forestlab.set({ runs: selection() }, { replace: changed });
    changed = true;
    relabel();
  }

  document.addEventListener("change", ({ target }) => {
    const sweep = target.closest(".pick-sweep");
    if (!sweep) return;
    if (target === sweep.firstElementChild) runBoxes(sweep).forEach((box) => (box.checked = target.checked));
    else summarise(sweep);
    apply();
  });

  async function fillRuns({ target }) {
    const sweep = target.closest(".pick-sweep");
    if (!sweep || !target.open || runBoxes(sweep).length) return;
    sweep.querySelector(".pick-runs").innerHTML = await (await fetch(`/api/picker/${sweep.dataset.sweep}`)).text();
    runBoxes(sweep).forEach((box) => (box.checked = sweep.firstElementChild.checked));
    relabel();
  }

  document.addEventListener("toggle", fillRuns, true);
  document.addEventListener("rendered", ({ target }) => target.querySelectorAll(".pick-sweep").forEach(summarise));

  Object.assign(forestlab.actions, {
    pick() {
      changed = false;
      dash_clientside.set_props("picker-search", { value: "" });
      dash_clientside.set_props("picker", { is_open: true });
    },
    pickDone: close,
    pickOnly(sweep) {
      forestlab.set({ runs: sweep }, { replace: changed });
      close();
    },
    pickNone() {
      for (const box of within("input")) box.checked = box.indeterminate = false;
      apply();
    },
  });
})();
