"""The pictures as Chromium lays them out."""

import shutil

import numpy as np
import pytest

import layoutalg as la
from layoutalg import hardware
from layoutalg.show import picture
from tests.support.pictures import (
    GEMM,
    ODD_NAMES,
    OPERAND_READ,
    REPLICATED,
    cells,
    im2col,
    oddly_named,
    owners_in,
    packed,
    window_on,
)

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")

# What a pointer at the middle of each cell would show, so a label that covered its cell would be noticed.
HOVER_TEXTS = """every => [...document.querySelectorAll('rect > title')]
.filter((_, n) => n % every == 0).map(title => {
    const box = title.parentNode.getBoundingClientRect();
    const hit = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return [hit.querySelector(':scope > title').textContent, box.x, box.y];
})"""
MISPLACED_TEXTS = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll('text')].filter(text => text.textContent.trim());
    const boxes = texts.map(text => text.getBoundingClientRect());
    const clipped = a => a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1
        || a.bottom > frame.bottom + 1;
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
        && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    return texts.filter((_, n) => clipped(boxes[n]) || boxes.slice(0, n).some(box => meet(box, boxes[n])))
        .map(text => text.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=BROWSER)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    opened = browser.new_page(viewport={"width": 1200, "height": 1500})
    yield opened
    opened.close()


def test_hover_text_of_a_block_tile_agrees_with_the_model(page):
    page.set_content(GEMM._repr_html_())
    assert page.locator("rect > title").count() == 128 * 32
    found = cells(text for text, _, _ in page.evaluate(HOVER_TEXTS, 13))
    assert len(found) == 316
    for index, text in found.items():
        (((warp, lane), y),) = GEMM.owners(index)
        assert f"(warp {warp}, lane {lane})" in text
        assert owners_in(text) == [(64 * warp + lane, GEMM.get_ys_to_d_descriptor().calculate_offset(y))]


def test_a_descriptors_cells_lie_where_their_indices_say(page):
    d = im2col(1, 3, 4, 2)
    page.set_content(d._repr_html_())
    shown = [(text, x, y) for text, x, y in page.evaluate(HOVER_TEXTS, 1) if cells([text])]
    in_reading_order = [text for text, _, _ in sorted(shown, key=lambda cell: (cell[2], cell[1]))]
    assert in_reading_order == [
        f"m={m}, k={k}: " + (f"offset {offset}" if d.valid_mask()[m, k] else "padding")
        for (m, k), offset in np.ndenumerate(d.offsets())
    ]


def test_pointing_at_a_cell_lights_its_thread_in_that_picture_only(page):
    page.set_content(REPLICATED._repr_html_() + REPLICATED._repr_html_())
    opacities = "rects => rects.map(rect => getComputedStyle(rect).fillOpacity)"
    rects = page.locator("rect:has(title)")
    before, texts = rects.evaluate_all(opacities), rects.all_text_contents()
    rects.nth(texts.index("m=1, k=2: thread 5 (warp 0, lane 5), register 0; also t13 r0")).hover()
    lit = [place for place, (old, new) in enumerate(zip(before, rects.evaluate_all(opacities))) if old != new]
    assert lit == [place for place, text in enumerate(texts[:32]) if "thread 5 " in text]
    assert len(lit) == 4


def test_two_pictures_on_a_page_do_not_disturb_each_other(page):
    first, second = im2col(1, 2, 2, 2)._repr_html_(), picture(REPLICATED, thread=1)._repr_html_()
    page.set_content(f'<p>text</p><div id="first">{first}</div>')
    alone = [page.locator(part).screenshot() for part in ("#first", "p")]
    page.set_content(f'<p>text</p><div id="first">{first}</div>{second}')
    assert [page.locator(part).screenshot() for part in ("#first", "p")] == alone
    assert page.locator("[id]").count() == 1


def test_names_stay_text(page):
    page.set_content(picture(oddly_named())._repr_html_())
    assert page.locator("script, pre *:not(b), text *, title *").count() == 0
    assert (
        page.locator("pre").first.inner_text().startswith(f"<b>d</b>: Descriptor ({ODD_NAMES[0]}, [bold red]")
    )


def test_ink_follows_the_page_and_not_the_system(page):
    page.emulate_media(color_scheme="light")
    fragment = REPLICATED._repr_html_()
    page.set_content(f'<body style="background:#111;color:rgb(230, 231, 232)">{fragment}')
    page.evaluate("document.querySelectorAll('style').forEach(style => style.remove())")
    inks = page.locator("text").evaluate_all("texts => texts.map(text => getComputedStyle(text).fill)")
    assert set(inks) == {"rgb(230, 231, 232)"}


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_a_file_brings_paper_and_ink_that_contrast(page, tmp_path, scheme, is_dark):
    picture(REPLICATED).save(tmp_path / "tile.svg")
    page.emulate_media(color_scheme=scheme)
    page.goto((tmp_path / "tile.svg").as_uri())
    red = "shape => Number(getComputedStyle(shape).fill.match(/\\d+/)[0])"
    paper, ink = (page.locator(shape).first.evaluate(red) for shape in ("rect", "text"))
    assert (ink - paper if is_dark else paper - ink) > 200


SUBJECTS = {
    "symbolic descriptor": lambda: picture(im2col(*la.symbols("N H W C"))),
    "huge descriptor": lambda: picture(packed((2**30, 2**30, 5)), element=(2**29, 77, 4)),
    "one column": lambda: picture(packed((100, 1))),
    "block tile": lambda: picture(GEMM, thread=17, element=(70, 13)),
    "accumulator": lambda: picture(hardware.matrix_instruction("gfx942", "v_mfma_f32_32x32x8_f16").d),
    "overhang": lambda: picture(window_on(packed((1000, 200), vector_length=8), GEMM, (896, 176))),
    "banks": lambda: picture(window_on(packed((64, 32), vector_length=8), OPERAND_READ, space="lds")),
    "odd names": lambda: picture(oddly_named()),
    "report": lambda: picture(la.check(im2col(1, 3, 3, 4))),
}


@pytest.mark.parametrize("name", SUBJECTS)
def test_no_text_is_clipped_or_overlaps(page, name):
    drawn = SUBJECTS[name]()
    page.set_content(drawn._repr_html_() + drawn.svg())
    assert page.evaluate(MISPLACED_TEXTS) == []
