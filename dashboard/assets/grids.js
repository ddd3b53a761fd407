// The two grids of the Runs page: their cells, their edits, and the tie between their state and the address.
(() => {
  const h = (...parts) => React.createElement(...parts);
  const grids = {};
  const inAddress = (name) => new URLSearchParams(location.search).get(name);

  // Sweep → its chosen runs' prefixes, or null for all of them. See frame/selection.py.
  function chosen() {
    const parts = (inAddress("runs") ?? "").split(",").filter(Boolean).map((part) => part.split("."));
    return new Map(parts.map(([sweep, ...runs]) => [sweep.slice(0, 8), runs.length ? runs : null]));
  }
  const asText = (runs) => [...runs].map(([sweep, some]) => [sweep, ...(some ?? [])].join(".")).join(",");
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
      const hidden = hiddenTicks(api).length;
      const what = hidden === 1 ? `${name.slice(0, -1)}, which still counts` : `${name}, which still count`;
      document.querySelector(`#${name}-hidden span`)?.replaceChildren(...(hidden ? [`The filter hides ${hidden} ticked ${what}.`] : []));
    }
  }

  function hiddenTicks(api) {
    const shown = new Set();
    api.forEachNodeAfterFilter((node) => shown.add(node));
    return api.getSelectedNodes().filter((node) => !shown.has(node));
  }

  // In the address, `sort.runs=oob_error:desc` and `filter.runs=` the grid's own JSON.
  function arrangement(name, api) {
    const sorted = api.getColumnState().filter(({ sort }) => sort).sort((a, b) => a.sortIndex - b.sortIndex);
    return {
      [`sort.${name}`]: sorted.map(({ colId, sort }) => `${colId}:${sort}`).join(",") || null,
      [`filter.${name}`]: api.isAnyFilterPresent() ? JSON.stringify(api.getFilterModel()) : null,
    };
  }
  const writeArrangement = (name, api) => forestlab.set(arrangement(name, api), { replace: true });

  function arrange(name, api) {
    // On a phone, pinned columns at both ends would leave no room for the rest.
    api.setColumnsPinned(["deleted", "purge"].filter((id) => api.getColumn(id)), innerWidth > 860 ? "right" : null);
    const width = api.getColumn("name").getColDef().width;
    if (width > innerWidth / 2.4) api.setColumnWidths([{ key: "name", newWidth: innerWidth / 2.4 }]);
    if (Object.entries(arrangement(name, api)).every(([key, text]) => text === inAddress(key))) return;
    const sorts = (inAddress(`sort.${name}`) ?? "").split(",").map((part) => part.split(":"));
    const state = sorts.filter(([, sort]) => ["asc", "desc"].includes(sort)).map(([colId, sort], sortIndex) => ({ colId, sort, sortIndex }));
    api.applyColumnState({ state, defaultState: { sort: null } });
    try {
      const filters = Object.entries(JSON.parse(inAddress(`filter.${name}`)) ?? {});
      api.setFilterModel(Object.fromEntries(filters.filter(([id]) => api.getColumn(id))));
    } catch {
      api.setFilterModel(null); // The address was cut short or mistyped.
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
    choose(runs, sweeps);
  }

  function choose(runs, sweeps, options) {
    forestlab.set({ runs: asText(runs), sweeps: [...sweeps].some((sweep) => !runs.has(sweep)) ? [...sweeps].join(",") : null }, options);
  }

  async function edit(id, verb, body) {
    try {
      await forestlab.send(`/api/items/${id}/${verb}`, body);
    } finally {
      forestlab.refresh({ force: true });
    }
  }

  async function saveNote(note) {
    try {
      await edit(note.id, "note", { text: note.text });
      forestlab.say("");
    } catch (error) {
      forestlab.say(`The note was not saved. ${error.message}`, 600, { label: "Try again", action: "saveNote", detail: note });
    }
  }

  const handlers = {
    // Only the visitor changes the address. dash-ag-grid clears the ticks whenever rows arrive, which is undone here.
    selectionChanged: ({ source, api }, name) =>
      /^(checkbox|space|ui|keyboard)/.test(source) ? writeTicks(name, api) : showTicks(),
    cellEditRequest: ({ data, newValue }) => (newValue ?? "") === data.note || saveNote({ id: data.id, text: newValue ?? "" }),
    sortChanged: ({ source, api }, name) => source.startsWith("ui") && writeArrangement(name, api),
    filterChanged({ source, api }, name) {
      if (source === "columnFilter") writeArrangement(name, api);
      showTicks();
    },
    newColumnsLoaded: ({ api }, name) => arrange(name, api),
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
    arrange(name, api);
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
          className: data.colour ? "two-lines fl-swatch" : "two-lines",
          style: { "--colour": data.colour },
          title: value,
          tabIndex: -1,
        },
        value,
      ),
    Lines: ({ value }) => h("span", { className: "two-lines", title: value }, value),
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
          "data-action": data.deleted ? "restore" : "delete",
          "data-detail": JSON.stringify({ id: data.id, name: data.name, sweep: data.sweep, run: data.run }),
        },
        data.deleted ? "Restore" : "Delete",
      ),
    Purge({ data }) {
      // The time makes a second press on the same sweep a change too.
      const onClick = () => dash_clientside.set_props("purge-asked", { data: { id: data.id, at: Date.now() } });
      return data.deleted ? h("button", { className: "cell-button", tabIndex: -1, onClick }, "Purge…") : null;
    },
  };

  Object.assign(forestlab.actions, {
    saveNote,
    async delete({ id, name, sweep, run }) {
      const [runs, sweeps] = [chosen(), listed()];
      const ticks = runs.has(sweep) ? [sweep, runs.get(sweep)] : null;
      await edit(id, "delete");
      // What is deleted would otherwise stay in the address, and be reported as missing on every page.
      const others = runs.get(sweep)?.filter((each) => each !== run);
      if (!run) sweeps.delete(sweep);
      if (!run || others?.length === 0) runs.delete(sweep);
      else if (others) runs.set(sweep, others);
      choose(runs, sweeps, { replace: true });
      forestlab.say(`Deleted ${name}.`, 10, { label: "Undo", action: "restore", detail: { id, name, ticks } });
    },
    async restore({ id, name, ticks }) {
      await edit(id, "restore");
      if (ticks) choose(chosen().set(...ticks), listed(), { replace: true });
      forestlab.say(`Restored ${name}.`);
    },
    untickHidden(name) {
      grids[name].setNodesSelected({ nodes: hiddenTicks(grids[name]), newValue: false, source: "uiSelectAllFiltered" });
    },
    clearFilter: (name) => forestlab.set({ [`filter.${name}`]: null }),
    gridCsv(name) {
      const api = grids[name];
      const columnKeys = api.getColumnDefs().map((column) => column.field).filter((field) => field && field !== "deleted");
      // A spreadsheet would run text that begins like a formula.
      const harmless = ({ value }) => (typeof value === "string" && /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value);
      api.exportDataAsCsv({ fileName: `${name}.csv`, columnKeys, processCellCallback: harmless });
    },
  });
})();
