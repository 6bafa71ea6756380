"""The HTML reports in Chromium."""

import shlex
import shutil

import numpy as np
import pytest
from conftest import MODEL, ROOT
from onnx_models import noise
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

MARKUP = "<img src=x onerror=document.title='owned'>&amp;"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(path.as_uri() + fragment)

    def find(self, selector):
        """Of those that can be seen."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].filter(x => x.checkVisibility())"
        )
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        script = "return arguments[0].map(x => x.textContent.trim())"
        return self.driver.execute_script(script, self.find(selector))

    def column(self, number):
        return self.texts(f".ops td:nth-child({number})")

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def settle(self):
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


@pytest.fixture(scope="module")
def browser():
    chromedriver = shutil.which("chromedriver")
    if chromedriver is None:
        pytest.skip("the pages are tested in Chromium: apt-get install chromium chromium-driver")
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "window-size=1280,900"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options=options, service=webdriver.ChromeService(chromedriver)) as driver:
        yield driver


@pytest.fixture
def page(browser):
    """Whatever a page tried to fetch, its security policy would refuse with a message."""
    yield Page(browser)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.fixture(scope="module")
def resnet(shared_project):
    options = "--subject fault:conv-bf16-filter --shape 1x3x64x64 --report run.html"
    shared_project.run(f"run models/resnet18.mlir {options}", status=1)
    return shared_project.folder / "run.html"


@pytest.fixture(scope="module")
def gate(shared_project):
    shared_project.write(f"{MARKUP}.mlir", MODEL.replace("@main", f'@"{MARKUP}"'))
    shared_project.write(
        "corpus/gate.toml",
        f'format = 1\n[[model]]\npath = "../{MARKUP}.mlir"\n'
        '[fuzz]\ncases = 100\nops = ["aten.sub"]\n'
        f'[[tolerance]]\nop = "tanh"\nrtol = 1e-3\nreason = "{MARKUP}"\n',
    )
    shared_project.commit("good")
    shared_project.run("gate")
    shared_project.commit("bad")
    shared_project.run(f"gate --subject fault:sub-alpha --out {shlex.quote(MARKUP)}", status=1)
    return shared_project.folder / MARKUP / "report.html"


def test_the_verdict_the_op_and_its_cause_are_on_the_first_screen(page, resnet):
    page.open(resnet)
    assert page.texts("h1 .badge") == ["diverge"]
    assert page.texts(".failure h2 a") == ["%88 = aten.conv2d"]
    trade, cause = page.texts(".headline")
    assert trade.startswith("This is rounding: products take bf16 operands.")
    assert cause == "'weight' is rounded to bf16"
    (chart,) = page.find(".drift svg")
    assert page.find(".headline")[0].rect["y"] < chart.rect["y"] < 600
    curves = [line.get_attribute("points").split() for line in page.find(".drift polyline")]
    assert [len(points) for points in curves] == [69, 69]
    assert len(page.find(".drift circle")) == 3


def test_a_divergence_has_its_source_neighbours_elements_charts_and_command(page, resnet):
    page.open(resnet)
    assert "%88 = torch.aten.conv2d %62" in page.texts(".source")[0]
    assert page.texts(".graph .operand a code") == ["%62 = aten.relu"]
    assert len(page.find(".worst tbody tr")) == 5
    assert any(bar.rect["height"] > 50 for bar in page.find(".histogram .outside i"))
    painted = "return arguments[0].getContext('2d').getImageData(0, 0, 1, 1).data[3]"
    assert page.driver.execute_script(painted, page.find(".plot > canvas")[0]) > 0
    assert page.texts(".divergence .command code") == [
        "./difftest run models/resnet18.mlir --subject fault:conv-bf16-filter --shape 1x3x64x64"
    ]


def test_the_keyboard_filters_and_sorts_the_ops(page, resnet):
    page.open(resnet)
    page.type("/", "POOL")
    assert page.column(3) == ["aten.max_pool2d", "aten.adaptive_avg_pool2d"]
    page.type(Keys.BACKSPACE * 4, Keys.TAB, Keys.SPACE)
    assert page.column(2) == ["88", "144", "200"]
    page.type(Keys.SPACE, Keys.TAB * 8, Keys.ENTER)
    assert page.texts("th[aria-sort=descending]") == ["Error / bound"]
    ratios = [float(text) for text in page.column(7)]
    assert len(ratios) == 69
    assert ratios == sorted(ratios, reverse=True)
    page.type(Keys.ENTER)
    assert [float(text) for text in page.column(7)] == sorted(ratios)


def test_a_deep_link_opens_what_it_names(page, resnet):
    page.open(resnet)
    link = page.find(".ops td.diverge a")[2].get_attribute("hash")
    page.open(resnet, link)
    top = "return document.querySelector(arguments[0]).getBoundingClientRect().top"
    assert 0 <= page.driver.execute_script(top, link) < 200
    assert "%200 = torch.aten.conv2d" in page.texts(f"{link} .source")[0]
    # Also a row that the filter hides.
    page.type("/", "nothing is called so")
    page.find(f"{link} .graph .reader a")[0].click()
    page.settle()
    assert len(page.find(".ops tr:target")) == 1


def test_it_follows_the_systems_light_or_dark_and_has_a_switch(page, resnet):
    def is_dark():
        colour = page.find("body")[0].value_of_css_property("background-color")
        return int(colour.split("(")[1].split(",")[0]) < 128

    for scheme in ("dark", "light"):
        page.prefer(scheme)
        page.open(resnet)
        assert is_dark() == (scheme == "dark")
    page.find("#theme")[0].send_keys(Keys.ENTER)
    assert is_dark()


def test_a_gate_leads_to_its_run_its_campaign_and_the_history(page, gate):
    def visit(link):
        page.driver.find_element(By.LINK_TEXT, link).click()
        page.settle()
        assert len(page.find(".view")) == 1

    page.open(gate)
    assert "'alpha' is ignored" in page.texts(".headline")[0]
    visit(f"{MARKUP}.mlir")
    assert page.texts(".headline") == ["'alpha' is ignored"]
    visit("Fuzzing")
    assert "torch.ops.aten.sub(x0" in page.texts(".source")[0]
    assert "not reached" in page.texts(".coverage p span")
    visit("History")
    assert len(page.find(".matrix th code")) == 2
    assert (len(page.find(".cell.agree")), len(page.find(".cell.diverge"))) == (2, 2)


def test_markup_in_names_stays_text(page, gate):
    page.open(gate)
    assert page.driver.find_elements(By.TAG_NAME, "img") == []
    assert page.driver.title.startswith("fail: ")
    assert page.texts(".caution p")[1].endswith(MARKUP)
    page.find(".failure h2 a")[0].click()
    page.settle()
    assert page.texts(".failure h2 .quiet code") == [MARKUP]


def test_without_scripts_every_view_can_be_read(page, gate):
    page.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    page.open(gate)
    page.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert len(page.find(".view")) == 4
    assert page.find(".filter") == []


def test_the_largest_shared_models_report_is_under_3_mb(page, project):
    models = sorted((ROOT / "../shared/models").glob("*.mil"))
    if not models:
        pytest.skip("../shared/models is not on this machine")
    project.run(f"run {shlex.quote(str(models[0].resolve()))} --report big.html")
    assert (project.folder / "big.html").stat().st_size < 3_000_000
    page.open(project.folder / "big.html")
    shown = len(page.column(1))
    page.driver.execute_script("document.querySelector('.scroll').scrollTop = 1e6")
    page.settle()
    assert 100 < shown < len(page.column(1))
    page.open(project.folder / "big.html", "#run-1-op-1500")
    assert len(page.find("tr:target")) == 1


def test_a_loss_is_drawn_along_the_model_beside_the_ops_to_keep(page, project):
    project.run("run models/resnet18_int8.mlir --shape 1x3x32x32 --min-sqnr 99 --report q.html", 1)
    page.open(project.folder / "q.html")
    assert page.texts("h1 .badge") == ["agree"]
    assert page.texts(".headline") == ["That misses the least SQNR of 99 dB."]
    curves = [line.get_attribute("points").split() for line in page.find(".curves polyline")]
    assert len(curves) == 2
    assert all(len(points) > 50 for points in curves)
    assert len(page.find("[aria-label='Ops to keep in float'] tbody tr")) == 5


def test_two_dumps_show_where_they_part_and_keep_their_names_as_text(page, project):
    x = noise(1, 8, 6, 6)
    np.savez(project.folder / "a.npz", **{"same": x, MARKUP: x})
    np.savez(project.folder / "b.npz", **{"same": x, MARKUP: -x})
    project.run("compare a.npz b.npz --report parts.html", 1)
    page.open(project.folder / "parts.html")
    assert page.texts(".failure h2 code") == [MARKUP]
    assert page.driver.find_elements(By.TAG_NAME, "img") == []
    assert len(page.find(".plot > canvas")) > 0
    page.type("/", "same")
    assert page.texts("#pairs td:nth-child(2)") == ["same"]
