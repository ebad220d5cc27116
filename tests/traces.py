"""Plays a host and a GPU with one queue, and writes what they do as torch.profiler would. Times are microseconds."""

import contextlib
import json
from pathlib import Path


class Machine:
    def __init__(self):
        self.events, self.host, self.gpu, self.calls = [], 1000.0, 0.0, 0
        self.blocks, self.allocated, self.reserved = {}, 0, 0

    def event(self, category, name, start, duration, thread=1, **arguments):
        event = {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread, "ts": start, "dur": duration}
        self.events.append(event | {"args": arguments})

    @contextlib.contextmanager
    def within(self, name, category="cpu_op", **arguments):
        start = self.host
        self.host += 1
        yield
        self.host += 1
        self.event(category, name, start, self.host - start, **arguments)

    def call(self, name, duration):
        self.calls += 1
        self.event("cuda_runtime", name, self.host, duration, correlation=self.calls)
        self.host += duration

    def launch(self, name, duration, category="kernel", held_back=0, **arguments):
        self.call("cudaLaunchKernel" if category == "kernel" else "cudaMemcpyAsync", 5)
        start = max(self.host, self.gpu) + held_back
        arguments |= {"correlation": self.calls, "stream": 7, "device": 0, "bytes": 1 << 20}
        self.event(category, name, start, duration, 7, **arguments)
        self.gpu = start + duration

    def operator(self, name, duration, **options):
        with self.within(f"aten::{name}"):
            self.launch(f"{name}_kernel", duration, **options)

    def matmul(self, m, k, n, duration, kernel="gemm"):
        with self.within("aten::mm", **{"Input Dims": [[m, k], [k, n]], "Input type": ["c10::BFloat16"] * 2}):
            self.launch(kernel, duration)

    def synchronize(self):
        self.call("cudaStreamSynchronize", max(self.gpu - self.host, 0) + 3)

    def item(self):
        with self.within("aten::item"):
            self.synchronize()

    def load(self, duration, iterator="_SingleProcessDataLoaderIter"):
        with self.within(f"enumerate(DataLoader)#{iterator}.__next__", "user_annotation"):
            self.host += duration

    def step(self, optimizer="SGD"):
        with self.within(f"Optimizer.step#{optimizer}.step", "user_annotation"):
            self.operator("_fused_sgd_", 100)

    def tell_of_memory(self, name, change, address=0, device_type=1):
        self.host += 1
        self.reserved = max(self.reserved, self.allocated)
        totals = {"Total Allocated": self.allocated, "Total Reserved": self.reserved}
        arguments = {"Bytes": change, "Addr": address, "Device Id": 0, "Device Type": device_type} | totals
        self.events.append({"ph": "i", "name": name, "pid": 1, "tid": 1, "ts": self.host, "args": arguments})

    def allocate(self, size, operator="mm"):
        address = 512 * (len(self.events) + 1)
        self.blocks[address] = size
        self.allocated += size
        with self.within(f"aten::{operator}"):
            self.tell_of_memory("[memory]", size, address)
        return address

    def release(self, *addresses):
        for address in addresses:
            self.allocated -= self.blocks[address]
            self.tell_of_memory("[memory]", -self.blocks.pop(address), address)

    def fail(self, size, operator="mm"):
        with self.within(f"aten::{operator}"):
            self.tell_of_memory("[OutOfMemory]", size)

    def save(self, name="trace.json", **facts):
        devices = [{"id": 0, "name": "GPU", "numSms": 100, "computeMajor": 9, "computeMinor": 0}]
        devices[0]["totalGlobalMem"] = 10_000_000_000
        facts |= {"schemaVersion": 1, "deviceProperties": devices, "traceEvents": self.events}
        Path(name).write_text(json.dumps(facts))
        return name


class Job:
    """Ranks whose collectives end together, once the last has begun. Each has a host of its own."""

    def __init__(self, ranks):
        self.ranks = [Machine() for _ in range(ranks)]
        self.sent_until = [0.0] * ranks

    def collective(self, name, elements, transfer, members=None, *, overlaps=False, peers=None):
        members = list(members or range(len(self.ranks)))
        group = peers or members
        arguments = {"Collective name": name, "In msg nelems": elements, "Out msg nelems": elements, "dtype": "Float"}
        arguments |= {"Group size": len(group), "Process Group Name": str(group), "Process Group Ranks": str(group)}
        starts = {}
        for rank in members:
            machine = self.ranks[rank]
            machine.call("cudaLaunchKernel", 5)
            starts[rank] = max(machine.host, machine.gpu, self.sent_until[rank])
        end = max(starts.values()) + transfer
        for rank, start in starts.items():
            machine = self.ranks[rank]
            if peers:
                own = {"Collective name": "send", "Dst Rank": members[1]}
                arguments |= own if rank == members[0] else {"Collective name": "recv", "Src Rank": members[0]}
            where = {"correlation": machine.calls, "stream": 9, "device": 0}
            machine.event("kernel", f"ncclDevKernel_{name}", start, end - start, 9, **arguments, **where)
            self.sent_until[rank] = end
            machine.gpu = machine.gpu if overlaps else end

    def send(self, sender, receiver, elements, transfer, group):
        self.collective("SendRecv", elements, transfer, [sender, receiver], peers=list(group))

    def step(self):
        for machine, sent_until in zip(self.ranks, self.sent_until, strict=True):
            machine.gpu = max(machine.gpu, sent_until)
            machine.step(), machine.synchronize()

    def save(self, folder="job", ahead=lambda rank: 0):
        """Each rank's clock is ahead by so many microseconds."""
        Path(folder).mkdir()
        for rank, machine in enumerate(self.ranks):
            facts = {"distributedInfo": {"rank": rank, "world_size": len(self.ranks)}, "host_name": f"node{rank}"}
            machine.save(f"{folder}/rank{rank}.json", baseTimeNanoseconds=10**18 + 1000 * ahead(rank), **facts)
        return folder
