import pytest
from playwright.sync_api import expect

from forestlab.store import open_store
from tests.store.samples import dataset, log_sweep

pytestmark = pytest.mark.slow


def test_a_deleted_sweep_is_purged_after_a_confirmation(page, serve, tmp_path):
    store = open_store(tmp_path / "store")
    kept, gone = log_sweep(store), log_sweep(store, name="<b>old</b>", experiment="old", data=dataset(1))
    store.delete(gone.sweep_id)
    page.goto(serve(tmp_path / "store", "--no-mlflow") + "/runs?deleted=1")
    button, dialog = page.get_by_role("button", name="Purge…"), page.locator(".modal-content:has(#purge-body)")
    button.click()
    expect(dialog).to_contain_text("Purge <b>old</b>?")
    page.locator("#purge-close").click()
    expect(dialog).to_be_hidden()
    assert len(store.sweeps(deleted=True)) == 2
    button.click()
    dialog.get_by_role("button", name="Purge for good").click()
    expect(dialog).to_contain_text("Purged <b>old</b>")
    page.locator("#purge-close").click()
    expect(button).to_have_count(0)
    assert [sweep.sweep_id for sweep in store.sweeps(deleted=True)] == [kept.sweep_id]
