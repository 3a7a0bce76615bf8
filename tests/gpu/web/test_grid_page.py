"""The page of a grid, in Chromium."""

import numpy as np
import pytest

from twoflop import Grid, GridSimulator
from twoflop.gpu.web.design import to_webgl
from twoflop.hdl.lib import BUILT_IN

WIDTH, HEIGHT = 70, 40


def after(design, name, cells, steps, **inputs):
    with GridSimulator(design, size=np.shape(cells)[::-1], engine="reference") as sim:
        for each, value in {name: cells, **inputs}.items():
            sim[each] = value
        sim.run(steps)
        return sim[name].tolist()


def fitted(page, width, height):
    """From a cell to its middle on the canvas, while the whole grid is in view."""
    box = page.locator("#view").bounding_box()
    scale = min(box["width"] / width, box["height"] / height)
    return lambda x, y: {
        "x": box["width"] / 2 + (x + 0.5 - width / 2) * scale,
        "y": box["height"] / 2 + (y + 0.5 - height / 2) * scale,
    }


@pytest.mark.parametrize("profile", ["desktop", "mobile"])
def test_life_takes_a_drawing_equals_the_reference_and_shows_it(visit, profile, tmp_path):
    start = np.zeros((HEIGHT, WIDTH), np.uint8)
    start[:12] = np.random.default_rng(3).integers(0, 2, (12, WIDTH))
    np.save(tmp_path / "soup.npy", start)
    command = ["grid", "life", "--pattern", str(tmp_path / "soup.npy"), "--steps", "2"]
    page = visit(
        [*command, "--size", f"{WIDTH}x{HEIGHT}", "--engine", "reference", "--out"], profile
    )
    saved = after(BUILT_IN["life"], "alive", start, 2)
    assert (page.count, page.cells("alive")) == (2, saved)

    cells, middle = np.array(saved), fitted(page, WIDTH, HEIGHT)
    page.hover("#view", position=middle(28, 30))
    page.mouse.down()
    page.hover("#view", position=middle(66, 30))
    page.mouse.up()
    page.click("#view", position=middle(40, 30), button="right")
    for key in ("ArrowUp", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    cells[30, 28:67], cells[30, 40], cells[29, 39] = 1, 0, 1
    assert page.cells("alive") == cells.tolist()

    page.step(50)
    expected = np.array(after(BUILT_IN["life"], "alive", cells, 50))
    assert page.cells("alive") == expected.tolist()
    assert page.inner_text("#population") == str(expected.sum())
    picture, at = page.picture("#view"), middle(np.arange(WIDTH), np.arange(HEIGHT))
    green = picture[np.ix_(at["y"].astype(int), at["x"].astype(int))][..., 1]
    assert np.array_equal(green[1:-1, 1:-1] > 128, expected[1:-1, 1:-1])

    page.press_button("Reset")
    assert (page.count, page.cells("alive")) == (2, saved)
    page.press_button("Randomize")
    assert page.inner_text("#population") == f"{np.sum(page.cells('alive')):,}" != "0"


def test_wide_cells_passes_inputs_checks_and_zoom_at_phone_width(visit):
    grid = Grid("drift", size=(20, 20))
    level = grid.output("</script><b>", 20)
    level.next = grid.neighbour(level, -1, 0) + grid.input("rain", 4)
    grid.next_pass()
    level.next = grid.at(level, grid.y, grid.x)
    grid.check("no flood", level < 700_005)
    page = visit(to_webgl(grid), viewport={"width": 320, "height": 700}, has_touch=True)
    assert page.fits() and page.locator("b").count() == 0

    middle, cells = fitted(page, 20, 20), np.zeros((20, 20), int)
    page.get_by_label("Draw with").fill("700_000")
    page.tap("#view", position=middle(16, 4))
    page.press_button("Zoom in")
    page.tap("#view", position=middle(16, 4))
    cells[4, 16] = cells[6, 14] = 700_000
    assert page.cells("</script><b>") == cells.tolist()

    page.get_by_label("rain").fill("3")
    page.step(1)
    assert page.is_hidden("#verdict")
    page.step(2)
    assert page.cells("</script><b>") == after(grid, "</script><b>", cells, 3, rain=3)
    assert page.inner_text("#verdict") == "Check failed: no flood"
