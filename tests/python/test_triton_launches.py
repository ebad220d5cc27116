"""Arguments, as the real Triton and PyTorch pass them. Only the driver is a fake."""

from support import cli, kernel_report, messages, python, report, run, trace


def arguments_of(kernel, *files):
    rows = sorted(kernel_report(kernel, *files)["signatures"], key=lambda row: row["first_launch"])
    return [row["arguments"] for row in rows]


def test_tensors_are_described_without_being_read_or_kept(torch):
    code = """
        import weakref
        whole = torch.zeros(2, 64, 32, dtype=torch.bfloat16)
        lone = torch.nn.Parameter(torch.zeros(5, 1))
        kernels.add[(3, 2)](whole[1].T, whole.flatten()[1:], lone, 7, BLOCK=64)
        print(min(256, lone.data_ptr() & -lone.data_ptr()))
        gone = weakref.ref(lone)
        del lone
        assert gone() is None
    """
    alignment = int(run(torch, code).stdout)
    (row,) = kernel_report("add")["signatures"]
    assert (row["grid"], row["stream"], row["total_ns"]) == ([3, 2, 1], 77, 300)
    assert row["hash"] == report()["compilations"][0]["hash"]
    given = row["arguments"]
    assert given["x"].pop("alignment") >= 64
    assert given["x"] == {
        **{"type": "tensor", "dtype": "bfloat16", "shape": [32, 64], "strides": [1, 32], "device": "cpu"},
        **{"storage_offset": 2048, "contiguous": False, "element_size": 2, "bytes": 4096, "storage": 0},
    }
    assert [given["y"][field] for field in ("alignment", "storage", "contiguous")] == [2, 0, True]
    assert [given["out"][field] for field in ("alignment", "storage", "shape")] == [alignment, 1, [5, 1]]
    assert (given["n"], given["BLOCK"]) == (7, 64)
    assert "y=bfloat16[4095] offset 1 aligned 2 on cpu aliasing x" in row["text"]
    assert "n=7, BLOCK=64" in next(event for event in trace() if event["cat"] == "kernel")["args"]["arguments"]


def test_a_plain_tensor_is_described_as_its_methods_would(torch):
    code = """
        class ByMethods(torch.Tensor):
            pass
        whole = torch.zeros(2, 3, 4, 5, 6, 7)
        for each in [whole.permute(5, 0, 3, 1, 2, 4)[1:], whole.sum(), whole[:0], whole.half().expand(2, *whole.shape)]:
            for same in [each, each, torch.nn.Parameter(each), torch.nn.Parameter(each), each.as_subclass(ByMethods)]:
                kernels.add[(1,)](same, same, same, 7, BLOCK=64)
    """
    assert "aoti_torch" not in run(torch, code).stderr
    assert [row["count"] for row in kernel_report("add")["signatures"]] == [5] * 4


