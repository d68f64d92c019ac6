import shutil

import pytest

from graphprompt_bench.benchmark import report

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

HOSTILE = "</script></svg>\"'><img src=x onerror=window.ran=1><script>window.ran=1</script> $\\x{$ 猫\x07"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the report. Every test also checks that the page asks for nothing and logs no error."""
    context, addresses, errors = (
        browser.new_context(permissions=["clipboard-read", "clipboard-write"]),
        [],
        [],
    )

    def open_report(suite=None, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda request: addresses.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(report(tmp_path, suite=suite).as_uri())
        return page

    yield open_report
    context.close()
    assert addresses == [(tmp_path / "report.html").as_uri()] and not errors


def test_sorting_is_numeric_keeps_missing_cells_last_and_works_by_keyboard(add_runs, visit):
    add_runs("broken", 0, status="failed", error="diverged")
    for method, score, size in (("low", 9.5, 20_000), ("top", 100, 900), ("mid", 80, 1_000)):
        add_runs(method, score, trainable_params=size)
    page = visit()

    def press(column, key):
        page.locator(".sortable thead").get_by_role("button", name=column).press(key)
        rows = page.locator(".sortable tbody th").all_inner_texts()
        rows.remove("Majority class")
        return rows

    assert press("Trainable", "Enter") == ["low", "mid", "top", "broken"]
    assert press("bbbp", "Enter") == ["top", "mid", "low", "broken"]
    assert press("bbbp", "Space") == ["low", "mid", "top", "broken"]
    assert page.locator("[aria-sort=ascending]").all_inner_texts() == ["bbbp"]
    assert press("bbbp", "Enter") == ["top", "mid", "low", "broken"]
    assert press("Method", "Enter") == ["broken", "low", "mid", "top"]


def test_commands_are_copied_and_plots_are_chosen(add_runs, visit):
    add_runs("linear", 60)
    add_runs("linear", 65, "bace")
    add_runs("vgp", 70, options={"rank": 4})
    page = visit()
    for cell, dataset in (("70.00", "bbbp"), ("not run", "bace")):
        page.get_by_role("button", name=cell).click()
        page.get_by_role("button", name="Copy command").click()
        playwright.expect(page.get_by_role("status")).to_have_text("Copied.")
        assert page.evaluate("navigator.clipboard.readText()") == (
            f"graphprompt-bench --method vgp --backbone gin --dataset {dataset} --protocol standard"
            " --seeds 0 1 --set epochs=3 rank=4"
        )
        page.keyboard.press("Escape")
    page.locator(".chooser").get_by_role("button", name="bbbp").click()
    assert {*page.locator("h4 span:visible").all_inner_texts()} == {"bbbp"}
    page.locator(".legend").get_by_role("button", name="vgp").click()
    assert {title.split(":")[0] for title in page.locator(".faded title").all_text_contents()} == {"linear"}


def test_hostile_text_stays_text_and_fits_a_phone(add_runs, write_suite, visit):
    weights = {"name": f"stand-in {HOSTILE}", "data": HOSTILE}
    add_runs("vgp", 70, options={"mode": HOSTILE}, weights=weights)
    add_runs("linear", 60, weights=weights)
    add_runs("gpf", 0, status="failed", error=HOSTILE, weights=weights)
    rows = [{"label": HOSTILE, "method": "vgp", "set": {"mode": HOSTILE}}]
    rows += [{"label": method, "method": method} for method in ("linear", "gpf", "full")]
    columns = {HOSTILE: {"dataset": "bbbp"}}
    page = visit(write_suite(rows, title=HOSTILE, columns=columns, plot=["mode", "rows"]), width=360)
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".sortable tbody th").first.text_content() == HOSTILE
    assert (
        f"These weights are a stand-in {HOSTILE}" in page.locator("section > .caution").first.text_content()
    )
    for cell, shown in (("failed", HOSTILE), ("not run", "--method full --backbone gin --dataset bbbp")):
        page.get_by_role("button", name=cell).press("Enter")
        assert shown in page.get_by_role("dialog").text_content()
        page.get_by_role("button", name="Close").click()
