"""Forks ranks that record some jobs, each into the folder of its name: with NCCL on one GPU, or with Gloo on the CPU.

python collectives_program.py nccl|gloo RANKS JOB...

A job may end in a number, to be run again. Where rank 1 is delayed, JOB.planted has the nanoseconds that it measured.
"""

import contextlib
import gc
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import torch
import torch._dynamo
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard

import kernlight

BACKEND, RANKS = sys.argv[1], int(sys.argv[2])
DEVICE = "cuda" if BACKEND == "nccl" else "cpu"
STEPS, DELAY = 16, 0.08
planted = []


@contextlib.contextmanager
def planting():
    """On a GPU, that includes the turns of the other ranks."""
    began = time.perf_counter()
    yield
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    planted.append(time.perf_counter() - began)


class Batches(torch.utils.data.Dataset):
    def __init__(self, is_slow, steps):
        self.is_slow, self.steps = is_slow, steps

    def __len__(self):
        return self.steps

    def __getitem__(self, step):
        if self.is_slow(step):
            with planting():
                time.sleep(DELAY)
        return step


def train(*, sharded=False, is_slow=lambda step: False, extra=lambda step: None, steps=STEPS):
    model = nn.Sequential(*(nn.Linear(256, 256) for _ in range(2))).to(DEVICE)
    if sharded:
        mesh = distributed.device_mesh.init_device_mesh(DEVICE, (RANKS,))
        for each in [*model, model]:
            fully_shard(each, mesh=mesh)
    else:
        model = nn.parallel.DistributedDataParallel(model)
    optimizer, batch = torch.optim.SGD(model.parameters(), 0.01), torch.ones(512, 256, device=DEVICE)
    for step in torch.utils.data.DataLoader(Batches(is_slow, steps), batch_size=None):
        extra(step)
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()


def ddp(rank):
    train()


def fsdp(rank):
    train(sharded=True)


def ddp_data(rank):
    train(is_slow=lambda step: rank == 1)


def fsdp_data(rank):
    train(sharded=True, is_slow=lambda step: rank == 1)


def moving(rank):
    train(is_slow=lambda step: step % RANKS == rank)


def ddp_compute(rank):
    square = torch.ones((8192, 8192) if DEVICE == "cuda" else (1024, 1024), device=DEVICE)

    def multiply(step):
        if rank == 1:
            with planting():
                square @ square @ square

    train(extra=multiply)


def ddp_collection(rank):
    kept = [[] for _ in range(1_500_000 * (rank == 1))]

    def collect(step):
        if kept and step % 3 == 0:
            with planting():
                gc.collect()

    train(extra=collect, steps=24)


def pipeline(rank):
    """Each stage has more layers than the one before, and all add up a number at the end of a step."""
    stage = nn.Sequential(*(nn.Linear(512, 512) for _ in range(1 + 6 * rank))).to(DEVICE)
    optimizer = torch.optim.SGD(stage.parameters(), 1e-6)
    for _ in range(8):
        given, gradient = torch.ones(256, 512, device=DEVICE), torch.ones(256, 512, device=DEVICE)
        if rank > 0:
            distributed.recv(given, rank - 1)
        made = stage(given.requires_grad_())
        if rank < RANKS - 1:
            distributed.send(made.detach(), rank + 1), distributed.recv(gradient, rank + 1)
        made.backward(gradient)
        if rank > 0:
            distributed.send(given.grad, rank - 1)
        distributed.all_reduce(torch.ones(1, device=DEVICE))
        optimizer.step()


def small(rank, *, joined=False):
    square, pieces = torch.ones(512, 512, device=DEVICE), torch.ones(32, 256, device=DEVICE)
    for _ in range(8):
        square @ square
        for piece in [pieces] if joined else pieces:
            distributed.all_reduce(piece)
        pieces[0, 0].item()
        kernlight.step()


def small_fixed(rank):
    small(rank, joined=True)


def exposed(rank, *, dtype=torch.float32):
    square = torch.ones((4096, 4096) if DEVICE == "cuda" else (512, 512), device=DEVICE)
    sent = torch.zeros(8 << 20, device=DEVICE, dtype=dtype)
    for _ in range(10):
        square @ square
        distributed.all_reduce(sent)
        sent[0].item()
        kernlight.step()


