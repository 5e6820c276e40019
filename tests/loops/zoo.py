"""Loops in many styles, faulty and innocent. `python zoo.py NAME...` runs them for real."""

import itertools
import math
import random
import sys
import time
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np


def work(seconds=0.002):
    """Stands for the costly part of an iteration."""
    time.sleep(seconds)


def while_on_tolerance(max_iter=250, tol=1e-9):
    x, error, count = np.ones(50), 1.0, 0
    while error > tol and count < max_iter:
        work()
        new = 0.98 * x
        error = np.abs(new - x).max()
        x = new
        count += 1


def exactly_zero(steps=250, square=2.0):
    x = 1.0
    for _ in range(steps):
        miss = x * x - square
        work()
        if miss == 0:
            break
        x -= miss / (2 * x)


def same_object(steps=250):
    x = np.ones(3)
    for _ in range(steps):
        new = (x + 2 / x) / 2
        work()
        if new is x:
            break
        x = new


def counts_to_one(steps=250):
    n = 2**90 - 1
    for _ in range(steps):
        work()
        if n == 1:
            break
        n = 3 * n + 1 if n % 2 else n // 2


def blows_up(steps=250):
    w = np.ones(4)
    with np.errstate(all="ignore"):
        for _ in range(steps):
            work()
            w = w - 1e30 * np.cos(w) * w


def finer_than_floats(limit=250):
    low, high, count = 0.0, 1e6, 0
    while high - low > 1e-15 and count < limit:
        work()
        middle = (low + high) / 2
        low, high = (low, middle) if middle * middle > 2e6 else (middle, high)
        count += 1


def for_else(steps=250, eps=1e-12):
    x = 0.3
    for _ in range(1, steps + 1):
        work()
        x = 3.9 * x * (1 - x)
        miss = abs(x - 0.5)
        if miss < eps:
            break
    else:
        return None
    return x


def refinements(x):
    while True:
        work()
        x = 0.8 * x + 0.2 * 1e-3
        yield x


def generator_consumer(budget=250):
    for count, error in enumerate(refinements(5.0)):
        if error < 1e-8 or count >= budget:
            return


def generator_solver():
    def iterates(x, rounds=250, tol=1e-7):
        for _ in range(rounds):
            work()
            x = x * 1.05
            size = np.linalg.norm(x)
            if size <= tol:
                return
            yield x

    list(iterates(np.ones(4)))


@dataclass
class Settings:
    passes: int = 250
    precision: float = 1e-10


class Model:
    def __init__(self, rate):
        self.settings, self.rate = Settings(), rate
        self.weights, self.change, self.done = np.linspace(1, 2, 8), 1.0, 0

    def step(self):
        work()
        gradient = 2 * self.weights
        self.weights = self.weights - self.rate * gradient
        self.change = float(np.abs(gradient).max())

    def is_close(self):
        return self.change < self.settings.precision

    def fit(self):
        while not self.is_close():
            self.step()
            self.done += 1
            if self.done == self.settings.passes:
                break


def state_on_self():
    Model(0.005).fit()


def state_on_self_converges():
    Model(0.07).fit()


def closure():
    limit, tolerance = 250, 1e-9

    def solve():
        value, previous = 1.0, math.inf
        for _ in range(limit):
            work()
            value = value * 0.99
            if abs(previous - value) < tolerance:
                break
            previous = value

    solve()


def flag_and_nan(options={"max_steps": 250, "tol": 1e-9}):  # noqa: B006
    x, steps, converged = 2.0, 0, False
    while not converged:
        work()
        new = x * x - x * 0.5
        change = abs(new - x)
        x = new
        steps += 1
        converged = change < options["tol"] or steps > options["max_steps"]


def inline_norm(sweeps=250):
    x = np.ones(30)
    for _ in range(sweeps):
        old = x.copy()
        work()
        x *= 0.99
        if np.linalg.norm(x - old) < 1e-9:
            break


def allclose(sweeps=250):
    x = np.ones(30)
    for _ in range(sweeps):
        work()
        new = x * 0.99
        if np.allclose(new, x, atol=0):
            break
        x = new


def named_test(sweeps=250):
    monitor = SimpleNamespace(converged=False, history=[])
    for sweep in range(sweeps):
        work()
        monitor.history.append(sweep)
        if monitor.converged:
            break


def turned_off(sweeps=250, tol=None):
    old = score = 0.0
    for _ in range(sweeps):
        work()
        score = score + 0.2
        if tol is not None and score - old < tol:
            break
        old = score


def countdown(tries=250):
    x, left = 1.0, tries
    while left > 0:
        work()
        x = x * 0.99
        if x < 1e-9:
            break
        left -= 1


def root(target, max_iter, rate):
    x = 0.0
    for _ in range(max_iter):
        work(0)
        miss = target - x
        if abs(miss) < 1e-9:
            break
        x += rate * miss
    return x


def many_short_calls(rate=0.001):
    for target in np.linspace(1, 2, 2000).tolist():
        root(target, 50, rate)


def many_short_calls_converge():
    many_short_calls(rate=0.45)


def series(max_terms=250):
    total = 0.0
    for n in range(1, max_terms + 1):
        work()
        term = (-1) ** n / n
        total += term
        if abs(term) < 1e-9:
            break


