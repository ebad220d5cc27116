"""The page's views of steps, the model, memory, the roofline and ranks, against the report of the same recording."""

import json
import re
from pathlib import Path

import pytest
from browsing import section, span_shown, visit_every_view

import kernlight
from support import ROOT, cli, python, report

DATA = ROOT / "tests/data"
FINETUNE, UNET, LATE = ROOT / "examples/finetune.klt", ROOT / "examples/unet.klt", DATA / "collectives/4/ddp_data"
expect = pytest.importorskip("playwright.sync_api").expect


def drawn(*files):
    text = cli("view", *files, "-o", "-").stdout
    return json.loads(re.search('id="page-data">(.*?)</script>', text, re.S)[1])


def facts(tab):
    selection = section(tab, "Selection")
    expect(selection.locator("dt").first).to_be_visible()
    return dict(zip(selection.locator("dt").all_inner_texts(), selection.locator("dd").all_inner_texts(), strict=True))


def reopened(tab, word):
    """As by someone who was sent the address."""
    tab.wait_for_function("word => location.hash.includes(word)", arg=word)
    address = tab.url
    tab.goto("about:blank"), tab.goto(address)
    return tab


def test_steps_lead_and_each_finding_opens_its_evidence(view):
    tab = view(FINETUNE)
    expect(tab.locator("main > *").first.locator(".bars a")).to_have_count(40)
    expect(tab.locator(".bars .warm-up")).to_have_count(1)
    expect(tab.locator(".bars .slow")).to_have_attribute("title", re.compile("Step 26: 368 ms.*garbage collection"))
    expect(tab.locator(".budget div").first).to_have_text("62.3%")
    tab.locator(".finding", has_text="lm_head").get_by_role("link").first.click()
    expect(tab.locator("#tree tr", has_text="[16384, 1024] [1024, 32003]")).to_contain_text("finetune.py:42")
    for words, cause, line in [("DataLoader", "waiting for data", 69), ("gc.freeze", "garbage collection", 77)]:
        tab.go_back()
        tab.locator(".finding", has_text=words).get_by_role("link").click()
        assert facts(tab)["line"] == f"finetune.py:{line}"
        expect(section(tab, "Selection")).to_contain_text(f"The GPU is idle: {cause}")
    tab.go_back()
    tab.locator(".finding", has_text="pageable").get_by_role("link").click()
    expect(tab.locator("tbody tr").first).to_contain_text(re.compile("GB/s.*finetune.py:70.*pageable to device"))


def test_a_launch_and_a_range_are_described_and_their_address_can_be_shared(view):
    tab = view(UNET, at="#timeline")
    tab.get_by_label("Search").fill("avg_pool2d_backward_out"), tab.keyboard.press("Enter")
    shown, span = facts(tab), span_shown(tab)
    assert (shown["operator"], shown["line"], shown["scope"]) == ("aten::avg_pool2d_backward", "unet.py:26", "backward")
    assert {"grid", "block", "registers", "shared memory", "shapes", "module"} < set(shown)
    assert facts(reopened(tab, "at=")) == shown and span_shown(tab) == pytest.approx(span, abs=2)
    tab.get_by_role("button", name="Typical step").click()
    box, (_, whole) = tab.locator("canvas").bounding_box(), span_shown(tab)
    tab.mouse.move(box["x"] + 400, box["y"] + 60), tab.mouse.down()
    tab.mouse.move(box["x"] + 900, box["y"] + 60), tab.mouse.up()
    measured = section(tab, "Selection").inner_text()
    length, work, gaps = map(
        float, re.search(r"([\d.]+) ms, from.*?([\d.]+) ms of GPU work and ([\d.]+) ms", measured).groups()
    )
    assert length * 1e6 == pytest.approx(whole * 500 / (box["width"] - 190), rel=0.01)
    assert 0.9 * length < work + gaps < 1.01 * length
    assert section(reopened(tab, "range="), "Selection").inner_text() == measured


def test_a_lane_takes_room_once_it_has_something_in_view(view):
    tab = view(FINETUNE, at="#timeline")

    def has_lane(label="garbage collection"):
        return label in tab.locator("canvas").get_attribute("aria-description").split("; ")

    assert has_lane("GPU 0 stream 7") and not has_lane("GPU 0 stream 13") and not has_lane()
    for _ in range(16):
        tab.keyboard.press("s")
    assert has_lane()
    for _ in range(16):
        tab.keyboard.press("w")
    assert has_lane()
    tab.get_by_role("button", name="Typical step").click()
    assert not has_lane()
    tab.get_by_label("Search").fill("generation 2"), tab.keyboard.press("Enter")
    assert has_lane()


