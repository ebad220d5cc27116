"""Times the page, a query, the import of a large trace and the report of many ranks, and prints the figures as JSON."""

import gzip
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tools import BINARIES, PROGRAM, wait_for_turn

SAMPLE = Path(__file__).resolve().parent.parent / "tests/data/torch_profiler_gpt2.json.gz"


def cost_of(*command: object) -> list[float]:
    """Seconds on two cores, and megabytes."""
    began = time.perf_counter()
    words = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2])), *map(str, command)]
    child = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return [time.perf_counter() - began, usage.ru_maxrss / 1000]


def usual_cost_of(*command: object) -> list[float]:
    return sorted(cost_of(*command) for _ in range(3))[1]


def ranks(count: int, steps: int, *more: str) -> str:
    shutil.rmtree("job", ignore_errors=True)
    os.mkdir("job")
    subprocess.run([BINARIES / "make_ranks", "job", str(count), str(steps), *more], check=True)
    return "job"


def write_trace(path: str, size: int) -> None:
    """The sample's step again and again, in its own layout. Each copy has later times and ids."""
    head, rest = gzip.decompress(SAMPLE.read_bytes()).decode().split('"traceEvents": [', 1)
    events, tail = rest.rsplit("\n  ],", 1)
    with open(path, "w") as out:
        out.write(head + '"traceEvents": [' + events)
        for copy in range(1, size // len(events) + 1):
            later = events.replace('"ts": 73222992', f'"ts": {73222992 + copy}')
            out.write("," + later.replace('"correlation": ', f'"correlation": {copy}0000'))
        out.write("\n  ]," + tail)


def in_browser(page: str, of_ranks: str) -> dict[str, list[float]]:
    from playwright.sync_api import sync_playwright

    press = """async ([one, other]) => {
        const canvas = document.querySelector("canvas"), began = performance.now();
        for (let frame = 0; frame < 60; frame++) {
            canvas.dispatchEvent(new KeyboardEvent("keydown", {key: frame % 2 ? one : other}));
            await new Promise(requestAnimationFrame);
        }
        return (performance.now() - began) / 60000;
    }"""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1400, "height": 900})

        def until_drawn(path: str, view: str) -> list[float]:
            tab.goto("about:blank")
            began = time.perf_counter()
            tab.goto(Path(path).resolve().as_uri() + view)
            tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            return [time.perf_counter() - began]

        figures = {
            f"The page's {view}, until drawn": until_drawn(page, f"#{view}") for view in ("overview", "timeline")
        }
        figures["A frame while panning a step"] = [tab.evaluate(press, "ad")]
        tab.keyboard.press("0")
        figures["A frame while panning the whole run"] = [tab.evaluate(press, "ad")]
        figures["The map of 1,024 ranks, until drawn"] = until_drawn(of_ranks, "#ranks")
        figures["A frame while moving in it"] = [tab.evaluate(press, ["ArrowUp", "ArrowDown"])]
        return figures


def main() -> None:
    wait_for_turn()
    figures = {"Reporting 10 million launches": usual_cost_of(PROGRAM, "report", ranks(1, 100_000))}
    if importlib.util.find_spec("duckdb"):
        grouping = "SELECT name, count(*), sum(duration_ns) FROM kernels GROUP BY name"
        figures["A query that groups them"] = usual_cost_of(PROGRAM, "query", "job", "--sql", grouping)
    figures["Writing the page for them, with operators and memory"] = cost_of(
        PROGRAM, "view", ranks(1, 100_000, "operators"), "-o", "out.html"
    )
    figures["The page's size"] = [0, os.path.getsize("out.html") / 1e6]
    for count in (100, 1024):
        figures[f"{count} ranks of 100,000 launches"] = usual_cost_of(PROGRAM, "report", ranks(count, 1000))
    figures["Writing their page"] = cost_of(PROGRAM, "view", "job", "-o", "ranks.html")
    write_trace("trace.json", 10**9)
    load = "import json, os; kept = json.load(open('trace.json')); os._exit(0)"
    rounds = [(cost_of(PROGRAM, "report", "trace.json"), cost_of(sys.executable, "-c", load)) for _ in range(3)]
    for at, label in enumerate(["A 1 GB torch.profiler trace", "The same with json.load"]):
        figures[label] = sorted(each[at] for each in rounds)[1]
    if shutil.which("chromium"):
        figures |= in_browser("out.html", "ranks.html")
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
