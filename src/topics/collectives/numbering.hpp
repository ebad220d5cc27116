// Ranks that count their calls from where their recordings began may be some calls apart.
#pragma once

#include "topics/collectives/channels.hpp"

namespace kernlight::topics {

// Gives each such member the offset at which its kinds, sizes and ends fit those of the first. One for which there is
// none leaves the channel.
void line_up_numbers(channel& its, const call_tables& tables);

}  // namespace kernlight::topics
