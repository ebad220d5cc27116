"""NVTX as a C program uses it."""

from pathlib import Path

import pytest

from support import cli, execute, report, trace

START = """
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
nvtxEventAttributes_t named(const char* text) {
  nvtxEventAttributes_t made = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  made.messageType = NVTX_MESSAGE_TYPE_ASCII, made.message.ascii = text;
  return made;
}
void push(nvtxDomainHandle_t domain, const char* text) {
  nvtxEventAttributes_t attributes = named(text);
  nvtxDomainRangePushEx(domain, &attributes);
}
void* end(void* range) { nvtxRangeEnd((nvtxRangeId_t)range); return 0; }
void fake_launch(const char*, uint64_t, uint32_t);
int main(void) {
  nvtxDomainHandle_t library = nvtxDomainCreateA("library");
"""


@pytest.fixture
def record(fake_gpu, nvtx_headers):
    def run(body, *flags):
        Path("program.c").write_text(START + body + "}")
        execute("sh", "-c", f'cc -w -I"{nvtx_headers}" program.c "$KERNLIGHT_CUPTI" -ldl -pthread -o program')
        cli("run", *flags, "--", "./program")
        return report()

    return run


def test_started_ranges_are_spans_and_never_nest_in_each_other(record):
    found = record("""
        nvtxRangeId_t older = nvtxRangeStartA("request");
        for (int turn = 0; turn < 100; ++turn) {
          nvtxRangePushA("step");
          nvtxRangeId_t newer = nvtxRangeStartA("request");
          nvtxRangePop();
          pthread_t other;
          pthread_create(&other, 0, end, (void*)older), pthread_join(other, 0);
          older = newer;
          fake_launch("k", 1, 7);
        }
        nvtxRangeEnd(older);
    """)
    assert found.column("count") == {"request": 101, "request/step": 100}
    assert (found["complete"], found.scopes["request"]["kernels"]) == (True, 100)


def test_each_domain_has_its_own_stack_and_the_export_still_nests(record):
    found = record("""
        nvtxRangePushA("ours"), push(library, "theirs"), fake_launch("k", 1, 7);
        nvtxRangePop(), nvtxRangePop(), fake_launch("k", 10, 7), nvtxDomainRangePop(library);
        push(library, "nested"), nvtxDomainRangePop(library);
    """)
    assert found.column("self_gpu_ns") == {"ours": 0, "ours/theirs": 11, "nested": 0}
    phases = [(event["name"], event["ph"]) for event in trace() if event["cat"] == "scope"]
    assert sorted(phases) == [("nested", "X"), ("ours", "X"), ("theirs", "b"), ("theirs", "e")]


def test_marks_categories_and_payloads_are_exported(record):
    found = record("""
        nvtxNameCategoryA(3, "io");
        nvtxEventAttributes_t read = named("read");
        read.category = 3, read.payloadType = NVTX_PAYLOAD_TYPE_INT64, read.payload.llValue = -7;
        nvtxRangePushEx(&read), nvtxMarkA("here"), nvtxRangePop();
        read = named("loss"), read.category = 3, read.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE, read.payload.dValue = 0.5;
        nvtxDomainMarkEx(library, &read);

        struct { char rank; uint64_t size; const char* name; } given = {2, 4096, "reduce"};
        nvtxPayloadSchemaEntry_t fields[] = {{0, NVTX_PAYLOAD_ENTRY_TYPE_INT8, "rank"},
            {0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "size"},
            {NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_POINTER, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING}};
        nvtxPayloadSchemaAttr_t schema = {NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
            NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES, .entries = fields, .numEntries = 3};
        nvtxPayloadData_t data = {nvtxPayloadSchemaRegister(library, &schema), sizeof given, &given};
        nvtxRangePushPayload(library, &data, 1), nvtxDomainRangePop(library);
        push(library, "init"), nvtxRangePopPayload(library, &data, 1);
        given.name = "span", nvtxRangeEndPayload(library, nvtxRangeStartPayload(library, &data, 1), 0, 0);
    """)
    assert found.column("count") == dict.fromkeys(["read", "read/here", "loss", "reduce", "init", "span"], 1)
    events = {each["name"]: (each["ph"], each["args"]) for each in trace() if each["ph"] in "Xib"}
    fields = {"rank (pty)": 2, "size (pty)": 4096}
    assert events == {
        "read": ("X", {"category": "io", "payload (pty)": -7}),
        "here": ("i", {}),
        "loss": ("i", {"category": "3", "payload (pty)": 0.5}),
        "reduce": ("X", fields),
        "init": ("X", fields),
        "span": ("b", fields),
    }


@pytest.mark.parametrize("leak", ['push(library, "init");', 'nvtxRangeStartA("init");'], ids=["pushed", "started"])
def test_a_range_that_never_closes_does_not_own_the_rest_of_the_run(record, leak):
    found = record(leak + 'nvtxRangePushA("step"), fake_launch("k", 5, 7), nvtxRangePop(), fake_launch("k", 1, 7);')
    assert found.column("gpu_ns") == {"step": 5, "init": 0}
    assert "init never closed" in " ".join(found["files"][0]["notes"])


def test_no_nvtx_leaves_out_ranges_and_marks_but_not_their_work(record):
    body = 'nvtxRangePushA("a"), nvtxMarkA("b"), fake_launch("k", 5, 7), nvtxRangePop();'
    found = record(body + 'nvtxRangeEnd(nvtxRangeStartA("c"));', "--no-nvtx")
    assert (found["complete"], found["scopes"], found.kernels["k"]["total_ns"]) == (True, [], 5)
