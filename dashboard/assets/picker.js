// The run picker. Every tick goes to the address at once, so the page behind it follows.
(() => {
  const dialog = document.getElementById("picker");
  const list = document.getElementById("picker-list");
  const search = dialog.querySelector("input[type=search]");
  const runBoxes = (sweep) => [...sweep.querySelectorAll(".pick-runs input")];
  let changed = false;
  let listing = 0;

  async function fill() {
    const mine = ++listing;
    const runs = new URLSearchParams(location.search).get("runs") ?? "";
    const text = await (await fetch(`/api/picker?${new URLSearchParams({ runs, search: search.value })}`)).text();
    if (mine !== listing) return;
    list.innerHTML = text;
    list.querySelectorAll(".pick-sweep").forEach(summarise);
  }

  function summarise(sweep) {
    const boxes = runBoxes(sweep);
    const ticked = boxes.filter((box) => box.checked).length;
    if (!boxes.length) return;
    sweep.firstElementChild.checked = ticked === boxes.length;
    sweep.firstElementChild.indeterminate = ticked > 0 && ticked < boxes.length;
  }

  function apply() {
    const parts = [...list.querySelectorAll(".pick-sweep")].flatMap((sweep) => {
      if (sweep.firstElementChild.checked) return [sweep.dataset.sweep];
      const runs = runBoxes(sweep).filter((box) => box.checked);
      return runs.length ? [[sweep.dataset.sweep, ...runs.map((box) => box.value)].join(".")] : [];
    });
    forestlab.set({ runs: parts.join(",") }, { replace: changed });
    changed = true;
  }

  list.addEventListener("change", ({ target }) => {
    const sweep = target.closest(".pick-sweep");
    if (target === sweep.firstElementChild) runBoxes(sweep).forEach((box) => (box.checked = target.checked));
    else summarise(sweep);
    apply();
  });

  async function fillRuns({ target }) {
    const sweep = target.closest(".pick-sweep");
    if (!target.open || runBoxes(sweep).length) return;
    sweep.querySelector(".pick-runs").innerHTML = await (await fetch(`/api/picker/${sweep.dataset.sweep}`)).text();
    runBoxes(sweep).forEach((box) => (box.checked = sweep.firstElementChild.checked));
  }

  list.addEventListener("toggle", fillRuns, true);
  search.addEventListener("input", fill);
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());

  Object.assign(forestlab.actions, {
    async pick() {
      changed = false;
      search.value = "";
      await fill();
      dialog.showModal();
    },
    pickOnly(sweep) {
      forestlab.set({ runs: sweep }, { replace: changed });
      dialog.close();
    },
    pickNone() {
      for (const box of list.querySelectorAll("input")) box.checked = box.indeterminate = false;
      apply();
    },
  });
})();
