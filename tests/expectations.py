"""What the recordings of the programs in tests/gpu must hold, whether made just now or kept in tests/data."""

import itertools
from pathlib import Path

import pytest

from support import ROOT, cli, hatchet, kernel_report, line_of, report, strict_json, trace


def check_triton_program(file):
    def launches(kernel, *names):
        rows = sorted(kernel_report(kernel, file)["signatures"], key=lambda row: row["first_launch"])
        assert all(row["min_ns"] > 0 for row in rows)
        return [(row["count"], row["grid"][0], *(row["arguments"][name] for name in names)) for row in rows]

    found = report(file)
    assert found["complete"]
    tuning = found["autotunings"][0]
    assert [(row["config"]["BM"], row["winner"]) for row in tuning["configs"]] == [(32, False), (128, True)]
    assert launches("matmul", "K", "BM") == [(5, 64, 1024, 128)]
    assert found.kernels["matmul"]["metrics"]["flops16"] == 5 * 2 * 1024**3
    assert found.kernels["matmul"]["trials"] == found.kernels["matmul"]["count"] - 5 > 0

    ((_, grid, queries, length),) = launches("attention", "q", "S")
    assert (grid, length) == (32, 512)
    assert queries == {
        **{"type": "tensor", "dtype": "float16", "shape": [4, 512, 64], "strides": [32768, 64, 1], "device": "cuda:0"},
        **{"storage_offset": 0, "contiguous": True, "element_size": 2, "bytes": 262144, "alignment": 256, "storage": 0},
    }
    ((_, _, layout, out),) = launches("gluon_copy", "LAYOUT", "out")
    assert (layout["fields"]["size_per_thread"], out["storage_offset"], out["storage"]) == ([4], 4096, 0)
    assert [(count, n, x["alignment"]) for count, _, n, x in launches("add", "n", "x")] == [
        (1, 4096, 256),
        (1, 4095, 4),
        (3, 2048, 256),
    ]
    fused = next(name for name in found.kernels if name.startswith("triton_"))
    assert launches(fused, "in_ptr0")[0][2]["shape"] == [1024, 1024]
    assert "sin(" in cli("report", file, "--kernel", fused, "--stage", "python").stdout
    line = line_of("total = tl.dot(")
    assert "wgmma" in cli("report", file, "--kernel", "matmul", "--line", line, "--stage", "ptx").stdout


def sites_of(probes):
    return {"/".join(site["path"]): site for site in probes["sites"]}


def check_probes_program(file):
    found = report(file)
    assert found["complete"] and not any("kernlight" in name for name in found.kernels)
    probes = {each["kernel"]: each for each in found["probes"]}
    assert (probes["loops"]["launches"], probes["loops"]["tracks"]) == (22, 22 * 8)
    assert 1.0 < probes["loops"]["cycles_per_ns"] < 2.5
    partitions = sites_of(probes["specialized"])
    assert [(site["count"], list(site["by_warp"])) for site in partitions.values()] in (
        [(12, list("0123")), (16, list("4567"))],
        [(16, list("4567")), (12, list("0123"))],
    )
    matmul = sites_of(probes["matmul"])
    assert matmul["dot"]["count"] == 8 * 4 * 16 and matmul["load"]["moved_out"] > 0
    assert {site["kind"] for site in matmul.values()} == {"scope", "mma", "wait"}
    assert "MOVED" in cli("report", file, "--kernel", "matmul").stdout

    events = trace(file)
    launches = [each for each in events if each["cat"] == "kernel" and each["name"] == "loops"]
    tracks = [each for each in events if each["cat"] == "warp" and each["name"] == "loops"]
    for launch in launches:
        inside = [
            each
            for each in tracks
            if each["args"]["correlation"] == launch["args"]["correlation"]
            and launch["ts"] <= each["ts"] <= each["ts"] + each["dur"] <= launch["ts"] + launch["dur"] + 0.002
        ]
        assert sorted((each["args"]["cta"], each["args"]["warp"]) for each in inside) == [
            divmod(at, 4) for at in range(8)
        ]
        assert max(each["dur"] for each in inside) > launch["dur"] - 6
    delays = sorted(
        {round(each["args"]["cycles"], -3) for each in events if each["cat"] == "probe" and each["name"] == "delay"}
    )
    assert delays == [3_000, 30_000, 60_000]
    cli("export", file, "--to", "hatchet", "-o", "out.hatchet")
    assert hatchet("out.hatchet")["ROOT/matmul/store"]["cycles"] == matmul["store"]["cycles"]


