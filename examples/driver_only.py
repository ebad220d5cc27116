"""GPU work that needs nothing but the NVIDIA driver: kernlight run -- python driver_only.py"""

import ctypes

import kernlight

COUNT, BLOCK = 1 << 24, 256

HEADER = ".version 7.0\n.target sm_52\n.address_size 64\n"
KERNEL = """
.visible .entry {name}(.param .u64 data) {{
  .reg .u32 block, width, index;
  .reg .u64 address;
  .reg .f32 x;
  mov.u32 block, %ctaid.x;
  mov.u32 width, %ntid.x;
  mov.u32 index, %tid.x;
  mad.lo.u32 index, block, width, index;
  ld.param.u64 address, [data];
  mad.wide.u32 address, index, 4, address;
  ld.f32 x, [address];
  {body}
  st.f32 [address], x;
  ret;
}}
"""
BODIES = {"add_one": "add.f32 x, x, 1.0;", "iterate_sine": "sin.approx.f32 x, x;" * 64}

driver = ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: object) -> None:
    if status := getattr(driver, function)(*arguments):
        raise SystemExit(f"{function} failed with CUDA error {status}. Run `kernlight doctor`.")


def create(function: str, *arguments: object) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    call(function, ctypes.byref(handle), *arguments)
    return handle


call("cuInit", 0)
call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))
ptx = HEADER + "".join(KERNEL.format(name=name, body=body) for name, body in BODIES.items())
module = create("cuModuleLoadData", ptx.encode())
data = create("cuMemAlloc_v2", ctypes.c_size_t(4 * COUNT))
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(data))


def launch(name: str) -> None:
    kernel = create("cuModuleGetFunction", module, name.encode())
    call("cuLaunchKernel", kernel, COUNT // BLOCK, 1, 1, BLOCK, 1, 1, 0, None, parameters, None)


with kernlight.scope("clear"):
    call("cuMemsetD32_v2", data, 0, ctypes.c_size_t(COUNT))
for _ in range(100):
    with kernlight.scope("step", {"elements": COUNT}):
        with kernlight.scope("memory bound"):
            launch("add_one")
        with kernlight.scope("compute bound"):
            launch("iterate_sine")
with kernlight.scope("read back"):
    call("cuMemcpyDtoH_v2", ctypes.create_string_buffer(4096), data, ctypes.c_size_t(4096))
