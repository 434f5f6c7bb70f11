"""The report, in a real browser."""

from importlib.metadata import version

import metaloom.api as ml

from synthetic_campaigns import create_synthetic_campaign
from synthetic_data import (
    FAST_PORTFOLIO,
    TREE,
    make_faulty_algorithm,
    make_plants,
    make_rare_diseases,
)

MARKUP = "<img src=x onerror=alert(1)></script>"


def open_report(page, campaign):
    """Load the report and return its text. Assert that it causes no request, error or dialog."""
    events = []
    for event_name in ("pageerror", "dialog", "request"):
        page.on(event_name, lambda event: events.append(event))
    url = ml.report(campaign=campaign).as_uri()
    page.goto(url)
    assert [getattr(event, "url", event) for event in events] == [url]
    assert page.locator(".chart:not(:has(svg))").count() == 0
    return page.inner_text("body")


def test_report_labeled_campaign_shows_sections_and_interactive_table(page, campaign):
    text = open_report(page, create_synthetic_campaign(campaign, family_count=30))
    assert [heading.split()[:2] for heading in page.locator("h2").all_inner_texts()] == [
        *(["Does", "meta-learning"], ["Are", "more"], ["Which", "algorithm"]),
        *(["Where", "did"], ["What", "failed,"]),
    ]
    assert "Yes. Its recommendations lose" in text
    assert page.locator("#curves .js-fill").count() >= 5
    page.click("#problems th:has-text('score')")
    scores = list(map(float, page.locator("#problems td:nth-child(4)").all_inner_texts()))
    assert (len(scores), scores) == (15, sorted(scores))
    page.fill("#problems input", "d17")
    assert page.inner_text("#problems output") == "1–3 of 3"


def test_report_markup_and_failures_are_escaped_and_fit_narrow_viewport(page, campaign):
    frame = make_plants().rename(columns={"soil": MARKUP})
    portfolio = ml.Portfolio({"<b>tree</b>": TREE, "broken": make_faulty_algorithm(fault="raise")})
    ml.collect({MARKUP: frame}, campaign=campaign, portfolio=portfolio, folds=2)
    page.set_viewport_size({"width": 360, "height": 700})
    text = open_report(page, campaign)
    assert "Too early to say" in text
    assert f"scikit-learn {version('scikit-learn')}" in text
    assert "ValueError: injected fault" in text
    assert MARKUP in text
    assert "<b>tree</b>" in page.text_content("#map .legend")
    assert page.locator("img, b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_report_unlabeled_campaign_shows_placeholder(page, campaign):
    text = open_report(page, create_synthetic_campaign(campaign, labeled_fraction=0))
    assert "No problem has a winner yet" in text


def test_report_undefined_metric_and_random_labels_are_visible(page, campaign):
    tables = {"signal": make_rare_diseases(), "noise": make_rare_diseases(seed=1, signal=0)}
    portfolio = FAST_PORTFOLIO | {"svm": ml.Algorithm("sklearn.svm.SVC")}
    ml.collect(tables, campaign=campaign, portfolio=portfolio, folds=2, metric="log_loss")
    text = open_report(page, campaign)
    assert "No run failed, but some have no log loss" in text
    assert "svm" in page.inner_text("#undefined")
    assert "bayes has the least mean regret and the best mean rank" in text
    assert page.locator("#problems td:nth-child(3)").all_inner_texts() == ["(none)", "bayes"]
    assert page.locator("#problems td:nth-child(5)").all_inner_texts() == ["0.377"] * 2
