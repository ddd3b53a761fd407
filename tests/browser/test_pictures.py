"""A chart that is saved as a picture stands alone."""

import base64

from tests.browser.steps import DRAWN, visit

SPY = """(() => {
    const real = CanvasRenderingContext2D.prototype.fillText;
    window.written = [];
    CanvasRenderingContext2D.prototype.fillText = function (...all) { written.push(all[0]); real.apply(this, all); };
})()"""
SHADES = """async (png) => {
    const image = await createImageBitmap(new Blob([Uint8Array.from(atob(png), (one) => one.charCodeAt(0))]));
    const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
    pen.drawImage(image, 0, 0);
    const { data } = pen.getImageData(0, 0, image.width, image.height);
    const count = (...colour) => data.filter((_, i) => i % 4 === 0 && colour.every((v, k) => data[i + k] === v)).length;
    return { white: (4 * count(255, 255, 255, 255)) / data.length, labels: count(0x58, 0x63, 0x5c, 255) };
}"""


def test_a_png_has_its_title_and_legend_and_is_light_from_dark_mode(page, site, samples):
    page.emulate_media(color_scheme="dark")
    visit(page, f"{site}/trajectories?runs={samples.regression}")
    card = page.locator("#card-curves")
    card.locator(DRAWN).first.wait_for()
    hidden, *shown = card.locator("[data-series]").all_inner_texts()
    card.locator("[data-series]").first.click()
    page.evaluate(SPY)
    with page.expect_download() as download:
        card.get_by_role("button", name="Download PNG").click()
    assert download.value.suggested_filename == "curves.png"
    written = page.evaluate("written")
    assert "Error against the number of trees" in "".join(written)
    assert shown and set(shown) < set(written) and hidden not in written
    shades = page.evaluate(SHADES, base64.b64encode(download.value.path().read_bytes()).decode())
    assert shades["white"] > 0.4 and shades["labels"] > 500