def check_stalls(file, module):
    assert report(file)["complete"]
    for kernel, fault, reason in [
        ("chase", "memory", "long_scoreboard"),
        ("straggle", "barrier", "barrier"),
        ("chain", "chain", "wait"),
    ]:
        (found,) = kernel_report(kernel, file)["samples"]
        top = max(found["lines"], key=lambda row: row["share"])
        assert (top["line"], next(iter(top["reasons"]))) == (line_of(f"planted: {fault}", module), reason), kernel
        assert top["share"] > 0.7 and f"planted: {fault}" in top["text"] and found["periods"] == [1024]
        assert sum(row["samples"] for row in found["instructions"]) == found["samples"]
        assert sum(row["samples"] for row in found["lines"]) + found["without_line"] == found["samples"]


def check_stalls_in_cuda(file):
    check_stalls(file, "gpu/stalls.cu")
    (found,) = kernel_report("straggle", file)["samples"]
    assert [row["share"] for row in found["launches"]] == pytest.approx([0.5, 0.5], abs=0.01)
    assert {tuple(row["path"]): row["share"] for row in found["scopes"]} == pytest.approx(
        {(): 7 / 8, ("work",): 1 / 8}, abs=0.03
    )
    findings = {row["rule"]: row for row in report(file)["findings"]}
    assert "10 blocking" in findings["slow_copies"]["evidence"]
    assert findings["register_spills"]["kernel"].startswith("spill")


# For each program: the rule, its scope or the text of its line, and a part of its evidence.
FINDINGS = {
    "idle_gpu": ("idle_gpu", ["step", "load"], "waits for the host"),
    "tiny_kernels": ("tiny_kernels", ["update"], "1,000 of 1,000 kernels"),
    "slow_copies": ("slow_copies", ["upload"], "10 of pageable memory"),
    "recompilation": ("recompilation", "def fill_constant", "4 of them for a new N (constexpr)"),
    "repeated_autotuning": ("repeated_autotuning", [], "5 different keys"),
    "register_spills": ("register_spills", [], "beside 32 registers"),
    "unfilled_gpu": ("unfilled_gpu", [], "8 CTAs for"),
    "last_wave": ("unfilled_gpu", [], "last wave has only 4"),
    "misaligned_argument": ("misaligned_argument", "def normalize", "without knowing x"),
    "dominant_stall": ("dominant_stall", "planted: barrier", "at a barrier"),
    "dominant_wait": ("dominant_wait", "planted: barrier", "bar.sync"),
}


def check_finding(folder, name):
    rule, place, evidence = FINDINGS[name]
    findings = report(f"{folder}/{name}.klt")["findings"]
    assert [row["stake_ns"] for row in findings] == sorted((row["stake_ns"] for row in findings), reverse=True)
    assert [row["rule"] for row in findings].count(rule) == 1, (name, findings)
    found = next(row for row in findings if row["rule"] == rule)
    assert evidence in found["evidence"] and found["next_step"]
    assert found["scope"] == place if isinstance(place, list) else found["line"] == line_of(place, "planted.py")
    assert rule not in [row["rule"] for row in report(f"{folder}/{name}-fixed.klt")["findings"]]


