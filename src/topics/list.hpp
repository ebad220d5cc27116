// Every topic, in the order of its section. docs/extending.md says which members a topic may have.
#pragma once

#include "topics/clocks/clocks.hpp"
#include "topics/collectives/collectives.hpp"
#include "topics/compilations/compilations.hpp"
#include "topics/devices/devices.hpp"
#include "topics/files/files.hpp"
#include "topics/findings/findings.hpp"
#include "topics/kernels/kernels.hpp"
#include "topics/memory/memory.hpp"
#include "topics/metrics/metrics.hpp"
#include "topics/operators/operators.hpp"
#include "topics/overhead/overhead.hpp"
#include "topics/probes/probes.hpp"
#include "topics/ranks/ranks.hpp"
#include "topics/rates/rates.hpp"
#include "topics/roofline/roofline.hpp"
#include "topics/samples/samples.hpp"
#include "topics/scopes/scopes.hpp"
#include "topics/signatures/signatures.hpp"
#include "topics/steps/steps.hpp"
#include "topics/transfers/transfers.hpp"

namespace kernlight::topics {

using all_topics = std::tuple<out_of_memory, hangs, files, devices, unfinished, steps, clocks, findings, memory,
                              operators, modules, kernels, roofline, signatures, transfers, scopes, metrics, probes,
                              collectives, ranks, samples, rates, compilations, overhead, missing>;

}  // namespace kernlight::topics
