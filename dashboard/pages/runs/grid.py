"""An AG Grid in a card. Its cells, ticks and edits are handled in assets/grids.js."""

from typing import Any

import dash_ag_grid as dag
from dash import html

from dashboard.frame.controls import action_button
from dashboard.pages.runs.tables import GridTable

ROW_PIXELS = 38
FRAME_PIXELS = 18  # room for a horizontal scroll bar


def grid(name: str, title: str, table: GridTable, switch: Any, *, most_rows: int) -> html.Section:
    options = {
        "rowHeight": ROW_PIXELS,
        "headerHeight": ROW_PIXELS,
        "rowSelection": {
            "mode": "multiRow",
            "selectAll": "filtered",
            "hideDisabledCheckboxes": True,
            "isRowSelectable": {"function": "canTick(params)"},
        },
        "selectionColumnDef": {"width": 46, "pinned": "left"},
        # dash-ag-grid's own handler copies the ticked rows into Dash's state, and throws if they change early.
        "onSelectionChanged": None,
        "singleClickEdit": True,
        "stopEditingWhenCellsLoseFocus": True,
        "animateRows": False,
        "tooltipShowDelay": 300,
        "localeText": {"noRowsToShow": "Tick a sweep to list its runs." if name == "runs" else "No sweeps."},
    }
    rows = min(max(len(table.rows), 2), most_rows)
    download = action_button("↓ CSV", "gridCsv", name, title="Download the rows as they are sorted and filtered")
    return html.Section(
        [
            html.Div([html.H2(title), html.Div([switch, download], className="actions")], className="panel-head"),
            dag.AgGrid(
                id=f"{name}-grid",
                columnDefs=table.columns,
                rowData=table.rows,
                getRowId="params.data.id",
                defaultColDef={"filter": True, "cellDataType": False},
                dashGridOptions=options,
                rowClassRules={"deleted-row": "params.data.deleted"},
                style={"height": (rows + 1) * ROW_PIXELS + FRAME_PIXELS},
            ),
        ],
        className="panel grid-panel",
    )
