"""The pages, in the order of the navigation. To add one, write a module with a `PAGE` and list it here."""

from dashboard.pages import new, overview, run, runs

PAGES = (overview.PAGE, runs.PAGE, run.PAGE, new.PAGE)
