"""The page, in real Chromium, made from recordings of a real GPU."""

import os
import re
from pathlib import Path

import pytest
from browsing import section, span_shown, visit_every_view

from support import ROOT, cli, execute, line_of, python, report

DATA = ROOT / "tests/data"
expect = pytest.importorskip("playwright.sync_api").expect


def test_three_clicks_lead_from_a_slow_step_to_the_hot_line(view):
    tab = view(DATA / "stalls.klt")
    tab.locator(".bars a:not(.warm-up)").or_(section(tab, "Slowest steps").get_by_role("link")).first.click()
    section(tab, "Selection").get_by_role("link", name="attention").click()
    section(tab, "Hot lines").get_by_role("link").first.click()
    marked = tab.locator("[aria-label=python] .marked")
    expect(marked).to_contain_text(f"{line_of('scores = tl.dot', 'probed.py')} ")
    assert "gradient" in marked.get_attribute("style")
    for stage, text in [("ttgir", "warp_group_dot"), ("ptx", "wgmma"), ("sass", "HGMMA")]:
        assert text in " ".join(tab.locator(f"[aria-label={stage}] .marked").all_inner_texts())
    tab.locator("[aria-label=sass] div", has_text="STG").first.click()
    expect(marked).to_contain_text("tl.store(out")


def test_the_overview_sorts_filters_and_changes_its_theme(view):
    tab, kernels = view(DATA / "triton.klt"), report(DATA / "triton.klt").kernels
    names = tab.locator("#kernels td.name")
    expect(names.first).to_have_text(next(iter(kernels)))
    tab.locator("#kernels").get_by_role("button", name="kernel", exact=True).click()
    expect(names.first).to_have_text(min(kernels))
    tab.get_by_label("Filter").fill("ADD")
    assert names.all_inner_texts() == sorted(name for name in kernels if "add" in name.lower())
    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.get_by_role("button", name="Theme").click()
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") != light
    tab.locator("#kernels").get_by_role("link", name="add", exact=True).click()
    expect(section(tab, "By signature").locator("tbody tr")).to_have_count(3)
    expect(section(tab, "Hot lines")).to_contain_text("--mode pcsampling")
    expect(section(tab, "Warps")).to_contain_text("--mode auto")


def test_the_page_has_the_shares_the_tables_and_the_notices_of_the_text(view, fake_gpu):
    code = 'gpu.fake_copy(4096, 600), launch("k", 300), launch("l"), gpu.fake_drop_records(5)'
    python(fake_gpu, f"with kernlight.start(): {code}")
    tab = view("kernlight.klt")
    assert "75.0%" in cli("report", "kernlight.klt", "--section", "kernels").stdout
    expect(tab.locator("#kernels tbody tr").first).to_contain_text("75.0%")
    expect(tab.locator(".warning")).to_contain_text("dropped 5")
    tab.get_by_role("link", name="Copies", exact=True).click()
    expect(section(tab, "Copies and memsets")).to_contain_text("4.1 kB")


def test_the_overview_has_the_budget_of_a_step(view):
    tab = view(ROOT / "examples/train.klt")
    tab.get_by_text("Times and places").click()
    expect(section(tab, "A mean step").get_by_role("row").filter(has_text="launches too late")).to_contain_text("66.8%")


def test_the_timeline_zooms_pans_searches_and_links_by_keyboard(view):
    tab = view(ROOT / "examples/train.klt", at="#model")
    tab.locator(".flame").get_by_role("button", name="backward").click()
    expect(tab.locator(".flame button")).to_have_count(1)
    tab.get_by_role("link", name="Timeline", exact=True).click()
    expect(tab.locator("canvas")).to_be_focused()
    _, whole = span_shown(tab)
    tab.keyboard.press("w")
    start, narrow = span_shown(tab)
    tab.keyboard.press("d")
    assert narrow < whole and span_shown(tab)[0] > start
    tab.keyboard.press("/")
    tab.keyboard.type("optimizer")
    expect(tab.locator(".tools")).to_contain_text("40 found")  # 20 scopes, and their fused kernels
    tab.get_by_label("Search").fill("nvjet")
    tab.keyboard.press("Enter")
    expect(section(tab, "Selection")).to_contain_text("; launched")
    section(tab, "Selection").get_by_role("link").click()
    expect(tab.locator("h1")).to_contain_text("nvjet")


