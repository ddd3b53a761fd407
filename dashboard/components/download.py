"""The numbers behind a card, as a CSV download."""

from collections.abc import Sequence

from flask import Response, abort

from dashboard.components.blocks import Section, cards
from experiments.spreadsheet import to_csv


def csv_response(sections: Sequence[Section], key: str) -> Response:
    for card in cards(sections):
        if card.key == key and card.data:
            response = Response(to_csv(card.data()), mimetype="text/csv")
            response.headers.set("Content-Disposition", "attachment", filename=f"{card.key}.csv")
            return response
    abort(404, "That page has no such chart. Reload it and try again.")
