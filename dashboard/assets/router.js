// The address is the only state. Links and controls change it, and the `route` store tells the server.
(() => {
  const main = document.getElementById("main");
  const FOLLOWING = ["group", "tolerance", "cost_ratio", "class"]; // These go along with the selection from page to page.
  const OF_ONE_TARGET = ["cost_ratio", "class", "by"]; // What was asked of one sweep is not asked of the next.
  const touched = new Set(); // The controls that the visitor has used on this visit.
  let visit = 0; // Goes up when the whole page has to be drawn, controls included.
  let turn = 0; // Goes up with every request.
  let shownPath = location.pathname;
  let started = false;
  let again; // The timer of a section that waits for something.

  function route({ quietly = false } = {}) {
    markNavigation();
    if (!quietly) main.setAttribute("aria-busy", "true");
    const dark = document.documentElement.dataset.bsTheme === "dark";
    const touch = matchMedia("(pointer: coarse)").matches;
    return { path: location.pathname, search: location.search, dark, touch, visit, turn: ++turn };
  }

  function request(options) {
    if (started) dash_clientside.set_props("route", { data: route(options) });
  }

  function markNavigation() {
    for (const link of document.querySelectorAll("[data-keeps-selection]")) {
      const form = [link, location].some(({ pathname }) => pathname === "/new"); // It has options of the same names.
      const kept = [...new URLSearchParams(location.search)].filter(([name]) => name === "runs" || (!form && FOLLOWING.includes(name)));
      link.search = queryText(new URLSearchParams(kept));
      if (link.closest("nav")) link.ariaCurrent = link.pathname === location.pathname ? "page" : null;
    }
    // On a phone the navigation scrolls sideways.
    const current = document.querySelector(".side nav [aria-current]");
    current?.closest("nav").scrollTo({ left: current.offsetLeft - innerWidth / 3 });
  }

  function queryText(query) {
    return query.toString().replaceAll("%2C", ",").replaceAll("%3A", ":");
  }

  function addressWith(values, path = location.pathname) {
    const query = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(values)) value === null ? query.delete(name) : query.set(name, value);
    return path + (query.size ? `?${queryText(query)}` : "");
  }

  // The address after a visitor's change, without the values that it makes stale.
  function changedAddress(values) {
    const sweeps = (runs) => (runs ?? "").split(",").filter(Boolean).map((part) => part.split(".")[0]);
    const left = "runs" in values && sweeps(new URLSearchParams(location.search).get("runs")).some((sweep) => !sweeps(values.runs).includes(sweep));
    const stale = left ? [...FOLLOWING, ...OF_ONE_TARGET] : "group" in values && location.pathname !== "/new" ? OF_ONE_TARGET : [];
    return addressWith({ ...Object.fromEntries(stale.map((name) => [name, null])), ...values });
  }

  forestlab.go = (address) => {
    if (new URL(address, location).href !== location.href) history.pushState(null, "", address);
    revisit();
  };

  function revisit() {
    visit++;
    touched.clear();
    dispatchEvent(new Event("pagevisit"));
    request();
  }

  // Changes values in the address (null removes one). With `replace`, Back skips the step.
  forestlab.set = (values, { replace = false } = {}) => {
    history[replace ? "replaceState" : "pushState"](null, "", changedAddress(values));
    request();
  };

  forestlab.actions.set = (values) => forestlab.go(changedAddress(values));

  forestlab.actions.change = (values) => forestlab.set(values); // Unlike `set`, it leaves the controls as they are.

  // Draws whatever the store has changed, unless an answer is on its way. Returns whether it asked.
  forestlab.refresh = ({ force = false } = {}) => {
    if (!started || (!force && main.dataset.turn !== String(turn))) return false;
    request({ quietly: true });
    return true;
  };

  forestlab.csvAddress = (chart) => addressWith({ page: location.pathname, chart }, "/csv");

  addEventListener("popstate", revisit);
  addEventListener("themechange", () => request());

  for (const type of ["input", "change", "pointerdown"]) {
    document.addEventListener(type, ({ target }) => touched.add(target.closest('[id^="{"]')?.id), true);
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || link.origin !== location.origin || link.target || link.hasAttribute("download") || link.hash) return;
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    forestlab.go(link.href);
  });

  // A box that is left with a number that cannot be used takes the nearest that can, and an empty one its default.
  document.addEventListener("change", ({ target: box }) => {
    if (!box.matches(".toolbar input[type=number]") || (box.value && box.validity.valid)) return;
    const typed = box.step === "1" ? Math.round(box.value) : Number(box.value);
    const value = box.value ? Math.min(Math.max(typed, box.min), box.max) : JSON.parse(box.id).default;
    Reflect.set(HTMLInputElement.prototype, "value", value, box); // past React, so that it sees a change
    box.dispatchEvent(new Event("input", { bubbles: true }));
  });

  function asText(value) {
    return typeof value === "boolean" ? String(Number(value)) : String(value ?? "");
  }

  window.dash_clientside ??= {};
  dash_clientside.frame = {
    start() {
      started = true;
      forestlab.pulse();
      return route();
    },

    controlChanged() {
      const query = new URLSearchParams(location.search);
      const changes = {};
      for (const { prop_id: key, value } of dash_clientside.callback_context.triggered) {
        // Dash also reports controls that have only just been drawn, and those must not write to the history.
        const element = key.slice(0, key.lastIndexOf("."));
        if (!touched.has(element) || document.getElementById(element)?.matches("input:invalid")) continue;
        const id = JSON.parse(element);
        const text = asText(value);
        if (text !== (query.get(id.param) ?? id.default)) changes[id.param] = text === id.default ? null : text;
      }
      const typing = document.activeElement.matches("input:is([type=text], [type=number], [type=search])");
      if (Object.keys(changes).length) forestlab.set(changes, { replace: typing });
    },

    arrived(drawn) {
      main.dataset.turn = drawn.turn;
      if (drawn.turn !== turn) return;
      main.setAttribute("aria-busy", "false");
      // Styles go by this. A :has() on the whole page would restyle it for each element that a chart adds.
      document.body.dataset.path = location.pathname;
      document.title = `${drawn.title} · forestlab`;
      // Naming the default selection keeps a pasted link, and this page, on it when a newer sweep arrives.
      if (drawn.runs && drawn.runs !== new URLSearchParams(location.search).get("runs")) {
        history.replaceState(null, "", addressWith({ runs: drawn.runs }));
        markNavigation();
      }
      if (shownPath !== location.pathname) {
        shownPath = location.pathname;
        scrollTo(0, 0);
        main.focus({ preventScroll: true });
      }
      clearTimeout(again);
      if (drawn.read.some((names) => "@pending" in names)) again = setTimeout(forestlab.refresh, 250);
      dispatchEvent(new Event("pagedrawn"));
    },
  };
  markNavigation();
})();