def test_a_launch_with_probes_shows_its_warps(view):
    tab = view(DATA / "probes.klt")
    tab.locator("#kernels").get_by_role("link", name="matmul").click()
    expect(section(tab, "Warps")).to_contain_text("32 of its 32 tracks")
    tab.get_by_label("Order").select_option("by SM")
    tab.get_by_label("Search").fill("store")
    tab.keyboard.press("Enter")
    expect(section(tab, "Warps")).to_contain_text("32 found")
    expect(section(tab, "Warps")).to_contain_text("store: ")


def test_names_stay_text(view, fake_gpu):
    names = ["</script><script>alert(1)</script>", "<!--<script>", "<img src=x onerror=alert(1)>", "__proto__"]
    python(fake_gpu, f"with kernlight.start():\n for name in {names}:\n  with kernlight.scope(name): launch(name)")
    tab = view("kernlight.klt")
    assert sorted(tab.locator("#kernels td.name").all_inner_texts()) == sorted(names)
    for number, name in enumerate(report().kernels):
        tab.evaluate(f"location.hash = 'kernel/{number}'")
        expect(tab.locator("h1")).to_have_text(name)
    visit_every_view(tab)


def test_a_long_recording_is_thinned_with_exact_totals_and_a_window_has_all(view, fake_gpu):
    execute(Path(os.environ["KERNLIGHT_FAKE_CUDA"]).parent / "benchmarks/make_ranks", ".", 2, 2000)
    tab = view(".")
    expect(tab.locator(".figures")).to_contain_text("400,000")
    tab.get_by_role("link", name="Ranks", exact=True).click()
    expect(section(tab, "Ranks, the slowest first")).to_contain_text("rank 1  STRAGGLER")
    tab.get_by_role("link", name="Timeline", exact=True).click()
    expect(tab.locator(".warning")).to_contain_text(re.compile(r"thinned: of 4\d\d,\d+ events.*except in steps"))
    for step in tab.locator(".tools").get_by_role("button", name="step").all():
        step.click(), tab.locator("canvas").press("w"), tab.keyboard.press("m")
        expect(section(tab, "Selection")).to_contain_text("layer")
        expect(section(tab, "Selection")).not_to_contain_text("estimates")
    tab.keyboard.press("0"), tab.keyboard.press("m")
    expect(section(tab, "Selection")).to_contain_text("estimates")
    tab = view(".", "--window", "1s:1001.9ms", at="#timeline")
    tab.get_by_label("Search").fill("layer")
    expect(tab.locator(".tools")).to_contain_text("196 found")
    assert "START:END" in cli("view", ".", "--window", "2s:1s", "-o", "page.html", status=2).stderr


@pytest.mark.parametrize(
    "name", ["proton_gpt2.hatchet", "tritonparse_raw.ndjson.gz", "torch_profiler_gpt2.json.gz", "stalls-cuda.klt"]
)
def test_every_view_opens_on_other_files(view, name):
    tab = view(DATA / name, at="#kernel/0")
    expect(tab.locator("h1")).to_have_text(report(DATA / name)["kernels"][0]["name"])
    tab.get_by_role("link", name="Timeline").click()
    expect(section(tab, "Timeline")).to_contain_text("no timeline" if "hatchet" in name else "zoom")
    visit_every_view(tab)
    tab.get_by_role("link", name="Overview").click()
    expect(tab.locator("#kernels")).to_be_visible()


def test_a_failure_of_memory_leads_the_page(view):
    tab = view(DATA / "memory/kept_graph.klt")
    expect(tab.locator("main > *").first).to_contain_text("Cause: growth")
    expect(tab.locator(".finding b").first).to_contain_text("MB")
    tab.locator(".finding").get_by_role("link").first.click()
    expect(section(tab, "Live at that moment")).to_contain_text("aten::linear in body.*")
