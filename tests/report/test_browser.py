from contextlib import contextmanager
from pathlib import Path

import polars as pl

from capmap.report.commands import analyse
from capmap.report.text import signed
from capmap.scores import INFLUENCE
from report.simulated_study import BENCHMARK, HOSTILE

_CELL = """(chart, [x, y]) => {
  const box = chart.querySelector(".nsewdrag").getBoundingClientRect();
  const rows = chart.data[1].z;
  return [box.x + (box.width * (x + 0.5)) / rows[0].length, box.y + (box.height * (y + 0.5)) / rows.length];
}"""


@contextmanager
def opened(browser, path, width=1440):
    """Fails on any console message, script error or request, and on a page wider than its window."""
    page, faults = browser.new_page(viewport={"width": width, "height": 900}, offline=True), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda sent: sent.url.startswith("data:") or sent.url == url or faults.append(sent.url))
    page.goto(url := Path(path).as_uri())
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()
    assert not faults


def hover(page, panel, topic, column):
    chart = page.locator("#maps .chart").nth(panel)
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    chart.locator(".nsewdrag").wait_for(state="attached")
    page.mouse.move(0, 0)
    chart.locator(".hovertext").wait_for(state="detached")
    page.mouse.move(*chart.evaluate(_CELL, [column, topic]))
    chart.locator(".hovertext").wait_for(state="attached")
    return chart.locator(".hovertext").text_content()


def click(page, expected):
    page.mouse.down()
    page.mouse.up()
    page.locator("#detail.open h3").get_by_text(expected).wait_for()
    return page.locator("#detail").inner_text()


def test_the_papers_map(browser, paper):
    with opened(browser, paper / "report.html") as page:
        assert page.locator(".findings li").last.bounding_box()["y"] < 900
        titles = page.locator("#maps figcaption").all()
        corners = [(title.bounding_box()["x"], title.bounding_box()["y"]) for title in titles]
        assert corners[0][0] == corners[2][0] < corners[1][0] and corners[0][1] == corners[1][1] < corners[2][1]
        text = hover(page, 2, 16, 3)
        assert all(part in text for part in ("Literature", "MMLU Social Sciences", "z: \u22127.31", "10,000"))
        hover(page, 3, 15, 20)
        assert "MMLU STEM\nz\n+8.42" in click(page, "Industrial")


def test_a_study_on_a_phone_with_hostile_text(browser, finished):
    _, layout = finished
    row = pl.read_csv(layout.of_score(INFLUENCE).table, schema_overrides={"benchmark": pl.String})
    row = row.filter(benchmark=BENCHMARK, topic_id=1, format_id=1).row(0, named=True)
    scores = pl.concat(
        pl.read_parquet(layout.of_score(INFLUENCE).scores.format(benchmark=BENCHMARK, shard=shard)) for shard in (0, 1)
    )
    scores = scores.filter(topic_id=1, format_id=1).sort("score")
    with opened(browser, layout.report, width=390) as page:
        assert page.locator("#map h2").inner_text() == "The map of reliance"
        assert "Documents of highest reliance".upper() in (hover(page, 0, 1, 1) and click(page, HOSTILE[1]))
        assert not page.locator("#detail .opposed").count()
        page.get_by_label("Close").click()
        page.get_by_role("radio", name="Influence").check()
        assert page.locator("#map h2").inner_text() == "The map of influence"
        assert "No documents" in hover(page, 0, 4, 1)
        text = hover(page, 0, 1, 1)
        assert HOSTILE[1] in text
        assert f"z: {signed(row['z'])}95% interval: {signed(row['z_low'])} to {signed(row['z_high'])}" in text
        assert "Question marks" in click(page, HOSTILE[1])
        for side, id in ("supportive", scores["id"][-1]), ("opposed", scores["id"][0]):
            quoted = page.locator(f"#detail .{side}").first.inner_text()
            assert id[-20:] in quoted and " ".join(HOSTILE) in quoted
        page.get_by_label("Close").click()
        assert page.locator("#maps .xtick").all_text_contents()[:3] == ["=1+1", "<i>x</i>", "2024-01-01"]

        drawn = "document.querySelector('#maps .chart').data[1].z"
        before = page.evaluate(drawn)
        assert before[4][1] is None
        page.select_option("#view", label="z(right) \u2212 z(wrong)")
        assert page.evaluate(drawn) != before
        page.select_option("#measure", "d_log_prob")
        assert "nats" in page.locator("#pair-charts").text_content()
        page.select_option("#marginal-benchmark", "other")
        page.get_by_text(f"{BENCHMARK} draws most on").click()
        assert page.get_by_role("radio", name="Reliance").is_checked()
        assert page.locator("#view option").first.text_content() == "reliance, as z"
        assert page.locator("#marginal-benchmark option").count() == 2
        assert page.evaluate("window.ran") is None


def test_one_axis_puts_benchmarks_side_by_side(browser, tmp_path):
    (tmp_path / "t.csv").write_text("topic,a,b\ncode,1,3\nweb,2,2\nbooks,3,1\n")
    analyse(tmp_path / "t.csv", tmp_path)
    with opened(browser, tmp_path / "report.html") as page:
        assert "codebz: +1.00" in hover(page, 0, 0, 1)
