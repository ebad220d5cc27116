"""The hook manager, for which sessions have Proton's ids."""

from kernlight import _native, hooks
from kernlight._sessions import Session
from kernlight.hooks import Hook
from kernlight.hooks._launch import _Listing
from kernlight.proton._profiles import profiles

__all__ = ["Hook", "HookManager"]

_NO_SESSION = (
    1 << 48
)  # added to a number that no session has, so that a later one of kernlight's does not get its hooks


def _own(session: Session | int | None) -> Session | int | None:
    if not isinstance(session, int) or session < 0:
        return session
    if session in profiles:
        return profiles[session].session
    is_kernlights = any(session == each[0] for each in _native.sessions())
    is_protons = any(session == each.session.id for each in profiles.values())
    return session if is_kernlights and not is_protons else session + _NO_SESSION


def _by_protons_ids() -> dict[int, dict[Hook, bool]]:
    listing = hooks.HookManager.session_hooks
    protons = {number: listing.pop(each.session.id, None) for number, each in profiles.items()}
    others = {number % _NO_SESSION: held for number, held in listing.items()}
    return others | {number: held for number, held in protons.items() if held}


class HookManager(hooks.HookManager):
    """As `kernlight.hooks.HookManager`, but a number is what `proton.start` has returned."""

    session_hooks = _Listing(_by_protons_ids)

    @staticmethod
    def register(hook: Hook, session: Session | int | None) -> None:
        hooks.HookManager.register(hook, _own(session))

    @staticmethod
    def activate(session: Session | int | None = None) -> None:
        hooks.HookManager.activate(_own(session))

    @staticmethod
    def deactivate(session: Session | int | None = None) -> None:
        hooks.HookManager.deactivate(_own(session))

    @staticmethod
    def unregister(session: Session | int | None = None) -> None:
        hooks.HookManager.unregister(_own(session))