def exposed_fixed(rank):
    exposed(rank, dtype=torch.bfloat16)


def kinds(rank):
    """Three of each. Each rank's share has 4,000 bytes."""
    pair = [distributed.new_group([first, first + 1]) for first in range(0, RANKS, 2)][rank // 2]
    share, whole = torch.ones(1000, device=DEVICE), torch.ones(1000 * RANKS, device=DEVICE)
    for _ in range(3):
        distributed.all_reduce(share.half(), group=pair)
        distributed.broadcast(share, 1)
        distributed.reduce(share, 0)
        distributed.all_gather_into_tensor(whole, share)
        distributed.all_to_all_single(whole, whole.clone())
        distributed.barrier()
        ring = [(distributed.isend, share, rank + 1), (distributed.irecv, share.clone(), rank - 1)]
        for each in distributed.batch_isend_irecv([distributed.P2POp(how, it, to % RANKS) for how, it, to in ring]):
            each.wait()
        if BACKEND == "nccl":
            distributed.reduce_scatter_tensor(share, whole)


def without_operators(rank):
    kinds(rank)


def graph(rank):
    sent, captured = torch.ones(1000, device=DEVICE), torch.cuda.CUDAGraph()
    distributed.all_reduce(sent)
    with torch.cuda.graph(captured):
        distributed.all_reduce(sent)
    for _ in range(5):
        captured.replay()
    torch.cuda.synchronize()


def imported(rank):
    with torch.profiler.profile() as profile:
        train(is_slow=lambda step: rank == 1, steps=8)
    profile.export_chrome_trace(f"imported/rank{rank}.json.gz")


def end_soon():
    threading.Timer(3.5, os.kill, [os.getpid(), signal.SIGTERM]).start()


def skip(rank):
    """It ends the program, as does the next."""
    total, largest = torch.ones(1000, device=DEVICE), torch.ones(1000, device=DEVICE)
    for step in range(5):
        distributed.all_reduce(total)
        if (rank, step) != (1, 3):
            distributed.all_reduce(largest)
    end_soon()
    largest.sum().item()
    time.sleep(60)


def mismatch(rank):
    sent = torch.ones(1000, device=DEVICE)
    distributed.all_reduce(sent), distributed.broadcast(sent, 0)
    end_soon()
    with contextlib.suppress(RuntimeError):
        distributed.broadcast(sent, 0) if rank == 1 else distributed.reduce(sent, 0)
    time.sleep(60)


def run_rank(rank, store, all_done):
    # NCCL refuses two ranks on one GPU of one host, so each claims its own. They then talk through sockets.
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", GLOO_SOCKET_IFNAME="lo")
    is_under_run = any(name.startswith("KERNLIGHT_RUN") for name in os.environ)
    if not is_under_run:
        os.environ.update(RANK=str(rank), WORLD_SIZE=str(RANKS))
    torch.set_num_threads(1)
    device = {"device_id": torch.device("cuda:0")} if DEVICE == "cuda" else {}
    distributed.init_process_group(BACKEND, f"file://{store}", rank=rank, world_size=RANKS, **device)
    for job in sys.argv[3:]:
        Path(job).mkdir(exist_ok=True)
        options = {"operators": False} if job == "without_operators" else {}
        is_ours = not is_under_run and job != "imported"
        with kernlight.start(f"{job}/job.klt", **options) if is_ours else contextlib.nullcontext():
            globals()[job.rstrip("0123456789")](rank)
        if planted and rank == 1:
            Path(f"{job}.planted").write_text(str(round(1e9 * statistics.median(planted))))
        planted.clear()
    all_done.wait(60)  # a barrier of NCCL's may return before its last message has left
    os._exit(0)


if __name__ == "__main__":
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder:
        fork = multiprocessing.get_context("fork")
        shared = f"{folder}/store", fork.Barrier(RANKS)
        ranks = [fork.Process(target=run_rank, args=(rank, *shared)) for rank in range(RANKS)]
        for each in ranks:
            each.start()
        for each in ranks:
            each.join()
    sys.exit(any(each.exitcode not in (0, -signal.SIGTERM) for each in ranks))
