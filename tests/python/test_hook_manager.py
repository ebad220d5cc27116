import gc
import threading
import weakref

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import kernlight
from kernlight.hooks import Hook, HookManager, session_start, session_stop
from support import python, report


@pytest.fixture(autouse=True)
def nothing_is_left():
    yield
    kernlight.finalize()
    HookManager.unregister()


@pytest.fixture
def triton():
    return pytest.importorskip("triton")


class Logging(Hook):
    def __init__(self, log, name, priority=0, fails_in=None, error=RuntimeError):
        self.log, self.name, self.priority, self.fails_in, self.error = log, name, priority, fails_in, error

    def note(self, call, *details):
        self.log.append((call, self.name, *details))
        if call == self.fails_in:
            raise self.error("on purpose")

    def init_handle(self, *arguments):
        self.note("init_handle", *arguments)

    def enter(self, metadata):
        self.note("enter", metadata)

    def exit(self, metadata):
        self.note("exit", metadata)

    def activate(self):
        self.note("activate")

    def deactivate(self):
        self.note("deactivate")


def launch(metadata="m"):
    HookManager.enter(metadata)
    HookManager.exit(metadata)


def calls(log):
    return [f"{call} {name}" for call, name, *_ in log]


class ManagerAgainstModel(RuleBasedStateMachine):
    sessions = st.integers(0, 2)
    one_or_all = st.none() | sessions

    def __init__(self):
        super().__init__()
        self.log, self.told, self.entered = [], set(), []
        self.hooks = [Logging(self.log, number, priority) for number, priority in enumerate([0, 0, 1, -1, 1])]
        self.held, self.paused, self.order = {}, set(), []

    def active(self):
        """The model."""
        self.order = [hook for hook in self.order if any(hook in held for held in self.held.values())]
        wanted = {hook for session, held in self.held.items() if session not in self.paused for hook in held}
        return sorted((hook for hook in self.order if hook in wanted), key=lambda hook: -hook.priority)

    def chosen(self, session):
        return {each for each in self.held if session in (None, each)}

    @rule(number=st.integers(0, 4), session=sessions)
    def register(self, number, session):
        hook = self.hooks[number]
        HookManager.register(hook, session)
        self.held.setdefault(session, set()).add(hook)
        self.order += [] if hook in self.order else [hook]

    @rule(session=one_or_all)
    def activate(self, session):
        HookManager.activate(session)
        self.paused -= self.chosen(session)

    @rule(session=one_or_all)
    def deactivate(self, session):
        HookManager.deactivate(session)
        self.paused |= self.chosen(session)

    @rule(session=one_or_all)
    def unregister(self, session):
        HookManager.unregister(session)
        for each in self.chosen(session):
            del self.held[each]
            self.paused.discard(each)

    @rule()
    def enter(self):
        HookManager.enter("m")
        expected = [f"exit {name}" for name in reversed(self.entered)] + [
            f"enter {hook.name}" for hook in self.active()
        ]
        assert calls(self.log) == expected

    @rule()
    def exit(self):
        HookManager.exit("m")
        assert calls(self.log) == [f"exit {name}" for name in reversed(self.entered)]

    @invariant()
    def agrees(self):
        for call, name, *_ in self.log:
            assert (name in self.told) == (call != "activate")
            if call == "enter":
                self.entered.append(name)
            elif call == "exit":
                self.entered.remove(name)
            else:
                assert name not in self.entered
                self.told ^= {name}
        self.log.clear()
        assert HookManager.active_hooks == self.active()
        assert self.told == {hook.name for hook in self.active()}
        listed = {session: dict.fromkeys(held, session not in self.paused) for session, held in self.held.items()}
        assert HookManager.session_hooks == listed

    def teardown(self):
        HookManager.unregister()


TestManagerAgainstModel = ManagerAgainstModel.TestCase
TestManagerAgainstModel.settings = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def test_a_shared_hook_is_active_while_any_of_its_sessions_is():
    log = []
    hook = Logging(log, "h")
    first, second = kernlight.start("first", hook=hook), kernlight.start("second", hook=hook)
    launch()
    first.deactivate()
    second.deactivate()
    launch()
    kernlight.start("first")
    second.finalize()
    assert HookManager.session_hooks == {first.id: {hook: True}}
    first.finalize()
    assert calls(log) == ["activate h", "enter h", "exit h", "deactivate h", "activate h", "deactivate h"]


def test_a_hook_waits_for_a_paused_session_and_none_means_all_sessions():
    paused, running = kernlight.start("paused"), kernlight.start("running")
    paused.deactivate()
    HookManager.register(hook := Hook(), None)
    assert HookManager.session_hooks == {paused.id: {hook: False}, running.id: {hook: True}}


@pytest.mark.parametrize("method", ["activate", "init_handle", "enter", "exit", "deactivate"])
def test_a_hook_that_raises_is_reported_once_and_the_others_go_on(method, capfd):
    log = []
    HookManager.register(Logging(log, "bad", 1, fails_in=method), 0)
    HookManager.register(good := Logging(log, "good"), 0)
    for _ in range(2):
        HookManager.init_handle(1, 2, "k", {}, "hash")
        launch()
        HookManager.deactivate()
        HookManager.activate()
    assert HookManager.active_hooks == [good]
    assert (calls(log).count(f"{method} bad"), calls(log).count("exit good")) == (1, 2)
    printed = capfd.readouterr().err
    assert (printed.count("Traceback"), printed.count("turned off"), "on purpose" in printed) == (1, 1, True)


