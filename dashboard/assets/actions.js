// Buttons that act without a Dash callback, requests to the server, and messages about them.
(() => {
  let toastTimer;

  forestlab.say = (text, seconds = 6, offer = null) => {
    const props = offer && { children: offer.label, "data-action": offer.action, "data-detail": JSON.stringify(offer.detail) };
    const button = offer && { namespace: "dash_html_components", type: "Button", props };
    dash_clientside.set_props("toast", { children: [text, button], is_open: Boolean(text) });
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => dash_clientside.set_props("toast", { is_open: false }), seconds * 1000);
  };

  forestlab.send = async (address, body = {}) => {
    const response = await fetch(address, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    }).catch(() => Promise.reject(new Error("The server does not answer.")));
    const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
    if (!response.ok) throw new Error(answer.error);
    return answer;
  };

  forestlab.actions.reload = async () => {
    await forestlab.send("/api/reload");
    forestlab.go(location.href);
    forestlab.say("The store was read again.", 2);
  };

  // Fetched, not linked, so that a slow report says so and a refusal is readable.
  forestlab.actions.report = async () => {
    forestlab.say("Writing the report…", 600);
    const response = await fetch(`/report${location.search}`);
    if (!response.ok) throw new Error((await response.json()).error);
    const download = response.headers.get("Content-Disposition").match(/filename="?([^";]+)/)[1];
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    forestlab.say(`Saved ${download}.`, 3);
  };

  document.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-action]");
    // The second click of a double click would delete the next row too.
    if (!button || (event.detail > 1 && ["delete", "restore"].includes(button.dataset.action))) return;
    try {
      await forestlab.actions[button.dataset.action](JSON.parse(button.dataset.detail ?? "null"), button);
    } catch (error) {
      forestlab.say(error.message, 10);
    }
  });

  // S opens the run picker, N a new sweep, and 1 to 9 the pages in their order.
  document.addEventListener("keydown", (event) => {
    const busy = event.target.closest("input, select, textarea, .modal, .ag-root-wrapper");
    if (busy || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "s") {
      event.preventDefault();
      forestlab.actions.pick();
    }
    if (event.key === "n") document.querySelector(".new-sweep").click();
    if (/^\d$/.test(event.key)) document.querySelectorAll(".side nav a")["1234567890".indexOf(event.key)]?.click();
  });
})();