def test_the_lanes_the_model_and_memory_agree_with_the_report():
    page, found = drawn(UNET), report(UNET)
    kinds = {"step", "stream", "gap", "scope", "mark", "range", "module", "operator", "wait", "collection", "launch"}
    assert kinds <= {lane["kind"] for lane in page["timeline"]["lanes"]}
    assert {"GPU 0 tensors", "GPU 0 DRAM", "GPU 0 clock"} <= {each["name"] for each in page["timeline"]["curves"]}
    busy = sum(row["total_ns"] for row in found["steps"]["budget"] if row["part"] in ("compute", "copies"))
    assert sum(node["forward"] + node["backward"] for node in page["model"]["nodes"]) == pytest.approx(busy, rel=0.03)
    (memory,), live = page["memory"], {}
    peak = memory["levels"].index(found["memory"][0]["peak_allocated_bytes"])
    for each in memory["holders"]:
        changes = zip(each["changes"][::2], each["changes"][1::2], strict=True)
        live[each["kind"]] = live.get(each["kind"], 0) + sum(change for at, change in changes if at <= peak)
    assert sum(live.values()) == max(memory["levels"])
    assert (live["activations"], live["parameters"]) == pytest.approx((1.88e9, 7.9e6), rel=0.01)


def test_the_model_memory_and_roofline_work_by_keyboard(view):
    tab = view(UNET, at="#model")
    tab.locator("#tree").get_by_role("button", name="up.*.conv").press("Enter")
    expect(tab.locator("#tree tr", has_text="aten::convolution_backward").first).to_contain_text(
        re.compile(r"unet.py:11.*21.0%")
    )
    tab.get_by_role("link", name="Memory", exact=True).press("Enter")
    expect(section(tab, "Live at that moment")).to_contain_text(re.compile(r"1.98 GB at .*the peak.*470 MB"))
    tab.get_by_label("Live bytes").press("ArrowLeft")
    expect(section(reopened(tab, "at="), "Live at that moment")).not_to_contain_text("the peak")
    tab.get_by_role("link", name="Roofline").press("Enter")
    tab.locator(".roofline a[aria-label*=avg_pool2d_backward]").focus(), tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_contain_text("avg_pool2d_backward")
    tab.set_viewport_size({"width": 1024, "height": 640})
    visit_every_view(tab)


def test_the_late_rank_stands_out_and_a_collective_has_its_peers(view):
    rows = drawn(LATE)["ranks"]["rows"]
    own = [row["cells"][10] - row["cells"][11] for row in rows]
    assert own[1] - max(own[0], *own[2:]) == pytest.approx(80_000, rel=0.15)
    tab = view(LATE, at="#ranks")
    tab.get_by_label("Ranks by steps").press("ArrowDown"), tab.keyboard.press("ArrowRight")
    expect(section(tab, "Ranks by steps")).to_contain_text("rank 2: a step of")
    section(tab, "Ranks by steps").get_by_role("link").click()
    tab.get_by_label("Processes").select_option(label="Collapse rank 2")
    tab.get_by_role("button", name="Typical step").click()
    tab.locator("canvas").press("Escape"), tab.keyboard.press("w"), tab.keyboard.press("ArrowDown")
    expect(section(tab, "Selection").locator("tbody tr")).to_have_count(4)
    expect(section(tab, "Selection").locator("tbody tr").first).to_contain_text("rank 1")


def test_a_budget_has_every_steps_time_and_the_parts_of_the_traced():
    steps, found = drawn(DATA / "bursts.klt")["steps"], report(DATA / "bursts.klt")["steps"]
    assert len(steps["bars"]) == -(-found["count"] // steps["in_a_bar"])
    assert {"parts" in bar for bar in steps["bars"]} == {True, False}


def test_diff_writes_a_page(view):
    tab = view(
        *(ROOT / f"examples/tutorial/{name}.klt" for name in ("before", "after")), "--format", "html", command="diff"
    )
    expect(tab.locator(".figures")).to_contain_text("-79.4%")
    expect(section(tab, "Kernels").locator("tr", has=tab.locator(".shrank"))).to_contain_text("num_warps 4 -> 8")
    tab = view(UNET, FINETUNE, "--format", "html", command="diff")
    expect(section(tab, "A mean step").locator("tr", has=tab.locator(".grew")).first).to_contain_text("compute")


def test_a_notebook_shows_a_recording_inline(view):
    tab = view(DATA / "format-1.klt")
    Path("notebook.html").write_text("<meta charset=utf-8>" + kernlight.view(FINETUNE)._repr_html_(), "utf-8")
    tab.goto(Path("notebook.html").resolve().as_uri())
    tab.frame_locator("iframe").locator(".bars .slow").click()
    expect(tab.frame_locator("iframe").locator("#selection")).to_contain_text("garbage collection at finetune.py:77")
    python("with kernlight.start() as it: assert it._repr_html_() is None\nassert 'srcdoc' in it._repr_html_()")
    with pytest.raises(FileNotFoundError, match=r"absent\.klt"):
        kernlight.view("absent.klt")