def test_every_kind_of_value_is_described_and_none_raises(torch):
    code = """
        import collections, dataclasses, datetime, enum, pathlib
        from triton.tools.tensor_descriptor import TensorDescriptor
        class Color(enum.IntEnum):
            RED = 3
        @dataclasses.dataclass
        class Options:
            size: int
            inner: tuple
        class Hostile:
            def __repr__(self):
                raise ValueError
        class Long:
            def __repr__(self):
                return "x" * 10_000
        class Holder:
            def __init__(self):
                self.tensor = torch.zeros(1)
            def __repr__(self):
                raise SystemExit("it would print its tensor")
        circle = []
        circle.append(circle)
        values = [
            None, True, -(2**63), 2**64 - 1, 2**70, 1.0, float("nan"), float("-inf"), "a\\ud800\\n", "y" * 5000,
            (1, (2.5, None)), collections.namedtuple("Pair", "a b")(1, 2), Color.RED, pathlib.Path("/a/b"),
            datetime.date(2020, 2, 29), Options(4, ("s",)), tl.float16, torch.int8, tl.constexpr(5), kernels.add,
            {"k": 1}, Hostile(), Long(), Holder(), object(), torch.zeros(2).to_sparse(), circle,
            TensorDescriptor.from_tensor(torch.zeros(8, 32), [8, 16]),
        ]
        compiled = kernels.anything.warmup(1, 1, grid=(1,))
        for each in values:
            compiled[(1, 1, 1)](1, each)
    """
    assert len(messages(run(torch, code))) == 2
    *seen, circle, descriptor = (each["second"] for each in arguments_of("anything"))
    assert seen == [
        *(None, True, -(2**63), 2**64 - 1, {"type": "int", "repr": str(2**70)}, 1.0),
        *({"type": "float", "value": text} for text in ("nan", "-inf")),
        "a\\ud800\n",
        {"type": "str", "repr": "'" + "y" * 199 + "..."},
        [1, [2.5, None]],
        {"type": "namedtuple", "class": "__main__.Pair", "fields": {"a": 1, "b": 2}},
        {"type": "enum", "class": "__main__.Color", "fields": {"name": "RED", "value": 3}},
        {"type": "path", "value": "/a/b"},
        {"type": "date", "class": "datetime.date", "value": "2020-02-29"},
        {"type": "dataclass", "class": "__main__.Options", "fields": {"size": 4, "inner": ["s"]}},
        *({"type": "dtype", "value": text} for text in ("fp16", "torch.int8")),
        {"type": "constexpr", "fields": {"value": 5}},
        {"type": "function", "value": "kernels.add"},
        {"type": "dict", "items": [["k", 1]]},
        {"type": "object", "class": "__main__.Hostile", "repr": "<cannot be shown>"},
        {"type": "object", "class": "__main__.Long", "repr": "x" * 200 + "..."},
        {"type": "object", "class": "__main__.Holder", "repr": "<Holder>"},
        {"type": "object", "class": "object", "repr": "<object>"},
        {"type": "object", "class": "torch.Tensor", "repr": "<Tensor>"},
    ]
    assert isinstance(seen[5], float) and "omitted" in str(circle)
    fields = descriptor["fields"]
    assert (descriptor["type"], fields["block_shape"], fields["base"]["shape"]) == ("descriptor", [8, 16], [8, 32])


def test_time_is_shown_by_signature_and_by_compilation(triton):
    code = """
        for n, block, times in [(64, 64, 3), (640, 64, 2), (640, 128, 1)]:
            for _ in range(times):
                kernels.add[(n // block,)](x, x, x, n, block)
    """
    run(triton, code)
    found = kernel_report("add")
    assert [
        (row["arguments"]["n"], row["count"], row["total_ns"], row["first_launch"]) for row in found["signatures"]
    ] == [
        (640, 2, 2000, 3),
        (640, 1, 500, 5),
        (64, 3, 300, 0),
    ]
    assert {row["name"]: row["values"] for row in found["varied"]} == {"grid": 3, "n": 2, "BLOCK": 2}
    assert sorted(row["total_ns"] for row in found["variants"]) == [500, 2300]
    by_count = report("kernlight.klt", "--kernel", "add", "--sort", "count", "--top", 1)["signatures"]
    assert [row["count"] for row in by_count] == [3]
    text = cli("report", "kernlight.klt", "--kernel", "add").stdout
    assert "grid=(10, 1, 1), n=640, BLOCK=64" in text and "VARIED, 2 values: 64 | 640" in text
    assert cli("report", "kernlight.klt", "--kernel", "add", "--format", "csv").stdout.count("\nsignature,") == 3


def test_an_argument_that_is_always_new_does_not_hide_the_others(triton):
    code = """
        launch = kernels.add.warmup(x, x, x, 3, 64, grid=(1,))
        for seed in range(150_000):
            launch[(1 + seed % 2, 1, 1)](x, x, x, seed, 64)
    """
    run(triton, code)
    found = kernel_report("add")
    assert found["complete"] and found["files"][0]["chunks"] > 3
    assert [(row["count"], row["total_ns"], row["first_launch"]) for row in found["signatures"]] == [
        (75_000, 15_000_000, 1),
        (75_000, 7_500_000, 0),
    ]
    assert {row["name"]: row["merged"] for row in found["varied"]} == {"grid": False, "n": True}


