// A deleted sweep's Purge button. Its confirmation is in pages/runs/purging.py.
(window.dashAgGridComponentFunctions ??= {}).Purge = ({ data }) => {
  // The time makes a second press on the same sweep a change too.
  const onClick = () => dash_clientside.set_props("purge-asked", { data: { id: data.id, at: Date.now() } });
  return data.deleted ? React.createElement("button", { className: "cell-button", tabIndex: -1, onClick }, "Purge…") : null;
};
