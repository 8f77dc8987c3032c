"""The page, as Chromium shows it."""

import io
import itertools

import pytest
from PIL import Image, ImageStat

from halogen_build.cli.generators import choose_generator, run_generator
from halogen_build.explain.page import page
from halogen_build.toolchain.explanation import explain_program
from tests.explain.browser import Browser
from tests.explain.subjects import AVX2, CUDA, GALLERY, from_gallery
from tests.toolchain.harness import write

NAMES = ["<script>document.title='x'</script>", "\"'><img src=x>&amp;", "größe 画像 */ -->"]
HOSTILE = f'''# </div></pre></aside><script>document.title = "x"</script> é
import halogen_build as hl

class Odd(hl.Generator, name="odd"):
    output = hl.Output(hl.Float(32), 2, estimate=(2000, 2000))
    image = hl.Input(hl.Int(32), 2)

    def generate(self):
        """Two lines,
        <b>with markup</b>."""
        x, y = hl.Var("<i>x"), hl.Var("y</span>")
        table, first, second = (hl.Func(name) for name in {NAMES!r})
        table[x] = hl.sqrt(x)
        first[x, y] = table[hl.clamp(self.image[x, y], 0, 9999)]
        second[x, y] = first[x, y] + first[x, y + 1]
        self.output[x, y] = second[x, y]
        table.compute_root()
        first.compute_root().parallel(y)
'''


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def written(folder, program, target):
    path = folder / "my café.html"
    path.write_bytes(page(explain_program(program, target), program.schedule_source))
    return path


def of_file(folder, path, **params):
    name, generator = choose_generator(str(path), None)
    program, target, _ = run_generator(generator, AVX2, params, name)[0]
    return written(folder, program, target)


@pytest.fixture(scope="module")
def blur(tmp_path_factory):
    return written(tmp_path_factory.mktemp("blur"), *from_gallery("blur"))


def require_whole(browser):
    """It fetched nothing, drew no complaint, and every link leads to a part of it."""
    fetched = [each["request"]["url"] for each in browser.happened("Network.requestWillBeSent")]
    assert [url.partition(":")[0] for url in fetched if url != "data:,"] == ["file"]
    assert browser.happened("Log.entryAdded") == []
    links, ids = browser.of_each("a", "e.getAttribute('href')"), browser.of_each("[id]", "e.id")
    assert len(ids) == len(set(ids))
    assert links and set(links) <= {f"#{each}" for each in ids}


def test_a_loop_leads_to_its_python_line_and_a_definition_back(browser, blur):
    browser.open(blur, height=600)
    require_whole(browser)
    browser.click(".nest.compiled summary:has(.parallel) a.where")
    (line,) = browser.of_each(":target", "e.textContent")
    assert line.endswith("output.vectorize(xi, 8).parallel(yo)")
    assert browser.is_in_sight(":target")
    assert browser.is_in_sight(".nest.compiled .vectorized")
    number = (GALLERY / "blur.py").read_text().split("        rows[x, y] =")[0].count("\n") + 1
    browser.click("a.gutter", str(number))
    assert browser.of_each(":target h3 .chip", "e.textContent") == ["rows"]


def test_the_graph_leads_to_a_func_whose_loops_open_to_assembly(browser, blur):
    browser.open(blur, height=600)
    browser.click("svg a.output rect")
    assert browser.is_in_sight("article:target h3")
    assert "jamming" in browser.evaluate("document.querySelector(':target').innerText")
    assert "vaddps" not in browser.evaluate("document.body.innerText")
    browser.click("article:target summary", "interior")
    assert "vaddps" in browser.evaluate("document.body.innerText")


def test_the_nest_switches_to_the_loops_as_scheduled(browser, blur):
    browser.open(blur)
    shown = "document.querySelector('#nest').innerText.replace(/\\s+/g, ' ')"
    assert "produce rows" not in browser.evaluate(shown)
    browser.click("label", "As scheduled")
    assert "produce rows" in browser.evaluate(shown)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 420)])
def test_it_follows_the_colour_scheme_and_fits_the_window(browser, blur, scheme, width):
    browser.open(blur, width, 600, scheme)
    shades = ImageStat.Stat(Image.open(io.BytesIO(browser.screenshot())).convert("L"))
    assert (shades.mean[0] > 128) == (scheme == "light")
    assert shades.stddev[0] > 10
    assert browser.of_each("html, main", "e.scrollWidth - e.clientWidth") == [0, 0]


def test_names_and_source_stay_text(browser, tmp_path):
    source = write(tmp_path / "<u>é&.py", HOSTILE)
    browser.open(of_file(tmp_path, source))
    require_whole(browser)
    assert browser.evaluate("document.title").startswith("odd for x86-64")
    assert browser.of_each("script, img, u, aside b, .nest i", "e.outerHTML") == []
    assert set(NAMES) <= set(browser.of_each("td .chip", "e.textContent"))
    assert NAMES[0] in browser.of_each(".warning", "e.textContent")[0]
    assert "<i>x" in browser.evaluate("document.querySelector('.nest').textContent")
    assert browser.of_each("aside h3", "e.textContent") == [source.name]
    assert browser.of_each(".listing > div", "e.lastChild.textContent") == HOSTILE.splitlines()


def test_an_autoscheduled_kernel_leads_to_the_schedule_that_was_written(browser, tmp_path):
    browser.open(written(tmp_path, *from_gallery("brighten", CUDA, autoscheduler="Halogen")))
    require_whole(browser)
    browser.click(".nest.compiled summary:has(.gpu_block) a.where", "<schedule>")
    assert "gpu_" in browser.of_each(":target", "e.textContent")[0]
    browser.click("article summary", "blocks of")
    assert "%ctaid.x" in browser.evaluate("document.body.innerText")


def test_no_boxes_of_a_pyramid_overlap_and_each_holds_its_name(browser, tmp_path):
    browser.open(written(tmp_path, *from_gallery("local_laplacian", levels="3")))
    require_whole(browser)
    edges = "(r => [r.left, r.right, r.top, r.bottom])(e.getBoundingClientRect())"
    boxes, names = browser.of_each("svg rect", edges), browser.of_each("svg .name", edges)
    assert len(boxes) > 12
    for a, b in itertools.combinations(boxes, 2):
        assert a[1] < b[0] or b[1] < a[0] or a[3] < b[2] or b[3] < a[2]
    assert all(box[0] < name[0] < name[1] < box[1] for box, name in zip(boxes, names, strict=True))


def test_a_long_chain_starts_folded_and_grows_in_proportion(browser, tmp_path):
    chain = GALLERY.parent / "benchmarks" / "chain.py"
    sizes = [
        of_file(tmp_path, chain, stages=str(stages), placement="root").stat().st_size
        for stages in (8, 32)
    ]
    assert sizes[1] < 4.2 * sizes[0]
    browser.open(tmp_path / "my café.html")
    assert browser.of_each(".nest.compiled > details", "e.open") == [False] * 33
    browser.click("svg a", "stage_31")
    assert browser.of_each(":target h3 .chip", "e.textContent") == ["stage_31"]
