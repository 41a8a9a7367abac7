"""Saving, copying and printing, in Firefox."""

import base64
import shutil

import pytest

from tests.views import takeaway
from tests.views.takeaway import NEW_BOX

pytestmark = pytest.mark.filterwarnings("ignore:.telnetlib:DeprecationWarning")  # Marionette's


class InFirefox:
    """Playwright cannot drive a stock Firefox, so Mozilla's own Marionette does."""

    def __init__(self, client, downloads):
        self.client, self.downloads = client, downloads

    def click(self, selector):
        element = self.client.find_element("css selector", selector)
        self.client.execute_script("arguments[0].scrollIntoView({block: 'center'})", [element])
        element.click()

    def saved(self, figure, format):
        from marionette_driver import Wait

        def finished(_):
            files = list(self.downloads.iterdir())
            return len(files) == 1 and files[0].stat().st_size and files[0]

        self.click(f"{figure} [value={format}]")
        content = (file := Wait(self.client, timeout=30).until(finished)).read_bytes()
        file.unlink()
        return content

    def pasted(self):
        from marionette_driver.keys import Keys

        self.client.execute_script(NEW_BOX)
        (box := self.client.find_element("id", "box")).send_keys(Keys.CONTROL, "v")
        return box.get_property("value")

    def printed(self):
        return base64.b64decode(self.client._send_message("WebDriver:Print", {}, key="value"))


@pytest.fixture
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("these tests need Firefox on PATH")
    from marionette_driver.marionette import Marionette

    folder, downloads = tmp_path_factory.mktemp("firefox"), tmp_path_factory.mktemp("downloads")
    prefs = {
        "browser.download.dir": str(downloads),
        "browser.download.folderList": 2,
        "browser.download.alwaysOpenPanel": False,
        "browser.download.viewableInternally.enabledTypes": "",
    }
    options = {"workspace": str(folder), "gecko_log": str(folder / "log"), "prefs": prefs}
    client = Marionette(bin=program, port=0, headless=True, **options)
    client.start_session()
    client.set_window_rect(width=1280, height=900)
    yield InFirefox(client, downloads)
    client.quit()
    client.cleanup()


def test_the_report_saves_copies_and_prints(firefox, results):
    """One test has all three, since every worker that got one would start its own Firefox."""
    firefox.client.navigate((results / "report.html").as_uri())
    takeaway.check(firefox, results)