# For each kernel of gpu/flawed.py: the rule of its top finding, a part of the evidence, and the text of its line.
FLAWS = {
    "scattered_stores": ("scattered_access", "where 128 fit", "void transpose"),
    "bank_conflicts": ("bank_conflicts", "shared memory", "void turn_tiles"),
    "double_literals": ("double_precision", "none of its arguments", "value * 0.9 + 0.1"),
    "divergence": ("divergence", "8 of a warp's 32", "void by_kind"),
    "much_shared_memory": ("low_occupancy", "123 kB of shared memory", "void stage"),
    "one_counter": ("hot_address", "slice of L2", "void add_up"),
    "narrow_tiles": ("scattered_access", "where 128 fit", "def column_sums"),
    "tiny_ctas": ("tiny_ctas", "1,048,576 CTAs", "def double"),
    "few_ctas": ("unfilled_gpu", "16 CTAs for", "def partial_sums"),
    "last_wave": ("unfilled_gpu", "last wave has only 8", "def iterate("),
    "uneven_ctas": ("uneven_ctas", "a few of its 2,048 CTAs", "def iterate("),
    "spills": ("register_spills", "beside 32 registers", "def center"),
    "misaligned": ("misaligned_argument", "without knowing x", "def double"),
    "three_passes": ("repeated_reads", "times its tensors", "def moments"),
    "one_busy_warp": ("dominant_stall", "at a barrier", "tl.debug_barrier()"),
    "one_stage": ("dominant_stall", "global memory", "tl.load("),
}


def check_flaw(folder, name):
    """Returns the stake over what the fix gains."""
    rule, evidence, text = FLAWS[name]
    flawed, mended = (report(f"{folder}/{each}.klt", f"{folder}/{each}.pcs.klt") for each in (name, f"{name}-mended"))
    top = next(row for row in flawed["findings"] if row["kernel"])
    assert top["rule"] == rule and evidence in top["evidence"] and top["next_step"], (name, flawed["findings"])
    assert text in (ROOT / "tests/gpu" / Path(top["file"]).name).read_text().splitlines()[top["line"] - 1], top
    assert [row for row in mended["findings"] if row["kernel"]] == [] and mended["samples"], name
    (before,), (after,) = flawed["kernels"], mended["kernels"]
    assert before["counters"]["bound"] and after["counters"]["bound"], name
    return top["stake_ns"] / (before["total_ns"] - after["total_ns"])


def check_four_kernels(file):
    """Of gpu/counters_program.py, on an H100 or H200."""
    found = report(file)
    by_operator = {row["name"]: row["counters"] for row in found["operators"] if row["self_gpu_ns"]}
    scale, product, short = (
        next(row["counters"] for row in found["kernels"] if part in row["name"] and row["count"] >= 1000)
        for part in ("MulFunctor", "nvjet", "neg_")
    )
    assert found["complete"] and (scale["bound"], scale["unit"], product["unit"]) == ("memory", "dram", "tensor")
    assert abs(scale["dram_read_bytes"] / 2**28 - 1) < 0.05 and abs(scale["dram_write_bytes"] / 2**28 - 1) < 0.05
    assert abs(short["dram_read_bytes"] / 2**24 - 1) < 0.15 and scale["tensor_share"] < 0.01
    # The tensor cores of an SM do 4,096 flops in a cycle.
    cycles = product["clock_hz"] * product["ns"] / 1e9
    assert abs(product["tensor_share"] - 2 * 4096**3 / (4096 * 132 * cycles)) < 0.05
    assert abs(by_operator["aten::mul"]["traffic_ratio"] - 1) < 0.05 and by_operator["aten::mm"]["bound"] == "compute"
    (module,) = (row["counters"] for row in found["modules"] if row["path"] == "head")
    assert module["unit"] == "tensor" and 0.8 < module["roof_ns"] / module["ns"] < 1
    assert found["clocks"][0]["readings"] > 0 and found["clocks"][0]["highest_clock_mhz"] > 1000


# For each fault of examples/finetune.py: its rule, the text of its line, and a part of its evidence.
SIX_FAULTS = {
    "unaligned_matmul": ("self.lm_head(self.norm(x))", "32003 is no multiple of 8"),
    "fp32_matmul": ("self.adapter(x.to(", "adapter"),
    "slow_data": ("enumerate(loader)", "has no workers"),
    "synchronization": ("loss.item()", "item"),
    "slow_copies": ('each.to("cuda"', "pageable"),
    "garbage_collection": ("gc.collect()", "collect"),
}


