"""Work whose Python stacks are known. `shop.py MODE SECONDS` runs one of the functions in MODES."""

import ctypes
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

Callback = ctypes.CFUNCTYPE(None)


def spin(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):  # The hottest lines start here.
            pass


class Cart:
    def __init__(self) -> None:
        self.bridge = ctypes.PyDLL("./libbridge.so")
        self.callback = Callback(self.price)
        self.priced = 0.0

    def price(self) -> None:
        start = time.thread_time()
        spin(0.003)
        self.priced += time.thread_time() - start

    def total(self) -> None:
        self.bridge.call_back(self.callback)

    def tax(self) -> None:
        spin(0.007)


def callbacks(seconds: float) -> None:
    """Calls C, which calls back. It prints the share of its time that was spent there."""
    cart = Cart()
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        cart.total()
        cart.tax()
    print(cart.priced / (time.thread_time() - start))


def key_one(number: int) -> int:
    return number


def key_two(number: int) -> int:
    return -number


def sort_one() -> None:
    sorted(range(50), key=key_one)


def sort_two() -> None:
    max(range(50), key=key_two)


def churn(seconds: float) -> None:
    """Enters and leaves the interpreter's loop all the time, while threads start and end."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        thread = threading.Thread(target=sort_one)
        thread.start()
        for _ in range(200):
            sort_one()
            sort_two()
        thread.join()
    # These are still running while the interpreter shuts down.
    for _ in range(3):
        threading.Thread(target=allocate_for_ever, daemon=True).start()


def allocate_for_ever() -> None:
    bridge = ctypes.CDLL("./libbridge.so")
    while True:
        bridge.allocate_for_a_while()


def made_even(function: Callable[[], None]) -> None:
    function()


def made_odd(function: Callable[[], None]) -> None:
    function()


def generated(seconds: float) -> None:
    """Each function takes the addresses of the one before. Its caller shows which it is."""
    end = time.thread_time() + seconds
    number = 1000
    while time.thread_time() < end:
        number += 1
        scope: dict[str, Any] = {"spin": spin}
        exec(compile(f"def f{number}(): spin(0.002)", f"<made {number}>", "exec"), scope)
        (made_odd if number % 2 else made_even)(scope.pop(f"f{number}"))
        del scope
        gc.collect(0)


def recurse(depth: int, seconds: float) -> None:
    if depth > 1:
        recurse(depth - 1, seconds)
    else:
        spin(seconds)


def deep(seconds: float) -> None:
    sys.setrecursionlimit(6000)
    recurse(5000, seconds)


def wide_names(seconds: float) -> None:
    """Names and paths of one, two and four bytes a character."""
    scope: dict[str, Any] = {"spin": spin}
    source = "def é(s): 価格(s)\ndef 価格(s): 𐐷(s)\ndef 𐐷(s): spin(s)"
    exec(compile(source, "/söme/🛒.py", "exec"), scope)
    scope["é"](seconds)


async def inner_task(seconds: float) -> None:
    spin(seconds)


async def outer_task(seconds: float) -> None:
    await inner_task(seconds)


def tasks(seconds: float) -> None:
    # The other modes do without it, since it is slow to import.
    import asyncio

    asyncio.run(outer_task(seconds))


def hog(seconds: float) -> None:
    spin(seconds)


def nap() -> None:
    time.sleep(0.002)


def stock() -> bytes:
    return bytes(3_000_000)


def write_receipt() -> None:
    os.write(1, b"")


def waits(seconds: float) -> None:
    """Sleeps, allocates and makes a system call, and has to wait for the GIL after each."""
    thread = threading.Thread(target=hog, args=[seconds])
    thread.start()
    while thread.is_alive():
        nap()
        stock()
        write_receipt()


def forked(seconds: float) -> None:
    if os.fork() == 0:
        spin(seconds)
        os._exit(0)
    os.wait()


def serve(seconds: float) -> None:
    """Has one thread in `callbacks`, while the first waits for the end of its input."""
    threading.Thread(target=callbacks, args=[seconds], daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


MODES = [callbacks, churn, generated, deep, wide_names, tasks, waits, forked, serve]

if __name__ == "__main__":
    {mode.__name__: mode for mode in MODES}[sys.argv[1]](float(sys.argv[2]))
