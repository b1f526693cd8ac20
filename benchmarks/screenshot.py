"""The README's pictures: `python -m benchmarks.screenshot` writes them to docs/images."""

import io
from pathlib import Path

from PIL import Image

import lpexplore as lp
from lpexplore.figures import png
from tests.browser.lab import LAPTOP, chromium, jupyter_lab, picture, wait_for_map

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"

_NOTEBOOK = """import lpexplore as lp
lp.explore(lp.ops.embedding_backward, variant="misaligned", width=32, overlay="variant")"""


def explorer() -> bytes:
    """JupyterLab as it runs, from the cell's code to the last row of pictures."""
    with jupyter_lab() as lab, chromium() as browser:
        page = browser.new_page(viewport={**LAPTOP, "height": 1600}, device_scale_factor=1.5)
        lab.open(page, "embedding", _NOTEBOOK)
        wait_for_map(page)
        picture(page, "map").locator("img").wait_for()
        page.wait_for_function("[...document.images].every((image) => image.complete)")
        code = page.locator(".jp-InputArea-editor").first.bounding_box()
        panels = page.locator(".lp-panels").bounding_box()
        height = panels["y"] + panels["height"] - code["y"]
        clip = {"x": code["x"] - 4, "y": code["y"] - 4, "width": code["width"] + 8}
        return page.screenshot(clip={**clip, "height": height + 8})


def fault_map() -> bytes:
    result = lp.sweep(
        lp.ops.embedding_backward,
        variant=["misaligned", "paired_atomic"],
        width=range(26, 38),
        num_rows=range(14, 22),
        dtype="float16",
        contract="narrow",  # atomics accumulate in 16 bits, which is another matter
    )
    title = "Embedding gradient in float16: the misaligned kernel faults at every odd width"
    return png(lp.plot(result, x="width", y="num_rows", title=title))


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    for name, take in (("embedding-bug.png", fault_map), ("explorer.png", explorer)):
        Image.open(io.BytesIO(take())).convert("RGB").save(IMAGES / name, optimize=True)
        print(IMAGES / name)


if __name__ == "__main__":
    main()
