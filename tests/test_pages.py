"""The report and the page of `s2ut serve`, in a real browser."""

import json
import shutil
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

import s2ut
from helpers import rows_of
from s2ut.scoring.analysis import stage_losses, verdict
from s2ut.scoring.metrics import score
from s2ut.scoring.page import Line, Section, write_report
from s2ut.text.languages import Pair

MARKUP = '</script><img src=x onerror="document.title=1"><!--<script>'


@pytest.fixture(scope="module")
def browser(corpus):
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not program:
        pytest.skip("needs Chromium or Chrome on PATH")
    microphone = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    microphone.append(f"--use-file-for-fake-audio-capture={corpus / 'en/0000.wav'}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=microphone)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    local = ("file:", "data:", "blob:", "http://localhost")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    assert not faults
    page.close()


def test_a_run_s_report_has_its_parts_and_plays_each_recording(page, finished):
    page.goto((finished.folder / "report.html").as_uri())
    shown = page.locator("section:visible")
    for words in (
        "The largest loss",
        "ceiling: the reference speech",
        "±",
        "of 12 units used",
        "by the source's length",
    ):
        expect(shown).to_contain_text(words)
    expect(shown.locator("[data-audio]")).to_have_count(3 * 7)
    for button in shown.locator("[data-audio]").all()[:3]:
        button.click()
        page.wait_for_function("document.querySelector('audio').duration > 0")
    page.get_by_role("button", name="Training").click()
    for words in ("Dev score of the translator", "Loss of the en vocoder", "Time, by stage"):
        expect(shown).to_contain_text(words)


def test_5000_rows_are_searched_and_sorted_and_markup_stays_text(page, tmp_path):
    said = ["ਮੁੰਡਾ ਕਿਤਾਬ ਪੜ੍ਹਦਾ ਹੈ"] * 5000
    said[4321] = "ਕੁੜੀ ਕਿਤਾਬ ਪੜ੍ਹਦਾ ਹੈ"
    lines = [
        Line(f"row{n}", "", "", "", "लड़का", text, said[0], "", n / 100)
        for n, text in enumerate(said)
    ]
    lines[0] = Line(*[MARKUP] * 5, *[said[0]] * 2, MARKUP, 1.0)
    scored = Section(Pair("hi", "pa"), "test", score(said[:9], said[:9], "pa"), lines)
    unscored = Section(Pair("hi", "pa"), MARKUP, {"not_scored": MARKUP}, [Line(*[MARKUP] * 8, 1.0)])
    write_report(tmp_path / "report.html", MARKUP, [scored, unscored])
    page.goto((tmp_path / "report.html").as_uri())
    shown = page.locator("section:visible")
    rows = shown.locator(".utterances tbody tr")
    expect(rows).to_have_count(100)
    assert rows.first.inner_text().count(MARKUP) == 3
    shown.get_by_role("button", name="Next").click()
    expect(shown).to_contain_text("101 to 200 of 5000")
    shown.get_by_role("button", name="WER").click()
    expect(rows.first.locator("mark")).to_have_text(["ਕੁੜੀ", "ਮੁੰਡਾ"])
    shown.get_by_role("searchbox").fill("ਕੁੜੀ ਕਿਤਾਬ")
    expect(rows.locator("td:first-child")).to_have_text(["row4321"])
    page.locator("nav button").last.click()
    assert rows.first.inner_text().count(MARKUP) == 4
    assert page.title().startswith(MARKUP) and not page.locator("img").count()


@pytest.mark.parametrize(
    ("others", "loser"),
    [
        ({"reference_speech": 40, "true_units": 35}, "the recogniser"),
        ({"reference_speech": 20, "true_units": 10, "text": 50}, "70.0 BLEU, comes from the recog"),
        ({"reference_speech": 95, "true_units": 40}, "the units and the vocoder"),
        ({"reference_speech": 95, "true_units": 90}, "the translator"),
        ({"reference_speech": 95, "true_units": 90, "text": 35}, "the translation into text"),
        ({"reference_speech": 95, "true_units": 90, "text": 90}, "the text-to-unit stage"),
    ],
)
def test_the_verdict_names_the_largest_loss(others, loser):
    scores = {"bleu": 30, **{name: {"bleu": bleu} for name, bleu in others.items()}}
    assert loser in verdict(scores) and sum(stage_losses(scores).values()) == pytest.approx(70)


@pytest.fixture(scope="module")
def address(finished):
    words = [sys.executable, "-m", "s2ut", "serve", finished.folder, "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[1]
        server.terminate()


def test_a_clip_that_is_chosen_or_recorded_is_heard_in_translation(
    page, address, finished, corpus, tmp_path
):
    clip = corpus / rows_of(corpus / "test.tsv")[0]["src_audio"]
    page.goto(address)
    expect(page.locator("#direction")).to_have_text("Hindi to English")
    newest = page.locator("article").first
    page.locator("#file").set_input_files(clip)
    expect(newest.locator(".text")).to_have_text(
        s2ut.Translator.load(finished.folder).translate(clip).text, timeout=30_000
    )
    page.wait_for_function("document.querySelectorAll('audio')[1].duration > 0")
    (tmp_path / "<b>.wav").write_text("no audio")
    page.locator("#file").set_input_files(tmp_path / "<b>.wav")
    expect(newest).to_contain_text("<b>.wav")
    expect(newest).to_contain_text("The recording: can't be read")
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#record")).to_have_text("Stop and translate")
    page.wait_for_timeout(1500)
    page.locator("#record").click()
    expect(newest).to_contain_text("Recorded at")
    expect(newest.locator(".text")).not_to_be_empty(timeout=30_000)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/octet-stream", "Host": "other.test"}, 400),
    ],
)
def test_another_site_s_page_can_t_use_the_server(address, corpus, headers, status):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert json.load(direct.open(f"{address}/about"))["directions"][0]["to"] == "en"
    request = urllib.request.Request(
        f"{address}/translate", (corpus / "en/0000.wav").read_bytes(), headers
    )
    with pytest.raises(urllib.error.HTTPError) as error:
        direct.open(request)
    assert error.value.code == status
