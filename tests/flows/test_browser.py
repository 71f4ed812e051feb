"""The morning after: a browser follows the links between the pages that `recsys up` serves."""

import re
import shutil
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tasks.tracking.registry import Registry
from tests.commands import PATIENCE
from tests.flows.test_up import ANY_PORTS, NEVER, up

CHROMIUM = shutil.which("chromium")
OFFLINE = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]


@pytest.fixture
def night(shop, store, tmp_path):
    """One retrain of DIN and DIEN on the worker."""
    overrides = "--set", "models=[din, dien]"
    with up(shop.recipe, *overrides, *ANY_PORTS, *NEVER, log=tmp_path / "log") as stack:
        flow_run = stack.start()
        assert stack.ending(flow_run) == "Completed"
        champion = Registry("shop").champion()
        runs = store.search_runs([store.get_run(champion.run_id).info.experiment_id])
        yield SimpleNamespace(
            page=f"{stack.api.removesuffix('/api')}/flow-runs/flow-run/{flow_run}",
            champion=champion,
            aucs={run.info.run_name: run.data.metrics["test_auc"] for run in runs},
        )


@pytest.fixture
def page(night, tmp_path):
    """It leaves a picture of its last state in the test's folder."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1900, "height": 1200})
        page.set_default_timeout(PATIENCE * 1000 / 5)
        expect.set_options(timeout=PATIENCE * 1000 / 5)
        yield page
        page.screenshot(path=tmp_path / "last.png")


def test_one_can_follow_a_promotion_from_prefect_through_mlflow_and_back(night, page, home):
    links = see_the_flow_run(page, night)
    page.goto(links["Report"])
    see_the_report(page.frame_locator("iframe.mlflow-html-iframe"), night)
    page.goto(links["Compare models"])
    see_the_comparison(page, night)
    page.goto(links["Curves"])
    see_the_curves(page)
    page.goto(links["All runs"])
    see_the_table_of_runs(page, night)
    page.goto(links["Registry"])
    expect(page.get_by_text("@ champion")).to_be_visible()
    expect(page.get_by_text(f"version 1. {night.champion.reason}")).to_be_visible()
    expect(page.get_by_role("link", name="Prefect run")).to_have_attribute("href", night.page)

    [file] = home.glob("work/shop/runs/*/report.html")
    asked = []
    page.goto("about:blank")
    page.on("request", lambda request: asked.append(urlsplit(request.url).scheme))
    page.goto(file.as_uri())
    see_the_report(page, night)
    assert [scheme for scheme in asked if scheme != "data"] == ["file"]


def see_the_flow_run(page, night):
    """Returns the links of its artifact."""
    page.goto(night.page)
    expect(page.get_by_text("shop v1 promoted").first).to_be_visible()
    expect(page.get_by_text(re.compile(r"din: epoch 1, loss"))).to_be_visible()
    page.get_by_role("tab", name="Task Runs").click()
    for name in "ingest", "train din", "train dien", "evaluate", "register", "write report":
        expect(page.get_by_role("link", name=name, exact=True)).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("dien: stopped after epoch 3")).to_be_visible()
    page.get_by_text("retrain-shop").click()
    expect(page.get_by_test_id("markdown-display")).to_contain_text(night.champion.reason)
    expect(page.get_by_role("row", name=re.compile("^dien"))).to_contain_text(
        f"{night.aucs['v1 dien']:.4f}"
    )
    titles = "Report", "Compare models", "Curves", "All runs", "Registry"
    return {t: page.get_by_role("link", name=t, exact=True).get_attribute("href") for t in titles}


def see_the_report(report, night):
    expect(report.locator("h1")).to_contain_text(f"Promoted: {night.champion.model}")
    expect(report.locator("#decision")).to_contain_text(night.champion.reason)
    standings = [f"{name} {night.aucs[f'v1 {name}']:.4f}" for name in ("din", "dien")]
    expect(report.locator("#standings tr")).to_contain_text([*standings, "popularity", "trees"])
    expect(report.locator("#swap")).to_contain_text("With other users' histories")
    expect(report.locator("#attention figure")).to_have_count(4)
    drawn = "images => Promise.all(images.map(i => i.decode().then(() => i.naturalWidth)))"
    assert report.locator("img").evaluate_all(drawn) == [750] * 8


def see_the_comparison(page, night):
    def row(heading):
        return page.locator("tr", has=page.get_by_text(heading, exact=True)).locator("td")

    expect(row("Run Name:")).to_have_text(["v1 din", "v1 dien"])
    expect(row("model.kind")).to_have_text(["din", "dien"])
    page.get_by_text("Metrics", exact=True).last.evaluate("heading => heading.scrollIntoView()")
    expect(page.get_by_role("link", name="test_auc", exact=True)).to_be_visible()
    for name in "v1 din", "v1 dien":  # a grid of loose cells, rounded to three places
        rounded = re.compile(rf"^{night.aucs[name]:.3g}0*$")
        expect(page.get_by_text(rounded).last).to_be_attached()


def see_the_curves(page):
    for name in "v1 din", "v1 dien":
        expect(page.get_by_text(f"{name} (epoch_valid_auc)")).to_be_visible()
        expect(page.get_by_role("row", name=name)).to_contain_text("(step=3)")


def see_the_table_of_runs(page, night):
    expect(page.get_by_text(f"v1 promoted ({night.champion.model})")).to_be_visible()
    expect(page.get_by_text(re.compile(r"test rows \(\w{8}\)"))).to_be_visible()
    expect(page.get_by_role("gridcell", name=str(night.champion.test_auc))).to_be_visible()