def check_finetune(faulty, fixed):
    found = report(faulty)
    assert found["complete"] and (found["steps"]["count"], found["steps"]["found_by"]) == (40, "optimizer")
    assert sum(row["total_ns"] for row in found["steps"]["budget"]) == found["steps"]["total_ns"]
    for rule, (text, evidence) in SIX_FAULTS.items():
        row = next(row for row in found["findings"] if row["rule"] == rule)
        assert row["file"].endswith("finetune.py") and evidence in row["evidence"] and row["next_step"], row
        assert row["line"] == line_of(text, "../examples/finetune.py"), row
    assert (26, "garbage_collection") in [(row["index"], row["cause"]) for row in found["steps"]["slow"]]
    assert max(map(len, cli("report", faulty, "--top", 100).stdout.splitlines())) <= 200
    assert [row for row in report(fixed)["findings"] if row["rule"] in SIX_FAULTS] == []


# The rule for each fault of steps_program.py.
STEP_FAULTS = {name: name for name in ["unfused_optimizer", "fp32_matmul", "math_attention", "elementwise_chain"]}
STEP_FAULTS |= {"written_attention": "math_attention"}
STEP_FAULTS |= {"layout_conversion": "layout_conversion", "batch_norm_layout": "layout_conversion"}


def check_step_fault(folder, name):
    """Returns the stake over what the fix gains."""
    before, after = report(f"{folder}/{name}.klt"), report(f"{folder}/{name}-fixed.klt")
    rows = [row for row in before["findings"] if row["rule"] == STEP_FAULTS[name]]
    assert rows and all(row["file"].endswith("steps_program.py") and row["next_step"] for row in rows), name
    assert STEP_FAULTS[name] not in [row["rule"] for row in after["findings"]], name
    return sum(row["step_stake_ns"] for row in rows) / (before["steps"]["p50_ns"] - after["steps"]["p50_ns"])


def check_decode(file):
    found = report(file)
    assert found["complete"] and found["steps"]["found_by"] == "launches" and 38 <= found["steps"]["count"] <= 40
    (head,) = (row for row in found["operators"] if row["name"] == "aten::mm" and row["module"] == "lm_head")
    assert (head["count"], head["runs"]) == (6, 45)


def check_two_ranks(*files):
    found = report(*files)
    assert found["complete"] and found.scopes["step"]["count"] == 10
    assert [(row["rank"], row["aligned_by"]) for row in found["ranks"]["processes"]] == [
        (0, "same host"),
        (1, "same host"),
    ]
    assert (found["kernels"][0]["count"], found["ranks"]["stragglers"]) == (25, [1])


def check_tutorial(folder):
    before, after = f"{folder}/before.klt", f"{folder}/after.klt"
    (found,) = (row for row in report(before)["findings"] if row["kernel"] == "column_sum")
    assert found["line"] == line_of("tl.load", "../examples/tutorial/before.py")
    assert not any(row["kernel"] == "column_sum" for row in report(after)["findings"])
    top = strict_json(cli("diff", before, after, "--format", "json").stdout)["kernels"][0]
    assert top["name"] == "column_sum" and top["new"]["total_ns"] < top["base"]["total_ns"] / 2


def check_ways(folder):
    def of(name):
        return report(f"{folder}/{name}.klt")

    def unfilled(name):
        return [row["evidence"] for row in of(name)["findings"] if row["rule"] == "unfilled_gpu"]

    assert (of("loop")["complete"], of("loop").kernels["round_of_loop"]["count"]) == (True, 12)
    assert "conditional node" in of("early_loop").warnings
    assert (of("early_branches")["complete"], of("early_branches").kernels["work"]["count"]) == (True, 12)
    assert "the kernel parent can launch" in of("child_kernels").warnings
    assert "the kernel graph_launcher can launch" in of("device_graph").warnings

    assert unfilled("green") == unfilled("early_green") == []
    assert unfilled("half_green") == ["work has 8 CTAs for 16 SMs"]
    kernels = of("updates").column("kernels")
    assert [kernels[f"replay/{name}"] for name in ["first", "second", "third"]] == [2, 2, 2]
    assert any(row["evidence"].endswith("8 of pageable memory, 8 blocking") for row in of("blocking")["findings"])

    found = of("dependents")
    total = found.kernels["dependent"]["total_ns"]
    assert total == found.scopes["chain"]["gpu_ns"] == found["files"][0]["devices"][0]["busy_ns"]
    events = [each for each in trace(f"{folder}/dependents.klt") if each["cat"] == "kernel"]
    assert len(events) == 50 and sum(each["dur"] for each in events) * 1000 > 2 * total
    events.sort(key=lambda each: (each["tid"], each["ts"]))
    assert all(a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in itertools.pairwise(events))


