"""The built site in Chromium, which may reach nothing but the local server."""

import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import symreg
from symreg.deriving.topics import TOPICS

pytestmark = [
    pytest.mark.skipif(
        not all(map(shutil.which, ("chromium", "npm"))), reason="needs chromium, npm"
    ),
    pytest.mark.xdist_group("site"),
]
NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
LAYOUT_FAULTS = (Path(__file__).parents[1] / "document" / "layout.js").read_text("utf-8")
BUILD = Path(__file__).parents[2] / "web" / "build.py"
SLOW_MODEL = "y = " + " + ".join(f"a{k}*exp(-(x - m{k})^2/s{k}^2)" for k in range(160))
expect.set_options(timeout=90_000)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, BUILD, folder], check=True, capture_output=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def page(address):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[NO_NETWORK]
        )
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        troubles = []
        context.on("request", lambda r: r.url.startswith(address) or troubles.append(r.url))
        page = context.new_page()
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: troubles.append(dialog.message))
        page.goto(address)
        yield page
        assert troubles == []


def settled(page):
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    return page.locator("#result")


@pytest.fixture
def follow(page):
    def follow(**state):
        page.evaluate(
            "to => new Promise(done => { onhashchange = done; location.hash = to })",
            urlencode({"v": 1, **state, "visit": page.evaluate("performance.now()")}),
        )
        return settled(page)

    return follow


def copied(page):
    page.click("#copy")
    return page.evaluate("navigator.clipboard.readText()")


def test_a_typed_model_is_derived_as_the_library_derives_it_and_kept_in_the_link(page, follow):
    follow()
    page.fill("[name=model]", "y = a*exp(-k*t)")
    settled(page)
    assert copied(page) == symreg.derive("y = a*exp(-k*t)").render("tex")
    assert page.url.endswith("#v=1&model=y+%3D+a*exp%28-k*t%29")


def test_every_example_is_derived_and_fits_a_phone(page, follow):
    follow()
    page.set_viewport_size({"width": 375, "height": 700})
    for index in range(1, page.locator("[name=example] option").count()):
        page.select_option("[name=example]", index=index)
        assert settled(page).locator(".proved").count() > 2, page.inner_text("#status")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.evaluate(LAYOUT_FAULTS) == []


def test_every_topic_is_offered_and_derived(page, follow):
    follow()
    offered = page.locator("[name=topic] option").evaluate_all("all => all.map(o => o.value)")
    assert sorted(offered) == sorted(["", *TOPICS])
    for topic in TOPICS:
        assert follow(topic=topic).locator("h2").count() > 4, page.inner_text("#status")


@pytest.mark.parametrize(
    ("model", "kind", "work"),
    [
        ("y = X @ beta", "gradient", "beta = 2*X^T @ (X @ beta - y)"),
        ("y = m*x + b", "latex", r"$\hat b = \bar y - \hat m \bar x$"),
        ("y = a*Phi(k*x)", "plain", "dL/da = -2*sum(Phi(k*x)*(y - a*Phi(k*x)))"),
        ("x ~ Exponential(rate)", "plain", "dL/drate = sum(x) - n/rate"),
    ],
)
def test_right_work_passes(page, follow, model, kind, work):
    said = follow(view="check", model=model, kind=kind, work=work).inner_text()
    assert "The check passes" in said or "The notes pass" in said, (
        page.inner_text("#status") or said
    )


def test_a_version_1_link_opens_with_every_field(page, follow):
    state = {"model": "v = a*u + b", "loss": "sse + s*a^2", "inputs": "u", "params": "a,b"}
    state |= {"set": "s=2", "shape": "b=1", "topic": "descent", "kind": "latex", "work": "$a$"}
    assert "경사" in follow(**state, view="derive", to="c", lang="ko").inner_text()
    assert {key: page.input_value(f"[name={key}]") for key in state} == state
    assert page.inner_text("#copy") == "LaTeX 복사"


def test_a_link_from_a_later_version_is_not_misread(page, follow):
    follow(v=2, model="y = a*x")
    assert "later version" in page.inner_text("#status")


@pytest.mark.parametrize(
    ("kind", "work"),
    [("plain", "dL/dm = {}2*sum(x*(y - m*x - b))"), ("gradient", "m = {}2*sum(x*(y - m*x - b))")],
)
def test_a_wrong_sign_is_named_and_a_right_one_passes(follow, kind, work):
    assert "sign" in follow(view="check", kind=kind, work=work.format("")).inner_text()
    assert "sign" not in follow(view="check", kind=kind, work=work.format("-")).inner_text()


@pytest.mark.parametrize("to", ["numpy", "torch", "c", "js"])
def test_the_code_is_that_of_the_library(page, follow, to):
    follow(view="code", to=to, model="y = sigmoid(w*x + b)", loss="bce")
    assert copied(page) == symreg.export("y = sigmoid(w*x + b)", loss="bce", to=to)


@pytest.mark.parametrize("view", ["derive", "check", "code"])
def test_text_from_a_link_stays_text(page, follow, view):
    markup = "<img src=x onerror=alert(1)><b id=planted>"
    for model in (f"y = `{markup}`*x", markup):
        follow(view=view, model=model, work=f"dL/dm = `{markup}`", topic=markup)
        assert page.locator("#planted, main img").count() == 0
    assert "<img" in page.inner_text("#status")


def test_a_slow_model_is_abandoned_for_the_next(page, follow):
    follow()
    page.fill("[name=model]", SLOW_MODEL)
    expect(page.locator("#status")).to_have_text("Working…")
    page.fill("[name=model]", "y = q*x")
    settled(page)
    assert copied(page) == symreg.derive("y = q*x").render("tex")


def test_a_slow_model_in_a_link_gives_way_to_one_typed_while_the_page_loads(page, address):
    page.goto("about:blank")
    page.goto(f"{address}#{urlencode({'v': 1, 'model': SLOW_MODEL})}")
    page.fill("[name=model]", "y = q*x")
    settled(page)
    assert copied(page) == symreg.derive("y = q*x").render("tex")


def test_an_error_names_the_field_to_fill_in_and_shows_it(page, follow):
    page.evaluate("document.querySelector('form details').open = false")
    follow(model="rate = Vm*S/(K + S)")
    assert "“Inputs”" in page.inner_text("#status")
    assert "--" not in page.inner_text("#status")
    assert page.is_visible("[name=inputs]")


def test_an_empty_model_is_no_error(page, follow):
    follow(model="")
    assert page.inner_text("#status").startswith("Type a model")
