import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.driving import serving
from tests.dashboard.samples import build_samples

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    # Whatever a page might ask for, no name resolves, so no request can leave this machine.
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
)
OWN = ("http://127.0.0.1:", "blob:", "data:", "file:")
PATIENCE_MS = 120_000


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip(f"There is no Chromium on PATH (looked for {', '.join(BROWSERS)}).")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture
def problems():
    """Console errors, dialogs and outside requests. The test fails if it leaves any here."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, problems):
    """A tab that is watched for `problems`. Tabs that it opens are watched for outside requests only."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, color_scheme="light")
    context.set_default_timeout(PATIENCE_MS)
    context.on("request", lambda request: request.url.startswith(OWN) or problems.append(f"request: {request.url}"))
    tab = context.new_page()
    tab.on("console", lambda message: message.type == "error" and problems.append(f"console: {message.text}"))
    tab.on("pageerror", lambda error: problems.append(f"exception: {error}"))
    tab.on("dialog", lambda dialog: (problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    yield tab
    context.close()


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    return build_samples(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="package")
def site(browser, samples):
    """The address of a dashboard on the samples. Shared, so only for reading."""
    with serving(samples.folder, "--no-mlflow") as served:
        yield served.url


@pytest.fixture
def serve(page, request):
    """Starts a dashboard of the test's own, and gives its address."""

    def start(folder, *options):
        server = serving(folder, *options)
        url = server.__enter__().url

        def stop():
            page.close()  # It would report the server's absence as an error.
            server.__exit__(None, None, None)

        request.addfinalizer(stop)
        return url

    return start
