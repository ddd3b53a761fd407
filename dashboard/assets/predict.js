// The Predict page's form. One change is on its way at a time, and the latest follows it, so a slider never lags.
(() => {
  const PREFIX = "x."; // CHANGE in pages/predict/what_if.py
  const main = document.getElementById("main");
  let unsent = {};
  let arriving = false; // whether to bring the form into sight once it is drawn

  function send() {
    if (!Object.keys(unsent).length || main.ariaBusy === "true") return;
    forestlab.set(unsent, { replace: true });
    unsent = {};
  }

  function startFrom(values) {
    const changed = [...new URLSearchParams(location.search).keys()].filter((name) => name.startsWith(PREFIX));
    unsent = {};
    forestlab.set({ ...Object.fromEntries(changed.map((name) => [name, null])), ...values });
  }

  function show(field, value, except) {
    field.classList.toggle("changed", value !== field.dataset.start);
    for (const input of field.querySelectorAll("input, select")) if (input !== except) input.value = value;
  }

  document.addEventListener("input", ({ target }) => {
    const field = target.closest(".what-if [data-feature]");
    if (!field || target.validity.badInput) return;
    show(field, target.value, target);
    unsent[PREFIX + field.dataset.feature] = target.value === field.dataset.start ? null : target.value;
    // Half a time of day is no time, so plain text waits until it is left.
    if (target.type !== "text") send();
  });

  document.addEventListener("change", ({ target }) => {
    if (target.id === "start-row") startFrom({ row: target.value || null });
    else if (target.id === "start-of") startFrom({ of: target.value, row: null });
    else if (target.closest(".what-if")) send();
  });

  addEventListener("pagevisit", () => (unsent = {}));

  addEventListener("pagedrawn", () => {
    if (document.activeElement.type !== "text") send();
    const query = new URLSearchParams(location.search);
    for (const field of document.querySelectorAll(".what-if [data-feature]")) {
      const name = PREFIX + field.dataset.feature;
      if (!(name in unsent)) show(field, query.get(name) ?? field.dataset.start, document.activeElement);
    }
    if (arriving) document.querySelector(".what-if")?.scrollIntoView({ behavior: "smooth" });
    arriving = false;
  });

  Object.assign(forestlab.actions, {
    startFrom(values) {
      arriving = "row" in values;
      startFrom(values);
    },
    predictFile: (token) => startFrom({ file: token, from: null, of: null, row: null }),
    explainFile: () => forestlab.startJob(`/api/reasons${location.search}`, {}, { open: false }),
  });
})();
