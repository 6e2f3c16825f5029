"""The tree viewer alone, in Chromium, under a strict content security policy."""

import itertools
from importlib.resources import files

import pytest

from tests.core.random_models import chain, fan, model_from
from whytree.core.models.routing import THRESHOLD
from whytree.core.schema.columns import Column
from whytree.service.web.console.tree_view import tree_view

pytestmark = pytest.mark.browser

ORIGIN = "http://127.0.0.1"  # every request is answered by the test, so nothing need listen
HEAD = '<!doctype html><meta name="viewport" content="width=device-width"><link rel="stylesheet" href="/tree.css">'


def full_tree(depth, name="x", classes=("bad", "good")):
    """With 2 ** depth leaves. Node n has the children 2n + 1 and 2n + 2."""

    def halve(rows, _):
        return (0, THRESHOLD, rows.mean(), -1) if len(rows) > 1 else None

    return model_from([Column(name)], [[x] for x in range(2**depth)], [0, 1] * 2 ** (depth - 1), halve, classes)


@pytest.fixture
def show(browser):
    errors, pages = [], []

    def show(model, device=None, **options):
        markup = tree_view(model, link=lambda node: f"/nodes/{node}", **options)
        html = f'{HEAD}<script defer src="/tree.js"></script>{markup!s}'

        def answer(route):
            name = route.request.url.rpartition("/")[2]
            if name.startswith("tree."):
                return route.fulfill(path=files("whytree.service.web.console") / "static" / name)
            headers = {"Content-Security-Policy": "default-src 'self'"}
            return route.fulfill(body=html, content_type="text/html; charset=utf-8", headers=headers)

        page = browser.new_page(**{"viewport": {"width": 1100, "height": 900}} | (device or {}))
        pages.append(page)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.route("**/*", answer)
        page.goto(f"{ORIGIN}/")
        page.wait_for_selector(".tree-view.live")
        return page

    yield show
    for page in pages:
        page.close()
    assert errors == []


def shown(page):
    return set(page.locator("[data-node]:not(.away)").evaluate_all("all => all.map(each => +each.dataset.node)"))


def card(page, node):
    return page.locator(f'[data-node="{node}"] title + rect').bounding_box()


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def fold(page, node):
    return page.locator(f'[data-node="{node}"] .tree-fold')


LOOSE_EDGES = """() => [...document.querySelectorAll("[data-node][data-parent]:not(.away)")].filter((group) => {
    const edge = group.querySelector("path");
    const touches = (length, node) => {
        const { x, y } = edge.getPointAtLength(length).matrixTransform(edge.getScreenCTM());
        const box = document.querySelector(`[data-node="${node}"] title + rect`).getBoundingClientRect();
        return x > box.left - 2 && x < box.right + 11 && y > box.top - 2 && y < box.bottom + 2;
    };
    return !touches(0, group.dataset.parent) || !touches(edge.getTotalLength(), group.dataset.node);
}).length"""


def assert_tidy(page):
    assert page.evaluate(LOOSE_EDGES) == 0
    cards = page.locator("[data-node]:not(.away) title + rect")
    for one, other in itertools.combinations(
        cards.evaluate_all("all => all.map(e => e.getBoundingClientRect().toJSON())"), 2
    ):
        assert any(min(one[high], other[high]) <= max(one[low], other[low]) for low, high in SIDES)


SIDES = (("left", "right"), ("top", "bottom"))


def test_folding_keeps_every_edge_joined_and_no_cards_overlap(show):
    page = show(full_tree(6))
    assert len(shown(page)) == 19
    assert_tidy(page)
    page.get_by_text("Unfold all").click()
    assert shown(page) == set(range(127))
    assert_tidy(page)
    fold(page, 2).scroll_into_view_if_needed()
    fold(page, 2).click()
    assert len(shown(page)) == 65 and fold(page, 2).text_content() == "+ 32 leaves"
    assert_tidy(page)
    page.get_by_text("Fit", exact=True).click()
    assert page.locator(".tree-frame").evaluate(
        "f => f.scrollHeight <= f.clientHeight && f.scrollWidth <= f.clientWidth"
    )


def test_a_path_and_marks_are_open_and_the_rest_is_folded(show):
    model = full_tree(6)
    path = model.model.tree.path_to(63)
    page = show(model, path=path, marks={13: "gap"}, current=63)
    assert shown(page) == {0, *(2 * node + side for node in [*path[:-1], 2, 6] for side in (1, 2))}
    assert page.locator("[aria-current]").get_attribute("href") == "/nodes/63"
    assert page.get_by_text("gap", exact=True).is_visible()