# For each program of gpu/memory_program.py: its findings, the cause if it runs out, and a part of the line to change.
MEMORY_FAULTS = {
    "kept_loss": (["memory_growth"], None, "loss = functional.cross_entropy"),
    "kept_graph": (["out_of_memory", "memory_growth"], "growth", "loss = functional.cross_entropy"),
    "large_logits": (["out_of_memory"], "size", "functional.cross_entropy(model(rows)"),
    "varying_lengths": (["out_of_memory"], "fragmentation", "states.append"),
    "emptied_cache": (["steady_allocation"], None, "empty_cache()"),
    "retries": (["allocator_retries"], None, "MEGABYTE, dtype=torch.uint8"),
}


def memory_findings(found):
    rules = ("out_of_memory", "memory_growth", "fragmentation", "allocator_retries", "steady_allocation")
    return {each["rule"]: each for each in found["findings"] if each["rule"] in rules}


def check_peaks(found, peaks):
    (device,) = found["memory"]
    assert [device["peak_allocated_bytes"], device["peak_reserved_bytes"]] == peaks and device["peaks_are_exact"]
    assert sum(part["bytes"] for part in device["at_peak"]) == peaks[0]
    return device


def bytes_by_kind(parts):
    return {
        kind: sum(each["bytes"] for each in parts if each["kind"] == kind) for kind in {each["kind"] for each in parts}
    }


def check_memory_fault(name, faulty, fixed, peaks):
    """`peaks` has PyTorch's own for both."""
    rules, cause, code = MEMORY_FAULTS[name]
    before, after = report(faulty), report(fixed)
    device, mended = check_peaks(before, peaks[0]), check_peaks(after, peaks[1])
    findings = memory_findings(before)
    assert list(findings) == rules and memory_findings(after) == {} and mended["out_of_memory"] == []
    lines = (ROOT / "tests/gpu/memory_program.py").read_text().splitlines()
    assert all(code in lines[each["line"] - 1] for each in findings.values())
    assert [each["cause"] for each in device["out_of_memory"]] == [cause] * bool(cause)
    for failure in device["out_of_memory"]:
        assert sum(part["bytes"] for part in failure["live"]) == failure["allocated_bytes"]
    if name == "large_logits":
        largest = device["out_of_memory"][0]["live"][0]
        assert (largest["kind"], largest["module"], largest["bytes"]) == ("activations", "head", 8192 * 32_000 * 4)
        kinds, weights = bytes_by_kind(mended["at_peak"]), 4 * (513 * 1024 + 1025 * 512 + 513 * 32_000)
        for kind, copies in ("parameters", 1), ("gradients", 1), ("optimizer_state", 2):
            assert copies * weights <= kinds[kind] <= 1.03 * copies * weights


def check_leak(faulty, fixed):
    found = report(faulty)
    (device,) = found["memory"]
    assert device["peak_allocated_bytes"] == 40 << 24 and device["growth"][0]["step_bytes"] == 1 << 24
    (finding,) = memory_findings(found).values()
    assert finding["rule"] == "memory_growth" and "cudaMalloc by round_of_work" in finding["evidence"]
    assert device["growth"][0]["runs_out_at_step"] <= device["total_bytes"] >> 24
    assert memory_findings(report(fixed)) == {} and report(fixed)["memory"][0]["growth"] == []
    return finding