def test_replays_keep_their_arguments_and_launch_metadata_runs_once(triton):
    code = """
        calls = []
        def describe(grid, metadata, arguments):
            calls.append(arguments["n"])
            return {"name": "renamed", "flops": arguments["n"], "bytes": 0.5, "other": 1}
        kernels.add.launch_metadata = describe
        with kernlight.start(hook="triton"):
            kernels.add[(1,)](x, x, x, 64, 64)
        assert calls == [64]
        with kernlight.start("graph"):
            kernels.add[(1,)](x, x, x, 64, 64)
            gpu.fake_begin_capture()
            kernels.add[(1,)](x, x, x, 64, 64)
            kernels.add[(2,)](x, x, x, 128, 64)
            graph = gpu.fake_end_capture()
            for _ in range(3):
                gpu.fake_replay(graph)
        assert calls == [64, 64]
    """
    python(triton, code)
    assert report().scopes["renamed"]["metrics"] == report().kernels["add"]["metrics"] == {"flops": 64, "bytes": 0.5}
    found = kernel_report("add", "graph.klt")
    assert [(row["arguments"]["n"], row["count"], row["metrics"]) for row in found["signatures"]] == [
        (128, 3, {}),
        (64, 4, {"flops": 256, "bytes": 2.0}),
    ]


def test_the_report_says_why_launches_have_no_arguments(triton):
    code = """
        gpu.fake_begin_capture()
        kernels.add[(1,)](x, x, x, 64, 64)
        graph = gpu.fake_end_capture()
        with kernlight.start():
            kernels.add[(1,)](x, x, x, 64, 64)
            gpu.fake_replay(graph)
            gpu.fake_launch(b"triton_poi_fused_0", 1, 7)
    """
    python(triton, code)
    missing = " ".join(report()["missing"])
    assert "replays of add: the graph was captured before" in missing
    assert "of triton_poi_fused_0: " in missing and "TORCHINDUCTOR_CPP_WRAPPER=0" in missing


def test_a_launch_metadata_that_raises_is_reported_once(triton):
    code = """
        kernels.add.launch_metadata = lambda *_: 1 / 0
        with kernlight.start():
            for _ in range(3):
                kernels.add[(1,)](x, x, x, 64, 64)
    """
    (message,) = messages(python(triton, code))
    assert "ZeroDivisionError" in message
    assert [row["n"] for row in arguments_of("add")] == [64]


def test_a_hook_that_launches_a_kernel_does_not_take_the_arguments(triton):
    code = """
        def check(lazy):
            if lazy.data["name"] == "add":
                kernels.anything[(1,)](5, 6)
        triton.knobs.runtime.launch_enter_hook.add(check)
        kernels.add[(0,)](x, x, x, 16, 64)
        kernels.add[(1,)](x, x, x, 64, 64)
    """
    run(triton, code)
    assert ([row["n"] for row in arguments_of("add")], arguments_of("anything")) == ([64], [{"first": 5, "second": 6}])


def test_each_session_keeps_only_what_it_asked_for(torch):
    code = """
        t = torch.zeros(64)
        kernlight.start("none", arguments=False)
        kernlight.start("usual")
        kernlight.start("all", addresses=True)
        kernels.add[(1,)](t, t, t, 64, 64)
        print(hex(t.data_ptr()))
        kernlight.start("all")
        for name, options in [("all", {"addresses": False}), ("bad", {"arguments": False, "addresses": True})]:
            try:
                kernlight.start(name, **options)
            except ValueError as error:
                print(error)
    """
    address, resumed, senseless = python(torch, code).stdout.splitlines()
    assert ("other options" in resumed, "belong to the arguments" in senseless) == (True, True)
    assert arguments_of("add", "all.klt")[0]["x"]["address"] == address
    assert "address" not in arguments_of("add", "usual.klt")[0]["x"]
    assert arguments_of("add", "none.klt") == [None]


def test_the_flags_of_run_reach_spawned_children(triton):
    code = """
        import multiprocessing
        def work():
            kernels.add[(1,)](x, x, x, 64, 64)
        if __name__ == "__main__":
            child = multiprocessing.get_context("spawn").Process(target=work)
            child.start()
            child.join()
    """
    run(triton, code, flags=["--no-arguments"])
    found = kernel_report("add", ".")
    assert (found["signatures"][0]["arguments"], len(found["variants"])) == (None, 1)
    assert "--no-arguments" in found["missing"][0]
    cli("run", "--no-arguments", "--addresses", "--", "true", status=2)
    assert "names no launch" in cli("run", "--keep-tensors", "add:x", "--", "true", status=2).stderr