def test_the_keyboard_walks_folds_zooms_and_opens(show):
    page = show(full_tree(6))
    for key in ["Tab"] * 7 + ["ArrowRight", "ArrowDown", "Space"]:
        page.keyboard.press(key)
    focused = page.locator(":focus")
    assert (focused.get_attribute("href"), focused.get_attribute("aria-expanded")) == ("/nodes/2", "false")
    assert 5 not in shown(page)
    width = card(page, 2)["width"]
    page.keyboard.press("+")
    assert card(page, 2)["width"] == pytest.approx(1.25 * width, rel=0.02)
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url(f"{ORIGIN}/nodes/5")


IN_SIGHT = """() => {
    const { left, right, top, bottom } = document.activeElement.getBoundingClientRect();
    const found = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    return document.activeElement.contains(found);
}"""


def test_the_focus_stays_in_sight_through_zooming_and_the_full_window(show):
    page = show(full_tree(6))
    page.evaluate("document.body.append(Object.assign(document.createElement('a'), {href: '/', text: 'covered'}))")
    for key in ["Tab", "Tab", "Enter", *["Tab"] * 5, *["ArrowRight"] * 6]:
        page.keyboard.press(key)
    for key in ["+"] * 5 + ["-"] * 3 + ["0", "Shift+Tab", "Enter", "Tab"]:
        page.keyboard.press(key)
        assert page.evaluate(IN_SIGHT), key
    assert page.locator(".expanded :focus").get_attribute("href") == "/nodes/63"
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.text") != "covered"
    page.keyboard.press("Escape")
    assert page.locator("[inert], .expanded").count() == 0


def test_back_keeps_the_zoom_the_folds_and_the_place(show):
    page = show(full_tree(6))
    page.get_by_text("Unfold all").click()
    fold(page, 2).click()
    page.get_by_label("Zoom in").click(click_count=2)
    page.locator('[data-node="3"] a').scroll_into_view_if_needed()
    before = shown(page), card(page, 3)
    page.mouse.click(*middle(before[1]))
    page.wait_for_url(f"{ORIGIN}/nodes/3")
    page.go_back()
    page.wait_for_selector(".tree-view.live")
    assert shown(page) == before[0] and card(page, 3) == pytest.approx(before[1], abs=1)


def test_the_mouse_pans_without_following_a_link_and_zooms_about_itself(show):
    page = show(full_tree(6), {"viewport": {"width": 600, "height": 700}})
    page.get_by_text("Unfold all").click()
    x, y = middle(card(page, 0))
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 20, y - 80, steps=4)
    page.mouse.up()
    assert page.url == f"{ORIGIN}/"
    assert middle(card(page, 0)) == pytest.approx((x - 20, y - 80), abs=2)
    page.keyboard.down("Control")
    width = card(page, 0)["width"]
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert card(page, 0)["width"] > 1.2 * width
    assert middle(card(page, 0)) == pytest.approx((x - 20, y - 80), abs=3)
    page.mouse.click(x - 20, y - 80)
    page.wait_for_url(f"{ORIGIN}/nodes/0")


def test_on_a_phone_a_tap_folds_and_a_pinch_zooms(show):
    page = show(full_tree(6), {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    fold(page, 1).tap()
    assert 3 not in shown(page)
    width, (x, y) = card(page, 0)["width"], middle(page.locator(".tree-frame").bounding_box())
    touch = page.context.new_cdp_session(page)
    for type, apart in [("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0)]:
        points = [{"x": x + side * apart, "y": y} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": points})
    assert card(page, 0)["width"] == pytest.approx(2 * width, rel=0.05)


def test_printing_fits_the_drawing_to_the_page_at_any_zoom(show):
    model = full_tree(6)
    page = show(model, {"viewport": {"width": 700, "height": 1000}}, path=model.model.tree.path_to(100))
    page.get_by_label("Zoom in").click(click_count=3)
    page.emulate_media(media="print")
    assert not page.locator(".tree-tools").is_visible()
    drawing = page.locator(".tree-frame > svg").bounding_box()
    assert drawing["width"] <= 700 and drawing["height"] <= 400
    assert card(page, 100)["x"] + card(page, 100)["width"] <= 700


@pytest.mark.parametrize(
    "model", [lambda: full_tree(12), lambda: chain(2000), lambda: fan(3000)], ids=["wide", "deep", "multiway"]
)
def test_what_is_too_much_to_draw_is_a_link_away(show, model):
    page = show(model())
    page.get_by_text("Unfold all").click()
    assert len(shown(page)) <= 511
    assert page.evaluate(LOOSE_EDGES) == 0
    note = page.locator("[data-parent]:not([data-node])").first
    assert note.locator("a").get_attribute("href") == f"/nodes/{note.get_attribute('data-parent')}"


def test_names_stay_text(show):
    name = "<img src=x> \"$'{}"
    page = show(full_tree(1, name, (name, "good")), marks={0: name})
    assert page.locator("img").count() == 0
    assert page.get_by_text(name, exact=True).count() == 4  # legend, split, mark and leaf