def cools_down(steps=250):
    x, temperature = 5.0, 10.0
    for _ in range(steps):
        work()
        candidate = x + random.gauss(0, 1)
        if random.random() < math.exp(min((x * x - candidate * candidate) / temperature, 0)):
            x = candidate
        temperature *= 0.99
        if temperature < 1e-3:
            break


def scans_for_equal_neighbours(n=250):
    data = [float(index) for index in range(n + 1)]
    for index in range(n):
        work()
        if abs(data[index + 1] - data[index]) < 1e-9:
            break


def converges_late(max_iter=250, tol=1e-9):
    x = 1.0
    for _ in range(max_iter):
        work()
        x = x * 0.917
        if x < tol:
            break


def fixed_count(max_iter=250):
    w = np.ones(8)
    for _ in range(max_iter):
        work()
        loss = float(w @ w)
        w -= 0.001 * w
    return loss


def search(n=250):
    scores = np.linspace(2, 1, n)
    for index in range(n):
        work()
        distance = float(scores[index])
        if distance < 1e-6:
            return index
    return None


def random_search(max_iter=250, tol=1e-9):
    best = math.inf
    for _ in range(max_iter):
        work()
        best = min(best, random.random() + 0.1)
        if best < tol:
            break


def retry(max_attempts=250):
    for _ in range(max_attempts):
        try:
            work()
            return int("busy")
        except ValueError:
            continue
    return None


def escape_time(max_iter=250):
    z, c = 0.0, -1.3
    for count in range(max_iter):
        work()
        z = z * z + c
        if abs(z) > 2:
            return count
    return max_iter


def ruin(years=250):
    balance = 1000.0
    for year in range(years):
        work()
        balance = balance * random.gauss(1.01, 0.01) - 1
        if balance < 10:
            return year
    return None


def orbit(steps=250):
    x, y, vx, vy = 1.0, 0.0, 0.0, 0.8
    for _ in range(steps):
        work()
        radius = math.hypot(x, y)
        if radius < 0.01:
            break
        vx, vy = vx - 0.1 * x / radius**3, vy - 0.1 * y / radius**3
        x, y = x + 0.1 * vx, y + 0.1 * vy


def patience(epochs=250):
    w, best, bad = 1.0, math.inf, 0
    for _ in range(epochs):
        work()
        w -= 0.01 * w
        if w < best:
            best, bad = w, 0
        else:
            bad += 1
        if bad >= 5:
            break


def deadline_not_met(steps=250):
    began, x = time.time(), 1.0
    for _ in range(steps):
        work()
        x = math.cos(x) * 1.5
        left = 1000 - (time.time() - began)
        if left < 0.001:
            break


def same_sum_again(repeats=250):
    data, out = np.ones((8, 8)), np.zeros((8, 8))
    for _ in range(repeats):
        work()
        np.dot(data, data, out=out)
        total = float(out.sum())
    return total


def nothing_to_add(chunks=250):
    counts = np.zeros(8)
    for index in range(chunks):
        work()
        counts += 2 * (np.arange(8) > 100 + index)
        total = float(counts.sum())
    return total


def settles(rounds=500):
    x = np.linspace(1, 2, 8)
    for _ in range(rounds):
        work()
        x = 0.7 * x + 0.3
    return x


def zero_rate(rate=0.0, epochs=100):
    w = np.linspace(1, 2, 8)
    for _ in range(epochs):
        work(0.006)
        gradient = 2 * w
        loss = float(w @ w)
        w -= rate * gradient
    return loss


def update(w, gradient):
    w = w - 0.1 * gradient


def update_is_lost(epochs=250):
    w, history = np.linspace(1, 2, 8), []
    for _ in range(epochs):
        work()
        history.append(float(w @ w))
        update(w, 2 * w)


def step_too_small_on_batches():
    w = np.ones(8, np.float32)
    for step in itertools.count():
        work()
        batch = np.random.default_rng(step).normal(size=(4, 8)).astype(np.float32)
        loss = float(np.mean((batch @ w) ** 2))
        w = w - np.float32(1e-12) * (batch.T @ (batch @ w))
        if step >= 250:
            return loss
    return None


def stalled_on_self():
    model = Model(0.0)
    model.weights = np.ones(8)
    for _ in range(100):
        work(0.004)
        model.step()


def stalled_with_a_loss_for_afterwards(rate=0.0):
    inputs = np.linspace(1.0, 2.0, 8)
    targets = np.sqrt(inputs)
    weights = np.zeros(8)
    for _ in range(300):
        work()
        predicted = weights * inputs
        loss = float(np.mean((targets - predicted) ** 2))
        weights = weights - rate * inputs * (predicted - targets)
    return loss


def decays_to_subnormal(steps=300):
    decay = np.linspace(0.5, 0.6, 64, dtype=np.float32)
    signal = np.ones(64, np.float32)
    for _ in range(steps):
        work()
        signal = np.maximum(signal * decay, np.float32(1e-42))


def slows_part_way(steps=300):
    x = 1.0
    for step in range(steps):
        work(0.002 if step < 200 else 0.016)
        x = math.cos(x) * 1.5


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
