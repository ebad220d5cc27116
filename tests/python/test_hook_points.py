import asyncio
import contextlib
import gc
import inspect
import warnings
import weakref

import pytest

from kernlight.hooks import ContextHook, EventHook


@pytest.fixture
def event():
    @EventHook
    def on_step(number: int, *, loss: float = 0.0) -> None:
        """A step has ended."""

    return on_step


def test_a_hook_point_keeps_its_name_docstring_and_signature(event):
    assert (event.__name__, event.__doc__) == ("on_step", "A step has ended.")
    assert inspect.signature(event) == inspect.signature(event.definition)


@pytest.mark.parametrize(
    ("body", "is_called"),
    [("pass", False), ("...", False), ("'doc'", False), ("'doc'; ...", False), ("x.y", True), ("return 1", True)],
)
def test_only_a_definition_with_a_body_is_a_callback(body, is_called):
    namespace = {}
    exec(f"def definition(x): {body}", namespace)
    assert EventHook(namespace["definition"]).callbacks == ((namespace["definition"],) if is_called else ())


def test_the_index_does_not_count_the_definition():
    log = []
    point = EventHook(lambda x: log.append("definition"))

    def logging(label):
        return lambda x: log.append(label)

    for name, index in [("a", None), ("b", 0), ("c", 1), ("d", -1), ("e", 99)]:
        point.register(logging(name), name=name, index=index)
    point(x=1)
    assert log == ["definition", *"bcdae"]
    assert list(point.registry) == list("bcdae")


@pytest.mark.parametrize(
    "callback", [lambda number: 0, lambda step, *, loss=0.0: 0, lambda number, loss=0.0: 0, lambda number, *, loss=1: 0]
)
def test_a_different_signature_is_refused(event, callback):
    with pytest.raises(ValueError, match="does not match"):
        event.register(callback)
    assert event.callbacks == ()


def test_different_annotations_warn_and_missing_ones_do_not(event):
    def other(number: str, *, loss: float = 0.0): ...
    def quoted(number: "int", *, loss=0.0): ...

    with pytest.warns(UserWarning, match="in: number"):
        event.register(other)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        event.register(quoted)
    assert event.callbacks == (other, quoted)


def test_removal_takes_a_name_or_the_callable(event):
    class Listener:
        def heard(self, number, *, loss=0.0):
            pass

    first, second = Listener(), Listener()
    event.register(first.heard, name="first")
    event.register(second.heard)
    with pytest.raises(ValueError, match="exists"):
        event.register(Listener().heard, name="first")
    event.remove(first.heard)
    assert event.callbacks == (second.heard,)
    for unknown in ["first", first.heard]:
        with pytest.raises(KeyError):
            event.remove(unknown)


def test_a_call_uses_the_callbacks_that_it_began_with():
    log = []
    point = EventHook(lambda: None)
    point.register(lambda: [point.remove(name) for name in point.registry])
    point.register(lambda: log.append("called"))
    point()
    point()
    assert log == ["called"]


def test_a_hook_point_in_a_cycle_is_collected():
    class Owner:
        def __init__(self):
            self.point = EventHook(lambda: None)
            self.point.register(self.method)

        def method(self):
            pass

    watched = weakref.ref(Owner())
    gc.collect()
    assert watched() is None


class Logged:
    def __init__(self, log, name, fails_in=""):
        self.log, self.name, self.fails_in = log, name, fails_in

    def __enter__(self):
        if self.fails_in == f"enter {self.name}":
            raise KeyError
        self.log.append(f"+{self.name}")

    def __exit__(self, kind, error, traceback):
        self.log.append(f"-{self.name}{f' {kind.__name__}' if kind else ''}")
        if self.fails_in == f"exit {self.name}":
            raise OSError
        return True


@pytest.mark.parametrize(
    ("fails_in", "raised", "expected"),
    [
        ("", None, "+a +b +c body -c -b -a"),
        ("body", ValueError, "+a +b +c -c ValueError -b ValueError -a ValueError"),
        ("enter c", KeyError, "+a +b -b KeyError -a KeyError"),
        ("exit b", OSError, "+a +b +c body -c -b -a OSError"),
    ],
)
def test_managers_exit_in_reverse_and_cannot_suppress(fails_in, raised, expected):
    log = []
    point = ContextHook(lambda fails_in: Logged(log, "a", fails_in))
    point.register(lambda fails_in: Logged(log, "b", fails_in))
    point.register(lambda fails_in: Logged(log, "c", fails_in))
    with pytest.raises(raised) if raised else contextlib.nullcontext(), point(fails_in):
        if fails_in == "body":
            raise ValueError
        log.append("body")
    assert " ".join(log) == expected


def test_a_callback_that_returns_no_manager_is_named():
    with pytest.raises(TypeError, match="must return a context manager"), ContextHook(lambda: 1)():
        pass


def test_state_belongs_to_the_call():
    log = []
    point = ContextHook(lambda name: Logged(log, name))

    async def task(name):
        with point(name), point(name.upper()):
            await asyncio.sleep(0)

    async def main():
        await asyncio.gather(task("a"), task("b"))

    asyncio.run(main())
    assert " ".join(log) == "+a +A +b +B -A -a -B -b"
