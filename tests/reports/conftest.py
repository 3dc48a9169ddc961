import pytest


@pytest.fixture
def page(browser):
    """A tab with storage of its own. An error in a script fails the test."""
    context, errors = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.on("weberror", lambda error: errors.append(error.error))
    yield context.new_page()
    context.close()
    assert errors == []


@pytest.fixture
def download(page, tmp_path):
    """Presses a button, and gives the file that it saves."""

    def press(name):
        with page.expect_download() as started:
            page.get_by_role("button", name=name).click()
        started.value.save_as(path := tmp_path / started.value.suggested_filename)
        return path

    return press
