"""Timing helpers that the CPU and GPU benchmarks share."""

import subprocess
import sys
import time

import numpy as np
import torch

from benchmarks.plain import EagerNetwork
from haludet.probing.answers import losses
from haludet.probing.answers.network import initial_weights
from haludet.probing.answers.stepping import Stepper
from haludet.training.recipes import PAPER_NETWORK


def seconds(work):
    synchronize = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    synchronize()
    start = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - start


def best_of(runs, work):
    return min(seconds(work) for _ in range(runs))


def measured(*arguments, env=None):
    """The seconds and peak megabytes of a fresh Python process."""
    # A child starts with its parent's peak, so a small process stands between.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    peak = subprocess.check_output(command, env=env)
    return time.perf_counter() - start, int(peak) / 1024


def network_training_rates(device, steps):
    """Steps of all five folds a second: eager folds in turn, and ours."""
    rng, size = np.random.default_rng(0), PAPER_NETWORK.batch_size
    data = torch.randn(1000, 32, 12), torch.randn(1000, 30), (torch.rand(1000) > 0.5).float()
    trajectory, global_values, labels = data = tuple(part.to(device) for part in data)
    network = EagerNetwork().to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 2e-4, weight_decay=6e-5)
    average = torch.optim.swa_utils.AveragedModel(
        network, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.999)
    )
    one = torch.ones(1, 1, device=device)

    def eager(count):
        for _ in range(count):
            rows = torch.randint(1000, (size,), device=device)
            logits, unit = network(trajectory[rows], global_values[rows])
            optimizer.zero_grad()
            losses.composite(logits[None], unit[None], labels[rows][None], one).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()
            average.update_parameters(network)

    stepper = Stepper(
        PAPER_NETWORK,
        initial_weights(PAPER_NETWORK, 32, 12, 30),
        data,
        torch.ones(5, device=device),
        rng,
    )
    stepper.rates.fill_(2e-4)

    def ours(count):
        for _ in range(count):
            stepper.step(rng.integers(1000, size=(5, size)))

    eager(2)
    ours(6 if device.type == "cuda" else 1)
    return steps / seconds(lambda: eager(5 * steps)), steps / seconds(lambda: ours(steps))