def test_ctrl_c_inside_a_hook_reaches_the_program_and_the_hook_stays():
    HookManager.register(hook := Logging([], "h", fails_in="enter", error=KeyboardInterrupt), 0)
    with pytest.raises(KeyboardInterrupt):
        launch()
    assert HookManager.active_hooks == [hook]


def test_a_hook_may_change_the_set_and_launch_from_within():
    log = []

    class Meddling(Logging):
        def enter(self, metadata):
            super().enter(metadata)
            launch("inner")
            HookManager.unregister(0)

    HookManager.register(Meddling(log, "a", 1), 0)
    HookManager.register(Logging(log, "b"), 1)
    log.clear()
    launch()
    assert sorted(calls(log)) == ["deactivate a", "enter a", "enter b", "exit a", "exit b"]


def test_another_threads_failed_launch_is_exited_at_deactivation_and_nothing_is_kept():
    log = []
    hook, metadata = Logging(log, "h"), Hook()
    HookManager.register(hook, 0)
    thread = threading.Thread(target=HookManager.enter, args=[metadata])
    thread.start()
    thread.join()
    HookManager.unregister()
    assert log[-2:] == [("exit", "h", metadata), ("deactivate", "h")]
    watched = [weakref.ref(hook), weakref.ref(metadata)]
    log.clear()
    del hook, metadata
    gc.collect()
    assert [each() for each in watched] == [None, None]


def test_threads_launch_while_others_change_the_set():
    log, stop = [], threading.Event()

    def launch_until_stopped():
        while not stop.is_set():
            launch()

    threads = [threading.Thread(target=launch_until_stopped) for _ in range(2)]
    for thread in threads:
        thread.start()
    for _ in range(10):
        with kernlight.start(hook=Logging(log, "h")):
            launch()
    stop.set()
    for thread in threads:
        thread.join()
    assert calls(log).count("enter h") == calls(log).count("exit h") >= 10


@pytest.mark.parametrize("hook", [Hook, "launch", object(), Logging([], "h", priority="high")])
def test_a_wrong_hook_starts_no_session(hook, tmp_path):
    with pytest.raises((TypeError, ValueError), match=r"Use|Pass|Make"):
        kernlight.start(hook=hook)
    assert list(tmp_path.iterdir()) == []


def test_the_manager_is_in_tritons_chains_only_while_a_hook_is_active(triton, monkeypatch):
    runtime = triton.knobs.runtime
    chains = [runtime.kernel_load_end_hook, runtime.launch_enter_hook, runtime.launch_exit_hook]
    for chain in chains:
        monkeypatch.setattr(chain, "calls", [print])
    session = kernlight.start(hook=Hook())
    links = [HookManager.init_handle, HookManager.enter, HookManager.exit]
    assert [chain.calls for chain in chains] == [[print, link] for link in links]
    session.deactivate()
    assert [chain.calls for chain in chains] == [[print]] * 3


def test_triton_may_be_imported_after_the_hook_is_registered(triton):
    code = "kernlight.start(hook='triton'); import triton; print(len(triton.knobs.runtime.launch_enter_hook.calls))"
    assert python(code).stdout == "1\n"


def test_late_hooks_get_init_handle_once_and_metadata_stays_lazy(triton):
    from triton.compiler import CompiledKernel, LazyDict

    kernel = CompiledKernel.__new__(CompiledKernel)
    handle = {"module": 11, "function": 12, "name": "early", "metadata_group": {"a.ptx": "/a.ptx"}, "hash": "abc"}
    vars(kernel).update(handle)
    metadata = LazyDict({"name": "early", "function": 12, "stream": 0})
    metadata.add(pytest.fail, ("launch_metadata was evaluated",))
    log = []
    for session, name in enumerate("ab"):
        HookManager.register(Logging(log, name), session)
        for _ in range(2):
            triton.knobs.runtime.launch_enter_hook(metadata)
            triton.knobs.runtime.launch_exit_hook(metadata)
    assert [each for each in log if each[0] == "init_handle"] == [
        ("init_handle", name, *handle.values()) for name in "ab"
    ]
    assert calls(log).index("init_handle b") < calls(log).index("enter b")


def test_session_start_and_stop_are_hook_points(capfd):
    log = []
    session_start.register(lambda session: 1 / 0, name="faulty")
    session_start.register(lambda session: log.append(session), name="log")
    session_stop.register(lambda session: log.append(report(session.path)["complete"]), name="log")
    try:
        with kernlight.start() as session:
            kernlight.start()
    finally:
        for point, name in [(session_start, "faulty"), (session_start, "log"), (session_stop, "log")]:
            point.remove(name)
    assert log == [session, True]
    assert "ZeroDivisionError" in capfd.readouterr().err


def test_hooks_are_told_when_the_program_ends_first():
    code = """
        class Told(kernlight.hooks.Hook):
            def deactivate(self):
                print("deactivate")
        kernlight.hooks.session_stop.register(lambda session: print("stop"))
        kernlight.start(hook=Told())
    """
    assert python(code).stdout == "deactivate\nstop\n"


def test_a_daemon_thread_may_be_inside_a_hook_when_the_program_ends():
    code = """
        import threading, time
        from kernlight.hooks import Hook, HookManager
        inside = threading.Event()
        class Slow(Hook):
            def enter(self, metadata):
                inside.set()
                while True:
                    time.sleep(0.0001)
        kernlight.start(hook=Slow())
        threading.Thread(target=HookManager.enter, args=[None], daemon=True).start()
        inside.wait()
    """
    python(code)
    assert report()["complete"]
