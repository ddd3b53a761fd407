"""Two or more sweeps, side by side."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import forestlab as fl
from forestlab.dashboard.frame.selection import encode
from tests.browser.steps import cell, download, fits, go, press, settle, visit
from tests.dashboard.driving import serving
from tests.dashboard.samples import QUICK, table

pytestmark = pytest.mark.slow
BOTH = ("with size", "without size")


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder, sales = tmp_path_factory.mktemp("comparing"), table("classification", 200)

    def sweep(frame, path, **options):
        (folder / path).parent.mkdir(exist_ok=True)
        frame.to_csv(folder / path, index=False)
        return fl.sweep(folder / path, frame.columns[-1], store=folder / "store", **QUICK | {"m": "1,2"} | options)

    full, few = sweep(sales, "train.csv"), {"models": "forest", "m": "1"}
    return {
        "full": full,
        "without": fl.rerun(full, drop="size", m="1", jobs=1),
        "split": fl.rerun(full, split_seed=1, jobs=1, **few),
        "leak": sweep(sales.assign(paid=sales["outcome"] == "sold")[["paid", *sales]], "leak/train.csv", **few),
        "copy": sweep(sales.rename(columns={"outcome": "target"}), "copy.csv", m="1..2", min_samples_leaf="1..4,10"),
        "other": sweep(
            sales.assign(size=sales["size"] * 3, outcome=sales["colour"].to_numpy()[::-1]), "b/train.csv", **few
        ),
    }


@pytest.fixture(scope="module")
def address(browser, swept):
    with serving(swept["full"].store.address.database.parent, "--no-mlflow") as served:
        yield (
            lambda path, *names: (
                f"{served.url}{path}?runs="
                + ",".join(encode([swept[name].sweep if isinstance(name, str) else name]) for name in names)
            )
        )


def drawn(page, key):
    card = page.locator(f"#card-{key}")
    card.scroll_into_view_if_needed()
    settle(page)
    return card


def titles(page, start):
    return page.locator(".fl-card-title", has_text=re.compile(f"^{start}"))


def test_overview_opens_with_what_differs_and_says_what_compare_and_the_report_say(page, address, swept, tmp_path):
    said = fl.compare(swept["without"], swept["full"]).answers[0]
    assert said.lead.startswith("Without size: the held-out error rises from")
    assert swept["without"].sweep.name == "train.csv, without size, m = 1"
    visit(page, address("/", "without", "full"))
    expect(page.locator(".fl-card").first).to_contain_text(said.sentence)
    expect(page.locator("#card-traits")).to_contain_text("2 features, without size")
    expect(page.locator("#card-effects-of-changes .fl-badge")).to_have_text("worse")
    with page.expect_download() as report:
        press(page, "Report")
    report.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".fl-card").first).to_contain_text(said.sentence)


def test_the_order_of_ticking_changes_no_page(page, address):
    for path in ("/", "/trajectories", "/tuning", "/features", "/verdict"):
        texts = []
        for order in (("full", "without", "other"), ("other", "without", "full")):
            visit(page, address(path, *order))
            texts.append(page.locator("#page .rendered").all_text_contents())
        assert texts[0] == texts[1], path


def test_each_sweep_has_its_own_look_and_its_own_answer_on_every_page(page, address):
    visit(page, address("/trajectories", "full", "without"))
    swatches = [drawn(page, "curves").locator(".fl-swatch", has_text=f"bagging ({label})") for label in BOTH]
    assert swatches[0].get_attribute("style") != swatches[1].get_attribute("style")
    go(page, "Tuning")
    expect(titles(page, "Each value")).to_have_text([f"Each value ({label})" for label in BOTH])
    expect(page.locator("#card-m-by-sweep .fl-series button")).to_have_text(list(BOTH))
    go(page, "Features")
    expect(page.get_by_text("size (rank 1) is gone")).to_be_visible()
    expect(page.locator("#card-ranks-by-sweep tr", has_text="not used")).to_contain_text("size")
    expect(titles(page, "Each refit")).to_have_count(2)
    go(page, "Effects")
    expect(page.locator(".fl-answer")).to_contain_text(re.compile("With size: .*Without size: ", re.DOTALL))
    visit(page, address("/verdict", "full", "without") + "&by=colour")
    for title in ("ROC curve", "Each class", "Each subgroup"):
        expect(titles(page, title)).to_have_text([f"{title} ({label})" for label in BOTH])


def test_runs_and_run_call_a_run_what_the_other_pages_do(page, address, swept):
    names = {run.run_id: run.name for run in fl.compare(swept["full"], swept["without"]).conclusions.runs}
    assert {"bagging (with size)", "bagging (without size)"} < set(names.values())
    visit(page, address("/runs", "without", "full"))
    for run_id, name in names.items():
        expect(cell(page, "runs", run_id, "name")).to_have_text(name)
    expect(cell(page, "sweeps", swept["without"].sweep_id, "name")).to_have_text("train.csv, without size, m = 1")
    with page.expect_download() as saved:
        page.get_by_role("button", name="CSV").last.click()
    assert dict(pd.read_csv(saved.value.path())[["Run ID", "Run"]].to_numpy()) == names

    go(page, "Run")
    expect(page.locator(".run-bar option:enabled")).to_have_text(list(names.values()))
    page.locator(".run-bar select").select_option(label="bagging (without size)")
    expect(page.get_by_role("heading", level=1)).to_have_text("bagging (without size)")


def test_the_pickers_labels_follow_its_ticks(page, address, swept):
    visit(page, address("/tuning", "full", "without"))
    page.locator("#open-picker").click()
    full, without, split = (
        page.locator(f"[data-sweep='{swept[name].sweep_id[:8]}']") for name in ("full", "without", "split")
    )
    expect(without.get_by_label("bagging (without size)")).to_be_checked()
    expect(page.locator(".pick-side:visible")).to_have_text(list(BOTH))
    without.get_by_label("All runs of").uncheck()
    expect(full.get_by_label("bagging", exact=True)).to_be_checked()
    expect(page.locator(".pick-side:visible")).to_have_count(0)
    split.get_by_label("All runs of").check()
    split.locator("summary").click()
    expect(split.get_by_label("forest m=1 (split seed 1)")).to_be_checked()


def test_a_phone_shows_a_comparison_without_scrolling_sideways(page, address):
    page.set_viewport_size({"width": 390, "height": 900})
    for path, keys in (("/", ["traits", "effects-of-changes"]), ("/verdict", ["metrics", "pairs"])):
        visit(page, address(path, "full", "without"))
        for key in keys:
            assert fits(page.locator(f"#card-{key} .fl-scroll")), key
    last = page.locator("#card-pairs td").last
    assert last.evaluate("(cell) => getComputedStyle(cell, '::before').content") == '"p-value"'


def test_a_leak_is_not_taken_for_a_better_m(page, address):
    visit(page, address("/", "leak", "full"))
    expect(page.locator(".fl-card").first).to_contain_text(re.compile(r"With paid: the \S+ error falls"))
    expect(page.get_by_text("paid may give the target away, so do not expect")).to_be_visible()
    go(page, "Tuning")
    expect(page.locator(".fl-answer")).to_contain_text(re.compile("Without paid: .*With paid: ", re.DOTALL))


def test_another_split_says_why_there_is_no_paired_test(page, address):
    visit(page, address("/", "full", "split"))
    expect(page.locator(".fl-card").first).to_contain_text("different splits of the data")
    expect(page.locator("#card-effects-of-changes .fl-badge")).to_have_text("not paired")


def test_content_and_not_names_decides_what_shares_an_axis(page, address):
    visit(page, address("/verdict", "full", "other"))
    expect(page.get_by_text("predict 2 different things")).to_be_visible()
    options = page.get_by_role("combobox", name="Target").locator("option", has_text="outcome in train.csv")
    expect(options).to_contain_text(["kept or sold", "blue, green"])
    visit(page, address("/verdict", "full", "copy"))
    expect(page.get_by_text("different things")).to_have_count(0)
    expect(page.get_by_text("not paired")).to_have_count(0)


def test_many_runs_keep_their_names_whole_and_bagging_in_sight(page, address):
    visit(page, address("/verdict", "copy") + "&among=all")
    names = drawn(page, "differences").locator(".ytick").all_text_contents()
    assert len(set(names)) == len(names) > 3 and "…" not in "".join(names)
    go(page, "Trajectories")
    legend = drawn(page, "curves").locator(".fl-series button")
    expect(legend).to_have_text([re.compile("^tree"), re.compile("^bagging"), re.compile("^forest"), "The other runs"])


def test_best_of_each_model_says_why_its_tree_is_not_the_one_with_the_least_error(page, address, swept):
    trees = [run for run in swept["copy"].runs if run.kind.is_one_tree]
    best = min(trees, key=lambda run: run.metrics["test_error"])
    visit(page, address("/verdict", "copy"))
    shown = page.locator("#card-metrics .fl-swatch", has_text="tree").text_content()
    assert shown != best.name
    reason = f"Of the {len(trees)} single trees, {shown} is shown because .+ On the test rows {best.name} did better"
    expect(page.locator(".fl-answer")).to_contain_text(re.compile(reason))


def test_tuning_two_settings_gives_one_recommendation(page, address, swept):
    visit(page, address("/tuning", "copy"))
    rows = page.locator("tr", has=page.locator(".fl-badge", has_text="recommended"))
    assert set(rows.locator(".fl-swatch").all_text_contents()) == {swept["copy"].recommended.name}
    tested = {run.name for run in swept["copy"].conclusions.tuning["m"].runs}
    tied = download(page, "brier-by-m").set_index("name")["tied"]
    assert set(tied.dropna().index) == tested < set(tied.index)
    by_name = {run.name: run for run in swept["copy"].runs}
    visit(page, address("/tuning", *(by_name[name] for name in ("forest m=1", "forest m=2 leaf=3", "bagging leaf=10"))))
    expect(page.locator(".fl-answer")).not_to_contain_text("Only m")
    expect(page.locator(".fl-table").first.locator("tbody tr")).to_have_count(3)
