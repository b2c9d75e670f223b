"""Keeps CPython busy in many ways for some seconds of CPU time, and prints how fast it went.

Every pass does the same work. Fixing the time rather than the passes gives the same number of
samples on any machine.
"""

import difflib
import heapq
import json
import random
import re
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from fractions import Fraction


@dataclass(order=True)
class Order:
    price: float
    item: str


def make_words(rng: random.Random) -> list[str]:
    return ["".join(rng.choices("etaoinshr", k=rng.randint(2, 7))) for _ in range(1500)]


def edit_text(words: list[str]) -> int:
    text = re.sub(r"\b(\w)(\w*)", lambda m: m[2] + m[1].upper(), " ".join(words))
    matcher = difflib.SequenceMatcher(None, words[:400], words[200:600])
    common = Counter(text.lower().split()).most_common(50)
    return len(textwrap.wrap(text)) + len(matcher.get_opcodes()) + len(common)


def trade(words: list[str], rng: random.Random) -> int:
    orders = sorted(Order(rng.gauss(100, 15), word) for word in words[:500])
    document = json.dumps([asdict(order) for order in orders], indent=1)
    return len([Order(**fields) for fields in json.loads(document)])


def cross_grid(size: int, rng: random.Random) -> int:
    tolls = {(x, y): rng.randrange(1, 10) for x in range(size) for y in range(size)}
    frontier = [(0, 0, 0)]
    while frontier:
        cost, x, y = heapq.heappop(frontier)
        for step in (x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1):
            try:
                heapq.heappush(frontier, (cost + tolls.pop(step), *step))
            except KeyError:
                continue
    return cost


def place_queens(size: int, placed: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """Nested generators deepen the native stack, which plain calls do not."""
    if len(placed) == size:
        yield placed
    for new in range(size):
        if all(abs(new - old) not in (0, n) for n, old in enumerate(placed[::-1], 1)):
            yield from place_queens(size, (*placed, new))


def calculate() -> int:
    harmonic = sum(Fraction(1, n) for n in range(1, 600))
    z = 0j
    for _ in range(15_000):
        z = z * z + (-0.4 + 0.3j)
    return len(f"{harmonic} {z:.6f}")


def one_pass() -> None:
    rng = random.Random(1)
    words = make_words(rng)
    edit_text(words)
    trade(words, rng)
    cross_grid(35, rng)
    list(place_queens(7))
    calculate()


def main(cpu_seconds: float) -> None:
    start = time.perf_counter_ns()
    passes = 0
    while passes == 0 or time.process_time() < cpu_seconds:
        one_pass()
        passes += 1
    print(f"ns per pass: {(time.perf_counter_ns() - start) // passes}")


if __name__ == "__main__":
    main(float(sys.argv[1]))
