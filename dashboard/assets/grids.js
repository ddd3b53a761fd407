// The two grids of the Runs page: their cells, their edits, and the tie between their ticks and the address.
(() => {
  const h = (...parts) => React.createElement(...parts);
  const grids = {};
  const inAddress = (name) => new URLSearchParams(location.search).get(name);

  // Sweep → its chosen runs' prefixes, or null for all of them. See frame/selection.py.
  function chosen() {
    const parts = (inAddress("runs") ?? "").split(",").filter(Boolean).map((part) => part.split("."));
    return new Map(parts.map(([sweep, ...runs]) => [sweep.slice(0, 8), runs.length ? runs : null]));
  }
  const listed = () => new Set([...(inAddress("sweeps")?.split(",") ?? []), ...chosen().keys()].filter(Boolean));

  function tickable(api) {
    const nodes = [];
    api.forEachNode((node) => node.selectable && nodes.push(node));
    return nodes;
  }

  function showTicks() {
    const [runs, sweeps] = [chosen(), listed()];
    const ticked = {
      sweeps: ({ sweep }) => sweeps.has(sweep),
      runs: ({ sweep, run }) => runs.has(sweep) && (runs.get(sweep)?.includes(run) ?? true),
    };
    for (const [name, api] of Object.entries(grids)) {
      if (api.isDestroyed()) continue;
      const wrong = tickable(api).filter((node) => node.isSelected() !== ticked[name](node.data));
      for (const [newValue, nodes] of Map.groupBy(wrong, (node) => !node.isSelected())) {
        api.setNodesSelected({ nodes, newValue, source: "api" });
      }
    }
  }

  function writeTicks(name, api) {
    const [runs, sweeps] = [chosen(), listed()];
    for (const [sweep, nodes] of Map.groupBy(tickable(api), (node) => node.data.sweep)) {
      const ticked = nodes.filter((node) => node.isSelected());
      if (name === "sweeps" && ticked.length && sweeps.has(sweep)) continue;
      if (ticked.length) runs.set(sweep, ticked.length === nodes.length ? null : ticked.map((node) => node.data.run));
      else runs.delete(sweep);
      if (ticked.length) sweeps.add(sweep);
      else if (name === "sweeps") sweeps.delete(sweep);
    }
    const text = [...runs].map(([sweep, some]) => [sweep, ...(some ?? [])].join(".")).join(",");
    forestlab.set({ runs: text, sweeps: sweeps.size > runs.size ? [...sweeps].join(",") : null });
  }

  async function edit(id, verb, body) {
    try {
      await forestlab.send(`/api/items/${id}/${verb}`, body);
    } finally {
      forestlab.refresh({ force: true });
    }
  }

  const handlers = {
    // Only the visitor changes the address. dash-ag-grid clears the ticks whenever rows arrive, which is undone here.
    selectionChanged: ({ source, api }, name) =>
      /^(checkbox|space|ui|keyboard)/.test(source) ? writeTicks(name, api) : showTicks(),
    cellValueChanged: ({ data, newValue }) =>
      edit(data.id, "note", { text: newValue ?? "" }).catch((error) => forestlab.say(error.message, 10)),
    cellKeyDown: ({ event }) => event.key === "Enter" && event.target.querySelector("a, button")?.click(),
    rowDataUpdated: showTicks,
  };

  window.dashAgGridFunctions = {
    canTick: ({ data }) => !data.deleted && !data.study,
    absentLast: (a, b, nodeA, nodeB, descending) =>
      a == null || b == null ? ((a == null) - (b == null)) * (descending ? -1 : 1) : a - b,
  };

  addEventListener("pagedrawn", () => {
    if (!document.querySelector(".grid-panel")) return;
    for (const name of ["sweeps", "runs"]) {
      // It rejects if the visitor leaves the page before the grid is up.
      dash_ag_grid.getApiAsync(`${name}-grid`).then((api) => adopt(name, api), () => {});
    }
  });

  function adopt(name, api) {
    if (grids[name] !== api) {
      grids[name] = api;
      for (const [type, handler] of Object.entries(handlers)) api.addEventListener(type, (event) => handler(event, name));
    }
    showTicks();
  }

  function figure(value, like = value) {
    const exponent = Number((like || 1).toExponential(2).split("e")[1]);
    if (exponent <= -5 || exponent >= 10) return `${(value / 10 ** exponent).toFixed(2)}e${exponent}`;
    const decimals = Math.max(0, 2 - exponent);
    return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  }

  // The grid moves the focus from cell to cell, and Enter presses what is in one; so these take no tab stop.
  window.dashAgGridComponentFunctions = {
    Name: ({ value, data }) =>
      h(
        "a",
        {
          href: data.link ?? `/run?${new URLSearchParams({ runs: inAddress("runs") ?? "", run: data.id.slice(0, 12) })}`,
          className: data.colour ? "fl-swatch" : null,
          style: { "--colour": data.colour },
          title: value,
          tabIndex: -1,
        },
        value,
      ),
    Tags: ({ value, data }) =>
      data.marks.length
        ? data.marks.map(([text, tone]) => h("span", { key: text, className: `tag tag-${tone}` }, text))
        : h("span", { className: "muted" }, value),
    Metric({ value, data, colDef }) {
      if (value == null) return h("span", { className: "muted" }, "–");
      const percent = data.percent && colDef.field.endsWith("_error");
      const text = (number) => (percent ? number.toFixed(value && value < 1 ? 2 : 1) + "%" : figure(number, value));
      const sd = data[`${colDef.field}_sd`];
      return h("span", null, text(value), sd == null ? null : h("small", null, ` ± ${text(sd)}`));
    },
    Note: ({ value }) => h("span", value ? { title: value } : { className: "add-note" }, value || "Add a note"),
    Mlflow: ({ data }) => h("a", { href: `/mlflow/${data.id}`, target: "_blank", rel: "noopener", tabIndex: -1 }, "Open ↗"),
    Remove: ({ data }) =>
      h(
        "button",
        {
          className: "cell-button",
          tabIndex: -1,
          "data-action": "curate",
          "data-detail": JSON.stringify({ id: data.id, name: data.name, verb: data.deleted ? "restore" : "delete" }),
        },
        data.deleted ? "Restore" : "Delete",
      ),
  };

  Object.assign(forestlab.actions, {
    async curate({ id, name, verb }) {
      await edit(id, verb);
      if (verb === "restore") return forestlab.say(`Restored ${name}.`);
      // A deleted sweep would otherwise stay in the address, and be reported as missing on every page.
      const runs = (inAddress("runs") ?? "").split(",").filter((part) => part && !id.startsWith(part.split(".")[0]));
      forestlab.set({ runs: runs.join(",") }, { replace: true });
      forestlab.say(`Deleted ${name}.`, 10, { label: "Undo", action: "curate", detail: { id, name, verb: "restore" } });
    },
    gridCsv(name) {
      const api = grids[name];
      const columnKeys = api.getColumnDefs().map((column) => column.field).filter((field) => field && field !== "deleted");
      // A spreadsheet would run text that begins like a formula.
      const asText = ({ value }) => (typeof value === "string" && /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value);
      api.exportDataAsCsv({ fileName: `${name}.csv`, columnKeys, processCellCallback: asText });
    },
  });
})();
